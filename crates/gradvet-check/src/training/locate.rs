//! Finds the places where a gradient that misses its differences goes wrong.
//!
//! The last tap whose gradient is wrong lies just before the fault. That tap is then pinned: it
//! passes back the gradient that it got, as if the loss were linear in it. The rest of the model
//! agrees with its differences again, unless there is a second fault.

use super::differences::Test;
use super::faults::{Fault, MOST_FAULTS, Symptom};
use super::formula::{Formula, MISSES};
use super::gradient::Summary;
use super::ledger::Status;
use super::runs::{Outcome, optional};
use super::search::{each_wrong, last_wrong};
use super::step::{Form, Spot};

/// Telling wrong parameters from right ones, with no taps, may take this many passes.
const MOST_PASSES: u64 = 1_000;

/// Finds the faults, of which one showed where tensors contributed this `share`.
pub(super) fn locate(formula: &mut Formula<'_, '_>, share: f64) -> Outcome<()> {
    let is_wide = formula.differences.run.form == Form::Wide;
    if is_wide && formula.traits.rules > 0 && blame_rules(formula)? {
        return Ok(());
    }
    // Parameters that get no gradient are told from unused ones in the model as it is.
    let (missing, mut rest): (Vec<usize>, Vec<usize>) = formula
        .targets()
        .iter()
        .partition(|&&it| formula.part(it).norm() == 0.0);
    for target in formula.targets() {
        if is_wide && formula.is_noise(target) {
            formula.audit.ledger.enter(target, Status::Zero);
        }
    }
    let run = formula.differences.run.with(|it| it.tapped = true);
    let tapped = match is_wide && formula.audit.record()?.is_some() {
        true => optional(formula.differences.around(run))?,
        false => None,
    };
    let Some(tapped) = tapped else {
        let first = formula.audit.faults.len();
        find_starved(formula, &missing)?;
        rest.retain(|&it| formula.audit.ledger.status(it) != Status::Starved);
        sort_parameters(formula, &rest)?;
        keep_boundary(formula, first);
        return Ok(());
    };
    let untapped = std::mem::replace(&mut formula.differences, tapped);
    search_taps(formula, &missing, share)?;
    let tolerance = formula.differences.tolerance();
    formula.differences = untapped;
    formula.differences.allow(tolerance);
    find_starved(formula, &missing)
}

/// Finds the rules that are wrong, if the gradient is right with all of them bypassed.
fn blame_rules(formula: &mut Formula<'_, '_>) -> Outcome<bool> {
    let (runs, run) = (formula.audit.runs, formula.differences.run.clone());
    let rules: Vec<usize> = (0..formula.traits.rules).collect();
    let keeping = |kept: &[usize]| {
        run.with(|it| {
            it.bypassed
                .extend(rules.iter().filter(|it| !kept.contains(it)))
        })
    };
    let Some(mended) = optional(formula.differences.around(keeping(&[])))? else {
        return Ok(false);
    };
    let (targets, given) = (
        formula.targets(),
        std::mem::replace(&mut formula.differences, mended),
    );
    let test = (formula.targets() == targets).then(|| formula.differences.test(&targets, MISSES));
    let is_mended = match test {
        Some(test) => formula.settle(targets, test?)?.is_none(),
        None => false,
    };
    if !is_mended {
        formula.differences = given;
        return Ok(false);
    }
    let (right, tolerance) = (&formula.differences.gradient, formula.tolerance());
    let least = tolerance * tolerance * right.typical_sensitivity();
    let error = |(got, right): (&Summary, &Summary)| {
        let gap = got.distance(right);
        let counts = gap > tolerance * right.norm() && gap * right.magnitude > least;
        counts.then(|| gap / right.norm().max(gap / 1e6))
    };
    for (got, right) in given.gradient.beside(right) {
        if let Some(error) = error((got, right)) {
            formula
                .audit
                .ledger
                .condemn(got.target, error * got.norm(), got.norm());
        }
    }
    let faults = &mut formula.audit.faults;
    each_wrong(&rules, &mut |kept| {
        let gradient = runs.gradient(&keeping(kept))?;
        let worst = gradient.beside(right).filter_map(error).reduce(f64::max);
        if let (Some(worst), [rule]) = (worst, kept) {
            faults.push(Fault::new(Spot::Site(*rule), Symptom::Rule(worst)));
        }
        Ok(worst.is_some())
    })?;
    Ok(true)
}

/// Finds one fault after another, from the loss backwards. The `missing` are not searched.
fn search_taps(formula: &mut Formula<'_, '_>, missing: &[usize], mut share: f64) -> Outcome<()> {
    /// A search that ends at a right tap was misled by chance, or by rounded constants.
    const MOST_MISLED: usize = 4;
    /// A fault is taken to be at least one part in this many of its gradient.
    const WEAKER: f64 = 64.0;
    let (mut kinds, mut misled, mut end) = (Vec::new(), 0, None);
    let mut left_out = missing.to_vec();
    loop {
        let mut targets = formula.targets();
        targets.retain(|it| !left_out.contains(it));
        let parameters = targets
            .iter()
            .copied()
            .filter(|&it| formula.audit.runs.is_parameter(it));
        let parameters: Vec<usize> = parameters.collect();
        let is_first = kinds.is_empty() && misled == 0 && missing.is_empty();
        if !is_first {
            let test = formula.differences.test(&parameters, MISSES)?;
            let Some(misses) = formula.settle(parameters.clone(), test)? else {
                return Ok(());
            };
            share = share.min(misses[0].share);
            if misled == MOST_MISLED || kinds.len() > 2 * MOST_FAULTS {
                let unlocated = Fault::new(None, Symptom::Differences(misses));
                formula.audit.faults.push(unlocated);
                return Ok(());
            }
        }
        // Layers repeat, and so does a fault in their code.
        let before = end.and_then(|it| formula.differences.gradient.position(it));
        let is_like = |&it: &usize| {
            let position = formula.differences.gradient.position(it);
            Some(&formula.part(it).kind) == kinds.last() && position < before
        };
        let guess = targets.iter().rposition(is_like);
        let mut at = last_wrong(targets.len(), guess, |from| {
            Ok(matches!(
                formula
                    .differences
                    .test_down_to(share, &targets[from..], 1)?,
                Test::Wrong(_)
            ))
        })?;
        let Some((mut error, mut misses)) = formula.measure(targets[at])? else {
            (misled, share) = (misled + 1, share / WEAKER);
            continue;
        };
        // A later target of little effect may have hidden among stronger ones.
        let own = misses[0]
            .share
            .min(WEAKER * error * formula.part(targets[at]).magnitude);
        let is_faint = own < share / 2.0;
        if is_faint {
            share = own;
            let later = formula
                .differences
                .test_down_to(own, &targets[at + 1..], 1)?;
            if misled < MOST_MISLED && matches!(later, Test::Wrong(_)) {
                misled += 1;
                continue;
            }
        }
        // In a branch that hardly reaches the loss, a tap may show its error only when it moves alone.
        for next in (at + 1..targets.len()).filter(|_| is_faint || misled > 0) {
            if !formula.audit.runs.is_parameter(targets[next]) {
                let Some(found) = formula.measure(targets[next])? else {
                    break;
                };
                (at, (error, misses)) = (next, found);
            }
        }
        let (call, kind) = (
            formula.part(targets[at]).call,
            formula.part(targets[at]).kind,
        );
        let mut fault = Fault::new(Spot::Target(targets[at]), Symptom::Differences(misses));
        let mut errors = vec![(targets[at], error, formula.part(targets[at]).norm())];
        // The call's other inputs and parameters come just before.
        for &other in targets[..at].iter().rev() {
            if formula.part(other).call != call {
                break;
            }
            let norm = formula.part(other).norm();
            errors.extend(
                formula
                    .measure(other)?
                    .map(|(error, _)| (other, error, norm)),
            );
        }
        let mut done: Vec<usize> = errors.iter().map(|it| it.0).collect();
        kinds.push(kind);
        end = done.last().copied();
        if kinds.len() >= MOST_FAULTS {
            let alike = targets[..at].iter().map(|&it| formula.part(it));
            let alike: Vec<_> = alike
                .filter(|it| it.kind == kind && it.call != call)
                .collect();
            fault.unsearched = alike.chunk_by(|a, b| a.call == b.call).count();
            done.extend(alike.iter().map(|it| it.target));
            let unsearched = alike.iter().map(|it| it.target).collect::<Vec<_>>();
            unsearched
                .into_iter()
                .for_each(|it| formula.audit.ledger.enter(it, Status::Unresolved));
        }
        formula.audit.faults.push(fault);
        formula.audit.spread(&errors)?;
        let (parameters, taps): (Vec<usize>, Vec<usize>) = done
            .iter()
            .partition(|&&it| formula.audit.runs.is_parameter(it));
        left_out.extend(parameters);
        if !taps.is_empty() {
            let run = formula.differences.run.with(|it| it.pinned.extend(taps));
            formula.differences = formula.differences.around(run)?;
        }
    }
}

/// Tells the parameters that get no gradient although the loss depends on them from the unused.
fn find_starved(formula: &mut Formula<'_, '_>, missing: &[usize]) -> Outcome<()> {
    /// More parameters than this, whose graph is cut at one place, are not tried one by one.
    const MANY: usize = 16;
    let mut missing = missing.to_vec();
    missing.retain(|&it| formula.audit.ledger.status(it) != Status::Starved);
    let test = formula.differences.test(&missing, MISSES)?;
    if missing.is_empty() || formula.settle(missing.clone(), test)?.is_none() {
        return Ok(());
    }
    let spots: Vec<Spot> = missing.iter().map(|&it| Spot::Target(it)).collect();
    let places = formula.audit.runs.call(|step| step.places(&spots))?;
    let places: Vec<_> = places
        .into_iter()
        .map(|it| it.cut.and(Some(it.location)))
        .collect();
    let mut reported = Vec::new();
    for (&target, place) in missing.iter().zip(&places).rev() {
        let is_many = place.is_some() && places.iter().filter(|it| *it == place).count() > MANY;
        let is_known = reported.contains(&place);
        if (is_many && is_known) || formula.differences.depends_on(target)? {
            formula.audit.ledger.condemn(target, 1.0, 0.0);
            if !is_known && (place.is_some() || reported.is_empty()) {
                formula
                    .audit
                    .faults
                    .push(Fault::new(Spot::Target(target), Symptom::Starved));
            }
            reported.extend((!is_known).then_some(place));
        } else {
            formula.audit.ledger.enter(target, Status::Unused);
        }
    }
    Ok(())
}

/// With no taps, tells the wrong parameters from the right ones by halving.
fn sort_parameters(formula: &mut Formula<'_, '_>, targets: &[usize]) -> Outcome<()> {
    let end = formula.audit.runs.passes.get() + MOST_PASSES;
    let mut is_wrong = |group: &[usize]| {
        if formula.audit.runs.passes.get() > end {
            group
                .iter()
                .for_each(|&it| formula.audit.ledger.enter(it, Status::Unresolved));
            return Ok(false);
        }
        let &[target] = group else {
            let test = formula.differences.test(group, 1)?;
            return Ok(formula.settle(group.to_vec(), test)?.is_some());
        };
        let norm = formula.part(target).norm();
        let test = formula.differences.test(group, MISSES)?;
        let Some(misses) = formula.settle(vec![target], test)? else {
            return Ok(false);
        };
        let Some(error) = formula.beyond_constants(&misses, norm) else {
            formula
                .audit
                .ledger
                .enter(target, Status::Resolved(4.0 * formula.tolerance()));
            return Ok(false);
        };
        formula.audit.ledger.condemn(target, error, norm);
        formula.audit.faults.push(Fault::new(
            Spot::Target(target),
            Symptom::Differences(misses),
        ));
        Ok(true)
    };
    each_wrong(targets, &mut is_wrong).map(drop)
}

/// Of the faults from `first` on, keeps that of the parameter which is used last.
fn keep_boundary(formula: &mut Formula<'_, '_>, first: usize) {
    let position = |it: &Fault| match it.spot {
        Some(Spot::Target(target)) => formula.differences.gradient.position(target),
        _ => None,
    };
    let last = formula.audit.faults.drain(first..).max_by_key(position);
    formula.audit.faults.extend(last.map(|fault| Fault {
        is_boundary: true,
        ..fault
    }));
}
