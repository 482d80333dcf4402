//! The checker's entry points.

use crate::array::{HostArray, unwrap_all, value_error};
use crate::function::{Interruption, PythonFunction};
use crate::last_words::Announced;
use crate::report::describe;
use crate::suite::parse_all;
use gradvet_check::{Audience, Check, Checker, Error, GradcheckOptions, Input, Options, Report};
use pyo3::exceptions::{PyKeyboardInterrupt, PyRuntimeError};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use std::sync::Arc;
use std::time::Duration;

/// An instance of `gradvet._function.Input`.
#[derive(FromPyObject)]
pub struct GivenInput<'py>(String, Bound<'py, HostArray>, bool);

fn inputs(given: Vec<GivenInput<'_>>) -> Vec<Input> {
    let input = |GivenInput(name, array, differentiable): GivenInput<'_>| {
        let input = Input::new(name, array.get().0.clone());
        if differentiable {
            input
        } else {
            input.constant()
        }
    };
    given.into_iter().map(input).collect()
}

/// An instance of `gradvet._function.Options`.
#[derive(FromPyObject)]
pub struct GivenOptions {
    checks: Option<Vec<String>>,
    order: usize,
    explore: bool,
    thorough: bool,
    seed: u64,
    budget: Option<f64>,
    wrt: Option<Vec<String>>,
    /// Each name with its `Structure` in JSON.
    domains: Vec<(String, String)>,
    rtol: f64,
    require: Option<f64>,
    follows_reference: bool,
    shrink: bool,
    survives_crashes: bool,
    compiles_each_shape: bool,
}

impl GivenOptions {
    pub fn parse(self) -> PyResult<Options> {
        let mut options = Options::new()
            .audience(Audience::Python)
            .order(self.order)
            .explore(self.explore)
            .thorough(self.thorough)
            .seed(self.seed)
            .shrink(self.shrink)
            .survives_crashes(self.survives_crashes)
            .compiles_each_shape(self.compiles_each_shape)
            .rtol(self.rtol);
        if let Some(names) = self.wrt {
            options = options.wrt(names);
        }
        for (name, structure) in self.domains {
            options = options.domain(name, serde_json::from_str(&structure).map_err(value_error)?);
        }
        if let Some(resolution) = self.require {
            options = options.require(resolution);
        }
        if let Some(seconds) = self.budget {
            options = options.budget(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX));
        }
        let Some(names) = self.checks else {
            return Ok(options);
        };
        Ok(options.checks(parse_all::<Check>(&names)?))
    }
}

/// The result of a check, or the exception that stands for its error.
fn finish<T>(result: Result<T, Error>, interruption: &Interruption) -> PyResult<T> {
    interruption.raise()?;
    result.map_err(|error| match error {
        Error::Call(_) | Error::Reference(_) => PyRuntimeError::new_err(error.to_string()),
        _ => value_error(error),
    })
}

/// Runs the checks on `function`, and gives the report and the `KeyboardInterrupt` that cut it
/// short, if one did.
///
/// `progress` gets the running check and the count of calls. If the process is ended during a
/// call, the input is written to the file `descriptor`.
#[pyfunction]
pub fn check<'py>(
    py: Python<'py>,
    function: Py<PyAny>,
    given: Vec<GivenInput<'py>>,
    options: GivenOptions,
    reference: Option<Py<PyAny>>,
    progress: Py<PyAny>,
    descriptor: i32,
) -> PyResult<(Bound<'py, PyDict>, Option<PyErr>)> {
    let interruption = Interruption::default();
    let names: Arc<[String]> = given.iter().map(|input| input.0.clone()).collect();
    let announced = |object| {
        let function = PythonFunction::new(object, &interruption);
        Announced::new(function, names.clone(), descriptor)
    };
    let (function, reference) = (announced(function), reference.map(announced));
    let progress = |check: Check, calls: u64| {
        interruption.ask(|py| progress.call1(py, (check.name(), calls)).map(drop));
    };
    let follows_reference = options.follows_reference;
    let mut checker = Checker::new(&function, inputs(given))
        .options(options.parse()?)
        .progress(&progress);
    if let Some(reference) = &reference {
        checker = match follows_reference {
            true => checker.gradient_reference(reference),
            false => checker.reference(reference),
        };
    }
    let (report, interrupt) = ended(py, checker.run_until_interrupted(), &interruption)?;
    Ok((describe(py, report)?, interrupt))
}

/// The report and the `KeyboardInterrupt` that cut it short, or the exception in its place.
pub fn ended(
    py: Python<'_>,
    report: Result<Report, Error>,
    interruption: &Interruption,
) -> PyResult<(Report, Option<PyErr>)> {
    // Ctrl-C may have come after the last call.
    let interrupt = match py.check_signals().and(interruption.raise()) {
        Err(error) if report.is_ok() && error.is_instance_of::<PyKeyboardInterrupt>(py) => {
            Some(error)
        }
        outcome => outcome.map(|()| None)?,
    };
    Ok((finish(report, interruption)?, interrupt))
}

/// Checks that `function` gives what `counterpart` gives, and files the result under `check`.
/// The result is JSON, since Python joins several before it reads them.
#[pyfunction]
pub fn compare(
    function: Py<PyAny>,
    given: Vec<GivenInput<'_>>,
    options: GivenOptions,
    counterpart: Py<PyAny>,
    check: &str,
) -> PyResult<String> {
    let interruption = Interruption::default();
    let function = PythonFunction::new(function, &interruption);
    let counterpart = PythonFunction::new(counterpart, &interruption);
    let result = Checker::new(&function, inputs(given))
        .options(options.parse()?)
        .compare(&counterpart, check.parse().map_err(value_error)?);
    serde_json::to_string(&finish(result, &interruption)?).map_err(value_error)
}

/// PyTorch's `gradcheck` if `order` is 1, and its `gradgradcheck` otherwise. `flags` holds the
/// options by PyTorch's names.
#[pyfunction]
pub fn gradcheck<'py>(
    py: Python<'py>,
    function: Py<PyAny>,
    given: Vec<GivenInput<'py>>,
    order: usize,
    flags: &Bound<'py, PyDict>,
) -> PyResult<Bound<'py, PyDict>> {
    let interruption = Interruption::default();
    let options = gradcheck_options(flags)?;
    let function = PythonFunction::new(function, &interruption);
    let checker = Checker::new(&function, inputs(given));
    let report = match order {
        1 => checker.gradcheck(&options),
        _ => checker.gradgradcheck(&options),
    };
    describe(py, finish(report, &interruption)?)
}

/// Whether a few plain differences show that a first-order `gradcheck` holds.
#[pyfunction]
pub fn glance(
    function: Py<PyAny>,
    given: Vec<GivenInput<'_>>,
    flags: &Bound<'_, PyDict>,
) -> PyResult<bool> {
    let interruption = Interruption::default();
    let options = gradcheck_options(flags)?;
    let function = PythonFunction::new(function, &interruption);
    let passes = Checker::new(&function, inputs(given)).passes_at_a_glance(&options);
    finish(passes, &interruption)
}

fn gradcheck_options(flags: &Bound<'_, PyDict>) -> PyResult<GradcheckOptions> {
    let mut options = GradcheckOptions::new().audience(Audience::Python);
    macro_rules! set {
        ($read:ident: $($name:ident)*) => {$(
            if let Some(value) = flags.get_item(stringify!($name))? {
                options = options.$name(value.$read()?);
            }
        )*};
    }
    set!(extract: eps atol rtol nondet_tol);
    set!(is_truthy: fast_mode gen_non_contig_grad_outputs check_undefined_grad check_grad_dtypes);
    set!(is_truthy: check_batched_grad check_batched_forward_grad);
    set!(is_truthy: check_forward_ad check_backward_ad check_fwd_over_rev check_rev_over_rev);
    if let Some(cotangents) = flags.get_item("grad_outputs")? {
        options = options.grad_outputs(unwrap_all(&cotangents.extract::<Vec<_>>()?));
    }
    Ok(options)
}

/// For each of `names`, whether one of the `patterns` of this `option` picks it.
#[pyfunction]
pub fn select(option: &str, patterns: Vec<String>, names: Vec<String>) -> PyResult<Vec<bool>> {
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    gradvet_check::select(option, &patterns, &names).map_err(value_error)
}
