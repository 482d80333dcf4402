//! Linear systems and inverses.

use gradvet_numerics::Routine;

use super::matrix::{MatrixFunction, adjoint, identity, order, split};
use crate::ops::prelude::*;
use crate::types::shape::{broadcast, same};

/// `A⁻¹ B`.
#[derive(Clone, Copy, Debug)]
pub(super) enum Solve {
    /// A singular matrix is an error if `strict`.
    General { strict: bool },
    /// Only one triangle counts, and not its diagonal if `unit`.
    Triangular { upper: bool, unit: bool },
}

impl Solve {
    pub(super) const LOWER: Self = Self::Triangular {
        upper: false,
        unit: false,
    };
    pub(super) const UPPER: Self = Self::Triangular {
        upper: true,
        unit: false,
    };

    fn transposed(self) -> Self {
        match self {
            Self::Triangular { upper, unit } => Self::Triangular {
                upper: !upper,
                unit,
            },
            general => general,
        }
    }

    /// The entries of `a` that the solver reads, and zeros elsewhere.
    fn entries_read(self, a: &Tensor) -> Result<Tensor> {
        match self {
            Self::General { .. } => Ok(a.clone()),
            Self::Triangular { upper: true, unit } => a.triu(unit.into()),
            Self::Triangular { upper: false, unit } => a.tril(-i64::from(unit)),
        }
    }

    /// `A⁻¹ B`, with the batches broadcast. A single matrix is factored once for all of `B`.
    pub(super) fn left(self, a: &Tensor, b: &Tensor) -> Result<Tensor> {
        let ((own, square), (other, sides)) = (split(a)?, split(b)?);
        if own.is_empty() && !other.is_empty() {
            let columns = b.movedim(-2, 0)?;
            return self
                .of(&[a, &columns.flatten(1, -1)?])?
                .reshaped(columns.shape())?
                .movedim(0, -2);
        }
        let batch = broadcast(own, other)?;
        self.of(&[
            &a.expanded(&Shape::join(&[&batch, &square]))?,
            &b.expanded(&Shape::join(&[&batch, &sides]))?,
        ])
    }

    /// `B A⁻¹`.
    pub(super) fn right(self, a: &Tensor, b: &Tensor) -> Result<Tensor> {
        self.transposed()
            .left(&a.transpose(-1, -2)?, &b.transpose(-1, -2)?)?
            .transpose(-1, -2)
    }

    /// [`left`](Self::left) or [`right`](Self::right), for a caller's arguments.
    fn checked(self, a: &Tensor, b: &Tensor, left: bool) -> Result<Tensor> {
        check_sides(a, b, order(a)?, left)?;
        b.widened(|b| (if left { Self::left } else { Self::right })(self, &a.cast(b.dtype())?, b))
    }
}

/// Checks that `b` has the dtype of `a`, and `size` rows, or columns if not `left`.
pub(super) fn check_sides(a: &Tensor, b: &Tensor, size: Dim, left: bool) -> Result<()> {
    ensure!(
        a.dtype() == b.dtype(),
        DType,
        "expected tensors of one dtype, got {} and {}",
        a.dtype(),
        b.dtype()
    );
    let fits = split(b)?.1[usize::from(!left)].guard_eq(size);
    ensure!(
        fits,
        Shape,
        "a right-hand side of shape {:?} does not suit a matrix of shape {:?}",
        b.shape(),
        a.shape()
    );
    Ok(())
}

/// Runs `solver` on `b` as a matrix. As in PyTorch, `b` holds vectors if it is one, or if it has
/// the shape of `a` without its last dimension.
pub(super) fn on_sides(
    a: &Tensor,
    b: &Tensor,
    left: bool,
    solver: &dyn Fn(&Tensor) -> Result<Tensor>,
) -> Result<Tensor> {
    split(a)?;
    if b.rank() != 1 && !same(b.shape(), &a.shape()[..a.rank() - 1]) {
        return solver(b);
    }
    let dim = if left { -1 } else { -2 };
    solver(&b.unsqueeze(dim)?)?.squeeze(dim)
}

impl MatrixFunction for Solve {
    fn name(&self) -> &str {
        match self {
            Self::General { .. } => "linalg.solve",
            Self::Triangular { .. } => "linalg.solve_triangular",
        }
    }

    fn routine(&self) -> Routine {
        match *self {
            Self::General { strict } => Routine::Solve { strict },
            Self::Triangular { upper, unit } => Routine::SolveTriangular { upper, unit },
        }
    }

    /// `dX = A⁻¹ (dB - dA X)`.
    fn jvp(&self, context: &Jvp<'_>) -> Result<Derivatives> {
        let mut sides = context.tangent(1)?;
        if let Some(da) = context.given(0) {
            sides = sides.sub(self.entries_read(da)?.matmul(&context.outputs()[0])?)?;
        }
        Ok(self.of(&[context.inputs()[0], &sides])?.into())
    }

    fn vjp(&self, context: &Vjp<'_>) -> Result<Derivatives> {
        let of_sides = self
            .transposed()
            .of(&[&adjoint(context.inputs()[0])?, &context.cotangent(0)?])?;
        context.each(|input| match input {
            0 => self.entries_read(&of_sides.matmul(&adjoint(&context.outputs()[0])?)?.neg()?),
            _ => Ok(of_sides.clone()),
        })
    }

    fn batch(&self, context: &Batch<'_>) -> Result<Outputs> {
        Ok(self.left(context.inputs()[0], context.inputs()[1])?.into())
    }
}

impl Tensor {
    /// [`inv()`] of this tensor.
    pub fn inverse(&self) -> Result<Self> {
        inv(self)
    }
}

operators! {
    namespace "linalg.";

    /// `X` with `input · X = other`, or `X · input = other` if not `left`. `other` holds matrices or
    /// vectors. A singular matrix is an error.
    fn solve(input: &Tensor, other: &Tensor, left: bool = true) -> Tensor [out] {
        on_sides(input, other, left, &|sides| Solve::General { strict: true }.checked(input, sides, left))
    }

    /// [`solve`] with one triangle of `input`. With `unitriangular`, its diagonal counts as ones.
    fn solve_triangular(
        input: &Tensor, other: &Tensor, upper: bool, left: bool = true, unitriangular: bool = false
    ) -> Tensor [out] {
        Solve::Triangular { upper, unit: unitriangular }.checked(input, other, left)
    }

    /// The inverse. A singular matrix is an error.
    fn inv(input: &Tensor) -> Tensor [method, out] {
        input.widened(|a| Solve::General { strict: true }.left(a, &identity(a)?))
    }
}
