//! The dense linear algebra and Fourier transforms of `gradvet-tensor`, on plain slices in double
//! precision. They live apart so that faer and rustfft are instantiated once. This crate is
//! internal and makes no promise of stability.

#![doc(hidden)]

mod determinant;
mod exponential;
mod factor;
pub mod fourier;
mod matrix;
mod solve;

use matrix::Field;
pub use matrix::Matrix;
use num_complex::Complex64;

/// A function of matrices.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Routine {
    /// `A, B → A⁻¹ B`. A singular `A` is a failure if `strict`, and gives non-finite entries if not.
    Solve {
        /// Whether to refuse a singular matrix.
        strict: bool,
    },
    /// `A, B → A⁻¹ B`, reading one triangle of `A`.
    SolveTriangular {
        /// Whether that triangle is the upper one.
        upper: bool,
        /// Whether the diagonal is taken to be ones.
        unit: bool,
    },
    /// `A → L` with `A = L Lᴴ`, reading the lower triangle.
    Cholesky,
    /// `A → det A`.
    Det,
    /// `A → det A / |det A|, ln |det A|`.
    Slogdet,
    /// `A, E₁ … Eₖ →` the derivative of the cofactor matrix of `A` along each `Eᵢ` in turn.
    Cofactors,
    /// `A → Q, R`, with the diagonal of `R` real and not negative.
    Qr {
        /// Whether `Q` is square.
        full: bool,
    },
    /// `A → U, S, Vᴴ`, with `S` descending.
    Svd {
        /// Whether `U` and `Vᴴ` are square.
        full: bool,
    },
    /// `A → Λ, V`, with `Λ` ascending, reading the lower triangle.
    Eigh,
    /// `A → A⁺`. Singular values up to `max(atol, rtol · σ₁)` count as zero.
    Pinv {
        /// The absolute cutoff.
        atol: f64,
        /// The cutoff relative to the largest singular value.
        rtol: Option<f64>,
        /// The default `rtol` is this times the larger size.
        epsilon: f64,
    },
    /// `A → exp A`.
    Exp {
        /// How many times a matrix `X` was replaced by `[[X, E], [0, X]]` to give `A`.
        nesting: u32,
    },
}

/// Why a routine has no result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    /// A pivot was zero.
    #[error("is singular")]
    Singular,
    /// The leading minor of this order is not positive.
    #[error("is not positive definite: its leading minor of order {0} is not positive")]
    NotPositiveDefinite(usize),
    /// An entry is infinite or NaN.
    #[error("has entries that are not finite")]
    NotFinite,
    /// An iteration did not converge.
    #[error("is one for which the iteration does not converge")]
    NoConvergence,
}

/// The results of a routine, each by rows.
pub type Results<T> = Result<Vec<Vec<T>>, Failure>;

impl Routine {
    /// Runs on real matrices. Panics if their number or sizes do not suit the routine.
    pub fn real(self, inputs: &[Matrix<'_, f64>]) -> Results<f64> {
        self.run(inputs)
    }

    /// Runs on complex matrices. Results that are real, such as eigenvalues, have a zero imaginary part.
    pub fn complex(self, inputs: &[Matrix<'_, Complex64>]) -> Results<Complex64> {
        self.run(inputs)
    }

    fn run<T: Field>(self, inputs: &[Matrix<'_, T>]) -> Results<T> {
        let a = inputs[0].view();
        Ok(match self {
            Self::Solve { strict } => vec![solve::general(a, inputs[1].view(), strict)?],
            Self::SolveTriangular { upper, unit } => {
                vec![solve::triangular(a, inputs[1].view(), upper, unit)]
            }
            Self::Cholesky => vec![factor::cholesky(a)?],
            Self::Det => vec![vec![determinant::det(a)]],
            Self::Slogdet => determinant::slogdet(a).map(|part| vec![part]).into(),
            Self::Cofactors => vec![determinant::cofactors(a, &inputs[1..])],
            Self::Qr { full } => factor::qr(a, full).into(),
            Self::Svd { full } => factor::svd(a, full)?.into(),
            Self::Eigh => factor::eigh(a)?.into(),
            Self::Pinv {
                atol,
                rtol,
                epsilon,
            } => {
                let rtol = rtol.unwrap_or(epsilon * a.nrows().max(a.ncols()) as f64);
                vec![factor::pinv(a, atol, rtol)?]
            }
            Self::Exp { nesting } => vec![exponential::exp(a, nesting)],
        })
    }
}
