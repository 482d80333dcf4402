//! Judges the derivatives of one function, from any tensor library.
