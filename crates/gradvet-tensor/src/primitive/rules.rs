//! What each rule of a primitive is given, and the families of rules that most primitives use.

use std::cell::Cell;

use super::{Derivatives, List, Op, Outputs};
use crate::{Dim, Result, Shape, Tensor, stack};

pub(crate) fn borrowed(tensors: &[Tensor]) -> List<&Tensor> {
    tensors.iter().collect()
}

/// The context of a reverse-mode rule.
pub struct Vjp<'a> {
    pub(crate) op: &'a Op,
    pub(crate) inputs: &'a [&'a Tensor],
    pub(crate) outputs: &'a [Tensor],
    pub(crate) cotangents: &'a [Option<Tensor>],
    pub(crate) wanted: &'a [bool],
}

impl<'a> Vjp<'a> {
    /// The inputs of the forward pass.
    pub fn inputs(&self) -> &'a [&'a Tensor] {
        self.inputs
    }

    /// The outputs of the forward pass.
    pub fn outputs(&self) -> &'a [Tensor] {
        self.outputs
    }

    /// The cotangent of an output: zeros if nothing depends on it.
    pub fn cotangent(&self, output: usize) -> Result<Tensor> {
        self.given(output).map_or_else(
            || self.outputs[output].zeros_like(),
            |given| Ok(given.clone()),
        )
    }

    /// The cotangent of an output, if anything depends on it.
    pub fn given(&self, output: usize) -> Option<&'a Tensor> {
        self.cotangents[output].as_ref()
    }

    /// Whether the gradient of an input is needed.
    pub fn wants(&self, input: usize) -> bool {
        self.wanted[input]
    }

    /// Calls `gradient` with the position of each input whose gradient is needed.
    #[inline]
    pub fn each(&self, mut gradient: impl FnMut(usize) -> Result<Tensor>) -> Result<Derivatives> {
        List::try_from_fn(self.inputs.len(), |input| {
            self.wants(input).then(|| gradient(input)).transpose()
        })
    }

    /// The transpose of the primitive's forward-mode rule, which must not itself bind the primitive
    /// on a tangent.
    pub fn transposed_jvp(&self) -> Result<Derivatives> {
        let push = |origin: &Vec<Tensor>| {
            let mut origin = origin.iter().cloned();
            let tangents: Vec<_> = self
                .wanted
                .iter()
                .map(|&wanted| wanted.then(|| origin.next()).flatten())
                .collect();
            let context = Jvp {
                op: self.op,
                inputs: self.inputs,
                outputs: self.outputs,
                tangents: &tangents,
            };
            let pushed = self
                .op
                .jvp(&context)?
                .into_iter()
                .zip(self.outputs)
                .zip(self.cotangents);
            let used = pushed.filter(|(_, cotangent)| cotangent.is_some());
            used.map(|((tangent, output), _)| tangent.map_or_else(|| output.zeros_like(), Ok))
                .collect()
        };
        let origin = self
            .each(|input| self.inputs[input].zeros_like())?
            .into_iter()
            .flatten()
            .collect();
        let (_, pullback) = crate::vjp::<Vec<Tensor>, Vec<Tensor>>(push, &origin)?;
        let mut gradients = pullback
            .call(&self.cotangents.iter().flatten().cloned().collect())?
            .into_iter();
        Ok(self
            .wanted
            .iter()
            .map(|&wanted| wanted.then(|| gradients.next()).flatten())
            .collect())
    }
}

/// The context of a forward-mode rule.
pub struct Jvp<'a> {
    pub(crate) op: &'a Op,
    pub(crate) inputs: &'a [&'a Tensor],
    pub(crate) outputs: &'a [Tensor],
    pub(crate) tangents: &'a [Option<Tensor>],
}

impl<'a> Jvp<'a> {
    /// The inputs.
    pub fn inputs(&self) -> &'a [&'a Tensor] {
        self.inputs
    }

    /// The outputs.
    pub fn outputs(&self) -> &'a [Tensor] {
        self.outputs
    }

    /// The tangent of an input: zeros if it is constant.
    pub fn tangent(&self, input: usize) -> Result<Tensor> {
        self.given(input).map_or_else(
            || self.inputs[input].zeros_like(),
            |given| Ok(given.clone()),
        )
    }

    /// The tangent of an input, unless it is constant.
    pub fn given(&self, input: usize) -> Option<&'a Tensor> {
        self.tangents[input].as_ref()
    }

    /// The sum of `term(input, tangent)` over the inputs that are not constant, as the tangent of
    /// the only output.
    pub fn sum(
        &self,
        mut term: impl FnMut(usize, &Tensor) -> Result<Tensor>,
    ) -> Result<Derivatives> {
        let mut total: Option<Tensor> = None;
        for (input, tangent) in self.tangents.iter().enumerate() {
            if let Some(tangent) = tangent {
                let term = term(input, tangent)?;
                total = Some(match total {
                    Some(total) => total.add(term)?,
                    None => term,
                });
            }
        }
        Ok(total.into())
    }

    /// The rule of a primitive that is linear in its floating-point inputs taken together: it is
    /// applied to their tangents. Integer inputs stay as they are.
    pub fn linear(&self) -> Result<Derivatives> {
        let inputs = List::try_from_fn(self.inputs.len(), |index| match self.inputs[index] {
            input if input.dtype().is_differentiable() => self.tangent(index),
            input => Ok(input.clone()),
        })?;
        Ok(self
            .op
            .bind_multi(&borrowed(&inputs))?
            .into_iter()
            .map(Some)
            .collect())
    }

    /// The rule of a primitive that is linear in each input on its own, as a product is.
    pub fn bilinear(&self) -> Result<Derivatives> {
        self.sum(|index, tangent| {
            let mut inputs: List<&Tensor> = self.inputs.iter().copied().collect();
            inputs[index] = tangent;
            self.op.bind(&inputs)
        })
    }
}

/// The context of a batching rule. At least one input is batched.
pub struct Batch<'a> {
    pub(crate) op: &'a Op,
    pub(crate) size: Dim,
    pub(crate) inputs: &'a [&'a Tensor],
    pub(crate) batched: &'a [bool],
}

thread_local! {
    static LOOPS: Cell<u64> = const { Cell::new(0) };
}

/// How many times a batching rule on this thread has fallen back to a loop over the batch.
pub fn fallback_loops() -> u64 {
    LOOPS.get()
}

impl<'a> Batch<'a> {
    /// The number of examples.
    pub fn size(&self) -> Dim {
        self.size
    }

    /// The inputs. A batched one has the batch as an extra, first dimension.
    pub fn inputs(&self) -> &'a [&'a Tensor] {
        self.inputs
    }

    /// Whether an input differs among the examples.
    pub fn is_batched(&self, input: usize) -> bool {
        self.batched[input]
    }

    /// The shape that an input has in one example.
    pub fn example_shape(&self, input: usize) -> &'a [Dim] {
        &self.inputs[input].shape()[usize::from(self.batched[input])..]
    }

    /// An input with the batch as its first dimension, repeated without copying if it had none.
    pub fn stacked(&self, input: usize) -> Result<Tensor> {
        match self.inputs[input] {
            tensor if self.batched[input] => Ok(tensor.clone()),
            tensor => tensor.expanded(&tensor.to_shape().inserted(0, self.size)),
        }
    }

    /// Applies `op` to every input [`stacked`](Self::stacked). Use it for the same primitive with
    /// its dimensions moved up by one.
    pub fn with_stacked(&self, op: &Op) -> Result<Outputs> {
        let inputs = List::try_from_fn(self.inputs.len(), |input| self.stacked(input))?;
        op.bind_multi(&borrowed(&inputs))
    }

    /// The rule of a primitive that already maps over leading dimensions.
    pub fn leading(&self) -> Result<Outputs> {
        self.with_stacked(self.op)
    }

    /// The rule of a primitive that broadcasts its inputs against each other.
    pub fn elementwise(&self) -> Result<Outputs> {
        self.op.bind_multi(&borrowed(&self.aligned()?))
    }

    /// The inputs, padded so that broadcasting puts the batch first.
    pub(crate) fn aligned(&self) -> Result<List<Tensor>> {
        let rank = (0..self.inputs.len())
            .map(|input| self.example_shape(input).len())
            .max()
            .unwrap_or(0);
        List::try_from_fn(self.inputs.len(), |input| {
            let shape = self.example_shape(input);
            if !self.batched[input] || shape.len() == rank {
                return Ok(self.inputs[input].clone());
            }
            let padding = vec![Dim::ONE; rank - shape.len()];
            self.inputs[input].reshaped(&Shape::join(&[&[self.size], &padding, shape]))
        })
    }

    /// Applies the primitive to each example in turn. This is slow, and [`fallback_loops`] counts it.
    pub fn looped(&self) -> Result<Outputs> {
        LOOPS.set(LOOPS.get() + 1);
        let size = self.size.concrete()?;
        let mut columns: Vec<Vec<Tensor>> = Vec::new();
        // An empty batch runs one made-up example, to learn the shapes of the outputs.
        for example in 0..size.max(1) {
            let inputs = List::try_from_fn(self.inputs.len(), |input| match self.inputs[input] {
                tensor if !self.batched[input] => Ok(tensor.clone()),
                tensor if size == 0 => tensor.new_zeros(self.example_shape(input)),
                tensor => tensor.select(0, example),
            })?;
            let outputs = self.op.bind_multi(&borrowed(&inputs))?;
            columns.resize_with(outputs.len(), Vec::new);
            columns
                .iter_mut()
                .zip(outputs)
                .for_each(|(column, output)| column.push(output));
        }
        columns
            .iter()
            .map(|column| stack(column, 0)?.narrow(0, 0, size))
            .collect()
    }
}
