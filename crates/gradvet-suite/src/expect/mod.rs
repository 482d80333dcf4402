//! Expectations: a library's known failures and skips, kept apart from the catalog.

mod read;
mod write;

use crate::file::{self, MEBIBYTE};
use crate::{Error, Filter, Outcome, Report, Test};
use gradvet_catalog::{Catalog, Program};
use gradvet_check::{Check, DType, Verdict};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::Path;

const MOST_BYTES: usize = 4 * MEBIBYTE;

/// The contents of an expectation file.
#[derive(Clone, Debug, Default)]
pub struct Expectations {
    library: Option<String>,
    entries: Vec<Entry>,
    /// The file as it was written, comments and all.
    text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Fail,
    Skip,
}

#[derive(Clone, Debug, PartialEq)]
struct Entry {
    kind: Kind,
    tests: Filter,
    /// The one verdict that is expected. Without it, both `fail` and `error` are.
    verdict: Option<Verdict>,
    reason: String,
    line: usize,
}

/// An entry of an expectation file that no longer holds.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Stale {
    /// The entry's line.
    pub line: usize,
    /// What became of it.
    pub message: String,
}

impl fmt::Display for Stale {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}: {}", self.line, self.message)
    }
}

impl Expectations {
    /// Reads a TOML file whose operators are those of `catalog`.
    pub fn read(path: impl AsRef<Path>, catalog: &Catalog) -> Result<Self, Error> {
        file::read(path.as_ref(), MOST_BYTES, |bytes| {
            Self::from_toml(bytes, catalog)
        })
    }

    /// Reads the contents of such a file.
    pub fn from_toml(bytes: &[u8], catalog: &Catalog) -> Result<Self, Error> {
        let text = file::decode(bytes, MOST_BYTES)?;
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let expectations = read::parse(&text, catalog)?;
        Ok(Self {
            text,
            ..expectations
        })
    }

    /// Refuses a file that says it is for another library than `name`.
    pub fn check_library(&self, name: &str) -> Result<(), Error> {
        match &self.library {
            Some(library) if *library != file::folded(name) => Err(Error::invalid(format_args!(
                "the expectations are for {library}, but this run is of {name}"
            ))),
            _ => Ok(()),
        }
    }

    /// Why `test` is skipped, if it is.
    pub fn skip_reason(&self, test: &Test) -> Option<&str> {
        let skips = |entry: &&Entry| entry.kind == Kind::Skip && entry.tests.takes(test);
        self.entries.iter().find(skips).map(|entry| &*entry.reason)
    }

    /// Why `outcome` is a known failure, if it is one.
    pub fn failure_reason(&self, outcome: &Outcome) -> Option<&str> {
        let entry = self.entries.iter().find(|entry| entry.excuses(outcome));
        entry.map(|entry| &*entry.reason)
    }

    /// The operators, and sets of them, that are skipped or known to fail `check` in `dtype`.
    pub(crate) fn named(&self, dtype: DType, check: Check) -> impl Iterator<Item = &str> {
        let named = self.entries.iter().flat_map(move |entry| {
            let takes = move |op: &&String| entry.tests.takes(&Test::new(*op, dtype, check));
            entry.tests.ops.iter().filter(takes)
        });
        named.map(String::as_str)
    }

    /// Marks the known failures of `report`.
    pub(crate) fn mark(&self, report: &mut Report) {
        for outcome in &mut report.results {
            outcome.expected = self.failure_reason(outcome).map(str::to_owned);
        }
    }

    /// Marks the known failures of `report`, and lists the entries that no longer hold.
    /// `possible` is every test that the library has, whether it ran or not.
    pub(crate) fn apply(&self, report: &mut Report, possible: &[Test]) {
        self.mark(report);
        let verdicts = report.results.iter().map(|it| (&it.test, it.verdict));
        let verdicts = verdicts.collect();
        report.stale = self
            .entries
            .iter()
            .filter(|entry| !entry.is_for_another_run(report))
            .flat_map(|entry| {
                let line = entry.line;
                let messages = entry.staleness(possible, &verdicts).into_iter();
                messages.map(move |message| Stale { line, message })
            })
            .collect();
    }
}

impl Entry {
    fn excuses(&self, outcome: &Outcome) -> bool {
        self.kind == Kind::Fail
            && outcome.verdict.is_fault()
            && self.verdict.is_none_or(|it| it == outcome.verdict)
            && self.tests.takes(&outcome.test)
    }

    /// Whether it is about programs, or about a compiler that the suite was not asked to run.
    fn is_for_another_run(&self, report: &Report) -> bool {
        let Filter { ops, checks, .. } = &self.tests;
        ops.iter().any(|op| op.contains(Program::JOINT))
            || (checks.iter().eq([&Check::Compiled]) && report.library.settings.compiler.is_none())
    }

    /// Each combination of the names in an entry should fail. A dtype or check that the entry
    /// leaves open may fail anywhere, so all of them must have run to tell that none does.
    fn staleness(&self, possible: &[Test], verdicts: &BTreeMap<&Test, Verdict>) -> Vec<String> {
        let mut combinations: BTreeMap<String, Vec<Option<Verdict>>> = BTreeMap::new();
        let mut idle: BTreeSet<&str> = self.tests.ops.iter().map(String::as_str).collect();
        for test in possible.iter().filter(|test| self.tests.takes(test)) {
            idle.remove(&*test.op);
            let verdict = verdicts.get(test).copied();
            let combination = combinations.entry(self.combination(test)).or_default();
            combination.push(verdict);
        }
        if combinations.is_empty() {
            return vec!["this entry matches no test of this library".to_owned()];
        }
        let no_fault = |verdict: &Option<Verdict>| verdict.is_some_and(|it| !it.is_fault());
        let healed = combinations.into_iter().filter_map(|(name, verdicts)| {
            let healed = self.kind == Kind::Fail && verdicts.iter().all(no_fault);
            let best = verdicts.into_iter().max().flatten().filter(|_| healed)?;
            Some(match best {
                Verdict::Pass => format!("{name} was expected to fail, but now passes"),
                _ => format!("{name} was expected to fail, but is now {best}"),
            })
        });
        let idle = idle.into_iter();
        let idle = idle.map(|op| format!("this entry matches no test of {op} in this library"));
        healed.chain(idle).collect()
    }

    /// The parts of `test` that this entry names.
    fn combination(&self, test: &Test) -> String {
        let named = [
            (!self.tests.ops.is_empty()).then_some(&*test.op),
            (!self.tests.dtypes.is_empty()).then_some(test.dtype.name()),
            (!self.tests.checks.is_empty()).then_some(test.check.name()),
        ];
        named.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }
}
