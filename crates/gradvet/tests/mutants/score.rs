//! Checks both functions of a case, and holds the checker's answers to the truth.

use crate::case::{Case, Twin};
use crate::program::Takes;
use crate::tensors::cast;
use crate::truth::{BlockError, GROSS, errors, is_finite, is_no_subgradient};
use crate::validity::kinks_meet;
use gradvet::checking::adapter::Adapter;
use gradvet::{CheckResult, Engine, Finding, Options, Report, Result, Tensor, Verdict};
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Words of the note by which a result limits its resolution to the shared part of an error.
pub const SHARED_NOTE: &str = "that the entries share";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Score {
    /// A mutant has a finding.
    Caught,
    /// It passed: the function is unmutated, or its error is within the resolution.
    Passed,
    /// A mutant passed, and only the shared part of its error is within the resolution, as noted.
    PassedShared,
    /// A mutant passed, and its error is above the resolution only in negligible blocks.
    PassedNegligible,
    Inconclusive,
    /// An unmutated program has findings only where its derivative is wrong.
    ReallyWrong,
    /// A mutant passed with an error above the resolution.
    Miss,
    /// An unmutated program has a finding.
    FalseAlarm,
    /// The checker returned an error or panicked.
    NoReport,
}

impl Score {
    pub fn is_mistake(self) -> bool {
        matches!(self, Self::Miss | Self::FalseAlarm | Self::NoReport)
    }
}

/// One check of one function.
pub struct Scored {
    pub score: Score,
    pub resolution: Option<f64>,
    pub calls: usize,
    pub report: Result<Report, String>,
}

pub struct Pair {
    pub unmutated: Scored,
    pub mutant: Scored,
    /// Whether the mutant was not caught, though its error is above the resolution of its twin.
    pub above_twin: bool,
}

pub fn score(case: &Case) -> Result<Pair> {
    let unmutated = check(case, Twin::Unmutated, |result| match result.verdict {
        verdict if verdict.is_fault() => score_alarm(case, &result.findings),
        Verdict::Pass => Ok(Score::Passed),
        _ => Ok(Score::Inconclusive),
    })?;
    let twin = unmutated
        .report
        .as_ref()
        .ok()
        .and_then(|report| report.result(case.mode));
    let twin = twin.filter(|result| result.verdict == Verdict::Pass);
    let mut above_twin = false;
    let mutant = check(case, Twin::Mutant, |result| {
        if result.verdict.is_fault() {
            return Ok(Score::Caught);
        }
        let errors = errors(case, Twin::Mutant, &case.inputs)?;
        above_twin = twin.is_some_and(|twin| score_pass(twin, &errors) == Score::Miss);
        Ok(match result.verdict {
            Verdict::Pass => score_pass(result, &errors),
            _ => Score::Inconclusive,
        })
    })?;
    Ok(Pair {
        unmutated,
        mutant,
        above_twin,
    })
}

fn check(
    case: &Case,
    twin: Twin,
    score: impl FnOnce(&CheckResult) -> Result<Score>,
) -> Result<Scored> {
    let calls = Cell::new(0);
    let function = |inputs: Vec<Tensor>| {
        calls.set(calls.get() + 1);
        case.call(twin, &inputs)
    };
    let options = Options::new()
        .checks([case.mode])
        .shrink(false)
        .explore(case.explore)
        .seed(case.seed);
    let setup = gradvet::checker(function, &case.inputs).options(options);
    let report = match catch_unwind(AssertUnwindSafe(|| setup.run())) {
        Ok(report) => report.map_err(|error| error.to_string()),
        Err(_) => Err("the checker panicked".to_owned()),
    };
    let result = report
        .as_ref()
        .ok()
        .and_then(|report| report.result(case.mode));
    Ok(Scored {
        score: result.map_or(Ok(Score::NoReport), score)?,
        resolution: result.and_then(|result| result.resolution),
        calls: calls.get(),
        report,
    })
}

/// Holds a result that passed to its promise: no input's error is above the resolution.
pub fn score_pass(result: &CheckResult, errors: &[BlockError]) -> Score {
    let limit = result.resolution.unwrap_or(GROSS);
    let noted = result.notes.iter().any(|note| note.contains(SHARED_NOTE));
    let mut above = errors.iter().filter(|error| error.size > limit);
    if above.clone().next().is_none() {
        Score::Passed
    } else if above.clone().all(|error| error.negligible) {
        Score::PassedNegligible
    } else if noted && above.all(|error| error.negligible || error.shared <= limit) {
        Score::PassedShared
    } else {
        Score::Miss
    }
}

/// The given point was drawn so that the derivative is right there. An explored one was not.
fn score_alarm(case: &Case, findings: &[Finding]) -> Result<Score> {
    for finding in findings {
        let inputs = finding.inputs.iter().take(case.inputs.len());
        let point: Vec<_> = inputs
            .flat_map(|input| Engine.tensor(&input.array))
            .collect();
        // A tangent can overflow on its way, and the program then really gives a NaN for a number.
        let is_nan = finding.entry.as_ref().is_some_and(|it| !it.got.is_finite());
        if is_nan && is_finite(case, &point).unwrap_or(false) {
            continue;
        }
        // An error means that the program cannot be run at the point, so nothing is wrong there.
        if point.len() < case.inputs.len()
            || is_given(case, &point)?
            || !is_wrong_at(case, &point).unwrap_or(false)
        {
            return Ok(Score::FalseAlarm);
        }
    }
    Ok(if findings.is_empty() {
        Score::FalseAlarm
    } else {
        Score::ReallyWrong
    })
}

fn is_given(case: &Case, point: &[Tensor]) -> Result<bool> {
    for (given, other) in case.inputs.iter().zip(point) {
        if given.shape() != other.shape() || given.to_vec::<f64>()? != other.to_vec::<f64>()? {
            // Without exploring, any other point is one that the checker took for the given one.
            return Ok(!case.explore);
        }
    }
    Ok(true)
}

fn is_wrong_at(case: &Case, point: &[Tensor]) -> Result<bool> {
    let errors = errors(case, Twin::Unmutated, point)?;
    let working = match case.takes {
        Takes::Casts => cast(point, case.working)?,
        Takes::Any | Takes::Only => point.to_vec(),
    };
    Ok(errors.iter().any(|error| error.size > GROSS)
        || kinks_meet(&case.program, &working)?
        || is_no_subgradient(case, &working)?)
}
