//! What a check returns: a verdict for each check, and the findings behind it.

mod finding;
mod names;

pub use finding::{Cause, Claim, Comparison, Entry, Finding, Probe};
pub use names::{Check, Verdict};

use crate::array::Number;
use serde::{Deserialize, Serialize};
use std::fmt;

/// The outcome of one check.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CheckResult {
    /// Which check.
    pub check: Check,
    /// The greatest verdict over the inputs that were tried.
    pub verdict: Verdict,
    /// For a derivative that passed, the smallest relative error that would have been caught.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resolution: Option<f64>,
    /// The faults, if the verdict is `fail` or `error`.
    #[serde(default)]
    pub findings: Vec<Finding>,
    /// What is worth knowing and is no fault, such as why a mode is unsupported.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

impl CheckResult {
    /// A result with no findings or notes.
    pub fn new(check: Check, verdict: Verdict) -> Self {
        Self {
            check,
            verdict,
            resolution: None,
            findings: Vec::new(),
            notes: Vec::new(),
        }
    }

    /// Adds a note, unless it is there already.
    pub fn note(&mut self, note: impl Into<String>) {
        let note = note.into();
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }
}

impl From<Finding> for CheckResult {
    fn from(finding: Finding) -> Self {
        Self {
            findings: vec![finding.clone()],
            ..Self::new(finding.check, finding.verdict)
        }
    }
}

/// The outcome of checking one function.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[must_use = "a report does nothing by itself: call `assert_ok` or read `ok`"]
pub struct Report {
    /// One result for each check that ran, in the order of [`Check`].
    pub results: Vec<CheckResult>,
}

impl FromIterator<CheckResult> for Report {
    fn from_iter<I: IntoIterator<Item = CheckResult>>(results: I) -> Self {
        Self {
            results: results.into_iter().collect(),
        }
    }
}

impl Report {
    /// Whether nothing is `fail` or `error`, and a derivative passed. If no derivative check
    /// was asked for, any check that passed will do.
    pub fn ok(&self) -> bool {
        let derivatives = self
            .results
            .iter()
            .any(|result| result.check.is_derivative());
        let counts = |result: &&CheckResult| result.check.is_derivative() || !derivatives;
        !self.results.iter().any(|result| result.verdict.is_fault())
            && self
                .results
                .iter()
                .filter(counts)
                .any(|result| result.verdict == Verdict::Pass)
    }

    /// Panics with the whole report unless it is [`ok`](Self::ok).
    #[track_caller]
    pub fn assert_ok(&self) {
        assert!(self.ok(), "{self}");
    }

    /// The result of `check`, if it ran.
    pub fn result(&self, check: Check) -> Option<&CheckResult> {
        self.results.iter().find(|result| result.check == check)
    }

    /// The verdict of `check`, if it ran.
    pub fn verdict(&self, check: Check) -> Option<Verdict> {
        self.result(check).map(|result| result.verdict)
    }

    /// Every finding of every check.
    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.results.iter().flat_map(|result| &result.findings)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for finding in self.findings() {
            writeln!(f, "{finding}\n")?;
        }
        for result in &self.results {
            write!(f, "{:14}{}", result.check, result.verdict)?;
            if let Some(resolution) = result.resolution {
                write!(
                    f,
                    ", to a relative error of {}",
                    Number::short(resolution, 1)
                )?;
            }
            writeln!(f)?;
            for note in &result.notes {
                writeln!(f, "{:14}{note}", "")?;
            }
        }
        match (self.ok(), self.findings().count()) {
            (true, _) => write!(f, "ok"),
            (false, 0) => write!(f, "not ok: no derivative could be judged"),
            (false, 1) => write!(f, "not ok: 1 finding"),
            (false, count) => write!(f, "not ok: {count} findings"),
        }
    }
}
