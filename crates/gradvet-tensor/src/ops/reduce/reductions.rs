//! Reductions. `dim` is one dimension, a list, or `..` for all; `keepdim` keeps them at size 1.

use std::cmp::Ordering::{self, Greater, Less};

use super::folds::{ArgExtreme, Fold, reduced_shape, sum_over};
use crate::ops::elementwise::binary::one_where;
use crate::ops::prelude::*;
use crate::types::shape::Positions;

fn count(input: &Tensor, axes: &[usize]) -> Dim {
    axes.iter().map(|&axis| input.shape()[axis]).product()
}

fn require_fractional(input: &Tensor) -> Result<()> {
    let dtype = input.dtype();
    ensure!(
        dtype.is_differentiable(),
        DType,
        "expected a floating-point or complex tensor, got {dtype}"
    );
    Ok(())
}

/// The axes that `dim` names, if an extreme exists along them.
fn ordered_axes(input: &Tensor, dim: &Axes) -> Result<Positions> {
    let (axes, dtype) = (dim.resolve_reduced(input.rank())?, input.dtype());
    ensure!(
        !dtype.is_complex(),
        DType,
        "numbers of dtype {dtype} have no order"
    );
    for &axis in &axes {
        ensure!(
            !input.shape()[axis].guard_eq(0),
            Shape,
            "dim {axis} of shape {:?} is empty, so it has no extreme",
            input.shape()
        );
    }
    Ok(axes)
}

fn extreme(order: Ordering, input: &Tensor, dim: &Axes, keepdim: bool) -> Result<Tensor> {
    Fold::Extreme(order).over(input, ordered_axes(input, dim)?, keepdim)
}

/// Runs `reduce` along one axis: that of `dim`, or of the flattened input.
fn along_one(
    input: &Tensor,
    dim: Option<i64>,
    keepdim: bool,
    reduce: &dyn Fn(&Tensor, usize) -> Result<Tensor>,
) -> Result<Tensor> {
    let axes = dim
        .into_iter()
        .collect::<Axes>()
        .resolve_reduced(input.rank())?;
    let result = match axes[..] {
        [axis] => reduce(input, axis)?,
        _ => reduce(&input.flatten(0, -1)?, 0)?,
    };
    result.reshaped(&reduced_shape(input.shape(), &axes, keepdim))
}

fn arg_extreme(order: Ordering, input: &Tensor, dim: Option<i64>, keepdim: bool) -> Result<Tensor> {
    ordered_axes(input, &dim.into_iter().collect())?;
    along_one(input, dim, keepdim, &|x, axis| {
        bind(ArgExtreme { order, axis }, &[x])
    })
}

fn extreme_with_index(
    order: Ordering,
    input: &Tensor,
    dim: i64,
    keepdim: bool,
) -> Result<(Tensor, Tensor)> {
    let indices = arg_extreme(order, input, Some(dim), true)?;
    let shape = reduced_shape(input.shape(), &[input.axis(dim)?], keepdim);
    Ok((
        input.gather(dim, &indices)?.reshaped(&shape)?,
        indices.reshaped(&shape)?,
    ))
}

/// The variance, in the real dtype that goes with `input`'s.
fn variance(input: &Tensor, dim: &Axes, correction: f64, keepdim: bool) -> Result<Tensor> {
    let axes = dim.resolve_reduced(input.rank())?;
    let deviations = input.sub(input.mean(dim, true)?)?;
    let mut squares = deviations.real()?.square()?;
    if input.dtype().is_complex() {
        squares = squares.add(deviations.imag()?.square()?)?;
    }
    let freedom = Tensor::constant(count(input, &axes), DType::F64)?
        .sub(correction)?
        .relu()?;
    sum_over(&squares, axes, keepdim)?.div(freedom.cast(squares.dtype())?)
}

/// `any` and `all` give `u8` for `u8`, as in PyTorch.
fn truth_dtype(input: &Tensor) -> DType {
    if input.dtype() == DType::U8 {
        DType::U8
    } else {
        DType::Bool
    }
}

impl Tensor {
    /// The sum of all elements.
    pub fn sum_all(&self) -> Result<Self> {
        self.sum(.., false)
    }

    /// The mean of all elements.
    pub fn mean_all(&self) -> Result<Self> {
        self.mean(.., false)
    }
}

operators! {
    /// The sum. Integers and `bool` give `i64`.
    fn sum(input: &Tensor, dim as Axes = None, keepdim: bool = false) -> Tensor [method, out] {
        sum_over(&input.cast(input.dtype().or_i64())?, dim.resolve_reduced(input.rank())?, keepdim)
    }

    /// The mean.
    fn mean(input: &Tensor, dim as Axes = None, keepdim: bool = false) -> Tensor [method, out] {
        require_fractional(input)?;
        let count = count(input, &dim.resolve_reduced(input.rank())?);
        input.widened(|x| x.sum(dim, keepdim)?.div(count))
    }

    /// The product along `dim`, or of all elements. Integers and `bool` give `i64`.
    fn prod(input: &Tensor, dim as Option<i64> = None, keepdim: bool = false) -> Tensor [method, out] {
        let product = |x: &Tensor, axis| Fold::Product.over(x, [axis][..].into(), keepdim);
        input.cast(input.dtype().or_i64())?.widened(|x| along_one(x, dim, keepdim, &product))
    }

    /// The largest element. Elements that tie share the gradient equally.
    fn amax(input: &Tensor, dim as Axes = None, keepdim: bool = false) -> Tensor [method, out] {
        extreme(Greater, input, &dim, keepdim)
    }

    /// The smallest element. Elements that tie share the gradient equally.
    fn amin(input: &Tensor, dim as Axes = None, keepdim: bool = false) -> Tensor [method, out] {
        extreme(Less, input, &dim, keepdim)
    }

    /// The largest of all elements.
    fn max(input: &Tensor) -> Tensor [method] {
        input.amax(.., false)
    }

    /// The smallest of all elements.
    fn min(input: &Tensor) -> Tensor [method] {
        input.amin(.., false)
    }

    /// The largest elements along `dim`, and their first positions, which get the gradient.
    fn max_dim(input: &Tensor, dim: i64, keepdim: bool = false) -> (Tensor, Tensor) [method] overloads max {
        extreme_with_index(Greater, input, dim, keepdim)
    }

    /// The smallest elements along `dim`, and their first positions, which get the gradient.
    fn min_dim(input: &Tensor, dim: i64, keepdim: bool = false) -> (Tensor, Tensor) [method] overloads min {
        extreme_with_index(Less, input, dim, keepdim)
    }

    /// The first position of the largest element along `dim`, or in the flattened input.
    fn argmax(input: &Tensor, dim as Option<i64> = None, keepdim: bool = false) -> Tensor [method, out] {
        arg_extreme(Greater, input, dim, keepdim)
    }

    /// The first position of the smallest element along `dim`, or in the flattened input.
    fn argmin(input: &Tensor, dim as Option<i64> = None, keepdim: bool = false) -> Tensor [method, out] {
        arg_extreme(Less, input, dim, keepdim)
    }

    /// The sum of squared deviations from the mean, over the count minus `correction`.
    fn var(input: &Tensor, dim as Axes = None, correction: f64 = 1.0, keepdim: bool = false) -> Tensor [method, out] {
        require_fractional(input)?;
        variance(&input.cast(input.dtype().widened())?, &dim, correction, keepdim)?.cast(input.dtype().to_real())
    }

    /// The square root of [`var`]. Where that is 0, so is the gradient.
    fn std(input: &Tensor, dim as Axes = None, correction: f64 = 1.0, keepdim: bool = false) -> Tensor [method, out] {
        require_fractional(input)?;
        // In a narrow dtype the variance may be out of range where its root is not.
        let variance = variance(&input.cast(input.dtype().promote(DType::F64))?, &dim, correction, keepdim)?;
        let constant = variance.eq(0)?;
        one_where(&constant, &variance)?.sqrt()?.masked_fill(&constant, 0)?.cast(input.dtype().to_real())
    }

    /// `log(sum(exp(input)))`, without overflow.
    fn logsumexp(input: &Tensor, dim as Axes = None, keepdim: bool = false) -> Tensor [method, out] {
        let axes = dim.resolve_reduced(input.rank())?;
        input.cast(input.dtype().or_float())?.widened(|x| {
            if count(x, &axes).guard_eq(0) {
                return x.sum(&dim, keepdim)?.log();
            }
            // The result does not depend on the shift, so no derivative need pass through it.
            let largest = x.detach()?.real()?.amax(&dim, true)?;
            let shift = largest.masked_fill(&largest.isinf()?, 0)?;
            let result = x.sub(&shift)?.exp()?.sum(&dim, true)?.log()?.add(shift)?;
            result.reshaped(&reduced_shape(x.shape(), &axes, keepdim))
        })
    }

    /// Whether any element is other than zero.
    fn any(input: &Tensor, dim as Axes = None, keepdim: bool = false) -> Tensor [method, out] {
        input.cast(DType::Bool)?.sum(dim, keepdim)?.ne(0)?.cast(truth_dtype(input))
    }

    /// Whether every element is other than zero.
    fn all(input: &Tensor, dim as Axes = None, keepdim: bool = false) -> Tensor [method, out] {
        input.logical_not()?.sum(dim, keepdim)?.eq(0)?.cast(truth_dtype(input))
    }
}
