//! The closing summary of a run.

use crate::terminal::{BAD, GOOD, ODD, STRONG, Terminal, counted};
use gradvet_check::{Check, Verdict};
use gradvet_suite::{Decompositions, Report};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

const COLUMNS: [Verdict; 5] = [
    Verdict::Pass,
    Verdict::Fail,
    Verdict::Error,
    Verdict::Inconclusive,
    Verdict::Unsupported,
];

/// A list of inconclusive tests stops after this many.
const MOST_LISTED: usize = 10;

pub(super) fn print(report: &Report, elapsed: Option<Duration>, terminal: &mut Terminal) {
    terminal.styled(&[(STRONG, &title(report, elapsed))]);
    if report.programs.is_empty() {
        print_table(report, terminal);
    } else {
        let count = |it| Some(format!("{} {it}", report.programs.get(&it)?));
        terminal.detail(Vec::from_iter(COLUMNS.into_iter().filter_map(count)).join(", "));
    }
    print_exemptions(report, terminal);
    print_remarks(report, terminal);
    for stale in &report.stale {
        terminal.styled(&[(ODD, &"stale expectation, "), (Default::default(), stale)]);
    }
    let (style, conclusion) = match report.ok() {
        true => (GOOD, "ok".to_owned()),
        false => (BAD, format!("not ok: {}", why_not_ok(report))),
    };
    terminal.styled(&[(style, &conclusion)]);
}

fn title(report: &Report, elapsed: Option<Duration>) -> String {
    let ops: BTreeSet<&str> = report.results.iter().map(|it| &*it.test.op).collect();
    let programs = report.programs.values().sum::<u64>() as usize;
    let parts = [
        (programs > 0).then(|| counted(programs, "program")),
        (programs == 0).then(|| counted(ops.len(), "operator")),
        (programs == 0).then(|| counted(report.results.len(), "test")),
        Some(format!("seed {}", report.seed)),
        report.shard.map(|shard| format!("shard {shard}")),
        (report.rounds > 1).then(|| format!("{} rounds", report.rounds)),
        elapsed.map(|elapsed| format!("{:.1} s", elapsed.as_secs_f64())),
    ];
    let parts: Vec<String> = parts.into_iter().flatten().collect();
    format!("{}: {}", report.library, parts.join(", "))
}

fn print_table(report: &Report, terminal: &mut Terminal) {
    let row = |label: &str, cell: &dyn Fn(Verdict) -> String| {
        let cell = |it: Verdict| format!("{:>1$}", cell(it), it.name().len().max(5) + 2);
        format!("{label:14}{}", COLUMNS.map(cell).concat())
    };
    let checks: BTreeSet<Check> = report.results.iter().map(|it| it.test.check).collect();
    if !checks.is_empty() {
        terminal.detail(row("", &|verdict| verdict.to_string()));
    }
    for check in checks {
        let results = || report.results.iter().filter(|it| it.test.check == check);
        let count = |verdict| match results().filter(|it| it.verdict == verdict).count() {
            0 => "-".to_owned(),
            count => count.to_string(),
        };
        terminal.detail(row(check.name(), &count));
    }
}

/// The library's flags and skips that hide a wrong result, and those that are no longer needed.
fn print_exemptions(report: &Report, terminal: &mut Terminal) {
    let mut lists: BTreeMap<(&str, &str), BTreeSet<&str>> = BTreeMap::new();
    for outcome in &report.results {
        let (what, reason) = match &outcome.exemption {
            Some(it) if outcome.verdict == Verdict::Fail => ("hides a wrong result", &it.reason),
            Some(it) if !it.needed => ("was not needed", &it.reason),
            _ => continue,
        };
        lists
            .entry((what, reason))
            .or_default()
            .insert(&outcome.test.op);
    }
    for ((what, reason), ops) in lists {
        terminal.line(format_args!(
            "{reason} {what}: {}",
            Vec::from_iter(ops).join(", ")
        ));
    }
}

fn print_remarks(report: &Report, terminal: &mut Terminal) {
    let results = || report.results.iter();
    let unjudged = results().filter(|it| it.verdict == Verdict::Inconclusive);
    if report.count(Verdict::Inconclusive) <= MOST_LISTED {
        unjudged.for_each(|it| terminal.line(format_args!("inconclusive: {}", it.test)));
    }
    for op in report.untested_ops() {
        let library = &report.library;
        terminal.line(format_args!(
            "{library} has no test of {op} that the filters take"
        ));
    }
    if !report.decompositions.is_empty() {
        let Decompositions {
            ran,
            never_ran,
            missing,
            ..
        } = &report.decompositions;
        terminal.line(format_args!(
            "decompositions: {} ran, {} never ran, {} none; --json and --html list them",
            ran.len(),
            never_ran.len(),
            counted(missing.len(), "dispatched operator") + " with",
        ));
    }
    let expected = results().filter(|it| it.expected.is_some()).count();
    if expected + report.skipped.len() > 0 {
        terminal.line(format_args!(
            "as expected: {}, {}",
            counted(expected, "known failure"),
            counted(report.skipped.len(), "skip")
        ));
    }
}

fn why_not_ok(report: &Report) -> String {
    let ops: BTreeSet<&str> = report.unexpected().map(|it| &*it.test.op).collect();
    let faults = format!(
        "{} in {}",
        counted(report.distinct().len().max(ops.len()), "distinct fault"),
        counted(ops.len(), "operator")
    );
    match (report.partial, ops.is_empty()) {
        (true, true) => "the run ended early, so this report is partial".to_owned(),
        (true, false) => format!("{faults}; the run ended early, so this report is partial"),
        (false, true) => "nothing could be judged".to_owned(),
        (false, false) => faults,
    }
}
