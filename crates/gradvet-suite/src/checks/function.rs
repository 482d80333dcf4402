//! The checks that `gradvet-check` runs on any function, from `value` to `purity`.

use super::{Attempt, Judged, Role, Trial, Unjudged};
use gradvet_catalog::{Sample, Variant};
use gradvet_check::{
    Array, Audience, CallError, Check, CheckResult, Checker, Error, Finding, Function, Options,
    Rng, Verdict, catch_panic,
};

impl Trial<'_> {
    pub(super) fn judge_function(&self, attempt: &Attempt, shrink: Option<&Finding>) -> Judged {
        let judged = match self.check {
            Check::SecondOrder | Check::ThirdOrder if shrink.is_none() => {
                self.judge_higher(attempt)
            }
            _ => self.run_checker(attempt, self.options(attempt, shrink)),
        };
        let mut result = match judged {
            // Outside the domain, a library may refuse where the reference gives a NaN.
            Err(Unjudged::Raised(cause))
                if attempt.role == Role::Extreme && !cause.starts_with("panicked") =>
            {
                return Err(Unjudged::Because(format!(
                    "An extreme input is refused: {cause}"
                )));
            }
            judged => judged?,
        };
        if self.check == Check::Value && attempt.role != Role::Extreme {
            self.hold_to_law(attempt, &mut result)?;
        }
        Ok(result)
    }

    /// Beside the lower orders, the checker leaves to them the faults that they show. They are
    /// run only once there is a fault to leave.
    fn judge_higher(&self, attempt: &Attempt) -> Judged {
        let options = || self.options(attempt, None);
        let lower = || Check::all().filter(|it| it.is_derivative() && *it < self.check);
        let fails = |result: &CheckResult| result.verdict == Verdict::Fail;
        if !self.fails_at_lower_order.get() {
            let alone = self.run_checker(attempt, options())?;
            if !fails(&alone)
                || !self
                    .results(attempt, options().checks(lower()))?
                    .iter()
                    .any(fails)
            {
                return Ok(alone);
            }
            self.fails_at_lower_order.set(true);
        }
        self.run_checker(attempt, options().checks(lower().chain([self.check])))
    }

    fn run_checker(&self, attempt: &Attempt, options: Options) -> Judged {
        let mut results = self.results(attempt, options)?.into_iter();
        // An empty sample shows that a derivative runs, and has nothing else to be judged.
        let counts =
            |it: &CheckResult| it.verdict != Verdict::Inconclusive || self.has_elements(attempt);
        let result = results.find(|it| it.check == self.check).filter(counts);
        result.ok_or(Unjudged::Needless)
    }

    /// Whether every input has elements, and some output.
    pub(super) fn has_elements(&self, attempt: &Attempt) -> bool {
        let arrays = attempt.sample.arrays();
        let function = self.plain_function(attempt).ok();
        let outputs = function.and_then(|it| it.outputs(&[], &arrays).ok());
        !arrays.iter().any(Array::is_empty)
            && outputs.is_none_or(|it| !it.iter().all(Array::is_empty))
    }

    fn results(&self, attempt: &Attempt, options: Options) -> Result<Vec<CheckResult>, Unjudged> {
        let Attempt {
            variant, sample, ..
        } = attempt;
        if self.needs_unclaimed_gradient(variant) {
            return Err(Unjudged::Because(format!(
                "{} claims no gradient in {}.",
                variant.implementation.as_deref().unwrap_or(self.op.name()),
                self.dtype
            )));
        }
        let function = self.function(variant, sample)?;
        let reference = self.reference_function(sample);
        let admit = |arrays: &[Array]| self.admits(sample, arrays, reference.as_deref());
        let checker = || {
            let checker = Checker::new(&function, sample.inputs()).admit(&admit);
            checker.options(options.clone())
        };
        let trusted = reference
            .as_deref()
            .filter(|_| self.op.is_determined(sample));
        let report = match trusted.map(|it| checker().reference(it).run()) {
            Some(Err(Error::Reference(_))) | None if attempt.role == Role::Extreme => {
                return Err(Unjudged::Needless);
            }
            Some(Err(Error::Reference(_))) | None => checker().run()?,
            Some(report) => report?,
        };
        Ok(report.results)
    }

    /// Makes the very call of a stored finding again.
    pub(super) fn replay_call(&self, attempt: &Attempt, finding: &Finding) -> Judged {
        let Attempt {
            variant, sample, ..
        } = attempt;
        let function = self.function(variant, sample)?;
        let other: Option<Box<dyn Function>> = match self.check {
            Check::Variants => Some(Box::new(self.plain_function(attempt)?)),
            _ => self
                .reference_function(sample)
                .filter(|_| !self.op.is_random()),
        };
        let mut checker = Checker::new(&function, sample.inputs());
        checker = checker.options(self.options(attempt, None));
        if let Some(other) = &other {
            checker = checker.reference(&**other);
        }
        match checker.replay(finding) {
            Err(Error::BadInput(cause)) => Err(Unjudged::Refused(cause)),
            replayed => Ok(replayed?),
        }
    }

    /// Makes the call that once took the process down. It is enough that it returns.
    pub(super) fn replay_crash(&self, attempt: &Attempt, finding: &Finding) -> Judged {
        let function = self.function(&attempt.variant, &attempt.sample)?;
        let arrays: Vec<Array> = finding.inputs.iter().map(|it| it.array.clone()).collect();
        Ok(match function.outputs(&finding.transforms, &arrays) {
            Ok(_) => CheckResult::new(self.check, Verdict::Pass),
            Err(CallError::Raised(cause)) => {
                let mut finding = finding.clone();
                (finding.message, finding.advice) = (format!("The call raises: {cause}"), vec![]);
                finding.into()
            }
            Err(error) => return Err(error.into()),
        })
    }

    /// The checker's options, to judge `attempt` or to `shrink` a finding that it gave.
    pub(super) fn options(&self, attempt: &Attempt, shrink: Option<&Finding>) -> Options {
        let (index, count) = match attempt.role {
            Role::Exploring(index, count) => (index, count),
            // Without exploring, the share still picks among layouts and batchings.
            _ => (self.dtype as usize, usize::MAX),
        };
        let label = format!("{} {index}", self.op.name());
        shrink
            .into_iter()
            .fold(Options::new(), Options::nested_as)
            .checks([self.check])
            .audience(Audience::Catalog)
            .seed(Rng::new(attempt.seed, &label).bits())
            .thorough(self.round.thorough)
            // Sizes shrink only where exploring is on.
            .explore(shrink.is_some() || matches!(attempt.role, Role::Exploring(..)))
            .share(index, count)
            .shrink(shrink.is_some())
            .check_batched_grad(self.op.check_batched_grad())
            .check_batched_gradgrad(self.op.check_batched_gradgrad())
    }

    fn needs_unclaimed_gradient(&self, variant: &Variant) -> bool {
        let mut all = self.implementations.iter();
        let named = all.find(|it| variant.implementation.as_ref() == Some(&it.name));
        (self.check.is_derivative() || self.check == Check::Batched)
            && named.is_some_and(|it| !it.backward_dtypes.contains(&self.dtype))
    }

    pub(super) fn reference_function(&self, sample: &Sample) -> Option<Box<dyn Function + '_>> {
        if self.op.is_supplied() {
            return self.library.own_reference(self.op, sample);
        }
        let reference = self.reference?;
        catch_panic(|| reference.function(self.op, &Variant::default(), sample)).ok()
    }

    /// Whether explored or shrunk `arrays` still make a valid call. A library that takes an
    /// invalid one owes no right answer to it, so the reference has to take it too.
    pub(super) fn admits(
        &self,
        sample: &Sample,
        arrays: &[Array],
        reference: Option<&dyn Function>,
    ) -> bool {
        let moved = sample.with_arrays(arrays);
        let needs_one_answer = self.check == Check::Value && self.op.is_determined(sample);
        let refuses = |reference: &dyn Function| {
            let called = catch_panic(|| reference.call(&[], &moved.arrays()));
            matches!(called, Err(CallError::Raised(_)))
        };
        self.op.admits(&moved)
            && (!needs_one_answer || self.op.is_determined(&moved))
            && !reference.is_some_and(refuses)
    }

    /// Holds the outputs to what the entry says of every right result.
    fn hold_to_law(&self, attempt: &Attempt, result: &mut CheckResult) -> Result<(), Unjudged> {
        let Attempt {
            variant, sample, ..
        } = attempt;
        if self.reference.is_some() && self.op.is_determined(sample) {
            return Ok(());
        }
        let function = self.function(variant, sample)?;
        let outputs = function.outputs(&[], &sample.arrays())?;
        let verdict = match catch_panic(|| Ok(self.op.check_law(sample, &outputs))) {
            Ok(None) => return Ok(()),
            Ok(Some(Ok(()))) => Verdict::Pass,
            Ok(Some(Err(how))) | Err(CallError::Raised(how)) => {
                let message = format!("The result breaks the operator's law: {how}");
                let finding = Finding::new(Check::Value, Verdict::Fail, message);
                result.findings.push(finding);
                Verdict::Fail
            }
            Err(error) => return Err(error.into()),
        };
        result.verdict = result.verdict.max(verdict);
        Ok(())
    }
}

impl From<Error> for Unjudged {
    fn from(error: Error) -> Self {
        match error {
            Error::Call(error) => error.into(),
            Error::Interrupted => Self::Interrupted,
            Error::NothingToDifferentiate(_) => Self::Needless,
            error => Self::Because(error.to_string()),
        }
    }
}
