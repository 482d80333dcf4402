//! The arithmetic that the special functions are built from.

pub mod double;
mod exp_log;
mod jet;
mod kernel;
mod polynomial;
mod trig;

pub use exp_log::{exp, exp_square, ln, ln_1p};
pub use jet::Jet;
pub use kernel::{Kernel, at_most, select, with_simd};
pub use polynomial::{Rational, horner, horner_in_two};
pub use trig::{nearest_offset, sin_cos_pi};

/// A term this much smaller than a sum no longer changes it.
pub const NEGLIGIBLE: f64 = f64::EPSILON / 16.0;

/// Whether `result` is so much smaller than a `term` of it that `f64` is not precise enough.
///
/// The terms are good to about 1e-15, so a factor of 4 stays well inside the bound of 1e-14.
pub fn cancelled(result: f64, term: f64) -> bool {
    4.0 * result.abs() < term.abs()
}
