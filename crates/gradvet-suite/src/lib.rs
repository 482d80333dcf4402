//! Runs the operator catalog against a tensor library.
//!
//! A [`Suite`] is a catalog and a library. It lists its [`Test`]s, one for each operator, dtype
//! and check, and runs any of them in this process. [`Workers`] run a whole [`Plan`] in processes
//! that may crash or hang, and give a [`Report`]. A [`Harness`] offers the tests to `cargo test`.

mod case;
mod checks;
mod error;
mod expect;
mod file;
mod fuzz;
mod harness;
mod render;
mod report;
mod selection;
mod suite;
mod workers;

pub use case::Case;
pub use error::Error;
pub use expect::{Expectations, Stale};
#[doc(hidden)]
pub use file::Destination;
pub use harness::Harness;
#[doc(hidden)]
pub use render::printable;
pub use report::{
    Change, Decompositions, Diff, Distinct, Exemption, Fault, LibraryInfo, Outcome, Report, Skip,
};
pub use selection::{Filter, Shard, Test};
pub use suite::Suite;
pub use workers::{Campaign, Plan, Progress, Workers, serve};
