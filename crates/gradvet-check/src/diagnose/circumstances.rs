//! Advice that does not depend on a cause.

use crate::checks::{Effort, Fault, Plan, Recipe, Step};
use crate::eval::Request;
use crate::model::{Audience, Check, Claim, DType, Mode, Rng, Transform, Verdict};
use crate::oracle::tolerance;

pub(super) fn advice(
    plan: &Plan<'_>,
    recipe: &Recipe,
    fault: &Fault,
    through_gradcheck: bool,
    rng: &mut Rng,
) -> Vec<String> {
    let finding = &fault.finding;
    let mut advice = Vec::new();
    if finding.check == Check::Batched && finding.verdict == Verdict::Error {
        let unbatched = |step: &Step| match step {
            Step::Stacked(_) => Some(Step::Derive(Mode::Reverse)),
            Step::MapSeeds(_) => None,
            other => Some(other.clone()),
        };
        let plain = Recipe::new(
            Claim::Differences,
            recipe
                .steps
                .iter()
                .filter_map(unbatched)
                .collect::<Vec<_>>(),
        );
        let base = Request {
            view: plan.given.view.clone(),
            inputs: finding.inputs[..plan.given.inputs.len()].to_vec(),
        }
        .call();
        if !plain.steps.is_empty()
            && base.is_ok_and(|base| plain.judge(&plan.profile, &base, Effort::QUICK, rng).held())
        {
            advice.push("The plain gradient was right; only the batched one fails.".to_owned());
        }
        let forward = finding
            .transforms
            .iter()
            .any(|transform| matches!(transform, Transform::Forward { .. }));
        advice.push(ways_out(
            plan.options.audience,
            finding.order() > 1,
            through_gradcheck,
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
    if let Some(gap) = fault
        .relative_error()
        .filter(|&gap| gap < tolerance::relative(DType::F32) / 16.0)
    {
        advice.push(format!(
            "It is off by only {gap:.0e} of its size, which f32 would not show: look for an \
             approximation or a short constant, in your code or in the library's."
        ));
    }
    if recipe
        .steps
        .iter()
        .any(|step| matches!(step, Step::OnlyOutput(_)))
    {
        advice.push("It shows when the other outputs get no cotangent.".to_owned());
    }
    advice.extend(recipe.circumstance.iter().map(|(name, what)| {
        let hold = match plan.options.audience {
            Audience::Python => format!("pass domain={{\"{name}\": \"fixed\"}}"),
            _ => format!("use Options::domain(\"{name}\", Structure::Fixed)"),
        };
        format!("It showed where {name} has {what}. If it never has, {hold}.")
    }));
    advice
}

/// What to do about a batched derivative that raises.
fn ways_out(
    audience: Audience,
    second_order: bool,
    through_gradcheck: bool,
    forward: bool,
) -> String {
    let switch = match (second_order, forward) {
        (true, _) if !through_gradcheck => "check_batched_gradgrad",
        (false, true) if through_gradcheck => "check_batched_forward_grad",
        _ => "check_batched_grad",
    };
    let off = match audience {
        Audience::Python if through_gradcheck => format!("pass {switch}=False"),
        Audience::Python => "leave \"batched\" out of checks=[…]".to_owned(),
        Audience::Rust if through_gradcheck => format!("use GradcheckOptions::{switch}(false)"),
        Audience::Rust => format!("use Options::{switch}(false)"),
        Audience::Catalog => {
            format!("turn {switch} off in the operator's catalog entry, with a reason")
        }
    };
    let whose = if audience == Audience::Catalog {
        "the library's backward pass"
    } else {
        "your backward pass"
    };
    format!(
        "The ways out: add a batching rule for the operator that raised; avoid reading a tensor's data \
         in {whose} (as a number, a list or an array); or, to turn this check off, {off}."
    )
}
