//! The elementwise family: one formula gives both modes, and batching is broadcasting.

use std::fmt;

use super::{Batch, Derivatives, Jvp, List, Outputs, Primitive, Saves, Vjp};
use crate::dispatch::Arg;
use crate::types::shape::broadcast;
use crate::{DType, Result, Shape, Spec, Tensor};

/// An elementwise primitive whose inputs broadcast. On complex numbers it must be holomorphic.
pub(crate) trait Pointwise: fmt::Debug + Send + Sync + 'static {
    fn name(&self) -> &str;

    fn eval(&self, inputs: &[&Tensor]) -> Result<Tensor>;

    /// The dtype of the output.
    fn dtype(&self, inputs: &[&Tensor]) -> Result<DType> {
        Ok(inputs[0].dtype())
    }

    /// Whether the derivative in this input can be other than zero.
    fn varies_with(&self, _input: usize) -> bool {
        true
    }

    /// `t` times the partial derivative in input number `input`.
    fn partial(
        &self,
        input: usize,
        t: &Tensor,
        inputs: &[&Tensor],
        output: &Tensor,
    ) -> Result<Tensor>;

    fn saves(&self) -> Saves {
        Saves::All
    }

    /// See [`Primitive::as_operator`].
    fn as_operator(&self, _inputs: &[Tensor]) -> Option<(&'static str, Vec<Arg>)> {
        None
    }
}

pub(crate) fn broadcast_shape(inputs: &[&Tensor]) -> Result<Shape> {
    inputs.iter().try_fold(Shape::default(), |shape, input| {
        broadcast(&shape, input.shape())
    })
}

impl<P: Pointwise> Primitive for P {
    fn name(&self) -> &str {
        Pointwise::name(self)
    }

    fn eval(&self, inputs: &[&Tensor]) -> Result<Outputs> {
        Ok(Pointwise::eval(self, inputs)?.into())
    }

    fn infer(&self, inputs: &[&Tensor]) -> Result<List<Spec>> {
        Ok(Spec::new(broadcast_shape(inputs)?, self.dtype(inputs)?).into())
    }

    fn vjp(&self, context: &Vjp<'_>) -> Result<Derivatives> {
        pull(self, context)
    }

    fn jvp(&self, context: &Jvp<'_>) -> Result<Derivatives> {
        push(self, context)
    }

    fn batch(&self, context: &Batch<'_>) -> Result<Outputs> {
        context.elementwise()
    }

    fn saves(&self) -> Saves {
        Pointwise::saves(self)
    }

    fn as_operator(&self, inputs: &[Tensor]) -> Option<(&'static str, Vec<Arg>)> {
        Pointwise::as_operator(self, inputs)
    }
}

/// The gradient is `g · conj(f′)`, which is `conj(conj(g) · f′)`.
fn pull(primitive: &dyn Pointwise, context: &Vjp<'_>) -> Result<Derivatives> {
    let (inputs, output) = (context.inputs, &context.outputs[0]);
    let conjugate = |tensor: Tensor| {
        if output.dtype().is_complex() {
            tensor.conj()
        } else {
            Ok(tensor)
        }
    };
    let cotangent = conjugate(context.cotangent(0)?)?;
    List::try_from_fn(inputs.len(), |index| {
        if !context.wants(index) || !primitive.varies_with(index) {
            return Ok(None);
        }
        let gradient = conjugate(primitive.partial(index, &cotangent, inputs, output)?)?;
        gradient.unbroadcast(inputs[index]).map(Some)
    })
}

fn push(primitive: &dyn Pointwise, context: &Jvp<'_>) -> Result<Derivatives> {
    let output = &context.outputs[0];
    let varying = context.tangents.iter().enumerate();
    let tangents: Derivatives = varying
        .map(|(index, t)| t.clone().filter(|_| primitive.varies_with(index)))
        .collect();
    let mut total = Jvp {
        tangents: &tangents,
        ..*context
    }
    .sum(|index, tangent| primitive.partial(index, tangent, context.inputs, output))?;
    if let Some(tangent) = &mut total[0] {
        *tangent = tangent.moved(output.device())?.expanded(output.shape())?;
    }
    Ok(total)
}
