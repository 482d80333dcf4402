//! Holds the gradient as the user runs it, compiled or checkpointed, to the plain one.

use super::audit::Audit;
use super::differences::Differences;
use super::faults::{Fault, Symptom};
use super::formula::Formula;
use super::gradient::Gradient;
use super::ledger::Status;
use super::points;
use super::rounding::{Gaps, SPREAD, nudge};
use super::runs::{Outcome, optional};
use super::search::each_wrong;
use super::step::{Form, Run, Spot, Traits};
use crate::model::Rng;
use crate::numerics::median;

const OTHER_DRAWS: &str =
    "The compiled code draws random numbers of its own, so it was held to its own differences.";

/// `forms` are the given, the plain and the wide gradient.
pub(super) fn judge(audit: &mut Audit<'_>, traits: &Traits, forms: [&Gradient; 3]) -> Outcome<()> {
    let ([given, plain, wide], runs) = (forms, audit.runs);
    // A compiler rounds otherwise, and may be as far from the truth as the plain form is.
    let own = Gaps::new(audit, plain, wide, plain.format);
    let usual = own
        .0
        .values()
        .filter(|it| it.norm > 0.0)
        .map(|it| it.relative());
    let usual = median(usual.collect());
    let gaps_of = |audit: &Audit<'_>, given: &Gradient, plain: &Gradient| {
        let mut gaps = Gaps::new(audit, given, plain, plain.format);
        for (target, gap) in gaps.0.iter_mut().filter(|_| traits.compiled) {
            let own = own.0.get(target).map_or(0.0, |it| it.size);
            gap.noise = SPREAD * own.max(usual * gap.norm);
        }
        gaps.allow_cancellation(plain, plain.format);
        gaps
    };
    let gaps = gaps_of(audit, given, plain);
    let mut suspects = gaps.suspects();
    if !suspects.is_empty() && traits.other_draws {
        return by_differences(audit, traits, given, plain);
    }
    // A fault that has been found may be one that changes from run to run.
    if traits.shortcuts == 0 && !audit.faults.is_empty() {
        return Ok(());
    }
    if !suspects.is_empty() {
        let moves = vec![nudge(audit, plain, plain.format)];
        let nudged = |form| runs.gradient(&Run::of(form).with(|it| it.moves.clone_from(&moves)));
        let again = gaps_of(audit, &nudged(Form::Given)?, &nudged(Form::Plain)?).suspects();
        suspects.retain(|it| again.contains(it));
    }
    for (&target, gap) in gaps.0.iter().filter(|it| it.1.size > 0.0) {
        match given
            .position(target)
            .filter(|_| suspects.contains(&target))
        {
            Some(at) => audit
                .ledger
                .condemn(target, gap.size, given.parts[at].norm()),
            None => audit.ledger.enter(target, gap.status()),
        }
    }
    let Some(last) = plain.parts.iter().rfind(|it| suspects.contains(&it.target)) else {
        return Ok(());
    };
    let worst = |gaps: &Gaps| {
        let standing = suspects
            .iter()
            .filter_map(|it| gaps.0.get(it))
            .filter(|it| it.stands());
        standing.map(|it| it.relative()).reduce(f64::max)
    };
    let (sites, mut found) = (Vec::from_iter(0..traits.shortcuts), Vec::new());
    each_wrong(&sites, &mut |kept| {
        let bypassed = sites
            .iter()
            .copied()
            .filter(|it| !kept.contains(it))
            .collect();
        let gradient = optional(runs.gradient(&Run {
            bypassed,
            ..Run::default()
        }))?;
        let error = gradient.and_then(|it| worst(&gaps_of(audit, &it, plain)));
        if let (Some(error), &[site]) = (error, kept) {
            found.push(Fault::new(Spot::Site(site), Symptom::Shortcut(error)));
        }
        Ok(error.is_some())
    })?;
    if found.is_empty() {
        let symptom = Symptom::Unrepeatable(worst(&gaps).unwrap_or(1.0));
        found.push(Fault::new(Spot::Target(last.target), symptom));
        found[0].is_boundary = true;
    }
    audit.faults.extend(found);
    Ok(())
}

/// Compiled code with its own random numbers is another function than the plain form.
fn by_differences(
    audit: &mut Audit<'_>,
    traits: &Traits,
    given: &Gradient,
    plain: &Gradient,
) -> Outcome<()> {
    // It has the plain form's faults too, which would hide its own.
    if !audit.faults.is_empty() {
        return Ok(());
    }
    audit.notes.push(OTHER_DRAWS.to_owned());
    let (mut given, rng) = (given.clone(), Rng::new(audit.rng.bits(), "compiled"));
    given.format = plain.format;
    // Zero gradients are rounding noise here, and have no direction.
    given
        .parts
        .retain(|it| audit.ledger.status(it.target) != Status::Zero);
    let differences = Differences::new(audit.runs, Run::default(), given, plain.format, rng);
    let traits = &Traits {
        narrow_calls: Vec::new(),
        ..traits.clone()
    };
    points::judge(&mut Formula {
        audit,
        traits,
        differences,
    })?;
    for fault in &mut audit.faults {
        (fault.spot, fault.is_boundary) = (Some(Spot::Site(0)), false);
    }
    Ok(())
}
