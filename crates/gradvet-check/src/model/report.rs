//! What a check returns: a verdict for each check, and the findings behind it.

use super::finding::Finding;
use super::input_result::InputResult;
use super::verdict::{Check, Verdict};
use serde::{Deserialize, Serialize};

/// The outcome of one check.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CheckResult {
    /// Which check.
    pub check: Check,
    /// The verdict at the given input, unless there is a finding at any.
    pub verdict: Verdict,
    /// For a derivative that passed, the smallest relative error at the given input that would
    /// have been caught.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resolution: Option<f64>,
    /// The faults, if the verdict is `fail` or `error`.
    #[serde(default)]
    pub findings: Vec<Finding>,
    /// What is worth knowing and is no fault, such as why a mode is unsupported.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// For a derivative, how many explored points were judged.
    #[serde(default, skip_serializing_if = "is_default")]
    pub points_judged: usize,
    /// For a derivative, how many explored points could not be resolved.
    #[serde(default, skip_serializing_if = "is_default")]
    pub points_unresolved: usize,
    /// For a first derivative, the verdict on each input and parameter.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inputs: Vec<InputResult>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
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
            points_judged: 0,
            points_unresolved: 0,
            inputs: Vec::new(),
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

/// Something that was not judged.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Skipped {
    /// What it is, such as the name of a check.
    pub name: String,
    /// Why it was not judged.
    pub reason: String,
}

/// The outcome of checking one function.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[must_use = "a report does nothing by itself: call `assert_ok` or read `ok`"]
pub struct Report {
    /// One result for each check that ran, in the order of [`Check`].
    pub results: Vec<CheckResult>,
    /// Whether the budget or an interrupt cut the check short.
    #[serde(default, skip_serializing_if = "is_default")]
    pub partial: bool,
    /// What was not judged.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub skipped: Vec<Skipped>,
    /// Whether it is on a whole model, and so prints the tree of its parameters.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) whole_model: bool,
    /// The coarsest resolution that is ok.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) required: Option<f64>,
}

impl FromIterator<CheckResult> for Report {
    fn from_iter<I: IntoIterator<Item = CheckResult>>(results: I) -> Self {
        Self {
            results: results.into_iter().collect(),
            partial: false,
            skipped: Vec::new(),
            whole_model: false,
            required: None,
        }
    }
}

impl Report {
    /// Whether nothing is `fail` or `error`, and the first derivative check that the library
    /// supports has passed: as a rule, `reverse`. If no derivative check was asked for, any check
    /// that passed will do.
    pub fn ok(&self) -> bool {
        let verdicts = || self.results.iter().map(|result| result.verdict);
        let derivatives = self.results.iter().filter(|it| it.check.is_derivative());
        let mut derivatives = derivatives.map(|result| result.verdict).peekable();
        let judged = match derivatives.peek() {
            Some(_) => derivatives.find(|&it| it != Verdict::Unsupported) == Some(Verdict::Pass),
            None => verdicts().any(|verdict| verdict == Verdict::Pass),
        };
        judged && !verdicts().any(Verdict::is_fault) && self.too_coarse().is_none()
    }

    /// The resolution of the first derivative and the required one, if that is finer.
    pub(super) fn too_coarse(&self) -> Option<(f64, f64)> {
        let is_judged =
            |it: &&CheckResult| it.check.is_derivative() && it.verdict != Verdict::Unsupported;
        let resolution = self.results.iter().find(is_judged)?.resolution;
        resolution
            .zip(self.required)
            .filter(|(it, required)| it > required)
    }

    /// Makes notes of the findings that are the library's fault. A check with no other finding has
    /// passed if it has a resolution, which is then that of the function without the faulty part.
    #[doc(hidden)]
    pub fn note_library_faults(&mut self) {
        for result in &mut self.results {
            let theirs = result.findings.extract_if(.., |it| it.is_librarys());
            for finding in theirs.collect::<Vec<_>>() {
                let place = finding.location.map(|it| format!(", in {it}"));
                let what = finding.message.lines().next().unwrap_or_default();
                result.note(format!(
                    "The library's fault{}: {what}",
                    place.unwrap_or_default()
                ));
                let worst = result.findings.iter().map(|it| it.verdict).max();
                let rest = result.resolution.map(|_| Verdict::Pass);
                result.verdict = worst.or(rest).unwrap_or(Verdict::Unsupported);
            }
        }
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

    /// The verdict on each input and parameter, from `reverse` or else from `forward`.
    pub fn inputs(&self) -> &[InputResult] {
        let mut lists = self.results.iter().map(|it| &it.inputs[..]);
        lists.find(|it| !it.is_empty()).unwrap_or_default()
    }

    /// Every finding of every check: those at the given input first, and the library's last.
    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        let mut all: Vec<_> = self.results.iter().flat_map(|it| &it.findings).collect();
        all.sort_by_key(|it| (it.is_librarys(), !it.at_given_input));
        all.into_iter()
    }
}
