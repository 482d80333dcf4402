//! Lets a worker announce what it is about to do, in case the library does not return.

use super::Attempt;
use crate::Fault;
use gradvet_check::{Array, CallError, Compiler, Function, Outputs, Transform};
use std::cell::Cell;

/// Is told of each step of a test, before it is taken.
pub(crate) trait Watch {
    /// The calls that follow belong to `attempt`.
    fn attempt(&self, _attempt: &Attempt) {}

    /// The library is about to get this call.
    fn call(&self, _transforms: &[Transform], _inputs: &[Array]) {}

    /// A fault has been found.
    fn found(&self, _fault: &Fault) {}
}

pub(crate) struct Unwatched;

impl Watch for Unwatched {}

/// What the calls of one test have come to.
#[derive(Default)]
pub(crate) struct Usage {
    pub calls: Cell<u64>,
    /// Whether the library has said that it lacks one of the modes that were tried.
    pub lacks_a_mode: Cell<bool>,
}

/// A library's function whose calls are announced.
pub(crate) struct Watched<'a> {
    pub function: Box<dyn Function + 'a>,
    pub watch: &'a dyn Watch,
    pub usage: Option<&'a Usage>,
}

impl Watched<'_> {
    /// One call, with a panic caught.
    pub fn outputs(
        &self,
        transforms: &[Transform],
        inputs: &[Array],
    ) -> Result<Vec<Array>, CallError> {
        gradvet_check::catch_panic(|| self.call(transforms, inputs)).map(|it| it.arrays)
    }
}

impl Function for Watched<'_> {
    fn call(&self, transforms: &[Transform], inputs: &[Array]) -> Result<Outputs, CallError> {
        self.watch.call(transforms, inputs);
        let outputs = self.function.call(transforms, inputs);
        if let Some(usage) = self.usage {
            let lacks = matches!(outputs, Err(CallError::Unsupported(_))) && !transforms.is_empty();
            usage.calls.update(|it| it + 1);
            usage.lacks_a_mode.update(|it| it || lacks);
        }
        outputs
    }

    fn output_name(&self, index: usize) -> Option<String> {
        self.function.output_name(index)
    }

    fn is_constant_output(&self, index: usize) -> bool {
        self.function.is_constant_output(index)
    }

    fn controls(&self) -> Vec<Box<dyn Function + '_>> {
        self.function.controls()
    }

    fn compilers(&self) -> Vec<Compiler> {
        self.function.compilers()
    }
}
