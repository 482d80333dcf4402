//! Tests of the catalog: its entries, how samples are drawn, and how adapters read them.

mod drawing;
mod entries;
mod laws;
mod reading;

use gradvet_catalog::{Catalog, Op};
use std::sync::LazyLock;

static CATALOG: LazyLock<Catalog> = LazyLock::new(Catalog::builtin);

fn op(name: &str) -> &'static Op {
    CATALOG.get(name).unwrap()
}
