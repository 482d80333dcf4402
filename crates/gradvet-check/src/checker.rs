//! The entry point: [`Checker`].

use crate::checks::{self, AnyGradientDtype, Checked, Plan};
use crate::eval::{Admit, Call, Progress, Request, Session, Stop, View, require_room};
use crate::explore::recognise_triangles;
use crate::model::{
    Array, CallError, Cause, Check, CheckResult, Error, Finding, Function, GradcheckOptions, Input,
    Options, Report, Structure, differentiable, entry_name, select,
};
use crate::report;
use std::time::Instant;

/// Checks one [`Function`], starting from one input.
pub struct Checker<'a> {
    function: &'a dyn Function,
    inputs: Vec<Input>,
    options: Options,
    reference: Option<&'a dyn Function>,
    gradient_reference: Option<&'a dyn Function>,
    admit: Option<&'a Admit<'a>>,
    progress: Option<&'a Progress<'a>>,
}

impl<'a> Checker<'a> {
    /// A checker with the default [`Options`].
    pub fn new(function: &'a dyn Function, inputs: Vec<Input>) -> Self {
        Self {
            function,
            inputs,
            options: Options::default(),
            reference: None,
            gradient_reference: None,
            admit: None,
            progress: None,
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

    /// A function whose derivatives are the intended ones, as the identity's are for a
    /// straight-through estimator. No differences are taken, and its values do not matter.
    pub fn gradient_reference(mut self, reference: &'a dyn Function) -> Self {
        self.gradient_reference = Some(reference);
        self
    }

    /// Drops explored and shrunk inputs, and members of a batch, for which `admit` is false, before the function sees them.
    pub fn admit(mut self, admit: &'a (dyn Fn(&[Array]) -> bool + 'a)) -> Self {
        self.admit = Some(admit);
        self
    }

    /// Tells `progress` the running check and the count of calls so far, before each call.
    pub fn progress(mut self, progress: &'a (dyn Fn(Check, u64) + 'a)) -> Self {
        self.progress = Some(progress);
        self
    }

    /// Runs the checks. `value` alone needs nothing differentiable, and takes non-finite inputs.
    /// A check of which nothing applies to the function has no result.
    pub fn run(&self) -> Result<Report, Error> {
        let session = self.session(self.function);
        finished(&session, self.run_in(&session)?)
    }

    /// [`run`](Self::run), but an interrupt gives a [partial](Report::partial) report.
    pub fn run_until_interrupted(&self) -> Result<Report, Error> {
        self.run_in(&self.session(self.function))
    }

    fn run_in<'s>(&self, session: &'s Session<'s>) -> Result<Report, Error> {
        let checks = self.checks()?;
        self.options.validate()?;
        if self.reference.is_some() && self.gradient_reference.is_some() {
            let why = "give a `reference` or a `gradient_reference`, and not both in one check";
            return Err(Error::BadOption(why.to_owned()));
        }
        let mut given = self.call_given(session, checks != [Check::Value])?;
        recognise_triangles(&mut given);
        if checks.iter().any(|check| check.is_derivative()) {
            require_derivatives(&given)?;
        }
        if (session.follows_reference
            || (self.reference.is_some() && checks.contains(&Check::Value)))
            && let Err(error) = given.request().call_reference()
            && !session.is_spent()
        {
            return Err(Error::Reference(error));
        }
        Ok(report::run(
            &Plan::new(given, self.options.clone()),
            &checks,
        ))
    }

    /// Checks that the function gives what `counterpart` gives, in value, dtype, shape and every
    /// reverse-mode gradient, and files the result under `check`. For [`Check::Decomposition`] in
    /// f16 and bf16, it must also be as close to the counterpart's f64 result as the counterpart is.
    pub fn compare(&self, counterpart: &dyn Function, check: Check) -> Result<CheckResult, Error> {
        let mut session = self.session(self.function);
        session.reference = Some(counterpart);
        let plan = Plan::new(self.call_given(&session, false)?, self.options.clone());
        finished(
            &session,
            report::conclude(&plan, checks::compare(&plan, check), false),
        )
    }

    /// Makes the call of a stored finding again, and judges it afresh. The checker's own inputs
    /// only tell how many the function has. For [`Claim::Counterpart`](crate::Claim), give the
    /// counterpart as the [`reference`](Self::reference).
    pub fn replay(&self, finding: &Finding) -> Result<CheckResult, Error> {
        let session = self.session(self.function);
        let plan = Plan::new(
            checks::base_of(&session, finding)?,
            self.options.clone().shrink(false),
        );
        let mut result = report::conclude(
            &plan,
            finished(&session, checks::replay(&plan, finding))??,
            false,
        );
        // Only a recipe can be tried on the library's controls, and a finding stores none.
        for again in result
            .findings
            .iter_mut()
            .filter(|_| finding.cause == Some(Cause::Library))
        {
            (again.cause, again.advice) = (finding.cause, finding.advice.clone());
        }
        finished(&session, result)
    }

    /// PyTorch's `gradcheck`: first derivatives, at the given point only.
    pub fn gradcheck(&self, options: &GradcheckOptions) -> Result<Report, Error> {
        self.at_given_point(options, checks::gradcheck)
    }

    /// PyTorch's `gradgradcheck`: second derivatives, at the given point only.
    pub fn gradgradcheck(&self, options: &GradcheckOptions) -> Result<Report, Error> {
        self.at_given_point(options, checks::gradgradcheck)
    }

    /// Whether a few plain differences show that `gradcheck`'s Jacobian is within `atol`. They
    /// cannot show that it is not.
    #[doc(hidden)]
    pub fn passes_at_a_glance(&self, options: &GradcheckOptions) -> Result<bool, Error> {
        let session = self.session(self.function);
        let given = self.call_given(&session, true)?;
        require_derivatives(&given)?;
        let plan = Plan::new(given, Options::new());
        finished(&session, checks::glance(&plan, options))
    }

    fn at_given_point(
        &self,
        options: &GradcheckOptions,
        run: for<'s> fn(&Plan<'s>, &GradcheckOptions) -> Result<Vec<Checked<'s>>, Error>,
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
        let lenient = AnyGradientDtype(self.function);
        let session = self.session(if options.check_grad_dtypes {
            self.function
        } else {
            &lenient
        });
        let given = self.call_given(&session, true)?;
        require_derivatives(&given)?;
        let plan = Plan::new(
            given,
            Options::new()
                .explore(false)
                .shrink(false)
                .audience(options.audience),
        );
        let results = run(&plan, options)?
            .into_iter()
            .map(|it| report::conclude(&plan, it, true));
        finished(&session, results.collect())
    }

    fn session<'s>(&'s self, function: &'s dyn Function) -> Session<'s> {
        let mut session = Session::new(function, self.inputs.len());
        session.differentiated = differentiable(&self.inputs);
        (session.reference, session.admit, session.progress) = (
            self.reference.or(self.gradient_reference),
            self.admit,
            self.progress,
        );
        (session.follows_reference, session.rtol) =
            (self.gradient_reference.is_some(), self.options.rtol);
        session.deadline = self
            .options
            .budget
            .and_then(|budget| Instant::now().checked_add(budget));
        session
    }

    fn call_given<'s>(
        &self,
        session: &'s Session<'s>,
        refuse_nan: bool,
    ) -> Result<Call<'s>, Error> {
        let inputs = || self.inputs.iter().map(|input| &input.array);
        require_room(inputs())?;
        if refuse_nan {
            self.refuse_nan()?;
        }
        let request = Request {
            view: View::new(session, Vec::new()),
            inputs: as_meant(&self.inputs, &self.options)?,
        };
        let given = request.call().map_err(|error| match error {
            CallError::Interrupted => Error::Interrupted,
            error => Error::Call(error),
        })?;
        require_room(inputs().chain(&given.outputs))?;
        Ok(given)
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
                Check::Compiled => self.function.compilers().iter().any(|it| it.is_own),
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

/// `inputs`, differentiated and structured as the `options` say.
fn as_meant(inputs: &[Input], options: &Options) -> Result<Vec<Input>, Error> {
    let mut inputs = inputs.to_vec();
    inputs
        .iter_mut()
        .for_each(|it| it.differentiable &= it.array.dtype().is_differentiable());
    let mut floating: Vec<&mut Input> = inputs
        .iter_mut()
        .filter(|it| it.array.dtype().is_differentiable())
        .collect();
    let names: Vec<String> = floating.iter().map(|it| it.name.clone()).collect();
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    if let Some(wrt) = &options.wrt {
        let picked = floating.iter_mut().zip(select("wrt", wrt, &names)?);
        picked.for_each(|(input, is_picked)| input.differentiable = is_picked);
    }
    for (pattern, structure) in &options.domains {
        // Integers and masks can only be held as they are.
        let fits = |it: &&mut Input| {
            it.array.dtype().is_differentiable() || *structure == Structure::Fixed
        };
        let fitting: Vec<&mut Input> = inputs.iter_mut().filter(fits).collect();
        let names: Vec<&str> = fitting.iter().map(|it| it.name.as_str()).collect();
        let picked = select("domain", std::slice::from_ref(pattern), &names)?;
        for (input, _) in fitting.into_iter().zip(picked).filter(|it| it.1) {
            input.structure = *structure;
            if let Some(at) = structure.outlier(&input.array) {
                let entry = entry_name(&input.name, &input.array, at);
                return Err(Error::BadInput(format!(
                    "the given {entry} is outside its `domain`"
                )));
            }
        }
    }
    Ok(inputs)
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

/// `result`, unless an interruption cut the work short.
fn finished<T>(session: &Session<'_>, result: T) -> Result<T, Error> {
    if session.stop() == Some(Stop::Interrupted) {
        Err(Error::Interrupted)
    } else {
        Ok(result)
    }
}
