//! The standard table and the core set. `gradvet suite engine` runs every sample in every dtype.

use std::collections::BTreeSet;

use gradvet::catalog::{Catalog, Library, Op, Sample};
use gradvet::checking::DType;
use gradvet::decompose::{core_set, is_core};
use gradvet::{Check, Decompositions, Engine, Verdict};

/// The largest sample that is not empty, in f64 or else in the first dtype that the operator has.
fn one_sample(op: &Op) -> Sample {
    let dtypes = op.defined_dtypes();
    let dtype = if dtypes.contains(DType::F64) {
        DType::F64
    } else {
        dtypes.iter().next().unwrap()
    };
    let mut samples = op.samples(dtype, 0).into_iter();
    samples
        .rfind(|sample| sample.arrays().iter().all(|array| !array.is_empty()))
        .unwrap()
}

#[test]
fn every_operator_traces_at_any_size() {
    for op in Catalog::builtin().ops() {
        for check in [Check::Trace, Check::DynamicShapes] {
            let result = Engine
                .run_check(check, op, &one_sample(op), 0)
                .unwrap()
                .result;
            assert_eq!(result.verdict, Verdict::Pass, "{op} {check}: {result:#?}");
        }
    }
}

#[test]
fn every_decomposition_runs_and_eighty_are_independent_of_their_operators() {
    let (mut ran, mut independent) = (BTreeSet::new(), BTreeSet::new());
    for op in Catalog::builtin().ops() {
        let own = Engine
            .run_check(Check::Decomposition, op, &one_sample(op), 0)
            .unwrap();
        assert_eq!(own.result.verdict, Verdict::Pass, "{op}: {:#?}", own.result);
        let is_twin = |name: &String| {
            own.result
                .notes
                .iter()
                .any(|note| note.starts_with(&format!("`{name}` and its decomposition")))
        };
        independent.extend(
            own.decompositions_run
                .iter()
                .filter(|name| !is_twin(name))
                .cloned(),
        );
        ran.extend(own.decompositions_run);
    }
    assert_eq!(ran, Engine.decompositions().into_iter().collect());
    assert!(
        independent.len() >= 80,
        "the same kernels: {:?}",
        ran.difference(&independent)
    );
}

#[test]
fn the_table_is_of_operators_outside_the_core() {
    for decomposition in Decompositions::standard().iter() {
        let name = decomposition.name();
        assert_eq!(
            decomposition
                .operator()
                .map(|operator| operator.name())
                .as_deref(),
            Some(name)
        );
        assert!(!is_core(name), "{name}");
    }
}

#[test]
fn the_manual_lists_the_table_and_the_core_set() {
    let manual = include_str!("../../../../../docs/tracing.md");
    let listed = |heading: &str| -> BTreeSet<String> {
        let section = manual
            .split(heading)
            .nth(1)
            .unwrap()
            .split("\n#")
            .next()
            .unwrap();
        let cells = section
            .lines()
            .filter_map(|line| line.strip_suffix(" |")?.rsplit(" | ").next())
            .skip(1);
        cells
            .flat_map(|cell| cell.split(", "))
            .map(str::to_owned)
            .collect()
    };
    assert_eq!(
        listed("# The core set\n"),
        core_set().map(str::to_owned).collect()
    );
    assert_eq!(
        listed("# The standard table\n"),
        Engine.decompositions().into_iter().collect()
    );
}
