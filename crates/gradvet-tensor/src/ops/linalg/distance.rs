//! Distances between points.

use super::matrix::{split, widen};
use super::vector_norm;
use crate::ops::prelude::*;

operators! {
    /// The `p`-norm of the difference between each row of `x1` and each row of `x2`. It subtracts
    /// every pair, so it stays accurate for close points. At a distance of zero, so is the gradient.
    fn cdist(x1: &Tensor, x2: &Tensor, p: f64 = 2.0) -> Tensor [] {
        ensure!(p >= 0.0, Argument, "p cannot be negative, got {p}");
        ensure!(x1.dtype() == x2.dtype(), DType, "expected tensors of one dtype, got {} and {}", x1.dtype(), x2.dtype());
        let fits = split(x1)?.1[1].guard_eq(split(x2)?.1[1]);
        ensure!(fits, Shape, "the rows of shapes {:?} and {:?} differ in length", x1.shape(), x2.shape());
        x1.float_widened(|x1| vector_norm(&x1.unsqueeze(-2)?.sub(widen(x2)?.unsqueeze(-3)?)?, p, -1, false))
    }
}
