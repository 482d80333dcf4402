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

/// For each element of one `output`, the furthest that it gets from `origin` under some `factors`.
fn furthest(
    request: &Request<'_>,
    output: usize,
    origin: &[f64],
    factors: &[impl Fn(usize) -> f64],
) -> Vec<f64> {
    let mut distances = vec![0f64; origin.len()];
    let results = factors.iter().filter_map(|it| weighted(request, it).ok());
    for got in results.filter_map(|it| it.into_iter().nth(output)) {
        for ((distance, got), origin) in distances.iter_mut().zip(&*got.values()).zip(origin) {
            *distance = distance.max((got - origin).abs());
        }
    }
    distances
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
    // Random signs give far less than a sum of terms with one sign, and more than one that cancels.
    let rng = &mut Rng::new(0, "signs");
    let salts = [rng.bits(), rng.bits(), rng.bits()];
    let random_signs = salts.map(|salt| move |at| signed(mix(salt ^ at as u64)).signum());
    // Cotangents that are a few ulps smaller leave a stalled sum as it is, and draw noise anew.
    let ulp = DType::BF16.epsilon() / 2.0;
    let slightly_less = [1.0, 2.0, 3.0, 4.0].map(|count| move |_| 1.0 - count * ulp);
    for output in 0..got.len() {
        let terms: Vec<_> = parts.iter().map(|it| it[output].values()).collect();
        let sum = |at: usize| terms.iter().map(|it| it[at]).sum::<f64>();
        let (values, zeros) = (got[output].values(), vec![0.0; got[output].reals()]);
        let scatter = LazyCell::new(|| furthest(request, output, &zeros, &random_signs));
        let noise = LazyCell::new(|| furthest(request, output, &values, &slightly_less));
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
