//! Checks the gradients of burn functions.
