//! Gathers the judgements of many tests into the result of one check.

use super::judgement::{Fault, Judgement, Resolution};
use super::recipe::Recipe;
use crate::eval::Call;
use crate::model::{Check, CheckResult, Finding, InputResult, Number, Verdict};

/// A fault, with the recipe and the point that showed it.
pub(crate) struct Found<'a> {
    pub fault: Box<Fault>,
    pub recipe: Recipe,
    pub base: Call<'a>,
}

/// The result of a check, and the faults that are still to be made its findings.
pub(crate) struct Checked<'a> {
    pub result: CheckResult,
    pub faults: Vec<Found<'a>>,
}

/// The judgements of one check, or of one mode of it.
pub(super) struct Tally<'a> {
    result: CheckResult,
    faults: Vec<Found<'a>>,
    agreed: bool,
    unresolved: Option<String>,
    unsupported: Option<String>,
}

impl<'a> Tally<'a> {
    pub fn new(check: Check) -> Self {
        Self {
            result: CheckResult::new(check, Verdict::Inconclusive),
            faults: Vec::new(),
            agreed: false,
            unresolved: None,
            unsupported: None,
        }
    }

    /// Counts a judgement that bears on the verdict. For a derivative, that is the given input's.
    pub fn record(&mut self, judgement: Judgement) {
        match judgement {
            Judgement::Agreed(evidence) => {
                self.agreed = true;
                let first_order = self.result.check <= Check::Forward;
                for (name, it) in evidence.inputs.iter().filter(|_| first_order) {
                    let mut input = InputResult::new(name, Verdict::Pass);
                    input.resolution = it.map(|it| it.general().unwrap_or(it.shared));
                    self.result.inputs.push(input);
                }
                evidence.notes.into_iter().for_each(|note| self.note(note));
                evidence
                    .resolution
                    .into_iter()
                    .for_each(|it| self.state(it));
            }
            Judgement::Unresolved(reason) => drop(self.unresolved.get_or_insert(reason)),
            Judgement::Unsupported(reason) => drop(self.unsupported.get_or_insert(reason)),
            Judgement::Outside | Judgement::Fault(_) => {}
        }
    }

    fn state(&mut self, resolution: Resolution) {
        self.result.resolution = Some(resolution.general().unwrap_or(resolution.shared));
        if resolution.general().is_none() && self.result.check <= Check::Forward {
            let other = match resolution.any.map(|it| it.relative).filter(|&it| it < 1.0) {
                Some(any) => format!("has to be about {}", Number::short(any, 1)),
                None => "may pass".to_owned(),
            };
            self.note(format!(
                "That is for an error that the entries share, such as a wrong factor. One in a few entries {other}."
            ));
        }
    }

    /// Counts an explored point of a derivative. It can add a fault, but never to the verdict.
    pub fn count(&mut self, judgement: &Judgement) {
        self.result.points_judged += usize::from(matches!(judgement, Judgement::Agreed(_)));
        self.result.points_unresolved += usize::from(matches!(judgement, Judgement::Unresolved(_)));
    }

    pub fn file(&mut self, mut fault: Box<Fault>, recipe: &Recipe, base: &Call<'a>) {
        fault.finding.check = self.result.check;
        self.faults.push(Found {
            fault,
            recipe: recipe.clone(),
            base: base.clone(),
        });
    }

    pub fn note(&mut self, note: impl Into<String>) {
        self.result.note(note);
    }

    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.faults.iter().map(|it| &it.fault.finding)
    }

    pub fn is_clean(&self) -> bool {
        self.faults.is_empty()
    }

    /// Whether the given input has been resolved.
    pub fn has_resolution(&self) -> bool {
        self.result.resolution.is_some()
    }

    /// Whether the library has refused every test so far.
    pub fn is_unsupported(&self) -> bool {
        self.unsupported.is_some() && !self.agreed && self.is_clean()
    }

    /// The result, unless no test applied.
    pub fn finish_if_tested(self) -> Option<Checked<'a>> {
        let tested = self.agreed || self.unsupported.is_some() || !self.is_clean();
        tested.then(|| self.finish())
    }

    pub fn finish(self) -> Checked<'a> {
        let Self {
            mut result,
            mut faults,
            ..
        } = self;
        // A wrong answer matters more than an error.
        faults.sort_by_key(|it| std::cmp::Reverse(it.fault.finding.verdict));
        if let Some(worst) = faults.first() {
            result = CheckResult {
                inputs: result.inputs,
                ..CheckResult::new(result.check, worst.fault.finding.verdict)
            };
        } else if self.agreed {
            result.verdict = Verdict::Pass;
        } else if let Some(reason) = self.unsupported {
            result.verdict = Verdict::Unsupported;
            result.note(reason.lines().next().unwrap_or_default());
        } else {
            let nothing = "There was nothing to differentiate at the given input: the lower order raised, or was not finite.";
            result.note(self.unresolved.unwrap_or_else(|| nothing.to_owned()));
        }
        Checked { result, faults }
    }
}

/// One result from those of a check's modes. A pass needs every mode that the library has.
pub(super) fn merge(check: Check, parts: Vec<Checked<'_>>) -> Checked<'_> {
    let rank = |verdict: &Verdict| {
        (
            verdict.is_fault(),
            *verdict == Verdict::Inconclusive,
            *verdict,
        )
    };
    let verdict = parts
        .iter()
        .map(|part| part.result.verdict)
        .max_by_key(rank);
    let mut result = CheckResult::new(check, verdict.unwrap_or(Verdict::Inconclusive));
    if result.verdict == Verdict::Pass {
        result.resolution = parts
            .iter()
            .filter_map(|part| part.result.resolution)
            .reduce(f64::max);
    }
    let mut faults = Vec::new();
    for part in parts {
        faults.extend(part.faults);
        result.points_judged += part.result.points_judged;
        result.points_unresolved += part.result.points_unresolved;
        part.result
            .notes
            .into_iter()
            .for_each(|note| result.note(note));
    }
    Checked { result, faults }
}
