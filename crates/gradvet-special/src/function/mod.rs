//! The special functions in `f64`.

mod bessel;
mod digamma;
mod elementary;
mod erf;
mod erfinv;
pub mod hurwitz;
pub mod incomplete_gamma;
mod lgamma;
mod polygamma;

pub use bessel::{I0, I0e, I1, I1e};
pub use digamma::{Digamma, ln_minus_digamma};
pub use elementary::{Entr, Expit, Logit, Sinc, xlog1py};
pub use erf::{Erf, Erfc, Erfcx, LogNdtr, Ndtr};
pub use erfinv::{Erfinv, Ndtri};
pub use hurwitz::zeta;
pub use incomplete_gamma::{igamma, igammac};
pub use lgamma::{Lgamma, mvlgamma};
pub use polygamma::{Polygamma, Trigamma};

/// Where the asymptotic series of ln Γ and digamma reach `f64` precision in 8 terms.
pub const ASYMPTOTIC: f64 = 10.0;

/// Where they reach double-double precision in 16 terms.
const ASYMPTOTIC_DOUBLE: f64 = 20.0;

/// Whether `x` is a pole of Γ. −∞ counts as one.
fn is_pole(x: f64) -> bool {
    x <= 0.0 && x == x.floor()
}
