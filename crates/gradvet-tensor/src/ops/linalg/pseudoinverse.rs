//! The pseudoinverse and least squares.

use gradvet_numerics::Routine;

use super::matrix::{MatrixFunction, Part, adjoint, hermitian_part, order, split};
use super::systems::{check_sides, on_sides};
use crate::ops::prelude::*;

#[derive(Clone, Copy, Debug)]
struct Pinv(Routine);

/// Golub and Pereyra's derivative at constant rank, which is right at repeated singular values. No
/// product in it is larger than `A` if that is tall.
fn derivative(a: &Tensor, inverse: &Tensor, da: &Tensor) -> Result<Tensor> {
    let (relative, da_adjoint) = (inverse.matmul(da)?, adjoint(da)?);
    let off_range = da_adjoint.sub(da_adjoint.matmul(a)?.matmul(inverse)?)?;
    let range_term = inverse.matmul(&adjoint(inverse)?)?.matmul(&off_range)?;
    let turned = adjoint(&relative)?.matmul(inverse)?;
    let kernel_term = turned.sub(inverse.matmul(a)?.matmul(&turned)?)?;
    range_term.add(kernel_term)?.sub(relative.matmul(inverse)?)
}

impl MatrixFunction for Pinv {
    fn name(&self) -> &str {
        "linalg.pinv"
    }

    fn routine(&self) -> Routine {
        self.0
    }

    fn parts(&self, rows: Dim, columns: Dim) -> Vec<Part> {
        vec![Part::Like([columns, rows].into())]
    }

    fn jvp(&self, context: &Jvp<'_>) -> Result<Derivatives> {
        let (a, inverse) = (context.inputs()[0], &context.outputs()[0]);
        context.sum(|_, da| match split(a)?.1.map(Dim::known) {
            [Some(rows), Some(columns)] if rows < columns => adjoint(&derivative(
                &adjoint(a)?,
                &adjoint(inverse)?,
                &adjoint(da)?,
            )?),
            _ => derivative(a, inverse, da),
        })
    }
}

/// The Hermitian matrix with the lower triangle of `a`.
fn from_lower(a: &Tensor) -> Result<Tensor> {
    order(a)?;
    hermitian_part(&a.tril(0)?.add(a.tril(-1)?)?)
}

impl Tensor {
    /// [`pinv()`] of this tensor, with the default cutoff.
    pub fn pinverse(&self) -> Result<Self> {
        pinv(self, None, None, false)
    }
}

operators! {
    namespace "linalg.";

    /// The Moore-Penrose inverse. Singular values up to `atol`, or `rtol` times the largest, count
    /// as zero; by default `rtol` is the precision times the larger size. Derivatives hold the rank
    /// constant. With `hermitian`, only the lower triangle is read.
    fn pinv(
        input: &Tensor, atol as Option<f64> = None, rtol as Option<f64> = None, hermitian: bool = false
    ) -> Tensor [method, out] {
        split(input)?;
        let epsilon = if input.dtype().to_real() == DType::F64 { f64::EPSILON } else { f32::EPSILON.into() };
        let atol = atol.unwrap_or(0.0);
        let pinv = Pinv(Routine::Pinv { atol, rtol: rtol.or((atol > 0.0).then_some(0.0)), epsilon });
        input.widened(|a| pinv.of(&[&if hermitian { from_lower(a)? } else { a.clone() }]))
    }

    /// The `X` of least norm among those that minimise `|input · X - other|`. `rcond` is the `rtol`
    /// of [`pinv`].
    fn lstsq(input: &Tensor, other: &Tensor, rcond as Option<f64> = None) -> Tensor [] {
        on_sides(input, other, true, &|sides| {
            check_sides(input, sides, input.size(-2)?, true)?;
            sides.widened(|sides| pinv(&input.cast(sides.dtype())?, None, rcond, false)?.matmul(sides))
        })
    }
}
