//! Results as dictionaries, from which `python/gradvet/_report.py` builds its classes.

use crate::array::{HostArray, value_error, wrap_all};
use gradvet_check::{CheckResult, Finding, Report};
use pyo3::prelude::*;
use pyo3::types::PyDict;

macro_rules! dict {
    ($py:expr, $($key:literal: $value:expr),* $(,)?) => {{
        let dict = PyDict::new($py);
        $(dict.set_item($key, $value)?;)*
        Ok(dict)
    }};
}

/// Everything in `report` that Python shows.
pub fn describe<'py>(py: Python<'py>, report: &Report) -> PyResult<Bound<'py, PyDict>> {
    let results: PyResult<Vec<_>> = report.results.iter().map(|r| result(py, r)).collect();
    dict!(py, "ok": report.ok(), "text": report.to_string(), "results": results?)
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

fn finding<'py>(py: Python<'py>, finding: &Finding) -> PyResult<Bound<'py, PyDict>> {
    let inputs = finding.inputs.iter();
    let inputs = inputs.map(|i| (&i.name, HostArray(i.array.clone()), i.differentiable));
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
        "cause": cause.as_str(),
        "claim": claim.as_str(),
        "transforms": serde_json::to_string(&finding.transforms).map_err(value_error)?,
        "inputs": inputs.collect::<Vec<_>>(),
        "entry": entry.map(|e| (&e.label, e.got, e.expected, e.uncertainty)),
        "probe": probe.map(|p| (wrap_all(&p.direction), wrap_all(&p.weights), p.step)),
    )
}
