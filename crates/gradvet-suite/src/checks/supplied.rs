//! Tests whose samples are too many or too dear to try them all, and tests that a library exempts.
//!
//! A library's own catalog has up to hundreds of samples for an entry, and each sample costs
//! `compiled` a compilation.

use super::Trial;
use super::attempts::Depth;
use crate::{Exemption, Outcome};
use gradvet_catalog::{Op, Sample};
use gradvet_check::{Check, DType, Rng, Verdict};

/// A sample counts as one more for each so many tensors, and for each so many elements.
const TENSORS: usize = 6;
const ELEMENTS: usize = 1024;

/// How many samples a test takes at most, if there is a limit. With 0 there is no such test.
fn most_samples(op: &Op, check: Check, dtype: DType) -> Option<usize> {
    Some(match (check, dtype) {
        (Check::Compiled, DType::F64) => 3,
        (Check::Compiled, DType::F32 | DType::BF16) => 1,
        (Check::Compiled, _) => 0,
        _ if !op.is_rationed() => return None,
        (Check::Reverse, DType::F64) => 32,
        (Check::Reverse, DType::C128) => 8,
        (Check::Reverse, _) => 2,
        (Check::Forward, DType::F64) => 12,
        (Check::Forward, DType::C128) => 4,
        (Check::Value | Check::SecondOrder, DType::F64) => 6,
        (Check::Vmap | Check::Layout, DType::F64) => 4,
        (Check::Batched | Check::Purity | Check::Variants, DType::F64) => 2,
        (Check::ThirdOrder, DType::F64) => 1,
        _ => 0,
    })
}

/// Whether `op` is tested by `check` in `dtype`, as far as the cost goes.
pub(crate) fn has_test(op: &Op, check: Check, dtype: DType) -> bool {
    most_samples(op, check, dtype) != Some(0)
}

/// The exploring around a library's own samples.
pub(super) fn depth(check: Check, dtype: DType) -> Depth {
    match (check, dtype) {
        (Check::Reverse | Check::Compiled, DType::F64) => Depth::Spread(1),
        (Check::Forward | Check::Vmap | Check::Layout | Check::Batched, DType::F64) => {
            Depth::Spread(2)
        }
        (Check::SecondOrder, _) | (Check::Reverse, DType::F32 | DType::C128) => Depth::Spread(4),
        _ => Depth::Samples,
    }
}

impl Trial<'_> {
    /// Those of `samples` that this test takes: a random choice, with scalars and empty ones last.
    pub(super) fn thinned(&self, samples: Vec<Sample>) -> Vec<Sample> {
        let most = most_samples(self.op, self.check, self.dtype);
        let Some(most) = most.filter(|_| !self.round.thorough) else {
            return samples;
        };
        let sizes: Vec<Vec<usize>> = samples
            .iter()
            .map(|it| it.arrays().iter().map(|array| array.len()).collect())
            .collect();
        let weight =
            |at: usize| 1 + sizes[at].len() / TENSORS + sizes[at].iter().sum::<usize>() / ELEMENTS;
        let is_poor = |at: usize| sizes[at].contains(&0) || sizes[at].iter().all(|&it| it == 1);
        let mut order: Vec<usize> = (0..samples.len()).collect();
        let label = format!("{} {} {}", self.op.name(), self.dtype, self.check);
        Rng::new(self.round.seed, &label).shuffle(&mut order);
        order.sort_by_key(|&at| (weight(at).saturating_sub(most), is_poor(at)));
        let mut spent = 0;
        order.retain(|&at| {
            let fits = spent == 0 || spent + weight(at) <= most;
            spent += weight(at) * usize::from(fits);
            fits
        });
        order.sort_unstable();
        order.into_iter().map(|at| samples[at].clone()).collect()
    }

    /// A library owes no answer to a test that it exempts, but an answer must still be right.
    pub(super) fn exempt(&self, outcome: &mut Outcome) {
        let Some(reason) = self.exemption.clone() else {
            return;
        };
        let errors = outcome
            .findings
            .extract_if(.., |it| it.finding.verdict == Verdict::Error);
        let errors: Vec<String> = errors.map(|it| it.summary()).collect();
        errors.into_iter().for_each(|it| outcome.note(it));
        if outcome.verdict == Verdict::Error {
            outcome.verdict = Verdict::Unsupported;
        }
        let needed = outcome.verdict != Verdict::Pass || self.usage.lacks_a_mode.get();
        outcome.exemption = Some(Exemption { reason, needed });
    }
}
