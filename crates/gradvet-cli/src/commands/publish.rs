//! What `suite`, `fuzz` and `merge` do with a report: write its files, then print its findings.

use super::summary;
use crate::arguments::Outputs;
use crate::terminal::{self, Terminal};
use crate::{Cli, Result, Status};
use gradvet_catalog::Catalog;
use gradvet_suite::{Case, Destination, Error, Expectations, Report};
use std::borrow::Cow;
use std::collections::HashMap;
use std::io::{self, Write};
use std::path::{self, Path, PathBuf};
use std::time::Duration;

type Render = fn(&Report) -> String;

pub(crate) fn merge(cli: &Cli, paths: &[PathBuf], outputs: &Outputs) -> Result<Status> {
    let read = |path: &PathBuf| Ok((path.display().to_string(), Report::read(path)?));
    let report = Report::merge(paths.iter().map(read).collect::<Result<_>>()?)?;
    let catalog = match outputs.write_expect {
        Some(_) => cli.catalog_of(&report.library.name, &report.library.settings)?,
        None => Cow::Borrowed(&cli.catalog),
    };
    let publisher = Publisher::new(&catalog, outputs, paths, None)?;
    publisher.known.check_library(&report.library.name)?;
    Ok(publisher.publish(&report, None))
}

/// The places that a report goes to, checked before there is one.
pub(super) struct Publisher<'a> {
    /// A destination of `None` is standard output.
    files: Vec<(Option<Destination>, Render)>,
    expectation_file: Option<Destination>,
    /// What the expectation file holds before it is written.
    known: Expectations,
    cases: &'a Path,
}

impl<'a> Publisher<'a> {
    /// `inputs` are the files that no report may overwrite. A new expectation file starts as a
    /// copy of `expect`.
    pub fn new(
        catalog: &Catalog,
        outputs: &'a Outputs,
        inputs: &[PathBuf],
        expect: Option<&Path>,
    ) -> Result<Self> {
        let reports: [(_, Render); 3] = [
            (&outputs.json, Report::to_json),
            (&outputs.junit, Report::to_junit),
            (&outputs.html, Report::to_html),
        ];
        let mut taken: Vec<_> = inputs
            .iter()
            .chain(&outputs.write_expect)
            .map(|it| identity(it))
            .collect();
        let mut files = Vec::new();
        for (path, render) in reports {
            let Some(path) = path else { continue };
            if taken.contains(&identity(path)) && path != Path::new("/dev/null") {
                return Err(Error::Invalid(format!(
                    "{} is named twice, and one would overwrite the other",
                    path.display()
                )));
            }
            taken.push(identity(path));
            let file = (path != Path::new("-")).then(|| Destination::new(path));
            files.push((file.transpose()?, render));
        }
        let known = match outputs.write_expect.as_deref() {
            Some(path) if path.is_file() => Some(path),
            Some(_) => expect,
            None => None,
        };
        let known = known.map(|path| Expectations::read(path, catalog));
        let expectation_file = outputs.write_expect.as_ref().map(Destination::new);
        Ok(Self {
            files,
            known: known.transpose()?.unwrap_or_default(),
            expectation_file: expectation_file.transpose()?,
            cases: &outputs.cases,
        })
    }

    /// What the file of `--write-expect` holds so far.
    pub fn known(&self) -> &Expectations {
        &self.known
    }

    /// A file that cannot be written stops neither the others nor the printing.
    pub fn publish(&self, report: &Report, elapsed: Option<Duration>) -> Status {
        let mut errors: Vec<Error> = Vec::new();
        for (destination, render) in &self.files {
            match destination {
                Some(destination) => errors.extend(destination.write(&render(report)).err()),
                None => errors.extend(print(&render(report)).err()),
            }
        }
        if let Some(file) = &self.expectation_file {
            errors.extend(file.write(&self.known.extended_to(report)).err());
        }
        let stdout_is_taken = self.files.iter().any(|(destination, _)| {
            destination
                .as_ref()
                .is_none_or(|it| it.path() == Path::new("/dev/stdout"))
        });
        let mut terminal = if stdout_is_taken {
            Terminal::stderr()
        } else {
            Terminal::stdout()
        };
        self.print_findings(report, &mut terminal);
        summary::print(report, elapsed, &mut terminal);

        if !errors.is_empty() || report.cut_short_by.is_some() {
            errors.iter().for_each(terminal::error);
            report.cut_short_by.iter().for_each(terminal::error);
            return Status::WrongCall;
        }
        let recorded = self
            .expectation_file
            .as_ref()
            .filter(|_| report.unexpected().count() > 0);
        if let Some(file) = recorded {
            let path = file.path().display();
            terminal.line(format_args!(
                "{path} now expects these failures. Review its reasons."
            ));
        }
        if report.ok() || (recorded.is_some() && !report.partial) {
            Status::Ok
        } else {
            Status::NotOk
        }
    }

    fn print_findings(&self, report: &Report, terminal: &mut Terminal) {
        let mut stems = HashMap::new();
        let mut unwritten = None;
        for distinct in report.distinct() {
            terminal.finding(distinct.fault, &distinct.outcome.test, &report.library);
            if let Some(exemption) = &distinct.outcome.exemption {
                let reason = &exemption.reason;
                terminal.detail(format_args!(
                    "The library's own tests leave this out: {reason}"
                ));
            }
            if !distinct.also.is_empty() {
                terminal.detail(format_args!("Also in: {}", distinct.elsewhere()));
            }
            match self.write_case(&distinct.case(report), &mut stems) {
                Ok(path) => {
                    terminal.detail(format_args!("Replay: gradvet replay {}", quoted(&path)));
                    if distinct.fault.script.is_some() {
                        let script = quoted(&path.with_extension("py"));
                        terminal.detail(format_args!("Without gradvet: python {script}"));
                    }
                }
                Err(error) => unwritten = Some(error),
            }
            terminal.line("");
        }
        for outcome in report.unexpected().filter(|it| it.findings.is_empty()) {
            terminal.heading(outcome.verdict, &outcome.test, &report.library);
            outcome.notes.iter().for_each(|note| terminal.detail(note));
            terminal.line("");
        }
        if let Some(error) = unwritten {
            terminal::warning(format_args!(
                "{error}; --cases names another folder for case files"
            ));
        }
    }

    /// Writes `case` and its script, numbered if `stems` has counted its name before.
    fn write_case(&self, case: &Case, stems: &mut HashMap<String, usize>) -> Result<PathBuf> {
        let stem = case.file_stem();
        let count = stems.entry(stem.clone()).and_modify(|count| *count += 1);
        let path = self.cases.join(match *count.or_insert(1) {
            1 => format!("{stem}.json"),
            count => format!("{stem}-{count}.json"),
        });
        Destination::new(&path)?.write(&case.to_json())?;
        if let Some(script) = &case.finding.script {
            Destination::new(path.with_extension("py"))?.write(script)?;
        }
        Ok(path)
    }
}

/// Equal for two ways to name one file.
fn identity(path: &Path) -> PathBuf {
    let whole = path.canonicalize().or_else(|_| path::absolute(path));
    whole.unwrap_or_else(|_| path.to_owned())
}

fn print(text: &str) -> Result<()> {
    let mut stdout = io::stdout();
    match stdout
        .write_all(text.as_bytes())
        .and_then(|()| stdout.flush())
    {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => Err(Error::Invalid(format!(
            "cannot write to standard output: {cause}"
        ))),
        _ => Ok(()),
    }
}

/// `path` as one word of a shell command.
fn quoted(path: &Path) -> String {
    let text = path.display().to_string();
    let is_plain = |c: char| c.is_alphanumeric() || "._-/".contains(c) || path::is_separator(c);
    match text.chars().all(is_plain) {
        true => text,
        false => format!("'{}'", text.replace('\'', r"'\''")),
    }
}
