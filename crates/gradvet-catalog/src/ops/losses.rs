//! Losses.

use super::sizes::{LARGER_SECOND, Shape, resized};
use crate::{Arg, Domain, Draw, Op, args};
use gradvet_check::{Array, Input, Structure};

const SHAPES: &[Shape] = &[&[], &[4], &[2, 3]];
pub(super) const CLASSES: usize = 3;
/// PyTorch's default `ignore_index`, which is no class.
pub(super) const IGNORE_NONE: i64 = -100;

pub(super) fn ops() -> Vec<Op> {
    let ops = [
        cross_entropy(),
        Op::new("nll_loss(input, target, *, weight, ignore_index, reduction)")
            .calls(without_options)
            .calls(classification)
            .refuses("a class out of range", class_out_of_range),
        regression("mse_loss(input, target, *, reduction)", |_| Vec::new()),
        regression("l1_loss(input, target, *, reduction)", |_| Vec::new()),
        regression("huber_loss(input, target, *, reduction, delta)", |d| {
            args![d.pick(&[1.0, 0.4, 2.5])]
        }),
        binary_cross_entropy(),
        kl_div(),
        cosine_similarity(),
    ];
    ops.map(Op::finite_only).into()
}

pub(super) fn reduction(d: &mut Draw) -> &'static str {
    d.pick(&["mean", "sum", "none"])
}

pub(super) fn probabilities(d: &mut Draw, shape: &[usize]) -> Input {
    d.in_domain(shape, &Domain::between(0.0, 1.0))
}

pub(super) fn class_weights(d: &mut Draw) -> Option<Input> {
    d.flag().then(|| d.positive(&[CLASSES]).constant())
}

/// `input, target, weight, ignore_index, reduction`. Every class is some row's target, so an
/// ignored class ignores some rows and never all.
fn classification(d: &mut Draw) -> Vec<Arg> {
    let rows = d.shape(&[&[4], &[2, 3]]);
    let target = d.distinct_indices(&rows, rows.len() - 1, CLASSES);
    let input = d.tensor(&[&rows[..1], &[CLASSES], &rows[1..]].concat());
    args![
        input,
        target,
        class_weights(d),
        d.pick(&[IGNORE_NONE, 1]),
        reduction(d)
    ]
}

/// A call with no option set.
fn plain_classification(d: &mut Draw, input: &[usize], target: Input) -> Vec<Arg> {
    args![d.tensor(input), target, Arg::None, IGNORE_NONE, "mean"]
}

fn without_options(d: &mut Draw) -> Vec<Arg> {
    let (input, rows) = d.pick::<(Shape, Shape)>(&[(&[1, 3], &[1]), (&[4, 3], &[4]), (&[3], &[])]);
    let target = d.indices(rows, CLASSES);
    plain_classification(d, input, target)
}

fn class_out_of_range(d: &mut Draw) -> Vec<Arg> {
    let target = d.integers(&[2], &[0, 3]);
    plain_classification(d, &[2, 3], target)
}

fn cross_entropy() -> Op {
    Op::new("cross_entropy(input, target, *, weight, ignore_index, reduction, label_smoothing)")
        .calls(|d| [without_options(d), args![0.0]].concat())
        .calls(|d| [classification(d), args![d.pick(&[0.0, 0.2])]].concat())
        .calls(|d| {
            let (input, target) = (d.tensor(&[2, CLASSES]), probabilities(d, &[2, CLASSES]));
            args![
                input,
                target,
                class_weights(d),
                IGNORE_NONE,
                reduction(d),
                d.pick(&[0.0, 0.2])
            ]
        })
        .refuses("a class out of range", |d| {
            [class_out_of_range(d), args![0.0]].concat()
        })
}

/// Two shapes, of which either may be the one that is broadcast.
fn broadcasting(d: &mut Draw) -> (Shape, Shape) {
    let (smaller, larger) = d.pick(&LARGER_SECOND[..2]);
    d.pick(&[(smaller, larger), (larger, smaller)])
}

fn regression(signature: &str, options: fn(&mut Draw) -> Vec<Arg>) -> Op {
    Op::new(signature)
        .calls(move |d| {
            let shape = d.shape(SHAPES);
            [
                args![d.tensor(&shape), d.tensor(&shape), reduction(d)],
                options(d),
            ]
            .concat()
        })
        .calls(move |d| {
            let (input, target) = broadcasting(d);
            [
                args![d.tensor(input), d.tensor(target), reduction(d)],
                options(d),
            ]
            .concat()
        })
        .refuses("shapes that do not broadcast", move |d| {
            [args![d.tensor(&[2]), d.tensor(&[3]), "mean"], options(d)].concat()
        })
        .refuses("an unknown reduction", move |d| {
            [args![d.tensor(&[2]), d.tensor(&[2]), "max"], options(d)].concat()
        })
}

fn binary_cross_entropy() -> Op {
    Op::new("binary_cross_entropy_with_logits(input, target, *, weight, reduction, pos_weight)")
        .calls(|d| {
            let shape = d.shape(&[&[3], &[2, 3]]);
            let (input, target) = (d.tensor(&shape), probabilities(d, &shape));
            args![
                input,
                target,
                class_weights(d),
                reduction(d),
                class_weights(d)
            ]
        })
        .calls(|d| {
            let reach = d.pick(&[2.0, 20.0]);
            let labels = d
                .exactly(&[2, 2], &[0.0, 1.0, 1.0])
                .constant()
                .structured(Structure::Fixed);
            args![
                d.between(&[2, 2], -reach, reach),
                labels,
                Arg::None,
                "mean",
                Arg::None
            ]
        })
        .refuses("a target of another shape", |d| {
            args![
                d.tensor(&[2]),
                probabilities(d, &[3]),
                Arg::None,
                "mean",
                Arg::None
            ]
        })
}

fn kl_div() -> Op {
    Op::new("kl_div(input, target, *, reduction, log_target)")
        // Where the two broadcast, either may give the size of the batch.
        .determined_if(|it| {
            let shape = |name| it.get(name).map(Array::shape).ok();
            it.only("reduction", "batchmean").is_err() || shape("input") == shape("target")
        })
        .calls(|d| {
            let (shape, log_target) = (d.shape(&[&[4], &[2, 3]]), d.flag());
            let target = if log_target {
                d.in_domain(&shape, &Domain::between(f64::NEG_INFINITY, 0.0))
            } else {
                probabilities(d, &shape)
            };
            args![
                d.tensor(&shape),
                target,
                d.pick(&["batchmean", "mean", "sum", "none"]),
                log_target
            ]
        })
        // A target of zero adds nothing, though its logarithm is infinite.
        .calls(|d| {
            args![
                d.tensor(&[3]),
                d.exactly(&[3], &[0.25, 0.0, 0.75]).constant(),
                "sum",
                false
            ]
        })
        .calls(|d| {
            let (input, target) = broadcasting(d);
            args![
                d.tensor(input),
                probabilities(d, target),
                d.pick(&["mean", "sum"]),
                false
            ]
        })
        .refuses("shapes that do not broadcast", |d| {
            args![d.tensor(&[2]), probabilities(d, &[3]), "sum", false]
        })
}

fn cosine_similarity() -> Op {
    Op::new("cosine_similarity(x1, x2, dim, eps)")
        .calls(|d| {
            let (shape, dim) =
                d.pick::<(Shape, i64)>(&[(&[4], 0), (&[2, 3], 1), (&[3, 2], 0), (&[2, 2, 3], -1)]);
            let other = if d.flag() {
                resized(shape, dim + 1, 1)
            } else {
                shape.to_vec()
            };
            args![d.nonzero(shape), d.nonzero(&other), dim, 1e-8]
        })
        // A norm below `eps` is replaced by it.
        .calls(|d| args![d.between(&[2, 3], -0.2, 0.2), d.nonzero(&[2, 3]), 1, 0.5])
        .calls(|d| args![d.nonzero(&[1, 3]), d.nonzero(&[2, 3]), 1, 1e-8])
        .refuses("shapes that do not broadcast", |d| {
            args![d.tensor(&[2, 3]), d.tensor(&[2, 2]), 1, 1e-8]
        })
}
