//! The `gradvet` command, and the suite's tests one at a time for pytest.

use crate::array::value_error;
use crate::function::Interruption;
use crate::library::PythonLibrary;
use gradvet_catalog::{Catalog, Library, Settings};
use gradvet_check::{Check, DType};
use gradvet_cli::Cli;
use gradvet_suite::{Expectations, Filter, Test};
use pyo3::prelude::*;
use pyo3::types::PyString;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;
use std::str::FromStr;

/// The command, with every library that has an adapter, and with catalogs such as `my_ops:OPS`.
fn cli(py: Python<'_>, interruption: &Interruption) -> PyResult<impl FnOnce() -> Cli + use<>> {
    let registered = py.import("gradvet._adapters")?.call_method0("registered")?;
    let names: BTreeMap<String, String> = registered.extract()?;
    let interruption = interruption.clone();
    let open = move |name: &str| {
        let opened =
            Python::attach(|py| PythonLibrary::open(&PyString::new(py, name), &interruption));
        Ok(Box::new(opened?) as Box<dyn Library>)
    };
    Ok(move || {
        let cli = Cli::new().located_libraries(open.clone());
        names.into_keys().fold(cli, |cli, name| {
            let open = open.clone();
            cli.library(&name.clone(), move || open(&name))
        })
    })
}

/// Runs the command and returns its exit code. `python` and `options` start a worker.
#[pyfunction]
pub fn main(
    py: Python<'_>,
    arguments: Vec<OsString>,
    python: OsString,
    options: Vec<OsString>,
) -> PyResult<u8> {
    let program = move || {
        let mut command = Command::new(&python);
        command.args(&options);
        command
    };
    let cli = cli(py, &Interruption::default())?;
    Ok(py.detach(|| cli().program(program).run(arguments)))
}

/// A library's tests, run in this process.
#[pyclass(module = "gradvet._native", unsendable)]
pub struct Suite {
    catalog: Catalog,
    library: Box<dyn Library>,
    expectations: Expectations,
    seed: u64,
    interruption: Interruption,
}

#[pymethods]
impl Suite {
    #[new]
    fn new(library: &Bound<'_, PyAny>, seed: u64, expect: Option<PathBuf>) -> PyResult<Self> {
        let interruption = Interruption::default();
        let library = match library.extract::<&str>() {
            Ok(name) => cli(library.py(), &interruption)?().load(name),
            Err(_) => PythonLibrary::open(library, &interruption).map(|it| Box::new(it) as _),
        };
        interruption.raise()?;
        let mut library = library.map_err(value_error)?;
        let catalog = library
            .configure(&Settings::default())
            .map_err(value_error)?;
        let catalog = catalog.unwrap_or_else(Catalog::builtin);
        let expectations = expect.map(|path| Expectations::read(path, &catalog));
        let expectations = expectations.transpose().map_err(value_error)?;
        let expectations = expectations.unwrap_or_default();
        expectations
            .check_library(&library.name())
            .map_err(value_error)?;
        Ok(Self {
            catalog,
            library,
            expectations,
            seed,
            interruption,
        })
    }

    /// The operator, dtype and check of each test that the filters take.
    fn tests(
        &self,
        ops: Vec<String>,
        dtypes: Vec<String>,
        checks: Vec<String>,
    ) -> PyResult<Vec<(String, &'static str, &'static str)>> {
        let filter = Filter::all()
            .dtypes(parse_all::<DType>(&dtypes)?)
            .checks(parse_all::<Check>(&checks)?);
        let filter = ops
            .iter()
            .try_fold(filter, |filter, op| filter.op(&self.catalog, op))
            .map_err(value_error)?;
        let tests = self.suite().tests();
        self.interruption.raise()?;
        let taken = tests.into_iter().filter(|test| filter.takes(test));
        Ok(taken
            .map(|test| (test.op, test.dtype.name(), test.check.name()))
            .collect())
    }

    /// The verdict, or "skipped" or "expected", and the text that goes with it.
    fn run(&self, op: &str, dtype: &str, check: &str) -> PyResult<(&'static str, String)> {
        let dtype = dtype.parse().map_err(value_error)?;
        let test = Test::new(op, dtype, check.parse().map_err(value_error)?);
        if let Some(reason) = self.expectations.skip_reason(&test) {
            return Ok(("skipped", reason.to_owned()));
        }
        let outcome = self.suite().run(&test);
        self.interruption.raise()?;
        let outcome = outcome.map_err(value_error)?;
        Ok(match self.expectations.failure_reason(&outcome) {
            Some(reason) => ("expected", reason.to_owned()),
            None => (outcome.verdict.name(), outcome.to_string()),
        })
    }
}

impl Suite {
    fn suite(&self) -> gradvet_suite::Suite<'_> {
        gradvet_suite::Suite::new(&self.catalog, &*self.library).seed(self.seed)
    }
}

/// Each of `names`, parsed. The error suggests the nearest known name.
pub fn parse_all<T: FromStr<Err: std::fmt::Display>>(names: &[String]) -> PyResult<Vec<T>> {
    let parsed = names.iter().map(|name| name.parse().map_err(value_error));
    parsed.collect()
}
