//! Quantisation jumps: rounding makes a staircase of a smooth function.
//!
//! A steep or oscillating function looks rough too. Bisection tells them apart: the rise of a
//! smooth function halves with the interval, and a jump keeps its size.

use super::least_squares::{POWERS, fit};
use super::statistics::median;

/// A rise that stays in one half through this many halvings is a jump.
const PERSISTENCE: usize = 10;
/// Enough to get from the longest interval to one ulp.
const MOST_HALVINGS: usize = 50;
/// A rise that grows by this factor as the interval narrows is a pole.
const POLE: f64 = 64.0;

/// The slope between the jumps in `[from, to]`, from secants over `tiny`, which few jumps fall in.
pub(crate) fn slope_between(
    sample: &impl Fn(f64) -> Option<f64>,
    from: f64,
    to: f64,
    tiny: f64,
) -> Option<f64> {
    let secant = |share: f64| {
        let start = from + share * (to - from);
        Some((sample(start + tiny)? - sample(start)?) / tiny)
    };
    Some(median(vec![secant(0.17)?, secant(0.53)?, secant(0.89)?]))
}

/// The size of a jump of `sample` in `[from, to]` that is larger than `least`, if one is found.
/// `slope` is that of the smooth part, which would otherwise lead the search astray.
pub(crate) fn find(
    sample: &impl Fn(f64) -> Option<f64>,
    slope: f64,
    from: f64,
    to: f64,
    least: f64,
) -> Option<f64> {
    let at = |t: f64| Some((t, sample(t)? - slope * t));
    let (mut start, mut end) = (at(from)?, at(to)?);
    let (mut persisted, mut first) = (0, None);
    for _ in 0..MOST_HALVINGS {
        // Off the middle, so that even steps do not give even halves.
        let middle = at(0.53 * start.0 + 0.47 * end.0)?;
        let (left, right) = ((middle.1 - start.1).abs(), (end.1 - middle.1).abs());
        let (more, less) = (left.max(right), left.min(right));
        if more <= least || more > POLE * *first.get_or_insert(more) {
            return None;
        }
        (start, end) = if left > right {
            (start, middle)
        } else {
            (middle, end)
        };
        persisted = if less < more / 8.0 { persisted + 1 } else { 0 };
        if persisted == PERSISTENCE {
            return Some(more);
        }
    }
    None
}

/// The size of the jumps near 0, if they are dense: two of up to four neighbouring intervals of
/// this length hold one. A function's own jumps lie far apart.
pub(crate) fn dense(
    sample: &impl Fn(f64) -> Option<f64>,
    slope: f64,
    length: f64,
    least: f64,
) -> Option<f64> {
    let search = |start: f64| find(sample, slope, start * length, (start + 1.0) * length, least);
    match (search(0.03), search(-1.07)) {
        (Some(a), Some(b)) => Some(a.max(b)),
        (None, None) => None,
        (a, b) => Some(search(1.09).or_else(|| search(-2.11))?.min(a.or(b)?)),
    }
}

/// The same where small steps lie on a curve, whose bend would lead the search astray. `sample`
/// has no slope between them at 0, and the bend is that of a polynomial through all the intervals.
pub(crate) fn dense_on_curve(
    sample: &impl Fn(f64) -> Option<f64>,
    length: f64,
    least: f64,
) -> Option<f64> {
    const SAMPLES: usize = 16;
    let width = 2.2 * length;
    let at = |number: usize| {
        let position = (std::f64::consts::PI * (number as f64 + 0.5) / SAMPLES as f64).cos();
        Some((position, sample(position * width)?))
    };
    let curve = fit(&POWERS, &(0..SAMPLES).map(at).collect::<Option<Vec<_>>>()?)?;
    let bend = |t: f64| -> f64 {
        let terms = POWERS.iter().zip(&curve.coefficients).skip(2);
        terms.map(|(power, factor)| factor * power(t / width)).sum()
    };
    let matters = bend(width).abs().max(bend(-width).abs()) > least;
    matters.then(|| dense(&|t| Some(sample(t)? - bend(t)), 0.0, length, least))?
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::numerics::seeded::config())]

        #[test]
        fn a_staircase_has_dense_jumps(step in 1e-4f64..0.2, phase in 0.0f64..1.0, slope in -3.0f64..3.0) {
            let sample = |t: f64| Some(step * (t / step + phase).floor() + slope * t);
            let between = slope_between(&sample, 0.0, 1.0, 1e-9).unwrap();
            let jump = dense(&sample, between, 1.0, step / 8.0).unwrap();
            prop_assert!((jump / step - 1.0).abs() < 0.01);
        }

        #[test]
        fn small_steps_show_on_a_curve(step in 1e-4f64..0.02, phase in 0.0f64..1.0) {
            let sample = |t: f64| Some(1e-7 * (t / step + phase).floor() + t.exp() - t);
            let jump = dense_on_curve(&sample, 0.1, 1e-9).unwrap();
            prop_assert!((jump / 1e-7 - 1.0).abs() < 0.01);
        }

        #[test]
        fn waves_kinks_and_a_lone_jump_have_none(rate in 1.0f64..1e5, place in -1.0f64..1.0) {
            let functions: [&dyn Fn(f64) -> f64; 3] = [
                &|t| f64::sin(rate * t),
                &|t| f64::sin(rate * t).abs(),
                &|t| f64::from(t > place),
            ];
            for f in functions {
                prop_assert_eq!(dense(&|t| Some(f(t)), 0.0, 1.0, 1e-6), None);
                prop_assert_eq!(dense_on_curve(&|t| Some(f(t)), 1.0, 1e-6), None);
            }
        }
    }
}
