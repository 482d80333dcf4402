//! Elementwise arithmetic, comparisons and logic.

use std::f64::consts::{LN_2, LN_10};

use super::{decompositions, float, floats};
use crate::ops::elementwise::binary::promoted;
use crate::{DType, Limit, Operand, Result, Tensor, div, pow, sub, r#where};

/// `x`, or `bound` where `x` is `beyond` it or it is NaN.
fn bounded(x: &Tensor, bound: &Tensor, beyond: &Tensor) -> Result<Tensor> {
    r#where(&beyond.logical_or(bound.isnan()?)?, bound, x)
}

fn at_least(x: &Tensor, min: &Tensor) -> Result<Tensor> {
    bounded(x, min, &x.lt(min)?)
}

fn at_most(x: &Tensor, max: &Tensor) -> Result<Tensor> {
    bounded(x, max, &x.gt(max)?)
}

/// The squares are taken of ratios to the larger side, so they neither overflow nor vanish.
fn hypotenuse([a, b]: [&Tensor; 2]) -> Result<Tensor> {
    let larger = a.abs()?.maximum(b.abs()?)?.detach()?;
    let (origin, infinite) = (larger.eq(0)?, a.isinf()?.logical_or(b.isinf()?)?);
    let special = origin.logical_or(&infinite)?;
    let ratio = |side: &Tensor| r#where(&special, 1, side)?.div(r#where(&special, 1, &larger)?);
    let length = ratio(a)?
        .square()?
        .add(ratio(b)?.square()?)?
        .sqrt()?
        .mul(r#where(&special, 0, &larger)?)?;
    r#where(&infinite, f64::INFINITY, length)
}

fn log_add_exp([a, b]: [&Tensor; 2]) -> Result<Tensor> {
    let first = a.real()?.ge(b.real()?)?;
    let (large, small) = (r#where(&first, a, b)?, r#where(&first, b, a)?);
    let equal_infinities = a.eq(b)?.logical_and(a.isinf()?)?;
    large.add(
        r#where(&equal_infinities, 0, small.sub(&large)?)?
            .exp()?
            .log1p()?,
    )
}

/// In two steps, since 2ⁿ may be out of range where the result is not.
fn times_power_of_two([x, n]: [&Tensor; 2]) -> Result<Tensor> {
    let half = n.real()?.detach()?.div(2)?.floor()?.clamp(-120, 120)?;
    x.mul(half.exp2()?)?.mul(n.sub(half)?.exp2()?)
}

fn truth(operand: Operand) -> Result<Tensor> {
    operand.into_tensor(DType::Bool)
}

fn is_infinite(x: &Tensor) -> Result<Tensor> {
    x.eq(f64::INFINITY)?.logical_or(x.eq(f64::NEG_INFINITY)?)
}

decompositions! {
    "square" => |input: &Tensor| {
        let x = input.cast(input.dtype().promote_weak(DType::I64))?;
        x.mul(&x)
    };
    "reciprocal" => |input: &Tensor| float(input, |x| div(1, x));
    "rsqrt" => |input: &Tensor| float(input, |x| div(1, x.sqrt()?));
    "exp2" => |input: &Tensor| float(input, |x| pow(2, x));
    "log2" => |input: &Tensor| float(input, |x| x.log()?.div(LN_2));
    "log10" => |input: &Tensor| float(input, |x| x.log()?.div(LN_10));
    "tan" => |input: &Tensor| float(input, |x| x.sin()?.div(x.cos()?));
    "sinh" => |input: &Tensor| float(input, |x| x.expm1()?.sub(x.neg()?.expm1()?)?.div(2));
    "cosh" => |input: &Tensor| float(input, |x| x.exp()?.add(x.neg()?.exp()?)?.div(2));
    "atanh" => |input: &Tensor| float(input, |x| x.log1p()?.sub(x.neg()?.log1p()?)?.div(2));
    "ceil" => |input: &Tensor| input.neg()?.floor()?.neg();
    "trunc" => |input: &Tensor| r#where(&input.lt(0)?, input.ceil()?, input.floor()?);
    "sign" => |input: &Tensor| r#where(&input.gt(0)?, 1, r#where(&input.lt(0)?, -1, 0)?)?.to(input.dtype());

    "lerp" => |input: Operand, end: Operand, weight: Operand| floats([input, end, weight], |[start, end, weight]| {
        start.mul(sub(1, weight)?)?.add(end.mul(weight)?)
    });
    "clamp" => |input: Operand, min: Limit, max: Limit| match (min.0, max.0) {
        (Some(min), Some(max)) => promoted([input, min, max], |[x, min, max]| at_most(&at_least(x, min)?, max)),
        (Some(min), None) => promoted([input, min], |[x, min]| at_least(x, min)),
        (None, Some(max)) => promoted([input, max], |[x, max]| at_most(x, max)),
        (None, None) => promoted([input], |[x]| Ok(x.clone())),
    };
    "hypot" => |input: Operand, other: Operand| floats([input, other], hypotenuse);
    "logaddexp" => |input: Operand, other: Operand| floats([input, other], log_add_exp);
    "ldexp" => |input: Operand, other: Operand| floats([input, other], times_power_of_two);
    "xlogy" => |input: Operand, other: Operand| floats([input, other], |[x, y]| {
        let indeterminate = x.eq(0)?.logical_and(y.le(0)?.logical_or(y.isinf()?)?)?;
        x.mul(r#where(&indeterminate, 1, y)?.log()?)
    });

    "ne" => |input: Operand, other: Operand| crate::eq(input, other)?.logical_not();
    "isnan" => |input: &Tensor| input.eq(input)?.logical_not();
    "isinf" => |input: &Tensor| match input.dtype().is_complex() {
        true => is_infinite(&input.real()?)?.logical_or(is_infinite(&input.imag()?)?),
        false => is_infinite(input),
    };
    "isfinite" => |input: &Tensor| input.mul(0)?.eq(0);
    "logical_and" => |input: Operand, other: Operand| r#where(&truth(input)?, truth(other)?, false);
    "logical_or" => |input: Operand, other: Operand| r#where(&truth(input)?, true, truth(other)?);
}
