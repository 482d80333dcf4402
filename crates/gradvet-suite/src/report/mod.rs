//! The report of a run: one result for each operator, dtype and check.

mod diff;
mod distinct;
mod fault;
mod merge;
mod outcome;

pub use diff::{Change, Diff};
pub use distinct::Distinct;
pub use fault::Fault;
pub use outcome::{Exemption, Outcome};

use crate::file::{self, FORMAT, json};
use crate::{Error, Filter, Shard, Stale, Test};
use gradvet_catalog::Settings;
use gradvet_check::Verdict;
use serde::{Deserialize, Deserializer, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::Path;
use std::time::Duration;

/// What a run found. It holds no time and no path, so equal runs give equal files.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    format: u64,
    /// The version of gradvet that ran.
    #[serde(default, deserialize_with = "trimmed")]
    pub gradvet: String,
    /// The library under audit.
    pub library: LibraryInfo,
    /// The seed of the first round.
    pub seed: u64,
    /// Whether exploring was thorough.
    #[serde(default)]
    pub thorough: bool,
    /// How many whole rounds of the tests ran.
    #[serde(default)]
    pub rounds: u64,
    /// The tests that were asked for.
    #[serde(default, skip_serializing_if = "Filter::is_all")]
    pub filter: Filter,
    /// The part of them that this report covers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shard: Option<Shard>,
    /// Whether the run ended before its time.
    #[serde(default)]
    pub partial: bool,
    /// What ended a partial run, unless the user did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cut_short_by: Option<String>,
    /// The results, by operator, dtype and check.
    pub results: Vec<Outcome>,
    /// The tests that the expectations left out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub skipped: Vec<Skip>,
    /// The expectations that no longer hold.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stale: Vec<Stale>,
    /// How much of the library's decomposition table the run reached.
    #[serde(default, skip_serializing_if = "Decompositions::is_empty")]
    pub decompositions: Decompositions,
    /// For `gradvet fuzz`, how many programs got each verdict.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub programs: BTreeMap<Verdict, u64>,
    #[serde(skip)]
    pub(crate) times: Times,
}

/// How long each test took in this process's run. They go to JUnit alone, and make no report differ.
#[derive(Clone, Debug, Default)]
pub(crate) struct Times(pub BTreeMap<Test, Duration>);

impl PartialEq for Times {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

/// Which library, and which release of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LibraryInfo {
    /// Its name in lower case, such as `candle`, or the location of a catalog in Python.
    #[serde(deserialize_with = "folded")]
    pub name: String,
    /// Its version.
    #[serde(deserialize_with = "trimmed")]
    pub version: String,
    /// The catalog, the device and the compiler.
    #[serde(flatten)]
    pub settings: Settings,
}

/// A test that did not run, because the expectations say so.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Skip {
    /// The test.
    #[serde(flatten)]
    pub test: Test,
    /// The reason in the expectation file.
    pub reason: String,
}

/// What the `decomposition` check reached.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Decompositions {
    /// The decompositions that ran.
    pub ran: BTreeSet<String>,
    /// Those that the library has, and that no sample reached.
    pub never_ran: BTreeSet<String>,
    /// The operators that were dispatched, and have no decomposition.
    pub missing: BTreeSet<String>,
}

fn trimmed<'de, D: Deserializer<'de>>(from: D) -> Result<String, D::Error> {
    String::deserialize(from).map(|text| text.trim().to_owned())
}

fn folded<'de, D: Deserializer<'de>>(from: D) -> Result<String, D::Error> {
    String::deserialize(from).map(|text| file::folded(&text))
}

impl Report {
    /// A report of one whole round, with no results yet.
    pub fn new(library: LibraryInfo, seed: u64) -> Self {
        Self {
            format: FORMAT,
            gradvet: env!("CARGO_PKG_VERSION").to_owned(),
            library,
            seed,
            thorough: false,
            rounds: 1,
            filter: Filter::all(),
            shard: None,
            partial: false,
            cut_short_by: None,
            results: Vec::new(),
            skipped: Vec::new(),
            stale: Vec::new(),
            decompositions: Decompositions::default(),
            programs: BTreeMap::new(),
            times: Times::default(),
        }
    }

    /// Reads a JSON report.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Error> {
        file::read(path.as_ref(), json::MOST_BYTES, Self::from_json)
    }

    /// Reads the contents of a JSON report.
    pub fn from_json(bytes: &[u8]) -> Result<Self, Error> {
        let mut report: Self = json::parse(bytes, json::REPORT)?;
        report.sort();
        let mut pairs = report.results.windows(2);
        match pairs.find(|pair| pair[0].test == pair[1].test) {
            Some(pair) => Err(Error::invalid(format_args!(
                "the result of `{}` is given twice",
                pair[0].test
            ))),
            None => Ok(report),
        }
    }

    /// The report as JSON.
    pub fn to_json(&self) -> String {
        json::to_text(self)
    }

    /// The results that are `fail` or `error`, and that no expectation covers.
    pub fn unexpected(&self) -> impl Iterator<Item = &Outcome> {
        self.results.iter().filter(|it| it.is_unexpected())
    }

    /// How many results have this verdict.
    pub fn count(&self, verdict: Verdict) -> usize {
        let results = self.results.iter();
        results.filter(|it| it.verdict == verdict).count()
    }

    /// The operators that the filter names, and of which the library has no test that it takes.
    pub fn untested_ops(&self) -> impl Iterator<Item = &str> {
        let whole = self.shard.is_none() && !self.partial;
        let ran = self.results.iter().map(|it| &it.test);
        let tests = ran.chain(self.skipped.iter().map(|it| &it.test));
        let tested: BTreeSet<&str> = tests.map(|test| &*test.op).collect();
        let named = self.filter.ops.iter().map(String::as_str);
        named.filter(move |op| whole && !tested.contains(op))
    }

    /// Whether the run is whole, nothing is unexpected, and something was judged. A shard, or a
    /// run whose tests are all skipped, need not have judged anything.
    pub fn ok(&self) -> bool {
        let judged = |it: &Outcome| it.verdict == Verdict::Pass || it.expected.is_some();
        let excused = self.shard.is_some() || (self.results.is_empty() && !self.skipped.is_empty());
        !self.partial
            && self.unexpected().next().is_none()
            && (excused || self.results.iter().any(judged))
    }

    pub(crate) fn sort(&mut self) {
        self.results.sort_by(|a, b| a.test.cmp(&b.test));
        self.skipped.sort();
        self.stale.sort();
        self.stale.dedup();
    }
}

impl LibraryInfo {
    /// The library called `name`, at `version`.
    pub fn new(name: &str, version: &str) -> Self {
        Self {
            name: file::folded(name),
            version: version.trim().to_owned(),
            settings: Settings::default(),
        }
    }
}

impl fmt::Display for LibraryInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.name, self.version)?;
        let mut flags = self.settings.flags();
        flags.try_for_each(|(flag, value)| write!(f, " --{flag} {value}"))
    }
}

impl Decompositions {
    /// Whether there is nothing to tell, as for a library with no decompositions.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub(crate) fn absorb(&mut self, other: Self) {
        if other.is_empty() {
            return;
        }
        self.ran.extend(other.ran);
        self.missing.extend(other.missing);
        self.never_ran.extend(other.never_ran);
        self.never_ran.retain(|name| !self.ran.contains(name));
    }
}
