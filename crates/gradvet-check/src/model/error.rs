//! Why there is no report.

use super::function::CallError;

/// Why a check could not start, or did not end.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The function gave no result on the given inputs.
    #[error("the function fails on the given inputs: {0}")]
    Call(CallError),
    /// The reference gave no result on the given inputs.
    #[error("the reference fails on the given inputs: {0}")]
    Reference(CallError),
    /// No input or no output can carry a derivative.
    #[error("nothing to differentiate: {0}")]
    NothingToDifferentiate(String),
    /// A given input cannot be checked, because it holds a NaN for instance.
    #[error("{0}")]
    BadInput(String),
    /// The options contradict each other or are out of range.
    #[error("{0}")]
    BadOption(String),
    /// A call answered [`CallError::Interrupted`].
    #[error("interrupted")]
    Interrupted,
    /// The memory that the check needs cannot be had.
    #[error("{0}")]
    OutOfMemory(String),
}
