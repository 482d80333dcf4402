//! Where the formulas are judged: at the given parameters, and nearby if those show too little.

use super::differences::Test;
use super::faults::{Fault, Symptom};
use super::formula::{Formula, MISSES};
use super::ledger::Status;
use super::locate::locate;
use super::runs::{Outcome, optional};

const NEARBY: &str =
    "The loss has kinks at exactly these parameters, so differences were taken at a point nearby.";
const DORMANT: &str = "Some gradients are next to zero until training begins, so their differences were taken at a point nearby.";
const SHARED: &str = "Differences were taken in the model's own dtype. The resolution is for an error that a tensor's entries share, such as a wrong factor.";

/// Says whether the differences were smooth enough to show anything.
pub(super) fn judge(formula: &mut Formula<'_, '_>) -> Outcome<bool> {
    let mut targets = formula.targets();
    let mut test = formula.differences.test(&targets, MISSES)?;
    if formula.is_rough(&targets, &test) && !formula.differences.is_aligned() {
        formula.differences = formula.differences.nearby()?;
        targets = formula.targets();
        test = formula.differences.test(&targets, MISSES)?;
        formula.audit.notes.push(NEARBY.to_owned());
    }
    let is_smooth = !formula.is_rough(&targets, &test);
    if formula.differences.is_aligned() {
        formula.audit.notes.push(SHARED.to_owned());
    }
    if conclude(formula, targets, test)? && is_smooth && formula.differences.run.moves.is_empty() {
        wake_dormant(formula)?;
    }
    Ok(is_smooth)
}

/// Enters what a `test` of `targets` showed, and locates any fault. Says whether they are right.
fn conclude(formula: &mut Formula<'_, '_>, targets: Vec<usize>, test: Test) -> Outcome<bool> {
    let Some(misses) = formula.settle(targets, test)? else {
        return Ok(true);
    };
    // If the time runs out meanwhile, or the search finds nothing, the fault is still reported.
    let (at, share) = (formula.audit.faults.len(), misses[0].share);
    formula
        .audit
        .faults
        .push(Fault::new(None, Symptom::Differences(misses)));
    let (tolerance, located) = (formula.differences.tolerance(), locate(formula, share));
    let is_rounded = located.is_ok() && formula.differences.tolerance() > tolerance;
    if formula.audit.faults.len() > at + 1 || is_rounded {
        formula.audit.faults.remove(at);
    }
    located?;
    let found = &formula.audit.faults[at..];
    if !found.is_empty() && found.iter().all(|it| it.spot.is_none()) {
        locate_nearby(formula, at)?;
    }
    Ok(false)
}

/// A fault behind a tiny gain may be too faint to place. Nearby that gain has grown, and what is
/// found there replaces the faults from `first` on.
fn locate_nearby(formula: &mut Formula<'_, '_>, first: usize) -> Outcome<()> {
    if formula.differences.is_aligned() || !formula.differences.run.moves.is_empty() {
        return Ok(());
    }
    if !move_nearby(formula)? {
        return Ok(());
    }
    let (targets, count) = (formula.targets(), formula.audit.faults.len());
    if let wrong @ Test::Wrong(_) = formula.differences.test(&targets, MISSES)? {
        conclude(formula, targets, wrong)?;
    }
    if formula.audit.faults.len() > count {
        formula.audit.faults.drain(first..count);
    }
    Ok(())
}

/// A branch behind a gain that starts at or near zero has next to no gradient until training
/// begins. Its formulas are judged nearby, where that gain has grown.
fn wake_dormant(formula: &mut Formula<'_, '_>) -> Outcome<()> {
    let is_dormant = |&target: &usize| {
        let is_unseen = matches!(
            formula.audit.ledger.status(target),
            Status::Zero | Status::Unresolved
        );
        is_unseen && !formula.is_noise(target)
    };
    let dormant: Vec<usize> = formula.targets().into_iter().filter(is_dormant).collect();
    if dormant.is_empty() || formula.differences.is_aligned() {
        return Ok(());
    }
    let sleeping = dormant.iter().filter(|&&it| formula.part(it).norm() > 0.0);
    let faint: Vec<usize> = sleeping.copied().collect();
    if !move_nearby(formula)? {
        return Ok(());
    }
    let mut awake = formula.targets();
    awake.retain(|it| {
        dormant.contains(it) && formula.part(*it).norm() > 0.0 && !formula.is_noise(*it)
    });
    if !awake.is_empty() {
        awake
            .iter()
            .filter(|it| faint.contains(it))
            .for_each(|&it| formula.audit.ledger.forget(it));
        formula.audit.notes.push(DORMANT.to_owned());
        let test = formula.differences.test(&awake, MISSES)?;
        conclude(formula, awake, test)?;
    }
    Ok(())
}

/// Takes differences at a point nearby from now on, if the loss is finite there.
fn move_nearby(formula: &mut Formula<'_, '_>) -> Outcome<bool> {
    let nearby = optional(formula.differences.nearby())?;
    let Some(nearby) = nearby.filter(|it| it.gradient.loss.is_finite()) else {
        return Ok(false);
    };
    formula.differences = nearby;
    Ok(true)
}
