//! Pure functions of sampled values. Nothing here knows of tensors, functions or checks.

pub(crate) mod jumps;
mod least_squares;
pub(crate) mod richardson;
#[cfg(test)]
pub(crate) mod seeded;
mod statistics;
pub(crate) mod window;

pub(crate) use statistics::{Sum, largest, median, typical};
