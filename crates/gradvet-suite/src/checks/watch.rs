//! Lets a worker announce what it is about to do, in case the library does not return.

use super::Attempt;
use crate::Fault;
use gradvet_check::{Array, CallError, Function, Outputs, Transform};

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

/// A library's function whose calls are announced.
pub(super) struct Watched<'a> {
    pub function: Box<dyn Function + 'a>,
    pub watch: &'a dyn Watch,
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
        self.function.call(transforms, inputs)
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
}
