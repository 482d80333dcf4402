//! Losses.

use super::{decompositions, float, floats, weighted};
use crate::{Dim, Operand, Result, Shape, Tensor, sub, r#where};

/// `losses` as they are, or their sum, or for any kind of mean their sum over `divisor`.
fn reduced(losses: &Tensor, reduction: &str, divisor: impl Into<Operand>) -> Result<Tensor> {
    match reduction {
        "none" => Ok(losses.clone()),
        "sum" => losses.sum_all(),
        _ => losses.sum_all()?.div(divisor),
    }
}

/// The reduction of the `loss` of each element against its target.
fn elementwise(
    input: Operand,
    target: Operand,
    reduction: &str,
    loss: impl FnOnce(&Tensor, &Tensor) -> Result<Tensor>,
) -> Result<Tensor> {
    floats([input, target], |[x, y]| {
        let losses = loss(x, y)?;
        reduced(&losses, reduction, losses.numel())
    })
}

/// What `kl_div` divides its sum by.
pub(super) fn kl_divisor(input: &Tensor, losses: &Tensor, reduction: &str) -> Dim {
    if reduction == "batchmean" {
        input.shape().first().copied().unwrap_or(Dim::ONE)
    } else {
        losses.numel()
    }
}

/// The classes of a tensor of scores.
pub(super) struct Classes {
    /// The dimension that they lie along.
    pub(super) dim: i64,
    pub(super) count: Dim,
    /// The number of each, shaped to broadcast against the scores.
    numbers: Tensor,
    /// The weight of each, likewise.
    pub(super) weights: Tensor,
}

impl Classes {
    pub(super) fn new(scores: &Tensor, weight: Option<&Tensor>) -> Result<Self> {
        let dim = i64::from(scores.rank() > 1);
        let count = scores.size(dim)?;
        let shape = Shape::join(&[&[count], &vec![Dim::ONE; scores.rank().saturating_sub(2)]]);
        let weights = weighted(scores.new_full(&[count], 1)?, weight)?.reshape(&shape)?;
        Ok(Self {
            dim,
            count,
            numbers: scores.new_iota(count)?.reshape(shape)?,
            weights,
        })
    }

    /// The weight of each score: its class's where that is the target and is not ignored, else 0.
    pub(super) fn chosen(&self, target: &Tensor, ignore_index: i64) -> Result<Tensor> {
        let target = target.unsqueeze(self.dim)?;
        r#where(
            &target
                .eq(&self.numbers)?
                .logical_and(target.ne(ignore_index)?)?,
            &self.weights,
            0,
        )
    }

    /// `-Σ shares · scores` over the classes. A score of -∞ with no share adds nothing.
    fn surprise(&self, scores: &Tensor, shares: &Tensor) -> Result<Tensor> {
        let idle = shares.eq(0)?.logical_and(scores.isinf()?)?;
        r#where(&idle, 0, scores)?
            .mul(shares)?
            .sum(self.dim, false)?
            .neg()
    }

    /// The weight of each log-probability in `cross_entropy`, and what its mean divides by.
    pub(super) fn shares(
        &self,
        target: &Tensor,
        ignore_index: i64,
        smoothing: f64,
    ) -> Result<(Tensor, Tensor)> {
        let (uniform, dtype) = (
            self.weights.mul(smoothing)?.div(self.count)?,
            self.weights.dtype(),
        );
        if target.dtype().is_float() {
            let rows = target.to_shape().removed(self.dim as usize).numel();
            let shares = target
                .cast(dtype)?
                .mul(&self.weights)?
                .mul(1.0 - smoothing)?
                .add(uniform)?;
            return Ok((shares, Tensor::constant(rows, dtype)?));
        }
        let chosen = self.chosen(target, ignore_index)?;
        let spread = r#where(&target.ne(ignore_index)?.unsqueeze(self.dim)?, uniform, 0)?;
        Ok((chosen.mul(1.0 - smoothing)?.add(spread)?, chosen.sum_all()?))
    }
}

decompositions! {
    "mse_loss" => |input: Operand, target: Operand, reduction: &str| elementwise(input, target, reduction, |x, y| {
        let error = x.sub(y)?;
        error.mul(&error)
    });
    "l1_loss" => |input: Operand, target: Operand, reduction: &str| elementwise(input, target, reduction, |x, y| {
        x.maximum(y)?.sub(x.minimum(y)?)
    });
    // With `c` the error clipped to ±δ, both pieces are `c · (error - c/2)`.
    "huber_loss" => |input: Operand, target: Operand, reduction: &str, delta: f64| elementwise(input, target, reduction, |x, y| {
        let error = x.sub(y)?;
        let clipped = error.clamp(-delta, delta)?;
        clipped.mul(error.sub(clipped.div(2)?)?)
    });
    "binary_cross_entropy_with_logits" => |
        input: Operand, target: Operand, weight: Option<&Tensor>, reduction: &str, pos_weight: Option<&Tensor>
    | elementwise(input, target, reduction, |x, y| {
        let if_true = weighted(y.mul(x.neg()?.logaddexp(0)?)?, pos_weight)?;
        weighted(if_true.add(sub(1, y)?.mul(x.logaddexp(0)?)?)?, weight)
    });
    "kl_div" => |input: Operand, target: Operand, reduction: &str, log_target: bool| floats([input, target], |[x, y]| {
        let (mass, log_mass) = if log_target { (y.exp()?, y.clone()) } else { (y.clone(), r#where(&y.eq(0)?, 1, y)?.log()?) };
        let losses = mass.mul(log_mass.sub(x)?)?;
        reduced(&losses, reduction, kl_divisor(x, &losses, reduction))
    });
    "nll_loss" => |input: &Tensor, target: &Tensor, weight: Option<&Tensor>, ignore_index: i64, reduction: &str| float(input, |x| {
        let classes = Classes::new(x, weight)?;
        let chosen = classes.chosen(target, ignore_index)?;
        reduced(&classes.surprise(x, &chosen)?, reduction, chosen.sum_all()?)
    });
    "cross_entropy" => |
        input: &Tensor, target: &Tensor, weight: Option<&Tensor>, ignore_index: i64, reduction: &str, label_smoothing: f64
    | float(input, |x| {
        let classes = Classes::new(x, weight)?;
        let (shares, divisor) = classes.shares(target, ignore_index, label_smoothing)?;
        reduced(&classes.surprise(&x.log_softmax(classes.dim)?, &shares)?, reduction, divisor)
    });
}
