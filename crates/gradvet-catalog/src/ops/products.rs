//! Products of vectors and matrices.

use super::sizes::Shape;
use crate::{Arg, DTypes, Draw, Op, args};

/// Rows, inner size and columns: all different, all equal, each 1 in turn, and empty.
const SIZES: &[[usize; 3]] = &[
    [2, 3, 4],
    [3, 3, 3],
    [1, 3, 2],
    [2, 1, 3],
    [3, 2, 1],
    [2, 0, 3],
    [0, 2, 3],
];

pub(super) fn ops() -> Vec<Op> {
    let mismatch = "inner sizes that differ";
    let ops = [
        Op::new("matmul(input, other)")
            .aliases(["linalg.matmul"])
            .operator("@")
            .method()
            .out()
            .calls(|d| matrices(d, &[]))
            .calls(pairs(&[
                (&[3], &[3]),
                (&[2, 3], &[3]),
                (&[3], &[3, 2]),
                (&[2, 2, 3], &[2, 3, 4]),
                (&[2, 2, 3], &[3, 2]),
                (&[2, 3], &[2, 3, 2]),
                (&[2, 2, 3], &[3]),
                (&[3], &[2, 3, 2]),
                (&[2, 1, 2, 3], &[3, 3, 2]),
                (&[2, 2, 1, 3], &[2, 2, 3, 2]),
                (&[1, 2, 3], &[2, 3, 2]),
                (&[2, 2, 3], &[1, 3, 2]),
            ]))
            .refuses(mismatch, pairs(&[(&[2, 3], &[2, 3])]))
            .refuses(
                "batches that do not broadcast",
                pairs(&[(&[2, 1, 1], &[3, 1, 1])]),
            ),
        Op::new("mm(input, mat2)")
            .method()
            .out()
            .calls(|d| matrices(d, &[]))
            .refuses(mismatch, pairs(&[(&[2, 3], &[2, 3])])),
        Op::new("bmm(input, mat2)")
            .method()
            .out()
            .calls(|d| matrices(d, &[2]))
            .calls(pairs(&[(&[1, 2, 3], &[1, 3, 2]), (&[0, 2, 3], &[0, 3, 2])]))
            .refuses(mismatch, pairs(&[(&[2, 2, 3], &[2, 2, 3])])),
        addmm(),
        Op::new("dot(input, other)")
            .method()
            .out()
            .calls(pairs(&[
                (&[1], &[1]),
                (&[3], &[3]),
                (&[9], &[9]),
                (&[0], &[0]),
            ]))
            .refuses("lengths that differ", pairs(&[(&[2], &[3])])),
        Op::new("outer(input, vec2)")
            .aliases(["ger"])
            .method()
            .out()
            .calls(|d| args![d.shaped(&[&[1], &[3]]), d.shaped(&[&[2], &[3], &[0]])]),
        einsum(),
    ];
    ops.map(|op| op.dtypes(DTypes::NUMBER)).into()
}

/// A call for each pair of shapes.
pub(super) fn pairs(cases: &'static [(Shape, Shape)]) -> impl Fn(&mut Draw) -> Vec<Arg> {
    |d| {
        let (first, second) = d.pick(cases);
        args![d.tensor(first), d.tensor(second)]
    }
}

fn matrices(d: &mut Draw, batch: &[usize]) -> Vec<Arg> {
    let [rows, inner, columns] = d.pick(SIZES);
    args![
        d.tensor(&[batch, &[rows, inner]].concat()),
        d.tensor(&[batch, &[inner, columns]].concat())
    ]
}

fn addmm() -> Op {
    Op::new("addmm(input, mat1, mat2, *, beta, alpha)")
        .every_form()
        .calls(|d| {
            let input = d.shaped(&[&[2, 4], &[4], &[2, 1]]);
            let beta = d.pick(&[Arg::Int(1), Arg::Int(0), d.number(-0.5)]);
            let (inner, alpha) = (d.pick(&[3, 1]), d.pick(&[Arg::Int(1), d.number(1.5)]));
            args![
                input,
                d.tensor(&[2, inner]),
                d.tensor(&[inner, 4]),
                beta,
                alpha
            ]
        })
        .calls(|d| args![d.tensor(&[]), d.tensor(&[2, 0]), d.tensor(&[0, 3]), 2, 1])
        .refuses("inner sizes that differ", |d| {
            args![d.tensor(&[3]), d.tensor(&[2, 3]), d.tensor(&[2, 3]), 1, 1]
        })
}

fn einsum() -> Op {
    let equations = |cases: &'static [(&str, &[Shape])]| {
        move |d: &mut Draw| {
            let (equation, shapes) = d.pick(cases);
            args![
                equation,
                shapes
                    .iter()
                    .map(|shape| d.tensor(shape))
                    .collect::<Vec<_>>()
            ]
        }
    };
    Op::new("einsum(equation, operands)")
        .finite_only()
        .calls(equations(&[
            ("ij->ji", &[&[2, 3]]),
            ("ij->", &[&[2, 3]]),
            ("ii->i", &[&[3, 3]]),
            ("ii", &[&[3, 3]]),
            ("i,j->ij", &[&[2], &[3]]),
            ("ij,jk", &[&[2, 3], &[3, 4]]),
            ("ij,ij->i", &[&[2, 3], &[2, 3]]),
            ("ij,k->ik", &[&[2, 3], &[2]]),
            ("bij,bkj->bki", &[&[2, 2, 3], &[2, 4, 3]]),
            ("...ij,...j->...i", &[&[2, 2, 3], &[1, 3]]),
            ("...ij,...j->...i", &[&[1, 2, 3], &[2, 3]]),
            ("iij,jk->ik", &[&[2, 2, 3], &[3, 2]]),
            ("bi,oij,bj->bo", &[&[2, 2], &[3, 2, 3], &[2, 3]]),
        ]))
        .refuses(
            "one label with two sizes",
            equations(&[("ij,jk->ik", &[&[2, 3], &[2, 3]])]),
        )
        .refuses(
            "an output label that no input has",
            equations(&[("i->j", &[&[2]])]),
        )
}
