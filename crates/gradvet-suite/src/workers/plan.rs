//! What a run is to do.

use crate::checks::Round;
use crate::{Decompositions, Error, Expectations, Filter, LibraryInfo, Report, Shard, Skip, Test};
use gradvet_check::Check;
use std::time::Duration;

/// The tests to run, how hard, and what is expected of them.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    seed: u64,
    thorough: bool,
    pub(super) time: Option<Duration>,
    filter: Filter,
    shard: Option<Shard>,
    pub(super) expectations: Expectations,
}

impl Plan {
    /// Every test once, at seed 0.
    pub fn new() -> Self {
        Self::default()
    }

    /// The seed of every random choice.
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = seed;
        self
    }

    /// Explores more points, and the whole range of each dtype. With a `time`, the ordinary run
    /// comes first, and thorough rounds with new seeds follow until that time has passed.
    pub fn thorough(mut self, time: Option<Duration>) -> Self {
        (self.thorough, self.time) = (true, time);
        self
    }

    /// Runs only the tests that `filter` takes.
    pub fn filter(mut self, filter: Filter) -> Self {
        self.filter = filter;
        self
    }

    /// Runs only one shard of them.
    pub fn shard(mut self, shard: Shard) -> Self {
        self.shard = Some(shard);
        self
    }

    /// The known failures and skips.
    pub fn expect(mut self, expectations: Expectations) -> Self {
        self.expectations = expectations;
        self
    }

    pub(super) fn rounds(&self) -> impl Iterator<Item = Round> {
        let first = Round {
            seed: self.seed,
            thorough: self.thorough && self.time.is_none(),
        };
        let further = (0..).map(move |index| Round {
            seed: first.seed.wrapping_add(index),
            thorough: true,
        });
        let timed = self.time.is_some();
        [first]
            .into_iter()
            .chain(further.take_while(move |_| timed))
    }

    /// The report before any test has run, and the tests to run, out of those `possible`.
    pub(super) fn prepare(
        &self,
        library: LibraryInfo,
        possible: &[Test],
        decompositions: Decompositions,
    ) -> Result<(Report, Vec<Test>), Error> {
        self.expectations.check_library(&library.name)?;
        let chosen: Vec<&Test> = possible.iter().filter(|it| self.filter.takes(it)).collect();
        self.check_chosen(&library, &chosen)?;
        let mut report = Report::new(library, self.seed);
        report.thorough = self.thorough;
        report.rounds = 0;
        report.filter = self.filter.clone();
        report.shard = self.shard;
        if self.filter.takes_check(Check::Decomposition) {
            report.decompositions = decompositions;
        }

        let mut tests = Vec::new();
        let ops = chosen.chunk_by(|a, b| a.op == b.op).enumerate();
        let ours = ops.filter(|&(position, _)| self.shard.is_none_or(|it| it.takes(position)));
        for &test in ours.flat_map(|(_, tests)| tests) {
            match self.expectations.skip_reason(test) {
                Some(reason) => report.skipped.push(Skip {
                    test: test.clone(),
                    reason: reason.to_owned(),
                }),
                None => tests.push(test.clone()),
            }
        }
        Ok((report, tests))
    }

    /// Refuses a filter that leaves nothing.
    fn check_chosen(&self, library: &LibraryInfo, chosen: &[&Test]) -> Result<(), Error> {
        if !chosen.is_empty() {
            return Ok(());
        }
        let ops: Vec<&str> = self.filter.ops.iter().map(String::as_str).collect();
        let of = if ops.is_empty() { "" } else { " of " };
        Err(Error::invalid(format_args!(
            "{library} has no test{of}{} that these filters take; `gradvet list {}` shows what it has",
            ops.join(", "),
            library.name
        )))
    }
}
