//! The result of one test, gathered over its samples.

use super::Fault;
use crate::{Test, printable};
use gradvet_check::Verdict;
use serde::{Deserialize, Serialize};
use std::fmt;

/// Samples repeat each other's notes with other numbers; the first few say it all.
const MOST_NOTES: usize = 6;

/// The result of one [`Test`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Outcome {
    /// The operator, dtype and check.
    #[serde(flatten)]
    pub test: Test,
    /// The worst verdict over the samples.
    pub verdict: Verdict,
    /// The operator's family.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub family: String,
    /// For a derivative that passed, the relative error that every sample would have caught.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resolution: Option<f64>,
    /// Why the expectation file expects this failure, if it does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expected: Option<String>,
    /// The flag or the skip by which the library's own tests leave this one out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exemption: Option<Exemption>,
    /// What is worth knowing and is no fault, such as why a mode is unsupported.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// The smallest finding of each distinct fault.
    #[serde(default)]
    pub findings: Vec<Fault>,
}

/// A flag or a skip in a library's own catalog. It hides a wrong result if the verdict is `fail`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Exemption {
    /// The flag or the skip, such as `check_batched_grad=False`.
    pub reason: String,
    /// False if every call that was tried ran, and was right.
    pub needed: bool,
}

impl Outcome {
    /// A result with no findings or notes.
    pub fn new(test: Test, verdict: Verdict) -> Self {
        Self {
            test,
            verdict,
            family: String::new(),
            resolution: None,
            expected: None,
            exemption: None,
            notes: Vec::new(),
            findings: Vec::new(),
        }
    }

    /// Whether this is `fail` or `error`, and no expectation covers it.
    pub fn is_unexpected(&self) -> bool {
        self.verdict.is_fault() && self.expected.is_none()
    }

    /// Adds `fault`, or lets it replace a larger one of its kind.
    pub(crate) fn add(&mut self, fault: Fault) {
        self.weigh(fault.finding.verdict, None);
        let kind = fault.kind();
        match self.findings.iter_mut().find(|it| it.kind() == kind) {
            Some(known) if fault.size() < known.size() => *known = fault,
            Some(_) => {}
            None => self.findings.push(fault),
        }
    }

    /// Counts one more sample's verdict and resolution. A pass needs every sample that was tried.
    pub(crate) fn weigh(&mut self, verdict: Verdict, resolution: Option<f64>) {
        let rank = |it: &Verdict| (it.is_fault(), *it == Verdict::Inconclusive, *it);
        self.verdict = std::cmp::max_by_key(self.verdict, verdict, rank);
        let known = [self.resolution, resolution].into_iter().flatten();
        let coarsest = known.filter(|it| it.is_finite()).reduce(f64::max);
        self.resolution = coarsest.filter(|_| self.verdict == Verdict::Pass);
    }

    pub(crate) fn note(&mut self, note: String) {
        if self.notes.len() < MOST_NOTES && !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    /// Takes in another run of the same test.
    pub(crate) fn absorb(&mut self, other: Self) {
        self.weigh(other.verdict, other.resolution);
        if let Some(ours) = &mut self.exemption {
            ours.needed |= other.exemption.is_none_or(|it| it.needed);
        }
        other.findings.into_iter().for_each(|it| self.add(it));
        other.notes.into_iter().for_each(|it| self.note(it));
    }
}

/// The verdict and the test, then every finding and note.
impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let findings = self.findings.iter().map(|it| it.lines().join("\n  "));
        let details: Vec<String> = findings.chain(self.notes.iter().cloned()).collect();
        let verdict = self.verdict.name().to_uppercase();
        let text = format!("{verdict}  {}\n  {}", self.test, details.join("\n\n  "));
        f.write_str(&printable(text.trim_end()))
    }
}
