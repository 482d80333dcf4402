//! The careful slope of one line. Each window of steps is fitted on its own, so its residuals
//! measure whatever noise there is at that scale; windows then widen as the step ladder climbs.

use super::fit::{POWERS, Term, fit};
use super::line::Line;
use crate::precision::{is_half, largest, median};
use crate::{DType, Rng};

/// Samples on each side of the origin.
const SIDE: usize = 8;
/// Standard errors in a bar. Student's t with ten residuals passes this once in 8,000 windows,
/// and a fault must show in two.
const STANDARD_ERRORS: f64 = 6.0;
/// The narrowest window, in ulps: enough for its samples to be distinct.
const NARROWEST: f64 = 2.0 * SIDE as f64;
/// How far past its reach a line is followed, which only pays where it is straight.
const FARTHEST: f64 = 1048576.0;
/// Residuals larger than the function, which fall by this factor as windows widen, are no noise
/// but a pole at the origin.
const POLE: f64 = 256.0;
/// Residuals of this many roundings are not rounding.
const ROUGH: f64 = 8.0;

/// The slope that one window shows.
#[derive(Clone, Copy, Debug)]
pub(super) struct Window {
    pub width: f64,
    /// The mean of the one-sided slopes.
    pub slope: f64,
    /// Half their gap, if that stands out from the noise; otherwise 0.
    pub kink: f64,
    /// The uncertainty of both.
    pub error: f64,
    /// Whether the values did not change at all.
    pub flat: bool,
    /// Whether they scatter far more than rounding explains.
    pub rough: bool,
    scatter: f64,
}

impl Window {
    /// How far from `slope` a right answer may be.
    pub fn radius(&self) -> f64 {
        self.kink + self.error
    }
}

/// What is known of a line's noise before any window is fitted.
#[derive(Clone, Copy)]
pub(super) struct Noise {
    pub format: DType,
    /// The size of the jumps in its values, if they are a staircase, and a step that spans several.
    pub jump: f64,
    pub tread: f64,
}

impl Noise {
    pub fn of(format: DType) -> Self {
        Self {
            format,
            jump: 0.0,
            tread: 0.0,
        }
    }
}

/// Steps that spread over `[-width, width]` without lying on a lattice.
pub(super) fn steps(width: f64, side: usize, rng: &mut Rng) -> Vec<f64> {
    let mut one_side = |sign: f64| -> Vec<f64> {
        (0..side)
            .map(|k| sign * width * (k as f64 + rng.uniform(0.4, 1.0)) / side as f64)
            .collect()
    };
    [one_side(1.0), one_side(-1.0)].concat()
}

/// `(position in [-1, 1], rise)` across a window, without the origin.
fn samples(line: &Line<'_, '_>, width: f64, rng: &mut Rng) -> Option<Vec<(f64, f64)>> {
    let sample = |step| line.sample(step).map(|(taken, rise)| (taken / width, rise));
    (width < line.limit).then(|| steps(width, SIDE, rng).into_iter().map(sample).collect())?
}

/// The least noise that the values can have: one rounding of the outputs and one of the inputs.
fn least_noise(line: &Line<'_, '_>, noise: Noise, width: f64, samples: &[(f64, f64)]) -> f64 {
    let rise = largest(samples.iter().map(|(_, rise)| rise));
    let epsilon = noise.format.epsilon();
    let rounding = 0.25 * epsilon * (line.height + rise);
    let input_rounding =
        0.25 * epsilon * rise / width * line.unit / (line.moving_count() as f64).sqrt();
    rounding + input_rounding + line.underflow + 0.5 * noise.jump
}

fn fitted(width: f64, samples: &[(f64, f64)], rounding: f64, earlier: f64) -> Option<Window> {
    let samples = [samples, &[(0.0, 0.0)]].concat();
    let model = |degree: usize| {
        fit(
            &[&POWERS[..=degree], &[f64::abs as Term]].concat(),
            &samples,
        )
    };
    let fits = [model(2)?, model(4)?, model(6)?];
    let window = |pair: &[super::fit::Fit]| {
        let (this, next) = (&pair[0], &pair[1]);
        let noise = this.scatter.max(rounding).max(earlier);
        let (slope, last) = (this.coefficients[1], this.coefficients.len() - 1);
        let (bend, bend_error) = (this.coefficients[last].abs(), noise * this.gains[last]);
        let error = STANDARD_ERRORS * noise * this.gains[1] + (slope - next.coefficients[1]).abs();
        // Curvature that the model lacks looks like a kink too, but not to the next model.
        let unsure =
            (bend - next.coefficients[last + 2].abs()).abs() + STANDARD_ERRORS * bend_error;
        let (kink, error) = if bend > unsure {
            (bend, error + unsure)
        } else {
            (0.0, error + bend)
        };
        let flat = samples.iter().all(|&(_, rise)| rise == 0.0);
        Window {
            width,
            slope: slope / width,
            kink: kink / width,
            error: error / width,
            scatter: next.scatter,
            flat,
            rough: next.scatter > ROUGH * rounding,
        }
    };
    let windows = fits
        .windows(2)
        .map(window)
        .filter(|window| window.radius().is_finite());
    windows.min_by(|a, b| a.error.total_cmp(&b.error))
}

/// Whether either side, followed back to the origin, misses the value there: a jump or a cusp.
fn breaks(samples: &[(f64, f64)], least_noise: f64) -> bool {
    let sides: [Term; 2] = [|t| f64::from(t > 0.0), |t| f64::from(t < 0.0)];
    let terms = [&sides[..], &[f64::abs as Term], &POWERS[1..=4]].concat();
    fit(&terms, samples).is_some_and(|fit| {
        let noise = fit.scatter.max(least_noise);
        (0..2).any(|side| {
            fit.coefficients[side].abs() > STANDARD_ERRORS * noise * (1.0 + fit.gains[side])
        })
    })
}

/// One window with fresh steps.
pub(super) fn measure(
    line: &Line<'_, '_>,
    noise: Noise,
    width: f64,
    rng: &mut Rng,
) -> Option<Window> {
    let samples = samples(line, width, rng)?;
    fitted(
        width,
        &samples,
        least_noise(line, noise, width, &samples),
        0.0,
    )
}

/// The narrowest window worth fitting, unless the line breaks at its origin.
fn first(line: &Line<'_, '_>, noise: Noise, rng: &mut Rng) -> Option<Window> {
    /// A window that resolves its slope this well hides no faster variation that matters.
    const RESOLVED: f64 = 1e-3;
    let epsilon = noise.format.epsilon();
    let narrowest = (NARROWEST * epsilon * line.unit).max(noise.tread);
    let mut attempt = |width: f64| {
        let samples = samples(line, width, rng)?;
        let least = least_noise(line, noise, width, &samples);
        let window = fitted(width, &samples, least, 0.0).filter(|_| !breaks(&samples, least))?;
        Some((
            window,
            window.scatter <= 16.0 * least || window.error <= RESOLVED * window.slope.abs(),
        ))
    };
    let usual = epsilon.sqrt() / 16.0;
    match (usual > narrowest).then(|| attempt(usual)) {
        Some(Some((window, true))) => Some(window),
        // Ties part unevenly within a few ulps, so there a jump at the origin looks like noise.
        Some(None) => attempt(narrowest).and_then(|(window, clear)| clear.then_some(window)),
        _ => attempt(narrowest).map(|(window, _)| window),
    }
}

/// Widening windows for as long as they agree with each other and promise a smaller bar, or
/// until one is `enough`. Empty at a jump, a cusp, a pole or the edge of the domain.
pub(super) fn widen(
    line: &Line<'_, '_>,
    noise: Noise,
    enough: impl Fn(&Window) -> bool,
    rng: &mut Rng,
) -> Vec<Window> {
    let mut windows: Vec<Window> = first(line, noise, rng).into_iter().collect();
    let coarse = is_half(noise.format) || noise.jump > 0.0;
    while let (Some(&last), Some(best)) = (windows.last(), best(&windows)) {
        // Far from any truncation error, nothing is lost by striding on.
        let stride = if last.flat && last.width < line.reach / 4096.0 {
            64.0
        } else if coarse {
            2.0
        } else {
            8.0
        };
        let width = last.width * stride;
        let farthest = if last.flat {
            line.reach
        } else {
            FARTHEST * line.reach
        };
        if width > farthest || (windows.len() > 1 && enough(&best)) {
            break;
        }
        let Some(samples) = samples(line, width, rng) else {
            break;
        };
        // Noise does not fall as windows widen, so a lucky window borrows from the narrower ones.
        let earlier = median(windows.iter().map(|window| window.scatter).collect());
        let rounding = least_noise(line, noise, width, &samples);
        let Some(window) = fitted(width, &samples, rounding, earlier) else {
            break;
        };
        if windows[0].scatter > (POLE * window.scatter.max(rounding)).max(line.height + line.length)
        {
            return Vec::new();
        }
        if (window.slope - best.slope).abs() > window.radius() + best.radius() {
            break;
        }
        windows.push(window);
        let stalled = |window: &Window| window.radius() > 0.9 * best.radius();
        if window.radius() > 16.0 * best.radius() || (stalled(&window) && last.width > best.width) {
            break;
        }
    }
    windows
}

/// The window that leaves the least room.
pub(super) fn best(windows: &[Window]) -> Option<Window> {
    windows
        .iter()
        .copied()
        .min_by(|a, b| a.radius().total_cmp(&b.radius()))
}
