//! A Python adapter as a [`Step`]. `python/gradvet/_training/step.py` is the other half.

use crate::array::value_error;
use crate::checker::{GivenOptions, ended};
use crate::function::Interruption;
use gradvet_check::training::{self, Gradient, Loss, Place, Run, Spot, Step, Summary, Traits};
use gradvet_check::{CallError, Check, Report};
use pyo3::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

struct PythonStep {
    object: Py<PyAny>,
    interruption: Interruption,
}

/// An instance of `gradvet._training.step.Summary`.
#[derive(FromPyObject)]
struct GivenSummary(usize, f64, Vec<f64>, usize, usize, f64);

impl PythonStep {
    /// Calls the step's `answer`, with the question in JSON.
    fn ask<T>(&self, method: &str, question: impl Serialize) -> Result<T, CallError>
    where
        T: for<'py> FromPyObjectOwned<'py>,
    {
        self.interruption.attempt(|py| {
            let question = serde_json::to_string(&question).map_err(value_error)?;
            let answer = self
                .object
                .bind(py)
                .call_method1("answer", (method, question))?;
            answer.extract().map_err(Into::into)
        })
    }

    /// The same, for an answer in JSON.
    fn read<T: DeserializeOwned>(
        &self,
        method: &str,
        question: impl Serialize,
    ) -> Result<T, CallError> {
        let answer: String = self.ask(method, question)?;
        serde_json::from_str(&answer).map_err(|it| CallError::Malformed(it.to_string()))
    }
}

impl Step for PythonStep {
    fn names(&self) -> Vec<String> {
        self.interruption
            .ask(|py| self.object.getattr(py, "names")?.extract(py))
    }

    fn gradient(&self, run: &Run) -> Result<Gradient, CallError> {
        let (loss, format, parts): (f64, String, Vec<GivenSummary>) = self.ask("gradient", run)?;
        let summary = |GivenSummary(target, magnitude, sketch, call, kind, drift)| Summary {
            target,
            magnitude,
            sketch,
            call,
            kind,
            drift,
        };
        Ok(Gradient {
            loss,
            format: format.parse().map_err(|_| CallError::Malformed(format))?,
            parts: parts.into_iter().map(summary).collect(),
        })
    }

    fn loss(&self, run: &Run) -> Result<Loss, CallError> {
        let (value, taken) = self.ask("loss", run)?;
        Ok(Loss { value, taken })
    }

    fn traits(&self) -> Result<Traits, CallError> {
        self.read("traits", ())
    }

    fn places(&self, spots: &[Spot]) -> Result<Vec<Place>, CallError> {
        self.read("places", spots)
    }

    fn alone(&self, call: usize, shrink: bool) -> Result<Report, CallError> {
        self.read("alone", (call, shrink))
    }
}

/// Judges a training step, and gives the report as JSON and the `KeyboardInterrupt` that cut it
/// short, if one did. `progress` gets the running check and the count of passes.
#[pyfunction]
pub fn check_step(
    py: Python<'_>,
    step: Py<PyAny>,
    options: GivenOptions,
    progress: Py<PyAny>,
) -> PyResult<(String, Option<PyErr>)> {
    let interruption = Interruption::default();
    let step = PythonStep {
        object: step,
        interruption: interruption.clone(),
    };
    let progress = |check: Check, passes: u64| {
        interruption.ask(|py| progress.call1(py, (check.name(), passes)).map(drop));
    };
    let report = training::check(&step, &options.parse()?, &progress);
    let (report, interrupt) = ended(py, report, &interruption)?;
    Ok((
        serde_json::to_string(&report).map_err(value_error)?,
        interrupt,
    ))
}
