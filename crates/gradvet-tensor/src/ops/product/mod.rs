//! Matrix products and contractions.

pub(crate) mod einsum;
pub(crate) mod matrix;
