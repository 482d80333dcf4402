//! Checks the gradients of candle functions.
