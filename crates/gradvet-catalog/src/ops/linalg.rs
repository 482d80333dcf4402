//! Linear algebra, on well-conditioned matrices whose structure exploring keeps.

use super::sizes::{Shape, dim_out_of_range};
use crate::{Arg, DTypes, Draw, Form, FormKind, Op, Sample, args};
use gradvet_check::{Array, Input};
use std::cmp::Ordering;

/// A batch, and the size of its square matrices.
const SQUARES: &[(Shape, usize)] = &[(&[], 1), (&[], 2), (&[], 4), (&[2], 3), (&[2, 1], 2)];
/// A batch, rows and columns: square, tall and wide.
const RECTANGLES: &[(Shape, usize, usize)] = &[
    (&[], 1, 1),
    (&[], 3, 3),
    (&[], 4, 2),
    (&[], 2, 3),
    (&[2], 2, 2),
    (&[2], 3, 2),
    (&[2], 2, 4),
];
/// The batches of a matrix and of its right-hand sides, the size, and the number of sides.
const SYSTEMS: &[(Shape, Shape, usize, usize)] = &[
    (&[], &[], 2, 1),
    (&[], &[], 3, 2),
    (&[2], &[2], 3, 3),
    (&[], &[2], 2, 3),
    (&[2, 1], &[3], 2, 1),
];

const NOT_SQUARE: &str = "a matrix that is not square";
const MISMATCH: &str = "a right-hand side of another size";

pub(super) fn ops() -> Vec<Op> {
    let ops = [
        cholesky(),
        solve(),
        solve_triangular(),
        of_square("linalg.inv", invertible)
            .aliases(["inverse"])
            .method()
            .out(),
        // A determinant is smooth at singular matrices too.
        of_square("linalg.det", any_square)
            .aliases(["det"])
            .method()
            .calls(|d| args![d.exactly(&[3, 3], &[1.0, 2.0, -1.0, 0.5, 1.0, 3.0])])
            .calls(|d| args![d.exactly(&[3, 3], &[1.0, 2.0, -1.0])]),
        of_square("linalg.slogdet", invertible)
            .aliases(["slogdet"])
            .method()
            .out(),
        qr(),
        svd(),
        eigh(),
        lstsq(),
        pinv(),
        vector_norm(),
        cross(),
        matrix_exp(),
        cdist(),
        Op::new("cholesky_inverse(input, upper)")
            .method()
            .out()
            .calls(|d| {
                let ((batch, size), upper) = (d.pick(&SQUARES[..4]), d.flag());
                let factor = d.triangular(batch, size, upper);
                args![
                    factor.structured(gradvet_check::Structure::Cholesky { upper }),
                    upper
                ]
            })
            .refuses(NOT_SQUARE, |d| args![d.tensor(&[2, 3]), false]),
        Op::new("cholesky_solve(input, input2, upper)")
            .method()
            .out()
            .calls(|d| {
                let ((batch, sides_batch, size, sides), upper) = (d.pick(SYSTEMS), d.flag());
                args![
                    right_hand_sides(d, sides_batch, size, sides, true),
                    d.triangular(batch, size, upper),
                    upper
                ]
            })
            .refuses(MISMATCH, |d| {
                args![d.tensor(&[3, 1]), d.triangular(&[], 2, false), false]
            }),
    ];
    let describe = |op: Op| match op.name() {
        "cdist" => op.finite_only(),
        _ => op.finite_only().dtypes(DTypes::INEXACT),
    };
    ops.map(describe).into()
}

fn invertible(d: &mut Draw, batch: &[usize], size: usize) -> Input {
    d.well_conditioned(batch, size, size)
}

fn any_square(d: &mut Draw, batch: &[usize], size: usize) -> Input {
    d.tensor(&[batch, &[size, size]].concat())
}

fn right_hand_sides(d: &mut Draw, batch: &[usize], size: usize, sides: usize, left: bool) -> Input {
    d.tensor(&[batch, &if left { [size, sides] } else { [sides, size] }].concat())
}

fn of_square(name: &str, matrix: fn(&mut Draw, &[usize], usize) -> Input) -> Op {
    Op::new(&format!("{name}(input)"))
        .calls(move |d| {
            let (batch, size) = d.pick(&[SQUARES, &[(&[], 3), (&[0], 2)]].concat());
            args![matrix(d, batch, size)]
        })
        .refuses(NOT_SQUARE, |d| args![d.tensor(&[2, 3])])
}

fn cholesky() -> Op {
    Op::new("linalg.cholesky(input, *, upper)")
        .out()
        .calls(|d| {
            let (batch, size) = d.pick(SQUARES);
            args![d.positive_definite(batch, size), d.flag()]
        })
        .refuses(NOT_SQUARE, |d| args![d.tensor(&[2, 3]), false])
}

fn solve() -> Op {
    Op::new("linalg.solve(input, other, *, left)")
        .out()
        .calls(|d| {
            let ((batch, sides_batch, size, sides), left) = (d.pick(SYSTEMS), !d.flag());
            args![
                invertible(d, batch, size),
                right_hand_sides(d, sides_batch, size, sides, left),
                left
            ]
        })
        .calls(|d| {
            let batch = d.shape(&[&[], &[2]]);
            args![invertible(d, &batch, 3), d.tensor(&[3]), true]
        })
        .refuses(NOT_SQUARE, |d| {
            args![d.tensor(&[2, 3]), d.tensor(&[2, 1]), true]
        })
        .refuses(MISMATCH, |d| {
            args![invertible(d, &[], 2), d.tensor(&[3, 1]), true]
        })
}

fn solve_triangular() -> Op {
    Op::new("linalg.solve_triangular(input, other, *, upper, left, unitriangular)")
        .out()
        .calls(|d| {
            let ((batch, sides_batch, size, sides), upper, left) =
                (d.pick(SYSTEMS), d.flag(), !d.flag());
            let other = right_hand_sides(d, sides_batch, size, sides, left);
            args![
                d.triangular(batch, size, upper),
                other,
                upper,
                left,
                d.flag()
            ]
        })
        .refuses(MISMATCH, |d| {
            args![
                d.triangular(&[], 2, true),
                d.tensor(&[3, 1]),
                true,
                true,
                false
            ]
        })
}

/// The columns that complete a basis are arbitrary, so "complete" is drawn only where it adds none.
fn qr() -> Op {
    Op::new("linalg.qr(input, mode)")
        .up_to_phase(0, Some(1))
        .determined_if(|it| it.only("mode", "reduced").is_ok() || aspect(it).is_le())
        .calls(|d| {
            let ((batch, rows, columns), mode) =
                (d.pick(RECTANGLES), d.pick(&["reduced", "complete"]));
            d.require(mode == "reduced" || (rows <= columns && rows > 1 && batch.is_empty()));
            args![d.well_conditioned(batch, rows, columns), mode]
        })
        .refuses("a vector", |d| args![d.tensor(&[3]), "reduced"])
        .refuses("an unknown mode", |d| args![invertible(d, &[], 2), "thin"])
}

/// As in [`qr`], `full_matrices` is drawn only where it adds no vectors.
fn svd() -> Op {
    Op::new("linalg.svd(input, full_matrices)")
        .up_to_phase(0, Some(2))
        .determined_if(|it| it.only("full_matrices", false).is_ok() || aspect(it).is_eq())
        .calls(|d| {
            let ((batch, rows, columns), full) = (d.pick(RECTANGLES), d.flag());
            d.require(!full || (rows == columns && rows > 1));
            args![d.well_conditioned(batch, rows, columns), full]
        })
        .refuses("a vector", |d| args![d.tensor(&[3]), false])
}

/// How the rows of `input` compare with its columns.
fn aspect(sample: &Sample) -> Ordering {
    match sample.get("input").map(Array::shape) {
        Ok([.., rows, columns]) => rows.cmp(columns),
        _ => Ordering::Equal,
    }
}

fn eigh() -> Op {
    Op::new("linalg.eigh(input, UPLO)")
        .up_to_phase(1, None)
        .calls(|d| {
            let (batch, size) = d.pick(&SQUARES[..4]);
            args![d.hermitian(batch, size), d.pick(&["L", "U"])]
        })
        .refuses(NOT_SQUARE, |d| args![d.tensor(&[2, 3]), "L"])
}

/// Only the solution: which other outputs exist depends on the driver.
fn lstsq() -> Op {
    Op::new("linalg.lstsq(input, other)")
        .calls(|d| {
            let (batch, rows, columns) = d.pick(RECTANGLES);
            args![
                d.well_conditioned(batch, rows, columns),
                right_hand_sides(d, batch, rows, 2, true)
            ]
        })
        .calls(|d| args![d.well_conditioned(&[], 4, 3), d.shaped(&[&[4], &[4, 1]])])
        .refuses(MISMATCH, |d| {
            args![d.well_conditioned(&[], 3, 2), d.tensor(&[4, 1])]
        })
}

fn pinv() -> Op {
    Op::new("linalg.pinv(input, *, hermitian)")
        .out()
        .alias(Form::new(FormKind::Function, "pinverse").implies("hermitian", false))
        .method()
        .calls(|d| {
            let (batch, rows, columns) = d.pick(RECTANGLES);
            args![d.well_conditioned(batch, rows, columns), false]
        })
        .calls(|d| {
            let (batch, size) = d.pick(&[SQUARES[1], SQUARES[3]]);
            args![d.hermitian(batch, size), true]
        })
        .refuses("a vector", |d| args![d.tensor(&[3]), false])
}

fn vector_norm() -> Op {
    Op::new("linalg.vector_norm(input, ord, dim, keepdim)")
        .out()
        .calls(|d| {
            let ord = d.pick(&[2.0, 1.0, 3.0, f64::INFINITY]);
            args![
                d.distinct(&[2, 3, 2]),
                ord,
                d.pick(&args![Arg::None, -1, [0, 1]]),
                d.flag()
            ]
        })
        .calls(|d| {
            args![
                d.nonzero(&[2, 3]),
                d.pick(&[0.0, 0.5, -1.0, f64::NEG_INFINITY]),
                1,
                false
            ]
        })
        .calls(|d| args![d.shaped(&[&[], &[4], &[0]]), 2.0, Arg::None, false])
        .refuses("dim out of range", |d| {
            let mut call = [dim_out_of_range(d), args![false]].concat();
            call.insert(1, Arg::Float(2.0));
            call
        })
}

fn cross() -> Op {
    Op::new("linalg.cross(input, other, *, dim)")
        .aliases(["cross"])
        .method()
        .out()
        .calls(|d| {
            let (first, second, dim) = d.pick::<(Shape, Shape, i64)>(&[
                (&[3], &[3], 0),
                (&[2, 3], &[2, 3], -1),
                (&[3, 2], &[3, 2], 0),
                (&[3, 3], &[3, 3], 1),
                (&[2, 3, 1], &[1, 3, 2], -2),
                (&[0, 3], &[0, 3], 1),
            ]);
            args![d.tensor(first), d.tensor(second), dim]
        })
        .refuses("vectors of length 4", |d| {
            args![d.tensor(&[4]), d.tensor(&[4]), 0]
        })
}

fn matrix_exp() -> Op {
    of_square("matrix_exp", any_square)
        .aliases(["linalg.matrix_exp"])
        .method()
        // The norm chooses the degree of the approximant and the number of squarings.
        .calls(|d| {
            let size = d.pick(&[0.0, 0.002, 0.03, 0.3]);
            args![d.between(&[3, 3], -size, size)]
        })
}

fn cdist() -> Op {
    Op::new("cdist(x1, x2, p)")
        .calls(|d| {
            let (first, second) =
                d.pick::<(Shape, Shape)>(&[(&[2, 3], &[4, 3]), (&[2, 3, 2], &[1, 2, 2])]);
            args![
                d.tensor(first),
                d.tensor(second),
                d.pick(&[2.0, 1.0, 3.0, 0.5, 0.0, f64::INFINITY])
            ]
        })
        // Many rows, where a matrix product is the usual way.
        .calls(|d| {
            args![
                d.between(&[27, 2], 0.5, 2.0),
                d.between(&[2, 2], -2.0, 0.0),
                2.0
            ]
        })
        .refuses("points of different lengths", |d| {
            args![d.tensor(&[2, 3]), d.tensor(&[2, 2]), 2.0]
        })
}
