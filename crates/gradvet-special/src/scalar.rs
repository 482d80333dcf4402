//! The public functions on scalars.

use crate::function::{self, Polygamma};
use crate::numeric::Kernel;
use crate::{Error, Float};

/// Calls `$define!` with the documentation, name and implementation of each function of one argument.
macro_rules! for_unary_functions {
    ($define:ident) => {
        $define! {
            /// The error function, 2/√π ∫₀ˣ exp(−t²) dt.
            erf => Erf,
            /// The complementary error function, 1 − erf(x).
            erfc => Erfc,
            /// The scaled complementary error function, exp(x²) erfc(x).
            erfcx => Erfcx,
            /// The inverse of the error function, on [−1, 1].
            erfinv => Erfinv,
            /// The standard normal distribution function, Φ(x).
            ndtr => Ndtr,
            /// The inverse of Φ, on [0, 1].
            ndtri => Ndtri,
            /// ln Φ(x).
            log_ndtr => LogNdtr,
            /// ln |Γ(x)|. It is +∞ at the poles 0, −1, −2, …
            lgamma => Lgamma,
            /// ψ(x), the derivative of ln Γ. It is ∓∞ at ±0 and NaN at the negative integers.
            digamma => Digamma,
            /// ψ₁(x), the derivative of digamma. It is +∞ at the poles 0, −1, −2, …
            trigamma => Trigamma,
            /// I₀(x), the modified Bessel function of the first kind and order 0.
            i0 => I0,
            /// exp(−|x|) I₀(x).
            i0e => I0e,
            /// I₁(x), the modified Bessel function of the first kind and order 1.
            i1 => I1,
            /// exp(−|x|) I₁(x).
            i1e => I1e,
            /// ln(x / (1 − x)), on [0, 1].
            logit => Logit,
            /// The logistic function 1 / (1 + exp(−x)), which is the inverse of logit.
            expit => Expit,
            /// sin(πx) / (πx), and 1 at 0.
            sinc => Sinc,
            /// −x ln x. It is 0 at 0, and −∞ below.
            entr => Entr,
        }
    };
}

/// Calls `$define!` with the documentation, name and arguments of each function of two arguments.
macro_rules! for_binary_functions {
    ($define:ident) => {
        $define! {
            /// The regularised lower incomplete gamma function P(a, x), for a ≥ 0 and x ≥ 0.
            igamma(a, x),
            /// The regularised upper incomplete gamma function Q(a, x) = 1 − P(a, x).
            igammac(a, x),
            /// The Hurwitz zeta function Σₖ (q + k)⁻ˢ, for s ≥ 1. A negative q needs an integer s.
            zeta(s, q),
            /// x ln(1 + y). It is 0 where x is 0, unless y is NaN.
            xlog1py(x, y),
        }
    };
}

pub(crate) use {for_binary_functions, for_unary_functions};

macro_rules! unary {
    ($($(#[$doc:meta])* $name:ident => $function:ident,)*) => {$(
        $(#[$doc])*
        pub fn $name<T: Float>(x: T) -> T {
            // Not generic, so that it is compiled and optimised once, in this crate.
            #[inline(never)]
            fn wide(x: f64) -> f64 {
                function::$function.at(x)
            }
            T::narrow(wide(x.widen()))
        }
    )*};
}

macro_rules! binary {
    ($($(#[$doc:meta])* $name:ident($first:ident, $second:ident),)*) => {$(
        $(#[$doc])*
        pub fn $name<T: Float>($first: T, $second: T) -> T {
            T::narrow(function::$name($first.widen(), $second.widen()))
        }
    )*};
}

for_unary_functions!(unary);
for_binary_functions!(binary);

/// ψₙ(x), the `n`-th derivative of digamma. The time taken is bounded for all `n` and `x`.
///
/// At ±0 the result is the limit from that side. At the negative integers it is +∞ for odd `n`,
/// −∞ for even `n` > 0, and NaN for `n` = 0.
///
/// # Errors
/// If `n` is negative.
pub fn polygamma<T: Float>(n: i64, x: T) -> Result<T, Error> {
    Ok(T::narrow(Polygamma::new(n)?.at(x.widen())))
}

/// The logarithm of the multivariate gamma function of dimension `p`:
/// p (p − 1)/4 ln π + Σⱼ lgamma(x − j/2), for j from 0 to p − 1.
///
/// # Errors
/// If `p` is less than 1.
pub fn mvlgamma<T: Float>(mut x: T, p: i64) -> Result<T, Error> {
    crate::slice::mvlgamma(std::slice::from_mut(&mut x), p)?;
    Ok(x)
}
