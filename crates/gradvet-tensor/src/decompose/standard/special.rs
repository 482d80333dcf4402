//! Special functions that follow from others without loss of accuracy.

use std::f64::consts::{FRAC_1_SQRT_2, PI};

use super::activations::normal_cdf;
use super::{decompositions, float, floats};
use crate::{DType, Operand, Result, Tensor, sub, r#where};

/// Below this `|πx|`, the derivative of `sin(πx) / πx` cancels, and the series is used.
const SINC_SERIES_REACH: f64 = 0.5;
/// With this many terms, the series is exact in `f64` within its reach.
const SINC_SERIES_TERMS: u32 = 8;

fn sinc(x: &Tensor) -> Result<Tensor> {
    let angle = x.mul(PI)?;
    let near = angle.abs()?.lt(SINC_SERIES_REACH)?;
    let (squared, far) = (
        r#where(&near, &angle, 0)?.square()?,
        r#where(&near, 1, &angle)?,
    );
    let horner =
        |tail: Tensor, k: u32| sub(1, squared.mul(tail)?.div(f64::from(2 * k * (2 * k + 1)))?);
    let series = (1..SINC_SERIES_TERMS)
        .rev()
        .try_fold(Tensor::constant(1, x.dtype())?, horner)?;
    r#where(&near, series, far.sin()?.div(&far)?)
}

/// In the left tail Φ underflows, so its Gaussian factor is taken out.
fn log_normal_cdf(x: &Tensor) -> Result<Tensor> {
    let in_tail = x.lt(-1)?;
    let (tail, rest) = (
        r#where(&in_tail, x, 0)?.mul(-FRAC_1_SQRT_2)?,
        r#where(&in_tail, 0, x)?,
    );
    r#where(
        &in_tail,
        tail.erfcx()?.div(2)?.log()?.sub(tail.square()?)?,
        normal_cdf(&rest.neg()?)?.neg()?.log1p()?,
    )
}

/// `scaled · e^|x|`, in two steps, since `e^|x|` overflows before the product does.
fn unscaled(scaled: Tensor, x: &Tensor) -> Result<Tensor> {
    let root = x.abs()?.div(2)?.exp()?;
    scaled.mul(&root)?.mul(root)
}

decompositions! {
    "sinc" => |input: &Tensor| float(input, sinc);
    "i0" => |input: &Tensor| float(input, |x| unscaled(x.i0e()?, x));
    // `1 - eps` need not differ from 1 in the input's dtype.
    "logit" => |input: &Tensor, eps: Option<f64>| {
        let mut x = input.cast(DType::F64)?;
        if let Some(eps) = eps {
            x = r#where(&x.lt(eps)?, eps, x.clamp(None, 1.0 - eps)?)?;
        }
        x.div(sub(1, &x)?)?.log()?.cast(input.dtype().or_float())
    };
    "mvlgamma" => |input: &Tensor, p: i64| float(input, |x| {
        let steps = x.new_iota(p.into())?.to(x.dtype())?.div(2)?;
        x.unsqueeze(-1)?.sub(steps)?.lgamma()?.sum(-1, false)?.add(p as f64 * (p - 1) as f64 / 4.0 * PI.ln())
    });
    "special.i1" => |input: &Tensor| float(input, |x| unscaled(x.i1e()?, x));
    "special.ndtr" => |input: &Tensor| float(input, normal_cdf);
    "special.log_ndtr" => |input: &Tensor| float(input, log_normal_cdf);
    "special.entr" => |input: &Tensor| float(input, |x| {
        let inside = x.mul(r#where(&x.le(0)?, 1, x)?.log()?)?.neg()?;
        r#where(&x.lt(0)?, f64::NEG_INFINITY, inside)
    });
    "special.xlog1py" => |input: Operand, other: Operand| floats([input, other], |[x, y]| {
        let indeterminate = x.eq(0)?.logical_and(y.le(-1)?.logical_or(y.isinf()?)?)?;
        x.mul(r#where(&indeterminate, 0, y)?.log1p()?)
    });
}
