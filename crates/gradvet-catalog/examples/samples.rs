//! Prints the calls that the catalog draws for some operators, or how many it draws for each.
//!
//! `cargo run -p gradvet-catalog --example samples -- conv1d softmax`

use gradvet_catalog::Catalog;
use gradvet_check::{DType, UnknownName};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let catalog = Catalog::builtin();
    let names = std::env::args().skip(1);
    let chosen: Result<Vec<_>, UnknownName> = names.map(|name| catalog.get(&name)).collect();
    let chosen = chosen.map_err(|unknown| unknown.to_string())?;
    if chosen.is_empty() {
        for op in catalog.ops() {
            println!("{:3} {op}", op.samples(DType::F64, 0).len());
        }
    }
    for op in chosen {
        for sample in op.samples(DType::F64, 0) {
            println!("{}({sample})", op.name());
        }
    }
    Ok(())
}
