//! A run of `gradvet fuzz`: deals out batches of programs, and steers them around known faults.

use super::protocol::Finished;
use super::worker::Worker;
use super::{Workers, in_parallel};
use crate::fuzz::{Batch, PROGRAMS};
use crate::{Error, Expectations, Fault, Filter, Outcome, Report, Test};
use gradvet_catalog::Program;
use gradvet_check::{Check, DType, Rng, Verdict};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::mpsc::Sender;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

/// The programs in a batch. They share a check and a dtype.
const BATCH: u64 = 8;

/// How many batches in a hundred get each check, and each dtype.
const CHECKS: [(Check, usize); 8] = [
    (Check::Reverse, 46),
    (Check::Forward, 12),
    (Check::Value, 8),
    (Check::SecondOrder, 14),
    (Check::Batched, 5),
    (Check::Vmap, 7),
    (Check::Layout, 6),
    (Check::Compiled, 2),
];
const DTYPES: [(DType, usize); 2] = [(DType::F64, 80), (DType::F32, 20)];

/// How long to draw programs, and what is known to fail.
#[derive(Clone, Debug, Default)]
pub struct Campaign {
    seed: u64,
    time: Option<Duration>,
    programs: Option<u64>,
    filter: Filter,
    expectations: Expectations,
}

/// What the workers of a campaign share.
struct Steering {
    /// The number of the next program.
    next: u64,
    /// Each fault so far, under its own test and under the one in which it was met.
    found: BTreeSet<Test>,
    /// How many programs of each check have been unsupported, unless one was not.
    refusals: BTreeMap<Check, Option<u64>>,
}

impl Campaign {
    /// One at seed 0. Without a [`time`](Self::time) or a [count](Self::programs), it runs until
    /// it is stopped.
    pub fn new() -> Self {
        Self::default()
    }

    /// The seed of every random choice.
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = seed;
        self
    }

    /// Starts no further batch of programs after this long.
    pub fn time(mut self, time: Duration) -> Self {
        self.time = Some(time);
        self
    }

    /// Ends after this many programs.
    pub fn programs(mut self, count: u64) -> Self {
        self.programs = Some(count);
        self
    }

    /// Keeps to these checks, of those that programs get.
    pub fn checks(mut self, checks: impl IntoIterator<Item = Check>) -> Self {
        self.filter = self.filter.checks(checks);
        self
    }

    /// The known failures and skips, which programs then avoid.
    pub fn expect(mut self, expectations: Expectations) -> Self {
        self.expectations = expectations;
        self
    }

    fn validate(&self) -> Result<(), Error> {
        let known = CHECKS.map(|it| it.0);
        match self.filter.checks.iter().find(|it| !known.contains(it)) {
            Some(check) => Err(Error::invalid(format_args!(
                "programs do not get the check `{check}`; they get {}",
                known.map(Check::name).join(", ")
            ))),
            None => Ok(()),
        }
    }

    fn next_batch(&self, steering: &mut Steering) -> Option<Batch> {
        let start = steering.next;
        let end = (start + BATCH).min(self.programs.unwrap_or(u64::MAX));
        steering.next = end;
        let rng = &mut Rng::new(self.seed, &format!("batch {start}"));
        let is_lacking = |check| steering.refusals.get(check).copied().flatten() >= Some(2 * BATCH);
        let checks = CHECKS
            .iter()
            .filter(|(it, _)| self.filter.takes_check(*it) && !is_lacking(it));
        let (check, dtype) = (weighted(rng, checks)?, weighted(rng, DTYPES.iter())?);
        // A wrong gradient shows again in every check that takes one.
        let related = [
            check,
            if check == Check::Value {
                check
            } else {
                Check::Reverse
            },
        ];
        let expected = related
            .iter()
            .flat_map(|&it| self.expectations.named(dtype, it));
        let found = steering.found.iter();
        let found = found.filter(|it| it.dtype == dtype && related.contains(&it.check));
        let found: BTreeSet<&str> = found.map(|it| &*it.op).collect();
        (start < end).then(|| Batch {
            test: Test::new(PROGRAMS, dtype, check),
            seed: self.seed,
            numbers: start..end,
            avoided: expected
                .chain(culprits(&found))
                .chain(found.iter().copied())
                .map(str::to_owned)
                .collect(),
        })
    }
}

/// The operators that many of these faults have in common. One that is wrong whenever its operand
/// is used again would otherwise be found once beside every other operator.
fn culprits<'n>(names: &BTreeSet<&'n str>) -> impl Iterator<Item = &'n str> {
    const MANY: usize = 3;
    let mut counts = BTreeMap::new();
    for op in names.iter().flat_map(|it| it.split(Program::JOINT)) {
        *counts.entry(op).or_insert(0) += 1;
    }
    counts.into_iter().filter(|it| it.1 >= MANY).map(|it| it.0)
}

impl Steering {
    fn learn(&mut self, finished: &Finished) {
        let Outcome { test, findings, .. } = &finished.outcome;
        for fault in findings {
            let own = test_of(fault, test);
            self.found
                .extend([Test::new(&own.op, test.dtype, test.check), own]);
        }
        let refused = finished.programs.get(&Verdict::Unsupported);
        let refused = refused.filter(|_| finished.programs.len() == 1);
        let count = self.refusals.entry(test.check).or_insert(Some(0));
        *count = count.zip(refused).map(|(before, now)| before + now);
    }
}

impl Workers<'_> {
    /// Runs `campaign`. `progress` gets the report so far, after each batch of programs.
    pub fn fuzz(
        &self,
        campaign: &Campaign,
        mut progress: impl FnMut(&Report),
    ) -> Result<Report, Error> {
        campaign.validate()?;
        let halt = self.halt(None);
        let mut crew: Vec<_> = (0..self.jobs.get()).map(|_| Worker::new(self)).collect();
        let mut report = Report::new(crew[0].start(&halt)?, campaign.seed);
        campaign.expectations.check_library(&report.library.name)?;
        report.filter = campaign.filter.clone();
        let started = Instant::now();
        let steering = Mutex::new(Steering {
            next: 0,
            found: BTreeSet::new(),
            refusals: BTreeMap::new(),
        });
        let steering = || steering.lock().unwrap_or_else(PoisonError::into_inner);
        let next = || {
            let has_time = campaign.time.is_none_or(|time| started.elapsed() < time);
            has_time.then(|| campaign.next_batch(&mut steering()))?
        };
        let work = |worker: &mut Worker<'_>, results: Sender<Finished>| {
            while let Some(batch) = next() {
                worker.refresh();
                for finished in worker.run_programs(&batch, &halt)? {
                    steering().learn(&finished);
                    results.send(finished).map_err(|_| Error::Interrupted)?;
                }
            }
            Ok(())
        };
        let ended = in_parallel(&mut crew, work, |finished| {
            file(&mut report, finished);
            progress(&report);
        });
        match ended {
            Ok(()) => {}
            Err(Error::Interrupted) => report.partial = true,
            Err(cause) if report.results.is_empty() => return Err(cause),
            Err(cause) => (report.partial, report.cut_short_by) = (true, Some(cause.to_string())),
        }
        campaign.expectations.mark(&mut report);
        report.sort();
        Ok(report)
    }
}

/// Files each fault of a batch under its operators, and counts the programs.
fn file(report: &mut Report, finished: Finished) {
    let Finished {
        outcome,
        mut programs,
        ..
    } = finished;
    if programs.is_empty() && !outcome.findings.is_empty() {
        // The program killed its worker.
        programs.insert(Verdict::Error, 1);
    }
    let best = programs.keys().filter(|it| !it.is_fault()).max();
    let verdict = match outcome.verdict {
        Verdict::Error if outcome.findings.is_empty() => Verdict::Error,
        _ => best.copied().unwrap_or(Verdict::Unsupported),
    };
    let rest = result_of(report, outcome.test.clone());
    rest.verdict = rest.verdict.max(verdict);
    outcome.notes.into_iter().for_each(|it| rest.note(it));
    for fault in outcome.findings {
        result_of(report, test_of(&fault, &outcome.test)).add(fault);
    }
    for (verdict, count) in programs {
        *report.programs.entry(verdict).or_default() += count;
    }
}

fn result_of(report: &mut Report, test: Test) -> &mut Outcome {
    let known = report.results.iter().position(|it| it.test == test);
    let at = known.unwrap_or(report.results.len());
    report.results.extend(
        known
            .is_none()
            .then(|| Outcome::new(test, Verdict::Unsupported)),
    );
    &mut report.results[at]
}

/// The test that `fault` is filed under, which a program of `batch` showed.
fn test_of(fault: &Fault, batch: &Test) -> Test {
    let name = fault.variant.program.as_ref().map(|it| it.name());
    // Shrinking may have dropped the cast or the transform that led to another dtype.
    let first = fault.finding.inputs.iter().find(|it| it.differentiable);
    Test::new(
        name.unwrap_or_else(|| batch.op.clone()),
        first.map_or(batch.dtype, |it| it.array.dtype()),
        fault.finding.check,
    )
}

fn weighted<'t, T: Copy + 't>(
    rng: &mut Rng,
    items: impl Iterator<Item = &'t (T, usize)>,
) -> Option<T> {
    let all: Vec<T> = items
        .flat_map(|&(item, weight)| vec![item; weight])
        .collect();
    all.get(rng.below(all.len())).copied()
}
