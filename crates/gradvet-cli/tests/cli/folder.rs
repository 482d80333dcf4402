//! A scratch folder in which commands run.

use gradvet_suite::Report;
use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};

pub struct Folder {
    root: tempfile::TempDir,
    program: PathBuf,
}

impl Folder {
    /// For the real binary.
    pub fn new() -> Self {
        Self {
            root: tempfile::tempdir().unwrap(),
            program: env!("CARGO_BIN_EXE_gradvet").into(),
        }
    }

    /// For the command that also has the library `moody`.
    #[cfg(target_os = "linux")]
    pub fn moody() -> Self {
        let program = std::env::current_exe().unwrap();
        Self {
            program,
            ..Self::new()
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(&self.program);
        command
            .args(line.split_whitespace())
            .current_dir(&self.root);
        command.env("GRADVET_TEST_COMMAND", "1");
        command.env_remove("NO_COLOR").env_remove("CLICOLOR_FORCE");
        command
    }

    /// Runs `gradvet line`, which must exit with `code`, and returns all that it printed.
    #[track_caller]
    pub fn run(&self, code: i32, line: &str) -> String {
        printed(code, self.command(line).output().unwrap())
    }

    #[track_caller]
    pub fn says(&self, code: i32, line: &str, part: &str) {
        let text = self.run(code, line);
        assert!(
            text.contains(part),
            "`{line}` does not say {part:?}:\n{text}"
        );
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    pub fn report(&self, name: &str) -> Report {
        Report::read(self.path(name)).unwrap()
    }
}

#[track_caller]
pub fn printed(code: i32, output: Output) -> String {
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!(output.status.code(), Some(code), "{text}");
    text
}
