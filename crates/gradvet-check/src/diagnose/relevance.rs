//! Finds the arguments that have no part in a wrong derivative, so that a finding can leave them out.

use crate::checks::{Fault, Jacobian, Plan, request_of};
use crate::eval::Call;
use crate::model::{Audience, Claim, Input, Mode, Rng, arrays};
use crate::oracle::Point;

/// The wrong entry of the Jacobian, as it comes and as it should be.
fn entry(
    plan: &Plan<'_>,
    call: &Call<'_>,
    mode: Mode,
    fault: &Fault,
    rng: &mut Rng,
) -> Option<[f64; 2]> {
    let ((input, column), (output, row)) = fault.input.zip(fault.output)?;
    let from = (call.wrt.binary_search(&input).ok()?, column..column + 1);
    let to = (call.varying.binary_search(&output).ok()?, row..row + 1);
    let point = Point::precise(&plan.profile, call, mode, rng);
    let block = Jacobian::measure(&point, &point, mode, from, to)?;
    Some([block.got[0], block.expected[0]])
}

/// The names of the floating inputs whose values change neither side, and of the cotangents or
/// tangents that are zero beside others.
pub(super) fn idle_inputs(plan: &Plan<'_>, fault: &Fault, rng: &mut Rng) -> Option<Vec<String>> {
    /// A change below this share of the gap is no change to a reader.
    const NEGLIGIBLE: f64 = 1e-4;
    let (session, finding) = (plan.given.view.session, &fault.finding);
    let is_printed = plan.options.audience != Audience::Catalog;
    if !is_printed || finding.claim != Claim::Differences || finding.inputs.len() <= 2 {
        return None;
    }
    let (call, mode) = request_of(session, finding).differentiated()?;
    let seeds = &finding.inputs[call.inputs.len()..];
    let is_zero = |it: &&Input| it.array.values().iter().all(|x| *x == 0.0);
    let has_other = !seeds.iter().all(|it| is_zero(&it));
    let mut idle: Vec<&Input> = seeds.iter().filter(|it| has_other && is_zero(it)).collect();
    let before = entry(plan, &call, mode, fault, rng)?;
    let room = NEGLIGIBLE * (before[0] - before[1]).abs();
    for (at, input) in call.inputs.iter().enumerate() {
        if !input.array.dtype().is_differentiable() || fault.input?.0 == at {
            continue;
        }
        let mut point = arrays(&call.inputs);
        point[at] = input.mapped(|_, x| 0.75 * x + rng.uniform(0.1, 0.2)).array;
        let after = call
            .at(&point)
            .and_then(|it| entry(plan, &it, mode, fault, rng));
        let is_same = |after: [f64; 2]| (0..2).all(|it| (after[it] - before[it]).abs() <= room);
        idle.extend(after.is_some_and(is_same).then_some(input));
    }
    Some(idle.into_iter().map(|it| it.name.clone()).collect())
}
