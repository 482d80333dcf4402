//! Activation functions.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use super::reductions::count;
use super::{decompositions, float};
use crate::{Result, Tensor, r#where};

/// √(2/π), and the cubic coefficient, of the `tanh` approximation of `gelu`.
pub(super) const GELU_TANH: (f64, f64) = (FRAC_2_SQRT_PI * FRAC_1_SQRT_2, 0.044715);
/// Beyond this, the `tanh` of that approximation is ±1 in every dtype, and a cube could overflow.
pub(super) const GELU_FLAT: f64 = 20.0;
/// α and λ of Klambauer et al., "Self-Normalizing Neural Networks".
const SELU: (f64, f64) = (1.673_263_242_354_377_2, 1.050_700_987_355_480_5);

/// The sigmoid, from an exponential that cannot overflow.
fn logistic(x: &Tensor) -> Result<Tensor> {
    let negative = x.real()?.lt(0)?;
    let small = r#where(&negative, x, x.neg()?)?.exp()?;
    r#where(&negative, &small, 1)?.div(small.add(1)?)
}

fn exponential_unit(x: &Tensor, alpha: f64, width: f64) -> Result<Tensor> {
    x.relu()?
        .add(x.clamp(None, 0)?.div(width)?.expm1()?.mul(alpha)?)
}

/// The `tanh` of that approximation, for an `x` within [`GELU_FLAT`].
pub(super) fn gelu_tanh(x: &Tensor) -> Result<Tensor> {
    x.add(x.pow(3)?.mul(GELU_TANH.1)?)?.mul(GELU_TANH.0)?.tanh()
}

/// The normal distribution function.
pub(super) fn normal_cdf(x: &Tensor) -> Result<Tensor> {
    x.mul(-FRAC_1_SQRT_2)?.erfc()?.div(2)
}

/// `x` minus its maximum along `dim`, on which a softmax does not depend.
fn shifted(x: &Tensor, dim: i64) -> Result<Tensor> {
    if count(x, &dim.into())?.guard_eq(0) {
        Ok(x.clone())
    } else {
        x.sub(x.detach()?.amax(dim, true)?)
    }
}

decompositions! {
    "sigmoid" => |input: &Tensor| float(input, logistic);
    "relu" => |input: &Tensor| r#where(&input.le(0)?, 0, input);
    "gelu" => |input: &Tensor, approximate: &str| float(input, |x| match approximate {
        "tanh" => x.mul(gelu_tanh(&x.clamp(-GELU_FLAT, GELU_FLAT)?)?.add(1)?.div(2)?),
        _ => x.mul(normal_cdf(x)?),
    });
    "silu" => |input: &Tensor| float(input, |x| x.mul(logistic(x)?));
    "leaky_relu" => |input: &Tensor, negative_slope: f64| float(input, |x| x.relu()?.add(x.clamp(None, 0)?.mul(negative_slope)?));
    "elu" => |input: &Tensor, alpha: f64| float(input, |x| exponential_unit(x, alpha, 1.0));
    "celu" => |input: &Tensor, alpha: f64| float(input, |x| exponential_unit(x, alpha, alpha));
    "selu" => |input: &Tensor| float(input, |x| exponential_unit(x, SELU.0, 1.0)?.mul(SELU.1));
    "softplus" => |input: &Tensor, beta: f64, threshold: f64| float(input, |x| {
        let steep = x.mul(beta)?;
        r#where(&steep.gt(threshold)?, x, steep.logaddexp(0)?.div(beta)?)
    });
    "logsigmoid" => |input: &Tensor| float(input, |x| x.neg()?.logaddexp(0)?.neg());
    "mish" => |input: &Tensor| float(input, |x| x.logaddexp(0)?.tanh()?.mul(x));
    "hardswish" => |input: &Tensor| float(input, |x| {
        let parabola = x.mul(x.add(3)?)?.div(6)?;
        r#where(&x.lt(-3)?, 0, r#where(&x.gt(3)?, x, parabola)?)
    });
    "hardtanh" => |input: &Tensor, min_val: f64, max_val: f64| {
        let bound = |value: f64| Tensor::constant(value, input.dtype());
        let inside = input.gt(min_val)?.logical_and(input.lt(max_val)?)?;
        r#where(&inside, input, input.detach()?.clamp(bound(min_val)?, bound(max_val)?)?)
    };
    "glu" => |input: &Tensor, dim: i64| float(input, |x| {
        let halves = x.split_with_sizes([x.size(dim)? / 2; 2], dim)?;
        halves[0].mul(logistic(&halves[1])?)
    });
    "softmax" => |input: &Tensor, dim: i64| float(input, |x| {
        let weights = shifted(x, dim)?.exp()?;
        weights.div(weights.sum(dim, true)?)
    });
    "log_softmax" => |input: &Tensor, dim: i64| float(input, |x| {
        let x = shifted(x, dim)?;
        x.sub(x.exp()?.sum(dim, true)?.log()?)
    });
}
