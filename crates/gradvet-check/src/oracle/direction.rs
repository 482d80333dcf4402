//! The directions along which differences are taken.

use super::ordinary::{is_round, scale};
use super::point::{Parts, Point, at_most_one};
use crate::model::{Array, DType, Input, Mode, Rng, binade, is_lowest, mix, signed};
use std::collections::HashSet;

/// The length on which each element of an input is moved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Scaling {
    /// Its magnitude, or the typical one if that is more. A wrong entry then weighs enough
    /// wherever it is.
    Typical,
    /// Its magnitude, so that no step crosses a pole or a kink at zero.
    Relative,
    /// Its magnitude, or 1 if that is more: `cos` hardly changes on the scale of a tiny input.
    Unit,
}

/// How many significant bits the elements of a direction have. With so few, a step of a power of
/// two moves the point by a whole number of ulps, and the step taken is the one that was meant.
pub(super) fn direction_bits(format: DType) -> u32 {
    match format {
        DType::F64 => 8,
        DType::F32 => 4,
        _ => 2,
    }
}

/// The direction whose elements are `factor(part, place, value)` times their lengths, in the
/// inputs that are `chosen`.
fn direction(
    point: &Point<'_>,
    scaling: Scaling,
    chosen: impl Fn(usize) -> bool,
    mut factor: impl FnMut(usize, usize, f64) -> f64,
) -> Parts {
    let mask = u64::MAX << (f64::MANTISSA_DIGITS - direction_bits(point.format));
    let along = |(part, input): (usize, &Input)| {
        if !chosen(part) {
            return Vec::new();
        }
        let (typical, (low, high)) = (scale(input), input.structure.bounds());
        let element = |(at, &x): (usize, &f64)| {
            let length = match scaling {
                _ if !x.is_finite() || (is_lowest(x) && !is_lowest(-typical)) => return 0.0,
                Scaling::Relative if x != 0.0 => x.abs(),
                Scaling::Unit => x.abs().max(1.0),
                _ => x.abs().max(typical),
            };
            let length = length
                .max(point.format.min_positive())
                .min(x - low)
                .min(high - x)
                .max(0.0);
            let shortened = f64::from_bits((length * factor(part, at, x)).to_bits() & mask);
            input.array.dtype().round(shortened)
        };
        let values = input.array.values();
        let mut along: Vec<f64> = values.iter().enumerate().map(element).collect();
        input.structure.project(&input.array, &mut along);
        along
    };
    point.judged.moving().enumerate().map(along).collect()
}

pub(crate) fn random_direction(
    point: &Point<'_>,
    scaling: Scaling,
    chosen: impl Fn(usize) -> bool,
    rng: &mut Rng,
) -> Parts {
    direction(point, scaling, chosen, |_, _, _| rng.signed())
}

/// Random cotangents, or random tangents in the inputs that are `chosen`.
pub(crate) fn random_seed(
    point: &Point<'_>,
    mode: Mode,
    chosen: impl Fn(usize) -> bool,
    rng: &mut Rng,
) -> Parts {
    match mode {
        Mode::Reverse => point.random_weights(rng),
        Mode::Forward => at_most_one(random_direction(point, Scaling::Typical, chosen, rng)),
    }
}

/// A direction that keeps zeros zero and ties tied, and round numbers too if asked. Many functions
/// with a kink at the point are smooth along it, and then every subgradient gives the same slope.
pub(crate) fn tie_keeping_direction(
    point: &Point<'_>,
    chosen: impl Fn(usize) -> bool,
    keep_round: bool,
    rng: &mut Rng,
) -> Parts {
    let salt = rng.bits();
    let factor = |_, _, x: f64| match x == 0.0 || (keep_round && is_round(x)) {
        true => 0.0,
        false => signed(mix(x.abs().to_bits() ^ salt)) * x.signum(),
    };
    direction(point, Scaling::Relative, chosen, factor)
}

/// The direction of one real number, a power of two long.
pub(crate) fn axis_direction(point: &Point<'_>, part: usize, place: usize) -> Parts {
    let mut axis = direction(
        point,
        Scaling::Typical,
        |it| it == part,
        |_, at, _| f64::from(at == place),
    );
    axis[part]
        .iter_mut()
        .for_each(|u| *u = binade(*u).copysign(*u));
    axis
}

/// The point, moved at random by up to `share` of each element. No element stays where it was,
/// and equal ones part, however the move is rounded. Zeros move by `zeros` of a typical move.
pub(super) fn parted(point: &Point<'_>, share: f64, zeros: f64, rng: &mut Rng) -> Vec<Array> {
    /// Ties are parted one by one only in inputs up to this size, and by up to this many ulps.
    const MOST_PARTED: usize = 4096;
    const MOST_ULPS: usize = 16;
    let factor = |_, _, x: f64| rng.uniform(-1.0, 1.0) * if x == 0.0 { zeros } else { 1.0 };
    let along = direction(point, Scaling::Relative, |_| true, factor);
    let (mut arrays, format) = (point.moved(&point.origin(), &along, share), point.format);
    let mut taken = HashSet::new();
    let inputs = point.valued.wrt.iter().zip(point.valued.moving());
    for ((&at, input), part) in inputs.zip(&along) {
        if !input.is_elementwise() || part.len() > MOST_PARTED {
            continue;
        }
        let moved = arrays[at].values();
        let apart = |place: usize, old: f64| {
            let onward = |x: &f64| Some(format.round(x + format.ulp(*x).copysign(part[place])));
            let mut places =
                std::iter::successors(Some(format.round(moved[place])), onward).take(MOST_ULPS);
            let free =
                places.find(|&new| new != old && taken.insert((old.to_bits(), new.to_bits())));
            free.unwrap_or(moved[place])
        };
        arrays[at] = input.mapped(apart).array;
    }
    arrays
}
