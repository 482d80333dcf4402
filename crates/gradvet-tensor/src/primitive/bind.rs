//! The one way in which a primitive is applied.

use super::{Op, Outputs, Primitive};
use crate::dispatch::intercept;
use crate::error::ensure;
use crate::tensor::Repr;
use crate::transform::{batching, forward, tape};
use crate::{Device, Result, Tensor};

/// Applies a primitive that has one output.
pub fn bind(primitive: impl Primitive, inputs: &[&Tensor]) -> Result<Tensor> {
    Op::new(primitive).bind(inputs)
}

/// Applies a primitive that has any number of outputs.
pub fn bind_multi(primitive: impl Primitive, inputs: &[&Tensor]) -> Result<Outputs> {
    Op::new(primitive).bind_multi(inputs)
}

impl Op {
    /// Applies the primitive, which must have one output.
    #[inline]
    pub fn bind(&self, inputs: &[&Tensor]) -> Result<Tensor> {
        self.bind_multi(inputs)?.single()
    }

    /// Applies the primitive. The innermost transform among the inputs takes off its wrappers and
    /// runs its rule; once none is left, the kernel runs.
    pub fn bind_multi(&self, inputs: &[&Tensor]) -> Result<Outputs> {
        if intercept::is_active()
            && let Some(outputs) = intercept::offer_primitive(self, inputs)?
        {
            return Ok(outputs);
        }
        let Some(top) = inputs
            .iter()
            .copied()
            .reduce(|a, b| if b.level_id() > a.level_id() { b } else { a })
        else {
            return self.evaluate(inputs);
        };
        top.check_live()?;
        match top.repr() {
            Repr::Dense(..) | Repr::Abstract => self.evaluate(inputs),
            // A trace that runs on this thread has answered above.
            Repr::Traced(..) => Err(crate::ErrorKind::EscapedTracer { transform: "trace" }.into()),
            Repr::Reverse(level, _) => tape::record(level, self, inputs),
            Repr::Forward(level, ..) => forward::push(level, self, inputs),
            Repr::Batched(level, values) => batching::apply(level, values.shape()[0], self, inputs),
        }
    }

    fn evaluate(&self, inputs: &[&Tensor]) -> Result<Outputs> {
        let device = common_device(inputs)?;
        let has_data = !device.is_meta();
        let device = self.device().unwrap_or(device);
        if !has_data || device.is_meta() {
            let specs = self.infer(inputs)?.into_iter();
            return specs
                .map(|spec| Tensor::without_data(spec, device))
                .collect();
        }
        let mut outputs = self.eval(inputs)?;
        for output in outputs.iter_mut() {
            ensure!(
                output.level().is_none(),
                Argument,
                "`{}` uses a differentiated or batched tensor that is not among its inputs",
                self.name()
            );
            if output.device() != device {
                *output = output.relocated(device)?;
            }
        }
        Ok(outputs)
    }
}

/// The device of the inputs, among which 0-d tensors on the default device do not count.
#[inline]
pub(crate) fn common_device(inputs: &[&Tensor]) -> Result<Device> {
    let mut devices = inputs
        .iter()
        .filter(|input| input.rank() > 0 || input.device() != Device::CPU);
    let first = devices.next().map_or(Device::CPU, |input| input.device());
    for other in devices.map(|input| input.device()) {
        ensure!(
            other == first,
            Device,
            "expected all tensors on one device, got {first} and {other}"
        );
    }
    Ok(first)
}
