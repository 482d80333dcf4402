//! The functions that PyTorch has only in `torch.special`.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use super::primitives::{Derivative, Partial, kernels};
use super::root::gaussian;
use crate::ops::elementwise::table::{Binary, Unary, each};
use crate::ops::prelude::*;
use crate::r#where;

/// The standard normal density at 0, `1/√(2π)`.
const PEAK_DENSITY: f64 = 0.5 * FRAC_2_SQRT_PI * FRAC_1_SQRT_2;

static ERFCX: Unary = kernels!(erfcx with derivatives);
static LOG_NDTR: Unary = kernels!(log_ndtr with derivatives);
static I0E: Unary = kernels!(i0e with derivatives);
static I1: Unary = kernels!(i1 with derivatives);
static I1E: Unary = kernels!(i1e with derivatives);

static NDTR: Unary = kernels!(ndtr)
    .derivative(|t, x, _| gaussian(t, PEAK_DENSITY, -0.5, x))
    .saving(Saves::Inputs);

static NDTRI: Unary = kernels!(ndtri)
    .derivative(|t, _, y| gaussian(t, PEAK_DENSITY.recip(), 0.5, y))
    .saving(Saves::Outputs);

static ENTR: Unary = kernels!(entr)
    .derivative(|t, x, _| t.mul(crate::sub(-1, x.log()?)?))
    .saving(Saves::Inputs);

static ZETA: Binary = Binary::new("zeta", each!(|s, q| gradvet_special::zeta(s, q)))
    .left(|t, s, q, _| Partial::Zeta([1, 0]).times(t, s, q))
    .right(|t, s, q, _| Partial::Zeta([0, 1]).times(t, s, q))
    .saving(Saves::Inputs);

/// `y`, or 0 where `xlog1py` is 0 only by convention.
fn xlog1py_argument(x: &Tensor, y: &Tensor) -> Result<Tensor> {
    r#where(&x.eq(0)?.logical_and(y.le(-1)?)?, 0, y)
}

static XLOG1PY: Binary = Binary::new("xlog1py", each!(|x, y| gradvet_special::xlog1py(x, y)))
    .left(|t, x, y, _| t.mul(xlog1py_argument(x, y)?.log1p()?))
    .right(|t, x, y, _| t.mul(x.div(xlog1py_argument(x, y)?.add(1)?)?))
    .saving(Saves::Inputs);

operators! {
    namespace "special.";

    /// The scaled complementary error function, `exp(x²) · erfc(x)`.
    fn erfcx(input: &Tensor) -> Tensor [method, out] {
        ERFCX.apply(input)
    }

    /// The standard normal distribution function.
    fn ndtr(input: &Tensor) -> Tensor [method, out] {
        NDTR.apply(input)
    }

    /// The inverse of [`ndtr`], on `[0, 1]`.
    fn ndtri(input: &Tensor) -> Tensor [method, out] {
        NDTRI.apply(input)
    }

    /// The logarithm of [`ndtr`], accurate in both tails.
    fn log_ndtr(input: &Tensor) -> Tensor [method, out] {
        LOG_NDTR.apply(input)
    }

    /// `exp(-|x|) · i0(x)`. Its derivative at 0 is 0.
    fn i0e(input: &Tensor) -> Tensor [method, out] {
        I0E.apply(input)
    }

    /// The modified Bessel function of the first kind and order 1.
    fn i1(input: &Tensor) -> Tensor [method, out] {
        I1.apply(input)
    }

    /// `exp(-|x|) · i1(x)`.
    fn i1e(input: &Tensor) -> Tensor [method, out] {
        I1E.apply(input)
    }

    /// `-x · log(x)`. It is 0 at 0, and -∞ below.
    fn entr(input: &Tensor) -> Tensor [method, out] {
        ENTR.apply(input)
    }

    /// The Hurwitz zeta function, the sum of `(other + k)^-input` over `k` from 0.
    fn zeta(input as Operand, other as Operand) -> Tensor [method, out] {
        ZETA.apply(input, other)
    }

    /// `input · log(1 + other)`, and 0 where `input` is 0.
    fn xlog1py(input as Operand, other as Operand) -> Tensor [method, out] {
        XLOG1PY.apply(input, other)
    }
}
