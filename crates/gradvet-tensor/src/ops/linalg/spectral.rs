//! Singular values and eigenvalues, with their vectors.

use gradvet_numerics::Routine;

use super::matrix::{
    MatrixFunction, Part, adjoint, completed_tangent, first_columns, hermitian_part, order, split,
    widen,
};
use crate::ops::elementwise::binary::one_where;
use crate::ops::prelude::*;

choices! {
    /// The triangle of a Hermitian matrix that is read.
    pub enum Triangle {
        /// The lower one.
        Lower = "L",
        /// The upper one.
        Upper = "U",
    }
}

/// `a / divisors` off the diagonal, and zeros on it.
fn off_diagonal_quotient(a: &Tensor, divisors: &Tensor) -> Result<Tensor> {
    let diagonal = a
        .coordinates(a.rank() - 2)?
        .eq(a.coordinates(a.rank() - 1)?)?;
    a.masked_fill(&diagonal, 0)?
        .div(one_where(&diagonal, divisors)?)
}

/// The matrix of `values[j] - values[i]`.
fn gaps(values: &Tensor) -> Result<Tensor> {
    values.unsqueeze(-2)?.sub(values.unsqueeze(-1)?)
}

/// The factor, as a row, that makes each column's product with a fixed vector real and positive.
///
/// The primitives give a column an arbitrary sign or phase, and their rules ignore its change. With
/// this factor a column is a smooth function of the matrix, which has exactly that derivative. The
/// fixed vector has no symmetry, so that vectors such as `[1, -1]` are not orthogonal to it.
fn phases(columns: &Tensor) -> Result<Tensor> {
    let fixed = columns
        .coordinates(columns.rank() - 2)?
        .cast(columns.dtype().to_real())?
        .add(1)?
        .sin()?
        .add(2)?;
    let products = columns.mul(fixed)?.sum(-2, true)?;
    let products = one_where(&products.eq(0)?, &products)?;
    if products.dtype().is_complex() {
        products.conj()?.div(products.abs()?)
    } else {
        products.detach()?.sign()
    }
}

#[derive(Clone, Copy, Debug)]
struct Eigh;

impl MatrixFunction for Eigh {
    fn name(&self) -> &str {
        "linalg.eigh"
    }

    fn routine(&self) -> Routine {
        Routine::Eigh
    }

    fn parts(&self, size: Dim, _: Dim) -> Vec<Part> {
        vec![Part::Real(size.into()), Part::Like([size, size].into())]
    }

    fn jvp(&self, context: &Jvp<'_>) -> Result<Derivatives> {
        let (values, vectors) = (&context.outputs()[0], &context.outputs()[1]);
        let projected = hermitian_part(
            &adjoint(vectors)?
                .matmul(&context.tangent(0)?)?
                .matmul(vectors)?,
        )?;
        let turn = off_diagonal_quotient(&projected, &gaps(values)?)?;
        Ok([
            Some(projected.diagonal(0, -2, -1)?.real()?),
            Some(vectors.matmul(&turn)?),
        ]
        .into())
    }
}

#[derive(Clone, Copy, Debug)]
struct Svd {
    full: bool,
}

impl MatrixFunction for Svd {
    fn name(&self) -> &str {
        "linalg.svd"
    }

    fn routine(&self) -> Routine {
        Routine::Svd { full: self.full }
    }

    fn parts(&self, rows: Dim, columns: Dim) -> Vec<Part> {
        let rank = rows.min(columns);
        let (left, right) = if self.full {
            (rows, columns)
        } else {
            (rank, rank)
        };
        vec![
            Part::Like([rows, left].into()),
            Part::Real(rank.into()),
            Part::Like([right, columns].into()),
        ]
    }

    /// The Hermitian part of `Uᴴ dA V` turns `U` and `V` together, and the rest turns them apart.
    fn jvp(&self, context: &Jvp<'_>) -> Result<Derivatives> {
        let (da, whole_u, values) = (
            context.tangent(0)?,
            &context.outputs()[0],
            &context.outputs()[1],
        );
        let (whole_v, rank, row) = (
            adjoint(&context.outputs()[2])?,
            values.size(-1)?,
            values.unsqueeze(-2)?,
        );
        let (u, v) = (
            first_columns(whole_u, rank)?,
            first_columns(&whole_v, rank)?,
        );
        let projected = adjoint(&u)?.matmul(&da)?.matmul(&v)?;
        let hermitian = hermitian_part(&projected)?;
        let (skew, sums) = (projected.sub(&hermitian)?, row.add(values.unsqueeze(-1)?)?);
        let together = off_diagonal_quotient(&hermitian, &gaps(values)?)?;
        let apart = if da.dtype().is_complex() {
            skew.div(sums)?
        } else {
            off_diagonal_quotient(&skew, &sums)?
        };
        // A basis that is not square also moves out of its own span.
        let moved = |own: &Tensor, turn: Tensor, other: &Tensor, da: &Tensor| {
            let within = own.matmul(&turn)?;
            if own.size(-2)?.guard_eq(rank) {
                return Ok(within);
            }
            let image = da.matmul(other)?;
            within.add(
                image
                    .sub(own.matmul(&adjoint(own)?.matmul(&image)?)?)?
                    .div(&row)?,
            )
        };
        let du = completed_tangent(whole_u, moved(&u, together.add(&apart)?, &v, &da)?)?;
        let dv = completed_tangent(
            &whole_v,
            moved(&v, together.sub(&apart)?, &u, &adjoint(&da)?)?,
        )?;
        Ok([
            Some(du),
            Some(projected.diagonal(0, -2, -1)?.real()?),
            Some(adjoint(&dv)?),
        ]
        .into())
    }
}

/// `basis`, with its first columns multiplied by `phases`.
fn rephased(basis: &Tensor, phases: &Tensor) -> Result<Tensor> {
    basis.mul(phases.pad(
        [Dim::ZERO, basis.size(-1)? - phases.size(-1)?],
        crate::PadMode::Constant,
        1,
    )?)
}

operators! {
    namespace "linalg.";

    /// The ascending eigenvalues of a Hermitian matrix, and its eigenvectors as columns. It reads
    /// one triangle, and its derivatives are those among Hermitian matrices. At repeated values the
    /// vectors have no derivative.
    #[allow(non_snake_case)]
    fn eigh(input: &Tensor, UPLO: Triangle = "L") -> (Tensor, Tensor) [] {
        order(input)?;
        let a = widen(input)?;
        let [values, vectors] = Eigh.factors(&if UPLO == Triangle::Upper { adjoint(&a)? } else { a })?;
        Ok((values.cast(input.dtype().to_real())?, vectors.mul(phases(&vectors)?)?.cast(input.dtype())?))
    }

    /// `U`, the descending singular values `S`, and `Vᴴ`, with `input = U diag(S) Vᴴ`. With
    /// `full_matrices`, `U` and `Vᴴ` are square. At repeated values the vectors have no derivative.
    fn svd(input: &Tensor, full_matrices: bool = true) -> (Tensor, Tensor, Tensor) [] {
        split(input)?;
        let [u, values, vh] = Svd { full: full_matrices }.factors(&widen(input)?)?;
        let (phases, dtype) = (phases(&first_columns(&u, values.size(-1)?)?)?, input.dtype());
        let vh = adjoint(&rephased(&adjoint(&vh)?, &phases)?)?;
        Ok((rephased(&u, &phases)?.cast(dtype)?, values.cast(dtype.to_real())?, vh.cast(dtype)?))
    }
}
