//! Runs the checker on one program.

use super::Subject;
use crate::checks::{Attempt, Watch, Watched};
use crate::{Case, Error, Fault, Outcome, Suite};
use gradvet_catalog::{Operand, Program, Step, Validator};
use gradvet_check::{
    Array, Audience, CallError, Check, CheckResult, Checker, Claim, DType, Finding, Options,
    Verdict, catch_panic,
};

pub(crate) struct Judge<'a> {
    suite: &'a Suite<'a>,
    pub(super) validator: Validator<'a>,
    watch: &'a dyn Watch,
    seed: u64,
}

impl<'a> Judge<'a> {
    pub fn new(suite: &'a Suite<'a>, watch: &'a dyn Watch, seed: u64) -> Self {
        Self {
            suite,
            validator: Validator::new(suite.catalog, suite.reference),
            watch,
            seed,
        }
    }

    /// Whether the library takes the last step of `program`, and gives results like `expected`.
    /// If it does not, that is for the suite to report.
    pub(super) fn runs_last_step(
        &self,
        program: &Program,
        operands: &[Array],
        expected: &[Array],
    ) -> bool {
        let Some(last) = program.steps.last() else {
            return false;
        };
        let alone = alone(last, operands, expected.len());
        let outputs = self
            .function(&alone)
            .and_then(|it| it.outputs(&[], operands));
        // A step that works in f32 would spoil the digits of the steps in f64 around it.
        let is_as_precise =
            |a: &Array, b: &Array| a.dtype() == b.dtype() && (fits_f32(b) || !fits_f32(a));
        let alike = |(a, b): (&Array, &Array)| {
            a.shape() == b.shape() && (!b.dtype().is_differentiable() || is_as_precise(a, b))
        };
        outputs.is_ok_and(|outputs| outputs.iter().zip(expected).all(alike))
    }

    /// The verdict of `check` at the subject's inputs.
    pub(super) fn result(&self, subject: &Subject, check: Check) -> Result<CheckResult, Error> {
        self.checked(subject, check, false, None)
    }

    /// The same, with its findings on smaller inputs.
    pub(super) fn shrunk_result(
        &self,
        subject: &Subject,
        check: Check,
    ) -> Result<CheckResult, Error> {
        self.checked(subject, check, true, None)
    }

    /// Makes the call of `case`, which is one of `program`, again.
    pub fn replay(&self, program: &Program, case: &Case) -> Result<Outcome, Error> {
        let Fault {
            finding, sample, ..
        } = &case.finding;
        let arrays: Vec<Array> = finding.inputs.iter().map(|it| it.array.clone()).collect();
        let subject = Subject {
            program: program.clone(),
            inputs: sample.with_arrays(&arrays).inputs(),
        };
        let stored = Some(finding).filter(|it| it.claim != Claim::Other);
        let result = self.checked(&subject, case.test.check, false, stored)?;
        let mut outcome = Outcome::new(case.test.clone(), result.verdict);
        outcome.notes = result.notes;
        let faults = result.findings.into_iter();
        faults.for_each(|it| outcome.add(self.fault(&subject, it)));
        Ok(outcome)
    }

    pub(super) fn fault(&self, subject: &Subject, finding: Finding) -> Fault {
        let mut fault = self.attempt(subject).fault(finding);
        fault.write_script(self.suite.library, self.suite.catalog, &subject.program);
        fault
    }

    fn attempt(&self, subject: &Subject) -> Attempt {
        Attempt::of_program(&subject.program, &subject.inputs, self.seed)
    }

    fn function(&self, subject: &Subject) -> Result<Watched<'a>, CallError> {
        self.watch.attempt(&self.attempt(subject));
        let Suite {
            catalog, library, ..
        } = *self.suite;
        Ok(Watched {
            function: catch_panic(|| library.program(catalog, &subject.program))?,
            watch: self.watch,
            usage: None,
        })
    }

    fn checked(
        &self,
        subject: &Subject,
        check: Check,
        shrink: bool,
        stored: Option<&Finding>,
    ) -> Result<CheckResult, Error> {
        let Subject { program, inputs } = subject;
        let unsupported = || CheckResult::new(check, Verdict::Unsupported);
        let run = || {
            let function = self.function(subject).map_err(gradvet_check::Error::Call)?;
            // Whether an in-place step changes the base of a view is each library's own choice.
            let compares = check == Check::Value && !program.steps.iter().any(Step::is_in_place);
            let reference = self
                .suite
                .reference
                .program(self.suite.catalog, program)
                .ok();
            let admit = |at: &[Array]| self.validator.results(program, at).is_some();
            // Sizes shrink only where exploring is on, so it gets the least share.
            let options = Options::new()
                .checks([check])
                .seed(self.seed)
                .audience(Audience::Catalog);
            let options = options.shrink(shrink).explore(shrink);
            let options = if shrink {
                options.share(0, usize::MAX)
            } else {
                options
            };
            let mut checker = Checker::new(&function, inputs.clone()).admit(&admit);
            if let Some(reference) = reference.as_deref().filter(|_| compares) {
                checker = checker.reference(reference);
            }
            let checker = checker.options(options);
            match stored {
                Some(finding) => checker.replay(finding),
                None => Ok(checker.run()?.results.pop().unwrap_or_else(unsupported)),
            }
        };
        match run() {
            Ok(result) => Ok(result),
            Err(gradvet_check::Error::Interrupted) => Err(Error::Interrupted),
            Err(gradvet_check::Error::BadInput(cause)) if stored.is_some() => {
                Err(Error::Invalid(cause))
            }
            Err(gradvet_check::Error::Call(CallError::Raised(cause))) => {
                let message = format!("The call fails on a valid input: {cause}");
                Ok(Finding::new(check, Verdict::Error, message).into())
            }
            Err(other) => {
                let mut result = unsupported();
                result.notes.push(other.to_string());
                Ok(result)
            }
        }
    }
}

fn fits_f32(array: &Array) -> bool {
    array.values().iter().all(|&x| DType::F32.round(x) == x)
}

/// The plain call of `step` on `operands`, as a program with so many `outputs`.
pub(super) fn alone(step: &Step, operands: &[Array], outputs: usize) -> Subject {
    let mut step = step.clone();
    step.variant.form = None;
    step.sample = step.sample.with_arrays(operands);
    step.operands = (0..operands.len()).map(Operand::Input).collect();
    let mut inputs = step.sample.inputs();
    for (input, operand) in inputs.iter_mut().zip(&step.operands) {
        input.name = operand.to_string();
    }
    let mut program = Program::default();
    program.steps = vec![step];
    program.outputs = (0..outputs).map(|at| Operand::Result(0, at)).collect();
    Subject { program, inputs }
}
