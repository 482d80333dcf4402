//! A [`Suite`]: a catalog, a library, and the tests that follow from the two.

use crate::checks::{Round, Trial, Unwatched, Watch, has_test};
use crate::fuzz::Judge;
use crate::selection::find_op;
use crate::{Case, Decompositions, Error, LibraryInfo, Outcome, Test};
use gradvet_catalog::{Catalog, Implementation, Library, Op, Settings};
use gradvet_check::{Check, DType};
use std::collections::BTreeSet;

/// The tests of one library. They run in this process; see [`Workers`](crate::Workers) for a run
/// that survives a crash.
#[derive(Clone, Copy)]
pub struct Suite<'a> {
    pub(crate) catalog: &'a Catalog,
    pub(crate) library: &'a dyn Library,
    pub(crate) reference: &'a dyn Library,
    settings: Option<&'a Settings>,
    round: Round,
}

impl<'a> Suite<'a> {
    /// The suite of `library`, at seed 0, with gradvet's engine as the reference.
    pub fn new(catalog: &'a Catalog, library: &'a dyn Library) -> Self {
        Self {
            catalog,
            library,
            reference: &gradvet::Engine,
            settings: None,
            round: Round::default(),
        }
    }

    /// Another library whose values are trusted, such as one that has the catalog's own entries.
    pub fn reference(mut self, reference: &'a dyn Library) -> Self {
        self.reference = reference;
        self
    }

    /// What the library has been [configured](Library::configure) with, for reports and cases.
    pub fn settings(mut self, settings: &'a Settings) -> Self {
        self.settings = Some(settings);
        self
    }

    /// The seed of [`run`](Self::run).
    pub fn seed(mut self, seed: u64) -> Self {
        self.round.seed = seed;
        self
    }

    /// Whether [`run`](Self::run) explores more points, and the whole range of each dtype.
    pub fn thorough(mut self, thorough: bool) -> Self {
        self.round.thorough = thorough;
        self
    }

    /// The library's name and version.
    pub fn library_info(&self) -> LibraryInfo {
        let mut info = LibraryInfo::new(&self.library.name(), &self.library.version());
        info.settings = self.settings.cloned().unwrap_or_default();
        info
    }

    /// Every operator × dtype × check that applies to the library, in the catalog's order.
    pub fn tests(&self) -> Vec<Test> {
        let ops = self.catalog.ops().iter();
        let covered = ops.filter_map(|op| Some((op, self.library.implementations(op).ok()?)));
        let covered: Vec<(&Op, Vec<Implementation>)> = covered.collect();
        let implementations = covered.iter().flat_map(|(_, all)| all);
        let library_dtypes: BTreeSet<&DType> = implementations.flat_map(|it| &it.dtypes).collect();
        let own_checks = self.library.own_checks();

        let mut tests = Vec::new();
        for (op, all) in covered.iter().filter(|(_, all)| !all.is_empty()) {
            let checks = checks_of(op, all, &own_checks);
            for &&dtype in &library_dtypes {
                let claimed = all.iter().any(|it| it.dtypes.contains(&dtype));
                let defined = op.defined_dtypes().contains(dtype);
                let applies = |check: &&Check| match **check {
                    check if !has_test(op, check, dtype) => false,
                    Check::Dtypes => claimed || (defined && !op.is_supplied()),
                    check if needs_gradient(check) && !dtype.is_differentiable() => false,
                    _ => claimed && defined,
                };
                let checks = checks.iter().filter(applies);
                tests.extend(checks.map(|&check| Test::new(op.name(), dtype, check)));
            }
        }
        tests
    }

    /// Runs one test. The result depends on nothing but the test, the seed and the library.
    pub fn run(&self, test: &Test) -> Result<Outcome, Error> {
        let (outcome, _) = self.run_watched(test, self.round, &Unwatched)?;
        Ok(outcome)
    }

    /// Makes the call of `case` again, and judges it afresh.
    pub fn replay(&self, case: &Case) -> Result<Outcome, Error> {
        self.replay_watched(case, &Unwatched)
    }

    pub(crate) fn run_watched(
        &self,
        test: &Test,
        round: Round,
        watch: &dyn Watch,
    ) -> Result<(Outcome, Decompositions), Error> {
        self.trial(test, round, watch)?.run()
    }

    pub(crate) fn replay_watched(&self, case: &Case, watch: &dyn Watch) -> Result<Outcome, Error> {
        if let Some(program) = &case.finding.variant.program {
            return Judge::new(self, watch, case.finding.seed).replay(program, case);
        }
        let round = Round {
            seed: case.finding.seed,
            thorough: false,
        };
        self.trial(&case.test, round, watch)?.replay(&case.finding)
    }

    /// The library's decompositions, none of which has run yet.
    pub(crate) fn decompositions(&self) -> Decompositions {
        Decompositions {
            never_ran: self.library.decompositions().into_iter().collect(),
            ..Decompositions::default()
        }
    }

    fn trial<'t>(
        &'t self,
        test: &Test,
        round: Round,
        watch: &'t dyn Watch,
    ) -> Result<Trial<'t>, Error> {
        let op = find_op(self.catalog, &test.op)?;
        let implementations = self.library.implementations(op).map_err(|why| {
            let library = self.library_info();
            Error::invalid(format_args!("{library} has no {}: {why}", op.name()))
        })?;
        let has_op = |reference: &&dyn Library| {
            // The engine has operators of the same names, which are called otherwise.
            !op.is_supplied() && reference.implementations(op).is_ok()
        };
        Ok(Trial {
            catalog: self.catalog,
            library: self.library,
            reference: Some(self.reference).filter(has_op),
            op,
            implementations,
            dtype: test.dtype,
            check: test.check,
            round,
            watch,
            fails_at_lower_order: false.into(),
            exemption: self.library.exemption(op, test.dtype, test.check),
            usage: Default::default(),
        })
    }
}

fn needs_gradient(check: Check) -> bool {
    check.is_derivative() || check == Check::Batched
}

/// The checks that have something to try on `op`, in any dtype.
fn checks_of(op: &Op, implementations: &[Implementation], own_checks: &[Check]) -> Vec<Check> {
    let is_claimed = |dtype: &DType| implementations.iter().any(|it| it.dtypes.contains(dtype));
    let dtype = op
        .defined_dtypes()
        .iter()
        .find(is_claimed)
        .unwrap_or(DType::F64);
    let applies = |&check: &Check| match check {
        _ if needs_gradient(check) => op.is_differentiable(),
        Check::Vmap => !op.has_data_dependent_shape(),
        Check::Variants => implementations.iter().any(|it| !it.forms.is_empty()),
        Check::Dtypes => true,
        Check::Compiled => own_checks.contains(&check),
        Check::Errors => !op.try_error_inputs(dtype, 0).is_ok_and(|it| it.is_empty()),
        _ => check.applies_to_functions() || own_checks.contains(&check),
    };
    Check::all().filter(applies).collect()
}
