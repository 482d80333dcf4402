//! The checks that nothing incidental changes a result: `value`, `layout`, `purity`, and the
//! comparison with a counterpart.

use super::tally::Tally;
use super::{FORWARD, Plan, REVERSE, Step, Trial};
use crate::call::{Call, Request};
use crate::outcome::Outcome;
use crate::{Audience, Check, CheckResult, Claim, Layout, agreement};

/// Up to this many inputs each get every layout alone, so that one refusal hides nothing.
const MOST_ALONE: usize = 4;

impl Plan<'_> {
    /// A user's reference is a plain formula, which may overflow where the function does not.
    /// The catalog's is trusted at poles too.
    fn trusts_reference(&self, call: &Call<'_>) -> bool {
        let reference = || {
            Request {
                view: call.view.of_reference()?,
                ..call.request()
            }
            .call_widest()
            .ok()
        };
        self.options.audience == Audience::Catalog
            || reference()
                .is_some_and(|reference| reference.non_finite_share() <= call.non_finite_share())
    }

    pub(super) fn value(&self) -> Option<CheckResult> {
        let mut tally = Tally::new(Check::Value);
        self.attempt(
            &mut tally,
            &Trial::new(Claim::Untracked, [Step::Track]),
            &self.given,
        );
        if self.given.view.session.reference.is_some() {
            let trial = Trial::new(Claim::Reference, []);
            self.attempt(&mut tally, &trial, &self.given);
            for point in self
                .explored()
                .iter()
                .filter(|point| self.trusts_reference(&point.call))
            {
                self.attempt(&mut tally, &trial, &point.call);
            }
        }
        self.finish(tally)
    }

    pub(super) fn layout(&self) -> Option<CheckResult> {
        let (mut tally, base) = (Tally::new(Check::Layout), self.small());
        let arrays = base
            .inputs
            .iter()
            .map(|input| &input.array)
            .chain(&base.outputs);
        let rank = arrays.map(|array| array.shape().len()).max().unwrap_or(0);
        let fixed = [
            Layout::Transposed,
            Layout::Spaced,
            Layout::Offset,
            Layout::ChannelsLast,
        ];
        let layouts: Vec<Layout> = fixed
            .into_iter()
            .chain((0..rank).map(Layout::Broadcast))
            .collect();
        let every: Vec<usize> = (0..base.inputs.len()).collect();
        let alone = every
            .iter()
            .filter(|_| (2..=MOST_ALONE).contains(&every.len()))
            .map(|&at| vec![at]);
        let groups: Vec<Vec<usize>> = alone.chain([every.clone()]).collect();

        let of_inputs = layouts.iter().flat_map(|&layout| {
            groups
                .iter()
                .map(move |group| Step::Arrange(group.clone(), layout))
        });
        for arrange in self.share().of(of_inputs) {
            if self.attempt(
                &mut tally,
                &Trial::new(Claim::Contiguous, [arrange.clone()]),
                base,
            ) {
                for derive in [REVERSE, FORWARD] {
                    self.attempt(
                        &mut tally,
                        &Trial::new(Claim::Contiguous, [arrange.clone(), derive]),
                        base,
                    );
                }
            }
        }
        for layout in self.share().of(layouts.into_iter().map(Some).chain([None])) {
            for derive in [REVERSE, FORWARD] {
                self.attempt(
                    &mut tally,
                    &Trial::new(Claim::Contiguous, [derive, Step::ArrangeSeeds(layout)]),
                    base,
                );
            }
        }
        if self
            .given
            .inputs
            .iter()
            .any(|input| !input.array.is_contiguous())
        {
            for steps in [vec![], vec![REVERSE], vec![FORWARD]] {
                self.attempt(
                    &mut tally,
                    &Trial::new(Claim::Contiguous, steps),
                    &self.given,
                );
            }
        }
        self.finish(tally)
    }

    pub(super) fn purity(&self) -> Option<CheckResult> {
        let mut tally = Tally::new(Check::Purity);
        let trials = [
            Trial::new(Claim::Unchanged, [Step::Echo]),
            Trial::new(Claim::Unchanged, [REVERSE, Step::Echo]),
            Trial::new(Claim::Unchanged, [FORWARD, Step::Echo]),
            Trial::new(Claim::Repeatable, []),
            Trial::new(Claim::Repeatable, [REVERSE]),
            Trial::new(Claim::Accumulated, [Step::Twice]),
        ];
        // An in-place clamp or mask shows only where it has something to change.
        let ordinary = self
            .ordinary()
            .filter(|_| self.share().index == 0)
            .map(|point| &point.call);
        for base in [&self.given].into_iter().chain(ordinary) {
            for trial in &trials {
                // State that one pass spoils also spoils a second, which is no fault of its own.
                if tally.findings().is_empty() {
                    self.attempt(&mut tally, trial, base);
                }
            }
        }
        self.finish(tally)
    }

    /// Compares the function with the session's counterpart.
    pub fn compare(&self, check: Check) -> CheckResult {
        let mut tally = Tally::new(check);
        for base in [&self.given]
            .into_iter()
            .chain(self.explored().iter().map(|point| &point.call))
        {
            for steps in [vec![], vec![REVERSE]] {
                self.attempt(&mut tally, &Trial::new(Claim::Counterpart, steps), base);
            }
        }
        if check == Check::Decomposition
            && tally.findings().is_empty()
            && let Outcome::Fault(fault) = agreement::as_accurate(&self.given.request())
        {
            tally.add_finding(fault.finding);
        }
        tally.finish(&self.given.inputs)
    }
}
