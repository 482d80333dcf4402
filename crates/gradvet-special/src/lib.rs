//! Special functions that are accurate over their whole domain, in `f64` and `f32`.
//!
//! The functions at the top level take scalars. [`mod@slice`] has the same functions for slices, with
//! SIMD and the same bits in the result. [`derivative`] has the derivatives that the textbook
//! formulas lose to cancellation.
//!
//! ```
//! use gradvet_special::{polygamma, slice};
//!
//! let y: f64 = polygamma(200, 150.0)?;
//! assert!((y / -4.320948004654249e-63 - 1.0).abs() < 1e-13);
//!
//! let mut values = [1.0_f32, 2.0, 0.0];
//! slice::lgamma(&mut values);
//! assert_eq!(values, [0.0, 0.0, f32::INFINITY]);
//! # Ok::<(), gradvet_special::Error>(())
//! ```
//!
//! The relative error in `f64` is below 1e-14 wherever the result is a normal number (1e-13 for
//! [`igamma`], [`igammac`] and [`polygamma`] of orders from 21 to 10¹⁵). An `f32` result is the `f64` result,
//! rounded. An argument outside a function's domain gives NaN.

mod coefficients;
pub mod derivative;
mod error;
mod float;
mod function;
mod numeric;
mod scalar;
pub mod slice;

pub use error::Error;
pub use float::Float;
pub use scalar::*;
