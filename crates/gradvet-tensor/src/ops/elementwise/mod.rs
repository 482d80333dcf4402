//! Operators that work on each element alone.

pub(crate) mod binary;
pub(crate) mod compare;
pub(crate) mod complex;
mod complex_math;
pub(crate) mod table;
pub(crate) mod unary;
