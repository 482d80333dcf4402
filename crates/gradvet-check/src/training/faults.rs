//! Writes the faults of a step up as findings, one for each place.

use super::differences::Miss;
use super::runs::{Runs, optional};
use super::step::{Place, Spot};
use crate::eval::catch_panic;
use crate::model::{Cause, Check, DType, Entry, Finding, Number, Verdict};
use crate::numerics::Sum;

/// Up to this many faults are located one by one, and checked alone.
pub(super) const MOST_FAULTS: usize = 8;

#[derive(Clone)]
pub(super) enum Symptom {
    /// The gradient misses the differences on these lines.
    Differences(Vec<Miss>),
    /// It differs by this relative error from the gradient with a rule bypassed.
    Rule(f64),
    Starved,
    NotFinite,
    /// In this format it differs by this relative error from the wide one.
    Narrow(DType, f64),
    /// As the user runs it, it differs by this relative error from the plain one.
    Shortcut(f64),
    /// Two runs differ by this relative error.
    Unrepeatable(f64),
    /// A call that cannot run wide has this finding alone.
    Alone(Box<Finding>),
    Raised(String),
}

pub(super) struct Fault {
    /// None while it is still being searched for.
    pub spot: Option<Spot>,
    pub symptom: Symptom,
    /// Whether the spot is only the last parameter that is wrong, for lack of taps.
    pub is_boundary: bool,
    /// How many more calls of the same code were not searched.
    pub unsearched: usize,
}

impl Fault {
    pub fn new(spot: impl Into<Option<Spot>>, symptom: Symptom) -> Self {
        Self {
            spot: spot.into(),
            symptom,
            is_boundary: false,
            unsearched: 0,
        }
    }
}

/// The factor by which the gradient is too large, if it is the same on every line.
pub(super) fn factor(misses: &[Miss]) -> Option<f64> {
    let factor = misses[0].analytic / misses[0].expected;
    let fits = |it: &Miss| {
        let gap = (it.analytic - it.expected).abs();
        (it.analytic - factor * it.expected).abs() <= gap / 256.0 + it.error
    };
    (misses.len() > 1 && misses.iter().all(fits)).then_some(factor)
}

/// An estimate of the norm of one target's error. Its gradient has this `norm`.
pub(super) fn error_norm(misses: &[Miss], norm: f64) -> f64 {
    let gaps = misses
        .iter()
        .map(|it| (it.analytic - it.expected) / it.length);
    match factor(misses).filter(|&it| it != 0.0) {
        Some(factor) => (1.0 - 1.0 / factor).abs() * norm,
        None => gaps.collect::<Sum>().norm() / (misses.len() as f64).sqrt(),
    }
}

/// The findings, in the order of the faults. Diagnosing them never changes a verdict.
pub(super) fn findings(runs: &Runs<'_>, faults: Vec<Fault>) -> Vec<Finding> {
    let spots: Vec<Spot> = faults.iter().filter_map(|it| it.spot).collect();
    let places = (!spots.is_empty()).then(|| catch_panic(|| runs.step.places(&spots)).ok());
    let mut places = places.flatten().unwrap_or_default().into_iter();
    let mut findings: Vec<Finding> = Vec::new();
    for fault in faults {
        let mut place = fault.spot.and_then(|_| places.next()).unwrap_or_default();
        if let (Some(Spot::Target(target)), "") = (fault.spot, place.location.as_str()) {
            place.location = runs.names.get(target).cloned().unwrap_or_default();
        }
        let location = Some(place.location.clone()).filter(|it| !it.is_empty());
        if findings.iter().any(|it| it.location == location) {
            continue;
        }
        let mut finding = describe(&fault, &place);
        let is_shown = matches!(fault.symptom, Symptom::Alone(_));
        if let Some(call) = place.call.filter(|_| findings.len() < 2 * MOST_FAULTS) {
            let report = optional(runs.call(|step| step.alone(call, true)));
            match report
                .ok()
                .flatten()
                .and_then(|it| it.findings().next().cloned())
            {
                Some(alone) if is_shown => finding = alone,
                Some(alone) => finding = joined(finding, alone),
                None => {}
            }
        }
        if fault.unsearched > 0 {
            let count = fault.unsearched;
            let more =
                format!("The same code runs in {count} more places, which were not searched.");
            finding.advice.push(more);
        }
        finding.location = location;
        findings.push(finding);
    }
    findings
}

/// The finding on a part alone, with what only the whole model shows.
fn joined(whole: Finding, mut alone: Finding) -> Finding {
    if matches!(
        whole.cause,
        Some(Cause::CutGraph | Cause::OtherRandomNumbers)
    ) {
        (alone.cause, alone.advice) = (whole.cause, whole.advice);
    }
    alone.message = format!("{}\nCalled alone: {}", whole.message, alone.message);
    alone
}

fn describe(fault: &Fault, place: &Place) -> Finding {
    let off = |error: f64| format!("a relative error of {}", Number::short(error, 2));
    let what = match fault.is_boundary || fault.spot.is_none() {
        true => "The gradient",
        false => "The gradient that it passes back",
    };
    let mut finding = Finding::new(Check::Reverse, Verdict::Fail, "");
    let mut diagnosis = None;
    let missing = "No gradient comes back: look for an operator that has no backward pass.";
    finding.message = match &fault.symptom {
        Symptom::Alone(alone) => return (**alone).clone(),
        Symptom::Differences(misses) => {
            let largest = |a: &&Miss, b: &&Miss| a.expected.abs().total_cmp(&b.expected.abs());
            finding.entry = misses.iter().max_by(largest).map(|it| Entry {
                label: "slope of the loss along a random direction".to_owned(),
                got: it.analytic + 0.0,
                expected: it.expected,
                uncertainty: it.error,
            });
            diagnosis = factor(misses).map(|factor| match factor {
                0.0 => (Cause::CutGraph, missing.to_owned()),
                _ if (factor + 1.0).abs() < 1e-3 => {
                    (Cause::FlippedSign, "It has the opposite sign.".to_owned())
                }
                _ => {
                    let factor = Number::short(factor, 6);
                    let advice = format!(
                        "It is {factor} times the right one: look for a wrong constant factor."
                    );
                    (Cause::ConstantFactor, advice)
                }
            });
            format!("{what} does not match differences.")
        }
        Symptom::Rule(error) => format!("{what} does not match differences, by {}.", off(*error)),
        Symptom::Starved => {
            diagnosis = Some((Cause::CutGraph, missing.to_owned()));
            "Parameters get no gradient, although the loss depends on them.".to_owned()
        }
        Symptom::NotFinite => format!("{what} is not finite, although the loss is."),
        Symptom::Narrow(format, error) => {
            format!(
                "{what} is right in f64, but in {format} it has {}.",
                off(*error)
            )
        }
        Symptom::Shortcut(error) => {
            format!(
                "The gradient is right without it. With it, it has {}.",
                off(*error)
            )
        }
        Symptom::Unrepeatable(error) => {
            format!(
                "{what} changes from one run to the next, by {}.",
                off(*error)
            )
        }
        Symptom::Raised(text) => {
            finding.verdict = Verdict::Error;
            format!("The gradient raised: {text}")
        }
    };
    let may_be_cut = !matches!(fault.symptom, Symptom::NotFinite | Symptom::Narrow(..));
    if let Some(cut) = place.cut.as_ref().filter(|_| may_be_cut) {
        let advice = format!("{cut} cuts a path on which the loss depends.");
        diagnosis = Some((Cause::CutGraph, advice));
    } else if place.draws {
        let advice = "The backward pass draws other random numbers than the forward pass did. Save the draws, or restore the generator's state.";
        diagnosis = Some((Cause::OtherRandomNumbers, advice.to_owned()));
    }
    finding.cause = diagnosis.as_ref().map(|it| it.0);
    finding.advice.extend(diagnosis.map(|it| it.1));
    if fault.is_boundary {
        let advice = "Every parameter that is used later is right, so the fault lies in the code that takes this one, or soon after.";
        finding.advice.push(advice.to_owned());
    }
    finding
}
