//! Advice for code that may be right, and whose user has not yet said what is meant.

use crate::checks::{Fault, Plan};
use crate::model::{Array, Audience, Cause, Claim, Number, Structure};
use crate::numerics::largest;

/// A solver's error is seldom larger than this, which is half of the largest `rtol`.
const LARGEST_TOLERANCE: f64 = 0.025;

pub(super) fn advice(plan: &Plan<'_>, fault: &Fault) -> Vec<String> {
    let is_users = plan.options.audience != Audience::Catalog;
    let finding = &fault.finding;
    if !is_users || finding.claim != Claim::Differences || finding.is_librarys() {
        return Vec::new();
    }
    let domain = domain(plan, fault).filter(|_| plan.options.audience == Audience::Python);
    tolerance(fault).into_iter().chain(domain).collect()
}

/// The `rtol` that would accept a gap which is small in every entry.
fn tolerance(fault: &Fault) -> Option<String> {
    let block = fault.finding.comparison.as_ref()?;
    let (got, expected) = (block.got.values(), block.expected.values());
    let gaps: Vec<f64> = got.iter().zip(&*expected).map(|(a, b)| a - b).collect();
    let gap = largest(&gaps) / largest(&*expected);
    let rtol = Number::short(
        10f64
            .powf((2.0 * gap).log10().ceil())
            .min(2.0 * LARGEST_TOLERANCE),
        1,
    );
    let is_steady = matches!(fault.finding.cause, None | Some(Cause::ConstantFactor));
    // The block may lack the wrong number, or hold far larger ones.
    let is_small = gap < LARGEST_TOLERANCE && fault.relative_error()? < 0.5;
    (0.0 < gap && is_small && is_steady).then(|| format!(
        "The gap is small throughout, as that of a solver with a tolerance is. If that is meant, rtol={rtol} accepts it."
    ))
}

/// The `domain` of the faulty input, if the given one has a structure.
fn domain(plan: &Plan<'_>, fault: &Fault) -> Option<String> {
    let input = plan.given.inputs.get(fault.input?.0)?;
    let (name, (domain, what)) = (&input.name, structure(&input.array)?);
    let is_declared = plan.options.domains.iter().any(|it| it.0 == *name);
    (!is_declared).then(|| format!(
        "The given {name} {what}. If the function is meant for such inputs alone, pass domain={{\"{name}\": \"{domain}\"}}."
    ))
}

fn structure(array: &Array) -> Option<(&'static str, &'static str)> {
    let (values, width) = (array.values(), *array.shape().last().filter(|it| **it > 1)?);
    let is_one =
        |it: f64| (it - 1.0).abs() <= 4.0 * array.dtype().epsilon() * (width as f64).sqrt();
    let rows_sum_to_one = |term: fn(f64) -> f64| {
        let mut rows = values.chunks(width);
        !array.is_empty() && rows.all(|row| is_one(row.iter().copied().map(term).sum()))
    };
    let mut mirrored = values.to_vec();
    let is_square = matches!(array.shape(), [.., rows, _] if *rows == width);
    if is_square {
        Structure::Hermitian.project(array, &mut mirrored);
    }
    match () {
        // Tests often give all ones, which has every symmetry by accident.
        _ if array.dtype().is_complex() || values.iter().all(|it| *it == 1.0) => None,
        _ if values.iter().all(|it| *it >= 0.0) && rows_sum_to_one(|it| it) => {
            Some(("simplex", "has rows that sum to 1"))
        }
        _ if rows_sum_to_one(f64::exp) => {
            Some(("log-simplex", "holds logarithms of probabilities"))
        }
        _ if rows_sum_to_one(|it| it * it) => Some(("unit", "has rows of length 1")),
        _ if is_square && mirrored == *values => Some(("symmetric", "is symmetric")),
        _ => None,
    }
}
