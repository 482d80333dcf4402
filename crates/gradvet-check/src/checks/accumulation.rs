//! A long sum of terms with one sign, which stalls if it is kept in half precision.
//!
//! In bf16, 256 + 1 is 256. Random cotangents never show that, because their sums stay small. A
//! gradient is linear in its cotangent, so it must be the sum of the gradients for some parts of the
//! cotangent, which are shorter sums. That needs neither differences nor a wider dtype.

use super::agreement::{Difference, fault};
use super::judgement::Judgement;
use crate::eval::Request;
use crate::model::{Array, CallError, Cause, Claim, DType, Number, Rng, arrays, same_shapes};
use crate::model::{mix, signed};
use crate::oracle::tolerance;
use std::cell::LazyCell;

/// A shorter cotangent gives no sum that could stall.
pub(super) const SHORTEST: usize = 256;
const PARTS: usize = 8;

/// The part that an element belongs to. Multiples of the golden ratio split every axis evenly.
fn part_of(place: usize) -> usize {
    ((place as f64 * 0.618_033_988_749_895).fract() * PARTS as f64) as usize
}

/// The gradient when each element of the cotangents is multiplied by the `factor` of its place.
fn weighted(request: &Request<'_>, factor: impl Fn(usize) -> f64) -> Result<Vec<Array>, CallError> {
    let mut point = arrays(&request.inputs);
    for seed in point.iter_mut().rev().take(request.view.seed_count()) {
        let mut places = 0..;
        *seed = seed.map(|it| it * places.next().map_or(0.0, &factor));
    }
    request.view.eval(&point)
}

/// The gradients for each part of the cotangents.
fn in_parts(request: &Request<'_>) -> Result<Vec<Vec<Array>>, CallError> {
    let for_part = |part| weighted(request, |at| f64::from(part_of(at) == part));
    (0..PARTS).map(for_part).collect()
}

/// For each element of the gradient `like`, about the largest that it gets under random signs.
/// That is far below a sum whose terms have one sign, and above one whose terms cancel.
fn under_random_signs(request: &Request<'_>, output: usize, like: &Array) -> Vec<f64> {
    let (mut sizes, rng) = (vec![0f64; like.reals()], &mut Rng::new(0, "signs"));
    for salt in [rng.bits(), rng.bits(), rng.bits()] {
        let got = weighted(request, |at| signed(mix(salt ^ at as u64)).signum());
        for got in got.iter().filter_map(|it| it.get(output)) {
            let pairs = sizes.iter_mut().zip(got.values().into_owned());
            pairs.for_each(|(size, it)| *size = size.max(it.abs()));
        }
    }
    sizes
}

/// For each element of the gradient `like`, the most that it changes when the cotangents are a few
/// ulps of bf16 smaller. A stalled sum stays, and rounding noise is drawn anew.
fn noise(request: &Request<'_>, output: usize, like: &Array) -> Vec<f64> {
    let (mut changes, like) = (vec![0f64; like.reals()], like.values());
    for ulps in [1.0, 2.0, 3.0, 4.0] {
        let got = weighted(request, |_| 1.0 - ulps * DType::BF16.epsilon() / 2.0);
        for got in got.iter().filter_map(|it| it.get(output)) {
            for ((change, got), like) in changes.iter_mut().zip(&*got.values()).zip(&*like) {
                *change = change.max((got - like).abs());
            }
        }
    }
    changes
}

/// Judges a request for a gradient.
pub(super) fn additive(request: &Request<'_>) -> Judgement {
    let (got, parts) = match request.eval().and_then(|got| Ok((got, in_parts(request)?))) {
        Ok((got, parts)) if parts.iter().all(|it| same_shapes(it, &got)) => (got, parts),
        Ok(_) => return Judgement::Outside,
        Err(error) => return Judgement::of_refusal(error),
    };
    // The whole and the parts may each have been rounded as coarsely as any format rounds.
    let room = 2.0 * tolerance::relative(DType::BF16);
    for output in 0..got.len() {
        let terms: Vec<_> = parts.iter().map(|it| it[output].values()).collect();
        let sum = |at: usize| terms.iter().map(|it| it[at]).sum::<f64>();
        let scatter = LazyCell::new(|| under_random_signs(request, output, &got[output]));
        let noise = LazyCell::new(|| noise(request, output, &got[output]));
        let stalls = |(at, whole): (usize, &f64)| {
            // Parts that differ, or a whole that is less than one of them, are rounding noise.
            let shares = || terms.iter().map(|it| PARTS as f64 * it[at] / sum(at));
            let reached = whole / sum(at);
            shares().all(|it| (0.5..2.0).contains(&it))
                && (0.5 / PARTS as f64..1.0 - room).contains(&reached)
                && whole.abs() >= got[output].dtype().min_positive()
                && sum(at).abs() > 4.0 * scatter[at]
                && (sum(at) - whole).abs() > 4.0 * noise[at]
        };
        let values = got[output].values();
        let Some(at) = values.iter().enumerate().position(stalls) else {
            continue;
        };
        let mut expected = got.clone();
        let sums = (0..values.len()).map(sum).collect();
        expected[output] = got[output].widened(DType::F64).with_values(sums);
        let allowed = room * sum(at).abs();
        let difference = Difference {
            output,
            at,
            allowed,
        };
        let mut fault = fault(request, Claim::Additive, &difference, &got, &expected);
        fault.finding.cause = Some(Cause::NarrowAccumulator);
        fault.finding.advice.push(format!(
            "The sum stalls at {}, as one that is kept in half precision does: accumulate in f32, \
             and round once at the end.",
            Number::short(values[at], 4)
        ));
        return Judgement::Fault(fault);
    }
    Judgement::agreed()
}
