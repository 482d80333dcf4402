//! Printing: in colour where that is wanted, and without complaint once the reader has gone.

use anstyle::{AnsiColor, Style};
use gradvet_check::Verdict;
use gradvet_suite::{Fault, LibraryInfo, Test, printable};
use std::fmt::Display;
use std::io::Write;

pub(crate) const STRONG: Style = Style::new().bold();
pub(crate) const FAINT: Style = Style::new().dimmed();
pub(crate) const GOOD: Style = AnsiColor::Green.on_default().bold();
pub(crate) const BAD: Style = AnsiColor::Red.on_default().bold();
pub(crate) const ODD: Style = AnsiColor::Yellow.on_default().bold();

/// The column at which a finding's heading ends.
const HEADING_WIDTH: usize = 78;

/// Where the text for people goes.
pub(crate) struct Terminal(Box<dyn Write>);

impl Terminal {
    pub fn stdout() -> Self {
        Self(Box::new(anstream::stdout()))
    }

    pub fn stderr() -> Self {
        Self(Box::new(anstream::stderr()))
    }

    /// One line, whose parts each have a style. The text itself can style nothing.
    pub fn styled(&mut self, parts: &[(Style, &dyn Display)]) {
        let part = |(style, text): &(Style, &dyn Display)| {
            format!("{style}{}{style:#}", printable(&text.to_string()))
        };
        let line: String = parts.iter().map(part).collect();
        // A closed pipe changes neither the files that are written nor the exit code.
        let _ = writeln!(self.0, "{line}");
    }

    pub fn line(&mut self, text: impl Display) {
        self.styled(&[(Style::new(), &text)]);
    }

    /// The heading of a result: verdict, test, and the library at the right margin.
    pub fn heading(&mut self, verdict: Verdict, test: &Test, library: &LibraryInfo) {
        let style = match verdict {
            Verdict::Pass => GOOD,
            Verdict::Fail => BAD,
            _ => ODD,
        };
        let (verdict, test) = (verdict.name().to_uppercase(), format!("  {test}"));
        let room = HEADING_WIDTH.saturating_sub(verdict.len() + test.chars().count() + 2);
        let library = format!("  {:>room$}", library.to_string());
        self.styled(&[(style, &verdict), (STRONG, &test), (FAINT, &library)]);
    }

    pub fn finding(&mut self, fault: &Fault, test: &Test, library: &LibraryInfo) {
        self.heading(fault.finding.verdict, test, library);
        fault.lines().iter().for_each(|line| self.detail(line));
    }

    /// Text that belongs to the heading above it.
    pub fn detail(&mut self, text: impl Display) {
        for line in text.to_string().lines() {
            self.line(format_args!("  {line}"));
        }
    }
}

pub(crate) fn error(cause: impl Display) {
    Terminal::stderr().styled(&[(BAD, &"error: "), (Style::new(), &cause)]);
}

pub(crate) fn warning(cause: impl Display) {
    Terminal::stderr().styled(&[(ODD, &"warning: "), (Style::new(), &cause)]);
}

/// `1 fault`, `2 faults`.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
