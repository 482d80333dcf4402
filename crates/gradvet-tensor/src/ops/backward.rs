//! Backward passes as operators, as a compiler's graph names them. `grad_output` is the cotangent
//! of the forward operator's result, and must match it in shape, dtype and device.
//!
//! Those of `softmax`, `log_softmax` and `layer_norm` stand beside their kernels. The forward
//! operators here are compositions, so each backward operator is the `vjp` of its forward one.

use super::prelude::*;
use crate::{Approximate, Reduction, vjp};

fn pulled_back(
    grad_output: &Tensor,
    input: &Tensor,
    forward: &dyn Fn(&Tensor) -> Result<Tensor>,
) -> Result<Tensor> {
    vjp(forward, input)?.1.call(grad_output)
}

operators! {
    /// The gradient of [`gelu()`](crate::gelu).
    fn gelu_backward(grad_output: &Tensor, input: &Tensor, approximate: Approximate = "none") -> Tensor [] {
        pulled_back(grad_output, input, &|x| x.gelu(approximate))
    }

    /// The gradients of [`group_norm()`](crate::group_norm) in its input, weight and bias.
    fn group_norm_backward(
        grad_output: &Tensor, input: &Tensor, num_groups: i64, weight: Option<&Tensor> = None, eps: f64 = 1e-5
    ) -> (Tensor, Tensor, Tensor) [] {
        let channels = [input.size(1)?];
        let weight = weight.map_or_else(|| input.new_full(&channels, 1), |weight| Ok(weight.clone()))?;
        let forward = |(x, weight, bias): &(Tensor, Tensor, Tensor)| x.group_norm(num_groups, Some(weight), Some(bias), eps);
        vjp(forward, &(input.clone(), weight, input.new_zeros(&channels)?))?.1.call(grad_output)
    }

    /// The gradient of [`mse_loss()`](crate::mse_loss) in its input.
    fn mse_loss_backward(grad_output: &Tensor, input: &Tensor, target: &Tensor, reduction: Reduction = "mean") -> Tensor [] {
        pulled_back(grad_output, input, &|x| x.mse_loss(target, reduction))
    }

    /// The gradient of [`l1_loss()`](crate::l1_loss) in its input.
    fn l1_loss_backward(grad_output: &Tensor, input: &Tensor, target: &Tensor, reduction: Reduction = "mean") -> Tensor [] {
        pulled_back(grad_output, input, &|x| x.l1_loss(target, reduction))
    }

    /// The gradient of [`huber_loss()`](crate::huber_loss) in its input.
    fn huber_loss_backward(
        grad_output: &Tensor, input: &Tensor, target: &Tensor, reduction: Reduction = "mean", delta: f64 = 1.0
    ) -> Tensor [] {
        pulled_back(grad_output, input, &|x| x.huber_loss(target, reduction, delta))
    }

    /// The gradient of [`kl_div()`](crate::kl_div) in its input.
    fn kl_div_backward(
        grad_output: &Tensor, input: &Tensor, target: &Tensor, reduction: Reduction = "mean", log_target: bool = false
    ) -> Tensor [] {
        pulled_back(grad_output, input, &|x| x.kl_div(target, reduction, log_target))
    }

    /// The gradient of [`binary_cross_entropy_with_logits()`](crate::binary_cross_entropy_with_logits) in its input.
    fn binary_cross_entropy_with_logits_backward(
        grad_output: &Tensor, input: &Tensor, target: &Tensor, weight: Option<&Tensor> = None,
        reduction: Reduction = "mean", pos_weight: Option<&Tensor> = None
    ) -> Tensor [] {
        pulled_back(grad_output, input, &|x| x.binary_cross_entropy_with_logits(target, weight, reduction, pos_weight))
    }

    /// The gradient of [`nll_loss()`](crate::nll_loss) in its input.
    fn nll_loss_backward(
        grad_output: &Tensor, input: &Tensor, target: &Tensor, weight: Option<&Tensor> = None,
        ignore_index: i64 = -100, reduction: Reduction = "mean"
    ) -> Tensor [] {
        pulled_back(grad_output, input, &|x| x.nll_loss(target, weight, ignore_index, reduction))
    }

    /// The gradient of [`cross_entropy()`](crate::cross_entropy) in its input.
    fn cross_entropy_backward(
        grad_output: &Tensor, input: &Tensor, target: &Tensor, weight: Option<&Tensor> = None,
        ignore_index: i64 = -100, reduction: Reduction = "mean", label_smoothing: f64 = 0.0
    ) -> Tensor [] {
        pulled_back(grad_output, input, &|x| x.cross_entropy(target, weight, ignore_index, reduction, label_smoothing))
    }
}
