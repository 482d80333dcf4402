//! Reverse mode as function transforms: `vjp`, `grad` and `value_and_grad`.

use std::sync::Weak;

use super::backward::Pass;
use super::cotangents::Cotangents;
use super::level::Scope;
use super::tape::Edge;
use super::tree::{Tree, check_differentiable, check_matching, through_leaves};
use crate::error::ensure;
use crate::{Result, Tensor};

/// The graph of one call, between flat lists of tensors.
pub(super) struct Recording {
    inputs: Vec<Tensor>,
    leaves: Vec<Edge>,
    pub(super) outputs: Vec<Tensor>,
    roots: Vec<Option<Edge>>,
}

impl Recording {
    pub(super) fn new(
        transform: &'static str,
        inputs: Vec<Tensor>,
        function: &mut dyn FnMut(Vec<Tensor>) -> Result<Vec<Tensor>>,
    ) -> Result<Self> {
        check_differentiable(transform, &inputs)?;
        let scope = Scope::new(transform);
        let level = scope.level();
        let leaves: Vec<Edge> = inputs.iter().map(|_| Edge::leaf(Weak::new())).collect();
        let wrapped = leaves
            .iter()
            .zip(&inputs)
            .map(|(leaf, input)| leaf.clone().carrying(level, input.clone()));
        let (mut outputs, mut roots) = (Vec::new(), Vec::new());
        for output in function(wrapped.collect())? {
            output.check_live()?;
            let tracked = output.tracked(level);
            roots.push(tracked.map(|tracked| tracked.edge.clone()));
            outputs.push(tracked.map_or(&output, |tracked| &tracked.primal).clone());
        }
        Ok(Self {
            inputs,
            leaves,
            outputs,
            roots,
        })
    }

    pub(super) fn pull(&self, cotangents: Vec<Tensor>, retain: bool) -> Result<Vec<Tensor>> {
        let mut pending = Cotangents::default();
        for (root, cotangent) in self.roots.iter().zip(cotangents) {
            if let Some(root) = root {
                pending.add(root, cotangent)?;
            }
        }
        let arrived = Pass {
            retain,
            ..Pass::default()
        }
        .run(pending)?;
        let gradient = |(leaf, input): (&Edge, &Tensor)| {
            arrived.get(leaf).map_or_else(|| input.zeros_like(), Ok)
        };
        self.leaves.iter().zip(&self.inputs).map(gradient).collect()
    }
}

/// The linear map from cotangents of a function's outputs to gradients of its inputs. See [`vjp`].
pub struct Pullback<A, B> {
    recording: Recording,
    input: A,
    output: std::marker::PhantomData<fn(&B)>,
}

impl<A: Tree, B: Tree> Pullback<A, B> {
    /// The gradients for these cotangents, which must match the outputs. It can be called many times.
    pub fn call(&self, cotangents: &B) -> Result<A> {
        let cotangents = cotangents.to_leaves();
        check_matching("vjp", "cotangent", &cotangents, &self.recording.outputs)?;
        Ok(self
            .input
            .with_leaves(self.recording.pull(cotangents, true)?))
    }
}

/// Evaluates `function` at `input`, and returns the result with its [`Pullback`].
///
/// Complex gradients follow PyTorch: the pullback applies the conjugate transpose.
pub fn vjp<A: Tree, B: Tree>(
    function: impl FnOnce(&A) -> Result<B>,
    input: &A,
) -> Result<(B, Pullback<A, B>)> {
    let (recording, output) = through_leaves(function, input, |leaves, flat| {
        Recording::new("vjp", leaves, flat)
    })?;
    let output = output.with_leaves(recording.outputs.clone());
    let input = input.with_leaves(recording.inputs.clone());
    Ok((
        output,
        Pullback {
            recording,
            input,
            output: std::marker::PhantomData,
        },
    ))
}

fn flat_value_and_grad(
    inputs: Vec<Tensor>,
    function: &mut dyn FnMut(Vec<Tensor>) -> Result<Vec<Tensor>>,
) -> Result<(Tensor, Vec<Tensor>)> {
    let recording = Recording::new("grad", inputs, function)?;
    let value = recording.outputs[0].clone();
    let seed = || {
        ensure!(
            value.rank() == 0,
            Shape,
            "the function must return a 0-d tensor, got shape {:?}",
            value.shape()
        );
        ensure!(
            value.dtype().is_float(),
            DType,
            "the function must return a real float, got {}",
            value.dtype()
        );
        value.new_full(&[], 1)
    };
    let seed = seed().map_err(|error| error.within("grad"))?;
    let gradients = recording.pull(vec![seed], false)?;
    Ok((value, gradients))
}

/// A function that gives the value of the real, 0-d `function` and its gradient.
pub fn value_and_grad<A: Tree>(
    function: impl Fn(&A) -> Result<Tensor>,
) -> impl Fn(&A) -> Result<(Tensor, A)> {
    move |input| {
        let ((value, gradients), _) = through_leaves(&function, input, flat_value_and_grad)?;
        Ok((value, input.with_leaves(gradients)))
    }
}

/// The gradient of the real, 0-d `function`, in the structure of its argument. What the closure
/// captures is held constant.
///
/// ```
/// use gradvet_tensor::{Tensor, grad};
///
/// let second = grad(grad(|x: &Tensor| x.pow(3)));
/// assert_eq!(second(&Tensor::new(2.0)?)?.item::<f64>()?, 12.0);
/// # Ok::<(), gradvet_tensor::Error>(())
/// ```
pub fn grad<A: Tree>(function: impl Fn(&A) -> Result<Tensor>) -> impl Fn(&A) -> Result<A> {
    let both = value_and_grad(function);
    move |input| Ok(both(input)?.1)
}
