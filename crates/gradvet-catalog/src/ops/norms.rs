//! Normalisation layers.

use super::sizes::{ALONG, Shape};
use crate::{Arg, Draw, Op, args};

/// An input's shape, and how many of its last axes are normalised.
pub(super) const TRAILING: &[(Shape, usize)] =
    &[(&[4], 1), (&[2, 3], 1), (&[2, 2, 5], 1), (&[2, 2, 3], 2)];

pub(super) fn ops() -> Vec<Op> {
    let ops = [
        layer_norm(),
        rms_norm(),
        batch_norm(),
        group_norm(),
        normalize(),
    ];
    ops.map(Op::finite_only).into()
}

/// `weight, bias`: both, only the weight, or neither.
fn affine(d: &mut Draw, shape: &[usize]) -> Vec<Arg> {
    let (weight, bias) = d.pick(&[(true, true), (true, false), (false, false)]);
    args![
        weight.then(|| d.nonzero(shape)),
        bias.then(|| d.tensor(shape))
    ]
}

/// The usual value, and one large enough to show in every dtype.
pub(super) fn eps(d: &mut Draw) -> f64 {
    d.pick(&[1e-5, 0.25])
}

fn layer_norm() -> Op {
    Op::new("layer_norm(input, normalized_shape, weight, bias, eps)")
        .calls(|d| {
            let (shape, axes) = d.pick(TRAILING);
            let last = &shape[shape.len() - axes..];
            [
                args![d.distinct(shape), last],
                affine(d, last),
                args![eps(d)],
            ]
            .concat()
        })
        .calls(|d| args![d.tensor(&[0, 3]), [3], d.tensor(&[3]), d.tensor(&[3]), 1e-5])
        .refuses("a weight of another size", |d| {
            args![d.tensor(&[2, 3]), [3], d.tensor(&[2]), d.tensor(&[2]), 1e-5]
        })
}

fn rms_norm() -> Op {
    Op::new("rms_norm(input, normalized_shape, weight, eps)")
        .calls(|d| {
            let (shape, axes) = d.pick(TRAILING);
            let last = &shape[shape.len() - axes..];
            args![
                d.distinct(shape),
                last,
                (!d.flag()).then(|| d.nonzero(last)),
                eps(d)
            ]
        })
        .calls(|d| args![d.tensor(&[0, 3]), [3], d.tensor(&[3]), 1e-5])
        .refuses("a weight of another size", |d| {
            args![d.tensor(&[2, 3]), [3], d.tensor(&[2]), 1e-5]
        })
}

/// Training overwrites running statistics by design, so those samples have none.
fn batch_norm() -> Op {
    Op::new("batch_norm(input, running_mean, running_var, weight, bias, training, momentum, eps)")
        .calls(|d| {
            let (shape, training) = (d.shape(&[&[4, 2], &[2, 3, 3], &[1, 2, 2, 3]]), d.flag());
            let channels = [shape[1]];
            let mean = (!training).then(|| d.tensor(&channels).constant());
            let variance = (!training).then(|| d.positive(&channels).constant());
            [
                args![d.distinct(&shape), mean, variance],
                affine(d, &channels),
                args![training, 0.1, eps(d)],
            ]
            .concat()
        })
        .refuses("a weight of another size", |d| {
            args![
                d.tensor(&[4, 2]),
                Arg::None,
                Arg::None,
                d.tensor(&[3]),
                d.tensor(&[3]),
                true,
                0.1,
                1e-5
            ]
        })
}

fn group_norm() -> Op {
    Op::new("group_norm(input, num_groups, weight, bias, eps)")
        .calls(|d| {
            let (shape, groups) = (
                d.shape(&[&[1, 4, 3], &[2, 4, 2, 2], &[2, 12]]),
                d.pick(&[1, 2, 4]),
            );
            [
                args![d.distinct(&shape), groups],
                affine(d, &[shape[1]]),
                args![eps(d)],
            ]
            .concat()
        })
        .refuses("channels that groups do not divide", |d| {
            args![
                d.tensor(&[2, 3, 2]),
                2,
                d.tensor(&[3]),
                d.tensor(&[3]),
                1e-5
            ]
        })
}

fn normalize() -> Op {
    Op::new("normalize(input, p, dim, eps)")
        .calls(|d| {
            let (shape, dim) = d.pick(&ALONG[..3]);
            args![d.distinct(shape), d.pick(&[2.0, 1.0, 3.0]), dim, 1e-12]
        })
        .calls(|d| args![d.distinct(&[2, 3]), f64::INFINITY, 1, 1e-12])
        // A norm below `eps` is replaced by it.
        .calls(|d| args![d.tensor(&[2, 3]), 2.0, 1, 8.0])
        .refuses("dim out of range", |d| {
            args![d.tensor(&[2, 3]), 2.0, 2, 1e-12]
        })
}
