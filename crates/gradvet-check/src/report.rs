//! Runs the checks in the order of their worth, and writes their faults up as findings.

use crate::checks::{self, Checked, Plan};
use crate::diagnose::{diagnose, error_map};
use crate::eval::Stop;
use crate::minimize::shrink;
use crate::model::{
    Audience, Check, CheckResult, Claim, InputResult, LibraryFaults, Mode, Report, Skipped, Verdict,
};

/// Runs `checks`, which are in order. Reverse mode at the given input comes first.
pub(crate) fn run(plan: &Plan<'_>, checks: &[Check]) -> Report {
    let session = plan.given.view.session;
    let is_first_order = |check: &Check| matches!(check, Check::Reverse | Check::Forward);
    let (first, later): (Vec<Check>, Vec<Check>) = checks.iter().copied().partition(is_first_order);
    let mut report = Report::from_iter([]);
    // The nestings of modes, innermost first, that gave a wrong answer.
    let mut faulty: Vec<Vec<Mode>> = Vec::new();
    for group in [&first[..]]
        .into_iter()
        .chain(later.chunks(1))
        .filter(|it| !it.is_empty())
    {
        let started = session.stop().is_none();
        session.running.set(group[0]);
        let done = match group[0] {
            _ if !started => Vec::new(),
            Check::Reverse | Check::Forward => checks::first_order(plan, group),
            Check::SecondOrder => vec![checks::higher_order(plan, group[0], 2, &faulty)],
            Check::ThirdOrder => vec![checks::higher_order(plan, group[0], 3, &faulty)],
            Check::Value => Vec::from_iter(checks::value(plan)),
            Check::Batched => Vec::from_iter(checks::batched(plan)),
            Check::Vmap => Vec::from_iter(checks::vmap(plan)),
            Check::Layout => Vec::from_iter(checks::layout(plan)),
            Check::Compiled => Vec::from_iter(checks::compiled(plan)),
            _ => Vec::from_iter(checks::purity(plan)),
        };
        let stop = session.stop();
        for checked in done {
            // What was cut short keeps its faults, and a derivative its pass at the given input.
            let CheckResult { check, verdict, .. } = checked.result;
            if stop.is_none()
                || verdict.is_fault()
                || (check.is_derivative() && verdict == Verdict::Pass)
            {
                let wrong = checked
                    .faults
                    .iter()
                    .map(|it| &it.fault.finding)
                    .filter(|it| it.verdict == Verdict::Fail);
                faulty.extend(
                    wrong
                        .filter(|_| check.is_derivative())
                        .map(|it| Mode::of_each(&it.transforms)),
                );
                let inputs = is_first_order(&check).then(|| input_results(plan, &checked));
                report.results.push(CheckResult {
                    inputs: inputs.unwrap_or_default(),
                    ..conclude(plan, checked, false)
                });
            }
        }
        let cause = stop.map(|stop| {
            if stop == Stop::Interrupted {
                "interrupted"
            } else {
                "out of time"
            }
        });
        let skipped = |(check, cause): (&Check, &str)| Skipped {
            name: check.name().to_owned(),
            reason: format!(
                "{} ({cause})",
                if started { "cut short" } else { "not run" }
            ),
        };
        report.skipped.extend(
            group
                .iter()
                .filter_map(|check| Some((check, cause?)))
                .map(skipped),
        );
    }
    // Another mode's pass cannot stand in for the one that was to come first.
    if report
        .skipped
        .first()
        .is_some_and(|it| it.name == Check::Reverse.name())
        && report.result(Check::Reverse).is_none()
    {
        report.results.retain(|it| it.verdict.is_fault());
    }
    report.partial = session.stop().is_some();
    report.results.sort_by_key(|result| result.check);
    report.required = plan.options.require;
    if plan.options.library_faults == LibraryFaults::Note {
        report.note_library_faults();
    }
    report
}

/// The verdict on every differentiated input. A fault that names none counts against them all.
fn input_results(plan: &Plan<'_>, checked: &Checked<'_>) -> Vec<InputResult> {
    let result = |&at: &usize| {
        let (name, judged) = (&plan.given.inputs[at].name, &checked.result.inputs);
        let mut faults = checked.faults.iter().map(|it| &it.fault);
        let fault = faults.find(|it| it.input.is_none_or(|input| input.0 == at));
        let verdict = fault.map_or(Verdict::Inconclusive, |it| it.finding.verdict);
        let passed = judged.iter().find(|it| it.name == *name && fault.is_none());
        passed
            .cloned()
            .unwrap_or_else(|| InputResult::new(name, verdict))
    };
    let is_supported = checked.result.verdict != Verdict::Unsupported;
    plan.given
        .wrt
        .iter()
        .filter(|_| is_supported)
        .map(result)
        .collect()
}

/// The result of a check, with its faults shrunk and diagnosed.
pub(crate) fn conclude<'a>(
    plan: &Plan<'a>,
    checked: Checked<'a>,
    through_gradcheck: bool,
) -> CheckResult {
    let (Checked { mut result, faults }, options) = (checked, &plan.options);
    for mut found in faults {
        let rng = &mut plan.rng(("fault", &found.recipe.steps));
        let nesting = Mode::of_each(&found.fault.finding.transforms);
        let is_unsought = result.check.is_derivative()
            && nesting.len() > 1
            && options.nesting.len() == nesting.len()
            && options.nesting != nesting;
        let is_given =
            options.audience != Audience::Catalog && found.base.inputs == plan.given.inputs;
        // A recipe that claims nothing cannot show its fault again, and each experiment on compiled
        // code would cost a compilation.
        if found.recipe.claim != Claim::Other && result.check != Check::Compiled {
            if options.shrinks() && !is_unsought {
                let is_shown = options.audience == Audience::Python && !through_gradcheck;
                let map = is_shown.then(|| error_map(plan, &found, &mut plan.rng("map")));
                found = shrink(
                    plan,
                    found,
                    options.explore || options.audience == Audience::Catalog,
                    rng,
                );
                found.fault.finding.check = result.check;
                found.fault.finding.map = map.flatten();
            }
            diagnose(
                plan,
                &found.recipe,
                &mut found.fault,
                through_gradcheck,
                rng,
            );
        }
        found.fault.finding.at_given_input = is_given && !through_gradcheck;
        result.findings.push(found.fault.finding);
    }
    if let Some(how) = plan.given.view.session.take_crash() {
        result.note(format!(
            "The forward pass crashed on an explored input, which was dropped: {how}"
        ));
    }
    result
}
