//! The command, run as a user runs it. With `GRADVET_TEST_COMMAND` set, this program is itself
//! that command, with two more libraries: one that crashes, and one with a planted fault.

/// Declares these functions of a module as its tests. One that is left out is dead code.
macro_rules! tests {
    ($($name:ident),* $(,)?) => {
        pub fn tests() -> Vec<libtest_mimic::Trial> {
            let module = module_path!().trim_start_matches("cli::");
            vec![$(libtest_mimic::Trial::test(format!("{module}::{}", stringify!($name)), || {
                $name();
                Ok(())
            })),*]
        }
    };
}

mod browser;
mod candle;
#[cfg(target_os = "linux")]
mod crashes;
mod expectations;
mod folder;
#[cfg(target_os = "linux")]
mod fuzz;
mod manual;
#[cfg(target_os = "linux")]
mod moody;
mod shards;
mod usage;

use libtest_mimic::Arguments;
use std::process::ExitCode;

fn main() -> ExitCode {
    #[cfg(target_os = "linux")]
    if std::env::var_os("GRADVET_TEST_COMMAND").is_some() {
        let cli = gradvet_cli::Cli::new().library("moody", moody::load);
        let cli = cli.library("forgetful", || fuzz::load(false));
        let cli = cli.library("worn", || fuzz::load(true));
        return cli.run(std::env::args_os().skip(1)).into();
    }
    let tests = [
        browser::tests(),
        candle::tests(),
        #[cfg(target_os = "linux")]
        crashes::tests(),
        expectations::tests(),
        #[cfg(target_os = "linux")]
        fuzz::tests(),
        manual::tests(),
        shards::tests(),
        usage::tests(),
    ];
    libtest_mimic::run(
        &Arguments::from_args(),
        tests.into_iter().flatten().collect(),
    )
    .exit_code()
}
