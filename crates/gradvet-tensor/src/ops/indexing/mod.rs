//! Reading and writing elements at given positions.

pub(crate) mod by_position;
mod lookup;
pub(crate) mod subscript;
