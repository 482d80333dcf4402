//! A call leaves its inputs alone, and gives the same result again.

use super::agreement::{Difference, fault, require_signature};
use super::judgement::{Evidence, Fault, Judgement};
use crate::eval::Request;
use crate::model::{Array, Claim, Entry, Number, Rng, Verdict, describe, entry_name};
use crate::oracle::{Pair, Profile, relative_gap};

/// How many runs are compared with the first.
const RUNS: usize = 3;

/// Judges a request whose last transform echoes its inputs.
pub(super) fn unchanged(request: &Request<'_>) -> Judgement {
    let outputs = match request.eval() {
        Ok(outputs) => outputs,
        Err(error) => return Judgement::of_refusal(error),
    };
    let echoes = &outputs[outputs.len().saturating_sub(request.inputs.len())..];
    let mut pairs = request.inputs.iter().zip(echoes);
    let Some((input, echo)) = pairs.find(|(input, echo)| !input.array.same_values(echo)) else {
        return Judgement::agreed();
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
    Judgement::Fault(fault)
}

/// Runs may differ as reordered sums do, even sums in single precision.
pub(super) fn repeatable(profile: &Profile<'_>, request: &Request<'_>, rng: &mut Rng) -> Judgement {
    let itself = |point: &[Array]| request.view.eval(point);
    let pair = Pair::new(profile, request, &itself);
    repeat(request, |again, first| {
        let suspect = pair.compare_runs(again, first, rng)?;
        Some(Difference {
            output: suspect.output,
            at: suspect.at,
            allowed: suspect.tolerance(),
        })
    })
}

/// Runs may differ by `allowed` in each number.
pub(super) fn repeatable_within(request: &Request<'_>, allowed: f64) -> Judgement {
    repeat(request, |again, first| {
        (0..first.len()).find_map(|output| {
            let (a, b) = (again[output].values(), first[output].values());
            let at = (0..a.len()).find(|&at| (a[at] - b[at]).abs() > allowed)?;
            Some(Difference {
                output,
                at,
                allowed,
            })
        })
    })
}

/// Compares further runs with the first. A spread that is allowed is noted with its size.
fn repeat(
    request: &Request<'_>,
    mut differ: impl FnMut(&[Array], &[Array]) -> Option<Difference>,
) -> Judgement {
    let (claim, mut spread) = (Claim::Repeatable, 0f64);
    let first = match request.eval() {
        Ok(first) => first,
        Err(error) => return Judgement::of_refusal(error),
    };
    for _ in 0..RUNS {
        let again = match request.eval() {
            Ok(again) => again,
            Err(error) => return Judgement::of_error(request, claim, error),
        };
        if let Err(wrong) = require_signature(request, claim, &again, &first) {
            return wrong;
        } else if let Some(difference) = differ(&again, &first) {
            return Judgement::Fault(fault(request, claim, &difference, &again, &first));
        }
        spread = spread.max(relative_gap(&again, &first));
    }
    let note = format!(
        "{} is not deterministic: runs differ by up to {} of its size, which was allowed for.",
        describe(&request.view.transforms),
        Number::short(spread, 1)
    );
    Judgement::Agreed(Evidence {
        notes: (spread > 0.0).then_some(note).into_iter().collect(),
        ..Evidence::default()
    })
}
