//! Losses.

use super::norms::unit_vectors;
use super::{affine, beside, parameter};
use crate::ops::elementwise::binary::promoted;
use crate::ops::prelude::*;
use crate::types::shape::{broadcast, same};

choices! {
    /// How a loss combines its terms.
    pub enum Reduction {
        /// It does not.
        None = "none",
        /// Their mean. With class weights or ignored targets, their sum over that of the weights.
        Mean = "mean",
        /// Their sum.
        Sum = "sum",
        /// Their sum over the size of the first dimension. Only [`kl_div`] takes it.
        BatchMean = "batchmean",
    }
}

impl Reduction {
    fn of(self, terms: &Tensor) -> Result<Tensor> {
        match self {
            Self::None => Ok(terms.clone()),
            Self::Mean => terms.mean_all(),
            Self::Sum => terms.sum_all(),
            Self::BatchMean => bail!(Argument, "only kl_div takes the reduction \"batchmean\""),
        }
    }
}

/// Runs `function` on two tensors in their common floating-point dtype, and rounds once.
fn on_pair(
    a: &Tensor,
    b: &Tensor,
    function: &dyn Fn(&Tensor, &Tensor) -> Result<Tensor>,
) -> Result<Tensor> {
    promoted([a.into(), b.into()], |[a, b]| {
        ensure!(
            a.dtype().is_float(),
            DType,
            "expected floating-point tensors, got {}",
            a.dtype()
        );
        function(a, b)
    })
}

/// The dimension of classes in `[classes]` or `[batch, classes, …]`.
fn class_axis(input: &Tensor) -> Result<usize> {
    ensure!(
        input.rank() > 0,
        Shape,
        "the input needs a dimension of classes, but it is 0-d"
    );
    Ok(usize::from(input.rank() > 1))
}

/// Targets that are classes, with the dimension of classes kept at size 1.
struct Labels {
    axis: usize,
    /// With 0 in place of the ignored ones.
    classes: Tensor,
    ignored: Tensor,
    /// The weight of each class.
    weight: Option<Tensor>,
}

impl Labels {
    fn new(
        input: &Tensor,
        target: &Tensor,
        weight: Option<&Tensor>,
        ignore_index: i64,
    ) -> Result<Self> {
        let (axis, given) = (class_axis(input)?, target.shape());
        ensure!(
            target.dtype().is_integer(),
            DType,
            "expected a target of integer classes, got {}",
            target.dtype()
        );
        let expected = input.to_shape().removed(axis);
        ensure!(
            same(given, &expected),
            Shape,
            "expected a target of shape {expected}, got {given:?}"
        );
        let classes = target.cast(DType::I64)?.unsqueeze(axis as i64)?;
        let (ignored, weight) = (
            classes.eq(ignore_index)?,
            parameter(input, "weight", weight, &[input.shape()[axis]])?,
        );
        Ok(Self {
            axis,
            classes: classes.masked_fill(&ignored, 0)?,
            ignored,
            weight,
        })
    }

    /// The loss for log-probabilities. `smoothing` of each target is spread over all classes.
    fn loss(&self, logs: &Tensor, smoothing: f64, reduction: Reduction) -> Result<Tensor> {
        let mut terms = logs.gather(self.axis as i64, &self.classes)?;
        let mut weights = terms.new_full(terms.shape(), 1)?;
        if let Some(weight) = &self.weight {
            weights = weight
                .index_select(0, &self.classes.flatten(0, -1)?)?
                .reshaped(terms.shape())?;
            terms = terms.mul(&weights)?;
        }
        if smoothing > 0.0 {
            let uniform =
                affine(logs, self.axis, self.weight.as_ref(), None)?.mean(self.axis, true)?;
            terms = terms.mul(1.0 - smoothing)?.add(uniform.mul(smoothing)?)?;
        }
        let terms = terms
            .neg()?
            .masked_fill(&self.ignored, 0)?
            .squeeze(self.axis)?;
        match reduction {
            Reduction::Mean => terms
                .sum_all()?
                .div(weights.masked_fill(&self.ignored, 0)?.sum_all()?),
            other => other.of(&terms),
        }
    }
}

operators! {
    /// Minus the log-probability in `input`, of shape `[batch, classes, …]` or `[classes]`, of each
    /// class in `target`, times that class's `weight`. Targets equal to `ignore_index` do not count.
    fn nll_loss(
        input: &Tensor, target: &Tensor, weight: Option<&Tensor> = None, ignore_index: i64 = -100,
        reduction: Reduction = "mean"
    ) -> Tensor [method] {
        input.float_widened(|x| Labels::new(x, target, weight, ignore_index)?.loss(x, 0.0, reduction))
    }

    /// [`nll_loss`] of the `log_softmax` of `input`. The target may also be probabilities in the
    /// shape of `input`. `label_smoothing` mixes that much of a uniform distribution into it.
    fn cross_entropy(
        input: &Tensor, target: &Tensor, weight: Option<&Tensor> = None, ignore_index: i64 = -100,
        reduction: Reduction = "mean", label_smoothing: f64 = 0.0
    ) -> Tensor [method] {
        ensure!((0.0..=1.0).contains(&label_smoothing), Argument, "label_smoothing must be between 0 and 1, got {label_smoothing}");
        let axis = class_axis(input)?;
        input.float_widened(|x| {
            let logs = x.log_softmax(axis as i64)?;
            let Some(mut target) = parameter(x, "target", Some(target).filter(|target| target.dtype().is_float()), x.shape())? else {
                return Labels::new(x, target, weight, ignore_index)?.loss(&logs, label_smoothing, reduction);
            };
            ensure!(ignore_index < 0, Argument, "a target of probabilities takes no ignore_index, got {ignore_index}");
            if label_smoothing > 0.0 {
                let share = Tensor::constant(label_smoothing, x.dtype())?.div(x.shape()[axis])?;
                target = target.mul(1.0 - label_smoothing)?.add(share)?;
            }
            reduction.of(&affine(&logs.mul(target)?, axis, weight, None)?.sum(axis, false)?.neg()?)
        })
    }

    /// `(input - target)²`.
    fn mse_loss(input: &Tensor, target: &Tensor, reduction: Reduction = "mean") -> Tensor [method] {
        on_pair(input, target, &|x, target| reduction.of(&x.sub(target)?.square()?))
    }

    /// `|input - target|`.
    fn l1_loss(input: &Tensor, target: &Tensor, reduction: Reduction = "mean") -> Tensor [method] {
        on_pair(input, target, &|x, target| reduction.of(&x.sub(target)?.abs()?))
    }

    /// Half the squared difference up to `delta`, and the tangent to that beyond.
    fn huber_loss(input: &Tensor, target: &Tensor, reduction: Reduction = "mean", delta: f64 = 1.0) -> Tensor [method] {
        ensure!(delta > 0.0, Argument, "delta must be positive, got {delta}");
        on_pair(input, target, &|x, target| {
            let difference = x.sub(target)?;
            let size = difference.abs()?;
            let is_far = size.gt(delta)?;
            let near = difference.masked_fill(&is_far, 0)?;
            let far = size.sub(0.5 * delta)?.mul(delta)?;
            reduction.of(&crate::r#where(&is_far, far, near.mul(near.mul(0.5)?)?)?)
        })
    }

    /// The cross entropy between probabilities `target` and `sigmoid(input)`. `pos_weight` scales
    /// the term of the positive class, and `weight` both.
    fn binary_cross_entropy_with_logits(
        input: &Tensor, target: &Tensor, weight: Option<&Tensor> = None, reduction: Reduction = "mean",
        pos_weight: Option<&Tensor> = None
    ) -> Tensor [method] {
        ensure!(same(target.shape(), input.shape()), Shape, "expected a target of shape {:?}, got {:?}", input.shape(), target.shape());
        on_pair(input, target, &|x, target| {
            let weighted = |terms: Tensor, name, weight: Option<&Tensor>| match weight {
                Some(weight) => terms.mul(beside(x, name, weight)?.expand(x.shape())?),
                None => Ok(terms),
            };
            let positive = weighted(target.mul(x.logsigmoid()?)?, "pos_weight", pos_weight)?;
            let terms = target.sub(1)?.mul(x.neg()?.logsigmoid()?)?.sub(positive)?;
            reduction.of(&weighted(terms, "weight", weight)?)
        })
    }

    /// `target · (log(target) - input)`, for log-probabilities `input`. With `log_target`, the
    /// target is given as its logarithm.
    fn kl_div(input: &Tensor, target: &Tensor, reduction: Reduction = "mean", log_target: bool = false) -> Tensor [method] {
        on_pair(input, target, &|x, target| {
            let terms = if log_target { target.exp()?.mul(target.sub(x)?)? } else { target.xlogy(target)?.sub(target.mul(x)?)? };
            match reduction {
                Reduction::BatchMean => terms.sum_all()?.div(x.shape().first().copied().unwrap_or(Dim::ONE)),
                other => other.of(&terms),
            }
        })
    }

    /// The cosine of the angle between vectors along `dim`. A norm below `eps` counts as `eps`.
    fn cosine_similarity(x1: &Tensor, x2: &Tensor, dim: i64 = 1, eps: f64 = 1e-8) -> Tensor [] {
        ensure!(eps >= 0.0, Argument, "eps cannot be negative, got {eps}");
        let shape = broadcast(x1.shape(), x2.shape())?;
        let unit = |x: &Tensor| unit_vectors(&x.expanded(&shape)?, 2.0, dim.into(), eps);
        on_pair(x1, x2, &|a, b| unit(a)?.mul(unit(b)?)?.sum(dim, false))
    }
}
