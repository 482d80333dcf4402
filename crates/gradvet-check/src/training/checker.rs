//! The order of the comparisons, and the report.

use super::audit::Audit;
use super::differences::Differences;
use super::faults::{self, Fault, Symptom};
use super::formula::Formula;
use super::gradient::Gradient;
use super::ledger::Status;
use super::runs::{Outcome, Runs, optional};
use super::step::{Form, Run, Spot, Step, Traits};
use super::{points, rounding, shortcuts};
use crate::model::{
    CallError, Check, CheckResult, DType, Error, Number, Options, Report, Rng, Skipped, Verdict,
    select,
};
use crate::oracle::tolerance::{cancellation, relative};
use std::time::Instant;

/// Judges reverse mode for every parameter of `step`. Of the `options`, the seed, the budget,
/// `wrt`, `rtol` and `require` apply. `progress` gets the count of passes before each one. An interrupt gives a partial report.
pub fn check(
    step: &dyn Step,
    options: &Options,
    progress: &dyn Fn(Check, u64),
) -> Result<Report, Error> {
    options.validate()?;
    let names = step.names();
    let listed: Vec<&str> = names.iter().map(String::as_str).collect();
    let chosen = options
        .wrt
        .as_ref()
        .map(|it| select("wrt", it, &listed))
        .transpose()?;
    let runs = &Runs {
        step,
        chosen: chosen.unwrap_or_else(|| vec![true; names.len()]),
        rtol: options.rtol,
        names,
        deadline: options.budget.and_then(|it| Instant::now().checked_add(it)),
        progress,
        passes: 0.into(),
    };
    if runs.names.is_empty() {
        let why = "no parameter and no input requires a gradient";
        return Err(Error::NothingToDifferentiate(why.to_owned()));
    }
    let mut audit = Audit::new(runs, options.seed);
    let outcome = match runs.gradient(&Run::default()) {
        Ok(given) if !given.loss.is_finite() => {
            return Err(Error::BadInput(format!(
                "the loss is {}, so it has no gradient: give a batch on which it is finite",
                given.loss
            )));
        }
        Ok(given) => compare(&mut audit, &given),
        Err(CallError::Interrupted) => return Err(Error::Interrupted),
        // A forward pass that works leaves the backward pass as the one that raised.
        Err(error) => {
            runs.step.loss(&Run::default()).map_err(Error::Call)?;
            let fault = Fault::new(Spot::Failure, Symptom::Raised(error.to_string()));
            audit.faults.push(fault);
            Ok(Ok(()))
        }
    };
    let stop = match outcome {
        Ok(judged) => judged.map(|()| None)?,
        Err(CallError::Interrupted) if runs.is_out_of_time() => {
            Some("cut short (out of time)".to_owned())
        }
        Err(CallError::Interrupted) => Some("cut short (interrupted)".to_owned()),
        Err(error) => Some(format!("cut short, because a run failed: {error}")),
    };
    if stop.is_none()
        && audit
            .order
            .iter()
            .all(|&it| audit.ledger.status(it) == Status::Unused)
    {
        let why = "the loss depends on no parameter, and on no input that requires a gradient";
        return Err(Error::NothingToDifferentiate(why.to_owned()));
    }
    Ok(Report {
        required: options.require,
        ..report(audit, stop)
    })
}

fn compare(audit: &mut Audit<'_>, given: &Gradient) -> Outcome<Result<(), Error>> {
    let runs = audit.runs;
    let plain = optional(runs.gradient(&Run::of(Form::Plain)))?;
    let Gradient {
        format, ref parts, ..
    } = *plain.as_ref().unwrap_or(given);
    audit.order = parts.iter().map(|it| it.target).collect();
    if plain.as_ref().is_none_or(|it| it.loss != given.loss)
        && let Err(error) = require_repeatable(runs, &Run::default(), given, cancellation(format))?
    {
        return Ok(Err(error));
    }
    find_non_finite(audit, given)?;
    let wide = match plain.as_ref().map(|_| runs.gradient(&Run::of(Form::Wide))) {
        Some(Err(CallError::Interrupted)) => return Err(CallError::Interrupted),
        Some(Err(error)) => {
            let reason = error.to_string();
            let reason = reason.lines().next().unwrap_or_default();
            audit
                .notes
                .push(format!("The model does not run in f64: {reason}"));
            None
        }
        wide => wide.transpose()?.filter(|it| it.loss.is_finite()),
    };
    let mut traits = runs.step.traits()?;
    let mut rng = Rng::new(audit.rng.bits(), "differences");
    if let Some((plain, wide)) = plain.zip(wide) {
        let (run, before) = (Run::of(Form::Wide), audit.notes.len());
        let seed = Rng::new(rng.bits(), "wide");
        let mut differences = Differences::new(runs, run.clone(), wide.clone(), DType::F64, seed);
        if traits.keeps_casts {
            differences.expect_casts();
        }
        let is_smooth = points::judge(&mut Formula {
            audit,
            traits: &traits,
            differences,
        })?;
        // An adapter that cannot see casts cannot see a generator that draws otherwise in f64 either.
        let size = wide.loss.abs() + wide.typical_sensitivity();
        let is_another =
            traits.keeps_casts && (wide.loss - plain.loss).abs() > cancellation(format) * size;
        if is_smooth && !is_another {
            judge_narrow_calls(audit, &traits, &plain)?;
            rounding::judge(audit, &traits, &plain, &wide)?;
            return shortcuts::judge(audit, &traits, [given, &plain, &wide]).map(Ok);
        }
        if let Err(error) = require_repeatable(runs, &run, &wide, relative(DType::F64))? {
            return Ok(Err(error));
        }
        // Something in it still rounds, or jumps at every step.
        audit.ledger.reopen();
        audit.notes.truncate(before);
        let note = match is_smooth {
            true => "The model computes another loss in f64, as it does if it draws other numbers.",
            false => "The loss is not smooth in f64.",
        };
        audit.notes.push(note.to_owned());
    }
    traits.narrow_calls.clear();
    let given = Gradient {
        format,
        ..given.clone()
    };
    let differences = Differences::new(runs, Run::default(), given, format, rng);
    points::judge(&mut Formula {
        audit,
        traits: &traits,
        differences,
    })?;
    Ok(Ok(()))
}

/// An error unless `run` gives the loss of `first` again, to this relative `tolerance`.
fn require_repeatable(
    runs: &Runs<'_>,
    run: &Run,
    first: &Gradient,
    tolerance: f64,
) -> Outcome<Result<(), Error>> {
    let (again, size) = (
        runs.loss(run)?.value,
        first.loss.abs() + first.typical_sensitivity(),
    );
    Ok(match (again - first.loss).abs() <= tolerance * size {
        true => Ok(()),
        false => Err(Error::BadInput(format!(
            "the model is not repeatable: two runs from the same state give the losses {} and \
             {again}. Draw its random numbers from a seeded generator or switch them off, and \
             keep what it changes as it runs inside the model",
            first.loss
        ))),
    })
}

/// A gradient that is not finite ends training, whatever the loss does there.
fn find_non_finite(audit: &mut Audit<'_>, given: &Gradient) -> Outcome<()> {
    let spoilt = |it: &Gradient| -> Vec<usize> {
        let parts = it.parts.iter().filter(|it| !it.norm().is_finite());
        parts.map(|it| it.target).collect()
    };
    let parameters = spoilt(given);
    let Some(&last) = parameters.last() else {
        return Ok(());
    };
    parameters
        .iter()
        .for_each(|&it| audit.ledger.enter(it, Status::Wrong));
    audit.faults.push(Fault::new(None, Symptom::NotFinite));
    let tap = audit.record()?.and_then(|it| spoilt(&it).pop());
    let fault = audit.faults.last_mut().expect("it was just added");
    (fault.spot, fault.is_boundary) = (Some(Spot::Target(tap.unwrap_or(last))), tap.is_none());
    Ok(())
}

/// Checks each call that cannot run wide alone. All that is used before it rests on that.
fn judge_narrow_calls(audit: &mut Audit<'_>, traits: &Traits, plain: &Gradient) -> Outcome<()> {
    if traits.narrow_calls.is_empty() {
        return Ok(());
    }
    let spots: Vec<Spot> = traits
        .narrow_calls
        .iter()
        .map(|&it| Spot::Call(it))
        .collect();
    let places = audit.runs.call(|step| step.places(&spots))?;
    let order = audit.record()?.unwrap_or_else(|| plain.clone()).parts;
    let mut worst = (Status::Open, String::new());
    for (&call, place) in traits.narrow_calls.iter().zip(places).rev() {
        if traits.intended_calls.contains(&call) {
            let own = order.iter().filter(|it| it.call == call);
            own.for_each(|it| audit.ledger.enter(it.target, Status::Intended));
            continue;
        }
        let report = optional(audit.runs.call(|step| step.alone(call, false)))?;
        let result = report.as_ref().and_then(|it| it.result(Check::Reverse));
        if let Some(finding) = result.and_then(|it| it.findings.first()) {
            let symptom = Symptom::Alone(Box::new(finding.clone()));
            audit.faults.push(Fault::new(Spot::Call(call), symptom));
            let share = finding
                .entry
                .as_ref()
                .map(|it| (it.got / it.expected - 1.0).abs());
            let share = share.unwrap_or(1.0).min(1.0);
            let taken = order.iter().filter(|it| it.call == call);
            let errors: Vec<_> = taken
                .map(|it| (it.target, share * it.norm(), it.norm()))
                .collect();
            audit.spread(&errors)?;
        }
        let status = match result.map(|it| (it.verdict, it.resolution)) {
            Some((Verdict::Pass, resolution)) => Status::Resolved(resolution.unwrap_or(0.0)),
            Some((verdict, _)) if verdict.is_fault() => continue,
            _ => Status::Unresolved,
        };
        let end = order
            .iter()
            .rposition(|it| it.call == call)
            .map_or(0, |it| it + 1);
        order[..end]
            .iter()
            .for_each(|it| audit.ledger.enter(it.target, status));
        if status > worst.0 {
            worst = (status, place.location);
        }
    }
    let (count, location) = (
        traits.narrow_calls.len() - traits.intended_calls.len(),
        &worst.1,
    );
    let lead = match count {
        1 => format!("{location} cannot run in f64, and was checked alone"),
        _ => format!(
            "{count} calls cannot run in f64, and were checked alone. The coarsest is {location}"
        ),
    };
    audit.notes.extend(match worst.0 {
        Status::Open => None,
        Status::Resolved(it) => Some(format!(
            "{lead}, to a relative error of {}.",
            Number::short(it, 1)
        )),
        _ => Some(format!(
            "{lead}, which was inconclusive. Give it to `check` with a `reference`."
        )),
    });
    Ok(())
}

fn report(audit: Audit<'_>, stop: Option<String>) -> Report {
    let Audit {
        runs,
        mut ledger,
        faults,
        notes,
        order,
        ..
    } = audit;
    if stop.is_some() {
        ledger.reopen();
    }
    let count = |wanted: fn(Status) -> bool| {
        order
            .iter()
            .filter(|&&it| wanted(ledger.status(it)))
            .count()
    };
    let open = count(|it| matches!(it, Status::Open | Status::Unresolved));
    let (noisy, resolved) = (
        count(|it| it == Status::Noisy),
        count(|it| matches!(it, Status::Resolved(_))),
    );
    let findings = faults::findings(runs, faults);
    let verdict = match findings.iter().map(|it| it.verdict).max() {
        Some(verdict) => verdict,
        None if open > 0 || noisy > resolved => Verdict::Inconclusive,
        None => Verdict::Pass,
    };
    let mut result = CheckResult::new(Check::Reverse, verdict);
    (result.findings, result.notes) = (findings, notes);
    result.inputs = order
        .iter()
        .map(|&it| ledger.result(it, &runs.names[it]))
        .collect();
    if verdict == Verdict::Pass {
        result.resolution = result
            .inputs
            .iter()
            .filter_map(|it| it.resolution)
            .reduce(f64::max);
    }
    let lists = [
        (
            Status::Starved,
            "No gradient, although the loss depends on them",
        ),
        (Status::Unused, "Unused"),
        (
            Status::Noisy,
            "Largely rounding error in the model's dtype, so only their formulas were judged",
        ),
        (Status::Unresolved, "Not resolved"),
    ];
    for (status, heading) in lists {
        let listed = order.iter().filter(|&&it| ledger.status(it) == status);
        let names: Vec<&str> = listed.map(|&it| runs.names[it].as_str()).collect();
        result
            .notes
            .extend(some(&names).map(|names| format!("{heading}: {names}")));
    }
    let mut report = Report::from_iter([result]);
    (report.whole_model, report.partial) = (true, stop.is_some());
    let name = Check::Reverse.name().to_owned();
    report
        .skipped
        .extend(stop.map(|reason| Skipped { name, reason }));
    report
}

/// As many of `names` as fit a line or two.
fn some(names: &[&str]) -> Option<String> {
    const WIDTH: usize = 120;
    let fits =
        |count: &usize| names[..*count].iter().map(|it| it.len() + 2).sum::<usize>() <= WIDTH;
    let shown = (1..=names.len()).take_while(fits).last().unwrap_or(1);
    let list = names.get(..shown)?.join(", ");
    Some(match names.len() - shown {
        0 => list,
        more => format!("{list} and {more} more"),
    })
}
