//! Linear algebra, as in `torch.linalg`.
//!
//! A matrix is the last two dimensions of a real or complex tensor, and those before them are a
//! batch. Factorisations are computed in double precision and rounded to the tensor's dtype.

pub(crate) mod determinant;
pub(crate) mod distance;
pub(crate) mod exponential;
pub(crate) mod factor;
pub(crate) mod from_cholesky;
mod matrix;
pub(crate) mod pseudoinverse;
pub(crate) mod spectral;
pub(crate) mod systems;
pub(crate) mod vectors;

pub use determinant::{det, slogdet, slogdet_out};
pub use exponential::matrix_exp;
pub use factor::{QrMode, cholesky, cholesky_out, qr};
pub use pseudoinverse::{lstsq, pinv, pinv_out};
pub use spectral::{Triangle, eigh, svd};
pub use systems::{inv, inv_out, solve, solve_out, solve_triangular, solve_triangular_out};
pub use vectors::{cross, cross_out, vector_norm, vector_norm_out};

pub use super::product::matrix::{matmul, matmul_out};

/// The names that cross this namespace's border, as `(alias, canonical name)`.
pub(super) const ALIASES: &[(&str, &str)] = &[
    ("cross", "linalg.cross"),
    ("det", "linalg.det"),
    ("inverse", "linalg.inv"),
    ("linalg.matmul", "matmul"),
    ("linalg.matrix_exp", "matrix_exp"),
    ("pinverse", "linalg.pinv"),
    ("slogdet", "linalg.slogdet"),
];
