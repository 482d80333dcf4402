//! A gradient as the checker sees it: a few hundred numbers for each tensor.
//!
//! The adapter folds a tensor into a matrix `G`, and gives its sketch `Aᵀ G B`, where `A` and `B`
//! have [`SIDE`] columns of fixed random numbers with variance 1. Sketches keep norms and distances
//! (Johnson and Lindenstrauss), and give the exact slope along any direction `A C Bᵀ / SIDE`.

use crate::model::DType;
use crate::numerics::{Sum, largest, median};

/// The number of rows, and of columns, of a sketch.
pub const SIDE: usize = 16;

/// No parameter has a magnitude below this share of the usual one.
pub(super) const TINY: f64 = 1.0 / 64.0;

/// One parameter or tap, and its gradient.
#[derive(Clone, Debug, Default)]
pub struct Summary {
    /// Parameters count from 0, and taps go on from there. A number holds through all runs.
    pub target: usize,
    /// The root mean square of a parameter. A tap has 1, since it moves in proportion to its values.
    pub magnitude: f64,
    /// Row by row; empty if no gradient arrived. That of a tap is of its gradient times its values.
    pub sketch: Vec<f64>,
    /// The call of a module or custom function whose own code takes the tensor.
    pub call: usize,
    /// Equal for calls that run the same code.
    pub kind: usize,
    /// In a run that follows the record, how far that code's results are from the recorded ones.
    pub drift: f64,
}

impl Summary {
    /// An estimate of the gradient's norm.
    pub(super) fn norm(&self) -> f64 {
        self.distance(&Self::default())
    }

    /// An estimate of the norm of the two gradients' difference; infinite unless both are finite.
    pub(super) fn distance(&self, other: &Self) -> f64 {
        let entry = |it: &Self, at: usize| it.sketch.get(at).copied().unwrap_or(0.0);
        let gaps = (0..SIDE * SIDE).map(|at| entry(self, at) - entry(other, at));
        let gaps: Sum = gaps.collect();
        match gaps.total.is_finite() {
            true => gaps.norm() / SIDE as f64,
            false => f64::INFINITY,
        }
    }

    /// The slope along the direction that has `mix` as its `C`.
    pub(super) fn slope(&self, mix: &[f64]) -> f64 {
        let terms = self.sketch.iter().zip(mix).map(|(a, b)| a * b);
        terms.sum::<f64>() / SIDE as f64
    }
}

/// The result of one forward and one backward pass.
#[derive(Clone, Debug)]
pub struct Gradient {
    /// The value of the loss.
    pub loss: f64,
    /// The coarsest format that a differentiated value passed through.
    pub format: DType,
    /// Every parameter, and every tap if the run has taps, in the order of their first use.
    pub parts: Vec<Summary>,
}

impl Gradient {
    pub(super) fn position(&self, target: usize) -> Option<usize> {
        self.parts.iter().position(|it| it.target == target)
    }

    /// Each part, with the same target's in `other` if that has it.
    pub(super) fn beside<'g>(
        &'g self,
        other: &'g Self,
    ) -> impl Iterator<Item = (&'g Summary, &'g Summary)> {
        let others: std::collections::HashMap<_, _> =
            other.parts.iter().map(|it| (it.target, it)).collect();
        let pair = move |it: &'g Summary| Some((it, *others.get(&it.target)?));
        self.parts.iter().filter_map(pair)
    }

    /// Gives a magnitude to parameters that start at or near zero, as biases do.
    pub(super) fn level_magnitudes(&mut self, parameters: usize) {
        let own = self.parts.iter().filter(|it| it.target < parameters);
        let sizes = own.map(|it| it.magnitude).filter(|it| it.is_normal());
        let usual = Some(median(sizes.collect())).filter(|&it| it > 0.0);
        let usual = usual.unwrap_or(1.0);
        for part in self.parts.iter_mut().filter(|it| it.target < parameters) {
            part.magnitude = match part.magnitude.is_normal() {
                true => part.magnitude.max(TINY * usual),
                false => usual,
            };
        }
    }

    /// How much the loss changes when a typical tensor changes by its own size.
    pub(super) fn typical_sensitivity(&self) -> f64 {
        typical_sensitivity(self.parts.iter())
    }
}

/// The median over `parts`, unless most are far below the largest, as behind a layer scale.
pub(super) fn typical_sensitivity<'g>(parts: impl Iterator<Item = &'g Summary>) -> f64 {
    const LEAST_SHARE: f64 = 1.0 / 1024.0;
    let sizes = parts.map(|it| it.norm() * it.magnitude);
    let sizes: Vec<f64> = sizes.filter(|it| it.is_normal()).collect();
    (LEAST_SHARE * largest(&sizes)).max(median(sizes))
}
