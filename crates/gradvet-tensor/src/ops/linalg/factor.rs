//! The Cholesky and QR factorisations.

use gradvet_numerics::Routine;

use super::matrix::{
    MatrixFunction, Part, adjoint, completed_tangent, first_columns, hermitian_part, identity,
    order, split, widen,
};
use super::systems::Solve;
use crate::ops::prelude::*;

choices! {
    /// The shapes of the factors that [`qr`] gives for `m` by `n` matrices, where `k = min(m, n)`.
    pub enum QrMode {
        /// `m` by `k`, and `k` by `n`.
        Reduced = "reduced",
        /// `m` by `m`, and `m` by `n`.
        Complete = "complete",
        /// An empty tensor, and `k` by `n`.
        R = "r",
    }
}

/// The lower triangle of `a`, with its diagonal halved.
fn lower_half(a: &Tensor) -> Result<Tensor> {
    a.tril(0)?.mul(identity(a)?.mul(-0.5)?.add(1)?)
}

#[derive(Clone, Copy, Debug)]
struct Cholesky;

impl MatrixFunction for Cholesky {
    fn name(&self) -> &str {
        "linalg.cholesky"
    }

    fn routine(&self) -> Routine {
        Routine::Cholesky
    }

    /// `L⁻¹ dA L⁻ᴴ` is the lower triangular `L⁻¹ dL` plus its adjoint.
    fn jvp(&self, context: &Jvp<'_>) -> Result<Derivatives> {
        let (l, da) = (&context.outputs()[0], hermitian_part(&context.tangent(0)?)?);
        let whitened = Solve::UPPER.right(&adjoint(l)?, &Solve::LOWER.left(l, &da)?)?;
        Ok(l.matmul(&lower_half(&whitened)?)?.into())
    }
}

#[derive(Clone, Copy, Debug)]
struct Qr {
    full: bool,
}

impl MatrixFunction for Qr {
    fn name(&self) -> &str {
        "linalg.qr"
    }

    fn routine(&self) -> Routine {
        Routine::Qr { full: self.full }
    }

    fn parts(&self, rows: Dim, columns: Dim) -> Vec<Part> {
        let width = if self.full { rows } else { rows.min(columns) };
        vec![
            Part::Like([rows, width].into()),
            Part::Like([width, columns].into()),
        ]
    }

    /// On the leading square, `Qᴴ dA R⁻¹` is the skew-Hermitian `Qᴴ dQ` plus `dR R⁻¹`, which is
    /// upper triangular with a real diagonal.
    fn jvp(&self, context: &Jvp<'_>) -> Result<Derivatives> {
        let (da, whole_q, whole_r) = (
            context.tangent(0)?,
            &context.outputs()[0],
            &context.outputs()[1],
        );
        let ((_, [rows, columns]), row_axis) = (split(&da)?, da.rank() - 2);
        let rank = rows.min(columns);
        let (q, r) = (
            first_columns(whole_q, rank)?,
            whole_r.narrowed(row_axis, 0, rank)?,
        );
        let divided = Solve::UPPER.right(&first_columns(&r, rank)?, &first_columns(&da, rank)?)?;
        let projected = adjoint(&q)?.matmul(&divided)?;
        let lower = lower_half(&projected)?;
        let turn = lower.sub(adjoint(&lower)?)?;
        let dq = divided.add(q.matmul(&turn.sub(projected)?)?)?;
        let dr = adjoint(&q)?.matmul(&da)?.sub(turn.matmul(&r)?)?.triu(0)?;
        let below = [
            Dim::ZERO,
            Dim::ZERO,
            Dim::ZERO,
            whole_r.shape()[row_axis] - rank,
        ];
        Ok([
            Some(completed_tangent(whole_q, dq)?),
            Some(dr.pad(below, crate::PadMode::Constant, None)?),
        ]
        .into())
    }
}

operators! {
    namespace "linalg.";

    /// The lower triangular `L` with `input = L Lᴴ`, or `Lᴴ` if `upper`. It reads only that triangle
    /// of `input`, and its derivatives are those among Hermitian matrices. A matrix that is not
    /// positive definite is an error.
    fn cholesky(input: &Tensor, upper: bool = false) -> Tensor [out] {
        order(input)?;
        input.widened(|a| if upper { adjoint(&Cholesky.of(&[&adjoint(a)?])?) } else { Cholesky.of(&[a]) })
    }

    /// `Q` with orthonormal columns and upper triangular `R`, whose product is `input`. The diagonal
    /// of `R` is real and not negative, which makes them unique and smooth at full rank.
    fn qr(input: &Tensor, mode: QrMode = "reduced") -> (Tensor, Tensor) [] {
        split(input)?;
        let [q, r] = Qr { full: mode == QrMode::Complete }.factors(&widen(input)?)?;
        let q = if mode == QrMode::R { q.new_zeros(&[Dim::ZERO])? } else { q };
        Ok((q.cast(input.dtype())?, r.cast(input.dtype())?))
    }
}
