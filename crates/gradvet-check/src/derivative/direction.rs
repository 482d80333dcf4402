//! The directions along which differences are taken.

use super::site::{Parts, Site};
use crate::array::binade;
use crate::precision::{coarser, is_half, typical};
use crate::rng::{mix, signed};
use crate::{Array, Input, Rng};
use std::collections::HashSet;

/// How a direction is scaled to the input's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scaling {
    /// To each element, but small ones move as much as a fraction of a typical one. A wrong entry
    /// then weighs enough wherever it is.
    Blended,
    /// To each element alone, so that no step crosses a pole at zero.
    Relative,
}

/// In [`Scaling::Blended`], the least that an element moves, as a share of a typical one.
const LEAST_SHARE: f64 = 0.25;
/// Ties are parted one by one only in inputs up to this size, and by up to this many ulps.
const MOST_PARTED: usize = 4096;
const MOST_NUDGES: usize = 16;

/// The length on which each element of `input` is moved. One that cannot move has 0.
pub(super) fn scales(input: &Input, scaling: Scaling) -> Vec<f64> {
    let values = input.array.values();
    let usual = match typical(&values) {
        0.0 => 1.0,
        usual => usual,
    };
    let (low, high) = input.structure.bounds();
    let scale = |&x: &f64| {
        let wanted = match scaling {
            _ if !x.is_finite() => return 0.0,
            Scaling::Relative if x != 0.0 => x.abs(),
            _ => x.abs().max(LEAST_SHARE * usual),
        };
        wanted.min(x - low).min(high - x).max(0.0)
    };
    values.iter().map(scale).collect()
}

/// `value`, cut to `bits` significant bits.
fn shortened(value: f64, bits: u32) -> f64 {
    f64::from_bits(value.to_bits() & (u64::MAX << (f64::MANTISSA_DIGITS - bits)))
}

impl Site<'_> {
    /// A direction in the inputs that `chosen` accepts: `factor(part, place, value)` times each scale.
    ///
    /// Its elements have so few bits that every rung of the step ladder moves the point by a whole
    /// number of its ulps. The step that is really taken is then the one that was meant.
    pub(super) fn direction(
        &self,
        scaling: Scaling,
        chosen: impl Fn(usize) -> bool,
        mut factor: impl FnMut(usize, usize, f64) -> f64,
    ) -> Parts {
        let format = coarser(self.valued.format(), self.judged.format());
        let bits = if is_half(format) { 2 } else { 8 };
        let along = |(part, input): (usize, &Input)| {
            if !chosen(part) {
                return Vec::new();
            }
            let dtype = self.judged.inputs[self.judged.wrt[part]].array.dtype();
            let mut along = scales(input, scaling);
            for (at, (u, &x)) in along
                .iter_mut()
                .zip(input.array.values().iter())
                .enumerate()
            {
                *u = dtype.round(shortened(*u * factor(part, at, x), bits));
            }
            input.structure.project(&input.array, &mut along);
            along
        };
        self.inputs().enumerate().map(along).collect()
    }

    /// Random signs and magnitudes, in one input or all.
    pub(super) fn random_direction(
        &self,
        only: Option<usize>,
        scaling: Scaling,
        rng: &mut Rng,
    ) -> Parts {
        self.direction(
            scaling,
            |part| only.is_none_or(|only| only == part),
            |_, _, _| rng.signed(),
        )
    }

    /// A direction that keeps zeros zero and ties tied. Many functions with a kink at the point
    /// are smooth along it, and then every valid subgradient gives the same slope.
    pub(super) fn tie_keeping_direction(&self, rng: &mut Rng) -> Parts {
        let salt = rng.bits();
        let factor = |_, _, x: f64| match x {
            0.0 => 0.0,
            _ => signed(mix(x.abs().to_bits() ^ salt)) * x.signum(),
        };
        self.direction(Scaling::Relative, |_| true, factor)
    }

    /// The direction of one real number, a power of two long.
    pub(super) fn axis_direction(&self, part: usize, place: usize) -> Parts {
        let only = |_, at, _| if at == place { 1.0 } else { 0.0 };
        let mut direction = self.direction(Scaling::Blended, |other| other == part, only);
        direction[part]
            .iter_mut()
            .for_each(|u| *u = binade(*u).copysign(*u));
        direction
    }

    /// The point, moved at random by up to `size` of each element's scale. No element stays where
    /// it was, and equal ones part, however the move is rounded.
    pub(super) fn nearby(&self, size: f64, rng: &mut Rng) -> Vec<Array> {
        let direction = self.direction(
            Scaling::Relative,
            |_| true,
            |_, _, _| rng.uniform(-1.0, 1.0),
        );
        let mut point = self.moved(&self.point(), &direction, size);
        let mut taken = HashSet::new();
        for ((&at, input), part) in self.judged.wrt.iter().zip(self.inputs()).zip(&direction) {
            if !input.is_elementwise() || part.len() > MOST_PARTED {
                continue;
            }
            let (dtype, moved) = (self.judged.inputs[at].array.dtype(), point[at].values());
            let parted = |place: usize, old: f64| {
                let onward = |x: &f64| Some(dtype.round(x + dtype.ulp(*x).copysign(part[place])));
                let mut places = std::iter::successors(Some(dtype.round(moved[place])), onward)
                    .take(MOST_NUDGES);
                places
                    .find(|&new| new != old && taken.insert((old.to_bits(), new.to_bits())))
                    .unwrap_or(moved[place])
            };
            point[at] = input.mapped(parted).array;
        }
        point
    }
}
