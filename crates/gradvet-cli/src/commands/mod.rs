//! The subcommands.

mod completions;
mod diff;
mod list;
mod progress;
mod publish;
mod run;
mod summary;

pub(crate) use completions::completions;
pub(crate) use diff::diff;
pub(crate) use list::list;
pub(crate) use publish::merge;
pub(crate) use run::{fuzz, replay, suite, worker};
