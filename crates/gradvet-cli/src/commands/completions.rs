//! `gradvet completions`: a shell's script, which also knows the names of libraries, operators,
//! dtypes and checks.

use crate::arguments::Arguments;
use crate::{Cli, Status};
use clap::builder::PossibleValuesParser;
use clap::{Command, CommandFactory};
use clap_complete::Shell;
use gradvet_check::{Check, DType};
use std::io::{self, Write};

pub(crate) fn completions(cli: &Cli, shell: Shell) -> Status {
    let libraries = || cli.library_names();
    let ops = cli.catalog.ops().iter().map(|op| op.name());
    let full = Arguments::command()
        .mut_subcommand("list", |list| offer(list, "library", libraries()))
        .mut_subcommand("suite", |suite| {
            let suite = offer(offer(suite, "library", libraries()), "op", ops);
            let suite = offer(suite, "dtype", DType::all().map(DType::name));
            offer(suite, "check", Check::all().map(Check::name))
        });
    // The generators offer hidden subcommands too.
    let shown = full.get_subcommands().filter(|it| !it.is_hide_set());
    let mut command = Command::new("gradvet")
        .version(env!("CARGO_PKG_VERSION"))
        .subcommands(shown);
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "gradvet", &mut script);
    // A closed pipe is the reader's choice, and no error.
    let _ = io::stdout().write_all(&script);
    Status::Ok
}

/// Offers those of `names` that need no quoting in any shell.
fn offer<'a>(command: Command, argument: &str, names: impl Iterator<Item = &'a str>) -> Command {
    let is_plain = |name: &&str| {
        name.chars()
            .all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
    };
    // clap takes static names only, and the process ends once the script is printed.
    let names = names
        .filter(is_plain)
        .map(|name| &*String::from(name).leak());
    command.mut_arg(argument, |it| {
        it.value_parser(PossibleValuesParser::new(names))
    })
}
