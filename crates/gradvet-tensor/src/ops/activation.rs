//! Activation functions. None overflows in a branch that it does not take.

use super::elementwise::table::{Binary, Unary, each};
use super::elementwise::unary::SIGMOID;
use super::prelude::*;
use crate::r#where;

static RELU: Unary = Unary::new("relu", each!(|x| if x < 0.0 { 0.0 } else { x }))
    .single(each!(|x| if x < 0.0 { 0.0 } else { x }))
    .integer(each!(|n| n.max(0)))
    .derivative(|t, _, y| IF_POSITIVE.apply(t, y))
    .saving(Saves::Outputs);

static IF_POSITIVE: Binary =
    Binary::new("if_positive", each!(|a, b| if b <= 0.0 { 0.0 } else { a }))
        .single(each!(|a, b| if b <= 0.0 { 0.0 } else { a }))
        .left(|t, _, b, _| IF_POSITIVE.apply(t, b));

/// `log(1 + eˣ)`.
static LOG1P_EXP: Unary = Unary::new(
    "log1p_exp",
    each!(|x| x.max(0.0) + (-x.abs()).exp().ln_1p()),
)
.derivative(|t, x, _| t.mul(x.sigmoid()?));

/// Beyond ± this, the gate of either GELU is exactly 0 or 1 in `f64`, and its slope 0.
const SATURATION: f64 = 40.0;
const FRAC_1_SQRT_TAU: f64 =
    std::f64::consts::FRAC_2_SQRT_PI * std::f64::consts::FRAC_1_SQRT_2 / 2.0;
/// The coefficient of `x³` in Hendrycks and Gimpel's approximation of GELU.
const GELU_CUBIC: f64 = 0.044715;
/// The constants of Klambauer et al., "Self-Normalizing Neural Networks".
const SELU_ALPHA: f64 = 1.673_263_242_354_377_2;
const SELU_SCALE: f64 = 1.050_700_987_355_480_5;

choices! {
    /// The form of [`gelu`].
    pub enum Approximate {
        /// The exact one, with the normal distribution function.
        None = "none",
        /// The approximation by `tanh`.
        Tanh = "tanh",
    }
}

/// `x` where it is positive, and `alpha · (exp(x / width) - 1)` elsewhere.
fn exponential_unit(x: &Tensor, alpha: f64, width: f64) -> Result<Tensor> {
    let positive = x.gt(0)?;
    r#where(
        &positive,
        x,
        r#where(&positive, 0, x)?.div(width)?.expm1()?.mul(alpha)?,
    )
}

operators! {
    /// `1 / (1 + exp(-x))`.
    fn sigmoid(input: &Tensor) -> Tensor [method, in_place, out] {
        SIGMOID.apply(input)
    }

    /// `max(x, 0)`. Its derivative at 0 is 0.
    fn relu(input: &Tensor) -> Tensor [method, in_place] {
        RELU.apply(input)
    }

    /// `x · Φ(x)`, where Φ is the standard normal distribution function.
    fn gelu(input: &Tensor, approximate: Approximate = "none") -> Tensor [method] {
        input.float_widened(|x| {
            let near = x.clamp(-SATURATION, SATURATION)?;
            x.mul(match approximate {
                Approximate::None => crate::special::ndtr(&near)?,
                // (1 + tanh u) / 2 is sigmoid(2u), which has no cancellation.
                Approximate::Tanh => {
                    let cubic = near.square()?.mul(GELU_CUBIC)?.add(1)?.mul(near)?;
                    cubic.mul(4.0 * FRAC_1_SQRT_TAU)?.sigmoid()?
                }
            })
        })
    }

    /// `x · sigmoid(x)`.
    fn silu(input: &Tensor) -> Tensor [method, in_place] {
        ensure!(input.dtype().is_differentiable(), DType, "expected a floating-point tensor, got {}", input.dtype());
        input.widened(|x| x.mul(x.sigmoid()?))
    }

    /// `x` where it is positive, and `negative_slope · x` elsewhere.
    fn leaky_relu(input: &Tensor, negative_slope: f64 = 0.01) -> Tensor [method, in_place] {
        input.float_widened(|x| r#where(&x.gt(0)?, x, x.mul(negative_slope)?))
    }

    /// `x` where it is positive, and `alpha · (exp(x) - 1)` elsewhere.
    fn elu(input: &Tensor, alpha: f64 = 1.0) -> Tensor [method, in_place] {
        input.float_widened(|x| exponential_unit(x, alpha, 1.0))
    }

    /// `x` where it is positive, and `alpha · (exp(x / alpha) - 1)` elsewhere.
    fn celu(input: &Tensor, alpha: f64 = 1.0) -> Tensor [method, in_place] {
        ensure!(alpha != 0.0, Argument, "alpha must not be 0");
        input.float_widened(|x| exponential_unit(x, alpha, alpha))
    }

    /// [`elu`], scaled so that it keeps a mean of 0 and a variance of 1.
    fn selu(input: &Tensor) -> Tensor [method, in_place] {
        input.float_widened(|x| exponential_unit(x, SELU_ALPHA, 1.0)?.mul(SELU_SCALE))
    }

    /// `log(1 + exp(beta · x)) / beta`, and `x` itself where `beta · x` exceeds `threshold`.
    fn softplus(input: &Tensor, beta: f64 = 1.0, threshold: f64 = 20.0) -> Tensor [method] {
        input.float_widened(|x| {
            let scaled = x.mul(beta)?;
            r#where(&scaled.gt(threshold)?, x, LOG1P_EXP.apply(&scaled)?.div(beta)?)
        })
    }

    /// `log(sigmoid(x))`.
    fn logsigmoid(input: &Tensor) -> Tensor [method] {
        input.float_widened(|x| LOG1P_EXP.apply(&x.neg()?)?.neg())
    }

    /// `x · clamp(x + 3, 0, 6) / 6`.
    fn hardswish(input: &Tensor) -> Tensor [method, in_place] {
        input.float_widened(|x| x.mul(x.clamp(-3, 3)?.add(3)?.div(6)?))
    }

    /// `x · tanh(softplus(x))`.
    fn mish(input: &Tensor) -> Tensor [method, in_place] {
        input.float_widened(|x| x.mul(LOG1P_EXP.apply(x)?.tanh()?))
    }

    /// `x`, clamped between `min_val` and `max_val`. Its derivative at a bound is 0.
    fn hardtanh(input: &Tensor, min_val: f64 = -1.0, max_val: f64 = 1.0) -> Tensor [method, in_place] {
        let dtype = input.dtype();
        ensure!(dtype.is_float() || dtype.is_integer(), DType, "not defined for dtype {dtype}");
        ensure!(min_val <= max_val, Argument, "min_val {min_val} is above max_val {max_val}");
        ensure!(dtype != DType::U8 || min_val >= 0.0, Argument, "min_val {min_val} does not fit in u8");
        input.masked_fill(&input.le(min_val)?, min_val)?.masked_fill(&input.ge(max_val)?, max_val)
    }

    /// The first half along `dim`, times the sigmoid of the second.
    fn glu(input: &Tensor, dim: i64 = -1) -> Tensor [method] {
        let size = input.size(dim)?;
        ensure!((size % 2).guard_eq(0), Shape, "dim {dim} must have an even size, got {size}");
        let half = size / 2;
        input.float_widened(|x| x.narrow(dim, 0, half)?.mul(x.narrow(dim, half, half)?.sigmoid()?))
    }
}
