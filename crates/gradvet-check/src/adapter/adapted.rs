//! A Rust library's tensors and derivatives, and a closure on them as a [`Function`].

use crate::model::{Array, Backward, CallError, Function, Outputs, Transform};

/// A function on the tensors `T` of one library.
pub type Body<'a, T> = dyn Fn(&[T]) -> Result<Vec<T>, CallError> + 'a;

/// One library's tensors and derivatives.
///
/// Transforms nest: `f` may itself call the adapter, and `inputs` may be tracked by a transform
/// further out. The methods mean what the variants of [`Transform`] mean.
pub trait Adapter {
    /// The library's tensor, of any rank and dtype.
    type Tensor: Clone;

    /// How the library's functions return a `T`: as it is, or in the library's `Result`.
    type Returned<T>;

    /// What was returned, or why nothing was.
    fn returned<T>(returned: Self::Returned<T>) -> Result<T, CallError>;

    /// A copy of `array`, with its strides where the library can have them.
    fn tensor(&self, array: &Array) -> Result<Self::Tensor, CallError>;

    /// A copy of `tensor` on the host.
    fn array(&self, tensor: &Self::Tensor) -> Result<Array, CallError>;

    /// `tensor · tensor`, elementwise.
    fn square(&self, tensor: &Self::Tensor) -> Result<Self::Tensor, CallError>;

    /// `f(inputs)`, with a gradient required of the inputs at `wrt`.
    fn tracked(
        &self,
        f: &Body<Self::Tensor>,
        inputs: &[Self::Tensor],
        wrt: &[usize],
    ) -> Result<Vec<Self::Tensor>, CallError>;

    /// The gradients of the inputs at `wrt`, given a cotangent for each output of `f`.
    /// The call is `nested` if another derivative, a `vmap` or gradient tracking surrounds it.
    fn reverse(
        &self,
        f: &Body<Self::Tensor>,
        inputs: &[Self::Tensor],
        wrt: &[usize],
        cotangents: &[Self::Tensor],
        backward: Backward,
        nested: bool,
    ) -> Result<Vec<Self::Tensor>, CallError>;

    /// The tangents of the outputs of `f`, given a tangent for each input at `wrt`.
    fn forward(
        &self,
        _f: &Body<Self::Tensor>,
        _inputs: &[Self::Tensor],
        _wrt: &[usize],
        _tangents: &[Self::Tensor],
    ) -> Result<Vec<Self::Tensor>, CallError> {
        Err(lacks("forward mode"))
    }

    /// `f` mapped over `axes` of its inputs.
    fn vmap(
        &self,
        _f: &Body<Self::Tensor>,
        _inputs: &[Self::Tensor],
        _axes: &[Option<usize>],
    ) -> Result<Vec<Self::Tensor>, CallError> {
        Err(lacks("vmap"))
    }

    /// Surrounds one whole call, to note its fallback loops or to explain its error.
    fn around(
        &self,
        _inputs: &[Array],
        call: &dyn Fn() -> Result<Outputs, CallError>,
    ) -> Result<Outputs, CallError> {
        call()
    }
}

/// A closure on a library's tensors, as a [`Function`].
pub struct Adapted<'a, A: Adapter> {
    pub(super) adapter: A,
    body: Box<Body<'a, A::Tensor>>,
    is_constant_output: Box<dyn Fn(usize) -> bool + 'a>,
}

impl<'a, A: Adapter> Adapted<'a, A> {
    /// `body`, run through `adapter`.
    pub fn new(adapter: A, body: Box<Body<'a, A::Tensor>>) -> Self {
        Self {
            adapter,
            body,
            is_constant_output: Box::new(|_| false),
        }
    }

    /// Declares which outputs carry no derivative.
    pub fn constant_outputs(mut self, is_constant: impl Fn(usize) -> bool + 'a) -> Self {
        self.is_constant_output = Box::new(is_constant);
        self
    }

    /// The last transform is the outermost, so it is taken off first.
    fn apply(
        &self,
        transforms: &[Transform],
        inputs: &[A::Tensor],
        nested: bool,
    ) -> Result<Vec<A::Tensor>, CallError> {
        let Some((last, inner)) = transforms.split_last() else {
            return (self.body)(inputs);
        };
        let plain = matches!(
            last,
            Transform::Shared { .. }
                | Transform::Reused { .. }
                | Transform::Again { .. }
                | Transform::Echoed
        );
        let f = |inputs: &[A::Tensor]| self.apply(inner, inputs, nested || !plain);
        let adapter = &self.adapter;
        match last {
            Transform::Reverse {
                wrt,
                outputs,
                backward,
            } => {
                let (inputs, cotangents) = split_tail(inputs, outputs.len())?;
                let chosen = |inputs: &[A::Tensor]| pick(&f(inputs)?, outputs);
                adapter.reverse(&chosen, inputs, wrt, cotangents, *backward, nested)
            }
            Transform::Forward { wrt, outputs } => {
                let (inputs, tangents) = split_tail(inputs, wrt.len())?;
                let chosen = |inputs: &[A::Tensor]| pick(&f(inputs)?, outputs);
                adapter.forward(&chosen, inputs, wrt, tangents)
            }
            Transform::Vmap { axes } => adapter.vmap(&f, inputs, axes),
            Transform::Tracked { wrt } => adapter.tracked(&f, inputs, wrt),
            Transform::Shared { from, to } => {
                let mut inputs = inputs.to_vec();
                inputs[*to] = inputs[*from].clone();
                f(&inputs)
            }
            Transform::Reused { input } => {
                let before = adapter.square(&inputs[*input])?;
                let mut outputs = f(inputs)?;
                outputs.extend([before, adapter.square(&inputs[*input])?]);
                Ok(outputs)
            }
            Transform::Again { input } => {
                let mut others = inputs.to_vec();
                others[*input] = adapter.square(&inputs[*input])?;
                Ok([f(inputs)?, f(&others)?].concat())
            }
            Transform::Echoed => Ok([&f(inputs)?, inputs].concat()),
            Transform::Compiled { .. } => Err(lacks("compiler")),
        }
    }
}

impl<A: Adapter> Function for Adapted<'_, A> {
    fn call(&self, transforms: &[Transform], inputs: &[Array]) -> Result<Outputs, CallError> {
        let adapter = &self.adapter;
        adapter.around(inputs, &|| {
            let tensors = inputs.iter().map(|array| adapter.tensor(array));
            let outputs =
                self.apply(transforms, &tensors.collect::<Result<Vec<_>, _>>()?, false)?;
            let arrays = outputs.iter().map(|tensor| adapter.array(tensor));
            Ok(arrays.collect::<Result<Vec<_>, _>>()?.into())
        })
    }

    fn is_constant_output(&self, index: usize) -> bool {
        (self.is_constant_output)(index)
    }
}

fn lacks(mode: &str) -> CallError {
    CallError::Unsupported(format!("the library has no {mode}"))
}

fn split_tail<T>(all: &[T], count: usize) -> Result<(&[T], &[T]), CallError> {
    let given = all.len();
    let head = given.checked_sub(count).ok_or_else(|| {
        CallError::Raised(format!(
            "the derivative takes {count} cotangents or tangents, but has {given} inputs in all"
        ))
    })?;
    Ok(all.split_at(head))
}

fn pick<T: Clone>(outputs: &[T], indices: &[usize]) -> Result<Vec<T>, CallError> {
    let count = outputs.len();
    let output = |&index: &usize| {
        outputs.get(index).cloned().ok_or_else(|| {
            CallError::Raised(format!(
                "there is no output {index}: the function gave {count}"
            ))
        })
    };
    indices.iter().map(output).collect()
}
