//! Normalisation layers. Each divides by `√(variance + eps)`, with the biased variance.

use gradvet_kernels::RowNorm;

use super::row_norm::Standardize;
use super::{affine, along, parameter};
use crate::linalg::vector_norm;
use crate::ops::prelude::*;
use crate::types::shape::{numel, same};

fn centered(eps: f64) -> Standardize {
    Standardize(RowNorm { center: true, eps })
}

/// The shape of `input` with its last dimensions, which must be `shape`, as one.
fn rows_shape(input: &Tensor, shape: &[Dim]) -> Result<Shape> {
    let (leading, last) = input
        .shape()
        .split_at(input.rank().saturating_sub(shape.len()));
    ensure!(
        !shape.is_empty() && same(last, shape),
        Shape,
        "normalized_shape {shape:?} is not the end of the input's shape {:?}",
        input.shape()
    );
    Ok(Shape::join(&[leading, &[numel(last)]]))
}

/// Normalises the last dimensions of `input`, which must have `shape`.
fn trailing(
    norm: Standardize,
    input: &Tensor,
    shape: &[Dim],
    [weight, bias]: [Option<&Tensor>; 2],
) -> Result<Tensor> {
    let rows = rows_shape(input, shape)?;
    input.float_widened(|x| {
        let rows = x.reshaped(&rows)?;
        norm.apply(
            &rows,
            parameter(x, "weight", weight, shape)?,
            parameter(x, "bias", bias, shape)?,
        )?
        .reshaped(x.shape())
    })
}

fn channels(input: &Tensor) -> Result<Dim> {
    ensure!(
        input.rank() >= 2,
        Shape,
        "expected an input of shape [batch, channels, …], got {:?}",
        input.shape()
    );
    Ok(input.shape()[1])
}

/// The values of each channel, as a row.
fn channel_rows(input: &Tensor) -> Result<Tensor> {
    let rows = input.transpose(0, 1)?.flatten(1, -1)?;
    ensure!(
        !rows.shape()[1].guard_eq(1),
        Shape,
        "training needs more than one value in a channel, got shape {:?}",
        input.shape()
    );
    Ok(rows)
}

/// `input` over its `p`-norm along `dim`, or over `eps` if that is larger.
pub(super) fn unit_vectors(input: &Tensor, p: f64, dim: Axes, eps: f64) -> Result<Tensor> {
    input.div(vector_norm(input, p, dim, true)?.clamp(eps, None)?)
}

/// The running statistics of a [`batch_norm`] layer. Tensors are values, so training updates them here.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RunningStats {
    /// The mean of each channel.
    pub mean: Tensor,
    /// The unbiased variance of each channel.
    pub var: Tensor,
}

impl RunningStats {
    /// Means of 0 and variances of 1.
    pub fn new(channels: usize, dtype: DType) -> Result<Self> {
        Ok(Self {
            mean: crate::zeros(channels, dtype)?,
            var: crate::ones(channels, dtype)?,
        })
    }

    /// [`batch_norm`] with these statistics. Training moves them towards those of `input` by the
    /// fraction `momentum`. An error or an empty input leaves them as they are.
    pub fn batch_norm(
        &mut self,
        input: &Tensor,
        weight: Option<&Tensor>,
        bias: Option<&Tensor>,
        training: bool,
        momentum: f64,
        eps: f64,
    ) -> Result<Tensor> {
        let [mean, var] = [&self.mean, &self.var].map(|running| (!training).then_some(running));
        let result = batch_norm(input, mean, var, weight, bias, training, momentum, eps)?;
        if training && !input.numel().guard_eq(0) {
            *self = self
                .updated(input, momentum)
                .map_err(|error| error.within("batch_norm"))?;
        }
        Ok(result)
    }

    fn updated(&self, input: &Tensor, momentum: f64) -> Result<Self> {
        let rows = channel_rows(&input.detach()?.cast(input.dtype().widened())?)?;
        let blend = |name, old: &Tensor, new: Tensor| {
            parameter(&rows, name, Some(old), new.shape())?;
            old.widened(|old| old.lerp(&new, momentum))
        };
        Ok(Self {
            mean: blend("running_mean", &self.mean, rows.mean(1, false)?)?,
            var: blend("running_var", &self.var, rows.var(1, 1.0, false)?)?,
        })
    }
}

operators! {
    /// Gives the last dimensions, of shape `normalized_shape`, a mean of 0 and a variance of 1, then
    /// applies `weight` and `bias` of that shape.
    fn layer_norm(
        input: &Tensor, normalized_shape as Shape, weight: Option<&Tensor> = None, bias: Option<&Tensor> = None,
        eps: f64 = 1e-5
    ) -> Tensor [method] {
        trailing(centered(eps), input, &normalized_shape, [weight, bias])
    }

    /// [`layer_norm`] without the mean and the bias. `eps` defaults to the precision of the arithmetic.
    fn rms_norm(
        input: &Tensor, normalized_shape as Shape, weight: Option<&Tensor> = None, eps as Option<f64> = None
    ) -> Tensor [method] {
        let eps = eps.unwrap_or(if input.dtype() == DType::F64 { f64::EPSILON } else { f32::EPSILON.into() });
        trailing(Standardize(RowNorm { center: false, eps }), input, &normalized_shape, [weight, None])
    }

    /// Normalises each of `num_groups` groups of channels in each example of `[batch, channels, …]`,
    /// then applies a `weight` and a `bias` for each channel.
    fn group_norm(
        input: &Tensor, num_groups: i64, weight: Option<&Tensor> = None, bias: Option<&Tensor> = None, eps: f64 = 1e-5
    ) -> Tensor [method] {
        let (channels, shape) = (channels(input)?, input.shape());
        ensure!(num_groups > 0 && (channels % num_groups).guard_eq(0), Shape, "{num_groups} groups do not divide {channels} channels");
        input.float_widened(|x| {
            let rows = x.reshaped(&[shape[0], num_groups.into(), channels / num_groups * numel(&shape[2..])])?;
            affine(&centered(eps).apply(&rows, None, None)?.reshaped(shape)?, 1, weight, bias)
        })
    }

    /// Normalises each channel of `[batch, channels, …]`: by its own statistics if `training`, and
    /// by the running ones if not. This function cannot change its arguments, so it refuses running
    /// statistics that training would update: use [`RunningStats::batch_norm`] for that.
    fn batch_norm(
        input: &Tensor, running_mean: Option<&Tensor>, running_var: Option<&Tensor>,
        weight: Option<&Tensor> = None, bias: Option<&Tensor> = None,
        training: bool = false, momentum: f64 = 0.1, eps: f64 = 1e-5
    ) -> Tensor [method] {
        let channels = [channels(input)?];
        input.float_widened(|x| {
            let running = (parameter(x, "running_mean", running_mean, &channels)?, parameter(x, "running_var", running_var, &channels)?);
            let standardised = if training {
                let would_update = momentum != 0.0 && !matches!(running, (None, None));
                ensure!(!would_update, Argument, "training cannot update borrowed statistics: pass None, or use RunningStats::batch_norm");
                let rows = centered(eps).apply(&channel_rows(x)?, None, None)?;
                rows.reshaped(&x.to_shape().with(0, channels[0]).with(1, x.shape()[0]))?.transpose(0, 1)?
            } else if let (Some(mean), Some(var)) = running {
                x.sub(along(&mean, 1, x.rank())?)?.mul(along(&var.add(eps)?.rsqrt()?, 1, x.rank())?)?
            } else {
                bail!(Argument, "running_mean and running_var are needed unless training");
            };
            affine(&standardised, 1, weight, bias)
        })
    }

    /// `input` over its `p`-norm along `dim`, or over `eps` if that is larger.
    fn normalize(input: &Tensor, p: f64 = 2.0, dim as Axes = 1, eps: f64 = 1e-12) -> Tensor [method] {
        input.widened(|x| unit_vectors(x, p, dim, eps))
    }

    /// The gradients of [`layer_norm()`] in its input, weight and bias, from the cotangent of its result.
    fn layer_norm_backward(
        grad_output: &Tensor, input: &Tensor, normalized_shape as Shape, weight: Option<&Tensor> = None, eps: f64 = 1e-5
    ) -> (Tensor, Tensor, Tensor) [] {
        crate::transform::mismatch::check("grad_output", grad_output, input)?;
        let (dtype, rows) = (input.dtype(), rows_shape(input, &normalized_shape)?);
        ensure!(dtype.is_float(), DType, "expected a floating-point tensor, got {dtype}");
        let (x, width) = (input.cast(dtype.widened())?.reshaped(&rows)?, &rows[rows.len() - 1..]);
        let weight = match parameter(&x, "weight", weight, &normalized_shape)? {
            Some(weight) => weight.reshaped(width)?,
            None => x.new_full(width, 1)?,
        };
        let [of_input, of_weight, of_bias] = centered(eps).gradients(&grad_output.cast(x.dtype())?.reshaped(&rows)?, &x, &weight)?;
        let restored = |gradient: Tensor, shape: &[Dim]| gradient.reshaped(shape)?.cast(dtype);
        Ok((restored(of_input, input.shape())?, restored(of_weight, &normalized_shape)?, restored(of_bias, &normalized_shape)?))
    }
}
