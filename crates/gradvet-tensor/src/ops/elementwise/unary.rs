//! Elementwise functions of one tensor.

use std::f64::consts::{LN_2, LN_10};

use gradvet_kernels::{double, single};
use num_complex::Complex64;

use super::complex_math;
use super::table::{Binary, Unary, each};
use crate::ops::prelude::*;

static NEG: Unary = Unary::new("neg", each!(|x| -x))
    .single(each!(|x| -x))
    .complex(each!(|z| -z))
    .integer(each!(|n| n.wrapping_neg()))
    .derivative(|t, _, _| t.neg())
    .saving(Saves::Nothing);

static ABS: Unary = Unary::new("abs", each!(|x| x.abs()))
    .single(each!(|x| x.abs()))
    .integer(each!(|n| n.wrapping_abs()))
    .derivative(|t, x, _| super::binary::gate(t, &x.sign()?));

static SIGN: Unary = Unary::new("sign", each!(|x| f64::from(x > 0.0) - f64::from(x < 0.0)))
    .single(each!(|x| f32::from(x > 0.0) - f32::from(x < 0.0)))
    .integer(each!(|n| n.signum()))
    .boolean();

static RECIPROCAL: Unary = Unary::new("reciprocal", each!(|x| x.recip()))
    .single(each!(|x| x.recip()))
    .complex(each!(|z| complex_math::div(Complex64::ONE, z)))
    .derivative(|t, _, y| t.mul(y)?.mul(y)?.neg());

static SQUARE: Unary = Unary::new("square", each!(|x| x * x))
    .single(each!(|x| x * x))
    .complex(each!(|z| z * z))
    .integer(each!(|n| n.wrapping_mul(n)))
    .derivative(|t, x, _| t.mul(x.add(x)?));

/// `1 - x²`, without the cancellation near ±1.
static ONE_MINUS_SQUARE: Unary = Unary::new("one_minus_square", each!(|x| (1.0 - x) * (1.0 + x)))
    .complex(each!(|z| (1.0 - z) * (1.0 + z)))
    .derivative(|t, x, _| t.mul(x.mul(-2)?));

static SQRT: Unary = Unary::new("sqrt", each!(|x| x.sqrt()))
    .single(each!(|x| x.sqrt()))
    .complex(each!(|z| complex_math::sqrt(z)))
    .derivative(|t, _, y| t.div(y.add(y)?));

static RSQRT: Unary = Unary::new("rsqrt", each!(|x| x.sqrt().recip()))
    .single(each!(|x| x.sqrt().recip()))
    .complex(each!(|z| complex_math::div(
        Complex64::ONE,
        complex_math::sqrt(z)
    )))
    .derivative(|t, x, y| t.mul(y.div(x)?.mul(-0.5)?));

static EXP: Unary = Unary::new("exp", double::exp)
    .single(single::exp)
    .complex(each!(|z| complex_math::exp(z)))
    .derivative(|t, _, y| t.mul(y))
    .saving(Saves::Outputs);

static TANH: Unary = Unary::new("tanh", double::tanh)
    .single(single::tanh)
    .complex(each!(|z| complex_math::tanh(z)))
    .derivative(|t, x, _| SECH_SQUARED.apply(t, x))
    .saving(Saves::Inputs);

/// `a / cosh²(b)`. In the tails, `1 - tanh²` would have no correct digit.
static SECH_SQUARED: Binary = Binary::new("scaled_sech_squared", double::scaled_sech_squared)
    .single(single::scaled_sech_squared)
    .complex(each!(|a, z| a * complex_math::sech_squared(z)))
    .left(|t, _, x, _| SECH_SQUARED.apply(t, x))
    .right(|t, _, x, y| t.mul(y.mul(x.tanh()?.mul(-2)?)?));

pub(crate) static SIGMOID: Unary = Unary::new("sigmoid", double::sigmoid)
    .single(single::sigmoid)
    .complex(each!(|z| complex_math::sigmoid(z)))
    .derivative(|t, x, _| SECH_SQUARED.apply(t.mul(0.25)?, x.mul(0.5)?))
    .saving(Saves::Inputs);

static EXP2: Unary = Unary::new("exp2", each!(|x| x.exp2()))
    .complex(each!(|z| complex_math::exp(z * LN_2)))
    .derivative(|t, _, y| t.mul(y.mul(LN_2)?));

static EXPM1: Unary = Unary::new("expm1", each!(|x| x.exp_m1()))
    .complex(each!(|z| complex_math::expm1(z)))
    .derivative(|t, x, _| t.mul(x.exp()?));

static LOG: Unary = Unary::new("log", each!(|x| x.ln()))
    .single(each!(|x| x.ln()))
    .complex(each!(|z| z.ln()))
    .derivative(|t, x, _| t.div(x));

static LOG2: Unary = Unary::new("log2", each!(|x| x.log2()))
    .complex(each!(|z| z.ln() / LN_2))
    .derivative(|t, x, _| t.div(LN_2)?.div(x));

static LOG10: Unary = Unary::new("log10", each!(|x| x.log10()))
    .complex(each!(|z| z.ln() / LN_10))
    .derivative(|t, x, _| t.div(LN_10)?.div(x));

static LOG1P: Unary = Unary::new("log1p", each!(|x| x.ln_1p()))
    .complex(each!(|z| complex_math::log1p(z)))
    .derivative(|t, x, _| t.div(x.add(1)?));

static SIN: Unary = Unary::new("sin", each!(|x| x.sin()))
    .single(each!(|x| x.sin()))
    .complex(each!(|z| complex_math::sin(z)))
    .derivative(|t, x, _| t.mul(x.cos()?));

static COS: Unary = Unary::new("cos", each!(|x| x.cos()))
    .single(each!(|x| x.cos()))
    .complex(each!(|z| complex_math::cos(z)))
    .derivative(|t, x, _| t.mul(x.sin()?)?.neg());

static TAN: Unary = Unary::new("tan", each!(|x| x.tan()))
    .complex(each!(|z| complex_math::tan(z)))
    .derivative(|t, x, y| {
        if x.dtype().is_complex() {
            SECH_SQUARED.apply(t, x.mul(Complex64::I)?)
        } else {
            t.mul(y.square()?.add(1)?)
        }
    });

static ASIN: Unary = Unary::new("asin", each!(|x| x.asin()))
    .complex(each!(|z| complex_math::asin(z)))
    .derivative(|t, x, _| t.mul(ONE_MINUS_SQUARE.apply(x)?.rsqrt()?));

static ACOS: Unary = Unary::new("acos", each!(|x| x.acos()))
    .complex(each!(|z| complex_math::acos(z)))
    .derivative(|t, x, _| t.mul(ONE_MINUS_SQUARE.apply(x)?.rsqrt()?)?.neg());

static ATAN: Unary = Unary::new("atan", each!(|x| x.atan()))
    .complex(each!(|z| complex_math::atan(z)))
    .derivative(|t, x, _| t.div(x.square()?.add(1)?));

static SINH: Unary = Unary::new("sinh", each!(|x| x.sinh()))
    .complex(each!(|z| complex_math::sinh(z)))
    .derivative(|t, x, _| t.mul(x.cosh()?));

static COSH: Unary = Unary::new("cosh", each!(|x| x.cosh()))
    .complex(each!(|z| complex_math::cosh(z)))
    .derivative(|t, x, _| t.mul(x.sinh()?));

static ASINH: Unary = Unary::new("asinh", each!(|x| libm::asinh(x)))
    .complex(each!(|z| complex_math::asinh(z)))
    .derivative(|t, x, _| {
        if x.dtype().is_complex() {
            t.mul(x.square()?.add(1)?.rsqrt()?)
        } else {
            t.div(x.hypot(1)?)
        }
    });

static ACOSH: Unary = Unary::new("acosh", each!(|x| libm::acosh(x)))
    .complex(each!(|z| complex_math::acosh(z)))
    .derivative(|t, x, _| t.mul(x.sub(1)?.rsqrt()?.mul(x.add(1)?.rsqrt()?)?));

static ATANH: Unary = Unary::new("atanh", each!(|x| libm::atanh(x)))
    .complex(each!(|z| complex_math::atanh(z)))
    .derivative(|t, x, _| t.div(ONE_MINUS_SQUARE.apply(x)?));

static FLOOR: Unary = Unary::new("floor", each!(|x| x.floor())).integer(each!(|n| n));

static CEIL: Unary = Unary::new("ceil", each!(|x| x.ceil())).integer(each!(|n| n));

static ROUND: Unary = Unary::new("round", each!(|x| x.round_ties_even())).integer(each!(|n| n));

static TRUNC: Unary = Unary::new("trunc", each!(|x| x.trunc())).integer(each!(|n| n));

/// The largest finite value of a real float dtype.
fn largest(dtype: DType) -> f64 {
    match dtype {
        DType::F16 => half::f16::MAX.into(),
        DType::BF16 => half::bf16::MAX.into(),
        DType::F32 => f32::MAX.into(),
        _ => f64::MAX,
    }
}

operators! {
    /// The absolute value, or the modulus of a complex number. Its derivative at 0 is 0.
    fn abs(input: &Tensor) -> Tensor [method, in_place, out] aliases [absolute] {
        if input.dtype().is_complex() { input.real()?.hypot(input.imag()?) } else { ABS.apply(input) }
    }

    /// `x²`.
    fn square(input: &Tensor) -> Tensor [method, in_place, out] {
        SQUARE.apply(&input.cast(input.dtype().promote_weak(DType::I64))?)
    }

    /// `-x`.
    fn neg(input: &Tensor) -> Tensor [method, in_place, out] aliases [negative] {
        NEG.apply(input)
    }

    /// -1, 0 or 1; 0 for NaN.
    fn sign(input: &Tensor) -> Tensor [method, in_place, out] {
        SIGN.apply(input)
    }

    /// `1 / x`.
    fn reciprocal(input: &Tensor) -> Tensor [method, in_place, out] {
        RECIPROCAL.apply(input)
    }

    /// The square root.
    fn sqrt(input: &Tensor) -> Tensor [method, in_place, out] {
        SQRT.apply(input)
    }

    /// `1 / sqrt(x)`.
    fn rsqrt(input: &Tensor) -> Tensor [method, in_place, out] {
        RSQRT.apply(input)
    }

    /// `eˣ`.
    fn exp(input: &Tensor) -> Tensor [method, in_place, out] {
        EXP.apply(input)
    }

    /// `2ˣ`.
    fn exp2(input: &Tensor) -> Tensor [method, in_place, out] {
        EXP2.apply(input)
    }

    /// `eˣ - 1`, accurate near 0.
    fn expm1(input: &Tensor) -> Tensor [method, in_place, out] {
        EXPM1.apply(input)
    }

    /// The natural logarithm.
    fn log(input: &Tensor) -> Tensor [method, in_place, out] {
        LOG.apply(input)
    }

    /// The logarithm to base 2.
    fn log2(input: &Tensor) -> Tensor [method, in_place, out] {
        LOG2.apply(input)
    }

    /// The logarithm to base 10.
    fn log10(input: &Tensor) -> Tensor [method, in_place, out] {
        LOG10.apply(input)
    }

    /// `log(1 + x)`, accurate near 0.
    fn log1p(input: &Tensor) -> Tensor [method, in_place, out] {
        LOG1P.apply(input)
    }

    /// The sine.
    fn sin(input: &Tensor) -> Tensor [method, in_place, out] {
        SIN.apply(input)
    }

    /// The cosine.
    fn cos(input: &Tensor) -> Tensor [method, in_place, out] {
        COS.apply(input)
    }

    /// The tangent.
    fn tan(input: &Tensor) -> Tensor [method, in_place, out] {
        TAN.apply(input)
    }

    /// The inverse sine.
    fn asin(input: &Tensor) -> Tensor [method, in_place, out] aliases [arcsin] {
        ASIN.apply(input)
    }

    /// The inverse cosine.
    fn acos(input: &Tensor) -> Tensor [method, in_place, out] aliases [arccos] {
        ACOS.apply(input)
    }

    /// The inverse tangent.
    fn atan(input: &Tensor) -> Tensor [method, in_place, out] aliases [arctan] {
        ATAN.apply(input)
    }

    /// The hyperbolic sine.
    fn sinh(input: &Tensor) -> Tensor [method, in_place, out] {
        SINH.apply(input)
    }

    /// The hyperbolic cosine.
    fn cosh(input: &Tensor) -> Tensor [method, in_place, out] {
        COSH.apply(input)
    }

    /// The hyperbolic tangent.
    fn tanh(input: &Tensor) -> Tensor [method, in_place, out] {
        TANH.apply(input)
    }

    /// The inverse hyperbolic sine.
    fn asinh(input: &Tensor) -> Tensor [method, in_place, out] aliases [arcsinh] {
        ASINH.apply(input)
    }

    /// The inverse hyperbolic cosine.
    fn acosh(input: &Tensor) -> Tensor [method, in_place, out] aliases [arccosh] {
        ACOSH.apply(input)
    }

    /// The inverse hyperbolic tangent.
    fn atanh(input: &Tensor) -> Tensor [method, in_place, out] aliases [arctanh] {
        ATANH.apply(input)
    }

    /// Rounds down.
    fn floor(input: &Tensor) -> Tensor [method, in_place, out] {
        FLOOR.apply(input)
    }

    /// Rounds up.
    fn ceil(input: &Tensor) -> Tensor [method, in_place, out] {
        CEIL.apply(input)
    }

    /// Rounds towards zero.
    fn trunc(input: &Tensor) -> Tensor [method, in_place, out] aliases [fix] {
        TRUNC.apply(input)
    }

    /// Rounds to the nearest integer, and a half to the even one.
    fn round(input: &Tensor) -> Tensor [method, in_place, out] {
        ROUND.apply(input)
    }

    /// Rounds to `decimals` digits after the point, or if it is negative, before.
    fn round_decimals(input: &Tensor, decimals: i64) -> Tensor [method, in_place, out] overloads round {
        if decimals == 0 {
            return input.round();
        }
        let scale = 10f64.powf(decimals.unsigned_abs() as f64);
        input.float_widened(|x| {
            if decimals > 0 { x.mul(scale)?.round()?.div(scale) } else { x.div(scale)?.round()?.mul(scale) }
        })
    }

    /// Replaces NaN and the infinities; by default the latter become the dtype's finite extremes.
    fn nan_to_num(input: &Tensor, nan: f64 = 0.0, posinf: Option<f64> = None, neginf: Option<f64> = None)
        -> Tensor [method, in_place, out]
    {
        let replace = |x: &Tensor| {
            let limit = largest(x.dtype());
            x.masked_fill(&x.isnan()?, nan)?
                .masked_fill(&x.eq(f64::INFINITY)?, posinf.unwrap_or(limit))?
                .masked_fill(&x.eq(f64::NEG_INFINITY)?, neginf.unwrap_or(-limit))
        };
        match input.dtype() {
            dtype if dtype.is_complex() => crate::complex(&replace(&input.real()?)?, &replace(&input.imag()?)?),
            dtype if dtype.is_float() => replace(input),
            _ => Ok(input.clone()),
        }
    }
}
