//! The commands that call a library: `suite`, `fuzz`, `replay`, and the `worker` that they start.

use super::progress::Bar;
use super::publish::Publisher;
use crate::arguments::{FuzzArguments, Limits, Run, SuiteArguments};
use crate::terminal::Terminal;
use crate::{Cli, Result, Status};
use gradvet_catalog::{Catalog, Settings};
use gradvet_check::{Check, Verdict};
use gradvet_suite::{Campaign, Case, Error, Expectations, Filter, Plan, Report, Suite, Workers};
use std::path::Path;
use std::process::Command;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

static STOP: AtomicBool = AtomicBool::new(false);

const TIME_TO_FUZZ: Duration = Duration::from_secs(60);
/// A compiler's first call also builds its headers.
const TIME_TO_COMPILE: Duration = Duration::from_secs(300);

pub(crate) fn suite(cli: &Cli, arguments: SuiteArguments) -> Result<Status> {
    let SuiteArguments {
        library,
        run,
        check,
        ..
    } = &arguments;
    let settings = run.target.settings(check.contains(&Check::Compiled));
    let catalog = cli.catalog_of(library, &settings)?;
    let plan = plan(&catalog, &arguments)?;
    published(cli, library, &settings, &catalog, run, |workers, known| {
        let mut bar = Bar::new(library);
        workers.run(&plan.expect(known), |progress| bar.show(progress))
    })
}

pub(crate) fn fuzz(cli: &Cli, arguments: FuzzArguments) -> Result<Status> {
    let FuzzArguments {
        library,
        time,
        programs,
        check,
        run,
    } = arguments;
    let settings = run
        .target
        .settings(check.is_empty() || check.contains(&Check::Compiled));
    if settings.catalog.is_some() {
        let why = "programs are made of gradvet's own catalog, so `fuzz` takes no --catalog";
        return Err(Error::Invalid(why.to_owned()));
    }
    let catalog = cli.catalog_of(&library, &settings)?;
    let time = time.or(programs.is_none().then_some(TIME_TO_FUZZ));
    let campaign = Campaign::new().seed(run.seed).checks(check);
    let campaign = time.into_iter().fold(campaign, Campaign::time);
    let campaign = programs
        .map(u64::from)
        .into_iter()
        .fold(campaign, Campaign::programs);
    published(
        cli,
        &library,
        &settings,
        &catalog,
        &run,
        |workers, known| {
            let (bar, started) = (Bar::new(&library), Instant::now());
            workers.fuzz(&campaign.expect(known), |report| {
                let done = report.programs.values().sum::<u64>() as f64;
                let by_count = programs.map_or(0.0, |all| done / all.get() as f64);
                let by_time = time.map_or(0.0, |all| started.elapsed().div_duration_f64(all));
                bar.show_programs(report, by_count.max(by_time));
            })
        },
    )
}

/// Checks the files that `run` names, has `work` make a report, and publishes it.
fn published(
    cli: &Cli,
    library: &str,
    settings: &Settings,
    catalog: &Catalog,
    run: &Run,
    work: impl FnOnce(Workers<'_>, Expectations) -> Result<Report>,
) -> Result<Status> {
    let command = cli.worker_command(library, settings)?;
    let read = run.expect.as_slice();
    let publisher = Publisher::new(catalog, &run.outputs, read, run.expect.as_deref())?;
    let workers = workers(&command, &run.limits, settings);
    let workers = run.jobs.into_iter().fold(workers, Workers::jobs);
    let known = match &run.expect {
        Some(path) => Expectations::read(path, catalog)?,
        None => publisher.known().clone(),
    };
    let started = Instant::now();
    let status = publisher.publish(&work(workers, known)?, Some(started.elapsed()));
    Ok(if STOP.load(Ordering::Relaxed) {
        Status::Interrupted
    } else {
        status
    })
}

fn plan(catalog: &Catalog, arguments: &SuiteArguments) -> Result<Plan> {
    let filter = Filter::all().dtypes(arguments.dtype.iter().copied());
    let filter = filter.checks(arguments.check.iter().copied());
    let mut ops = arguments.op.iter();
    let filter = ops.try_fold(filter, |filter, name| filter.op(catalog, name))?;
    let mut plan = Plan::new().seed(arguments.run.seed).filter(filter);
    if let Some(time) = arguments.thorough {
        plan = plan.thorough(time);
    }
    if let Some(shard) = arguments.shard {
        plan = plan.shard(shard);
    }
    Ok(plan)
}

pub(crate) fn replay(cli: &Cli, path: &Path, limits: &Limits) -> Result<Status> {
    // A loop over the folder of cases meets their scripts too.
    let case = match path.extension().is_some_and(|it| it == "py") {
        true => Case::read(path.with_extension("json"))?,
        false => Case::read(path)?,
    };
    let settings = &case.library.settings;
    let replayed = cli.worker_command(&case.library.name, settings);
    let replayed = replayed.and_then(|command| workers(&command, limits, settings).replay(&case));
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

pub(crate) fn worker(cli: &Cli, library: &str, settings: &Settings) -> Status {
    let opened = cli.open(library, settings);
    let suite = opened
        .as_ref()
        .map(|(library, catalog)| Suite::new(catalog, &**library).settings(settings));
    gradvet_suite::serve(suite.map_err(String::clone));
    Status::Ok
}

fn workers<'a>(
    command: &'a (dyn Fn() -> Command + Sync),
    limits: &Limits,
    settings: &Settings,
) -> Workers<'a> {
    static HANDLER: Once = Once::new();
    STOP.store(false, Ordering::Relaxed);
    HANDLER.call_once(|| {
        // If the program has a handler of its own, Ctrl-C stays its business.
        let _ = ctrlc::set_handler(|| STOP.store(true, Ordering::Relaxed));
    });
    let mut workers = Workers::new(command).stop_on(&STOP);
    let default = settings.compiler.as_ref().map(|_| TIME_TO_COMPILE);
    if let Some(timeout) = limits.timeout.or(default) {
        workers = workers.timeout(timeout);
    }
    if let Some(mebibytes) = limits.memory_limit {
        workers = workers.memory_limit(mebibytes.get());
    }
    workers
}
