//! What one attempt at one point came to.

use crate::call::Request;
use crate::{CallError, Check, Claim, Finding, Verdict};

/// A derivative passes only if it would have caught a relative error this large.
pub(crate) const COARSEST_RESOLUTION: f64 = 0.25;

pub(crate) enum Outcome {
    /// Nothing was found wrong.
    Judged(Evidence),
    /// The point is outside the function's domain, or the attempt does not apply to it.
    Outside,
    /// The library lacks what was asked.
    Unsupported(String),
    Fault(Box<Fault>),
}

/// A block of the Jacobian, by the places of an input and an output; `None` stands for all.
pub(crate) type Block = (Option<usize>, Option<usize>);

#[derive(Default)]
pub(crate) struct Evidence {
    /// The resolution of each block: 0 where it is zero and should be, infinite where unjudged.
    pub resolutions: Vec<(Block, f64)>,
    /// The blocks that are unresolved because they have a kink, where the subgradient is valid.
    pub kinked: Vec<Block>,
    pub notes: Vec<String>,
}

pub(crate) struct Fault {
    /// Its `check` is filled in by whoever made the attempt.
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
}

impl Outcome {
    pub fn agreed() -> Self {
        Self::Judged(Evidence::default())
    }

    /// The call of `request`, on valid inputs, gave `error`.
    pub fn of_error(request: &Request<'_>, claim: Claim, error: CallError) -> Self {
        let what = crate::diagnose::describe(&request.view.transforms);
        let (verdict, message) = match error {
            CallError::Unsupported(reason) => return Self::Unsupported(reason),
            CallError::Interrupted => return Self::Outside,
            CallError::Raised(text) => (Verdict::Error, format!("{what} raised: {text}")),
            CallError::Malformed(text) => (Verdict::Fail, format!("{what} is malformed: {text}")),
        };
        Self::Fault(Fault::new(request, claim, verdict, message))
    }

    /// A call that the attempt only builds on gave `error`. Its own check reports that.
    pub fn of_refusal(error: CallError) -> Self {
        match error {
            CallError::Unsupported(reason) => Self::Unsupported(reason),
            _ => Self::Outside,
        }
    }
}
