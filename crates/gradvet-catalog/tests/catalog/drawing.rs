//! Samples reach what they promise, at any seed.

use crate::op;
use gradvet_catalog::{Op, Sample, args};
use gradvet_check::{Array, DType};
use std::collections::BTreeSet;

fn values_of(samples: &[Sample]) -> Vec<f64> {
    let inputs = samples
        .iter()
        .map(|sample| sample.get::<&Array>("input").unwrap());
    inputs
        .flat_map(|input| input.values().into_owned())
        .collect()
}

#[test]
fn every_allowed_pair_of_options_is_drawn_and_no_other() {
    let op = Op::new("options(a, b, c, d, e)").calls(|d| {
        let picks = [(); 5].map(|()| d.pick(&[0, 1, 2]));
        d.require(picks[..2] != [2, 2]);
        picks.map(Into::into).into()
    });
    for seed in 0..20 {
        let samples = op.samples(DType::F64, seed);
        let mut pairs = BTreeSet::new();
        for sample in &samples {
            let picks: Vec<_> = sample
                .args()
                .map(|(name, arg)| format!("{name}{arg}"))
                .collect();
            for (at, first) in picks.iter().enumerate() {
                pairs.extend(
                    picks[at + 1..]
                        .iter()
                        .map(|second| format!("{first} {second}")),
                );
            }
        }
        assert_eq!(pairs.len(), 10 * 9 - 1);
        assert!(!pairs.contains("a2 b2"));
        assert!(samples.len() <= 16, "{} of 216 combinations", samples.len());
    }
}

#[test]
fn a_tree_too_large_to_walk_is_still_covered() {
    let op = Op::new("flags(all)").calls(|d| args![[(); 20].map(|()| d.flag())]);
    let rows: Vec<Vec<bool>> = op
        .samples(DType::F64, 0)
        .iter()
        .map(|it| it.get("all").unwrap())
        .collect();
    for (first, second) in (0..20).flat_map(|first| (0..first).map(move |second| (first, second))) {
        let seen: BTreeSet<_> = rows.iter().map(|row| (row[first], row[second])).collect();
        assert_eq!(seen.len(), 4);
    }
}

#[test]
fn convolutions_combine_groups_strides_and_uneven_sizes() {
    for seed in 0..10 {
        let mut seen = BTreeSet::new();
        for sample in op("conv1d").samples(DType::F32, seed) {
            let sizes =
                ["stride", "padding", "dilation", "groups"].map(|name| sample.get::<usize>(name));
            let ([Ok(stride), Ok(padding), Ok(dilation), Ok(groups)], [input, weight, ..]) =
                (sizes, &sample.arrays()[..])
            else {
                continue;
            };
            let span = dilation * (weight.shape()[2] - 1) + 1;
            let left_over = (input.shape().last().unwrap() + 2 * padding - span) % stride;
            seen.insert((groups > 1, weight.shape()[0] > groups, left_over > 0));
        }
        assert_eq!(seen.len(), 8, "seed {seed}");
    }
}

#[test]
fn special_functions_visit_the_negative_axis_poles_and_roots() {
    for seed in 0..20 {
        let values = values_of(&op("digamma").samples(DType::F64, seed));
        let any_in = |low: f64, high: f64| values.iter().any(|x| (low..high).contains(x));
        assert!(
            any_in(-25.0, -12.0) && any_in(-2.1, -2.0) && any_in(-2.0, -1.9) && any_in(1.46, 1.47)
        );
        assert!(
            values.iter().all(|&x| x > 0.0 || x.fract() != 0.0),
            "a pole at seed {seed}"
        );
    }
}

#[test]
fn extremes_leave_the_domain_and_span_the_dtype() {
    let values = values_of(&op("log").extreme_samples(DType::F32, 0));
    let any = |holds: fn(f64) -> bool| values.iter().any(|&x| holds(x));
    assert!(
        any(f64::is_nan) && any(|x| x == f64::INFINITY) && any(|x| x == 0.0) && any(|x| x == -0.5)
    );
    assert!(any(|x| 0.0 < x && x < 1e-36) && any(|x| x.is_finite() && x > 1e38));
    assert!(
        values_of(&op("sum").extreme_samples(DType::F32, 0))
            .iter()
            .any(|x| x.is_nan())
    );
    assert!(
        values_of(&op("linalg.svd").extreme_samples(DType::F32, 0))
            .iter()
            .all(|x| x.is_finite())
    );
}

#[test]
fn positive_definite_matrices_are_so() {
    for seed in 0..20 {
        for sample in op("linalg.cholesky").samples(DType::F32, seed) {
            let input: &Array = sample.get("input").unwrap();
            let size = *input.shape().last().unwrap();
            for matrix in input.values().chunks(size * size) {
                assert!(
                    (0..size * size).all(|at| matrix[at] == matrix[at % size * size + at / size])
                );
                // The pivots of elimination are no less than the least eigenvalue.
                let mut rest = matrix.to_vec();
                for k in 0..size {
                    let pivot = rest[k * size + k];
                    assert!(pivot > 0.99, "{input}");
                    let eliminated = |at: usize| {
                        rest[at] - rest[at / size * size + k] * rest[k * size + at % size] / pivot
                    };
                    rest = (0..size * size).map(eliminated).collect();
                }
            }
        }
    }
}
