//! Gathers the outcomes of many attempts into the result of one check.

use crate::outcome::{Block, COARSEST_RESOLUTION, Outcome};
use crate::{Check, CheckResult, Finding, Input, Verdict};
use std::collections::{BTreeMap, BTreeSet};

/// The outcomes of one check, or of one mode of it.
pub(crate) struct Tally {
    result: CheckResult,
    agreed: bool,
    unsupported: Option<String>,
    /// For each block, the finest resolution at any point, and whether it was rightly zero at one.
    blocks: BTreeMap<Block, (f64, bool)>,
    kinked: BTreeSet<Block>,
    /// The coarsest resolution that passes.
    coarsest: f64,
}

impl Tally {
    pub fn new(check: Check) -> Self {
        Self {
            result: CheckResult::new(check, Verdict::Inconclusive),
            agreed: false,
            unsupported: None,
            blocks: BTreeMap::new(),
            kinked: BTreeSet::new(),
            coarsest: COARSEST_RESOLUTION,
        }
    }

    /// For a caller who allows this relative error, and so has asked for a coarse resolution.
    pub fn allowing(mut self, relative: f64) -> Self {
        /// A resolution is twice the tolerance, of terms that may be larger than their sum.
        const WIDENING: f64 = 16.0;
        self.coarsest += WIDENING * relative;
        self
    }

    pub fn check(&self) -> Check {
        self.result.check
    }

    /// Counts an outcome that is no fault. Only a `principal` one counts towards the resolution.
    pub fn record(&mut self, outcome: Outcome, principal: bool) {
        match outcome {
            Outcome::Judged(evidence) => {
                self.agreed = true;
                self.kinked.extend(evidence.kinked);
                evidence
                    .notes
                    .into_iter()
                    .for_each(|note| self.result.note(note));
                for (block, resolution) in evidence.resolutions.into_iter().filter(|_| principal) {
                    let (finest, zero) = self.blocks.entry(block).or_insert((f64::INFINITY, false));
                    if resolution == 0.0 {
                        *zero = true
                    } else {
                        *finest = finest.min(resolution)
                    }
                }
            }
            Outcome::Unsupported(reason) => drop(self.unsupported.get_or_insert(reason)),
            Outcome::Outside | Outcome::Fault(_) => {}
        }
    }

    pub fn add_finding(&mut self, finding: Finding) {
        self.result.findings.push(Finding {
            check: self.result.check,
            ..finding
        });
    }

    pub fn note(&mut self, note: impl Into<String>) {
        self.result.note(note);
    }

    pub fn findings(&self) -> &[Finding] {
        &self.result.findings
    }

    /// Whether the library has refused every attempt so far.
    pub fn is_unsupported(&self) -> bool {
        self.unsupported.is_some() && !self.agreed && self.result.findings.is_empty()
    }

    /// Whether anything was attempted that applied.
    pub fn is_empty(&self) -> bool {
        self.unsupported.is_none() && !self.agreed && self.result.findings.is_empty()
    }

    /// The blocks that no point has resolved.
    pub fn unresolved(&self) -> impl Iterator<Item = Block> {
        let open = |(_, (finest, zero)): &(&Block, &(f64, bool))| !zero && *finest > self.coarsest;
        self.blocks.iter().filter(open).map(|(block, _)| *block)
    }

    /// The result. `given` names the inputs that could not be judged.
    pub fn finish(self, given: &[Input]) -> CheckResult {
        let (kinked, unresolved): (Vec<Block>, Vec<Block>) = self
            .unresolved()
            .partition(|block| self.kinked.contains(block));
        let Self {
            mut result,
            agreed,
            unsupported,
            blocks,
            coarsest,
            ..
        } = self;
        // A wrong answer matters more than an error.
        result
            .findings
            .sort_by_key(|finding| std::cmp::Reverse(finding.verdict));
        let derivative = result.check.is_derivative();
        if let Some(worst) = result.findings.iter().map(|finding| finding.verdict).max() {
            result.verdict = worst;
        } else if let (Some(reason), false) = (unsupported, agreed) {
            result.verdict = Verdict::Unsupported;
            result.note(reason.lines().next().unwrap_or_default());
        } else if let Some(&(input, _)) = unresolved.first() {
            let name = input
                .and_then(|at| given.get(at))
                .map(|input| format!(" with respect to {}", input.name));
            result.note(format!(
                "Differences{} were too noisy, or had only jumps and kinks to measure. \
                 A reference in a wider dtype, or another input, may help.",
                name.unwrap_or_default()
            ));
        } else if agreed && !(derivative && blocks.is_empty()) {
            result.verdict = Verdict::Pass;
            let resolved = blocks
                .values()
                .map(|&(finest, _)| finest)
                .filter(|&finest| finest <= coarsest);
            result.resolution = resolved.reduce(f64::max).filter(|_| kinked.is_empty());
            if !kinked.is_empty() {
                result.note(
                    "The input is at a kink, so this says only that the subgradient is valid.",
                );
            }
        } else if derivative {
            result.note(
                "There was nothing to differentiate: the lower order raised, or was not finite.",
            );
        }
        result
    }
}

/// One result from those of a check's modes. A pass needs every mode that the library has.
pub(crate) fn merge(check: Check, parts: Vec<CheckResult>) -> CheckResult {
    let rank = |verdict: &Verdict| {
        (
            verdict.is_fault(),
            *verdict == Verdict::Inconclusive,
            *verdict,
        )
    };
    let verdict = parts.iter().map(|part| part.verdict).max_by_key(rank);
    let mut merged = CheckResult::new(check, verdict.unwrap_or(Verdict::Inconclusive));
    if merged.verdict == Verdict::Pass {
        merged.resolution = parts
            .iter()
            .filter_map(|part| part.resolution)
            .reduce(f64::max);
    }
    for part in parts {
        merged.findings.extend(part.findings);
        part.notes.into_iter().for_each(|note| merged.note(note));
    }
    merged
}
