//! What a comparison of an analytic derivative with a difference comes to.

use super::tolerance::COARSEST_RESOLUTION;
use crate::numerics::Sum;
use crate::numerics::window::Window;

/// An analytic projection beside its difference.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Residual {
    pub analytic: Sum,
    pub expected: f64,
    /// The error of the difference: truncation and noise, and the span of a kink.
    pub error: f64,
    /// The error that the analytic side may have.
    pub rounding: f64,
    /// Whether the error is mostly that of a kink, which was measured well.
    pub at_kink: bool,
    /// Whether the values changed by no more than a few roundings.
    pub is_flat: bool,
    /// How much of the gap fresh samples showed again, before an error term allowed it.
    pub confirmed: f64,
    /// Whether entries that are not finite were left out.
    pub is_partial: bool,
}

impl Residual {
    /// With an exact difference, and an analytic side that may have these two errors.
    pub(super) fn new(analytic: Sum, expected: f64, relative: f64, underflow: f64) -> Self {
        let mut residual = Self::default();
        (residual.analytic, residual.expected) = (analytic, expected);
        residual.rounding = relative * residual.size() + underflow;
        residual
    }

    /// What relative errors are taken of.
    pub fn size(&self) -> f64 {
        self.analytic.norm().max(self.expected.abs())
    }

    /// The same analytic projection beside the slope of `window`.
    pub(super) fn beside(mut self, window: &Window) -> Self {
        (self.expected, self.error) = (window.slope, window.radius());
        self.at_kink = window.error < COARSEST_RESOLUTION * window.kink;
        self.is_flat = window.is_flat();
        self
    }

    /// With room for its gap, of which careful tests left up to `unexplained`. That part counts
    /// against the derivative, and the rest against the differences.
    pub fn leaving(mut self, unexplained: f64) -> Self {
        self.error = self.error.max(self.gap() - unexplained);
        self.rounding = self.rounding.max(self.gap() - self.error);
        self
    }

    pub fn gap(&self) -> f64 {
        (self.analytic.total - self.expected).abs()
    }

    /// The part of the gap that is the derivative's own.
    pub fn unexplained(&self) -> f64 {
        (self.gap() - self.error).max(self.confirmed.min(self.gap()))
    }

    pub fn tolerance(&self) -> f64 {
        self.error + self.rounding
    }
}

pub(crate) enum Ruling {
    Agree(Residual),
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

impl Refutation {
    pub(super) fn new(got: f64, window: Window, at_kink: bool) -> Self {
        Self {
            got,
            window,
            at_kink,
        }
    }
}

/// Why differences say nothing of a derivative.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Unresolved {
    #[error("the function jumps, has a pole or ends at this input. Give another one.")]
    Singular,
    /// The derivative may be a subgradient.
    #[error("the function has a kink at this input. Give another one.")]
    Kink,
    #[error("the numbers of its dtype lie too far apart to follow the function here.")]
    Aliased,
    #[error("the derivative overflows its dtype here. Give another input.")]
    Overflow,
    #[default]
    #[error("rounding hides it. Another input, or a reference in a wider dtype, may help.")]
    Noisy,
}
