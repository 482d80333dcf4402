//! Functions with one planted fault each, and right functions that look wrong.
//!
//! The long run takes `ZOO_SEEDS` (a count, or `first..end`; 200 by default) and `ZOO_FILTER`
//! (parts of names, separated by commas; after a `!`, those to leave out):
//!
//! ```text
//! cargo test --release -p gradvet-check --test checker long_run -- --ignored --nocapture
//! ```

mod entry;
mod faults;
pub mod layers;
mod mode_faults;
mod mode_rights;
mod rights;
mod run;
mod soundness;
mod upcast;

use gradvet_check::DType::{BF16, F32};

use entry::Limit;
pub use entry::{Entry, between, binary, ordinary, unary};

/// Every entry. A name starts with its group, such as `fault/` or `mode-right/`.
pub fn entries() -> Vec<Entry> {
    let groups = [
        ("fault", faults::entries()),
        ("right", rights::entries()),
        ("mode-fault", mode_faults::entries()),
        ("mode-right", mode_rights::entries()),
        ("upcast-fault", upcast::through(F32, faults::entries())),
        ("upcast-fault", upcast::through(F32, mode_faults::entries())),
        ("upcast-right", upcast::through(F32, rights::entries())),
        ("bf16cast-fault", upcast::through(BF16, faults::entries())),
        ("bf16cast-right", upcast::through(BF16, rights::entries())),
    ];
    let named = groups.into_iter().flat_map(|(group, entries)| {
        entries.into_iter().map(move |entry| Entry {
            name: format!("{group}/{}", entry.name),
            ..entry
        })
    });
    named.collect()
}

/// The entry with this full name.
pub fn entry(name: &str) -> Entry {
    let found = entries().into_iter().find(|entry| entry.name == name);
    found.unwrap_or_else(|| panic!("the zoo has no {name}"))
}
