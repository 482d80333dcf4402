//! Solving with a Cholesky factor.

use super::matrix::{adjoint, identity, order};
use super::systems::{Solve, check_sides};
use crate::ops::prelude::*;

operators! {
    /// `A⁻¹ · input`, where `input2` is the lower or the `upper` Cholesky factor of `A`.
    fn cholesky_solve(input: &Tensor, input2: &Tensor, upper: bool = false) -> Tensor [method, out] {
        check_sides(input2, input, order(input2)?, true)?;
        input.widened(|sides| {
            let factor = input2.cast(sides.dtype())?;
            let lower = if upper { adjoint(&factor)? } else { factor };
            Solve::UPPER.left(&adjoint(&lower)?, &Solve::LOWER.left(&lower, sides)?)
        })
    }

    /// `A⁻¹`, where `input` is the lower or the `upper` Cholesky factor of `A`.
    fn cholesky_inverse(input: &Tensor, upper: bool = false) -> Tensor [method, out] {
        cholesky_solve(&identity(input)?, input, upper)
    }
}
