//! Checking that a gradient or tangent matches its tensor.

use crate::error::ensure;
use crate::types::shape;
use crate::{Derivatives, ErrorKind, Jvp, Mismatch, Result, Tensor, Vjp};

/// Every way in which `gradient` differs from `tensor`.
pub(crate) fn differences(gradient: &Tensor, tensor: &Tensor) -> Vec<Mismatch> {
    let mut mismatches = Vec::new();
    if gradient.dtype() != tensor.dtype() {
        mismatches.push(Mismatch::DType(gradient.dtype(), tensor.dtype()));
    }
    if !shape::same(gradient.shape(), tensor.shape()) {
        mismatches.push(Mismatch::Shape(gradient.to_shape(), tensor.to_shape()));
    }
    let (given, own) = (gradient.device(), tensor.device());
    if given.kind() != own.kind() {
        mismatches.push(Mismatch::DeviceKind(given, own));
    } else if given != own {
        mismatches.push(Mismatch::DeviceIndex(given, own));
    }
    mismatches
}

pub(crate) fn refuse(role: &'static str, mismatches: Vec<Mismatch>) -> Result<()> {
    if mismatches.is_empty() {
        Ok(())
    } else {
        Err(ErrorKind::GradMismatch { role, mismatches }.into())
    }
}

/// Fails unless `gradient` has the dtype, shape and device of `tensor`.
#[inline]
pub(crate) fn check(role: &'static str, gradient: &Tensor, tensor: &Tensor) -> Result<()> {
    if gradient.dtype() == tensor.dtype()
        && gradient.device() == tensor.device()
        && gradient.shape() == tensor.shape()
    {
        return Ok(());
    }
    refuse(role, differences(gradient, tensor))
}

impl Vjp<'_> {
    /// Runs the primitive's rule, and keeps the wanted gradients if they match their inputs.
    pub(crate) fn run(&self) -> Result<Derivatives> {
        let checked = || {
            let mut gradients = self.op.vjp(self)?;
            let (got, expected) = (gradients.len(), self.inputs.len());
            ensure!(
                got == expected,
                Argument,
                "the backward rule returned {got} gradients for {expected} inputs"
            );
            for ((slot, input), &wanted) in gradients.iter_mut().zip(self.inputs).zip(self.wanted) {
                match slot {
                    Some(gradient) if wanted => check("assigned grad", gradient, input)?,
                    _ => *slot = None,
                }
            }
            Ok(gradients)
        };
        checked().map_err(|error: crate::Error| error.within(self.op.name().to_owned()))
    }
}

impl Jvp<'_> {
    /// Runs the primitive's rule, and keeps the tangents if they match their outputs.
    pub(crate) fn run(&self) -> Result<Derivatives> {
        let mut tangents = self.op.jvp(self)?;
        let (got, expected) = (tangents.len(), self.outputs.len());
        ensure!(
            got == expected,
            Argument,
            "the forward-mode rule returned {got} tangents for {expected} outputs"
        );
        for (slot, output) in tangents.iter_mut().zip(self.outputs) {
            match slot {
                Some(tangent) if output.dtype().is_differentiable() => {
                    check("tangent", tangent, output)
                        .map_err(|error| error.within(self.op.name().to_owned()))?;
                }
                _ => *slot = None,
            }
        }
        Ok(tangents)
    }
}
