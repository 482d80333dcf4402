//! Reductions.

use super::{decompositions, float};
use crate::{Axes, DType, Dim, Result, Shape, Tensor, cat, sub, r#where};

/// The number of elements that each result of a reduction over `dim` comes from.
pub(super) fn count(x: &Tensor, dim: &Axes) -> Result<Dim> {
    Ok(dim
        .resolve_reduced(x.rank())?
        .iter()
        .map(|&axis| x.shape()[axis])
        .product())
}

pub(super) fn average(x: &Tensor, dim: &Axes, keepdim: bool) -> Result<Tensor> {
    x.sum(dim, keepdim)?.div(count(x, dim)?)
}

fn squared_magnitude(x: &Tensor) -> Result<Tensor> {
    x.mul(x.conj()?)?.real()
}

/// The corrected two-pass formula of Chan, Golub and LeVeque: the second term takes out the
/// rounding of the mean.
fn variance(x: &Tensor, dim: &Axes, correction: f64, keepdim: bool) -> Result<Tensor> {
    let (deviations, count) = (x.sub(average(x, dim, true)?)?, count(x, dim)?);
    let drift = squared_magnitude(&deviations.sum(dim, keepdim)?)?.div(count.max(1))?;
    let total = squared_magnitude(&deviations)?
        .sum(dim, keepdim)?
        .sub(drift)?
        .clamp(0, None)?;
    total.div(
        Tensor::constant(count, DType::F64)?
            .sub(correction)?
            .clamp(0, None)?
            .cast(total.dtype())?,
    )
}

/// A map that reverses the order of every dtype, and is its own inverse.
fn reversed(x: &Tensor) -> Result<Tensor> {
    match x.dtype() {
        DType::Bool => x.logical_not(),
        dtype if dtype.is_integer() => sub(-1, x),
        _ => x.neg(),
    }
}

/// Reduces over one dimension or all. `reduce` gets them as the last dimension, and drops it.
fn along_last(
    x: &Tensor,
    dim: Option<i64>,
    keepdim: bool,
    reduce: impl FnOnce(&Tensor) -> Result<Tensor>,
) -> Result<Tensor> {
    match dim {
        Some(dim) if x.rank() > 0 => {
            let result = reduce(&x.movedim(dim, -1)?)?;
            if keepdim {
                result.unsqueeze(dim)
            } else {
                Ok(result)
            }
        }
        _ => reduce(&x.flatten(0, -1)?)?
            .reshaped(&vec![Dim::ONE; if keepdim { x.rank() } else { 0 }]),
    }
}

/// The first position of the largest element, or of a NaN.
fn first_largest(x: &Tensor) -> Result<Tensor> {
    let (x, length) = (x.detach()?, x.size(-1)?);
    let is_largest = x.eq(x.amax(-1, true)?)?.logical_or(x.isnan()?)?;
    r#where(&is_largest, x.new_iota(length)?, length)?.amin(-1, false)
}

/// The end of the running product. The leading 1 makes an empty product 1.
fn last_running_product(x: &Tensor) -> Result<Tensor> {
    let ones = x.new_full(&Shape::of(x.shape()).with(x.rank() - 1, 1), 1)?;
    cat(&[ones, x.clone()], -1)?.cumprod(-1)?.select(-1, -1)
}

decompositions! {
    "mean" => |input: &Tensor, dim: Axes, keepdim: bool| float(input, |x| average(x, &dim, keepdim));
    "var" => |input: &Tensor, dim: Axes, correction: f64, keepdim: bool| {
        variance(&input.cast(input.dtype().widened())?, &dim, correction, keepdim)?.cast(input.dtype().to_real())
    };
    // In double precision, since the variance may be out of range where its root is not.
    "std" => |input: &Tensor, dim: Axes, correction: f64, keepdim: bool| {
        let variance = variance(&input.cast(input.dtype().promote(DType::F64))?, &dim, correction, keepdim)?;
        let flat = variance.eq(0)?;
        r#where(&flat, 0, r#where(&flat, 1, variance)?.sqrt()?)?.cast(input.dtype().to_real())
    };
    "prod" => |input: &Tensor, dim: Option<i64>, keepdim: bool| along_last(input, dim, keepdim, last_running_product);
    "amin" => |input: &Tensor, dim: Axes, keepdim: bool| reversed(&reversed(input)?.amax(dim, keepdim)?);
    "argmax" => |input: &Tensor, dim: Option<i64>, keepdim: bool| along_last(input, dim, keepdim, first_largest);
    "argmin" => |input: &Tensor, dim: Option<i64>, keepdim: bool| reversed(input)?.argmax(dim, keepdim);
    "all" => |input: &Tensor, dim: Axes, keepdim: bool| {
        let holds = input.to(DType::Bool)?.sum(&dim, keepdim)?.eq(count(input, &dim)?)?;
        if input.dtype() == DType::U8 { holds.to(DType::U8) } else { Ok(holds) }
    };
    "dot" => |input: &Tensor, other: &Tensor| input.widened(|x| x.mul(other.cast(x.dtype())?)?.sum_all());
}
