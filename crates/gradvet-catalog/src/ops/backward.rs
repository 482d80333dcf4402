//! Backward passes as operators, as a compiler's graph names them. Each takes the cotangent of its
//! forward operator's result first.

use super::losses::{CLASSES, IGNORE_NONE, class_weights, probabilities, reduction};
use super::norms::{TRAILING, eps};
use super::sizes::ALONG;
use crate::{Arg, Draw, Op, args};
use gradvet_check::Input;

pub(super) fn ops() -> Vec<Op> {
    let ops = [
        from_output("softmax_backward", probabilities),
        from_output("log_softmax_backward", |d, shape| {
            d.between(shape, -3.0, 0.0)
        }),
        gelu(),
        layer_norm(),
        group_norm(),
        regression(
            "mse_loss_backward(grad_output, input, target, *, reduction)",
            |_| Vec::new(),
        ),
        regression(
            "l1_loss_backward(grad_output, input, target, *, reduction)",
            |_| Vec::new(),
        ),
        regression(
            "huber_loss_backward(grad_output, input, target, *, reduction, delta)",
            |d| args![d.pick(&[1.0, 0.4])],
        ),
        kl_div(),
        binary_cross_entropy(),
        Op::new(
            "nll_loss_backward(grad_output, input, target, *, weight, ignore_index, reduction)",
        )
        .calls(classification),
        cross_entropy(),
    ];
    ops.map(Op::finite_only).into()
}

fn from_output(name: &str, output: fn(&mut Draw, &[usize]) -> Input) -> Op {
    Op::new(&format!("{name}(grad_output, output, dim)"))
        .calls(move |d| {
            let (shape, dim) = d.pick(ALONG);
            args![d.tensor(shape), output(d, shape), dim]
        })
        .refuses("a cotangent of another shape", move |d| {
            args![d.tensor(&[3]), output(d, &[2]), 0]
        })
}

fn gelu() -> Op {
    Op::new("gelu_backward(grad_output, input, *, approximate)")
        .calls(|d| {
            let shape = d.shape(&[&[], &[5], &[2, 3]]);
            args![
                d.tensor(&shape),
                d.tensor(&shape),
                d.pick(&["none", "tanh"])
            ]
        })
        .refuses("a cotangent of another shape", |d| {
            args![d.tensor(&[3]), d.tensor(&[2]), "none"]
        })
}

fn layer_norm() -> Op {
    Op::new("layer_norm_backward(grad_output, input, normalized_shape, weight, eps)").calls(|d| {
        let (shape, axes) = d.pick(TRAILING);
        let last = &shape[shape.len() - axes..];
        args![
            d.tensor(shape),
            d.distinct(shape),
            last,
            d.flag().then(|| d.nonzero(last)),
            eps(d)
        ]
    })
}

fn group_norm() -> Op {
    Op::new("group_norm_backward(grad_output, input, num_groups, weight, eps)").calls(|d| {
        let (shape, groups) = (
            d.shape(&[&[1, 4, 3], &[2, 4, 2, 2], &[2, 12]]),
            d.pick(&[1, 2, 4]),
        );
        args![
            d.tensor(&shape),
            d.distinct(&shape),
            groups,
            d.flag().then(|| d.nonzero(&[shape[1]])),
            eps(d)
        ]
    })
}

/// The cotangent of losses of this shape, after `reduction`.
fn cotangent(d: &mut Draw, losses: &[usize], reduction: &str) -> Input {
    d.nonzero(if reduction == "none" { losses } else { &[] })
}

fn regression(signature: &str, options: fn(&mut Draw) -> Vec<Arg>) -> Op {
    Op::new(signature).calls(move |d| {
        let (shape, reduction) = (d.shape(&[&[], &[4], &[2, 3]]), reduction(d));
        [
            args![
                cotangent(d, &shape, reduction),
                d.tensor(&shape),
                d.tensor(&shape),
                reduction
            ],
            options(d),
        ]
        .concat()
    })
}

fn kl_div() -> Op {
    Op::new("kl_div_backward(grad_output, input, target, *, reduction, log_target)").calls(|d| {
        let (shape, reduction) = (
            d.shape(&[&[4], &[2, 3]]),
            d.pick(&["batchmean", "mean", "sum", "none"]),
        );
        args![
            cotangent(d, &shape, reduction),
            d.tensor(&shape),
            probabilities(d, &shape),
            reduction,
            d.flag()
        ]
    })
}

fn binary_cross_entropy() -> Op {
    Op::new("binary_cross_entropy_with_logits_backward(grad_output, input, target, *, weight, reduction, pos_weight)").calls(|d| {
        let (shape, reduction) = (d.shape(&[&[CLASSES], &[2, CLASSES]]), reduction(d));
        let (g, input, target) = (cotangent(d, &shape, reduction), d.tensor(&shape), probabilities(d, &shape));
        args![g, input, target, class_weights(d), reduction, class_weights(d)]
    })
}

/// `grad_output, input, target, weight, ignore_index, reduction`.
fn classification(d: &mut Draw) -> Vec<Arg> {
    let (rows, reduction) = (d.shape(&[&[4], &[2, 3]]), reduction(d));
    let input = d.tensor(&[&rows[..1], &[CLASSES], &rows[1..]].concat());
    let target = d.distinct_indices(&rows, rows.len() - 1, CLASSES);
    args![
        cotangent(d, &rows, reduction),
        input,
        target,
        class_weights(d),
        d.pick(&[IGNORE_NONE, 1]),
        reduction
    ]
}

fn cross_entropy() -> Op {
    Op::new("cross_entropy_backward(grad_output, input, target, *, weight, ignore_index, reduction, label_smoothing)")
        .calls(|d| [classification(d), args![d.pick(&[0.0, 0.2])]].concat())
        .calls(|d| {
            let (shape, reduction) = ([2, CLASSES], reduction(d));
            let (g, input, target) = (cotangent(d, &shape[..1], reduction), d.tensor(&shape), probabilities(d, &shape));
            args![g, input, target, class_weights(d), IGNORE_NONE, reduction, d.pick(&[0.0, 0.2])]
        })
}
