//! Functions with one planted fault each, and right functions that look wrong.
//!
//! The long run takes `ZOO_SEEDS` (a count, or `first..end`; 200 by default) and `ZOO_FILTER`
//! (parts of names, separated by commas):
//!
//! ```text
//! cargo test --release -p gradvet-check --test checker long_run -- --ignored --nocapture
//! ```

mod entry;
mod faults;
mod layers;
mod mode_faults;
mod mode_rights;
mod rights;
mod run;
mod soundness;

pub use entry::Entry;

/// Every entry. A name starts with its group, such as `fault/` or `mode-right/`.
pub fn entries() -> Vec<Entry> {
    let groups = [
        ("fault", faults::entries()),
        ("right", rights::entries()),
        ("mode-fault", mode_faults::entries()),
        ("mode-right", mode_rights::entries()),
    ];
    let named = groups.into_iter().flat_map(|(group, entries)| {
        entries.into_iter().map(move |entry| Entry {
            name: format!("{group}/{}", entry.name),
            ..entry
        })
    });
    named.collect()
}
