//! Backward operators, in closed form.

use std::f64::consts::TAU;

use super::activations::{GELU_FLAT, GELU_TANH, gelu_tanh, normal_cdf};
use super::layers::{all_but_channels, grouped, per_channel, standardised, trailing};
use super::losses::{Classes, kl_divisor};
use super::reductions::average;
use super::{decompositions, floats, weighted};
use crate::{Axes, Dim, Operand, Result, Shape, Tensor, sub, r#where};

fn gelu_slope(x: &Tensor, approximate: &str) -> Result<Tensor> {
    if approximate != "tanh" {
        return normal_cdf(x)?.add(x.mul(x.square()?.div(-2)?.exp()?)?.div(TAU.sqrt())?);
    }
    let x = x.clamp(-GELU_FLAT, GELU_FLAT)?;
    let (tanh, inner_slope) = (
        gelu_tanh(&x)?,
        x.square()?
            .mul(3.0 * GELU_TANH.1)?
            .add(1)?
            .mul(GELU_TANH.0)?,
    );
    tanh.add(1)?
        .add(x.mul(sub(1, tanh.square()?)?)?.mul(inner_slope)?)?
        .div(2)
}

/// `x` standardised over `dims`, and the gradient of that for the cotangent `g`:
/// `(g - mean(g) - x̂ · mean(g · x̂)) / σ`.
fn through_standardising(
    g: &Tensor,
    x: &Tensor,
    dims: &Axes,
    eps: f64,
) -> Result<(Tensor, Tensor)> {
    let (normal, factor) = standardised(x, dims, eps)?;
    let along_normal = normal.mul(average(&g.mul(&normal)?, dims, true)?)?;
    Ok((
        normal,
        g.sub(average(g, dims, true)?)?
            .sub(along_normal)?
            .mul(factor)?,
    ))
}

/// The gradients of a norm's input, weight and bias. `input` gives the standardised input and its
/// gradient; the weight and the bias are repeated along `shared`.
fn norm_gradients(
    g: &Tensor,
    x: &Tensor,
    shared: Axes,
    input: impl FnOnce(&Tensor, &Tensor) -> Result<(Tensor, Tensor)>,
) -> Result<(Tensor, Tensor, Tensor)> {
    let (dtype, wide) = (x.dtype(), x.dtype().widened());
    let g = g.cast(wide)?;
    let (normal, gradient) = input(&g, &x.cast(wide)?)?;
    let total = |terms: Tensor| {
        if shared.is_empty() {
            terms
        } else {
            terms.sum(&shared, false)?
        }
        .cast(dtype)
    };
    Ok((gradient.cast(dtype)?, total(g.mul(normal)?)?, total(g)?))
}

/// The cotangent of each loss before the reduction.
fn unreduced(g: &Tensor, reduction: &str, divisor: impl Into<Operand>) -> Result<Tensor> {
    if matches!(reduction, "none" | "sum") {
        Ok(g.clone())
    } else {
        g.div(divisor)
    }
}

/// The gradient of an elementwise loss in its input, from the `slope` of each element's loss.
fn elementwise(
    [g, input, target]: [&Tensor; 3],
    reduction: &str,
    slope: impl FnOnce(&Tensor, &Tensor) -> Result<Tensor>,
) -> Result<Tensor> {
    let gradient = floats([g.into(), input.into(), target.into()], |[g, x, y]| {
        let slopes = slope(x, y)?;
        slopes
            .mul(unreduced(g, reduction, kl_divisor(x, &slopes, reduction))?)?
            .unbroadcast(x)
    });
    gradient?.cast(input.dtype())
}

/// The cotangent of each score, from that of a classification loss.
fn per_score(g: &Tensor, classes: &Classes, reduction: &str, divisor: &Tensor) -> Result<Tensor> {
    match reduction {
        "none" => g.unsqueeze(classes.dim),
        // With every row ignored the mean is 0 / 0, and no score has a share in it.
        _ => unreduced(g, reduction, r#where(&divisor.eq(0)?, 1, divisor)?),
    }
}

decompositions! {
    "softmax_backward" => |grad_output: Operand, output: Operand, dim: i64| floats([grad_output, output], |[g, y]| {
        let weighted = g.mul(y)?;
        weighted.sub(y.mul(weighted.sum(dim, true)?)?)
    });
    "log_softmax_backward" => |grad_output: Operand, output: Operand, dim: i64| floats([grad_output, output], |[g, y]| {
        g.sub(y.exp()?.mul(g.sum(dim, true)?)?)
    });
    "gelu_backward" => |grad_output: Operand, input: Operand, approximate: &str| {
        floats([grad_output, input], |[g, x]| g.mul(gelu_slope(x, approximate)?))
    };
    "layer_norm_backward" => |grad_output: &Tensor, input: &Tensor, normalized_shape: Shape, weight: Option<&Tensor>, eps: f64| {
        let leading = (0..input.rank().saturating_sub(normalized_shape.len()) as i64).collect();
        norm_gradients(grad_output, input, leading, |g, x| {
            through_standardising(&weighted(g.clone(), weight)?, x, &trailing(normalized_shape.len()), eps)
        })
    };
    "group_norm_backward" => |grad_output: &Tensor, input: &Tensor, num_groups: Dim, weight: Option<&Tensor>, eps: f64| {
        norm_gradients(grad_output, input, all_but_channels(input), |g, x| {
            let g = grouped(&weighted(g.clone(), per_channel(weight, x)?.as_ref())?, num_groups)?;
            let (normal, gradient) = through_standardising(&g, &grouped(x, num_groups)?, &trailing(1), eps)?;
            Ok((normal.reshape(x.shape())?, gradient.reshape(x.shape())?))
        })
    };
    "mse_loss_backward" => |grad_output: &Tensor, input: &Tensor, target: &Tensor, reduction: &str| {
        elementwise([grad_output, input, target], reduction, |x, y| x.sub(y)?.mul(2))
    };
    "l1_loss_backward" => |grad_output: &Tensor, input: &Tensor, target: &Tensor, reduction: &str| {
        elementwise([grad_output, input, target], reduction, |x, y| x.sub(y)?.sign())
    };
    "huber_loss_backward" => |grad_output: &Tensor, input: &Tensor, target: &Tensor, reduction: &str, delta: f64| {
        elementwise([grad_output, input, target], reduction, |x, y| x.sub(y)?.clamp(-delta, delta))
    };
    "kl_div_backward" => |grad_output: &Tensor, input: &Tensor, target: &Tensor, reduction: &str, log_target: bool| {
        elementwise([grad_output, input, target], reduction, |x, y| {
            let shape = crate::types::shape::broadcast(x.shape(), y.shape())?;
            if log_target { y.exp()? } else { y.clone() }.neg()?.expand(shape)
        })
    };
    "binary_cross_entropy_with_logits_backward" => |
        grad_output: &Tensor, input: &Tensor, target: &Tensor, weight: Option<&Tensor>, reduction: &str, pos_weight: Option<&Tensor>
    | elementwise([grad_output, input, target], reduction, |x, y| {
        let if_true = weighted(y.mul(x.neg()?.sigmoid()?)?, pos_weight)?;
        weighted(sub(1, y)?.mul(x.sigmoid()?)?.sub(if_true)?, weight)
    });
    "nll_loss_backward" => |
        grad_output: Operand, input: Operand, target: &Tensor, weight: Option<&Tensor>, ignore_index: i64, reduction: &str
    | floats([grad_output, input], |[g, x]| {
        let classes = Classes::new(x, weight)?;
        let chosen = classes.chosen(target, ignore_index)?;
        chosen.mul(per_score(g, &classes, reduction, &chosen.sum_all()?)?)?.neg()
    });
    "cross_entropy_backward" => |
        grad_output: Operand, input: Operand, target: &Tensor, weight: Option<&Tensor>,
        ignore_index: i64, reduction: &str, label_smoothing: f64
    | floats([grad_output, input], |[g, x]| {
        let classes = Classes::new(x, weight)?;
        let (shares, divisor) = classes.shares(target, ignore_index, label_smoothing)?;
        let slopes = x.softmax(classes.dim)?.mul(shares.sum(classes.dim, true)?)?.sub(shares)?;
        slopes.mul(per_score(g, &classes, reduction, &divisor)?)
    });
}
