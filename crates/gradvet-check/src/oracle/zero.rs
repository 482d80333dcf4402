//! A derivative that is zero has no relative error. These tell it from one that is unresolved.

use super::line::Line;
use super::point::{Parts, Point, Projection, support};
use super::residual::Residual;
use super::tolerance::relative;
use crate::model::{Array, Rng, mix, signed};
use crate::numerics::Sum;

/// Whether an analytic projection is 0 or nothing but rounding noise, as the gradient of a bias
/// before a batch norm is: it changes by its own size when the seed is rounded anew.
pub(crate) fn is_rounding_noise(point: &Point<'_>, of: Projection<'_>, rng: &mut Rng) -> bool {
    const ROUNDS: usize = 8;
    let terms = |factor: f64| -> Option<Vec<f64>> {
        let scaled = |part: &Vec<f64>| part.iter().map(|it| it * factor).collect();
        let seed: Parts = of.seed().iter().map(scaled).collect();
        let (got, other) = (point.derivative(of.mode, &seed).ok()?, of.other());
        let got: Vec<_> = got.iter().map(Array::values).collect();
        let term = |(part, at): (usize, usize)| other[part][at] * got[part][at] / factor;
        Some(support(other).map(term).collect())
    };
    terms(1.0).is_some_and(|first| {
        let size = first.iter().copied().collect::<Sum>().norm();
        let change = |it: Vec<f64>| it.iter().zip(&first).map(|(a, b)| a - b).collect::<Sum>();
        let mut changes = (0..ROUNDS).filter_map(|_| terms(rng.uniform(0.6, 1.0)).map(change));
        // A race changes a derivative that is not zero too, but seldom by more than it is.
        let share = [1.5, 0.33][usize::from(terms(1.0).as_ref() == Some(&first))];
        size <= point.underflow(of) || changes.any(|it| it.norm() >= share * size)
    })
}

/// Whether the values stay the same even far out, where a tiny input has room to change them.
pub(crate) fn is_flat(point: &Point<'_>, projection: Projection<'_>) -> bool {
    Line::of(point, projection).far_slope() == Some(0.0)
}

/// Whether the values do not depend on the direction, given its careful test. They may change by
/// mere rounding, which is no larger far out than nearby. Otherwise the difference must be zero,
/// with a bar that is nothing beside the values, nor beside the slope far out unless they are flat.
pub(crate) fn is_level(point: &Point<'_>, of: Projection<'_>, tested: Option<Residual>) -> bool {
    let uneven = |(at, u): (usize, &f64)| (u * signed(mix(at as u64))).abs();
    let one_sign = |part: &Vec<f64>| part.iter().enumerate().map(uneven).collect();
    let direction: Parts = of.direction.iter().map(one_sign).collect();
    let (line, format) = (Line::new(point, &direction, of.weights), point.value_format);
    let (size, epsilon) = (line.height.max(line.identity()), format.epsilon());
    let reach = line.reach.min(line.limit);
    let [near, far] = [epsilon.sqrt() / 3.0, 0.47]
        .map(|most| line.largest_rise([1.0, -0.9, 0.6, -0.3].map(|it| it * most * reach)));
    let growth = if format.is_half() { 3.0 } else { 8.0 };
    let noise = (growth * near).clamp(2.0 * epsilon * line.height, 256.0 * epsilon * size);
    let [rounding, loose] = [16.0 * epsilon, relative(format).max(16.0 * epsilon)];
    let bar = |it: &Residual| match (it.expected == 0.0, line.height == 0.0) {
        (true, _) => loose * size,
        // Values of 0 have no rounding, so the bar is truncation, as where the curvature jumps.
        (false, true) => (loose * size).min(far / reach / 256.0),
        (false, false) => (rounding * size).min(far / reach / 256.0),
    };
    let is_zero = |it: Residual| it.expected.abs() <= it.error && it.error <= bar(&it);
    // Values that scatter by a sixteenth of themselves are a wave that the format cannot follow.
    far <= noise.min(line.least_terms() / 16.0)
        || tested.is_some_and(|it| is_zero(it) && !(it.is_flat && fades(&line, far)))
}

/// Whether flat values begin to change by a step that is mere rounding, beside their change `far`
/// out. They are then a tail or a cancellation, whose slope is hidden. A dead zone ends at a kink.
fn fades(line: &Line<'_, '_>, far: f64) -> bool {
    let (point, reach) = (line.point, line.reach.min(line.limit));
    if point.value_format.is_half() || point.judged.view.order() > 0 {
        return false;
    }
    let change = |share: f64| line.largest_rise([share * reach, -share * reach]);
    let faint = point.value_format.epsilon().sqrt();
    let shares = std::iter::successors(Some(faint), |it| Some(2.0 * it));
    let mut changes = shares
        .take_while(|&it| it <= 0.25)
        .map(|it| (it, change(it)));
    let rounding = (faint * line.least_terms().max(far)).min(far / 64.0);
    let is_step = |(share, rise)| rise <= rounding && change(share * 1.001) == rise;
    changes.find(|it| it.1 > 0.0).is_some_and(is_step)
}
