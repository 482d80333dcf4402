//! The entry point: [`Checker`].

use crate::call::{Call, Request, entry_name};
use crate::explore::recognise_triangles;
use crate::plan::{self, Plan};
use crate::session::{Admit, Allowance, Session};
use crate::{
    Array, CallError, Check, CheckResult, Finding, Function, GradcheckOptions, Input, Options,
    Report,
};

/// Checks one [`Function`], starting from one input.
pub struct Checker<'a> {
    function: &'a dyn Function,
    inputs: Vec<Input>,
    options: Options,
    reference: Option<&'a dyn Function>,
    admit: Option<&'a Admit<'a>>,
}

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
    pub fn admit(mut self, admit: &'a (dyn Fn(&[Array]) -> bool + 'a)) -> Self {
        self.admit = Some(admit);
        self
    }

    /// Runs the checks. `value` alone needs nothing differentiable, and takes non-finite inputs.
    /// A check of which nothing applies to the function has no result.
    pub fn run(&self) -> Result<Report, Error> {
        let checks = self.checks()?;
        if checks != [Check::Value] {
            self.refuse_nan()?;
        }
        let session = self.session();
        let mut given = self.call_given(&session)?;
        recognise_triangles(&mut given);
        if checks.iter().any(|check| check.is_derivative()) {
            require_derivatives(&given)?;
        }
        if let Some(view) = given
            .view
            .of_reference()
            .filter(|_| checks.contains(&Check::Value))
        {
            Request {
                view,
                ..given.request()
            }
            .call_widest()
            .map_err(|error| stopped(error, Error::Reference))?;
        }
        let results = Plan::new(given, self.options.clone()).run(&checks);
        finished(&session, Report { results })
    }

    /// Checks that the function gives what `counterpart` gives, in value, dtype, shape and every
    /// reverse-mode gradient, and files the result under `check`. For [`Check::Decomposition`] in
    /// f16 and bf16, it must also be as close to the counterpart's f64 result as the counterpart is.
    pub fn compare(&self, counterpart: &dyn Function, check: Check) -> Result<CheckResult, Error> {
        let mut session = self.session();
        session.reference = Some(counterpart);
        let result = Plan::new(self.call_given(&session)?, self.options.clone()).compare(check);
        finished(&session, result)
    }

    /// Makes the call of a stored finding again, and judges it afresh. The checker's own inputs
    /// only tell how many the function has. For [`Claim::Counterpart`](crate::Claim), give the
    /// counterpart as the [`reference`](Self::reference).
    pub fn replay(&self, finding: &Finding) -> Result<CheckResult, Error> {
        let session = self.session();
        let result = plan::replay(&session, finding, self.options.seed);
        finished(&session, result)?
    }

    /// PyTorch's `gradcheck`: first derivatives, at the given point only.
    pub fn gradcheck(&self, options: &GradcheckOptions) -> Result<Report, Error> {
        self.at_given_point(options, plan::gradcheck)
    }

    /// PyTorch's `gradgradcheck`: second derivatives, at the given point only.
    pub fn gradgradcheck(&self, options: &GradcheckOptions) -> Result<Report, Error> {
        self.at_given_point(options, plan::gradgradcheck)
    }

    fn at_given_point(
        &self,
        options: &GradcheckOptions,
        run: fn(Call<'_>, &GradcheckOptions) -> Result<Vec<CheckResult>, Error>,
    ) -> Result<Report, Error> {
        let GradcheckOptions {
            eps,
            atol,
            rtol,
            nondet_tol,
            ..
        } = *options;
        for (name, value) in [
            ("atol", atol),
            ("rtol", rtol),
            ("nondet_tol", nondet_tol),
            ("eps", eps),
        ] {
            if !(0.0..f64::INFINITY).contains(&value) || (name == "eps" && value == 0.0) {
                return Err(Error::BadOption(format!(
                    "{name} is {value}, but must be finite and positive"
                )));
            }
        }
        self.refuse_nan()?;
        let mut session = self.session();
        session.audience = options.audience;
        session.allowance = Allowance {
            absolute: atol,
            relative: rtol,
            first_step: Some(eps),
            nondeterminism: Some(nondet_tol),
            any_gradient_dtype: !options.check_grad_dtypes,
        };
        let given = self.call_given(&session)?;
        require_derivatives(&given)?;
        let results = run(given, options)?;
        finished(&session, Report { results })
    }

    fn session(&self) -> Session<'_> {
        let mut session = Session::new(self.function, &self.inputs);
        (session.reference, session.admit) = (self.reference, self.admit);
        session.audience = self.options.audience;
        session
    }

    fn call_given<'s>(&self, session: &'s Session<'s>) -> Result<Call<'s>, Error> {
        let floating = |input: &Input| Input {
            differentiable: input.differentiable && input.array.dtype().is_differentiable(),
            ..input.clone()
        };
        let request = Request {
            view: session.view(),
            inputs: self.inputs.iter().map(floating).collect(),
        };
        request.call().map_err(|error| stopped(error, Error::Call))
    }

    /// The checks to run, in order.
    fn checks(&self) -> Result<Vec<Check>, Error> {
        let order = self.options.order;
        if !(1..=3).contains(&order) {
            return Err(Error::BadOption(format!(
                "order is {order}, but must be 1, 2 or 3"
            )));
        }
        let Some(chosen) = &self.options.checks else {
            let reached = |check: &Check| match check {
                Check::SecondOrder => order >= 2,
                Check::ThirdOrder => order >= 3,
                other => other.applies_to_functions(),
            };
            return Ok(Check::all().filter(reached).collect());
        };
        match chosen.iter().find(|check| !check.applies_to_functions()) {
            Some(check) => Err(Error::BadOption(format!(
                "check `{check}` applies to catalog operators, not to one function"
            ))),
            None if chosen.is_empty() => {
                Err(Error::BadOption("the list of checks is empty".to_owned()))
            }
            None => Ok(Check::all()
                .filter(|check| chosen.contains(check))
                .collect()),
        }
    }

    fn refuse_nan(&self) -> Result<(), Error> {
        for Input { name, array, .. } in self.inputs.iter().filter(|input| input.differentiable) {
            if let Some(at) = array.values().iter().position(|value| value.is_nan()) {
                let entry = entry_name(name, array, at);
                return Err(Error::BadInput(format!(
                    "{entry} is NaN: give an input at which the function can be differentiated"
                )));
            }
        }
        Ok(())
    }
}

fn require_derivatives(given: &Call<'_>) -> Result<(), Error> {
    let reason = if given.wrt.is_empty() {
        "no floating or complex input is differentiated"
    } else if given.varying.is_empty() {
        "the function has no floating or complex output that carries a derivative"
    } else {
        return Ok(());
    };
    Err(Error::NothingToDifferentiate(reason.to_owned()))
}

fn stopped(error: CallError, otherwise: fn(CallError) -> Error) -> Error {
    if error == CallError::Interrupted {
        Error::Interrupted
    } else {
        otherwise(error)
    }
}

/// `result`, unless an interruption cut the work short.
fn finished<T>(session: &Session<'_>, result: T) -> Result<T, Error> {
    if session.interrupted() {
        Err(Error::Interrupted)
    } else {
        Ok(result)
    }
}
