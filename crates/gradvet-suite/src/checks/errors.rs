//! `errors`: an invalid call is refused.

use super::{Attempt, Judged, Role, Trial};
use gradvet_catalog::{Implementation, Variant};
use gradvet_check::{CallError, CheckResult, Finding, Verdict};

const ACCEPTED: &str = "An invalid call is accepted: ";

/// What was invalid about the call of a finding that [`Trial::judge_invalid`] made.
pub(super) fn reason_in(finding: &Finding) -> String {
    let reason = finding.message.strip_prefix(ACCEPTED);
    let reason = reason.unwrap_or("the case's sample");
    reason.trim_end_matches('.').to_owned()
}

impl Trial<'_> {
    pub(super) fn invalid_attempts(&self, of: &Implementation) -> Vec<Attempt> {
        let variant = Variant::of(of);
        let inputs = self
            .op
            .error_inputs(self.dtype, self.round.seed)
            .into_iter();
        let attempts = inputs.map(|it| self.attempt(&variant, &it.sample, Role::Invalid(it.what)));
        attempts.collect()
    }

    /// Any error is a refusal, and so is a panic: some libraries have no other way.
    pub(super) fn judge_invalid(&self, attempt: &Attempt, what: &str) -> Judged {
        let Attempt {
            variant, sample, ..
        } = attempt;
        let function = self.function(variant, sample);
        match function.and_then(|function| function.outputs(&[], &sample.arrays())) {
            Ok(outputs) => {
                let message = format!("{ACCEPTED}{what}.");
                let mut finding = Finding::new(self.check, Verdict::Fail, message);
                let returned = outputs.iter().map(|output| format!("It returns {output}"));
                finding.advice.extend(returned);
                Ok(finding.into())
            }
            Err(CallError::Raised(_)) => Ok(CheckResult::new(self.check, Verdict::Pass)),
            Err(error) => Err(error.into()),
        }
    }

    pub(super) fn error(&self, message: String) -> CheckResult {
        Finding::new(self.check, Verdict::Error, message).into()
    }
}
