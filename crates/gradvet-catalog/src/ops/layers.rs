//! Dense layers, look-ups, dropout and padding.

use super::sizes::Shape;
use crate::{Arg, DTypes, Draw, Op, Sample, args};
use gradvet_check::{Array, Structure};

pub(super) fn ops() -> Vec<Op> {
    vec![linear(), embedding(), dropout(), pad(), one_hot()]
}

fn linear() -> Op {
    Op::new("linear(input, weight, bias)")
        .dtypes(DTypes::INEXACT)
        .calls(|d| {
            let input = d.shaped(&[&[3], &[2, 3], &[2, 2, 3]]);
            let features = d.pick(&[1, 3, 4]);
            args![
                input,
                d.tensor(&[features, 3]),
                d.flag().then(|| d.tensor(&[features]))
            ]
        })
        .calls(|d| args![d.tensor(&[0, 3]), d.tensor(&[2, 3]), d.tensor(&[2])])
        .refuses("a weight of another width", |d| {
            args![d.tensor(&[2, 3]), d.tensor(&[3, 2]), Arg::None]
        })
}

/// `padding_idx` and `scale_grad_by_freq` are left out: they change the gradient and not the value.
fn embedding() -> Op {
    Op::new("embedding(input, weight)")
        .defined_if(|sample| {
            let (rows, weight) = (
                sample.get::<&Array>("input"),
                sample.get::<&Array>("weight"),
            );
            let height = weight
                .ok()
                .and_then(|weight| weight.shape().first().copied())
                .unwrap_or(0);
            rows.is_ok_and(|rows| rows.integers().iter().all(|&row| row < height as i64))
        })
        .calls(|d| {
            let (rows, weight) = (
                d.shape(&[&[], &[5], &[2, 3], &[0]]),
                d.shape(&[&[4, 3], &[2, 1]]),
            );
            args![d.indices(&rows, weight[0]), d.tensor(&weight)]
        })
        .refuses("an index out of range", |d| {
            args![d.integers(&[2], &[0, 3]), d.tensor(&[3, 2])]
        })
}

fn dropout() -> Op {
    Op::new("dropout(input, p, training)")
        .random()
        .determined_if(|sample| {
            sample.get("training") == Ok(false)
                || sample.get("p") == Ok(0.0)
                || sample.get("p") == Ok(1.0)
        })
        .law(drops_and_rescales)
        .finite_only()
        .calls(|d| {
            args![
                d.shaped(&[&[8], &[3, 4]]),
                d.pick(&[0.3, 0.6, 0.0, 1.0]),
                true
            ]
        })
        .calls(|d| args![d.shaped(&[&[], &[2, 3]]), 0.5, false])
        .extreme_calls(|d| args![d.nonzero(&[1000]), 0.25, true])
        .refuses("a probability above 1", |d| {
            args![d.tensor(&[3]), 1.5, true]
        })
}

/// Each element is zeroed with probability `p`, or else divided by `1 − p`.
fn drops_and_rescales(sample: &Sample, outputs: &[Array]) -> Result<(), String> {
    /// A fair count strays further than this many standard deviations once in 10⁸ times or less.
    const DEVIATIONS: f64 = 6.0;
    /// `1 − p`, its reciprocal and the product each round once, by half an epsilon.
    const ROUNDINGS: f64 = 2.0;

    let (Ok(input), Ok(p), [output]) = (
        sample.get::<&Array>("input"),
        sample.get::<f64>("p"),
        outputs,
    ) else {
        return Err(format!("expected one output, got {}", outputs.len()));
    };
    if (output.dtype(), output.shape()) != (input.dtype(), input.shape()) {
        return Err(format!(
            "the output is {}{:?}, unlike the input",
            output.dtype(),
            output.shape()
        ));
    }
    let p = if sample.get("training") == Ok(true) {
        p
    } else {
        0.0
    };
    let (mut count, mut dropped) = (0.0, 0.0);
    for (&x, &y) in input.values().iter().zip(output.values().iter()) {
        let kept = x / (1.0 - p);
        let allowed =
            ROUNDINGS * input.dtype().epsilon() * kept.abs().max(input.dtype().min_positive());
        if y != 0.0 && ((y - kept).abs() > allowed || !y.is_finite() || p == 1.0) {
            return Err(format!("{x} became {y}, which is neither 0 nor {kept}"));
        }
        count += f64::from(x != 0.0);
        dropped += f64::from(x != 0.0 && y == 0.0);
    }
    match (dropped - p * count).abs() <= DEVIATIONS * (count * p * (1.0 - p)).sqrt() {
        true => Ok(()),
        false => Err(format!(
            "{dropped} of {count} elements were dropped, at p = {p}"
        )),
    }
}

fn pad() -> Op {
    Op::new("pad(input, pad, mode, value)")
        .dtypes(DTypes::NUMBER)
        .calls(|d| {
            let (shape, pad) = d.pick::<(Shape, &[i64])>(&[
                (&[3], &[1, 2]),
                (&[2, 3], &[0, 1]),
                (&[2, 3], &[2, 0, 1, 1]),
                (&[2, 4], &[-1, 2, 0, -1]),
            ]);
            args![
                d.tensor(shape),
                pad,
                "constant",
                d.pick(&[Arg::None, d.number(1.5)])
            ]
        })
        .calls(|d| {
            let (shape, pad) = d.pick::<(Shape, &[i64])>(&[
                (&[2, 4], &[3, 0]),
                (&[2, 2, 3], &[1, 2]),
                (&[1, 2, 3, 3], &[2, 1, 0, 2]),
                (&[1, 1, 2, 2, 3], &[1, 2, 1, 0, 1, 1]),
            ]);
            args![
                d.tensor(shape),
                pad,
                d.pick(&["reflect", "replicate", "circular"]),
                Arg::None
            ]
        })
        .refuses("an odd number of widths", |d| {
            args![d.tensor(&[2, 3]), [1, 1, 1], "constant", Arg::None]
        })
        .refuses("an unknown mode", |d| {
            args![d.tensor(&[1, 2, 3]), [1, 1], "mirror", Arg::None]
        })
}

fn one_hot() -> Op {
    let classes = |d: &mut Draw, shape: &[usize], values: &[f64]| {
        d.exactly(shape, values)
            .constant()
            .structured(Structure::Fixed)
    };
    Op::new("one_hot(input, num_classes)")
        .dtypes(DTypes::INTEGER)
        .not_differentiable()
        .calls(move |d| {
            let shape = d.shape(&[&[], &[4], &[2, 3]]);
            args![
                classes(d, &shape, &[2.0, 0.0, 1.0, 0.0]),
                d.pick(&[3, 5, -1])
            ]
        })
        .refuses("a class out of range", move |d| {
            args![classes(d, &[2], &[0.0, 3.0]), 3]
        })
}
