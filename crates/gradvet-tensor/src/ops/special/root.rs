//! The special functions that PyTorch has at its top level.

use std::f64::consts::FRAC_2_SQRT_PI;

use super::primitives::{
    ComplexSinc, Derivative, Mvlgamma, Partial, Polygamma, bind_real, kernels,
};
use crate::ops::elementwise::table::{Binary, Unary, each};
use crate::ops::prelude::*;
use crate::r#where;

/// `t · scale · exp(rate · x²)`.
pub(super) fn gaussian(t: &Tensor, scale: f64, rate: f64, x: &Tensor) -> Result<Tensor> {
    t.mul(x.mul(rate)?.mul(x)?.exp()?.mul(scale)?)
}

static ERF: Unary = kernels!(erf)
    .derivative(|t, x, _| gaussian(t, FRAC_2_SQRT_PI, -1.0, x))
    .saving(Saves::Inputs);

static ERFC: Unary = kernels!(erfc)
    .derivative(|t, x, _| gaussian(t, -FRAC_2_SQRT_PI, -1.0, x))
    .saving(Saves::Inputs);

static ERFINV: Unary = kernels!(erfinv)
    .derivative(|t, _, y| gaussian(t, FRAC_2_SQRT_PI.recip(), 1.0, y))
    .saving(Saves::Outputs);

static LGAMMA: Unary = kernels!(lgamma)
    .derivative(|t, x, _| t.mul(x.digamma()?))
    .saving(Saves::Inputs);

static DIGAMMA: Unary = kernels!(digamma)
    .derivative(|t, x, _| t.mul(x.polygamma(1)?))
    .saving(Saves::Inputs);

static LOGIT: Unary = kernels!(logit)
    .derivative(|t, x, _| t.div(x.mul(crate::sub(1, x)?)?))
    .saving(Saves::Inputs);

static SINC: Unary = kernels!(sinc with derivatives);

static I0: Unary = kernels!(i0)
    .derivative(|t, x, _| t.mul(x.i1()?))
    .saving(Saves::Inputs);

static IGAMMA: Binary = Binary::new("igamma", each!(|a, x| gradvet_special::igamma(a, x)))
    .left(|t, a, x, _| Partial::Igamma([1, 0]).times(t, a, x))
    .right(|t, a, x, _| Partial::Igamma([0, 1]).times(t, a, x))
    .saving(Saves::Inputs);

static IGAMMAC: Binary = Binary::new("igammac", each!(|a, x| gradvet_special::igammac(a, x)))
    .left(|t, a, x, _| Partial::Igamma([1, 0]).times(t, a, x)?.neg())
    .right(|t, a, x, _| Partial::Igamma([0, 1]).times(t, a, x)?.neg())
    .saving(Saves::Inputs);

/// logit after clamping. It works in `f64`, since rounding `1 - eps` to `f32` would change `eps`.
fn clamped_logit(input: &Tensor, eps: f64) -> Result<Tensor> {
    let dtype = input.dtype();
    ensure!(!dtype.is_complex(), DType, "not defined for dtype {dtype}");
    let x = input.cast(DType::F64)?;
    let below_top = r#where(&x.gt(1.0 - eps)?, 1.0 - eps, &x)?;
    LOGIT
        .apply(&r#where(&x.lt(eps)?, eps, below_top)?)?
        .cast(dtype.or_float())
}

operators! {
    /// The error function, `2/√π ∫₀ˣ exp(-t²) dt`.
    fn erf(input: &Tensor) -> Tensor [method, in_place, out] {
        ERF.apply(input)
    }

    /// The complementary error function, `1 - erf(x)`.
    fn erfc(input: &Tensor) -> Tensor [method, in_place, out] {
        ERFC.apply(input)
    }

    /// The inverse of the error function, on `[-1, 1]`.
    fn erfinv(input: &Tensor) -> Tensor [method, in_place, out] {
        ERFINV.apply(input)
    }

    /// `log |Γ(x)|`.
    fn lgamma(input: &Tensor) -> Tensor [method, in_place, out] {
        LGAMMA.apply(input)
    }

    /// The derivative of [`lgamma`].
    fn digamma(input: &Tensor) -> Tensor [method, in_place, out] {
        DIGAMMA.apply(input)
    }

    /// The `n`-th derivative of [`digamma`], for any `n` from 0.
    fn polygamma(n: i64, input: &Tensor) -> Tensor [method, in_place, out] {
        ensure!(n >= 0, Argument, "the order n must be at least 0, got {n}");
        bind_real(Polygamma { n }, input)
    }

    /// The logarithm of the multivariate gamma function of dimension `p`, for `x > (p - 1) / 2`.
    fn mvlgamma(input: &Tensor, p: i64) -> Tensor [method, in_place, out] {
        ensure!(p >= 1, Argument, "the dimension p must be at least 1, got {p}");
        bind_real(Mvlgamma { p }, input)
    }

    /// The regularised lower incomplete gamma function `P(input, other)`.
    fn igamma(input as Operand, other as Operand) -> Tensor [method, in_place, out] {
        IGAMMA.apply(input, other)
    }

    /// The regularised upper incomplete gamma function, `1 - P(input, other)`.
    fn igammac(input as Operand, other as Operand) -> Tensor [method, in_place, out] {
        IGAMMAC.apply(input, other)
    }

    /// `log(x / (1 - x))`. With an `eps`, `x` is first clamped to `[eps, 1 - eps]`.
    fn logit(input: &Tensor, eps as Option<f64> = None) -> Tensor [method, in_place, out] {
        match eps {
            None => LOGIT.apply(input),
            Some(eps) => clamped_logit(input, eps),
        }
    }

    /// `sin(πx) / (πx)`, and 1 at 0. It takes complex numbers too.
    fn sinc(input: &Tensor) -> Tensor [method, in_place, out] {
        if input.dtype().is_complex() {
            bind(ComplexSinc { order: 0 }, &[input])
        } else {
            SINC.apply(input)
        }
    }

    /// The modified Bessel function of the first kind and order 0.
    fn i0(input: &Tensor) -> Tensor [method, in_place, out] {
        I0.apply(input)
    }
}
