//! Advice that does not depend on a cause.

use super::wording;
use crate::call::Request;
use crate::derivative::{Depth, Mode, Scaling};
use crate::outcome::{Fault, Outcome};
use crate::plan::{Step, Trial};
use crate::precision::slack;
use crate::session::Session;
use crate::{Check, Claim, DType, Entry, Rng, Transform, Verdict};

pub(super) fn advice(
    session: &Session<'_>,
    trial: &Trial,
    fault: &Fault,
    check: Check,
    rng: &mut Rng,
) -> Vec<String> {
    let finding = &fault.finding;
    let mut advice = Vec::new();
    if check == Check::Batched && finding.verdict == Verdict::Error {
        let unbatched = |step: &Step| match step {
            Step::Stacked(_) => Some(Step::Derive(Mode::Reverse)),
            Step::MapSeeds(_) => None,
            other => Some(other.clone()),
        };
        let plain = Trial::new(
            Claim::Differences,
            trial.steps.iter().filter_map(unbatched).collect::<Vec<_>>(),
        );
        let base = Request {
            view: session.view(),
            inputs: finding.inputs[..session.arity()].to_vec(),
        }
        .call();
        let depth = Depth::explored(2, Scaling::Blended);
        if !plain.steps.is_empty()
            && base.is_ok_and(|base| matches!(plain.attempt(&base, depth, rng), Outcome::Judged(_)))
        {
            advice.push("The plain gradient was right; only the batched one fails.".to_owned());
        }
        let forward = finding
            .transforms
            .iter()
            .any(|transform| matches!(transform, Transform::Forward { .. }));
        advice.push(wording::ways_out(
            session.audience,
            finding.order() > 1,
            session.allowance.first_step.is_some(),
            forward,
        ));
    }
    let unexplained = finding.cause.is_none()
        && finding
            .entry
            .as_ref()
            .is_some_and(|entry| !entry.got.is_finite());
    if unexplained && finding.claim == Claim::Differences {
        advice.push(
            "Look for 0/0 or 0 · ∞ at this point, also in a branch that is not taken.".to_owned(),
        );
    }
    let gap = |entry: &Entry| ((entry.got - entry.expected) / entry.expected).abs();
    let gap = finding.entry.as_ref().map(gap);
    if let Some(gap) = gap.filter(|&gap| gap < slack(DType::F32) / 16.0) {
        advice.push(format!(
            "It is off by only {gap:.0e} of its size, which f32 would not show: look for an \
             approximation or a short constant, in your code or in the library's."
        ));
    }
    if trial
        .steps
        .iter()
        .any(|step| matches!(step, Step::OnlyOutput(_)))
    {
        advice.push("It shows when the other outputs get no cotangent.".to_owned());
    }
    advice
}
