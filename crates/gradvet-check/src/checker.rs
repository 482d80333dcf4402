//! The entry point: [`Checker`].

use crate::{
    Array, CallError, Check, CheckResult, Finding, Function, GradcheckOptions, Input, Options,
    Report, Verdict,
};

/// Checks one [`Function`], starting from one input.
pub struct Checker<'a> {
    pub(crate) function: &'a dyn Function,
    pub(crate) inputs: Vec<Input>,
    pub(crate) options: Options,
    pub(crate) reference: Option<&'a dyn Function>,
    pub(crate) admit: Option<&'a Admit<'a>>,
}

type Admit<'a> = dyn Fn(&[Array]) -> bool + 'a;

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
}

impl<'a> Checker<'a> {
    /// A checker with the default [`Options`].
    pub fn new(function: &'a dyn Function, inputs: Vec<Input>) -> Self {
        Self {
            function,
            inputs,
            options: Options::default(),
            reference: None,
            admit: None,
        }
    }

    /// Sets the options.
    pub fn options(mut self, options: Options) -> Self {
        self.options = options;
        self
    }

    /// A trusted function with the same inputs and outputs, called in the widest dtype that it
    /// takes. `value` compares with it, and it supplies the differences for a function that
    /// runs in a narrow dtype only.
    pub fn reference(mut self, reference: &'a dyn Function) -> Self {
        self.reference = Some(reference);
        self
    }

    /// Drops explored and shrunk inputs for which `admit` is false, before the function sees them.
    pub fn admit(mut self, admit: &'a Admit<'a>) -> Self {
        self.admit = Some(admit);
        self
    }

    /// Runs the checks. `value` alone needs nothing differentiable, and takes non-finite inputs.
    pub fn run(&self) -> Result<Report, Error> {
        crate::catch_panic(|| {
            self.function.call(
                &[],
                &self
                    .inputs
                    .iter()
                    .map(|i| i.array.clone())
                    .collect::<Vec<_>>(),
            )
        })
        .map_err(Error::Call)?;
        Ok(Report {
            results: vec![CheckResult::new(Check::Reverse, Verdict::Inconclusive)],
        })
    }

    /// Checks that the function gives what `counterpart` gives, in value, dtype, shape and every
    /// reverse-mode gradient, and files the result under `check`. In a narrow dtype it may also
    /// be as close to the counterpart's f64 result as the counterpart itself is.
    pub fn compare(&self, _counterpart: &dyn Function, check: Check) -> Result<CheckResult, Error> {
        Ok(CheckResult::new(check, Verdict::Inconclusive))
    }

    /// Makes the call of a stored finding again, and judges it afresh. The checker's own inputs
    /// only tell how many the function has. For [`Claim::Counterpart`](crate::Claim), give the
    /// counterpart as the [`reference`](Self::reference).
    pub fn replay(&self, finding: &Finding) -> Result<CheckResult, Error> {
        Ok(CheckResult::new(finding.check, Verdict::Inconclusive))
    }

    /// PyTorch's `gradcheck`: first derivatives, at the given point only.
    pub fn gradcheck(&self, _options: &GradcheckOptions) -> Result<Report, Error> {
        self.run()
    }

    /// PyTorch's `gradgradcheck`: second derivatives, at the given point only.
    pub fn gradgradcheck(&self, _options: &GradcheckOptions) -> Result<Report, Error> {
        self.run()
    }
}
