//! Operators that give another view of the same elements.

use super::sizes::{ALONG, Shape, dim_out_of_range, size_along};
use crate::{Arg, DTypes, Draw, Op, args};
use gradvet_check::Array;

pub(super) fn ops() -> Vec<Op> {
    let ops = [
        reshaping("reshape"),
        // A view of scattered elements may not exist.
        reshaping("view").defined_if(|sample| sample.get("input").is_ok_and(Array::is_contiguous)),
        flatten(),
        squeeze(),
        Op::new("unsqueeze(input, dim)")
            .calls(|d| args![d.shaped(&[&[3], &[2, 3]]), d.pick(&[0, 1, -1])])
            .calls(|d| args![d.shaped(&[&[], &[0]]), 0])
            .refuses("dim out of range", |d| {
                args![d.tensor(&[2]), d.pick(&[2, -3])]
            }),
        permute(),
        Op::new("transpose(input, dim0, dim1)")
            .aliases(["swapaxes", "swapdims"])
            .calls(|d| {
                let (first, second) = d.pick(&[(0, 1), (-1, 0), (1, 1)]);
                args![d.shaped(&[&[2, 3], &[2, 3, 4]]), first, second]
            })
            .calls(|d| args![d.shaped(&[&[], &[3, 3], &[0, 2]]), 0, -1])
            .refuses("dim out of range", |d| {
                [dim_out_of_range(d), args![0]].concat()
            }),
        Op::new("movedim(input, source, destination)")
            .aliases(["moveaxis"])
            .calls(|d| args![d.tensor(&[2, 3, 4]), d.pick(&[0, 1, -1]), d.pick(&[0, -1])])
            .refuses("dim out of range", |d| {
                [dim_out_of_range(d), args![0]].concat()
            }),
        expand(),
        split(),
        Op::new("unbind(input, dim)")
            .calls(|d| {
                let (shape, dim) = d.pick(ALONG);
                args![d.tensor(shape), dim]
            })
            .refuses("dim out of range", dim_out_of_range),
        narrow(),
        Op::new("select(input, dim, index)")
            .calls(|d| {
                let (shape, dim) = d.pick(&ALONG[..4]);
                args![d.tensor(shape), dim, d.pick(&[1, -1])]
            })
            .refuses("index out of range", |d| {
                args![d.tensor(&[2, 3]), 1, d.pick(&[3, -4])]
            }),
        Op::new("diagonal(input, offset, dim1, dim2)")
            .calls(|d| {
                let (first, second) = d.pick(&[(0, 1), (-1, 0)]);
                args![
                    d.shaped(&[&[3, 3], &[2, 4], &[3, 2, 4]]),
                    d.pick(&[0, 1, -1]),
                    first,
                    second
                ]
            })
            .calls(|d| args![d.tensor(&[2, 3]), 3, 0, 1])
            .refuses("one dim twice", |d| args![d.tensor(&[2, 2]), 0, 1, -1]),
        Op::new("contiguous(input)")
            .calls(|d| args![d.shaped(&[&[], &[4], &[2, 3], &[2, 3, 2], &[0, 2]])]),
        Op::new("unfold(input, dimension, size, step)")
            .calls(|d| {
                let (shape, dim) =
                    d.pick::<(Shape, i64)>(&[(&[6], 0), (&[2, 5], -1), (&[5, 2], 0)]);
                args![d.tensor(shape), dim, d.pick(&[1, 2, 3]), d.pick(&[1, 2, 3])]
            })
            .refuses("a window larger than the axis", |d| {
                args![d.tensor(&[3]), 0, 4, 1]
            })
            .refuses("a step of zero", |d| args![d.tensor(&[3]), 0, 2, 0]),
    ];
    ops.map(|op| op.dtypes(DTypes::ALL).method()).into()
}

/// A call for each shape and its list of sizes or axes.
pub(super) fn listed(cases: &'static [(Shape, &'static [i64])]) -> impl Fn(&mut Draw) -> Vec<Arg> {
    |d| {
        let (shape, list) = d.pick(cases);
        args![d.tensor(shape), list]
    }
}

fn reshaping(name: &str) -> Op {
    Op::new(&format!("{name}(input, shape)"))
        .calls(listed(&[
            (&[6], &[2, 3]),
            (&[2, 3], &[3, 2]),
            (&[2, 3], &[-1]),
            (&[2, 3, 2], &[2, -1]),
            (&[4, 3], &[2, 1, 2, 3]),
            (&[], &[1, 1]),
            (&[1], &[]),
            (&[0, 3], &[3, 0]),
        ]))
        .refuses(
            "another number of elements",
            listed(&[(&[2, 3], &[4]), (&[2, 3], &[4, -1])]),
        )
        .refuses("two inferred sizes", listed(&[(&[2, 3], &[-1, -1])]))
}

fn flatten() -> Op {
    Op::new("flatten(input, start_dim, end_dim)")
        .calls(|d| args![d.tensor(&[2, 3, 2]), d.pick(&[0, 1, -2]), d.pick(&[-1, 1])])
        .calls(|d| args![d.shaped(&[&[], &[3], &[2, 0]]), 0, -1])
        .refuses("a start after the end", |d| args![d.tensor(&[2, 3]), 1, 0])
}

fn squeeze() -> Op {
    Op::new("squeeze(input, dim)")
        .calls(|d| {
            args![
                d.shaped(&[&[1, 3, 1], &[1, 2]]),
                d.pick(&args![Arg::None, 0, -1, [0, -1]])
            ]
        })
        .calls(|d| args![d.shaped(&[&[], &[1], &[1, 0]]), 0])
        .refuses("dim out of range", dim_out_of_range)
}

fn permute() -> Op {
    Op::new("permute(input, dims)")
        .calls(listed(&[
            (&[3], &[0]),
            (&[2, 3], &[1, 0]),
            (&[2, 3, 4], &[1, 2, 0]),
            (&[2, 3, 4], &[-1, 0, -2]),
            (&[2, 2, 2], &[2, 0, 1]),
            (&[2, 1, 3, 2], &[3, 0, 2, 1]),
            (&[], &[]),
            (&[0, 2], &[1, 0]),
        ]))
        .refuses("a repeated dim", listed(&[(&[2, 3], &[0, 0])]))
        .refuses("too few dims", listed(&[(&[2, 3], &[0])]))
}

fn expand() -> Op {
    Op::new("expand(input, size)")
        .calls(listed(&[
            (&[1], &[3]),
            (&[2, 1], &[2, 3]),
            (&[1, 3], &[2, -1]),
            (&[3], &[2, 3]),
            (&[3, 1], &[2, 3, 2]),
            (&[2, 3], &[2, 3]),
            (&[], &[2, 2]),
            (&[1, 2], &[0, 2]),
        ]))
        .refuses("a size other than 1 that changes", listed(&[(&[2], &[4])]))
        .refuses("fewer dims than the input", listed(&[(&[2, 3], &[3])]))
}

fn split() -> Op {
    Op::new("split(input, split_size_or_sections, dim)")
        .calls(|d| {
            let (shape, dim) = d.pick::<(Shape, i64)>(&[(&[4, 2], 0), (&[2, 4], -1)]);
            args![
                d.tensor(shape),
                d.pick(&args![2, 3, 5, [1, 3], [1, 0, 3]]),
                dim
            ]
        })
        .refuses("sections that do not add up", |d| {
            args![d.tensor(&[4]), [2, 3], 0]
        })
        .refuses("dim out of range", |d| args![d.tensor(&[4]), 2, 1])
}

fn narrow() -> Op {
    Op::new("narrow(input, dim, start, length)")
        .calls(|d| {
            let (shape, dim) = d.pick(&[ALONG[0], ALONG[1], ALONG[3]]);
            let (start, length) = d.pick(&[(0, 2), (1, 1), (-2, 2)]);
            args![d.tensor(shape), dim, start, length]
        })
        .calls(|d| {
            let (shape, dim) = ALONG[2];
            args![
                d.tensor(shape),
                dim,
                0,
                d.pick(&[0, size_along(shape, dim)])
            ]
        })
        .refuses("a range past the end", |d| args![d.tensor(&[3]), 0, 2, 2])
}
