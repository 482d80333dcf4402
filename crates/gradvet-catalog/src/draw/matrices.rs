//! Batches of structured matrices, built from their factors so that they are well conditioned.

use super::{Draw, values::array};
use gradvet_check::{Array, Input, Structure};
use num_complex::Complex64;

/// Singular values and eigenvalues are about this far apart, so their vectors are well defined.
const GAP: f64 = 0.7;

impl Draw {
    /// Matrices of full rank, with distinct singular values between 1 and about their size.
    pub fn well_conditioned(&mut self, batch: &[usize], rows: usize, columns: usize) -> Input {
        self.matrices(batch, [rows, columns], Structure::Scalable, |draw| {
            let (left, right) = (draw.orthonormal(rows), draw.orthonormal(columns));
            let spectrum = draw.spectrum(rows.min(columns), 1.0);
            compose(&left, &spectrum, &right)
        })
    }

    /// Symmetric or Hermitian matrices with distinct positive eigenvalues.
    pub fn positive_definite(&mut self, batch: &[usize], size: usize) -> Input {
        self.with_eigenvalues(batch, size, |_| 1.0)
    }

    /// Symmetric or Hermitian matrices with distinct eigenvalues of both signs, none near zero.
    pub fn hermitian(&mut self, batch: &[usize], size: usize) -> Input {
        self.with_eigenvalues(batch, size, |at| if at % 2 == 0 { 1.0 } else { -1.0 })
    }

    /// Triangular matrices with a real, positive and dominant diagonal, as Cholesky factors have.
    pub fn triangular(&mut self, batch: &[usize], size: usize, upper: bool) -> Input {
        let structure = if upper {
            Structure::Upper
        } else {
            Structure::Lower
        };
        self.matrices(batch, [size, size], structure, |draw| {
            let entry = |at: usize| match (at / size, at % size) {
                (row, column) if row == column => draw.uniform(1.0, 2.0).into(),
                (row, column) if (row < column) == upper => 0.7 * draw.entry(),
                _ => Complex64::ZERO,
            };
            (0..size * size).map(entry).collect()
        })
    }

    fn with_eigenvalues(&mut self, batch: &[usize], size: usize, sign: fn(usize) -> f64) -> Input {
        self.matrices(batch, [size, size], Structure::Hermitian, |draw| {
            let vectors = draw.orthonormal(size);
            let magnitudes = draw.spectrum(size, 1.0).into_iter().enumerate();
            let spectrum: Vec<_> = magnitudes.map(|(at, value)| value * sign(at)).collect();
            let matrix = compose(&vectors, &spectrum, &vectors);
            // Rounding leaves the product Hermitian only nearly.
            let mirrored = |at: usize| matrix[at % size * size + at / size].conj();
            (0..size * size)
                .map(|at| (matrix[at] + mirrored(at)) / 2.0)
                .collect()
        })
    }

    fn matrices(
        &mut self,
        batch: &[usize],
        size: [usize; 2],
        structure: Structure,
        mut matrix: impl FnMut(&mut Self) -> Vec<Complex64>,
    ) -> Input {
        let shape = [batch, &size].concat();
        if self.rng.is_none() {
            return Input::new("", Array::zeros(self.dtype, &shape));
        }
        let parts = 1 + usize::from(self.dtype.is_complex());
        let entries = (0..batch.iter().product()).flat_map(|_: usize| matrix(self));
        let values = entries
            .flat_map(|z| [z.re, z.im].into_iter().take(parts))
            .collect();
        Input::new("", array(self.dtype, &shape, values)).structured(structure)
    }

    fn spectrum(&mut self, count: usize, least: f64) -> Vec<f64> {
        (0..count)
            .map(|at| least + GAP * (at as f64 + self.uniform(0.0, 0.3)))
            .collect()
    }

    fn entry(&mut self) -> Complex64 {
        let imaginary = if self.dtype.is_complex() {
            self.uniform(-1.0, 1.0)
        } else {
            0.0
        };
        Complex64::new(self.uniform(-1.0, 1.0), imaginary)
    }

    /// A random orthonormal basis, by Gram–Schmidt.
    fn orthonormal(&mut self, size: usize) -> Vec<Vec<Complex64>> {
        let mut basis: Vec<Vec<Complex64>> = Vec::new();
        while basis.len() < size {
            let mut vector: Vec<_> = (0..size).map(|_| self.entry()).collect();
            for known in &basis {
                let overlap: Complex64 = known.iter().zip(&vector).map(|(k, v)| k.conj() * v).sum();
                vector
                    .iter_mut()
                    .zip(known)
                    .for_each(|(v, k)| *v -= overlap * k);
            }
            let length = vector.iter().map(Complex64::norm_sqr).sum::<f64>().sqrt();
            // A short remainder is mostly rounding error.
            if length > 0.1 {
                basis.push(vector.iter().map(|v| v / length).collect());
            }
        }
        basis
    }
}

/// `Σₖ spectrum[k] · left[k] · right[k]ᴴ`, in row-major order.
fn compose(left: &[Vec<Complex64>], spectrum: &[f64], right: &[Vec<Complex64>]) -> Vec<Complex64> {
    let entry = |at: usize| {
        let (row, column) = (at / right.len(), at % right.len());
        let terms = spectrum.iter().zip(left).zip(right);
        terms
            .map(|((value, u), v)| value * u[row] * v[column].conj())
            .sum()
    };
    (0..left.len() * right.len()).map(entry).collect()
}
