//! Sorting and searching.

use super::reductions::over_one_dim;
use super::selection::{has_no_ties, selecting, unless_nan};
use super::sizes::{ALONG, ALONG_DEGENERATE, Shape, dim_out_of_range, size_along};
use crate::{Arg, DTypes, Draw, Op, Sample, args};
use gradvet_check::{Input, Structure};

pub(super) fn ops() -> Vec<Op> {
    vec![
        sorting(Op::new("sort(input, *, dim, descending, stable)").out()),
        sorting(Op::new("argsort(input, *, dim, descending, stable)").not_differentiable()),
        topk(),
        median(),
        quantile(),
        searchsorted(),
        Op::new("nonzero(input)")
            .method()
            .dtypes(DTypes::ALL)
            .not_differentiable()
            .data_dependent_shape()
            .calls(|d| {
                let shape = d.shape(&[&[], &[5], &[2, 3], &[2, 2, 3], &[0, 2]]);
                args![d.tied(&shape)]
            })
            .calls(|d| args![d.exactly(&[2, 2], &[0.0])]),
        unique(),
    ]
}

fn is_set(sample: &Sample, flag: &str) -> bool {
    sample.get(flag) == Ok(true)
}

fn ordered(mut ascending: Vec<f64>, descending: bool) -> Vec<f64> {
    if descending {
        ascending.reverse();
    }
    ascending
}

fn sorting(op: Op) -> Op {
    selecting(op, |sample, lane| {
        ordered(lane, is_set(sample, "descending"))
    })
    .determined_if(|sample| is_set(sample, "stable") || has_no_ties(sample))
    .method()
    .dtypes(DTypes::ORDERED)
    .calls(|d| {
        let (shape, dim) = d.pick(&ALONG[..4]);
        args![d.distinct(shape), dim, d.flag(), false]
    })
    .calls(|d| args![d.tied(&[2, 5]), -1, d.flag(), d.flag()])
    .calls(|d| {
        let (shape, dim) = d.pick(ALONG_DEGENERATE);
        args![d.distinct(shape), dim, false, false]
    })
    .refuses("dim out of range", |d| {
        [dim_out_of_range(d), args![false, false]].concat()
    })
}

fn topk() -> Op {
    let op = Op::new("topk(input, k, dim, largest, sorted)");
    selecting(op, |sample, lane| {
        let mut lane = ordered(lane, is_set(sample, "largest"));
        lane.truncate(sample.get("k").unwrap_or(0));
        lane
    })
    .method()
    .out()
    .dtypes(DTypes::REAL)
    .calls(|d| {
        let (shape, dim) = d.pick(&ALONG[..4]);
        let k = d.pick(&[1, 2, size_along(shape, dim)]);
        args![d.distinct(shape), k, dim, d.flag(), true]
    })
    .calls(|d| args![d.tied(&[2, 5]), d.pick(&[3, 0]), 1, true, true])
    .refuses("k larger than the axis", |d| {
        args![d.tensor(&[3]), 4, 0, true, true]
    })
    .refuses("dim out of range", |d| {
        args![d.tensor(&[3]), 1, 1, true, true]
    })
}

/// Of two middle values, the lower.
fn median() -> Op {
    let op = over_one_dim("median", Draw::distinct);
    selecting(op, |_, lane| {
        unless_nan(&lane, lane.len().saturating_sub(1) / 2)
    })
    .dtypes(DTypes::REAL)
    .calls(|d| args![d.tied(&[2, 5]), d.pick(&[None, Some(1)]), false])
}

fn quantile() -> Op {
    Op::new("quantile(input, q, dim, keepdim, *, interpolation)")
        .method()
        .out()
        .finite_only()
        .calls(|d| {
            // No `q·(n − 1)` is near a whole or a half, where rounding would choose the result.
            let inside = Structure::Within {
                low: 0.0,
                high: 1.0,
            };
            let q = if d.flag() {
                d.exactly(&[2], &[0.13, 0.71]).structured(inside).into()
            } else {
                Arg::from(0.37)
            };
            let interpolation = d.pick(&["linear", "lower", "higher", "midpoint", "nearest"]);
            args![
                d.distinct(&[3, 4]),
                q,
                d.pick(&[None, Some(0), Some(-1)]),
                d.flag(),
                interpolation
            ]
        })
        .calls(|d| {
            args![
                d.distinct(&[5]),
                d.pick(&[0.0, 0.5, 1.0]),
                0,
                false,
                "linear"
            ]
        })
        .refuses("q above 1", |d| {
            args![d.tensor(&[3]), 1.5, 0, false, "linear"]
        })
        .refuses("an unknown interpolation", |d| {
            args![d.tensor(&[3]), 0.5, 0, false, "cubic"]
        })
}

fn searchsorted() -> Op {
    let sequence = |d: &mut Draw, shape: &[usize]| -> Input {
        d.exactly(shape, &[0.0, 1.0, 1.0, 3.0])
            .structured(Structure::Fixed)
    };
    Op::new("searchsorted(sorted_sequence, input, *, right)")
        .out()
        .dtypes(DTypes::REAL)
        .not_differentiable()
        .calls(move |d| {
            let cases: [(Shape, Shape); 4] = [
                (&[4], &[5]),
                (&[4], &[2, 3]),
                (&[2, 4], &[2, 3]),
                (&[0], &[2]),
            ];
            let (sorted, wanted) = d.pick(&cases);
            let values = if d.flag() {
                d.tied(wanted)
            } else {
                d.between(wanted, -1.0, 4.0)
            };
            args![sequence(d, sorted), values, d.flag()]
        })
        .refuses("batches that differ", move |d| {
            args![sequence(d, &[2, 4]), d.tensor(&[3, 2]), false]
        })
}

fn unique() -> Op {
    Op::new("unique(input, sorted, return_inverse, return_counts, dim)")
        .method()
        .dtypes(DTypes::ORDERED)
        .not_differentiable()
        .data_dependent_shape()
        .finite_only()
        .calls(|d| {
            let (input, dim) = match d.pick(&[None, Some(0), Some(-1)]) {
                None => (d.tied(&[2, 4]), None),
                // Two rows are equal, and so are two columns.
                dim => (d.exactly(&[3, 3], &[2.0, 0.0, 2.0, 1.0, 3.0, 1.0]), dim),
            };
            args![input, true, d.flag(), d.flag(), dim]
        })
        .calls(|d| args![d.shaped(&[&[], &[5], &[0]]), true, false, true, Arg::None])
        .refuses("dim out of range", |d| {
            args![d.tensor(&[3]), true, false, false, 1]
        })
}
