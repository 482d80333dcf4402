//! Which samples a test tries, and how much of the exploring each does.
//!
//! A library has one formula for a derivative and one kernel for each dtype. So the widest dtype
//! gets the most work, and the others get less the further a check is from their kernels.

use super::{Trial, Watched, supplied};
use crate::Fault;
use gradvet_catalog::{Implementation, Program, Sample, Variant};
use gradvet_check::{Check, DType, Finding, Input, Rng};
use serde::{Deserialize, Serialize};

/// One sample, on one implementation and form.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Attempt {
    pub variant: Variant,
    pub sample: Sample,
    pub(super) seed: u64,
    pub(super) role: Role,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Role {
    /// A valid call, which does part `.0` of `.1` of the exploring.
    Exploring(usize, usize),
    /// A valid call, judged as it is given.
    AsGiven,
    /// The same, but tried only while the test has judged nothing.
    Spare,
    /// A call with huge, tiny or non-finite values, or outside the domain.
    Extreme,
    /// A call that must be refused, for this reason.
    Invalid(String),
}

/// How much of the samples, and of the exploring around them, a test takes.
#[derive(Clone, Copy)]
pub(super) enum Depth {
    /// One in this many of both.
    Part(usize),
    /// Every sample, and one in this many of the exploring.
    Spread(usize),
    /// Every sample, without exploring.
    Samples,
    /// One sample, without exploring.
    Glance,
}

/// A few samples may all be poor ones, such as a scalar for `layout`, so this many stand by.
const SPARES: usize = 6;

const WHOLE: Depth = Depth::Part(1);

/// The depth of `check` in an implementation's widest dtype; in f32 and complex128; in the rest.
fn depths(check: Check) -> [Depth; 3] {
    use Depth::{Glance, Part, Samples};
    match check {
        Check::Value => [WHOLE, WHOLE, Samples],
        Check::Reverse => [WHOLE, WHOLE, Part(4)],
        Check::Forward | Check::Vmap | Check::Layout => [WHOLE, Part(4), Glance],
        Check::SecondOrder => [WHOLE, Glance, Glance],
        Check::Compiled => [WHOLE; 3],
        Check::Decomposition => [WHOLE, Part(4), Part(4)],
        Check::ThirdOrder | Check::Variants => [Part(4), Glance, Glance],
        _ => [Part(2), Glance, Glance],
    }
}

impl Attempt {
    /// The call of `program` on `inputs`.
    pub fn of_program(program: &Program, inputs: &[Input], seed: u64) -> Self {
        let mut variant = Variant::default();
        variant.program = Some(Box::new(program.clone()));
        let named = |sample: Sample, input: &Input| sample.with(&input.name, input.clone());
        Self {
            variant,
            sample: inputs.iter().fold(Sample::new(), named),
            seed,
            role: Role::AsGiven,
        }
    }

    pub fn fault(&self, finding: Finding) -> Fault {
        Fault::new(
            finding,
            self.variant.clone(),
            self.sample.clone(),
            self.seed,
        )
    }
}

impl Trial<'_> {
    pub(super) fn attempts(&self, samples: &[Sample]) -> Vec<Attempt> {
        let claiming = self.implementations.iter();
        let mut claiming = claiming.filter(|it| it.dtypes.contains(&self.dtype));
        if self.check == Check::Errors {
            return claiming.flat_map(|it| self.invalid_attempts(it)).collect();
        }
        let plain = |of| self.chosen(of, &Variant::of(of), samples);
        match self.check {
            Check::Variants => claiming
                .flat_map(|it| self.form_attempts(it, samples))
                .collect(),
            Check::Value if !self.op.is_supplied() => claiming
                .flat_map(|it| [plain(it), self.extreme(it)].concat())
                .collect(),
            check if check.applies_to_functions() => claiming.flat_map(plain).collect(),
            _ => claiming.next().map(plain).unwrap_or_default(),
        }
    }

    pub(super) fn attempt(&self, variant: &Variant, sample: &Sample, role: Role) -> Attempt {
        Attempt {
            variant: variant.clone(),
            sample: sample.clone(),
            seed: self.round.seed,
            role,
        }
    }

    fn extreme(&self, of: &Implementation) -> Vec<Attempt> {
        let samples = self.op.extreme_samples(self.dtype, self.round.seed);
        let attempt = |sample| self.attempt(&Variant::of(of), sample, Role::Extreme);
        samples.iter().map(attempt).collect()
    }

    /// The attempts of `variant` on as many of `samples` as this test's depth takes. Which ones
    /// those are differs from one dtype, check, form and seed to the next.
    pub(super) fn chosen(
        &self,
        of: &Implementation,
        variant: &Variant,
        samples: &[Sample],
    ) -> Vec<Attempt> {
        let form = variant.form.as_ref().map(ToString::to_string);
        let label = format!(
            "{} {} {} {}",
            self.op.name(),
            self.dtype,
            self.check,
            form.unwrap_or_default()
        );
        let turn = Rng::new(self.round.seed, &label).below(samples.len());
        let as_given = |sample| self.attempt(variant, sample, Role::AsGiven);
        let part = match self.depth(of) {
            Depth::Samples => return samples.iter().map(as_given).collect(),
            Depth::Part(step) => self.shared(variant, samples, turn % step, step, step),
            Depth::Spread(part) => self.shared(variant, samples, turn % part, 1, part),
            Depth::Glance => None,
        };
        let in_turn = || samples[turn..].iter().chain(&samples[..turn]);
        let glance = || {
            let mut able = in_turn().map(as_given).filter(|it| self.can_explore(it));
            able.next().map(|attempt| vec![attempt])
        };
        let Some(mut attempts) = part.or_else(glance) else {
            // No sample runs, and each is to say why.
            return samples.iter().map(as_given).collect();
        };
        let is_left = |sample: &&Sample| attempts.iter().all(|it| it.sample != **sample);
        let is_rich = |sample: &&Sample| sample.arrays().iter().any(|it| it.len() > 1);
        let spares = in_turn().filter(is_left).filter(is_rich).take(SPARES);
        let spares: Vec<_> = spares
            .map(|it| self.attempt(variant, it, Role::Spare))
            .collect();
        attempts.extend(spares);
        attempts
    }

    fn depth(&self, of: &Implementation) -> Depth {
        let defined = self.op.defined_dtypes();
        let widest = defined.iter().find(|it| of.dtypes.contains(it));
        let [in_widest, in_common, in_rest] = depths(self.check);
        match self.dtype {
            _ if self.round.thorough => WHOLE,
            _ if self.op.is_rationed() => supplied::depth(self.check, self.dtype),
            dtype if widest == Some(dtype) => in_widest,
            DType::F32 | DType::C128 => in_common,
            _ => in_rest,
        }
    }

    /// Every `step`-th sample, with one in `part` of the exploring shared among those that can do
    /// some. `first` says which of each. `None` if none can.
    fn shared(
        &self,
        variant: &Variant,
        samples: &[Sample],
        first: usize,
        step: usize,
        part: usize,
    ) -> Option<Vec<Attempt>> {
        let taken = samples.iter().skip(first % step).step_by(step);
        let mut attempts: Vec<_> = taken
            .map(|it| self.attempt(variant, it, Role::AsGiven))
            .collect();
        let able: Vec<_> = attempts
            .iter_mut()
            .filter(|it| self.can_explore(it))
            .collect();
        let count = able.len();
        for (index, attempt) in able.into_iter().enumerate() {
            attempt.role = Role::Exploring(first + index * part, count * part);
        }
        (count > 0).then_some(attempts)
    }

    /// A sample that is empty, or that the library does not run, would lose its part.
    fn can_explore(&self, attempt: &Attempt) -> bool {
        self.watch.attempt(attempt);
        let arrays = attempt.sample.arrays();
        let runs = |function: Watched<'_>| function.outputs(&[], &arrays).is_ok();
        arrays.iter().all(|array| !array.is_empty()) && self.plain_function(attempt).is_ok_and(runs)
    }
}
