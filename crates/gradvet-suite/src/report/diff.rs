//! What changed between two runs.

use super::{Outcome, Report};
use gradvet_check::Verdict;
use std::collections::BTreeMap;

/// The tests whose verdict differs between an old report and a new one.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Diff<'a> {
    /// A fault now, and before either none, or an error where there is now a wrong answer.
    pub broke: Vec<Change<'a>>,
    /// A fault before, and a pass now.
    pub fixed: Vec<Change<'a>>,
    /// Any other change, such as from `pass` to `unsupported`.
    pub changed: Vec<Change<'a>>,
    /// Tests that only the new report has, and that found no fault.
    pub added: Vec<&'a Outcome>,
    /// Tests that only the old report has.
    pub removed: Vec<&'a Outcome>,
}

/// One test's new result, and its verdict before.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Change<'a> {
    /// The old verdict, if the test ran then.
    pub was: Option<Verdict>,
    /// The new result.
    pub now: &'a Outcome,
}

impl<'a> Diff<'a> {
    /// Compares `new` with `old`.
    pub fn new(old: &'a Report, new: &'a Report) -> Self {
        let mut before: BTreeMap<_, _> = old.results.iter().map(|it| (&it.test, it)).collect();
        let mut diff = Self::default();
        for now in &new.results {
            let was = before.remove(&now.test).map(|outcome| outcome.verdict);
            let change = Change { was, now };
            match (was, now.verdict) {
                (Some(was), now) if was == now => {}
                (was, now) if now.is_fault() && was < Some(now) => diff.broke.push(change),
                (Some(was), Verdict::Pass) if was.is_fault() => diff.fixed.push(change),
                (Some(_), _) => diff.changed.push(change),
                (None, _) => diff.added.push(now),
            }
        }
        diff.removed = before.into_values().collect();
        diff
    }
}
