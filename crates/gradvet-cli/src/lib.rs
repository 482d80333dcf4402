//! The `gradvet` command, as a library.
//!
//! The binary and the Python package both run a [`Cli`]. So can anyone who has a
//! [`Library`] or a [`Catalog`] of their own, and wants worker processes and reports for it.

mod arguments;
mod commands;
mod libraries;
mod terminal;

use arguments::{Arguments, Subcommand};
use clap::Parser;
use gradvet_catalog::{Catalog, Library, Settings};
use gradvet_check::UnknownName;
use libraries::Source;
use std::borrow::Cow;
use std::ffi::OsString;
use std::process::Command;

/// The command line, with the libraries that it can audit.
pub struct Cli {
    catalog: Catalog,
    libraries: Vec<(String, Source)>,
    located: Option<Box<libraries::Locate>>,
    program: Box<dyn Fn() -> Command + Sync>,
}

/// How a command ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Status {
    Ok = 0,
    NotOk = 1,
    WrongCall = 2,
    /// What a shell reports for a program that Ctrl-C ended.
    Interrupted = 130,
}

type Result<T, E = gradvet_suite::Error> = std::result::Result<T, E>;

impl Default for Cli {
    fn default() -> Self {
        let this_program = || Command::new(std::env::current_exe().unwrap_or("gradvet".into()));
        Self {
            catalog: Catalog::builtin(),
            libraries: libraries::builtin(),
            located: None,
            program: Box::new(this_program),
        }
    }
}

impl Cli {
    /// gradvet's catalog, and the libraries of this build.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a library, or replaces the one of that name. `load` runs only when the library is
    /// asked for; its error says what the user must install.
    pub fn library(
        mut self,
        name: &str,
        load: impl Fn() -> Result<Box<dyn Library>, String> + 'static,
    ) -> Self {
        let (name, source) = (name.to_lowercase(), Source::Loaded(Box::new(load)));
        match self.libraries.iter_mut().find(|(known, _)| *known == name) {
            Some((_, old)) => *old = source,
            None => self.libraries.push((name, source)),
        }
        self
    }

    /// Loads the libraries whose names say where they are, with a colon: `my_ops:CATALOG`.
    #[doc(hidden)]
    pub fn located_libraries(
        mut self,
        load: impl Fn(&str) -> Result<Box<dyn Library>, String> + 'static,
    ) -> Self {
        self.located = Some(Box::new(load));
        self
    }

    /// Uses `catalog` in place of gradvet's own.
    pub fn catalog(mut self, catalog: Catalog) -> Self {
        self.catalog = catalog;
        self
    }

    /// How to start this program again, such as `python -m gradvet`. A worker is that command
    /// with further arguments, which must reach [`run`](Self::run). The default is the current
    /// executable.
    pub fn program(mut self, program: impl Fn() -> Command + Sync + 'static) -> Self {
        self.program = Box::new(program);
        self
    }

    /// Loads the library called `name` into this process.
    pub fn load(&self, name: &str) -> Result<Box<dyn Library>, String> {
        if let Some(locate) = self.locator(name) {
            return locate(name);
        }
        let (_, load) = self.find(name).map_err(|error| error.to_string())?;
        load()
    }

    /// Runs the command with these arguments, the program's name not among them. The exit code
    /// is 0 when ok, 1 on unexpected findings, 2 on a wrong call or set-up, and 130 after Ctrl-C.
    ///
    /// `suite`, `fuzz` and `replay` take over the process's handlers of Ctrl-C and termination.
    pub fn run(&self, arguments: impl IntoIterator<Item = impl Into<OsString>>) -> u8 {
        let arguments = arguments.into_iter().map(Into::into);
        let parsed = Arguments::try_parse_from(["gradvet".into()].into_iter().chain(arguments));
        let status = match parsed.map(|arguments| self.dispatch(arguments.command)) {
            Ok(Ok(status)) => status,
            Ok(Err(gradvet_suite::Error::Interrupted)) => Status::Interrupted,
            Ok(Err(error)) => {
                terminal::error(error);
                Status::WrongCall
            }
            Err(usage) => {
                // A closed pipe is the reader's choice, and no error.
                let _ = usage.print();
                if usage.use_stderr() {
                    Status::WrongCall
                } else {
                    Status::Ok
                }
            }
        };
        status as u8
    }

    fn dispatch(&self, command: Subcommand) -> Result<Status> {
        match command {
            Subcommand::Suite(arguments) => commands::suite(self, *arguments),
            Subcommand::Fuzz(arguments) => commands::fuzz(self, *arguments),
            Subcommand::List { library, target } => {
                commands::list(self, library.as_deref(), &target.settings(false))
            }
            Subcommand::Replay { case, limits } => commands::replay(self, &case, &limits),
            Subcommand::Merge { reports, outputs } => commands::merge(self, &reports, &outputs),
            Subcommand::Diff { old, new } => commands::diff(&old, &new),
            Subcommand::Completions { shell } => Ok(commands::completions(self, shell)),
            Subcommand::Worker { library, target } => {
                Ok(commands::worker(self, &library, &target.settings(false)))
            }
        }
    }

    /// The library called `name` under `settings`, and the catalog that they choose.
    fn open(
        &self,
        name: &str,
        settings: &Settings,
    ) -> Result<(Box<dyn Library>, Cow<'_, Catalog>), String> {
        let mut library = self.load(name)?;
        let own = library.configure(settings)?;
        Ok((
            library,
            own.map_or(Cow::Borrowed(&self.catalog), Cow::Owned),
        ))
    }

    /// The catalog that `settings` choose. The library is loaded only if it is its own.
    fn catalog_of(&self, name: &str, settings: &Settings) -> Result<Cow<'_, Catalog>> {
        if settings.catalog.is_none() && self.locator(name).is_none() {
            return Ok(Cow::Borrowed(&self.catalog));
        }
        let opened = self.open(name, settings);
        Ok(opened.map_err(gradvet_suite::Error::Invalid)?.1)
    }

    /// The library that `name` means: its own name, and how to load it.
    fn find(&self, name: &str) -> Result<(&str, &libraries::Load)> {
        let wanted = name.trim().to_lowercase();
        match self.libraries.iter().find(|(known, _)| *known == wanted) {
            Some((name, Source::Loaded(load))) => Ok((name, load)),
            Some((_, Source::Elsewhere(how))) => Err(gradvet_suite::Error::Invalid(how.clone())),
            None => Err(UnknownName::new("library", name, self.library_names()).into()),
        }
    }

    fn locator(&self, name: &str) -> Option<&libraries::Locate> {
        self.located.as_deref().filter(|_| name.contains(':'))
    }

    fn library_names(&self) -> impl Iterator<Item = &str> {
        self.libraries.iter().map(|(name, _)| &**name)
    }

    /// What starts a worker for the library called `name`.
    fn worker_command(
        &self,
        name: &str,
        settings: &Settings,
    ) -> Result<impl Fn() -> Command + Sync + use<'_>> {
        let flags = settings
            .flags()
            .map(|(flag, value)| format!("--{flag}={value}"));
        let flags: Vec<String> = flags.collect();
        let name = match self.locator(name) {
            Some(_) => name.to_owned(),
            None => self.find(name)?.0.to_owned(),
        };
        let program = &self.program;
        Ok(move || {
            let mut command = program();
            command.args(["worker", &name]).args(&flags);
            command
        })
    }
}

// Compiles and runs the examples of the manual.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/suite.md")]
struct Manual;
