//! `dtypes`: the dtypes that a library claims are the ones that work, forward and backward.

use super::{Attempt, Role, Trial};
use crate::{Error, Outcome};
use gradvet_catalog::{Implementation, Sample, Variant};
use gradvet_check::{Array, Backward, CallError, DType, Finding, Transform, Verdict};

#[derive(Clone, Copy, PartialEq)]
enum Pass {
    Forward,
    Backward,
}

/// What one sample shows about a dtype.
enum Evidence {
    Works,
    /// It runs, but every gradient is zero, as it also is where the library has none.
    Idle,
    Refused(CallError),
    /// Nothing: the sample has no derivative, or its options are lacking in every dtype.
    None,
}

impl Trial<'_> {
    pub(super) fn dtypes(
        &self,
        of: &[Implementation],
        samples: &[Sample],
    ) -> Result<Outcome, Error> {
        let mut outcome = self.tally().outcome;
        let is_full = |sample: &&Sample| sample.arrays().iter().all(|array| !array.is_empty());
        for implementation in of {
            let variant = Variant::of(implementation);
            let attempt = |it: &Sample| self.attempt(&variant, it, Role::AsGiven);
            let attempts: Vec<Attempt> = samples.iter().filter(is_full).map(attempt).collect();
            let runs = implementation.dtypes.contains(&self.dtype);
            self.test_claim(implementation, Pass::Forward, &attempts, &mut outcome)?;
            if runs && self.op.is_differentiable() && self.dtype.is_differentiable() {
                self.test_claim(implementation, Pass::Backward, &attempts, &mut outcome)?;
            }
        }
        Ok(outcome)
    }

    /// A claim holds if one sample works. Its absence holds if one sample is refused, because a
    /// library may take any dtype for a call that computes nothing.
    fn test_claim(
        &self,
        of: &Implementation,
        pass: Pass,
        attempts: &[Attempt],
        outcome: &mut Outcome,
    ) -> Result<(), Error> {
        let (claims, what) = match pass {
            Pass::Forward => (&of.dtypes, "forward"),
            Pass::Backward => (&of.backward_dtypes, "backward"),
        };
        let (dtype, claimed) = (self.dtype, claims.contains(&self.dtype));
        let mut against = None;
        for attempt in attempts {
            match (claimed, self.evidence(of, pass, attempt)) {
                (_, Evidence::Refused(CallError::Interrupted)) => return Err(Error::Interrupted),
                (true, Evidence::Works | Evidence::Idle) | (false, Evidence::Refused(_)) => {
                    outcome.weigh(Verdict::Pass, None);
                    return Ok(());
                }
                (true, Evidence::Refused(cause)) => {
                    let message =
                        format!("The {what} pass is claimed in {dtype}, but fails: {cause}");
                    against.get_or_insert((attempt, Verdict::Error, message));
                }
                (false, Evidence::Works) => {
                    let message =
                        format!("The {what} pass works in {dtype}, which is not claimed.");
                    against.get_or_insert((attempt, Verdict::Fail, message));
                }
                (_, Evidence::None | Evidence::Idle) => {}
            }
        }
        if let Some((attempt, verdict, message)) = against {
            let mut finding = Finding::new(self.check, verdict, message);
            let advice =
                "Every sample agrees. Fix the library, or the dtypes that its adapter lists.";
            finding.advice.push(advice.to_owned());
            outcome.add(attempt.fault(finding));
        }
        Ok(())
    }

    fn evidence(&self, of: &Implementation, pass: Pass, attempt: &Attempt) -> Evidence {
        self.watch.attempt(attempt);
        let Attempt {
            variant, sample, ..
        } = attempt;
        let lacking_elsewhere = |other: &DType| {
            let cast = |it: &Array| {
                if it.dtype() == self.dtype {
                    it.cast(*other)
                } else {
                    it.clone()
                }
            };
            let arrays: Vec<Array> = sample.arrays().iter().map(cast).collect();
            let tried = self.try_pass(pass, variant, &sample.with_arrays(&arrays));
            matches!(tried, Err(CallError::Unsupported(_)))
        };
        let other = of.dtypes.iter().find(|&&it| it != self.dtype);
        match self.try_pass(pass, variant, sample) {
            Err(CallError::Unsupported(_)) if other.is_some_and(lacking_elsewhere) => {
                Evidence::None
            }
            tried => tried.unwrap_or_else(Evidence::Refused),
        }
    }

    fn try_pass(
        &self,
        pass: Pass,
        variant: &Variant,
        sample: &Sample,
    ) -> Result<Evidence, CallError> {
        let mut arrays = sample.arrays();
        let forward = self.function(variant, sample).and_then(|function| {
            let results = function.outputs(&[], &arrays)?;
            Ok((function, results))
        });
        let (function, results) = match (pass, forward) {
            (Pass::Forward, forward) => return forward.map(|_| Evidence::Works),
            (Pass::Backward, Ok(forward)) => forward,
            (Pass::Backward, Err(_)) => return Ok(Evidence::None),
        };
        let inputs = sample.inputs();
        let wrt: Vec<usize> = (0..inputs.len())
            .filter(|&at| inputs[at].differentiable)
            .collect();
        let varies = |&at: &usize| {
            results[at].dtype().is_differentiable() && !self.op.is_constant_output(at)
        };
        let outputs: Vec<usize> = (0..results.len()).filter(varies).collect();
        if wrt.is_empty() || outputs.is_empty() {
            return Ok(Evidence::None);
        }
        // Any cotangent of the right shape and dtype will do, and each output is one.
        arrays.extend(outputs.iter().map(|&at| results[at].contiguous()));
        let backward = Backward::Once;
        let gradients = function.outputs(
            &[Transform::Reverse {
                wrt,
                outputs,
                backward,
            }],
            &arrays,
        )?;
        let is_zero = |gradient: &Array| gradient.values().iter().all(|&value| value == 0.0);
        Ok(if gradients.iter().all(is_zero) {
            Evidence::Idle
        } else {
            Evidence::Works
        })
    }
}
