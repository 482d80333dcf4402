//! Changing a tensor's dtype, device or layout, and leaving the graph.

use super::prelude::*;
use crate::primitive::pointwise::Pointwise;
use crate::{Device, kernel};

/// Conversion to a dtype. A complex input needs a complex or `bool` target.
#[derive(Debug)]
struct Cast(DType);

impl Primitive for Cast {
    fn name(&self) -> &str {
        "to"
    }

    fn eval(&self, inputs: &[&Tensor]) -> Result<Outputs> {
        Ok(kernel::cast(inputs[0], self.0)?.into())
    }

    fn infer(&self, inputs: &[&Tensor]) -> Result<List<Spec>> {
        Ok(Spec::new(inputs[0].shape(), self.0).into())
    }

    fn vjp(&self, context: &Vjp<'_>) -> Result<Derivatives> {
        Ok(context
            .cotangent(0)?
            .to(context.inputs()[0].dtype())?
            .into())
    }

    fn jvp(&self, context: &Jvp<'_>) -> Result<Derivatives> {
        context.linear()
    }

    fn batch(&self, context: &Batch<'_>) -> Result<Outputs> {
        context.leading()
    }

    fn saves(&self) -> Saves {
        Saves::Nothing
    }
}

#[derive(Debug)]
struct Move(Device);

impl Primitive for Move {
    fn name(&self) -> &str {
        "to_device"
    }

    fn eval(&self, inputs: &[&Tensor]) -> Result<Outputs> {
        Ok(inputs[0].clone().into())
    }

    fn infer(&self, inputs: &[&Tensor]) -> Result<List<Spec>> {
        if inputs[0].device().is_meta() && !self.0.is_meta() {
            return Err(crate::ErrorKind::NoData.into());
        }
        Ok(inputs[0].spec().into())
    }

    fn vjp(&self, context: &Vjp<'_>) -> Result<Derivatives> {
        Ok(context
            .cotangent(0)?
            .moved(context.inputs()[0].device())?
            .into())
    }

    fn jvp(&self, context: &Jvp<'_>) -> Result<Derivatives> {
        context.linear()
    }

    fn batch(&self, context: &Batch<'_>) -> Result<Outputs> {
        context.leading()
    }

    fn saves(&self) -> Saves {
        Saves::Nothing
    }

    fn device(&self) -> Option<Device> {
        Some(self.0)
    }
}

#[derive(Debug)]
struct Contiguous;

impl Pointwise for Contiguous {
    fn name(&self) -> &str {
        "contiguous"
    }

    fn eval(&self, inputs: &[&Tensor]) -> Result<Tensor> {
        Ok(kernel::contiguous(inputs[0])?.into_owned())
    }

    fn partial(&self, _: usize, t: &Tensor, _: &[&Tensor], _: &Tensor) -> Result<Tensor> {
        Ok(t.clone())
    }

    fn saves(&self) -> Saves {
        Saves::Nothing
    }
}

/// What `detach` leaves in a graph, so that no derivative passes there when the graph is replayed.
#[derive(Debug)]
pub(crate) struct Detach;

impl Pointwise for Detach {
    fn name(&self) -> &str {
        "detach"
    }

    fn eval(&self, inputs: &[&Tensor]) -> Result<Tensor> {
        Ok(inputs[0].clone())
    }

    fn varies_with(&self, _: usize) -> bool {
        false
    }

    fn partial(&self, _: usize, t: &Tensor, _: &[&Tensor], _: &Tensor) -> Result<Tensor> {
        t.zeros_like()
    }

    fn saves(&self) -> Saves {
        Saves::Nothing
    }
}

impl Tensor {
    /// [`to`], without a call if the dtype is already right.
    #[inline]
    pub(crate) fn cast(&self, dtype: DType) -> Result<Self> {
        if self.dtype() == dtype {
            Ok(self.clone())
        } else {
            self.to(dtype)
        }
    }

    /// [`to_device`], without a call if the device is already right.
    #[inline]
    pub(crate) fn moved(&self, device: Device) -> Result<Self> {
        if self.device() == device {
            Ok(self.clone())
        } else {
            self.to_device(device)
        }
    }

    /// Runs `function` in `f32` if this tensor is a half, and rounds its result once.
    pub(crate) fn widened(&self, function: impl FnOnce(&Self) -> Result<Self>) -> Result<Self> {
        function(&self.cast(self.dtype().widened())?)?.cast(self.dtype())
    }

    /// [`widened`](Self::widened), for an operator that takes only real floats.
    pub(crate) fn float_widened(
        &self,
        function: impl FnOnce(&Self) -> Result<Self>,
    ) -> Result<Self> {
        ensure!(
            self.dtype().is_float(),
            DType,
            "expected a floating-point tensor, got {}",
            self.dtype()
        );
        self.widened(function)
    }
}

operators! {
    /// Converts to `dtype`, rounding once. Floats are truncated to integers, and complex numbers
    /// lose their imaginary part.
    fn to(input: &Tensor, dtype: DType) -> Tensor [method] {
        input.check_live()?;
        if input.dtype() == dtype {
            Ok(input.clone())
        } else if input.dtype().is_complex() && dtype.is_float() {
            input.real()?.cast(dtype)
        } else {
            bind(Cast(dtype), &[input])
        }
    }

    /// Moves to `device`. Nothing can leave the meta device, since it holds no data.
    fn to_device(input: &Tensor, device: Device) -> Tensor [method] overloads to {
        bind(Move(device), &[input])
    }

    /// The same values in row-major order with no gaps.
    fn contiguous(input: &Tensor) -> Tensor [method] {
        Op::of_static(&Contiguous).bind(&[input])
    }

    /// The same values as a constant, to both modes and at every level of nesting.
    fn detach(input: &Tensor) -> Tensor [method] {
        input.undifferentiated()
    }
}
