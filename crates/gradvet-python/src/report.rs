//! Results as dictionaries, from which `python/gradvet/_report.py` builds its classes.

use crate::array::{HostArray, value_error, wrap_all};
use gradvet_check::{CheckResult, Finding, Input, Report};
use pyo3::prelude::*;
use pyo3::types::PyDict;

macro_rules! dict {
    ($py:expr, $($key:literal: $value:expr),* $(,)?) => {{
        let dict = PyDict::new($py);
        $(dict.set_item($key, $value)?;)*
        Ok(dict)
    }};
}

/// A report that is written as JSON only on request, since its findings may hold large arrays.
#[pyclass(frozen, module = "gradvet._native")]
pub struct Stored(Report);

#[pymethods]
impl Stored {
    fn json(&self) -> PyResult<String> {
        serde_json::to_string(&self.0).map_err(value_error)
    }
}

/// Everything in `report` that Python shows.
pub fn describe(py: Python<'_>, report: Report) -> PyResult<Bound<'_, PyDict>> {
    let results: PyResult<Vec<_>> = report.results.iter().map(|r| result(py, r)).collect();
    let skipped = report.skipped.iter().map(|it| (&it.name, &it.reason));
    let inputs = report.inputs().iter();
    let inputs = inputs.map(|it| {
        (
            &it.name,
            it.verdict.name(),
            it.resolution,
            it.error,
            &it.note,
        )
    });
    dict!(py,
        "ok": report.ok(),
        "text": report.to_string(),
        "results": results?,
        "partial": report.partial,
        "skipped": skipped.collect::<Vec<_>>(),
        "inputs": inputs.collect::<Vec<_>>(),
        "stored": Stored(report),
    )
}

/// [`describe`], for a report that is stored as JSON.
#[pyfunction]
#[pyo3(signature = (stored, note_library_faults = false))]
pub fn read_report<'py>(
    py: Python<'py>,
    stored: &str,
    note_library_faults: bool,
) -> PyResult<Bound<'py, PyDict>> {
    let mut report: Report = serde_json::from_str(stored).map_err(value_error)?;
    if note_library_faults {
        report.note_library_faults();
    }
    describe(py, report)
}

/// Inputs as the fields of `gradvet._function.Input`.
pub fn describe_inputs(inputs: &[Input]) -> Vec<(String, HostArray, bool)> {
    let fields = |input: &Input| {
        let array = HostArray(input.array.clone());
        (input.name.clone(), array, input.differentiable)
    };
    inputs.iter().map(fields).collect()
}

fn result<'py>(py: Python<'py>, result: &CheckResult) -> PyResult<Bound<'py, PyDict>> {
    let findings: PyResult<Vec<_>> = result.findings.iter().map(|f| finding(py, f)).collect();
    dict!(py,
        "check": result.check.name(),
        "verdict": result.verdict.name(),
        "resolution": result.resolution,
        "notes": &result.notes,
        "findings": findings?,
    )
}

pub fn finding<'py>(py: Python<'py>, finding: &Finding) -> PyResult<Bound<'py, PyDict>> {
    let entry = finding.entry.as_ref();
    let probe = finding.probe.as_ref();
    let cause = serde_json::to_value(finding.cause).map_err(value_error)?;
    let claim = serde_json::to_value(finding.claim).map_err(value_error)?;
    dict!(py,
        "check": finding.check.name(),
        "verdict": finding.verdict.name(),
        "message": &finding.message,
        "text": finding.to_string(),
        "advice": &finding.advice,
        "location": &finding.location,
        "at_given_input": finding.at_given_input,
        "cause": cause.as_str(),
        "claim": claim.as_str(),
        "transforms": serde_json::to_string(&finding.transforms).map_err(value_error)?,
        "inputs": describe_inputs(&finding.inputs),
        "entry": entry.map(|e| (&e.label, e.got, e.expected, e.uncertainty)),
        "probe": probe.map(|p| (wrap_all(&p.direction), wrap_all(&p.weights), p.step, p.dtype.name())),
    )
}
