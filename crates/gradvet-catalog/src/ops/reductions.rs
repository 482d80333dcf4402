//! Reductions and scans.

use super::selection::{Select, selecting, unless_nan};
use super::sizes::{ALONG, ALONG_DEGENERATE, Shape, dim_out_of_range, tensor_and_dim};
use crate::{Arg, DTypes, Draw, Op, args};
use gradvet_check::Input;

type Values = fn(&mut Draw, &[usize]) -> Input;

pub(super) fn ops() -> Vec<Op> {
    let greatest: Select = |_, lane| unless_nan(&lane, lane.len().saturating_sub(1));
    let least: Select = |_, lane| unless_nan(&lane, 0);
    let extreme = |op: Op| without_identity(op).dtypes(DTypes::ORDERED);
    let position = |name| {
        without_identity(over_one_dim(name, Draw::distinct))
            .dtypes(DTypes::REAL)
            .not_differentiable()
    };
    let logical = |name| {
        with_identity(over_dims(name, Draw::tied))
            .dtypes(DTypes::ALL)
            .not_differentiable()
    };
    vec![
        with_identity(over_dims("sum", Draw::tensor)).dtypes(DTypes::ALL),
        over_dims("mean", Draw::tensor).dtypes(DTypes::INEXACT),
        with_identity(over_one_dim("prod", Draw::nonzero))
            .dtypes(DTypes::ALL)
            .calls(with_zeros),
        extreme(over_dims("amax", Draw::distinct)).out(),
        extreme(over_dims("amin", Draw::distinct)).out(),
        selecting(extreme(over_one_dim("max", Draw::distinct)), greatest),
        selecting(extreme(over_one_dim("min", Draw::distinct)), least),
        selecting(position("argmax"), greatest),
        selecting(position("argmin"), least),
        dispersion("var"),
        dispersion("std"),
        over_dims("logsumexp", Draw::tensor)
            .aliases(["special.logsumexp"])
            .out()
            .promotes_integers(),
        logical("any"),
        logical("all"),
        scan("cumsum").in_place().dtypes(DTypes::ALL),
        scan("cumprod")
            .in_place()
            .dtypes(DTypes::ALL)
            .calls(|d| with_zeros(d)[..2].to_vec()),
        scan("logcumsumexp"),
    ]
}

/// `name(input, dim, keepdim)`, where `dim` is one axis or `None`.
pub(super) fn over_one_dim(name: &str, values: Values) -> Op {
    reduction(name, values, args![Arg::None, 0, 1, -1])
}

/// `name(input, dim, keepdim)`, where `dim` may also be several axes.
fn over_dims(name: &str, values: Values) -> Op {
    reduction(name, values, args![Arg::None, 0, 1, -1, [0, -1]]).refuses("a repeated dim", |d| {
        args![d.tensor(&[2, 3]), [1, -1], false]
    })
}

fn reduction(name: &str, values: Values, dims: Vec<Arg>) -> Op {
    Op::new(&format!("{name}(input, dim, keepdim)"))
        .method()
        .calls(move |d| {
            let (shape, dim, keepdim) = (d.shape(&[&[2, 3], &[3, 2, 2]]), d.pick(&dims), d.flag());
            d.require(!(keepdim && dim == Arg::None));
            args![values(d, &shape), dim, keepdim]
        })
        .calls(move |d| {
            let thin: &[(Shape, i64)] = &[(&[5], 0), (&[2, 1], 1)];
            let (shape, dim) = d.pick(&[thin, ALONG_DEGENERATE].concat());
            args![values(d, shape), dim, false]
        })
        .refuses("dim out of range", |d| {
            [dim_out_of_range(d), args![false]].concat()
        })
}

/// It reduces an empty axis to its identity.
fn with_identity(op: Op) -> Op {
    op.calls(|d| args![d.tensor(&[2, 0]), 1, false])
}

/// It picks one of the values, so ties matter and an empty axis is an error.
pub(super) fn without_identity(op: Op) -> Op {
    op.calls(|d| args![d.tied(&[2, 5]), d.pick(&[None, Some(1)]), false])
        .refuses("an empty axis", |d| args![d.tensor(&[2, 0]), 1, false])
}

/// Rows with no zero, one, and two: the gradient of a product treats each in its own way.
fn with_zeros(d: &mut Draw) -> Vec<Arg> {
    let rows = [1.5, -0.5, 2.0, 0.75, 0.0, -2.0, 0.0, 1.25, 0.0];
    let height = d.pick(&[2, 3]);
    args![d.exactly(&[height, 3], &rows), 1, false]
}

fn dispersion(name: &str) -> Op {
    Op::new(&format!("{name}(input, dim, *, correction, keepdim)"))
        .method()
        .dtypes(DTypes::INEXACT)
        .finite_only()
        .calls(|d| {
            let shape = d.shape(&[&[3, 4], &[3, 2, 3]]);
            let dim = d.pick(&args![Arg::None, 0, -1, [0, 1]]);
            args![d.distinct(&shape), dim, d.pick(&[1, 0, 2]), d.flag()]
        })
        .calls(|d| {
            let (shape, dim) = d.pick(&[ALONG[0], ALONG[3], ALONG_DEGENERATE[1]]);
            args![d.distinct(shape), dim, 1, false]
        })
        // A mean far above the spread defeats the one-pass formula.
        .extreme_calls(|d| {
            let mean = d.dtype().epsilon().max(f64::EPSILON).powf(-0.5);
            args![d.between(&[2, 6], mean, mean + 1.0), 1, 1, false]
        })
        .refuses("dim out of range", |d| {
            [dim_out_of_range(d), args![1, false]].concat()
        })
}

fn scan(name: &str) -> Op {
    Op::new(&format!("{name}(input, dim)"))
        .method()
        .out()
        .calls(tensor_and_dim)
        .calls(|d| args![d.tensor(&[2, 0]), 1])
        .refuses("dim out of range", dim_out_of_range)
}
