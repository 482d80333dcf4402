//! A Python adapter as a [`Function`]. `python/gradvet/_function.py` is the other half.

use crate::array::{HostArray, unwrap_all, value_error, wrap_all};
use gradvet_check::{Array, CallError, Compiler, Function, Outputs, Transform};
use pyo3::exceptions::{PyException, PyRuntimeError};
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
    Crashed,
    Raised,
    "The call ended the process that ran it, or did not return."
);
create_exception!(
    gradvet._native,
    Malformed,
    PyException,
    "A result came back in a form that an array cannot show."
);
create_exception!(
    gradvet._native,
    Halt,
    PyRuntimeError,
    "No further call can work, so the check ends with this error."
);

/// Holds an exception that must end the whole check, such as `KeyboardInterrupt`, until it can
/// be raised again.
#[derive(Clone, Default)]
pub struct Interruption(Arc<Mutex<Option<PyErr>>>);

impl Interruption {
    /// Raises the exception, if there was one.
    pub fn raise(&self) -> PyResult<()> {
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        kept.take().map_or(Ok(()), Err)
    }

    fn happened(&self) -> bool {
        self.0.lock().is_ok_and(|error| error.is_some())
    }

    fn keep(&self, error: PyErr) -> CallError {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(error);
        CallError::Interrupted
    }

    /// Runs Python code, and says what an exception from it means to the checker.
    pub fn attempt<T>(&self, run: impl FnOnce(Python<'_>) -> PyResult<T>) -> Result<T, CallError> {
        if self.happened() {
            return Err(CallError::Interrupted);
        }
        Python::attach(|py| {
            py.check_signals().map_err(|error| self.keep(error))?;
            run(py).map_err(|error| self.classify(py, error))
        })
    }

    /// Asks a question that a trait gives no way to fail. An exception ends the whole check.
    pub fn ask<T: Default>(&self, run: impl FnOnce(Python<'_>) -> PyResult<T>) -> T {
        Python::attach(run).unwrap_or_else(|error| {
            self.keep(error);
            T::default()
        })
    }

    fn classify(&self, py: Python<'_>, error: PyErr) -> CallError {
        let text = error.value(py).to_string();
        if error.is_instance_of::<Unsupported>(py) {
            CallError::Unsupported(text)
        } else if error.is_instance_of::<Malformed>(py) {
            CallError::Malformed(text)
        } else if error.is_instance_of::<Crashed>(py) {
            CallError::Crashed(text)
        } else if error.is_instance_of::<Raised>(py) {
            CallError::Raised(text)
        } else if error.is_instance_of::<PyException>(py) && !error.is_instance_of::<Halt>(py) {
            CallError::Raised(error.to_string())
        } else {
            self.keep(error)
        }
    }
}

/// An instance of `gradvet._function.Function`.
pub struct PythonFunction {
    object: Py<PyAny>,
    interruption: Interruption,
}

impl PythonFunction {
    /// Wraps `object`. Functions that take part in one check share their `interruption`.
    pub fn new(object: Py<PyAny>, interruption: &Interruption) -> Self {
        Self {
            object,
            interruption: interruption.clone(),
        }
    }

    fn ask_of_output<T>(&self, method: &str, index: usize) -> T
    where
        T: Default + for<'py> FromPyObjectOwned<'py>,
    {
        self.interruption.ask(|py| {
            let answer = self.object.bind(py).call_method1(method, (index,))?;
            answer.extract().map_err(Into::into)
        })
    }
}

impl Function for PythonFunction {
    fn call(&self, transforms: &[Transform], inputs: &[Array]) -> Result<Outputs, CallError> {
        self.interruption.attempt(|py| {
            let transforms = serde_json::to_string(transforms).map_err(value_error)?;
            let (arrays, fallback_loops): (Vec<Bound<'_, HostArray>>, Vec<String>) = self
                .object
                .bind(py)
                .call_method1(intern!(py, "call"), (transforms, wrap_all(inputs)))?
                .extract()?;
            let mut outputs = Outputs::from(unwrap_all(&arrays));
            outputs.fallback_loops = fallback_loops;
            Ok(outputs)
        })
    }

    fn output_name(&self, index: usize) -> Option<String> {
        self.ask_of_output("output_name", index)
    }

    fn is_constant_output(&self, index: usize) -> bool {
        self.ask_of_output("is_constant_output", index)
    }

    fn controls(&self) -> Vec<Box<dyn Function + '_>> {
        let controls: Vec<Py<PyAny>> = self
            .interruption
            .ask(|py| self.object.call_method0(py, "controls")?.extract(py));
        controls
            .into_iter()
            .map(|control| Box::new(Self::new(control, &self.interruption)) as Box<dyn Function>)
            .collect()
    }

    fn compilers(&self) -> Vec<Compiler> {
        self.interruption.ask(|py| {
            let listed = self.object.call_method0(py, "compilers_json")?;
            serde_json::from_str(listed.extract(py)?).map_err(value_error)
        })
    }
}
