//! Runs the operator catalog against a tensor library.
