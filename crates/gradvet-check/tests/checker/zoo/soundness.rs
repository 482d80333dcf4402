//! The zoo itself, tested without the checker.

use super::{Entry, Limit, entries};
use gradvet_check::{Array, Backward, DType, Function, Rng, Transform};
use std::collections::HashSet;

#[test]
fn names_are_unique_and_match_their_groups() {
    let mut names = HashSet::new();
    for entry in entries() {
        let group = entry.name.split('/').next().unwrap();
        let is_mended = entry.subject.inside.is_some() && entry.is_right();
        assert!(
            is_mended || entry.is_right() == group.ends_with("right"),
            "{}",
            entry.name
        );
        assert!(
            names.insert(entry.name.clone()),
            "{} is there twice",
            entry.name
        );
    }
}

fn arrays(entry: &Entry) -> Vec<Array> {
    entry
        .inputs(0)
        .into_iter()
        .map(|input| input.array)
        .collect()
}

#[test]
fn every_function_is_finite_at_its_input() {
    let overflows = |entry: &Entry| entry.limit == Some(Limit::Unresolved);
    for entry in entries().into_iter().filter(|it| !overflows(it)) {
        for output in entry.subject.call(&[], &arrays(&entry)).unwrap().arrays {
            assert!(
                output.values().iter().all(|v| v.is_finite()),
                "{}",
                entry.name
            );
        }
    }
}

/// `vᵀ(J u)` by forward mode equals `(Jᵀv)ᵀu` by reverse mode. A rule that an entry writes for one
/// mode is thereby held to the library's own rule for the other.
#[test]
fn right_functions_agree_in_both_modes() {
    for entry in entries()
        .into_iter()
        .filter(|it| it.is_right() && matches!(it.limit, None | Some(Limit::MayBeUnresolved)))
    {
        let inputs = arrays(&entry);
        let results = entry.subject.call(&[], &inputs).unwrap().arrays;
        let ((wrt, tangents), (outputs, cotangents)) = (directions(&inputs), directions(&results));
        let forward = [Transform::Forward {
            wrt: wrt.clone(),
            outputs: outputs.clone(),
        }];
        if !(entry.subject.supports)(&forward) {
            continue;
        }
        let reverse = [Transform::Reverse {
            wrt,
            outputs,
            backward: Backward::Once,
        }];
        let terms = |transforms: &[Transform], seeds: &[Array], weights: &[Array]| -> Vec<f64> {
            let got = entry
                .subject
                .call(transforms, &[&inputs, seeds].concat())
                .unwrap()
                .arrays;
            flat(&got)
                .iter()
                .zip(flat(weights))
                .map(|(a, b)| a * b)
                .collect()
        };
        let (left, right) = (
            terms(&forward, &tangents, &cotangents),
            terms(&reverse, &cotangents, &tangents),
        );
        let gap = left.iter().sum::<f64>() - right.iter().sum::<f64>();
        let size: f64 = left.iter().chain(&right).map(|term| term.abs()).sum();
        // Some entries compute in a narrower dtype than they take; a wrong rule is off by far more.
        let epsilon = inputs
            .iter()
            .map(Array::dtype)
            .chain(entry.subject.inside)
            .map(DType::epsilon)
            .fold(0.0, f64::max);
        assert!(
            gap.abs() <= epsilon.powf(0.375) * size,
            "{}: {gap} of {size}",
            entry.name
        );
    }
}

fn flat(arrays: &[Array]) -> Vec<f64> {
    arrays
        .iter()
        .flat_map(|array| array.values().into_owned())
        .collect()
}

/// Which of `arrays` can carry a derivative, and a random direction for each of those.
fn directions(arrays: &[Array]) -> (Vec<usize>, Vec<Array>) {
    let mut rng = Rng::new(arrays.len() as u64, "directions");
    let mut like = |array: &Array| {
        let values = array.values().iter().map(|_| rng.signed()).collect();
        Array::from_f64(array.dtype(), array.shape(), values).unwrap()
    };
    let floats = arrays
        .iter()
        .enumerate()
        .filter(|(_, array)| array.dtype().is_differentiable());
    floats.map(|(i, array)| (i, like(array))).unzip()
}
