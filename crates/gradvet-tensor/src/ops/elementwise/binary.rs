//! Elementwise arithmetic on two or three operands, which broadcast and promote.

use std::f64::consts::LN_2;

use super::complex_math;
use super::table::{Binary, each};
use crate::ops::prelude::*;
use crate::primitive::pointwise::Pointwise;
use crate::{Limit, r#where};

static ADD: Binary = Binary::new("add", each!(|a, b| a + b))
    .single(each!(|a, b| a + b))
    .complex(each!(|a, b| a + b))
    .integer(each!(|a, b| a.wrapping_add(b)))
    .boolean()
    .left(|t, _, _, _| Ok(t.clone()))
    .right(|t, _, _, _| Ok(t.clone()))
    .saving(Saves::Nothing);

static SUB: Binary = Binary::new("sub", each!(|a, b| a - b))
    .single(each!(|a, b| a - b))
    .complex(each!(|a, b| a - b))
    .integer(each!(|a, b| a.wrapping_sub(b)))
    .left(|t, _, _, _| Ok(t.clone()))
    .right(|t, _, _, _| t.neg())
    .saving(Saves::Nothing);

static MUL: Binary = Binary::new("mul", each!(|a, b| a * b))
    .single(each!(|a, b| a * b))
    .complex(each!(|a, b| a * b))
    .integer(each!(|a, b| a.wrapping_mul(b)))
    .boolean()
    .left(|t, _, b, _| t.mul(b))
    .right(|t, a, _, _| t.mul(a));

static DIV: Binary = Binary::new("div", each!(|a, b| a / b))
    .single(each!(|a, b| a / b))
    .complex(each!(|a, b| complex_math::div(a, b)))
    .left(|t, _, b, _| t.div(b))
    .right(|t, _, b, y| t.mul(y.div(b)?)?.neg());

static GATE: Binary = Binary::new("gate", each!(|a, b| if b == 0.0 { 0.0 } else { a * b }))
    .single(each!(|a, b| if b == 0.0 { 0.0 } else { a * b }))
    .left(|t, _, weight, _| gate(t, weight));

/// `t · weight` for a piecewise constant weight. Where that is 0, so is the result, even if `t` is
/// not finite: a branch that was not taken cannot spoil a derivative.
pub(crate) fn gate(t: &Tensor, weight: &Tensor) -> Result<Tensor> {
    GATE.apply(t, weight)
}

static POW: Binary = Binary::new("pow", each!(|a, b| a.powf(b)))
    .complex(each!(|a, b| complex_math::pow(a, b)))
    .integer(each!(|a, b| integer_power(a, b)))
    // 0⁰ is 1 for every base near 0, so the formula's 0 · ∞ stands for 0.
    .left(|t, a, b, _| {
        t.mul(b.mul(one_where(&a.eq(0)?.logical_and(b.eq(0)?)?, a)?.pow(b.sub(1)?)?)?)
    })
    .right(|t, a, _, y| t.mul(y.mul(one_where(&a.eq(0)?, a)?.log()?)?));

fn integer_power(base: i64, exponent: i64) -> i64 {
    if exponent < 0 && base.unsigned_abs() != 1 {
        return 0;
    }
    let digits = (0..u64::BITS)
        .rev()
        .map(|digit| exponent.unsigned_abs() >> digit & 1 == 1);
    digits.fold(1, |power: i64, set| {
        power
            .wrapping_mul(power)
            .wrapping_mul(if set { base } else { 1 })
    })
}

/// `x` with 1 where `mask` holds, to keep a singular point out of a formula and its derivatives.
pub(crate) fn one_where(mask: &Tensor, x: &Tensor) -> Result<Tensor> {
    r#where(mask, 1, x)
}

/// The remainder with the sign of the divisor, and the quotient that goes with it.
fn floored(a: f64, b: f64) -> (f64, f64) {
    let truncated = a % b;
    let quotient = ((a - truncated) / b).round();
    if b == 0.0 {
        (a / b, truncated)
    } else if truncated != 0.0 && (truncated < 0.0) != (b < 0.0) {
        (quotient - 1.0, truncated + b)
    } else {
        (quotient.copysign(a / b), truncated)
    }
}

fn floored_integers(a: i64, b: i64) -> (i64, i64) {
    let (quotient, truncated) = (a.wrapping_div(b), a.wrapping_rem(b));
    if truncated != 0 && (truncated < 0) != (b < 0) {
        (quotient - 1, truncated + b)
    } else {
        (quotient, truncated)
    }
}

/// The derivative of a remainder `y` in its divisor: minus the whole quotient.
fn remainder_in_divisor(t: &Tensor, a: &Tensor, b: &Tensor, y: &Tensor) -> Result<Tensor> {
    t.mul(y.sub(a)?.div(b)?.round()?)
}

static REMAINDER: Binary = Binary::new("remainder", each!(|a, b| floored(a, b).1))
    .integer(each!(|a, b| floored_integers(a, b).1))
    .left(|t, _, _, _| Ok(t.clone()))
    .right(remainder_in_divisor);

static FMOD: Binary = Binary::new("fmod", each!(|a, b| a % b))
    .integer(each!(|a, b| a.wrapping_rem(b)))
    .left(|t, _, _, _| Ok(t.clone()))
    .right(remainder_in_divisor);

static FLOOR_DIVIDE: Binary = Binary::new("floor_divide", each!(|a, b| floored(a, b).0))
    .integer(each!(|a, b| floored_integers(a, b).0));

static TRUNC_DIVIDE: Binary = Binary::new("trunc_divide", each!(|a, b| (a / b).trunc()))
    .single(each!(|a, b| (a / b).trunc()))
    .integer(each!(|a, b| a.wrapping_div(b)));

/// The identity on integers, which fails at a zero.
#[derive(Debug)]
struct Divisor;

impl Pointwise for Divisor {
    fn name(&self) -> &str {
        "check_divisor"
    }

    fn eval(&self, inputs: &[&Tensor]) -> Result<Tensor> {
        ensure!(
            !inputs[0].to_vec::<i64>()?.contains(&0),
            Argument,
            "integer division by zero"
        );
        Ok(inputs[0].clone())
    }

    fn partial(&self, _: usize, t: &Tensor, _: &[&Tensor], _: &Tensor) -> Result<Tensor> {
        Ok(t.clone())
    }
}

fn divide_with(division: &'static Binary, a: Operand, b: Operand) -> Result<Tensor> {
    match Operand::result_type(&[&a, &b]) {
        dtype if dtype.is_integer() => division.apply(
            a.into_tensor(dtype)?,
            bind(Divisor, &[&b.into_tensor(dtype)?])?,
        ),
        _ => division.apply(a, b),
    }
}

/// The share of a maximum's derivative that goes to `a`: half at a tie.
static SHARE: Binary = Binary::new(
    "share",
    each!(|a, b| if a == b {
        0.5
    } else if a < b {
        0.0
    } else {
        1.0
    }),
);

const fn larger(name: &'static str) -> Binary {
    Binary::new(name, each!(|a, b| if a >= b || a.is_nan() { a } else { b }))
        .single(each!(|a, b| if a >= b || a.is_nan() { a } else { b }))
        .integer(each!(|a, b| a.max(b)))
        .boolean()
}

const fn smaller(name: &'static str) -> Binary {
    Binary::new(name, each!(|a, b| if a <= b || a.is_nan() { a } else { b }))
        .single(each!(|a, b| if a <= b || a.is_nan() { a } else { b }))
        .integer(each!(|a, b| a.min(b)))
        .boolean()
}

static MAXIMUM: Binary = larger("maximum")
    .left(|t, a, b, _| gate(t, &SHARE.apply(a, b)?))
    .right(|t, a, b, _| gate(t, &SHARE.apply(b, a)?));

static MINIMUM: Binary = smaller("minimum")
    .left(|t, a, b, _| gate(t, &SHARE.apply(b, a)?))
    .right(|t, a, b, _| gate(t, &SHARE.apply(a, b)?));

// At a bound of `clamp`, the whole derivative goes to the input.
static CLAMP_MIN: Binary = larger("clamp_min")
    .left(|t, a, b, _| r#where(&a.ge(b)?, t, 0))
    .right(|t, a, b, _| r#where(&a.lt(b)?, t, 0));

static CLAMP_MAX: Binary = smaller("clamp_max")
    .left(|t, a, b, _| r#where(&a.le(b)?, t, 0))
    .right(|t, a, b, _| r#where(&a.gt(b)?, t, 0));

/// `x / radius`, and 0 with every derivative where the radius is 0.
fn over_radius(x: &Tensor, radius: &Tensor) -> Result<Tensor> {
    let origin = radius.eq(0)?;
    r#where(&origin, 0, x.div(one_where(&origin, radius)?)?)
}

static HYPOT: Binary = Binary::new("hypot", each!(|a, b| a.hypot(b)))
    .left(|t, a, _, y| t.mul(over_radius(a, y)?))
    .right(|t, _, b, y| t.mul(over_radius(b, y)?));

/// `t · a / (a² + b²)`, without forming the squares.
fn turn(t: &Tensor, a: &Tensor, b: &Tensor) -> Result<Tensor> {
    let radius = a.hypot(b)?;
    t.mul(over_radius(&over_radius(a, &radius)?, &radius)?)
}

static ATAN2: Binary = Binary::new("atan2", each!(|a, b| a.atan2(b)))
    .left(|t, a, b, _| turn(t, b, a))
    .right(|t, a, b, _| turn(t, a, b)?.neg());

pub(crate) fn log_add_exp(a: f64, b: f64) -> f64 {
    if a == b {
        a + LN_2
    } else {
        a.max(b) + (-(a - b).abs()).exp().ln_1p()
    }
}

static LOGADDEXP: Binary = Binary::new("logaddexp", each!(|a, b| log_add_exp(a, b)))
    .complex(each!(|a, b| {
        let (large, small) = if a.re >= b.re { (a, b) } else { (b, a) };
        large + complex_math::log1p((small - large).exp())
    }))
    .left(|t, a, b, _| t.mul(a.sub(b)?.sigmoid()?))
    .right(|t, a, b, _| t.mul(b.sub(a)?.sigmoid()?));

/// `b`, or 1 where `xlogy` is 0 only by convention.
fn xlogy_argument(a: &Tensor, b: &Tensor) -> Result<Tensor> {
    one_where(&a.eq(0)?.logical_and(b.le(0)?)?, b)
}

static XLOGY: Binary = Binary::new(
    "xlogy",
    each!(|a, b| if a == 0.0 && !b.is_nan() {
        0.0
    } else {
        a * b.ln()
    }),
)
.left(|t, a, b, _| t.mul(xlogy_argument(a, b)?.log()?))
.right(|t, a, b, _| t.mul(a.div(xlogy_argument(a, b)?)?));

/// `a · 2ᵇ`, also where `2ᵇ` alone is out of range.
fn scale_by_power_of_two(a: f64, b: f64) -> f64 {
    if b.is_finite() {
        libm::scalbn(a * b.fract().exp2(), b as i32)
    } else {
        a * b.exp2()
    }
}

static LDEXP: Binary = Binary::new("ldexp", each!(|a, b| scale_by_power_of_two(a, b)))
    .complex(each!(
        |a, b| (a * crate::Complex::cis(b.im * LN_2)).scale(b.re.exp2())
    ))
    .left(|t, _, b, _| t.ldexp(b))
    .right(|t, _, _, y| t.mul(y.mul(LN_2)?));

choices! {
    /// How [`div_rounded`] rounds its quotient.
    pub enum Rounding {
        /// Towards zero, as in C.
        Trunc = "trunc",
        /// Down, as in Python.
        Floor = "floor",
    }
}

/// Promotes the operands, runs `function` on them (in `f32` if they are halves), and rounds once.
pub(crate) fn promoted<const N: usize>(
    operands: [Operand; N],
    function: impl FnOnce([&Tensor; N]) -> Result<Tensor>,
) -> Result<Tensor> {
    let dtype = Operand::result_type(&operands.each_ref());
    let tensors = operands
        .into_iter()
        .map(|operand| operand.into_tensor(dtype.widened()))
        .collect::<Result<Vec<_>>>()?;
    function(std::array::from_fn(|index| &tensors[index]))?.cast(dtype)
}

/// `factor · x`, where the factor may not raise the category of `x`.
pub(crate) fn scaled(name: &str, factor: Scalar, x: &Tensor) -> Result<Tensor> {
    if factor.real() == Some(1.0) {
        return Ok(x.clone());
    }
    let dtype = x.dtype();
    let fits = factor.default_dtype().can_cast(dtype.or_i64());
    ensure!(
        fits,
        DType,
        "{name} is {factor}, which tensors of dtype {dtype} cannot be scaled by"
    );
    x.mul(Tensor::constant(factor, dtype)?)
}

fn refuse_bool(a: &Operand, b: &Operand) -> Result<()> {
    ensure!(
        !a.is_bool() && !b.is_bool(),
        DType,
        "not defined for dtype bool; use ne or logical_not"
    );
    Ok(())
}

operators! {
    /// `input + other`.
    fn add(input as Operand, other as Operand) -> Tensor [method, in_place, out] {
        ADD.apply(input, other)
    }

    /// `input + alpha · other`.
    fn add_scaled(input as Operand, other as Operand, alpha as Scalar) -> Tensor [method, in_place, out] overloads add {
        promoted([input, other], |[a, b]| a.add(scaled("alpha", alpha, b)?))
    }

    /// `input - other`.
    fn sub(input as Operand, other as Operand) -> Tensor [method, in_place, out] aliases [subtract] {
        refuse_bool(&input, &other)?;
        SUB.apply(input, other)
    }

    /// `input - alpha · other`.
    fn sub_scaled(input as Operand, other as Operand, alpha as Scalar) -> Tensor [method, in_place, out] overloads sub {
        refuse_bool(&input, &other)?;
        promoted([input, other], |[a, b]| a.sub(scaled("alpha", alpha, b)?))
    }

    /// `input · other`.
    fn mul(input as Operand, other as Operand) -> Tensor [method, in_place, out] aliases [multiply] {
        MUL.apply(input, other)
    }

    /// `input / other`. Integers give floats.
    fn div(input as Operand, other as Operand) -> Tensor [method, in_place, out] aliases [divide, true_divide] {
        DIV.apply(input, other)
    }

    /// `input / other`, rounded to a whole number unless `rounding_mode` is `None`.
    fn div_rounded(input as Operand, other as Operand, rounding_mode as Option<Rounding>)
        -> Tensor [method, in_place, out] overloads div
    {
        match rounding_mode {
            None => div(input, other),
            Some(Rounding::Floor) => floor_divide(input, other),
            Some(Rounding::Trunc) => divide_with(&TRUNC_DIVIDE, input, other),
        }
    }

    /// `input / other`, rounded down.
    fn floor_divide(input as Operand, other as Operand) -> Tensor [method, in_place, out] {
        divide_with(&FLOOR_DIVIDE, input, other)
    }

    /// The remainder with the sign of `other`, as in Python.
    fn remainder(input as Operand, other as Operand) -> Tensor [method, in_place, out] {
        divide_with(&REMAINDER, input, other)
    }

    /// The remainder with the sign of `input`, as in C.
    fn fmod(input as Operand, other as Operand) -> Tensor [method, in_place, out] {
        divide_with(&FMOD, input, other)
    }

    /// `input` to the power `exponent`.
    fn pow(input as Operand, exponent as Operand) -> Tensor [method, in_place, out] {
        let dtype = Operand::result_type(&[&input, &exponent]);
        match exponent.real() {
            Some(1.0) => input.into_tensor(dtype),
            Some(2.0) => input.into_tensor(dtype)?.square(),
            Some(3.0) => input.into_tensor(dtype)?.widened(|x| x.square()?.mul(x)),
            Some(0.5) => input.into_tensor(dtype)?.sqrt(),
            Some(-0.5) => input.into_tensor(dtype)?.rsqrt(),
            Some(power) if power < 0.0 && dtype.is_integer() => {
                bail!(Argument, "integers cannot be raised to the negative power {power}")
            }
            _ => POW.apply(input, exponent),
        }
    }

    /// The larger of the two, or NaN if either is. At a tie, each gets half the gradient.
    fn maximum(input as Operand, other as Operand) -> Tensor [method, out] {
        MAXIMUM.apply(input, other)
    }

    /// The smaller of the two, or NaN if either is. At a tie, each gets half the gradient.
    fn minimum(input as Operand, other as Operand) -> Tensor [method, out] {
        MINIMUM.apply(input, other)
    }

    /// The angle of the point `(other, input)`.
    fn atan2(input as Operand, other as Operand) -> Tensor [method, in_place, out] aliases [arctan2] {
        ATAN2.apply(input, other)
    }

    /// `sqrt(input² + other²)`, without overflow. Its derivative at the origin is 0.
    fn hypot(input as Operand, other as Operand) -> Tensor [method, in_place, out] {
        HYPOT.apply(input, other)
    }

    /// `log(exp(input) + exp(other))`, without overflow.
    fn logaddexp(input as Operand, other as Operand) -> Tensor [method, out] {
        LOGADDEXP.apply(input, other)
    }

    /// `input · log(other)`, and 0 where `input` is 0.
    fn xlogy(input as Operand, other as Operand) -> Tensor [method, in_place, out] {
        XLOGY.apply(input, other)
    }

    /// `input · 2^other`.
    fn ldexp(input as Operand, other as Operand) -> Tensor [method, in_place, out] {
        LDEXP.apply(input, other)
    }

    /// `input`, raised to at least `min` and then lowered to at most `max`.
    fn clamp(input: &Tensor, min as Limit = None, max as Limit = None) -> Tensor [method, in_place, out] aliases [clip] {
        match (min.0, max.0) {
            (None, None) => bail!(Argument, "at least one of min and max must be given"),
            (Some(min), None) => CLAMP_MIN.apply(input, min),
            (None, Some(max)) => CLAMP_MAX.apply(input, max),
            (Some(min), Some(max)) => {
                promoted([input.into(), min, max], |[x, min, max]| CLAMP_MAX.apply(CLAMP_MIN.apply(x, min)?, max))
            }
        }
    }

    /// `input + weight · (end - input)`, exact at weights 0 and 1.
    fn lerp(input: &Tensor, end: &Tensor, weight as Operand) -> Tensor [method, in_place, out] {
        let (dtype, other) = (input.dtype(), end.dtype());
        ensure!(dtype.is_differentiable(), DType, "expected a floating-point or complex tensor, got {dtype}");
        ensure!(dtype == other, DType, "input has dtype {dtype}, but end has dtype {other}");
        promoted([input.into(), end.into(), weight], |[start, end, weight]| {
            let near_start = weight.abs()?.lt(0.5)?;
            let offset = r#where(&near_start, weight, weight.sub(1)?)?;
            r#where(&near_start, start, end)?.add(offset.mul(end.sub(start)?)?)
        })
    }

    /// `input + value · tensor1 · tensor2`.
    fn addcmul(input: &Tensor, tensor1: &Tensor, tensor2: &Tensor, value as Scalar = 1) -> Tensor [method, in_place, out] {
        promoted([input.into(), tensor1.into(), tensor2.into()], |[x, a, b]| x.add(scaled("value", value, a)?.mul(b)?))
    }
}
