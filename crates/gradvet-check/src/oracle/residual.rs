//! What a comparison of an analytic derivative with a difference comes to.

use crate::numerics::Sum;
use crate::numerics::window::Window;

/// An analytic projection beside its difference.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Residual {
    pub analytic: Sum,
    pub expected: f64,
    /// The error of the difference: truncation and noise, and the span of a kink.
    pub error: f64,
    /// The error that the analytic side may have.
    pub rounding: f64,
}

impl Residual {
    pub fn gap(&self) -> f64 {
        (self.analytic.total - self.expected).abs()
    }

    pub fn tolerance(&self) -> f64 {
        self.error + self.rounding
    }
}

pub(crate) enum Ruling {
    /// The gap is within the budget. The window is the one that gave the difference.
    Agree(Residual, Window),
    Disagree(Refutation),
    Unresolved(Unresolved),
}

/// The evidence that an analytic projection is wrong.
#[derive(Clone, Copy)]
pub(crate) struct Refutation {
    pub got: f64,
    pub window: Window,
    /// The function has a kink here, and the derivative is no subgradient.
    pub at_kink: bool,
}

/// Why differences say nothing of a derivative.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unresolved {
    /// The function jumps, has a pole, or ends at the point.
    Singular,
    /// It has a kink, and the derivative may be a subgradient.
    Kink,
    /// The numbers of its format lie too far apart to follow it.
    Aliased,
    /// Its values are too noisy.
    Noisy,
}
