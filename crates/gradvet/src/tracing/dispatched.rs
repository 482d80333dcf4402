//! Listening to what a function dispatches.

use std::cell::RefCell;
use std::collections::HashSet;
use std::rc::Rc;

use gradvet_tensor::dispatch::{Arg, Interceptor, Operator, intercept};
use gradvet_tensor::{Op, Outputs, Result, Tensor};

/// A call of an operator, with plain tensors as its arguments.
pub(super) struct Dispatched {
    pub(super) operator: &'static Operator,
    pub(super) args: Vec<Arg>,
}

#[derive(Default)]
struct Calls {
    calls: RefCell<Vec<Dispatched>>,
    seen: RefCell<HashSet<String>>,
}

impl Interceptor for Calls {
    fn operator(&self, operator: &'static Operator, args: &[Arg]) -> Result<Option<Vec<Tensor>>> {
        let tensors = Arg::tensors(args)
            .iter()
            .map(Tensor::detach)
            .collect::<Result<Vec<_>>>()?;
        // A tensor that a rule has batched holds no values of its own.
        if tensors.iter().all(|tensor| tensor.strides().is_ok()) {
            let args = Arg::with_tensors(args, tensors);
            if self
                .seen
                .borrow_mut()
                .insert(format!("{operator:?} {args:.17?}"))
            {
                self.calls.borrow_mut().push(Dispatched { operator, args });
            }
        }
        Ok(None)
    }
}

/// The different calls that `body` makes, with those that operators and their rules make in turn.
pub(super) fn operators_of<T>(body: impl FnOnce() -> Result<T>) -> Result<Vec<Dispatched>> {
    let listener = Rc::new(Calls::default());
    intercept(listener.clone(), body)?;
    Ok(listener.calls.take())
}

#[derive(Default)]
struct Kernels(RefCell<Vec<String>>);

impl Interceptor for Kernels {
    fn primitive(&self, op: &Op, _: &[&Tensor]) -> Result<Option<Outputs>> {
        const NO_ARITHMETIC: [&str; 6] =
            ["to", "reshape", "expand", "permute", "contiguous", "size"];
        if !NO_ARITHMETIC.contains(&op.name()) {
            self.0.borrow_mut().push(op.name().to_owned());
        }
        Ok(None)
    }
}

/// The sorted names of the kernels that `body` runs, without those that only convert or view.
pub(super) fn kernels_of<T>(body: impl FnOnce() -> Result<T>) -> Result<Vec<String>> {
    let listener = Rc::new(Kernels::default());
    intercept(listener.clone(), body)?;
    let mut kernels = listener.0.take();
    kernels.sort();
    Ok(kernels)
}
