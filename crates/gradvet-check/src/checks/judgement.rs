//! What one test at one point came to.

use crate::eval::Request;
use crate::model::{CallError, Check, Claim, Finding, Verdict, describe};
use crate::oracle::Unresolved;

pub(crate) enum Judgement {
    Agreed(Evidence),
    /// Nothing could be seen, for this reason.
    Unresolved(String),
    /// The point is outside the function's domain, or the test does not apply to it.
    Outside,
    /// The library lacks what was asked.
    Unsupported(String),
    Fault(Box<Fault>),
}

#[derive(Default)]
pub(crate) struct Evidence {
    /// A derivative that is zero, or only a subgradient, has none.
    pub resolution: Option<Resolution>,
    pub notes: Vec<String>,
    /// Each input's name and resolution.
    pub inputs: Vec<(String, Option<Resolution>)>,
}

/// The errors in a block of the Jacobian that would have been caught.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Resolution {
    /// The relative error that all entries share, as a wrong factor gives.
    pub shared: f64,
    /// For an error of any pattern, if there is a bound.
    pub any: Option<Bound>,
}

/// A bound on the Frobenius norm of an error.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bound {
    /// Relative to the block's own norm.
    pub relative: f64,
    pub absolute: f64,
}

impl Resolution {
    /// A bound on any error that is coarser than this says less than the one on a shared error.
    pub const USEFUL: f64 = 0.1;

    /// What holds for both of two blocks.
    pub fn and(self, other: Self) -> Self {
        let both = |(a, b): (Bound, Bound)| Bound {
            relative: a.relative.max(b.relative),
            absolute: a.absolute.max(b.absolute),
        };
        Self {
            shared: self.shared.max(other.shared),
            any: self.any.zip(other.any).map(both),
        }
    }

    /// The relative bound on any error, if it is worth stating.
    pub fn general(self) -> Option<f64> {
        let relative = self.any.map(|it| it.relative.max(self.shared));
        relative.filter(|&it| it <= Self::USEFUL.max(self.shared))
    }
}

pub(crate) struct Fault {
    /// Its `check` is filled in by whoever made the test.
    pub finding: Finding,
    /// An input, and the real number in it, whose derivative is wrong.
    pub input: Option<(usize, usize)>,
    /// An output, and the real number in it, that is wrong or whose derivative is.
    pub output: Option<(usize, usize)>,
}

impl Fault {
    /// The call of `request` breaks `claim`.
    pub fn new(
        request: &Request<'_>,
        claim: Claim,
        verdict: Verdict,
        message: String,
    ) -> Box<Self> {
        let finding = Finding {
            claim,
            transforms: request.view.transforms.clone(),
            inputs: request.inputs.clone(),
            ..Finding::new(Check::Value, verdict, message)
        };
        Box::new(Self {
            finding,
            input: None,
            output: None,
        })
    }

    /// The gap of the wrong number, relative to the right one.
    pub fn relative_error(&self) -> Option<f64> {
        let entry = self.finding.entry.as_ref()?;
        Some(((entry.got - entry.expected) / entry.expected).abs())
    }
}

impl Judgement {
    pub fn agreed() -> Self {
        Self::Agreed(Evidence::default())
    }

    pub fn unresolved(reason: Unresolved) -> Self {
        Self::Unresolved(format!("The derivative could not be judged: {reason}"))
    }

    /// Whether the test ran and found nothing wrong, however little it could see.
    pub fn held(&self) -> bool {
        matches!(self, Self::Agreed(_) | Self::Unresolved(_))
    }

    /// The call of `request`, on valid inputs, gave `error`.
    pub fn of_error(request: &Request<'_>, claim: Claim, error: CallError) -> Self {
        let what = describe(&request.view.transforms);
        let (verdict, message) = match error {
            CallError::Unsupported(reason) => return Self::Unsupported(reason),
            CallError::Interrupted => return Self::Outside,
            CallError::Crashed(_) if request.view.transforms.is_empty() => return Self::Outside,
            CallError::Crashed(how) => (Verdict::Error, format!("{what} crashed: {how}")),
            CallError::Raised(text) => (Verdict::Error, format!("{what} raised: {text}")),
            CallError::Malformed(text) => (Verdict::Fail, format!("{what} is malformed: {text}")),
        };
        Self::Fault(Fault::new(request, claim, verdict, message))
    }

    /// A call that the test only builds on gave `error`. Its own check reports that.
    pub fn of_refusal(error: CallError) -> Self {
        match error {
            CallError::Unsupported(reason) => Self::Unsupported(reason),
            _ => Self::Outside,
        }
    }
}
