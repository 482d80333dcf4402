//! The matrix exponential, by scaling and squaring a Taylor polynomial.

use faer::{Mat, MatRef};

use crate::matrix::{Field, by_rows, product};

/// The polynomial is evaluated at a matrix whose norm is at most this.
const RADIUS: f64 = 1.0;
/// Paterson and Stockmeyer's scheme takes the terms in groups of this many.
const GROUP: usize = 5;
/// The remainder of the series is about `1 / TERMS!`, and that of its `k`-th derivative
/// `1 / (TERMS - k)!`, which is below one rounding up to `k = 6`.
const TERMS: usize = 25;

fn taylor<T: Field>(a: Mat<T>) -> Mat<T> {
    let size = a.nrows();
    let mut powers = vec![Mat::identity(size, size), a];
    while powers.len() <= GROUP {
        powers.push(product(
            powers[powers.len() - 1].as_ref(),
            powers[1].as_ref(),
        ));
    }
    let factorial = |k: usize| (1..=k).map(|factor| factor as f64).product::<f64>();
    let mut sum = Mat::<T>::zeros(size, size);
    for k in (0..TERMS).rev() {
        let (power, divisor) = (&powers[k % GROUP], factorial(k));
        sum = Mat::from_fn(size, size, |i, j| sum[(i, j)] + power[(i, j)].over(divisor));
        if k > 0 && k % GROUP == 0 {
            sum = product(sum.as_ref(), powers[GROUP].as_ref());
        }
    }
    sum
}

/// Only the innermost diagonal block chooses the scaling, so a derivative is exactly linear in its
/// direction and as accurate for a large one as for a small one.
pub(crate) fn exp<T: Field>(a: MatRef<'_, T>, nesting: u32) -> Vec<T> {
    let (size, block) = (a.nrows(), a.nrows() >> nesting);
    let column_sum = |j| (0..block).map(|i| a[(i, j)].modulus()).sum::<f64>();
    let norm = (0..block).map(column_sum).fold(0.0, f64::max);
    if !norm.is_finite() {
        return vec![f64::NAN.into(); size * size];
    }
    let squarings = (norm / RADIUS).log2().ceil().max(0.0) as i32;
    let shrink = T::from(0.5f64.powi(squarings));
    let small = taylor(Mat::from_fn(size, size, |i, j| a[(i, j)] * shrink));
    by_rows(
        (0..squarings)
            .fold(small, |x, _| product(x.as_ref(), x.as_ref()))
            .as_ref(),
    )
}
