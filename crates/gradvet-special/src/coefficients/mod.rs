//! Generated constants. Polynomials list their constant term first.

// A fit may begin with the same digits as a named constant, as erf's does with 2/√π.
#![allow(clippy::approx_constant)]

pub mod bessel;
pub mod elementary;
pub mod erf;
pub mod gamma;
pub mod polygamma;
