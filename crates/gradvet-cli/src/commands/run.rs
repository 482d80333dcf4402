//! The commands that call a library: `suite`, `replay`, and the `worker` that both start.

use super::publish::Publisher;
use crate::arguments::{Limits, SuiteArguments};
use crate::terminal::{Terminal, counted};
use crate::{Cli, Result, Status};
use gradvet_check::Verdict;
use gradvet_suite::{Case, Error, Expectations, Filter, Plan, Progress, Suite, Workers};
use indicatif::{ProgressBar, ProgressStyle};
use std::path::Path;
use std::process::Command;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

static STOP: AtomicBool = AtomicBool::new(false);

pub(crate) fn suite(cli: &Cli, arguments: SuiteArguments) -> Result<Status> {
    let command = cli.worker_command(&arguments.library)?;
    let plan = plan(cli, &arguments)?;
    let read = arguments.expect.as_slice();
    let publisher = Publisher::new(cli, &arguments.outputs, read, arguments.expect.as_deref())?;
    let mut workers = workers(&command, &arguments.limits);
    if let Some(jobs) = arguments.jobs {
        workers = workers.jobs(jobs);
    }
    let plan = plan.expect(match &arguments.expect {
        Some(path) => Expectations::read(path, &cli.catalog)?,
        None => publisher.known().clone(),
    });

    let started = Instant::now();
    let mut bar = Bar::new(&arguments.library);
    let report = workers.run(&plan, |progress| bar.show(progress));
    bar.bar.finish_and_clear();
    let status = publisher.publish(&report?, Some(started.elapsed()));
    Ok(if STOP.load(Ordering::Relaxed) {
        Status::Interrupted
    } else {
        status
    })
}

fn plan(cli: &Cli, arguments: &SuiteArguments) -> Result<Plan> {
    let filter = Filter::all().dtypes(arguments.dtype.iter().copied());
    let filter = filter.checks(arguments.check.iter().copied());
    let mut ops = arguments.op.iter();
    let filter = ops.try_fold(filter, |filter, name| filter.op(&cli.catalog, name))?;
    let mut plan = Plan::new().seed(arguments.seed).filter(filter);
    if let Some(time) = arguments.thorough {
        plan = plan.thorough(time);
    }
    if let Some(shard) = arguments.shard {
        plan = plan.shard(shard);
    }
    Ok(plan)
}

pub(crate) fn replay(cli: &Cli, path: &Path, limits: &Limits) -> Result<Status> {
    let case = Case::read(path)?;
    let replayed = cli.worker_command(&case.library.name);
    let replayed = replayed.and_then(|command| workers(&command, limits).replay(&case));
    let (library, outcome) = replayed.map_err(|error| match error {
        Error::Interrupted => error,
        cause => Error::Invalid(format!("{}: {cause}", path.display())),
    })?;

    let mut terminal = Terminal::stdout();
    for fault in &outcome.findings {
        terminal.finding(fault, &outcome.test, &library);
    }
    if outcome.findings.is_empty() {
        terminal.heading(outcome.verdict, &outcome.test, &library);
    }
    outcome.notes.iter().for_each(|note| terminal.detail(note));
    let (conclusion, status) = match outcome.verdict {
        Verdict::Pass => ("is gone", Status::Ok),
        verdict if verdict.is_fault() => ("is still there", Status::NotOk),
        _ => ("could not be judged", Status::NotOk),
    };
    let found_in = &case.library;
    terminal.line(format_args!(
        "\nThe fault found in {found_in} {conclusion}."
    ));
    Ok(status)
}

pub(crate) fn worker(cli: &Cli, library: &str) -> Status {
    let library = cli.load(library);
    let suite = library.as_deref().map(|it| Suite::new(&cli.catalog, it));
    gradvet_suite::serve(suite.map_err(String::clone));
    Status::Ok
}

fn workers<'a>(command: &'a (dyn Fn() -> Command + Sync), limits: &Limits) -> Workers<'a> {
    static HANDLER: Once = Once::new();
    STOP.store(false, Ordering::Relaxed);
    HANDLER.call_once(|| {
        // If the program has a handler of its own, Ctrl-C stays its business.
        let _ = ctrlc::set_handler(|| STOP.store(true, Ordering::Relaxed));
    });
    let mut workers = Workers::new(command).stop_on(&STOP);
    if let Some(timeout) = limits.timeout {
        workers = workers.timeout(timeout);
    }
    if let Some(mebibytes) = limits.memory_limit {
        workers = workers.memory_limit(mebibytes.get());
    }
    workers
}

/// The progress bar. It is drawn on standard error, and only if that is a terminal.
struct Bar {
    bar: ProgressBar,
    faulty: usize,
}

impl Bar {
    fn new(library: &str) -> Self {
        let template = "{prefix} {elapsed:>3} [{bar:30}] {pos}/{len} {wide_msg}";
        let style = ProgressStyle::with_template(template).expect("the template is valid");
        let bar = ProgressBar::new(0).with_style(style.progress_chars("=> "));
        let bar = bar.with_prefix(library.to_owned()).with_message("loading");
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(200));
        }
        Self { bar, faulty: 0 }
    }

    fn show(&mut self, progress: Progress<'_>) {
        if progress.done == 1 {
            self.faulty = 0;
        }
        self.faulty += usize::from(progress.outcome.verdict.is_fault());
        let round = match progress.round {
            0 => String::new(),
            round => format!("round {}, ", round + 1),
        };
        let faulty = counted(self.faulty, "failing test");
        let op = gradvet_suite::printable(&progress.outcome.test.op);
        self.bar.set_length(progress.total as u64);
        self.bar.set_position(progress.done as u64);
        self.bar.set_message(format!("{round}{faulty}, {op}"));
    }
}
