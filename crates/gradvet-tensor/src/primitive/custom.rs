//! Custom operators from closures.

use std::fmt;
use std::sync::Arc;

use super::rules::borrowed;
use super::{Batch, Derivatives, Jvp, List, Op, Outputs, Primitive, Vjp, missing};
use crate::transform::batching::Mapping;
use crate::{Dim, Result, Rule, Shape, Spec, Tensor};

type Forward = dyn Fn(&[&Tensor]) -> Result<Outputs> + Send + Sync;
type Backward = dyn Fn(&Vjp<'_>) -> Result<Derivatives> + Send + Sync;
type Tangent = dyn Fn(&Jvp<'_>) -> Result<Derivatives> + Send + Sync;
type Batched = dyn Fn(&Batch<'_>) -> Result<Outputs> + Send + Sync;

/// An operator made of closures: the short form of implementing [`Primitive`].
///
/// Its derivative rules hold under every nesting of transforms, whatever its batching rule calls.
///
/// ```
/// use gradvet_tensor::{CustomOp, Tensor, grad};
///
/// let cube = CustomOp::new("cube", |x| x[0].pow(3))
///     .backward(|c| c.cotangent(0)?.mul(3.0 * c.inputs()[0].square()?))
///     .jvp(|c| c.tangent(0)?.mul(3.0 * c.inputs()[0].square()?))
///     .batch(|c| c.elementwise());
///
/// let slope = grad(|x: &Tensor| cube.call(&[x]))(&Tensor::new(2.0)?)?;
/// assert_eq!(slope.item::<f64>()?, 12.0);
/// # Ok::<(), gradvet_tensor::Error>(())
/// ```
#[derive(Clone)]
pub struct CustomOp {
    name: Arc<str>,
    forward: Arc<Forward>,
    backward: Option<Arc<Backward>>,
    jvp: Option<Arc<Tangent>>,
    batch: Option<Arc<Batched>>,
}

impl CustomOp {
    /// An operator that computes `forward`, which returns a tensor, or an array or vector of them.
    /// It gets plain tensors whose data it may read.
    pub fn new<R: Into<Outputs>>(
        name: &str,
        forward: impl Fn(&[&Tensor]) -> Result<R> + Send + Sync + 'static,
    ) -> Self {
        let forward = Arc::new(move |inputs: &[&Tensor]| forward(inputs).map(Into::into));
        Self {
            name: name.into(),
            forward,
            backward: None,
            jvp: None,
            batch: None,
        }
    }

    /// Sets the reverse-mode rule. It returns a gradient for each input: a tensor, or a tuple,
    /// array or vector of tensors or of `Option<Tensor>`.
    pub fn backward<R: Into<Derivatives>>(
        mut self,
        rule: impl Fn(&Vjp<'_>) -> Result<R> + Send + Sync + 'static,
    ) -> Self {
        self.backward = Some(Arc::new(move |context| rule(context).map(Into::into)));
        self
    }

    /// Sets the forward-mode rule. It returns a tangent for each output.
    pub fn jvp<R: Into<Derivatives>>(
        mut self,
        rule: impl Fn(&Jvp<'_>) -> Result<R> + Send + Sync + 'static,
    ) -> Self {
        self.jvp = Some(Arc::new(move |context| rule(context).map(Into::into)));
        self
    }

    /// Sets the batching rule. It returns the outputs, each with the batch as its first dimension.
    pub fn batch<R: Into<Outputs>>(
        mut self,
        rule: impl Fn(&Batch<'_>) -> Result<R> + Send + Sync + 'static,
    ) -> Self {
        self.batch = Some(Arc::new(move |context| rule(context).map(Into::into)));
        self
    }

    /// Opts in to a loop over the batch under `vmap`.
    pub fn batch_by_loop(self) -> Self {
        self.batch(|context| context.looped())
    }

    /// Applies the operator, which must have one output.
    pub fn call(&self, inputs: &[&Tensor]) -> Result<Tensor> {
        self.call_multi(inputs)?
            .single()
            .map_err(|error| error.within(self.name.to_string()))
    }

    /// Applies the operator.
    pub fn call_multi(&self, inputs: &[&Tensor]) -> Result<Outputs> {
        Op::new(self.clone())
            .bind_multi(inputs)
            .map_err(|error| error.within(self.name.to_string()))
    }
}

impl fmt::Debug for CustomOp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

fn specs(outputs: &[Tensor]) -> List<Spec> {
    outputs.iter().map(Tensor::spec).collect()
}

impl Primitive for CustomOp {
    fn name(&self) -> &str {
        &self.name
    }

    fn eval(&self, inputs: &[&Tensor]) -> Result<Outputs> {
        (self.forward)(inputs)
    }

    fn infer(&self, inputs: &[&Tensor]) -> Result<List<Spec>> {
        Ok(specs(&self.eval(inputs)?))
    }

    fn vjp(&self, context: &Vjp<'_>) -> Result<Derivatives> {
        self.backward
            .as_ref()
            .ok_or_else(|| missing(&self.name, Rule::Vjp))?(context)
    }

    fn jvp(&self, context: &Jvp<'_>) -> Result<Derivatives> {
        self.jvp
            .as_ref()
            .ok_or_else(|| missing(&self.name, Rule::Jvp))?(context)
    }

    fn batch(&self, context: &Batch<'_>) -> Result<Outputs> {
        let rule = self
            .batch
            .clone()
            .ok_or_else(|| missing(&self.name, Rule::Batch))?;
        let mapped = Mapped {
            example: context.op.clone(),
            rule,
            batched: context.batched.to_vec(),
        };
        Op::new(mapped).bind_multi(context.inputs)
    }
}

/// A custom operator over a batch. Its kernel is the batching rule, and its derivatives are the
/// operator's own, mapped: so the transforms outside `vmap` never see how the batch was computed.
#[derive(Clone)]
struct Mapped {
    example: Op,
    rule: Arc<Batched>,
    batched: Vec<bool>,
}

/// The inputs and outputs of one example, inside a mapping.
struct Example {
    mapping: Mapping,
    inputs: Outputs,
    outputs: Outputs,
}

impl Mapped {
    fn size(&self, shapes: impl Fn(usize) -> Dim) -> Dim {
        self.batched
            .iter()
            .position(|&batched| batched)
            .map_or(Dim::ONE, shapes)
    }

    fn example(&self, inputs: &[&Tensor], outputs: &[Tensor]) -> Example {
        let mapping = Mapping::new(self.size(|input| inputs[input].shape()[0]));
        let inputs = inputs
            .iter()
            .enumerate()
            .map(|(index, input)| self.enter(&mapping, index, input))
            .collect();
        let outputs = outputs
            .iter()
            .map(|output| mapping.wrap(output.clone()))
            .collect();
        Example {
            mapping,
            inputs,
            outputs,
        }
    }

    fn enter(&self, mapping: &Mapping, input: usize, tensor: &Tensor) -> Tensor {
        if self.batched[input] {
            mapping.wrap(tensor.clone())
        } else {
            tensor.clone()
        }
    }
}

impl fmt::Debug for Mapped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "vmap({:?}, batched={:?})", self.example, self.batched)
    }
}

impl Primitive for Mapped {
    fn name(&self) -> &str {
        self.example.name()
    }

    fn eval(&self, inputs: &[&Tensor]) -> Result<Outputs> {
        let size = self.size(|input| inputs[input].shape()[0]);
        (self.rule)(&Batch {
            op: &self.example,
            size,
            inputs,
            batched: &self.batched,
        })
    }

    fn infer(&self, inputs: &[&Tensor]) -> Result<List<Spec>> {
        Ok(specs(&self.eval(inputs)?))
    }

    fn vjp(&self, context: &Vjp<'_>) -> Result<Derivatives> {
        let Example {
            mapping,
            inputs,
            outputs,
        } = self.example(context.inputs, context.outputs);
        let cotangents: Derivatives = context
            .cotangents
            .iter()
            .map(|g| g.clone().map(|g| mapping.wrap(g)))
            .collect();
        let example = Vjp {
            op: &self.example,
            inputs: &borrowed(&inputs),
            outputs: &outputs,
            cotangents: &cotangents,
            wanted: context.wanted,
        };
        let gradients = example.run()?.into_iter().zip(&self.batched);
        let gather = |gradient: Tensor, batched: bool| {
            let stacked = mapping.unwrap(&gradient)?;
            if batched {
                Ok(stacked)
            } else {
                stacked.sum(0, false)
            }
        };
        gradients
            .map(|(gradient, &batched)| {
                gradient
                    .map(|gradient| gather(gradient, batched))
                    .transpose()
            })
            .collect()
    }

    fn jvp(&self, context: &Jvp<'_>) -> Result<Derivatives> {
        let Example {
            mapping,
            inputs,
            outputs,
        } = self.example(context.inputs, context.outputs);
        let tangents = context.tangents.iter().enumerate();
        let tangents: Derivatives = tangents
            .map(|(index, t)| t.as_ref().map(|t| self.enter(&mapping, index, t)))
            .collect();
        let example = Jvp {
            op: &self.example,
            inputs: &borrowed(&inputs),
            outputs: &outputs,
            tangents: &tangents,
        };
        example
            .run()?
            .iter()
            .map(|t| t.as_ref().map(|t| mapping.unwrap(t)).transpose())
            .collect()
    }

    /// Merges the two batches into one.
    fn batch(&self, context: &Batch<'_>) -> Result<Outputs> {
        let sizes = [
            context.size,
            self.size(|input| context.example_shape(input)[0]),
        ];
        let batched: Vec<bool> = self
            .batched
            .iter()
            .zip(context.batched)
            .map(|(inner, outer)| inner | outer)
            .collect();
        let inputs = List::try_from_fn(batched.len(), |index| {
            if !batched[index] {
                return Ok(context.inputs[index].clone());
            }
            let stacked = context.stacked(index)?;
            let both = if self.batched[index] {
                stacked
            } else {
                stacked.unsqueeze(1)?
            };
            both.expanded(&Shape::join(&[&sizes, &both.shape()[2..]]))?
                .flatten(0, 1)
        })?;
        let outputs = Op::new(Self {
            batched,
            ..self.clone()
        })
        .bind_multi(&borrowed(&inputs))?;
        let split = |output: &Tensor| {
            crate::transform::batching::check_output(self.name(), output, sizes[0] * sizes[1])?;
            output.reshaped(&Shape::join(&[&sizes, &output.shape()[1..]]))
        };
        outputs.iter().map(split).collect()
    }
}
