//! The hook that every operator and every kernel passes through.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::{Arg, Operator, Returned};
use crate::{ErrorKind, Op, Outputs, Result, Tensor};

/// Watches or replaces the calls on one thread. See [`intercept`].
///
/// A method returns `Some` to supply the results, or `None` to let the call go on, in which case
/// the interceptor also sees what that call is made of. It does not see its own calls.
pub trait Interceptor {
    /// A public operator was called, by whatever form or alias. Transforms still wrap its arguments.
    fn operator(&self, _operator: &'static Operator, _args: &[Arg]) -> Result<Option<Vec<Tensor>>> {
        Ok(None)
    }

    /// A kernel is about to run. No transform wraps its inputs.
    fn primitive(&self, _op: &Op, _inputs: &[&Tensor]) -> Result<Option<Outputs>> {
        Ok(None)
    }
}

/// An interceptor, and those that were installed before it.
struct Frame {
    interceptor: Rc<dyn Interceptor>,
    /// It is offered a primitive once no transform above this level wraps the inputs.
    level: u64,
    outer: Option<Rc<Frame>>,
}

thread_local! {
    static INNERMOST: RefCell<Option<Rc<Frame>>> = const { RefCell::new(None) };
    /// Whether there is a frame. With no destructor, this is cheaper to read.
    static ACTIVE: Cell<bool> = const { Cell::new(false) };
}

/// Makes a frame the innermost until it is dropped.
struct Installed(Option<Rc<Frame>>);

impl Installed {
    fn swap(frame: Option<Rc<Frame>>) -> Option<Rc<Frame>> {
        ACTIVE.set(frame.is_some());
        INNERMOST.replace(frame)
    }

    fn new(frame: Option<Rc<Frame>>) -> Self {
        Self(Self::swap(frame))
    }
}

impl Drop for Installed {
    fn drop(&mut self) {
        Self::swap(self.0.take());
    }
}

/// Runs `body` with `interceptor` watching this thread. Interceptors nest: the innermost is asked
/// first, and the outer ones see the calls that it makes or lets go on.
pub fn intercept<R>(interceptor: Rc<dyn Interceptor>, body: impl FnOnce() -> R) -> R {
    up_to_level(0, interceptor, body)
}

/// [`intercept`] for a trace, to which the transforms that are older than its `level` are opaque.
pub(crate) fn up_to_level<R>(
    level: u64,
    interceptor: Rc<dyn Interceptor>,
    body: impl FnOnce() -> R,
) -> R {
    let outer = INNERMOST.with_borrow(Clone::clone);
    let _installed = Installed::new(Some(Rc::new(Frame {
        interceptor,
        level,
        outer,
    })));
    body()
}

/// Runs `body` out of sight of the interceptors that watch this thread.
pub(crate) fn alone<R>(body: impl FnOnce() -> R) -> R {
    let _installed = Installed::new(None);
    body()
}

#[inline]
pub(crate) fn is_active() -> bool {
    ACTIVE.get()
}

/// Asks the interceptors that reach `level`, innermost first.
fn offer<R>(level: u64, ask: &dyn Fn(&dyn Interceptor) -> Result<Option<R>>) -> Result<Option<R>> {
    let mut next = INNERMOST.with_borrow(Clone::clone);
    while let Some(frame) = next {
        let _installed = Installed::new(frame.outer.clone());
        if frame.level >= level
            && let Some(result) = ask(&*frame.interceptor)?
        {
            return Ok(Some(result));
        }
        next = frame.outer.clone();
    }
    Ok(None)
}

#[cold]
pub(crate) fn offer_primitive(op: &Op, inputs: &[&Tensor]) -> Result<Option<Outputs>> {
    let level = inputs
        .iter()
        .map(|input| input.level_id())
        .max()
        .unwrap_or(0);
    offer(level, &|interceptor| interceptor.primitive(op, inputs))
}

#[cold]
pub(crate) fn offer_operator<R: Returned>(
    operator: &'static Operator,
    args: &[&dyn ToArg],
) -> Result<Option<R>> {
    let args: Vec<Arg> = args.iter().map(|arg| arg.arg()).collect();
    let miscounted = || {
        ErrorKind::Argument(format!(
            "an interceptor gave `{operator:?}` the wrong number of results"
        ))
    };
    let results = offer(0, &|interceptor| interceptor.operator(operator, &args))?;
    results
        .map(|results| R::from_tensors(results).ok_or_else(|| miscounted().into()))
        .transpose()
}

/// A parameter behind a pointer, so that each operator's call of the hook is small.
pub(crate) trait ToArg {
    fn arg(&self) -> Arg;
}

impl<T: super::Param> ToArg for T {
    fn arg(&self) -> Arg {
        self.to_arg()
    }
}
