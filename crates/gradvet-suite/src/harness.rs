//! Offers a suite's tests to `cargo test` and nextest.

use crate::{Error, Expectations, Outcome, Suite, Test};
use gradvet_catalog::{Catalog, Library};
use gradvet_check::Verdict;
use libtest_mimic::{Arguments, Completion, Failed, Trial};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

type Load = dyn Fn() -> Box<dyn Library> + Send + Sync;

/// The `main` of a test target with `harness = false`. Each operator × dtype × check is a test,
/// named like `softmax::f32::reverse`. One that is unsupported, inconclusive, skipped or a known
/// failure counts as ignored.
pub struct Harness {
    catalog: Catalog,
    library: Box<Load>,
    reference: Option<Box<Load>>,
    seed: u64,
    expectations: Option<PathBuf>,
}

impl Harness {
    /// The tests of `catalog` on the library that `library` makes, once for each test.
    pub fn new<L: Library + 'static>(
        catalog: Catalog,
        library: impl Fn() -> L + Send + Sync + 'static,
    ) -> Self {
        Self {
            catalog,
            library: Box::new(move || Box::new(library())),
            reference: None,
            seed: 0,
            expectations: None,
        }
    }

    /// The library whose values are trusted, in place of gradvet's engine.
    pub fn reference<L: Library + 'static>(
        mut self,
        reference: impl Fn() -> L + Send + Sync + 'static,
    ) -> Self {
        self.reference = Some(Box::new(move || Box::new(reference())));
        self
    }

    /// The seed of every random choice.
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = seed;
        self
    }

    /// The file of known failures and skips.
    pub fn expect(mut self, path: impl Into<PathBuf>) -> Self {
        self.expectations = Some(path.into());
        self
    }

    /// Runs the tests that the command line asks for.
    pub fn run(self) -> ExitCode {
        match self.trials() {
            Ok(trials) => libtest_mimic::run(&Arguments::from_args(), trials).exit_code(),
            Err(error) => {
                eprintln!("error: {error}");
                ExitCode::from(2)
            }
        }
    }

    fn with_suite<T>(&self, run: impl FnOnce(Suite<'_>) -> T) -> T {
        let library = (self.library)();
        let reference = self.reference.as_ref().map(|load| load());
        let suite = Suite::new(&self.catalog, &*library).seed(self.seed);
        run(reference.as_deref().map_or(suite, |it| suite.reference(it)))
    }

    fn trials(self) -> Result<Vec<Trial>, Error> {
        let read = |path| Expectations::read(path, &self.catalog);
        let expectations = self.expectations.as_ref().map(read).transpose()?;
        let expectations = expectations.unwrap_or_default();
        let (library, tests) = self.with_suite(|suite| (suite.library_info(), suite.tests()));
        expectations.check_library(&library.name)?;
        let shared = Arc::new((self, expectations));
        let trial = |test: Test| {
            let name = format!("{}::{}::{}", test.op, test.dtype, test.check);
            let skipped = shared.1.skip_reason(&test).is_some();
            let shared = Arc::clone(&shared);
            let run = move || {
                let (harness, expectations) = &*shared;
                let outcome = harness.with_suite(|suite| suite.run(&test))?;
                conclude(&outcome, expectations)
            };
            Trial::ignorable_test(name, run).with_ignored_flag(skipped)
        };
        Ok(tests.into_iter().map(trial).collect())
    }
}

fn conclude(outcome: &Outcome, expectations: &Expectations) -> Result<Completion, Failed> {
    if let Some(reason) = expectations.failure_reason(outcome) {
        return Ok(Completion::ignored_with(format!("known failure: {reason}")));
    }
    match outcome.verdict {
        Verdict::Pass => Ok(Completion::Completed),
        verdict if verdict.is_fault() => Err(outcome.into()),
        verdict => Ok(Completion::ignored_with(verdict)),
    }
}
