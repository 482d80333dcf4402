//! Runs the suite in worker processes, so that no crash or hang of a library ends the run.

mod campaign;
mod patience;
mod plan;
mod process;
mod protocol;
mod serve;
mod worker;

pub use campaign::Campaign;
pub use plan::Plan;
pub use serve::serve;

use crate::checks::Round;
use crate::file::MEBIBYTE;
use crate::{Case, Error, LibraryInfo, Outcome, Report, Test};
use protocol::{Finished, Work};
use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::process::Command;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::{Duration, Instant};
use worker::Worker;

/// How worker processes are started, and what they are allowed.
pub struct Workers<'a> {
    command: &'a (dyn Fn() -> Command + Sync),
    jobs: NonZeroUsize,
    timeout: Duration,
    memory_limit: u64,
    stop: Option<&'a AtomicBool>,
}

/// How far a run has come.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress<'a> {
    /// The round, from 0. There is more than one only when exploring for a given time.
    pub round: usize,
    /// The tests of this round that have ended.
    pub done: usize,
    /// The tests of a round.
    pub total: usize,
    /// The one that has just ended.
    pub outcome: &'a Outcome,
}

/// When waiting for a worker is given up: on the user's word, or at a deadline.
struct Halt<'a> {
    stop: Option<&'a AtomicBool>,
    deadline: Option<Instant>,
}

impl Halt<'_> {
    fn is_stopped(&self) -> bool {
        self.stop.is_some_and(|stop| stop.load(Ordering::Relaxed))
    }

    fn is_due(&self) -> bool {
        self.is_stopped() || self.deadline.is_some_and(|at| Instant::now() >= at)
    }
}

impl<'a> Workers<'a> {
    /// One worker for each core. `command` starts a process that calls [`serve`].
    pub fn new(command: &'a (dyn Fn() -> Command + Sync)) -> Self {
        Self {
            command,
            jobs: thread::available_parallelism().unwrap_or(NonZeroUsize::MIN),
            timeout: Duration::from_secs(60),
            memory_limit: 4096 * MEBIBYTE as u64,
            stop: None,
        }
    }

    /// How many workers run at once.
    pub fn jobs(mut self, jobs: NonZeroUsize) -> Self {
        self.jobs = jobs;
        self
    }

    /// How long one call of the library may take before it counts as a hang. A test's calls that
    /// each take over a quarter of this may take three times this together.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// By how many mebibytes a worker may grow once its library is loaded. Enforced on Linux.
    pub fn memory_limit(mut self, mebibytes: u64) -> Self {
        self.memory_limit = mebibytes.saturating_mul(MEBIBYTE as u64);
        self
    }

    /// Ends the run, with a partial report, once `stop` is set.
    pub fn stop_on(mut self, stop: &'a AtomicBool) -> Self {
        self.stop = Some(stop);
        self
    }

    fn halt(&self, deadline: Option<Instant>) -> Halt<'a> {
        let stop = self.stop;
        Halt { stop, deadline }
    }

    /// Runs `case` again, and says on which version of the library.
    pub fn replay(&self, case: &Case) -> Result<(LibraryInfo, Outcome), Error> {
        let (mut worker, halt) = (Worker::new(self), self.halt(None));
        let library = worker.start(&halt)?;
        let finished = worker.run(&Work::Replay(Box::new(case.clone())), &halt)?;
        Ok((library, finished.outcome))
    }

    /// Runs `plan`. Once a test has ended there is a report, marked as partial if need be.
    pub fn run(
        &self,
        plan: &Plan,
        mut progress: impl FnMut(Progress<'_>),
    ) -> Result<Report, Error> {
        let deadline = plan.time.and_then(|time| Instant::now().checked_add(time));
        let mut first = Worker::new(self);
        let library = first.start(&self.halt(None))?;
        let (possible, decompositions) = first.tests(&self.halt(None))?;
        let (mut report, tests) = plan.prepare(library, &possible, decompositions)?;
        let jobs: Vec<&[Test]> = tests.chunk_by(|a, b| a.op == b.op).collect();
        let others = (1..self.jobs.get().min(jobs.len())).map(|_| Worker::new(self));
        let mut crew: Vec<Worker<'_>> = [first].into_iter().chain(others).collect();

        let mut outcomes: BTreeMap<Test, Outcome> = BTreeMap::new();
        for (index, round) in plan.rounds().enumerate() {
            // The first round always ends, so that the report is whole.
            let halt = self.halt(deadline.filter(|_| index > 0));
            let mut done = 0;
            let ended = run_round(&mut crew, &jobs, round, &halt, |(finished, time)| {
                let Finished {
                    outcome,
                    decompositions,
                    ..
                } = finished;
                *report.times.0.entry(outcome.test.clone()).or_default() += time;
                done += 1;
                progress(Progress {
                    round: index,
                    done,
                    total: tests.len(),
                    outcome: &outcome,
                });
                report.decompositions.absorb(decompositions);
                match outcomes.get_mut(&outcome.test) {
                    Some(earlier) => earlier.absorb(outcome),
                    None => outcomes.extend([(outcome.test.clone(), outcome)]),
                }
            });
            match ended {
                Ok(()) => report.rounds += 1,
                Err(Error::Interrupted) => report.partial = halt.is_stopped(),
                Err(cause) if outcomes.is_empty() => return Err(cause),
                Err(cause) => {
                    (report.partial, report.cut_short_by) = (true, Some(cause.to_string()))
                }
            }
            if report.partial || tests.is_empty() || self.halt(deadline).is_due() {
                break;
            }
        }
        report.results = outcomes.into_values().collect();
        plan.expectations.apply(&mut report, &possible);
        report.sort();
        Ok(report)
    }
}

/// Runs every job once. An operator stays with one worker, whose caches then suit it.
fn run_round(
    crew: &mut [Worker<'_>],
    jobs: &[&[Test]],
    round: Round,
    halt: &Halt<'_>,
    finished: impl FnMut((Finished, Duration)),
) -> Result<(), Error> {
    let next = AtomicUsize::new(0);
    let work = |worker: &mut Worker<'_>, results: Sender<(Finished, Duration)>| {
        while let Some(tests) = jobs.get(next.fetch_add(1, Ordering::Relaxed)) {
            for same_dtype in tests.chunk_by(|a, b| a.dtype == b.dtype) {
                worker.refresh();
                for test in same_dtype {
                    let start = Instant::now();
                    let result = worker.run(&Work::Test(test.clone(), round), halt)?;
                    results
                        .send((result, start.elapsed()))
                        .map_err(|_| Error::Interrupted)?;
                }
            }
        }
        Ok(())
    };
    in_parallel(crew, work, finished)
}

/// Has each of the `crew` do `work`, and hands what they send to `finished`, on this thread.
fn in_parallel<T: Send>(
    crew: &mut [Worker<'_>],
    work: impl Fn(&mut Worker<'_>, Sender<T>) -> Result<(), Error> + Sync,
    finished: impl FnMut(T),
) -> Result<(), Error> {
    thread::scope(|scope| {
        let (sender, results) = mpsc::channel();
        let threads: Vec<_> = crew
            .iter_mut()
            .map(|worker| {
                let sender = sender.clone();
                scope.spawn(|| work(worker, sender))
            })
            .collect();
        drop(sender);
        results.into_iter().for_each(finished);
        let mut endings = threads.into_iter().map(|thread| thread.join());
        endings.try_for_each(|ending| ending.unwrap_or_else(|it| std::panic::resume_unwind(it)))
    })
}
