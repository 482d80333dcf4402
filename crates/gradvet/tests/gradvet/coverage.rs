//! The engine and the catalog describe the same operators.

use gradvet::catalog::{Catalog, FormKind, Library};
use gradvet::{Engine, dispatch};

#[test]
fn every_public_operator_has_a_catalog_entry() {
    let catalog = Catalog::builtin();
    let families = dispatch::operators().map(dispatch::Operator::family);
    let missing: Vec<_> = families.filter(|name| catalog.get(name).is_err()).collect();
    assert!(missing.is_empty(), "no catalog entry describes {missing:?}");
}

#[test]
fn every_catalog_entry_is_in_the_engine_with_every_form() {
    let mut missing = Vec::new();
    for op in Catalog::builtin().ops() {
        let Ok(implementations) = Engine.implementations(op) else {
            missing.push(op.name().to_owned());
            continue;
        };
        // Rust has no `**` or `@`, and its `==` gives a bool.
        let named = op
            .forms()
            .iter()
            .filter(|form| form.kind != FormKind::Operator);
        let absent = named.filter(|form| !implementations[0].forms.contains(form));
        missing.extend(absent.map(ToString::to_string));
    }
    assert!(missing.is_empty(), "the engine lacks {missing:?}");
}
