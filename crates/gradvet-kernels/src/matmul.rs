//! Matrix products of strided operands, through faer.

use faer::{Accum, MatMut, MatRef, Par};
use num_complex::Complex64;

use crate::dispatch::vectorised;

/// A product is worth the thread pool from this many multiplications.
const MIN_PARALLEL_WORK: usize = 1 << 22;

/// A strided matrix in a slice.
#[derive(Clone, Copy, Debug)]
pub struct Matrix<'a, T> {
    /// The buffer.
    pub data: &'a [T],
    /// The position of the first entry.
    pub offset: usize,
    /// The numbers of rows and columns.
    pub sizes: [usize; 2],
    /// The steps to the next row and the next column.
    pub strides: [isize; 2],
}

impl<'a, T: Copy> Matrix<'a, T> {
    fn at(&self, row: usize, column: usize) -> T {
        let step = row as isize * self.strides[0] + column as isize * self.strides[1];
        self.data[self.offset.wrapping_add_signed(step)]
    }

    /// Panics unless the matrix has entries and all lie in the buffer.
    fn to_faer(self) -> MatRef<'a, T> {
        let ([rows, columns], [down, right]) = (self.sizes, self.strides);
        for row in [0, rows - 1] {
            for column in [0, columns - 1] {
                self.at(row, column);
            }
        }
        // SAFETY: the four corners were just read from `data`, and every entry lies between them.
        unsafe {
            MatRef::from_raw_parts(
                self.data.as_ptr().add(self.offset),
                rows,
                columns,
                down,
                right,
            )
        }
    }
}

/// An element type with a matrix product.
pub trait Product: Sized {
    /// Writes `left · right` to `out` by rows. No size may be 0.
    fn matmul(left: Matrix<'_, Self>, right: Matrix<'_, Self>, out: &mut [Self]);
}

macro_rules! faer_product {
    ($($element:ty: $one:expr),*) => {$(
        impl Product for $element {
            fn matmul(left: Matrix<'_, Self>, right: Matrix<'_, Self>, out: &mut [Self]) {
                if left.sizes[1] == 1 && right.strides[1] == 1 {
                    vectorised! {
                        fn outer(left: Matrix<'_, $element>, row: &[$element], out: &mut [$element]) {
                            for (index, out) in out.chunks_exact_mut(row.len()).enumerate() {
                                let factor = left.at(index, 0);
                                out.iter_mut().zip(row).for_each(|(out, &x)| *out = factor * x);
                            }
                        }
                    }
                    return outer(left, &right.data[right.offset..][..right.sizes[1]], out);
                }
                let large = out.len().saturating_mul(left.sizes[1]) >= MIN_PARALLEL_WORK;
                let threads = if large && crate::parallel::available() { Par::rayon(0) } else { Par::Seq };
                let out = MatMut::from_row_major_slice_mut(out, left.sizes[0], right.sizes[1]);
                let (left, right) = (left.to_faer(), right.to_faer());
                faer::linalg::matmul::matmul(out, Accum::Replace, left, right, $one, threads);
            }
        }
    )*};
}
faer_product!(f32: 1.0, f64: 1.0, Complex64: Complex64::ONE);

impl Product for i64 {
    fn matmul(left: Matrix<'_, Self>, right: Matrix<'_, Self>, out: &mut [Self]) {
        for (row, out) in out.chunks_exact_mut(right.sizes[1]).enumerate() {
            for (column, out) in out.iter_mut().enumerate() {
                *out = (0..left.sizes[1])
                    .map(|k| left.at(row, k).wrapping_mul(right.at(k, column)))
                    .fold(0, i64::wrapping_add);
            }
        }
    }
}
