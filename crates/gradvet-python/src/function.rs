//! A Python adapter as a [`Function`]. `python/gradvet/_function.py` is the other half.

use crate::array::{HostArray, unwrap_all, wrap_all};
use gradvet_check::{Array, CallError, Function, Outputs, Transform};
use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use pyo3::{create_exception, intern};
use std::sync::{Arc, Mutex, PoisonError};

create_exception!(
    gradvet._native,
    Unsupported,
    PyException,
    "The library says that it lacks this mode, dtype or layout."
);
create_exception!(
    gradvet._native,
    Raised,
    PyException,
    "The function or its library raised an error."
);
create_exception!(
    gradvet._native,
    Malformed,
    PyException,
    "A result came back in a form that an array cannot show."
);

/// Holds an exception that must end the whole check, such as `KeyboardInterrupt`, until it can
/// be raised again.
#[derive(Clone, Default)]
pub struct Interruption(Arc<Mutex<Option<PyErr>>>);

impl Interruption {
    /// The exception, if there was one.
    pub fn take(&self) -> Option<PyErr> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).take()
    }

    fn happened(&self) -> bool {
        self.0.lock().is_ok_and(|error| error.is_some())
    }

    fn keep(&self, error: PyErr) -> CallError {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(error);
        CallError::Interrupted
    }

    /// What an exception from an adapter means to the checker.
    pub fn classify(&self, py: Python<'_>, error: PyErr) -> CallError {
        let text = error.value(py).to_string();
        if error.is_instance_of::<Unsupported>(py) {
            CallError::Unsupported(text)
        } else if error.is_instance_of::<Malformed>(py) {
            CallError::Malformed(text)
        } else if error.is_instance_of::<Raised>(py) {
            CallError::Raised(text)
        } else if error.is_instance_of::<PyException>(py) {
            CallError::Raised(error.to_string())
        } else {
            self.keep(error)
        }
    }
}

/// An instance of `gradvet._function.Function`.
pub struct PythonFunction<'py> {
    object: Bound<'py, PyAny>,
    interruption: Interruption,
}

impl<'py> PythonFunction<'py> {
    /// Wraps `object`. Functions that take part in one check share their `interruption`.
    pub fn new(object: Bound<'py, PyAny>, interruption: &Interruption) -> Self {
        Self {
            object,
            interruption: interruption.clone(),
        }
    }

    fn evaluate(&self, transforms: &[Transform], inputs: &[Array]) -> PyResult<Outputs> {
        let py = self.object.py();
        let transforms = serde_json::to_string(transforms).map_err(crate::array::value_error)?;
        let (arrays, fallback_loops): (Vec<Bound<'py, HostArray>>, Vec<String>) = self
            .object
            .call_method1(intern!(py, "call"), (transforms, wrap_all(inputs)))?
            .extract()?;
        let mut outputs = Outputs::from(unwrap_all(&arrays));
        outputs.fallback_loops = fallback_loops;
        Ok(outputs)
    }

    /// The answer to a question that the trait gives no way to fail.
    fn answer<T: Default>(&self, answer: PyResult<T>) -> T {
        answer.unwrap_or_else(|error| {
            self.interruption.keep(error);
            T::default()
        })
    }
}

impl Function for PythonFunction<'_> {
    fn call(&self, transforms: &[Transform], inputs: &[Array]) -> Result<Outputs, CallError> {
        let py = self.object.py();
        if self.interruption.happened() {
            return Err(CallError::Interrupted);
        }
        py.check_signals()
            .map_err(|error| self.interruption.keep(error))?;
        self.evaluate(transforms, inputs)
            .map_err(|error| self.interruption.classify(py, error))
    }

    fn output_name(&self, index: usize) -> Option<String> {
        let name = self.object.call_method1("output_name", (index,));
        self.answer(name.and_then(|name| name.extract()))
    }

    fn is_constant_output(&self, index: usize) -> bool {
        let constant = self.object.call_method1("is_constant_output", (index,));
        self.answer(constant.and_then(|constant| constant.extract()))
    }

    fn controls(&self) -> Vec<Box<dyn Function + '_>> {
        let controls = self.object.call_method0("controls");
        let controls = controls.and_then(|controls| controls.try_iter()?.collect());
        let controls: Vec<_> = self.answer(controls);
        controls
            .into_iter()
            .map(|control| Box::new(Self::new(control, &self.interruption)) as Box<dyn Function>)
            .collect()
    }
}
