//! The engine's tensors and transforms, for the checker.
//!
//! The outermost backward pass runs on the tape behind `backward`, and any other through [`vjp`].
//! So both of the engine's styles are judged, and against each other.

mod convert;

pub(crate) use convert::{call_error, to_engine};

use gradvet_check::adapter::{Adapter, Body, Tensors, next_tensor};
use gradvet_check::{Array, Backward, CallError, Outputs};
use gradvet_tensor::{
    Error, ErrorKind, Result, Rule, Tensor, autograd, enable_grad, fallback_loops, jvp, vjp, vmap,
    vmap_dims,
};
use std::cell::Cell;

/// gradvet's own engine: the adapter behind [`check`](crate::check), and the suite's library.
#[derive(Clone, Debug, Default)]
pub struct Engine;

impl Adapter for Engine {
    type Tensor = Tensor;
    type Returned<T> = Result<T>;

    fn returned<T>(returned: Result<T>) -> Result<T, CallError> {
        returned.map_err(call_error)
    }

    fn tensor(&self, array: &Array) -> Result<Tensor, CallError> {
        convert::upload(array)
    }

    fn array(&self, tensor: &Tensor) -> Result<Array, CallError> {
        convert::download(tensor)
    }

    fn square(&self, tensor: &Tensor) -> Result<Tensor, CallError> {
        tensor.mul(tensor).map_err(call_error)
    }

    fn tracked(
        &self,
        f: &Body<Tensor>,
        inputs: &[Tensor],
        wrt: &[usize],
    ) -> Result<Vec<Tensor>, CallError> {
        let partial = Partial::new(f, inputs, wrt);
        let outputs = vjp(|x| partial.call(x), &partial.chosen()).map(|(outputs, _)| outputs);
        partial.finish(outputs.map_err(call_error))
    }

    fn reverse(
        &self,
        f: &Body<Tensor>,
        inputs: &[Tensor],
        wrt: &[usize],
        cotangents: &[Tensor],
        backward: Backward,
        nested: bool,
    ) -> Result<Vec<Tensor>, CallError> {
        let partial = Partial::new(f, inputs, wrt);
        let gradients = match nested {
            true => by_vjp(&partial, cotangents, backward),
            false => on_tape(&partial, cotangents, backward),
        };
        partial.finish(gradients.map_err(|error| match (backward, error.kind()) {
            // The backward rule is there, and it is the rule that cannot be batched.
            (
                Backward::Stacked,
                ErrorKind::MissingRule {
                    rule: Rule::Batch, ..
                },
            ) => CallError::Raised(error.to_string()),
            _ => call_error(error),
        }))
    }

    fn forward(
        &self,
        f: &Body<Tensor>,
        inputs: &[Tensor],
        wrt: &[usize],
        tangents: &[Tensor],
    ) -> Result<Vec<Tensor>, CallError> {
        let partial = Partial::new(f, inputs, wrt);
        let both = jvp(|x| partial.call(x), &partial.chosen(), &tangents.to_vec());
        partial.finish(both.map(|(_, tangents)| tangents).map_err(call_error))
    }

    fn vmap(
        &self,
        f: &Body<Tensor>,
        inputs: &[Tensor],
        axes: &[Option<usize>],
    ) -> Result<Vec<Tensor>, CallError> {
        let all: Vec<_> = (0..inputs.len()).collect();
        let partial = Partial::new(f, inputs, &all);
        let dims: Vec<_> = axes
            .iter()
            .map(|axis| axis.map(|axis| axis as i64))
            .collect();
        let outputs = vmap_dims(|x: &Vec<Tensor>| partial.call(x), dims, 0)(&inputs.to_vec());
        partial.finish(outputs.map_err(call_error))
    }

    fn around(
        &self,
        _inputs: &[Array],
        call: &dyn Fn() -> Result<Outputs, CallError>,
    ) -> Result<Outputs, CallError> {
        let before = fallback_loops();
        let mut outputs = enable_grad(call)?;
        if fallback_loops() > before {
            outputs
                .fallback_loops
                .push("an operator that is batched by a loop".into());
        }
        Ok(outputs)
    }
}

/// A body as a function of some of its inputs, with the engine's error type.
struct Partial<'a> {
    f: &'a Body<'a, Tensor>,
    inputs: &'a [Tensor],
    wrt: &'a [usize],
    /// The body's own error, which cannot travel through the engine's transforms.
    failure: Cell<Option<CallError>>,
}

impl<'a> Partial<'a> {
    fn new(f: &'a Body<'a, Tensor>, inputs: &'a [Tensor], wrt: &'a [usize]) -> Self {
        let failure = Cell::new(None);
        Self {
            f,
            inputs,
            wrt,
            failure,
        }
    }

    fn chosen(&self) -> Vec<Tensor> {
        self.wrt
            .iter()
            .map(|&index| self.inputs[index].clone())
            .collect()
    }

    fn call(&self, chosen: &[Tensor]) -> Result<Vec<Tensor>> {
        let mut inputs = self.inputs.to_vec();
        for (&index, tensor) in self.wrt.iter().zip(chosen) {
            inputs[index] = tensor.clone();
        }
        (self.f)(&inputs).map_err(|failure| {
            let error = ErrorKind::Argument(failure.to_string()).into();
            self.failure.set(Some(failure));
            error
        })
    }

    fn finish<T>(&self, result: Result<T, CallError>) -> Result<T, CallError> {
        self.failure.take().map_or(result, Err)
    }
}

fn by_vjp(partial: &Partial, cotangents: &[Tensor], backward: Backward) -> Result<Vec<Tensor>> {
    let (_, pullback) = vjp(|x| partial.call(x), &partial.chosen())?;
    let cotangents = cotangents.to_vec();
    match backward {
        Backward::Once => pullback.call(&cotangents),
        Backward::Twice => sum(pullback.call(&cotangents)?, pullback.call(&cotangents)?),
        Backward::Stacked => vmap(|one: &Vec<Tensor>| pullback.call(one))(&cotangents),
        _ => Err(unknown(backward)),
    }
}

/// `autograd::grad` leaves alone the gradients of whatever leaves the user's closure captures.
fn on_tape(partial: &Partial, cotangents: &[Tensor], backward: Backward) -> Result<Vec<Tensor>> {
    let leaves = partial.chosen().into_iter().map(|x| x.requires_grad_(true));
    let leaves = leaves.collect::<Result<Vec<_>>>()?;
    let outputs = partial.call(&leaves)?;
    let tracked = outputs
        .iter()
        .zip(cotangents)
        .filter(|(output, _)| output.requires_grad());
    let (roots, seeds): (Vec<_>, Vec<_>) = tracked.unzip();
    let batch = match (backward, cotangents.first()) {
        (Backward::Stacked, Some(stack)) => Some(stack.size(0)?),
        _ => None,
    };
    let options = autograd::Options::new()
        .cotangents(seeds)
        .allow_unused(true)
        .batched(batch.is_some());
    let pass = |retain: bool| {
        let gradients = match roots.is_empty() {
            true => vec![None; leaves.len()],
            false => {
                let leaves: Vec<_> = leaves.iter().collect();
                autograd::grad(&roots, &leaves, &options.clone().retain_graph(retain))?
            }
        };
        let or_zeros = |(gradient, leaf): (Option<Tensor>, &Tensor)| match (gradient, batch) {
            (Some(gradient), _) => Ok(gradient),
            (None, None) => leaf.zeros_like(),
            (None, Some(size)) => leaf.zeros_like()?.expand([&[size], leaf.shape()].concat()),
        };
        gradients
            .into_iter()
            .zip(&leaves)
            .map(or_zeros)
            .collect::<Result<Vec<_>>>()
    };
    match backward {
        Backward::Once | Backward::Stacked => pass(false),
        Backward::Twice => sum(pass(true)?, pass(false)?),
        _ => Err(unknown(backward)),
    }
}

fn sum(first: Vec<Tensor>, second: Vec<Tensor>) -> Result<Vec<Tensor>> {
    first.iter().zip(&second).map(|(a, b)| a.add(b)).collect()
}

fn unknown(backward: Backward) -> Error {
    ErrorKind::Unsupported(format!("the engine has no backward pass {backward:?}")).into()
}

impl Tensors<Engine> for Tensor {
    type Owned = Self;

    fn flatten(&self, list: &mut Vec<Self>) {
        list.push(self.clone());
    }

    fn refill(&self, list: &mut dyn Iterator<Item = Self>) -> Result<Self, CallError> {
        next_tensor(list)
    }
}
