//! Derivatives of any order, for the functions whose textbook rules fail somewhere.
//!
//! The rule for `sinc` divides by x, and so does that for `i1`. Those for `erfcx`, `log_ndtr`, `i0e`
//! and `i1e` subtract nearly equal numbers in the tails, and worse with each order. `igamma` and
//! `zeta` have no closed form for the derivative in their first argument. Order 0 is the function.
//!
//! ```
//! use std::f64::consts::PI;
//!
//! let curvature = gradvet_special::derivative::sinc(2, 0.0);
//! assert!((curvature + PI * PI / 3.0).abs() < 1e-15);
//! ```

mod bessel;
mod erf;
mod incomplete_gamma;
mod sinc;
mod zeta;

use crate::Float;

macro_rules! unary {
    ($($(#[$doc:meta])* $module:ident::$name:ident,)*) => {$(
        $(#[$doc])*
        pub fn $name<T: Float>(order: usize, x: T) -> T {
            match x.widen() {
                x if order == 0 || x.is_nan() => T::narrow(crate::$name(x)),
                x => T::narrow($module::$name(order, x)),
            }
        }
    )*};
}

unary! {
    /// A derivative of [`crate::erfcx`].
    erf::erfcx,
    /// A derivative of [`crate::log_ndtr`].
    erf::log_ndtr,
    /// A derivative of [`crate::sinc`].
    sinc::sinc,
    /// A derivative of [`crate::i0`].
    bessel::i0,
    /// A derivative of [`crate::i1`].
    bessel::i1,
    /// A derivative of [`crate::i0e`]. At 0 it is the mean of the limits from both sides.
    bessel::i0e,
    /// A derivative of [`crate::i1e`]. At 0 it is the mean of the limits from both sides.
    bessel::i1e,
}

/// A partial derivative of [`crate::igamma`], of order `orders[0]` in a and `orders[1]` in x.
/// Those of [`crate::igammac`] are their negatives.
pub fn igamma<T: Float>(orders: [usize; 2], a: T, x: T) -> T {
    T::narrow(incomplete_gamma::igamma(orders, a.widen(), x.widen()))
}

/// A partial derivative of [`crate::zeta`], of order `orders[0]` in s and `orders[1]` in q.
/// Those in s are NaN for q < 0, where s must be an integer.
pub fn zeta<T: Float>(orders: [usize; 2], s: T, q: T) -> T {
    T::narrow(zeta::zeta(orders, s.widen(), q.widen()))
}

/// (−1)ⁿ.
fn alternating(n: usize) -> f64 {
    if n.is_multiple_of(2) { 1.0 } else { -1.0 }
}
