//! The `gradvet` command, and the suite's tests one at a time for pytest.

use crate::array::value_error;
use crate::function::Interruption;
use crate::library::PythonLibrary;
use gradvet_catalog::{Catalog, Library};
use gradvet_check::{Check, DType};
use gradvet_cli::Cli;
use gradvet_suite::{Expectations, Filter, Test};
use pyo3::prelude::*;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;
use std::str::FromStr;

fn cli(interruption: &Interruption) -> Cli {
    ["torch", "jax"].into_iter().fold(Cli::new(), |cli, name| {
        let interruption = interruption.clone();
        cli.library(name, move || {
            Ok(Box::new(PythonLibrary::open(name, &interruption)?))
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
) -> u8 {
    let program = move || {
        let mut command = Command::new(&python);
        command.args(&options);
        command
    };
    py.detach(|| {
        cli(&Interruption::default())
            .program(program)
            .run(arguments)
    })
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
    fn new(library: &str, seed: u64, expect: Option<PathBuf>) -> PyResult<Self> {
        let (catalog, interruption) = (Catalog::builtin(), Interruption::default());
        let library = cli(&interruption).load(library);
        interruption.raise()?;
        let library = library.map_err(value_error)?;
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
