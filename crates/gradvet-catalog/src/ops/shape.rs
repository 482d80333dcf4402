//! Operators that copy elements into another arrangement.

use super::sizes::{ALONG, Shape, resized, size_along};
use super::views::listed;
use crate::{Arg, DTypes, Op, args};
use gradvet_check::DType;

pub(super) fn ops() -> Vec<Op> {
    let ops = [
        Op::new("repeat(input, repeats)")
            .method()
            .calls(listed(&[
                (&[3], &[2]),
                (&[2, 3], &[2, 1]),
                (&[2, 2], &[2, 3]),
                (&[2, 1], &[2, 1, 3]),
                (&[], &[3]),
                (&[2, 3], &[0, 1]),
            ]))
            .refuses("a negative count", listed(&[(&[2], &[-1])])),
        repeat_interleave(),
        cat(),
        stack(),
        Op::new("flip(input, dims)")
            .method()
            .calls(listed(&[
                (&[4], &[0]),
                (&[2, 3], &[-1]),
                (&[2, 3], &[0, 1]),
                (&[2, 3, 2], &[2, 0]),
                (&[2, 3], &[]),
                (&[0, 2], &[1]),
            ]))
            .refuses("dim out of range", listed(&[(&[2], &[1])])),
        roll(),
        Op::new("diag_embed(input, offset, dim1, dim2)")
            .method()
            .calls(|d| {
                let (first, second) = d.pick(&[(-2, -1), (1, 0), (0, -1)]);
                args![
                    d.shaped(&[&[3], &[2, 3]]),
                    d.pick(&[0, 1, -2]),
                    first,
                    second
                ]
            })
            .refuses("one dim twice", |d| args![d.tensor(&[2]), 0, 1, -1]),
        triangle("tril"),
        triangle("triu"),
        to(),
    ];
    ops.map(|op| op.dtypes(DTypes::ALL)).into()
}

fn repeat_interleave() -> Op {
    Op::new("repeat_interleave(input, repeats, dim)")
        .method()
        .calls(|d| {
            let dim = d.pick(&[None, Some(0), Some(-1)]);
            let count = dim.map_or(6, |dim| size_along(&[2, 3], dim));
            let each = d.integers(&[count], &[2, 0, 3]).into();
            args![d.tensor(&[2, 3]), d.pick(&[Arg::Int(2), each]), dim]
        })
        .calls(|d| args![d.tensor(&[3]), d.pick(&[1, 3, 0]), 0])
        .refuses("counts of another length", |d| {
            args![d.tensor(&[3]), d.integers(&[2], &[1, 2]), 0]
        })
}

fn cat() -> Op {
    Op::new("cat(tensors, dim)")
        .aliases(["concat", "concatenate"])
        .out()
        .calls(|d| {
            let (shape, dim) = d.pick(&ALONG[..4]);
            let sizes = d.shape(&[&[2, 2], &[1, 3, 2]]).into_iter();
            args![
                sizes
                    .map(|size| d.tensor(&resized(shape, dim, size)))
                    .collect::<Vec<_>>(),
                dim
            ]
        })
        .calls(|d| args![[d.tensor(&[2, 3])], 0])
        .calls(|d| args![[d.tensor(&[2, 1]), d.tensor(&[2, 0]), d.tensor(&[2, 2])], 1])
        .refuses("sizes that differ off the axis", |d| {
            args![[d.tensor(&[2, 3]), d.tensor(&[2, 2])], 0]
        })
        .refuses("dim out of range", |d| {
            args![[d.tensor(&[2]), d.tensor(&[2])], 1]
        })
}

fn stack() -> Op {
    Op::new("stack(tensors, dim)")
        .out()
        .calls(|d| {
            let (shape, count) = (d.shape(&[&[3], &[2, 3]]), d.pick(&[1, 2, 3]));
            args![
                (0..count).map(|_| d.tensor(&shape)).collect::<Vec<_>>(),
                d.pick(&[0, 1, -1])
            ]
        })
        .calls(|d| {
            let shape = d.shape(&[&[], &[0]]);
            args![[d.tensor(&shape), d.tensor(&shape)], 0]
        })
        .refuses("shapes that differ", |d| {
            args![[d.tensor(&[2]), d.tensor(&[3])], 0]
        })
}

fn roll() -> Op {
    Op::new("roll(input, shifts, dims)")
        .method()
        .calls(|d| {
            args![
                d.tensor(&[3, 4]),
                d.pick(&[1, -2, 5]),
                d.pick(&[None, Some(0), Some(-1)])
            ]
        })
        .calls(|d| args![d.tensor(&[3, 2, 4]), [1, -1], d.pick(&[[0, 2], [-1, 0]])])
        .calls(|d| args![d.shaped(&[&[3], &[0]]), 3, 0])
        .refuses("dim out of range", |d| args![d.tensor(&[3]), 1, 1])
}

fn triangle(name: &str) -> Op {
    const SHAPES: &[Shape] = &[&[3, 3], &[2, 4], &[2, 3, 2]];
    Op::new(&format!("{name}(input, diagonal)"))
        .every_form()
        .calls(|d| args![d.shaped(SHAPES), d.pick(&[0, 1, -1])])
        .calls(|d| args![d.tensor(&[2, 3]), d.pick(&[4, -4])])
        .refuses("a vector", |d| args![d.tensor(&[3]), 0])
}

fn to() -> Op {
    use DType::{BF16, Bool, C64, C128, F16, F32, F64, I64};
    Op::new("to(input, dtype)")
        .method()
        // An infinity has no integer.
        .finite_only()
        .calls(|d| {
            let target = d.pick(&[F64, F32, F16, BF16, C128, C64, I64, Bool]);
            d.require(target.is_complex() || !d.dtype().is_complex());
            args![d.tensor(&[2, 3]), target]
        })
}
