//! The `gradvet` binary.

use std::process::ExitCode;

fn main() -> ExitCode {
    gradvet_cli::Cli::new()
        .run(std::env::args_os().skip(1))
        .into()
}
