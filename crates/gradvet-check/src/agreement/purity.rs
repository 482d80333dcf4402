//! A call leaves its inputs alone, and gives the same result again.

use super::compare::{Difference, Pair, relative_gap, same_shapes};
use super::{fault, pair, settle};
use crate::array::Number;
use crate::call::{Request, arrays, entry_name};
use crate::diagnose::describe;
use crate::outcome::{Evidence, Fault, Outcome};
use crate::precision::slack;
use crate::{Array, Claim, DType, Entry, Rng, Verdict};

/// How many runs are compared with the first.
const RUNS: usize = 3;

/// Judges a request whose last transform echoes its inputs.
pub(super) fn unchanged(request: &Request<'_>) -> Outcome {
    let outputs = match request.view.eval(&arrays(&request.inputs)) {
        Ok(outputs) => outputs,
        Err(error) => return Outcome::of_refusal(error),
    };
    let echoes = &outputs[outputs.len().saturating_sub(request.inputs.len())..];
    let mut pairs = request.inputs.iter().zip(echoes);
    let Some((input, echo)) = pairs.find(|(input, echo)| !input.array.same_values(echo)) else {
        return Outcome::agreed();
    };
    let pass = if request.view.order() == 0 {
        "The function"
    } else {
        "Differentiating"
    };
    let message = format!("{pass} changes {} in place.", input.name);
    let mut fault = Fault::new(request, Claim::Unchanged, Verdict::Fail, message);
    let (before, after) = (input.array.values(), echo.values());
    let changed = before
        .iter()
        .zip(after.iter())
        .position(|(a, b)| a.to_bits() != b.to_bits());
    fault.finding.entry = changed.map(|at| Entry {
        label: format!("{} afterwards", entry_name(&input.name, &input.array, at)),
        got: after[at],
        expected: before[at],
        uncertainty: 0.0,
    });
    fault.finding.advice.push(format!(
        "Other parts of a graph may still need {}: work on a copy, or use the form that is not in place.",
        input.name
    ));
    Outcome::Fault(fault)
}

/// The first place at which two runs differ by more than `allowed`.
fn beyond(first: &[Array], again: &[Array], allowed: f64) -> Option<Difference> {
    first
        .iter()
        .zip(again)
        .enumerate()
        .find_map(|(output, (first, again))| {
            let (first, again) = (first.values(), again.values());
            let at = first
                .iter()
                .zip(again.iter())
                .position(|(a, b)| (a - b).abs() > allowed)?;
            Some(Difference::new(output, at, again[at], first[at], allowed))
        })
}

/// Runs may differ as reordered sums do, even sums in single precision. That is noted with its size.
pub(super) fn repeatable(request: &Request<'_>, rng: &mut Rng) -> Outcome {
    let (point, claim) = (arrays(&request.inputs), Claim::Repeatable);
    let call = |point: &[Array]| request.view.eval(point);
    let first = match call(&point) {
        Ok(first) => first,
        Err(error) => return Outcome::of_refusal(error),
    };
    let pair = Pair {
        least_slack: slack(DType::F32),
        scatter_is_noise: false,
        ..pair(request, &call, &call)
    };
    let mut spread = 0f64;
    for _ in 0..RUNS {
        let again = match call(&point) {
            Ok(again) => again,
            Err(error) => return Outcome::of_error(request, claim, error),
        };
        let outcome = match request.view.session.allowance.nondeterminism {
            Some(allowed) if same_shapes(&first, &again) => beyond(&first, &again, allowed)
                .map_or_else(Outcome::agreed, |difference| {
                    fault(request, claim, &difference, &again, &first)
                }),
            _ => settle(request, claim, &pair, &again, &first, rng),
        };
        if matches!(outcome, Outcome::Fault(_)) {
            return outcome;
        }
        spread = spread.max(relative_gap(&again, &first));
    }
    let note = format!(
        "{} is not deterministic: runs differ by up to {} of its size, which was allowed for.",
        describe(&request.view.transforms),
        Number::short(spread, 1)
    );
    Outcome::Judged(Evidence {
        notes: (spread > 0.0).then_some(note).into_iter().collect(),
        ..Evidence::default()
    })
}
