//! Norms and cross products of vectors.

use super::matrix::widen;
use crate::ops::elementwise::binary::one_where;
use crate::ops::prelude::*;
use crate::ops::reduce::folds::reduced_shape;

/// `|x|ᵖ`. An even power is a polynomial. Any other has derivatives of zero at zero.
fn absolute_power(x: &Tensor, p: f64) -> Result<Tensor> {
    if p > 0.0 && p % 2.0 == 0.0 {
        let square = if x.dtype().is_complex() {
            x.real()?.square()?.add(x.imag()?.square()?)?
        } else {
            x.square()?
        };
        return if p == 2.0 {
            Ok(square)
        } else {
            square.pow(p / 2.0)
        };
    }
    let zero = x.eq(0)?;
    one_where(&zero, x)?.abs()?.pow(p)?.masked_fill(&zero, 0)
}

/// `(Σ |x|ᵖ)^(1/p)`, keeping `dim`. Where it is zero, so are its derivatives.
fn power_norm(x: &Tensor, p: f64, dim: &Axes) -> Result<Tensor> {
    // Any constant scale gives the same function. This one keeps the powers in range.
    let sizes = x.detach()?.abs()?;
    let dominant = if p > 0.0 {
        sizes.amax(dim, true)?
    } else {
        sizes.amin(dim, true)?
    };
    let zero = dominant.eq(0)?;
    let scale = one_where(&zero.logical_or(dominant.isinf()?)?, &dominant)?;
    // A power of two rounds nothing, so that the norm of [5, 12] is exactly 13.
    let scale = if p == 2.0 {
        scale
            .log2()?
            .trunc()?
            .sub(scale.gt(1)?.cast(scale.dtype())?)?
            .exp2()?
    } else {
        scale
    };
    let total = absolute_power(&one_where(&zero, &x.div(&scale)?)?, p)?.sum(dim, true)?;
    (if p == 2.0 {
        total.sqrt()?
    } else {
        total.pow(p.recip())?
    })
    .mul(scale)?
    .masked_fill(&zero, 0)
}

operators! {
    namespace "linalg.";

    /// `(Σ |x|^ord)^(1/ord)`, without overflow. An `ord` of ±∞ gives the largest or the smallest
    /// magnitude, and 0 counts the elements that are not zero. Where a norm is zero, so is its gradient.
    fn vector_norm(input: &Tensor, ord: f64 = 2.0, dim as Axes = None, keepdim: bool = false) -> Tensor [out] {
        let (dtype, axes) = (input.dtype(), dim.resolve_reduced(input.rank())?);
        ensure!(dtype.is_differentiable(), DType, "expected a floating-point or complex tensor, got {dtype}");
        let (x, is_empty) = (widen(input)?, || axes.iter().any(|&axis| input.shape()[axis].guard_eq(0)));
        let norm = match ord {
            0.0 => x.ne(0)?.sum(&dim, true)?,
            f64::INFINITY => x.abs()?.amax(&dim, true)?,
            f64::NEG_INFINITY => x.abs()?.amin(&dim, true)?,
            _ if ord == 1.0 || (ord > 0.0 && is_empty()) => x.abs()?.sum(&dim, true)?,
            _ => power_norm(&x, ord, &dim)?,
        };
        norm.cast(dtype.to_real())?.reshaped(&reduced_shape(input.shape(), &axes, keepdim))
    }

    /// The cross product of vectors of length 3 along `dim`. The other dimensions broadcast.
    fn cross(input: &Tensor, other: &Tensor, dim: i64 = -1) -> Tensor [method, out] {
        let (dtype, shapes) = (input.dtype(), [input.shape(), other.shape()]);
        ensure!(dtype.is_differentiable(), DType, "expected a floating-point or complex tensor, got {dtype}");
        ensure!(dtype == other.dtype(), DType, "expected tensors of one dtype, got {dtype} and {}", other.dtype());
        let fits = input.rank() == other.rank() && input.size(dim)?.guard_eq(3) && other.size(dim)?.guard_eq(3);
        ensure!(fits, Shape, "expected tensors of one rank with size 3 in dim {dim}, got shapes {shapes:?}");
        input.widened(|a| {
            let b = widen(other)?;
            a.mul(b.roll(-1, dim)?)?.sub(a.roll(-1, dim)?.mul(b)?)?.roll(-1, dim)
        })
    }
}
