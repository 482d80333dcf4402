//! `variants`: every form of an operator agrees with the plain call, and refuses an unsafe cast.

use super::{Attempt, Judged, Role, Trial, Unjudged, Watched};
use gradvet_catalog::{FormKind, Implementation, Sample, Variant};
use gradvet_check::{Array, CallError, Checker, DType, Finding};

impl Trial<'_> {
    pub(super) fn form_attempts(&self, of: &Implementation, samples: &[Sample]) -> Vec<Attempt> {
        let mut attempts = Vec::new();
        for form in &of.forms {
            let variant = Variant::of(of).form(form.clone());
            let mut accepted = samples.to_vec();
            accepted.retain(|sample| form.accepts(sample));
            let chosen = self.chosen(of, &variant, &accepted);
            let narrowing = variant.out_dtype(DType::I64);
            let first = chosen
                .first()
                .filter(|_| form.kind == FormKind::Out && !self.op.is_supplied());
            attempts.extend(first.map(|it| self.attempt(&narrowing, &it.sample, Role::AsGiven)));
            attempts.extend(chosen);
        }
        attempts
    }

    pub(super) fn plain_function(&self, attempt: &Attempt) -> Result<Watched<'_>, CallError> {
        let mut plain = Variant::default();
        plain.implementation = attempt.variant.implementation.clone();
        self.function(&plain, &attempt.sample)
    }

    pub(super) fn judge_form(&self, attempt: &Attempt, shrink: Option<&Finding>) -> Judged {
        let Attempt {
            variant, sample, ..
        } = attempt;
        let arrays = sample.arrays();
        let plain = self.plain_function(attempt)?;
        let outputs = plain.outputs(&[], &arrays)?;
        let result = outputs.first().ok_or(Unjudged::Needless)?;
        let in_place = variant
            .form
            .as_ref()
            .filter(|it| it.kind == FormKind::InPlace);
        let receiver = in_place.and_then(|form| form.receiver(sample));

        let target = variant.out_dtype.or(receiver.map(|at| arrays[at].dtype()));
        if let Some(target) = target.filter(|&target| target != result.dtype()) {
            if target.is_differentiable()
                || !result.dtype().is_differentiable()
                || result.is_empty()
            {
                return Err(Unjudged::Needless);
            }
            let what = format!(
                "a result of {} written to a tensor of {target}",
                result.dtype()
            );
            return self.judge_invalid(attempt, &what);
        }
        let fits = |arrays: &[Array], at: usize| {
            let outputs = plain.outputs(&[], &sample.with_arrays(arrays).arrays());
            let shape_of = |it: &Array| it.shape() == arrays[at].shape();
            outputs.is_ok_and(|outputs| outputs.first().is_some_and(shape_of))
        };
        if variant.out_dtype.is_some() || receiver.is_some_and(|at| !fits(&arrays, at)) {
            return Err(Unjudged::Needless);
        }

        let reference = self.reference_function(sample);
        let admit = |arrays: &[Array]| {
            self.admits(sample, arrays, reference.as_deref())
                && receiver.is_none_or(|at| fits(arrays, at))
        };
        let compared = self
            .function(variant, sample)
            .map_err(Unjudged::from)
            .and_then(|form| {
                let checker = Checker::new(&form, sample.inputs()).admit(&admit);
                let checker = checker.options(self.options(attempt, shrink));
                Ok(checker.compare(&plain, self.check)?)
            });
        match compared {
            Err(Unjudged::Raised(cause)) => Ok(self.error(format!(
                "This form fails where the plain call works: {cause}"
            ))),
            compared => compared,
        }
    }
}
