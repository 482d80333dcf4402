//! The slope that a window of noisy samples shows, by least squares.
//!
//! The model is a polynomial plus `|t|`, for a kink at the origin. Its residuals measure whatever
//! noise there is at the window's scale, as the higher differences do in Moré and Wild's ECnoise.

use super::least_squares::{Fit, POWERS, Term, fit};
use super::statistics::largest;

/// Standard errors in a bar. Student's t with ten residuals passes this once in 8,000 windows,
/// and a fault must show in two.
const STANDARD_ERRORS: f64 = 6.0;
/// Residuals of this many roundings are not rounding.
const ROUGH: f64 = 8.0;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Window {
    /// The samples span `[-width, width]`.
    pub width: f64,
    /// The mean of the one-sided slopes.
    pub slope: f64,
    /// Half their gap, if that stands out from the noise.
    pub kink: f64,
    /// The uncertainty of both.
    pub error: f64,
    /// By how much a side, followed back to the origin, misses the value there, if that stands out.
    pub jump: f64,
    /// The standard deviation of the residuals, and the least that rounding makes it.
    pub scatter: f64,
    pub rounding: f64,
    /// The largest change of the value.
    pub rise: f64,
}

impl Window {
    /// Fits `(position in [-1, 1], rise)` samples. Their noise is at least `rounding`, and is
    /// believed to be at least `noise`.
    pub fn fit(width: f64, samples: &[(f64, f64)], rounding: f64, noise: f64) -> Option<Self> {
        let with_origin = [samples, &[(0.0, 0.0)]].concat();
        let model = |degree: usize| {
            fit(
                &[&POWERS[..=degree], &[f64::abs as Term]].concat(),
                &with_origin,
            )
        };
        let fits = [model(2)?, model(4)?, model(6)?];
        let (jump, rise) = (
            jump(samples, rounding),
            largest(samples.iter().map(|(_, rise)| rise)),
        );
        // The next higher degree shows what a fit has truncated.
        let window = |pair: &[Fit]| {
            let (this, next) = (&pair[0], &pair[1]);
            // Misfit that is not rounding, such as a jump off the origin, does not average out.
            let correlated = if next.scatter > ROUGH * rounding {
                4.0
            } else {
                1.0
            };
            let bar = STANDARD_ERRORS * correlated * this.scatter.max(rounding).max(noise);
            let (slope, last) = (this.coefficients[1], this.coefficients.len() - 1);
            // Where the curvature jumps, higher degrees gain slowly, and truncate most of it too.
            let truncation = (slope - next.coefficients[1]).abs();
            let beyond_noise = (truncation - rounding.max(noise) * next.gains[1]).max(0.0);
            let error = bar * this.gains[1] + truncation + STANDARD_ERRORS * beyond_noise;
            let bend = this.coefficients[last].abs();
            let unsure = (bend - next.coefficients[last + 2].abs()).abs() + bar * this.gains[last];
            let (kink, error) = if bend > unsure {
                (bend, error + unsure)
            } else {
                (0.0, error + bend)
            };
            Self {
                width,
                slope: slope / width,
                kink: kink / width,
                error: error / width,
                jump,
                scatter: next.scatter,
                rounding,
                rise,
            }
        };
        let windows = fits.windows(2).map(window);
        let bounded = windows.filter(|window| window.radius().is_finite());
        bounded.min_by(|a, b| a.error.total_cmp(&b.error))
    }

    /// How far from `slope` a right derivative may be.
    pub fn radius(&self) -> f64 {
        self.kink + self.error
    }

    /// Whether the samples scatter far more than rounding explains.
    pub fn is_rough(&self) -> bool {
        self.scatter > ROUGH * self.rounding
    }

    /// Whether rounding explains both the scatter and the bar. A pole nearby widens the bar alone.
    pub fn is_noise_limited(&self) -> bool {
        !self.is_rough() && self.error * self.width <= 8.0 * ROUGH * STANDARD_ERRORS * self.rounding
    }

    /// Whether the values change by no more than rounding explains.
    pub fn is_flat(&self) -> bool {
        self.rise <= ROUGH * self.rounding
    }

    /// Whether the slope cannot be told from zero.
    pub fn is_level(&self) -> bool {
        self.slope.abs() <= self.error && self.kink == 0.0
    }
}

fn jump(samples: &[(f64, f64)], rounding: f64) -> f64 {
    let sides: [Term; 2] = [|t| f64::from(t > 0.0), |t| f64::from(t < 0.0)];
    let terms = [&sides[..], &[f64::abs as Term], &POWERS[1..=4]].concat();
    let Some(fit) = fit(&terms, samples) else {
        return 0.0;
    };
    let bar = STANDARD_ERRORS * fit.scatter.max(rounding);
    let misses =
        (0..2).filter(|&side| fit.coefficients[side].abs() > bar * (1.0 + fit.gains[side]));
    largest(misses.map(|side| &fit.coefficients[side]))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    const NOISE: f64 = 1e-6;

    fn window(f: impl Fn(f64) -> f64, noise: &[f64]) -> Window {
        let positions = (1..=8).flat_map(|k| [f64::from(k) / 8.0, -f64::from(k) / 8.1]);
        let samples: Vec<_> = positions
            .zip(noise)
            .map(|(t, noise)| (t, f(t) + noise))
            .collect();
        Window::fit(1.0, &samples, NOISE / 2.0, 0.0).unwrap()
    }

    proptest! {
        #![proptest_config(crate::numerics::seeded::config())]

        #[test]
        fn slopes_kinks_and_jumps_are_told_apart(
            slope in -2.0f64..2.0,
            size in 0.01f64..1.0,
            noise in prop::collection::vec(-NOISE..NOISE, 16),
        ) {
            let smooth = window(|t| slope * t + size * t * t * t, &noise);
            prop_assert!((smooth.slope - slope).abs() <= smooth.error && smooth.radius() < 1e-4);
            prop_assert_eq!((smooth.kink, smooth.jump), (0.0, 0.0));
            let kinked = window(|t| slope * t + size * t.abs(), &noise);
            prop_assert!((kinked.kink - size).abs() <= kinked.error && kinked.jump == 0.0);
            let broken = window(|t| slope * t + size * f64::from(t > 0.0), &noise);
            prop_assert!((broken.jump - size).abs() < 1e-3);
        }
    }
}
