//! `gradvet diff`: what an upgrade broke and fixed.

use crate::terminal::{self, BAD, GOOD, ODD, STRONG, Terminal, counted};
use crate::{Result, Status};
use anstyle::Style;
use gradvet_suite::{Change, Diff, Outcome, Report};
use std::collections::BTreeSet;
use std::path::Path;

/// A list of operators stops after this many.
const MOST_NAMED: usize = 12;

pub(crate) fn diff(old_path: &Path, new_path: &Path) -> Result<Status> {
    let (old, new) = (Report::read(old_path)?, Report::read(new_path)?);
    for (path, report) in [(old_path, &old), (new_path, &new)] {
        if report.partial {
            terminal::warning(format_args!("{} is a partial report", path.display()));
        }
    }
    if (old.seed, old.thorough) != (new.seed, new.thorough) {
        terminal::warning(
            "the runs differ in seed or depth, so a change may be due to other inputs",
        );
    }
    let diff = Diff::new(&old, &new);
    let mut terminal = Terminal::stdout();
    terminal.styled(&[(STRONG, &format_args!("{} -> {}", old.library, new.library))]);
    print_changes(&mut terminal, BAD, "Broke", &diff.broke);
    print_changes(&mut terminal, GOOD, "Fixed", &diff.fixed);
    print_changes(&mut terminal, ODD, "Changed", &diff.changed);
    print_one_sided(&mut terminal, "new", &diff.added);
    print_one_sided(&mut terminal, "old", &diff.removed);
    terminal.line(format_args!(
        "\n{} broke, {} fixed, {} changed",
        diff.broke.len(),
        diff.fixed.len(),
        diff.changed.len()
    ));
    Ok(if diff.broke.is_empty() {
        Status::Ok
    } else {
        Status::NotOk
    })
}

fn print_changes(terminal: &mut Terminal, style: Style, title: &str, changes: &[Change<'_>]) {
    if !changes.is_empty() {
        terminal.styled(&[(style, &format_args!("\n{title}"))]);
    }
    for Change { was, now, .. } in changes {
        let was = was.map_or("not run", |verdict| verdict.name());
        terminal.detail(format_args!("{}   {was} -> {}", now.test, now.verdict));
        for fault in &now.findings {
            terminal.detail(format_args!("  {}", fault.summary()));
        }
    }
}

fn print_one_sided(terminal: &mut Terminal, side: &str, outcomes: &[&Outcome]) {
    if outcomes.is_empty() {
        return;
    }
    let ops: BTreeSet<&str> = outcomes.iter().map(|it| &*it.test.op).collect();
    let more = (ops.len() > MOST_NAMED).then_some("…");
    let named: Vec<&str> = ops.into_iter().take(MOST_NAMED).chain(more).collect();
    let tests = counted(outcomes.len(), "test");
    terminal.line(format_args!(
        "\nOnly in the {side} report: {tests}, of {}",
        named.join(", ")
    ));
}
