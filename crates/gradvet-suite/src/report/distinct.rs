//! Gathers the findings of all dtypes and checks into one for each distinct fault.

use super::fault::{Kind, Nature};
use super::{Fault, Outcome, Report};
use crate::Case;
use gradvet_check::{Check, DType, Verdict};
use std::collections::BTreeMap;

/// Inputs up to this many elements are all easy to read, so the widest dtype is shown.
const SMALL: usize = 16;

/// One fault, by its simplest finding.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Distinct<'a> {
    /// The result that holds the finding.
    pub outcome: &'a Outcome,
    /// The finding: in the lowest check, on the smallest input, in the widest dtype.
    pub fault: &'a Fault,
    /// The other results in which the fault shows.
    pub also: Vec<&'a Outcome>,
}

impl<'a> Distinct<'a> {
    /// The distinct faults among `outcomes`, which are in a report's order.
    /// Wrong derivatives come first, then other wrong answers, then errors.
    pub(crate) fn among(outcomes: impl Iterator<Item = &'a Outcome>) -> Vec<Self> {
        let outcomes: Vec<_> = outcomes.collect();
        let by_op = outcomes.chunk_by(|a, b| a.test.op == b.test.op);
        let mut all: Vec<Self> = by_op.flat_map(Self::of_one_op).collect();
        all.sort_by_key(|it| {
            let finding = &it.fault.finding;
            (
                finding.verdict != Verdict::Fail,
                !finding.check.is_derivative(),
            )
        });
        all
    }

    fn of_one_op(outcomes: &[&'a Outcome]) -> Vec<Self> {
        let faults = |&outcome: &&'a Outcome| outcome.findings.iter().map(move |it| (outcome, it));
        let mut found: Vec<_> = outcomes.iter().flat_map(faults).collect();
        found.sort_by_cached_key(|(Outcome { test, .. }, fault)| {
            let size = fault.size();
            (test.check, size.max(SMALL), test.dtype, size)
        });
        let mut distinct: Vec<(Kind, Self)> = Vec::new();
        for (outcome, fault) in found {
            let kind = fault.kind();
            let mut known = distinct.iter_mut();
            match known.find(|(its, it)| explains((its, it), (&kind, outcome))) {
                Some((_, known)) => known.also_in(outcome),
                None => {
                    let also = Vec::new();
                    let new = Self {
                        outcome,
                        fault,
                        also,
                    };
                    distinct.push((kind, new));
                }
            }
        }
        distinct.into_iter().map(|(_, it)| it).collect()
    }

    /// Every result in which it shows.
    pub(crate) fn outcomes(&self) -> impl Iterator<Item = &'a Outcome> {
        [self.outcome].into_iter().chain(self.also.iter().copied())
    }

    fn also_in(&mut self, outcome: &'a Outcome) {
        if self.outcomes().all(|it| it.test != outcome.test) {
            self.also.push(outcome);
        }
    }

    /// Where else it shows: `reverse (f32, f16), second-order (f64)`. Empty if nowhere.
    pub fn elsewhere(&self) -> String {
        let mut tests: Vec<_> = self.also.iter().map(|outcome| &outcome.test).collect();
        tests.sort();
        let mut dtypes: BTreeMap<Check, Vec<&str>> = BTreeMap::new();
        for test in tests {
            dtypes
                .entry(test.check)
                .or_default()
                .push(test.dtype.name());
        }
        let checks = dtypes.into_iter();
        let checks = checks.map(|(check, dtypes)| format!("{check} ({})", dtypes.join(", ")));
        checks.collect::<Vec<_>>().join(", ")
    }

    /// The case that replays it.
    pub fn case(&self, report: &Report) -> Case {
        let test = self.outcome.test.clone();
        Case::new(report.library.clone(), test, self.fault.clone())
    }
}

/// Whether a finding that is already known accounts for a later one, whose check is no lower.
fn explains((kind, known): (&Kind, &Distinct<'_>), (later, at): (&Kind, &Outcome)) -> bool {
    let (check, later_check) = (known.outcome.test.check, at.test.check);
    // A fault of one narrow or complex kernel says nothing of the others.
    let reaches = |it: &Outcome| [DType::F64, at.test.dtype].contains(&it.test.dtype);
    let builds_on_it = matches!(later_check, Check::SecondOrder | Check::ThirdOrder)
        && check.is_derivative()
        && check < later_check
        && known.outcomes().any(reaches);
    let both_derivatives = check.is_derivative() && later_check.is_derivative();
    kind.implementation == later.implementation
        && match (&kind.nature, &later.nature) {
            (Nature::Said(..), _) | (_, Nature::Said(..)) => kind.nature == later.nature,
            // A wrong derivative is also wrong when it is differentiated, in whatever way.
            _ if builds_on_it => true,
            (nature, other) => nature == other && (check == later_check || both_derivatives),
        }
}

impl Report {
    /// One finding for each distinct fault that no expectation covers.
    pub fn distinct(&self) -> Vec<Distinct<'_>> {
        Distinct::among(self.unexpected())
    }
}
