//! Matrices in slices, and the few operations on them that every routine shares.

use faer::dyn_stack::{MemBuffer, MemStack, StackReq};
use faer::traits::ComplexField;
use faer::{Accum, Mat, MatRef, Par};
use num_complex::ComplexFloat;
use num_traits::NumAssign;

/// `f64` or `Complex64`.
pub(crate) trait Field:
    ComplexField<Real = f64> + Copy + NumAssign + std::ops::Neg<Output = Self> + From<f64>
{
    fn modulus(self) -> f64;
    fn conjugate(self) -> Self;
    /// Divides each part, which cannot overflow as a complex division can.
    fn over(self, divisor: f64) -> Self;

    /// `self / |self|`, and 1 at zero.
    fn phase(self) -> Self {
        if self.is_zero() {
            Self::one()
        } else {
            self.over(self.modulus())
        }
    }
}

macro_rules! fields {
    ($($type:ty),*) => {$(
        impl Field for $type {
            fn modulus(self) -> f64 {
                ComplexFloat::abs(self)
            }

            fn conjugate(self) -> Self {
                ComplexFloat::conj(self)
            }

            fn over(self, divisor: f64) -> Self {
                self / divisor
            }
        }
    )*};
}
fields!(f64, num_complex::Complex64);

/// A matrix stored by rows.
#[derive(Clone, Copy, Debug)]
pub struct Matrix<'a, T> {
    /// The entries.
    pub entries: &'a [T],
    /// The numbers of rows and columns.
    pub sizes: [usize; 2],
}

impl<'a, T> Matrix<'a, T> {
    pub(crate) fn view(&self) -> MatRef<'a, T> {
        MatRef::from_row_major_slice(self.entries, self.sizes[0], self.sizes[1])
    }
}

/// The entries `entry(row, column)` of a matrix, by rows.
pub(crate) fn tabulate<T>(
    (rows, columns): (usize, usize),
    entry: impl Fn(usize, usize) -> T,
) -> Vec<T> {
    (0..rows * columns)
        .map(|at| entry(at / columns, at % columns))
        .collect()
}

pub(crate) fn by_rows<T: Field>(a: MatRef<'_, T>) -> Vec<T> {
    tabulate(a.shape(), |i, j| a[(i, j)])
}

pub(crate) fn product<T: Field>(a: MatRef<'_, T>, b: MatRef<'_, T>) -> Mat<T> {
    let mut out = Mat::zeros(a.nrows(), b.ncols());
    faer::linalg::matmul::matmul(out.as_mut(), Accum::Replace, a, b, T::one(), Par::Seq);
    out
}

/// Runs `routine` with the scratch space that it asks for.
pub(crate) fn with_scratch<R>(space: StackReq, routine: impl FnOnce(&mut MemStack) -> R) -> R {
    routine(MemStack::new(&mut MemBuffer::new(space)))
}

/// The power of two at or just below a positive number, or 1 for anything else.
pub(crate) fn binade(value: f64) -> f64 {
    const EXPONENT: u64 = f64::INFINITY.to_bits();
    match value > 0.0 && value.is_finite() {
        true => f64::from_bits(value.to_bits() & EXPONENT).max(f64::MIN_POSITIVE),
        false => 1.0,
    }
}

/// `a` divided by a power of two that brings its largest entry near 1, and that power. Squares of
/// entries then neither overflow nor vanish.
pub(crate) fn balanced<T: Field>(a: MatRef<'_, T>) -> (Mat<T>, f64) {
    let scale = binade(
        by_rows(a)
            .iter()
            .map(|entry| entry.modulus())
            .fold(0.0, f64::max),
    );
    (
        Mat::from_fn(a.nrows(), a.ncols(), |i, j| a[(i, j)].over(scale)),
        scale,
    )
}
