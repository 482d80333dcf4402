//! Operators that combine the elements along dimensions.

pub(crate) mod folds;
mod recurrence;
pub(crate) mod reductions;
pub(crate) mod scans;
pub(crate) mod softmaxes;

pub(crate) use folds::sum_over;
