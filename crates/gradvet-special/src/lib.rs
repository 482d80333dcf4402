//! Accurate special functions on scalars and slices.
