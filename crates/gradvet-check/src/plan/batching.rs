//! The checks of batching: `batched` and `vmap`.

use super::tally::Tally;
use super::{FORWARD, Plan, REVERSE, Step, Trial};
use crate::call::Call;
use crate::derivative::{Depth, Scaling};
use crate::explore::{axes, element_count};
use crate::outcome::Outcome;
use crate::{Check, CheckResult, Claim, Verdict};

/// Up to this many inputs are mapped in every subset; more, one at a time and all together.
const EVERY_SUBSET: usize = 3;
/// The most inputs that are mapped alone.
const MOST_ALONE: usize = 6;
/// The most elements of a batch whose size is chosen to equal another size.
const MOST_ELEMENTS: usize = 1 << 18;

/// A batch size that no axis has, then the sizes that some have, then 1.
fn batch_sizes(base: &Call<'_>) -> Vec<usize> {
    let outputs = base
        .outputs
        .iter()
        .flat_map(|output| output.shape().iter().copied());
    let mut taken: Vec<usize> = axes(&base.inputs)
        .iter()
        .map(|axis| axis.size(&base.inputs))
        .chain(outputs)
        .collect();
    taken.sort_unstable();
    taken.dedup();
    let unequal = (2..).find(|size| !taken.contains(size));
    let affordable =
        |&size: &usize| size > 1 && size * element_count(&base.inputs) <= MOST_ELEMENTS;
    unequal
        .into_iter()
        .chain(taken.into_iter().filter(affordable).take(3))
        .chain([1])
        .collect()
}

fn subsets(count: usize) -> Vec<Vec<bool>> {
    if count <= EVERY_SUBSET {
        return (1..1usize << count)
            .rev()
            .map(|bits| (0..count).map(|at| bits >> at & 1 == 1).collect())
            .collect();
    }
    let alone = (0..count)
        .step_by(count.div_ceil(MOST_ALONE))
        .map(|only| (0..count).map(|at| at == only).collect());
    [vec![true; count], (0..count).map(|at| at > 0).collect()]
        .into_iter()
        .chain(alone)
        .collect()
}

impl<'a> Plan<'a> {
    /// Judges the derivative of a batched call, if the same derivative is right without batching.
    fn differentiate_batched(
        &self,
        tally: &mut Tally,
        batched: Vec<Step>,
        plain: &[Step],
        base: &Call<'a>,
    ) {
        let trial = |steps: &[Step]| Trial::new(Claim::Differences, [steps, &[REVERSE]].concat());
        let depth = Depth::explored(2, Scaling::Blended);
        if matches!(
            trial(plain).attempt(base, depth, &mut self.rng("plain")),
            Outcome::Judged(_)
        ) {
            self.attempt(tally, &trial(&batched), base);
        }
    }

    /// Attempts `trial` if its call runs. A backward pass that cannot be batched is for `batched`
    /// to report, which its user can turn off.
    fn attempt_unless_raising(&self, tally: &mut Tally, trial: &Trial, base: &Call<'a>) {
        match trial.attempt(
            base,
            Depth::explored(2, Scaling::Blended),
            &mut self.rng(&trial.steps),
        ) {
            Outcome::Fault(fault) if fault.finding.verdict == Verdict::Fail => {
                self.file(tally, trial, base, fault)
            }
            other => tally.record(other, false),
        }
    }

    /// Names the operators that were looped over since the last call, and says if there were any.
    fn note_loops(&self, tally: &mut Tally) -> bool {
        let loops: Vec<String> = self
            .given
            .view
            .session
            .fallback_loops
            .take()
            .into_iter()
            .collect();
        if !loops.is_empty() {
            tally.note(format!(
                "A fallback loop ran, for want of a batching rule: {}.",
                loops.join(", ")
            ));
        }
        !loops.is_empty()
    }

    pub(super) fn batched(&self) -> Option<CheckResult> {
        let (mut tally, base) = (Tally::new(Check::Batched), self.small());
        let sizes = batch_sizes(base);
        let second_order = self.options.batched_gradgrad && self.options.order >= 2;
        self.given.view.session.fallback_loops.take();
        for (turn, size) in self.share().of(sizes).enumerate() {
            let ways = [
                vec![Step::Stacked(size)],
                vec![REVERSE, Step::MapSeeds(size)],
                vec![FORWARD, Step::MapSeeds(size)],
            ];
            for way in ways.iter().filter(|_| self.options.batched_grad) {
                self.attempt(&mut tally, &Trial::new(Claim::Loop, way.clone()), base);
            }
            for way in ways.iter().filter(|_| second_order && turn < 2) {
                if tally.findings().is_empty() {
                    self.attempt(
                        &mut tally,
                        &Trial::new(Claim::Loop, [&[REVERSE], &way[..]].concat()),
                        base,
                    );
                }
                if tally.findings().is_empty() && turn == 0 {
                    let plain = if way[0] == FORWARD { FORWARD } else { REVERSE };
                    self.differentiate_batched(&mut tally, way.clone(), &[plain], base);
                }
            }
        }
        self.note_loops(&mut tally);
        self.finish(tally)
    }

    pub(super) fn vmap(&self) -> Option<CheckResult> {
        let (mut tally, base) = (Tally::new(Check::Vmap), self.small());
        let (sizes, count) = (batch_sizes(base), base.inputs.len());
        let rank = |at: usize| base.inputs[at].array.shape().len();
        let mut maps = Vec::new();
        for (number, subset) in subsets(count).into_iter().enumerate() {
            let highest = (0..count)
                .filter(|&at| subset[at])
                .map(rank)
                .max()
                .unwrap_or(0);
            for axis in 0..=highest {
                let axes: Vec<Option<usize>> =
                    subset.iter().map(|mapped| mapped.then_some(axis)).collect();
                // All inputs together get every size; each other subset one, in turn.
                let own = if number == 0 {
                    &sizes[..]
                } else {
                    &sizes[(number + axis) % sizes.len()..][..1]
                };
                maps.extend(own.iter().map(|&size| Step::Map {
                    axes: axes.clone(),
                    size,
                }));
            }
        }
        if count > 1 {
            let staggered = |shift: usize| {
                (0..count)
                    .map(|at| Some((at + shift) % (rank(at) + 1)))
                    .collect()
            };
            maps.extend([0, 1].map(|shift| Step::Map {
                axes: staggered(shift),
                size: sizes[shift % sizes.len()],
            }));
        }
        self.given.view.session.fallback_loops.take();
        for (number, map) in self.share().of(maps).enumerate() {
            let held = self.attempt(&mut tally, &Trial::new(Claim::Loop, [map.clone()]), base);
            if tally.is_unsupported() {
                break;
            }
            // Per-sample gradients, and the gradient of a mapped function.
            if held && number % sizes.len() == 0 && tally.findings().is_empty() {
                let per_sample = Trial::new(Claim::Loop, [REVERSE, map.clone()]);
                self.attempt_unless_raising(&mut tally, &per_sample, base);
                if number == 0 {
                    self.differentiate_batched(&mut tally, vec![map], &[], base);
                }
            }
        }
        let looped = self.note_loops(&mut tally);
        let mut result = self.finish(tally)?;
        if looped && result.verdict == Verdict::Pass {
            result.verdict = Verdict::Unsupported;
            result.note("Its values are right.");
        }
        Some(result)
    }
}
