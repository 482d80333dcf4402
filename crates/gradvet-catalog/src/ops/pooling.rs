//! Pooling. Many libraries lack padding, dilation and `ceil_mode`, so each operator has a set of
//! samples without them and a set with them.

use super::convolutions::input_size;
use crate::{Arg, Draw, Op, args};
use gradvet_check::Input;

pub(super) fn ops() -> Vec<Op> {
    vec![
        max_pool(1),
        max_pool(2),
        avg_pool(1),
        avg_pool(2),
        adaptive_avg_pool(),
    ]
}

/// One number if every axis has the same.
fn per_axis(values: &[usize]) -> Arg {
    match values {
        [first, rest @ ..] if rest.iter().all(|value| value == first) => (*first).into(),
        _ => values.into(),
    }
}

/// `input, kernel_size, stride, padding`, with windows that tile, overlap or leave gaps.
fn windows(d: &mut Draw, rank: usize, padding: usize, dilation: usize) -> Vec<Arg> {
    let (kernel, stride) = d.pick(&[
        ([2, 2], [2, 2]),
        ([3, 2], [3, 2]),
        ([3, 3], [2, 2]),
        ([2, 3], [1, 1]),
        ([2, 2], [3, 3]),
    ]);
    let (leading, uneven) = (d.shape(&[&[1, 1], &[2, 2]]), d.flag());
    let size = |at: usize| {
        let slack = usize::from(uneven && stride[at] > 1);
        let count = if leading[0] == 1 || rank == 1 {
            2 + at
        } else {
            2 - at
        };
        input_size(
            count,
            dilation * (kernel[at] - 1) + 1,
            (stride[at], slack),
            padding,
        )
        .max(2)
    };
    let shape = [leading.clone(), (0..rank).map(size).collect()].concat();
    args![
        d.distinct(&shape),
        per_axis(&kernel[..rank]),
        per_axis(&stride[..rank]),
        padding
    ]
}

/// An input with these leading axes, and 4 elements along each pooled one.
fn image(
    d: &mut Draw,
    leading: &[usize],
    rank: usize,
    values: fn(&mut Draw, &[usize]) -> Input,
) -> Input {
    values(d, &[leading, &[4, 4][..rank]].concat())
}

fn max_pool(rank: usize) -> Op {
    Op::new(&format!(
        "max_pool{rank}d(input, kernel_size, stride, padding, dilation, ceil_mode)"
    ))
    .calls(move |d| [windows(d, rank, 0, 1), args![1, false]].concat())
    .calls(move |d| {
        let (padding, dilation, ceil_mode) = (d.pick(&[0, 1]), d.pick(&[1, 2]), d.flag());
        d.require(padding > 0 || dilation > 1 || ceil_mode);
        [
            windows(d, rank, padding, dilation),
            args![dilation, ceil_mode],
        ]
        .concat()
    })
    .calls(move |d| {
        let (leading, kernel) =
            d.pick::<(&[usize], _)>(&[(&[1, 2], 2), (&[1, 1], 4), (&[2], 1), (&[0, 1], 2)]);
        args![
            image(d, leading, rank, Draw::tied),
            kernel,
            kernel,
            0,
            1,
            false
        ]
    })
    .refuses("a stride of zero", move |d| {
        args![image(d, &[1, 1], rank, Draw::tensor), 2, 0, 0, 1, false]
    })
}

fn avg_pool(rank: usize) -> Op {
    // Only the 2-d operator has `divisor_override`.
    let options = move |ceil_mode: bool, count_padding: bool, divisor: Option<i64>| {
        args![ceil_mode, count_padding, divisor][..rank + 1].to_vec()
    };
    let last = if rank == 2 { ", divisor_override" } else { "" };
    Op::new(&format!(
        "avg_pool{rank}d(input, kernel_size, stride, padding, ceil_mode, count_include_pad{last})"
    ))
    .calls(move |d| [windows(d, rank, 0, 1), options(false, true, None)].concat())
    .calls(move |d| {
        let (padding, ceil_mode) = d.pick(&[(1, false), (1, true), (0, true)]);
        let (count_padding, divisor) =
            d.pick(&[(true, None), (false, None), (true, Some(5))][..rank + 1]);
        [
            windows(d, rank, padding, 1),
            options(ceil_mode, count_padding, divisor),
        ]
        .concat()
    })
    .calls(move |d| {
        let (leading, kernel) = d.pick::<(&[usize], _)>(&[(&[1, 1], 4), (&[2], 1), (&[0, 1], 2)]);
        [
            args![image(d, leading, rank, Draw::tensor), kernel, kernel, 0],
            options(false, true, None),
        ]
        .concat()
    })
    .refuses("a stride of zero", move |d| {
        [
            args![image(d, &[1, 1], rank, Draw::tensor), 2, 0, 0],
            options(false, true, None),
        ]
        .concat()
    })
}

fn adaptive_avg_pool() -> Op {
    Op::new("adaptive_avg_pool2d(input, output_size)")
        .calls(|d| {
            args![
                d.shaped(&[&[1, 1, 4, 4], &[2, 2, 3, 5]]),
                d.pick(&args![1, 2, [3, 2], [5, 4]])
            ]
        })
        .calls(|d| args![d.shaped(&[&[2, 3, 4], &[0, 1, 3, 3]]), [2, 3]])
        .refuses("a negative size", |d| {
            args![d.tensor(&[1, 1, 3, 3]), [2, -1]]
        })
}
