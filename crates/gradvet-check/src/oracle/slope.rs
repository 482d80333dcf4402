//! The careful slope of one line. Windows of samples widen for as long as that shrinks the bar.

use super::line::Line;
use super::tolerance::{self, ROUNDING_STEP};
use crate::model::{DType, Rng};
use crate::numerics::window::Window;
use crate::numerics::{jumps, median};

/// How far past its reach a line is followed, which only pays where it is straight.
const FARTHEST: f64 = 1e6;
/// Residuals that grow by this factor as a window widens are features that it cannot follow.
const MISFIT: f64 = 16.0;
/// Residuals that fall by this factor are no noise, but a pole beside the origin.
const POLE: f64 = 256.0;

/// A line's slope at its origin.
#[derive(Clone, Copy)]
pub(super) struct Slope {
    /// The window that leaves the least room.
    pub best: Window,
    /// The narrowest window, which assumes least about the function.
    pub first: Window,
    /// The size of the quantisation jumps in the values, if any were found.
    pub jump: f64,
}

impl Slope {
    /// The slope, which need be no more precise than `precision(window)`. There is none at a jump,
    /// a cusp, a pole or the edge of the domain.
    pub fn of(
        line: &Line<'_, '_>,
        precision: &dyn Fn(&Window) -> f64,
        rng: &mut Rng,
    ) -> Option<Self> {
        widen(line, first_window(line, rng)?, 0.0, precision, rng)
    }

    /// Within one step of a staircase, a window sees no noise and the wrong slope. This gives the
    /// overall slope in its place, if the steps are surely rounding or if the slope within them
    /// `misses` the analytic derivative by anything. Steps wider than an eighth of the reach are
    /// part of the function, unless they are the rounding of a much larger sum.
    pub fn over_staircase(
        mut self,
        line: &Line<'_, '_>,
        precision: &dyn Fn(&Window) -> f64,
        misses: &dyn Fn(&Window) -> Option<f64>,
        rng: &mut Rng,
    ) -> Option<Self> {
        // Each length that is searched for jumps is this many times the last.
        let stride = [64.0, 8.0][usize::from(line.point.value_format.is_half())];
        let epsilon = line.point.value_format.epsilon();
        let longest = (line.reach / 8.0)
            .max(4.0 * epsilon * line.largest_sum())
            .min(line.limit / 4.0);
        let [own_step, cast_step] =
            [epsilon, epsilon.max(DType::F32.epsilon())].map(|it| ROUNDING_STEP * it * line.reach);
        let is_rounding = |length: f64, jump: f64| {
            length <= own_step || jump <= tolerance::cast_jump(line.least_terms())
        };
        let mut length = self.best.width;
        loop {
            let (slope, scatter, rise) = (self.best.slope, self.best.scatter, self.best.rise);
            let (gap, end) = match misses(&self.best) {
                Some(gap) => (gap, longest),
                None => (self.best.radius(), cast_step.min(longest)),
            };
            if length >= end {
                return Some(self);
            }
            length = (length * stride).min(end);
            let beyond_slope = |step| line.sample(step).map(|(taken, rise)| rise - slope * taken);
            // Jumps that explain the gap carry its rise, and the last length had room for none.
            let carried = f64::from(rise > 0.0) * gap * length / (16.0 * stride);
            let least = (4.0 * scatter.max(self.best.rounding)).max(carried);
            // The values are rounded more coarsely where they have grown.
            let far = line.largest_rise([2.0 * length, -2.0 * length]);
            let least = least.max(2.0 * epsilon * far.max(2.0 * slope.abs() * length));
            // A branch in f32 has steps that are tiny beside the bend of another in f64. Those that
            // explain a large gap stand out anyway, and a kink needs the calls for its subgradients.
            let is_faint = |gap: f64| 16.0 * gap < slope.abs() + line.least_terms() / line.reach;
            let may_curve = line.point.value_format == DType::F64
                && self.best.kink == 0.0
                && misses(&self.best).is_some_and(is_faint);
            let on_curve =
                || may_curve.then(|| jumps::dense_on_curve(&beyond_slope, length, least))?;
            if let Some(jump) = jumps::dense(&beyond_slope, 0.0, length, least).or_else(on_curve) {
                if misses(&self.best).is_none() && !is_rounding(length, jump) {
                    return Some(self);
                }
                let first = line.window((length / 4.0).max(line.narrowest()), jump, 0.0, rng)?;
                // What the jumps do not explain is a wave or a pole, and so is no staircase.
                if first.scatter > jump * (line.moving as f64).sqrt() {
                    return Some(self).filter(|it| misses(&it.best).is_none());
                }
                let overall = widen(line, first, jump, precision, rng)?;
                let most = jump / length;
                length = length.max(overall.best.width);
                if !self.outweighs(&overall, most, misses(&self.best)) {
                    self = overall;
                }
            }
        }
    }

    /// Whether this slope within the steps is so clear that the `overall` one would only blur it.
    /// The jumps can carry about this much slope, and there may be a `gap` to the analytic one.
    fn outweighs(&self, overall: &Self, carried: f64, gap: Option<f64>) -> bool {
        let Window { slope, .. } = self.best;
        let change = (overall.best.slope - slope).abs();
        let is_clear = 8.0 * self.best.radius() < slope.abs();
        let is_same = is_clear && change <= overall.best.radius().min(slope.abs() / 8.0);
        match gap {
            Some(gap) => is_same && gap > 4.0 * carried,
            // Jumps that carry far less than they could go up and down, as across a pole.
            None => is_same || (!self.best.is_level() && 16.0 * change < carried),
        }
    }
}

/// The narrowest window worth fitting, unless the line breaks at its origin.
fn first_window(line: &Line<'_, '_>, rng: &mut Rng) -> Option<Window> {
    /// A window that resolves its slope this well hides no faster variation that matters.
    const RESOLVED: f64 = 1e-3;
    let format = line.point.value_format;
    let usual = format.epsilon().sqrt() / 16.0 * line.unit;
    let wider = (usual > line.narrowest())
        .then(|| line.window(usual, 0.0, 0.0, rng))
        .flatten();
    let is_clear = |it: &Window| {
        it.jump == 0.0
            && it.kink == 0.0
            && (it.is_noise_limited() || it.error <= RESOLVED * it.slope.abs())
    };
    if let Some(window) = wider.filter(is_clear) {
        return Some(window);
    }
    let mut window = line.window(line.narrowest(), 0.0, 0.0, rng)?;
    // No polynomial fits `x·|x|`, however narrow the window, but its misfit vanishes with the width.
    if window.jump > 0.0 || window.kink > 0.0 || window.is_rough() {
        let negligible = tolerance::relative(format) * line.far_slope().unwrap_or(0.0);
        if window.rise <= negligible * window.width {
            return Some(Window {
                error: window.radius(),
                kink: 0.0,
                jump: 0.0,
                ..window
            });
        }
    }
    // Ties part unevenly within a few ulps, so there a jump at the origin looks like noise.
    if window.is_rough() {
        window.jump = window.jump.max(wider.map_or(0.0, |it| it.jump));
    }
    (window.jump == 0.0).then_some(window)
}

fn widen(
    line: &Line<'_, '_>,
    first: Window,
    jump: f64,
    precision: &dyn Fn(&Window) -> f64,
    rng: &mut Rng,
) -> Option<Slope> {
    let format = line.point.value_format;
    let (mut best, mut last, mut scatters) = (first, first, vec![first.scatter]);
    let mut careful = format.is_half() || jump > 0.0;
    while scatters.len() < 2 || best.error > precision(&best) {
        // Far from any truncation error, nothing is lost by long strides.
        let far_off = last.rise == 0.0 || last.width < format.epsilon().sqrt() * line.unit;
        let stride = match (careful, far_off && last.width < line.reach / 4096.0) {
            (false, true) => 64.0,
            (true, true) | (false, false) => 8.0,
            (true, false) => 2.0,
        };
        let width = last.width * stride;
        if width > line.reach * if best.is_level() { 1.0 } else { FARTHEST } {
            break;
        }
        // Noise does not fall as windows widen, so a lucky window borrows from the narrower ones.
        let earlier = median(scatters.clone());
        let fits = |it: &Window| {
            it.scatter <= MISFIT * last.scatter.max(it.rounding)
                && (it.slope - best.slope).abs() <= it.radius() + best.radius()
        };
        let window = line.window(width, jump, earlier, rng);
        let falls = |it: Window| {
            first.scatter > (POLE * it.scatter.max(it.rounding)).max(line.height + line.identity())
        };
        if window.is_some_and(falls) {
            return None;
        }
        let Some(window) = window.filter(fits) else {
            if std::mem::replace(&mut careful, true) || best.error < 16.0 * precision(&best) {
                break;
            }
            continue;
        };
        scatters.push(window.scatter);
        let stalled = window.radius() > 0.9 * best.radius();
        let done = window.radius() > 16.0 * best.radius() || (stalled && last.width > best.width);
        if window.radius() < best.radius() {
            best = window;
        }
        if done {
            break;
        }
        last = window;
    }
    Some(Slope { best, first, jump })
}
