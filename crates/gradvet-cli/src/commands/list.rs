//! `gradvet list`: the catalog, or what one library covers of it.

use crate::terminal::{FAINT, STRONG, Terminal, counted};
use crate::{Cli, Result, Status};
use gradvet_catalog::{Implementation, Library, Op, Settings};
use gradvet_check::DType;
use gradvet_suite::Error;

pub(crate) fn list(cli: &Cli, library: Option<&str>, settings: &Settings) -> Result<Status> {
    if let (None, Some((flag, _))) = (library, settings.flags().next()) {
        return Err(Error::Invalid(format!("--{flag} needs a library")));
    }
    let opened = library.map(|name| cli.open(name, settings));
    let opened = opened.transpose().map_err(Error::Invalid)?;
    let ops = opened.as_ref().map_or(&cli.catalog, |it| &it.1).ops();
    let width = ops.iter().map(|op| op.name().chars().count()).max();
    let mut listing = Listing {
        terminal: Terminal::stdout(),
        width: width.unwrap_or(0),
    };
    match &opened {
        Some((library, _)) => listing.coverage(ops, &**library),
        None => listing.catalog(ops),
    }
    Ok(Status::Ok)
}

struct Listing {
    terminal: Terminal,
    width: usize,
}

impl Listing {
    fn row(&mut self, name: &str, text: &str, aside: &str) {
        let name = format!("{name:0$}  ", self.width);
        self.terminal.styled(&[
            (STRONG, &name),
            (Default::default(), &text),
            (FAINT, &aside),
        ]);
    }

    fn catalog(&mut self, ops: &[Op]) {
        for op in ops {
            let aliases: Vec<&str> = op.names().skip(1).collect();
            let aside = match aliases.is_empty() {
                true => String::new(),
                false => format!("  also {}", aliases.join(", ")),
            };
            self.row(op.name(), &format!("{:12}{op}", op.family()), &aside);
        }
        self.terminal
            .line(format_args!("\n{}", counted(ops.len(), "operator")));
    }

    fn coverage(&mut self, ops: &[Op], library: &dyn Library) {
        let mut lacking = Vec::new();
        for op in ops {
            match library.implementations(op) {
                Ok(all) => self.implementations(op, &all),
                Err(why) => lacking.push((op.name(), why)),
            }
        }
        if !lacking.is_empty() {
            self.terminal.line("\nNot covered:");
        }
        for (name, why) in &lacking {
            self.row(name, why, "");
        }
        self.terminal.line(format_args!(
            "\n{} {} covers {} of {}",
            library.name(),
            library.version(),
            ops.len() - lacking.len(),
            counted(ops.len(), "operator")
        ));
    }

    fn implementations(&mut self, op: &Op, all: &[Implementation]) {
        let names = |dtypes: &[DType]| {
            dtypes
                .iter()
                .map(|it| it.name())
                .collect::<Vec<_>>()
                .join(" ")
        };
        for (index, it) in all.iter().enumerate() {
            let mut aside = format!("  {}", names(&it.dtypes));
            if op.is_differentiable() && it.backward_dtypes.is_empty() {
                aside += "; no gradient";
            }
            if !it.forms.is_empty() {
                aside += &format!("; {}", counted(it.forms.len(), "other form"));
            }
            self.row(if index == 0 { op.name() } else { "" }, &it.name, &aside);
        }
    }
}
