//! Operators that make a tensor with no history: from numbers, or after another tensor.

use super::sizes::Shape;
use crate::{DTypes, Op, args};

const SHAPES: &[Shape] = &[&[], &[3], &[2, 3], &[0, 2]];

pub(super) fn ops() -> Vec<Op> {
    let ops = [
        Op::new("arange(start, end, step, *, dtype)")
            .dtypes(DTypes::REAL)
            .calls(|d| {
                let (start, end, step) =
                    d.pick(&[(0, 5, 1), (1, 8, 3), (2, 8, 2), (6, 1, -2), (3, 3, 1)]);
                d.require(step > 0 || d.is_signed());
                args![start, end, step, d.dtype()]
            })
            .calls(|d| {
                d.require(!d.is_exact());
                let (start, end, step) = d.pick(&[(-1.0, 1.0, 0.25), (0.1, 1.05, 0.3)]);
                args![start, end, step, d.dtype()]
            })
            .refuses("a step of zero", |d| args![0, 3, 0, d.dtype()]),
        Op::new("linspace(start, end, steps, *, dtype)")
            .dtypes(DTypes::INEXACT)
            .calls(|d| {
                let (start, end) = d.pick(&[(0.0, 1.0), (2.5, -1.3)]);
                args![start, end, d.pick(&[0, 1, 2, 7]), d.dtype()]
            })
            .refuses("a negative count", |d| args![0.0, 1.0, -1, d.dtype()]),
        Op::new("eye(n, m, *, dtype)")
            .dtypes(DTypes::ALL)
            .calls(|d| args![d.pick(&[1, 3, 0]), d.pick(&[1, 3, 4]), d.dtype()])
            .refuses("a negative size", |d| args![-1, 2, d.dtype()]),
        Op::new("full(size, fill_value, *, dtype)")
            .dtypes(DTypes::ALL)
            .calls(|d| {
                let (size, value) = (d.shape(SHAPES), d.pick(&[0.0, -1.3]));
                args![size, d.number(value), d.dtype()]
            })
            .refuses("a negative size", |d| {
                args![[2, -2], d.number(1.0), d.dtype()]
            }),
    ];
    let from_numbers = ops
        .map(Op::out)
        .into_iter()
        .chain(["zeros", "ones"].map(constant));
    let like = [
        Op::new("full_like(input, fill_value)").calls(|d| args![d.shaped(SHAPES), d.number(-1.3)]),
        Op::new("zeros_like(input)").calls(|d| args![d.shaped(SHAPES)]),
        Op::new("ones_like(input)").calls(|d| args![d.shaped(SHAPES)]),
        Op::new("detach(input)")
            .method()
            .calls(|d| args![d.shaped(SHAPES)]),
    ];
    let from_tensors = like.map(|op| op.dtypes(DTypes::ALL));
    from_numbers
        .chain(from_tensors)
        .map(Op::not_differentiable)
        .collect()
}

fn constant(name: &str) -> Op {
    Op::new(&format!("{name}(size, *, dtype)"))
        .dtypes(DTypes::ALL)
        .calls(|d| args![d.shape(SHAPES), d.dtype()])
        .refuses("a negative size", |d| args![[2, -2], d.dtype()])
}
