//! The native module of the gradvet Python package.
