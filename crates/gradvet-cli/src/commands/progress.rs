//! The progress bar. It is drawn on standard error, and only if that is a terminal.

use crate::terminal::counted;
use gradvet_suite::{Progress, Report};
use indicatif::{ProgressBar, ProgressStyle};
use std::time::Duration;

pub(super) struct Bar {
    bar: ProgressBar,
    faulty: usize,
}

impl Bar {
    pub fn new(library: &str) -> Self {
        let template = "{prefix} {elapsed:>3} [{bar:30}] {pos}/{len} {wide_msg}";
        let style = ProgressStyle::with_template(template).expect("the template is valid");
        let bar = ProgressBar::new(0).with_style(style.progress_chars("=> "));
        let bar = bar.with_prefix(library.to_owned()).with_message("loading");
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(200));
        }
        Self { bar, faulty: 0 }
    }

    pub fn show(&mut self, progress: Progress<'_>) {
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

    /// For `fuzz`, which has come `part` of its way.
    pub fn show_programs(&self, report: &Report, part: f64) {
        let programs = counted(report.programs.values().sum::<u64>() as usize, "program");
        let faulty = counted(report.unexpected().count(), "failing test");
        self.bar.set_length(100);
        self.bar.set_position((100.0 * part.min(1.0)) as u64);
        self.bar.set_message(format!("{programs}, {faulty}"));
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
