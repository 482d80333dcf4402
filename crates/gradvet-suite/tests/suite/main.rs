//! The suite's checks, and its files.

mod checks;
mod fuzz;
mod pages;
mod round_trip;
mod stored;

use gradvet_catalog::Catalog;
use std::sync::LazyLock;

static CATALOG: LazyLock<Catalog> = LazyLock::new(Catalog::builtin);

const CASE: &str = include_str!("../fixtures/format-1/case.json");
const REPORT: &str = include_str!("../fixtures/format-1/report.json");
const EXPECTATIONS: &str = include_str!("../fixtures/format-1/expectations.toml");
