//! Normalisation layers.

use super::reductions::average;
use super::{decompositions, float, floats, weighted};
use crate::{Axes, Dim, Operand, Result, Shape, Tensor};

/// The last `count` dimensions.
pub(super) fn trailing(count: usize) -> Axes {
    (-(count as i64)..0).collect()
}

/// Every dimension but the channels.
pub(super) fn all_but_channels(x: &Tensor) -> Axes {
    (0..x.rank() as i64).filter(|&dim| dim != 1).collect()
}

/// `x` with mean 0 and variance 1 over `dims`, and the factor that it was scaled by.
pub(super) fn standardised(x: &Tensor, dims: &Axes, eps: f64) -> Result<(Tensor, Tensor)> {
    let centred = x.sub(average(x, dims, true)?)?;
    let factor = average(&centred.square()?, dims, true)?.add(eps)?.rsqrt()?;
    Ok((centred.mul(&factor)?, factor))
}

/// `x` as `[batch, group, everything else]`.
pub(super) fn grouped(x: &Tensor, groups: Dim) -> Result<Tensor> {
    let positions: Dim = x.shape().iter().skip(2).copied().product();
    x.reshape([x.size(0)?, groups, x.size(1)? / groups * positions])
}

/// A value for each channel, shaped to broadcast against `x`.
pub(super) fn per_channel(values: Option<&Tensor>, x: &Tensor) -> Result<Option<Tensor>> {
    let shape = Shape::join(&[&[x.size(1)?], &vec![Dim::ONE; x.rank() - 2]]);
    values
        .map(|values| values.cast(x.dtype())?.reshape(shape))
        .transpose()
}

fn affine(x: Tensor, weight: Option<&Tensor>, bias: Option<&Tensor>) -> Result<Tensor> {
    let x = weighted(x, weight)?;
    bias.map_or_else(|| Ok(x.clone()), |bias| x.add(bias.cast(x.dtype())?))
}

fn channel_affine(x: Tensor, weight: Option<&Tensor>, bias: Option<&Tensor>) -> Result<Tensor> {
    let (weight, bias) = (per_channel(weight, &x)?, per_channel(bias, &x)?);
    affine(x, weight.as_ref(), bias.as_ref())
}

/// `x` over its Euclidean length along `dim`, or over `eps` if that is more.
fn direction(x: &Tensor, dim: i64, eps: f64) -> Result<Tensor> {
    let squared = x.square()?.sum(dim, true)?;
    let short = squared.detach()?.sqrt()?.lt(eps)?;
    x.mul(crate::r#where(
        &short,
        eps.recip(),
        squared.masked_fill(&short, 1)?.rsqrt()?,
    )?)
}

decompositions! {
    "layer_norm" => |input: &Tensor, normalized_shape: Shape, weight: Option<&Tensor>, bias: Option<&Tensor>, eps: f64| {
        float(input, |x| affine(standardised(x, &trailing(normalized_shape.len()), eps)?.0, weight, bias))
    };
    "rms_norm" => |input: &Tensor, normalized_shape: Shape, weight: Option<&Tensor>, eps: Option<f64>| float(input, |x| {
        let eps = eps.unwrap_or(if x.dtype() == crate::DType::F64 { f64::EPSILON } else { f32::EPSILON.into() });
        weighted(x.div(average(&x.square()?, &trailing(normalized_shape.len()), true)?.add(eps)?.sqrt()?)?, weight)
    });
    "group_norm" => |input: &Tensor, num_groups: Dim, weight: Option<&Tensor>, bias: Option<&Tensor>, eps: f64| float(input, |x| {
        let (normal, _) = standardised(&grouped(x, num_groups)?, &trailing(1), eps)?;
        channel_affine(normal.reshape(x.shape())?, weight, bias)
    });
    "batch_norm" => |
        input: &Tensor, running_mean: Option<&Tensor>, running_var: Option<&Tensor>,
        weight: Option<&Tensor>, bias: Option<&Tensor>, training: bool, eps: f64
    | float(input, |x| {
        let normal = match (training, per_channel(running_mean, x)?, per_channel(running_var, x)?) {
            (false, Some(mean), Some(variance)) => x.sub(mean)?.div(variance.add(eps)?.sqrt()?)?,
            _ => standardised(x, &all_but_channels(x), eps)?.0,
        };
        channel_affine(normal, weight, bias)
    });
    "cosine_similarity" => |x1: Operand, x2: Operand, dim: i64, eps: f64| floats([x1, x2], |[a, b]| {
        let shape = crate::types::shape::broadcast(a.shape(), b.shape())?;
        direction(&a.expand(&shape)?, dim, eps)?.mul(direction(&b.expand(&shape)?, dim, eps)?)?.sum(dim, false)
    });
}
