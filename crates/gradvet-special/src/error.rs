//! The calls that have no answer, not even NaN.

/// An invalid integer parameter, or slices that do not match.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// `polygamma` was given a negative order.
    #[error("polygamma: the order n must be at least 0, got {0}")]
    NegativeOrder(i64),
    /// `mvlgamma` was given a dimension below 1.
    #[error("mvlgamma: the dimension p must be at least 1, got {0}")]
    NonPositiveDimension(i64),
    /// The slices given to a function of two arguments differ in length.
    #[error("{function}: both arguments and the output must have one length, got {lengths:?}")]
    #[non_exhaustive]
    LengthMismatch {
        /// The function that was called.
        function: &'static str,
        /// The lengths of the first argument, the second, and the output.
        lengths: [usize; 3],
    },
}
