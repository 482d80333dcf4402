//! Operators that rearrange elements without changing them.

pub(crate) mod assemble;
pub(crate) mod strides;
pub(crate) mod views;
