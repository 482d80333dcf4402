//! The matrix exponential.

use gradvet_numerics::Routine;

use super::matrix::{MatrixFunction, adjoint, order};
use crate::cat;
use crate::ops::prelude::*;

/// `exp A`, inside this many derivatives.
#[derive(Clone, Copy, Debug)]
struct Exp {
    nesting: u32,
}

impl Exp {
    /// The derivative at `A` along `E` is the upper right block of `exp [[A, E], [0, A]]`.
    fn derivative(self, a: &Tensor, e: Tensor) -> Result<Derivatives> {
        let size = order(a)?;
        let rows = [
            cat(&[a.clone(), e], -1)?,
            cat(&[a.new_zeros(a.shape())?, a.clone()], -1)?,
        ];
        let blocks = Self {
            nesting: self.nesting + 1,
        }
        .of(&[&cat(&rows, -2)?])?;
        Ok(blocks.narrow(-2, 0, size)?.narrow(-1, size, size)?.into())
    }
}

impl MatrixFunction for Exp {
    fn name(&self) -> &str {
        "matrix_exp"
    }

    fn routine(&self) -> Routine {
        Routine::Exp {
            nesting: self.nesting,
        }
    }

    fn jvp(&self, context: &Jvp<'_>) -> Result<Derivatives> {
        self.derivative(context.inputs()[0], context.tangent(0)?)
    }

    fn vjp(&self, context: &Vjp<'_>) -> Result<Derivatives> {
        self.derivative(&adjoint(context.inputs()[0])?, context.cotangent(0)?)
    }
}

operators! {
    /// The exponential of each square matrix: `Σ Aᵏ / k!`.
    fn matrix_exp(input: &Tensor) -> Tensor [method] {
        order(input)?;
        input.widened(|a| Exp { nesting: 0 }.of(&[a]))
    }
}
