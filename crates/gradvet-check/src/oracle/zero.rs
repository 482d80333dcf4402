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
        size <= point.underflow(of) || changes.any(|it| 3.0 * it.norm() >= size)
    })
}

/// Whether the values stay the same even far out, where a tiny input has room to change them.
pub(crate) fn is_flat(point: &Point<'_>, projection: Projection<'_>) -> bool {
    Line::of(point, projection).far_slope() == Some(0.0)
}

/// Whether the values do not depend on the direction, given its careful test. They may change by
/// mere rounding even far out. Otherwise the difference must be zero, with a bar that is nothing
/// beside the values or a slope of 1, nor beside the slope far out unless they are exactly flat.
pub(crate) fn is_level(point: &Point<'_>, of: Projection<'_>, tested: Option<Residual>) -> bool {
    let uneven = |(at, u): (usize, &f64)| (u * signed(mix(at as u64))).abs();
    let one_sign = |part: &Vec<f64>| part.iter().enumerate().map(uneven).collect();
    let direction: Parts = of.direction.iter().map(one_sign).collect();
    let (line, format) = (Line::new(point, &direction, of.weights), point.value_format);
    let (size, far) = (
        line.height.max(line.identity()),
        line.far_slope().unwrap_or(f64::MAX),
    );
    let roundings = 16.0 * format.epsilon() * size;
    let is_zero = |it: Residual| {
        let stays = it.expected == 0.0 || far <= 32.0 * it.error;
        let bar = if stays {
            roundings.max(relative(format) * size)
        } else {
            roundings.min(far / 1024.0)
        };
        it.expected.abs() <= it.error && it.error <= bar
    };
    (!format.is_half() && far <= 64.0 * roundings) || tested.is_some_and(is_zero)
}
