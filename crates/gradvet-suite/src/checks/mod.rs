//! One test: draws its attempts, has each judged, and keeps the smallest finding of each fault.

mod attempts;
mod dtypes;
mod errors;
mod function;
mod supplied;
mod variants;
mod watch;

pub(crate) use attempts::Attempt;
pub(crate) use supplied::has_test;
pub(crate) use watch::{Unwatched, Usage, Watch, Watched};

use crate::{Decompositions, Error, Fault, Outcome, Test};
use attempts::Role;
use gradvet_catalog::{Catalog, Implementation, Library, Op, Program, Sample, Variant};
use gradvet_check::{
    CallError, Check, CheckResult, Claim, DType, Finding, UnknownName, Verdict, catch_panic,
};
use serde::{Deserialize, Serialize};
use std::cell::Cell;

/// Shrinking cannot change a sample's options, so a few samples of each fault get their turn.
const SHRINK_CANDIDATES: usize = 3;

/// A finding on this many elements needs no further candidate.
const SMALL_ENOUGH: usize = 8;

/// A test above first order starts no further attempt after this many calls, unless it is thorough.
const HIGHER_ORDER_CALLS: u64 = 15_000;

/// The seed and the depth of one pass over the tests.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Round {
    pub seed: u64,
    pub thorough: bool,
}

/// Why an attempt was not judged.
enum Unjudged {
    /// It does not apply, and there is nothing to say.
    Needless,
    /// The library lacks something, or the attempt is left out for this reason.
    Because(String),
    /// The library failed on the plain call.
    Raised(String),
    /// A stored case makes no sense.
    Refused(String),
    Interrupted,
}

impl From<CallError> for Unjudged {
    fn from(error: CallError) -> Self {
        match error {
            CallError::Unsupported(why) => Self::Because(why),
            CallError::Interrupted => Self::Interrupted,
            error => Self::Raised(error.to_string()),
        }
    }
}

type Judged = Result<CheckResult, Unjudged>;

/// One test under way.
pub(crate) struct Trial<'a> {
    pub catalog: &'a Catalog,
    pub library: &'a dyn Library,
    /// The reference, if it has the operator.
    pub reference: Option<&'a dyn Library>,
    pub op: &'a Op,
    pub implementations: Vec<Implementation>,
    pub dtype: DType,
    pub check: Check,
    pub round: Round,
    pub watch: &'a dyn Watch,
    /// Whether an attempt at a higher order has met a fault of a lower one.
    pub fails_at_lower_order: Cell<bool>,
    /// Why the library's own tests leave this one out, if they do.
    pub exemption: Option<String>,
    pub usage: Usage,
}

/// What the attempts of a test have given so far.
struct Tally<'t> {
    outcome: Outcome,
    /// Every finding, as it was found, with its attempt.
    found: Vec<(Fault, &'t Attempt)>,
    /// The attempts whose plain call failed, as findings.
    raised: Vec<Fault>,
    attempts: usize,
}

impl Trial<'_> {
    pub fn run(&self) -> Result<(Outcome, Decompositions), Error> {
        let mut reached = Decompositions::default();
        let (dtype, seed) = (self.dtype, self.round.seed);
        let drawn = match self.check {
            Check::Errors => self.op.try_error_inputs(dtype, seed).map(|_| Vec::new()),
            _ => self.op.try_samples(dtype, seed),
        };
        let samples = match drawn {
            Ok(samples) => samples,
            Err(cause) => {
                let mut outcome = self.tally().outcome;
                outcome.weigh(Verdict::Error, None);
                outcome.note(format!("Its samples cannot be drawn: {cause}"));
                return Ok((outcome, reached));
            }
        };
        if self.check == Check::Dtypes {
            return Ok((self.dtypes(&self.implementations, &samples)?, reached));
        }
        let attempts = self.attempts(&self.thinned(samples));
        let mut tally = self.tally();
        for attempt in &attempts {
            if attempt.role == Role::Spare && tally.outcome.verdict != Verdict::Unsupported {
                continue;
            }
            if self.is_spent() {
                let note = "Its differences are costly, so some samples are left out.";
                tally.outcome.note(note.to_owned());
                break;
            }
            let judged = self.judge(attempt, None, &mut reached);
            self.count(&mut tally, attempt, judged)?;
        }
        let found = std::mem::take(&mut tally.found);
        let mut outcome = self.close(tally);
        for fault in self.shrunk(found)? {
            outcome.add(self.with_script(fault));
        }
        self.exempt(&mut outcome);
        Ok((outcome, reached))
    }

    fn is_spent(&self) -> bool {
        let is_higher = matches!(self.check, Check::SecondOrder | Check::ThirdOrder);
        is_higher && !self.round.thorough && self.usage.calls.get() > HIGHER_ORDER_CALLS
    }

    fn with_script(&self, mut fault: Fault) -> Fault {
        let program = Program::of(self.op, &fault.variant, &fault.sample);
        if self.uses_checker() {
            fault.write_script(self.library, self.catalog, &program);
        }
        fault
    }

    pub fn replay(&self, fault: &Fault) -> Result<Outcome, Error> {
        let implementation = self.implementation_of(fault)?;
        if self.check == Check::Dtypes {
            let samples = std::slice::from_ref(&fault.sample);
            return self.dtypes(std::slice::from_ref(implementation), samples);
        }
        let attempt = Attempt {
            variant: fault.variant.clone(),
            sample: fault.sample.clone(),
            seed: fault.seed,
            role: match self.check {
                Check::Errors => Role::Invalid(errors::reason_in(&fault.finding)),
                _ => Role::Exploring(0, 1),
            },
        };
        self.watch.attempt(&attempt);
        let finding = &fault.finding;
        let judged = match (finding.inputs.is_empty(), finding.claim, finding.verdict) {
            (false, Claim::Other, Verdict::Error) if self.uses_checker() => {
                self.replay_crash(&attempt, finding)
            }
            (false, claim, _) if claim != Claim::Other && self.uses_checker() => {
                self.replay_call(&attempt, finding)
            }
            _ => self.judge(&attempt, Some(finding), &mut Decompositions::default()),
        };
        // All that an empty sample can show is that the call runs.
        let judged = match judged {
            Err(Unjudged::Needless) if !self.has_elements(&attempt) => {
                Ok(CheckResult::new(self.check, Verdict::Pass))
            }
            judged => judged,
        };
        let mut tally = self.tally();
        self.count(&mut tally, &attempt, judged)?;
        let found = std::mem::take(&mut tally.found);
        let mut outcome = self.close(tally);
        found.into_iter().for_each(|(fault, _)| outcome.add(fault));
        Ok(outcome)
    }

    /// The implementation that a stored finding names, if its sample is a call of the operator.
    fn implementation_of(&self, fault: &Fault) -> Result<&Implementation, Error> {
        let mut parameters = self.op.parameters().iter();
        if let Some(missing) = parameters.find(|it| fault.sample.arg(&it.name).is_none()) {
            return Err(Error::invalid(format_args!(
                "the case's sample lacks the argument `{}` of {}",
                missing.name, self.op
            )));
        }
        let wanted = fault.variant.implementation.as_deref();
        let mut all = self.implementations.iter();
        let found = all.find(|it| wanted.is_none_or(|name| name == it.name));
        found.ok_or_else(|| {
            let known = self.implementations.iter().map(|it| &*it.name);
            UnknownName::new("implementation", wanted.unwrap_or_default(), known).into()
        })
    }

    fn uses_checker(&self) -> bool {
        self.check.applies_to_functions() || self.check == Check::Variants
    }

    fn function(&self, variant: &Variant, sample: &Sample) -> Result<Watched<'_>, CallError> {
        let function = catch_panic(|| self.library.function(self.op, variant, sample))?;
        Ok(Watched {
            function,
            watch: self.watch,
            usage: Some(&self.usage),
        })
    }

    fn judge(
        &self,
        attempt: &Attempt,
        shrink: Option<&Finding>,
        reached: &mut Decompositions,
    ) -> Judged {
        self.watch.attempt(attempt);
        match &attempt.role {
            Role::Invalid(what) => self.judge_invalid(attempt, what),
            _ if self.check == Check::Variants => self.judge_form(attempt, shrink),
            _ if self.check.applies_to_functions() => self.judge_function(attempt, shrink),
            _ => {
                let Attempt { sample, seed, .. } = attempt;
                let own =
                    catch_panic(|| self.library.run_check(self.check, self.op, sample, *seed))?;
                reached.ran.extend(own.decompositions_run);
                reached.missing.extend(own.without_decomposition);
                Ok(own.result)
            }
        }
    }

    fn tally<'t>(&self) -> Tally<'t> {
        let test = Test::new(self.op.name(), self.dtype, self.check);
        let mut outcome = Outcome::new(test, Verdict::Unsupported);
        outcome.family = self.op.family().to_string();
        Tally {
            outcome,
            found: Vec::new(),
            raised: Vec::new(),
            attempts: 0,
        }
    }

    fn count<'t>(
        &self,
        tally: &mut Tally<'t>,
        attempt: &'t Attempt,
        judged: Judged,
    ) -> Result<(), Error> {
        tally.attempts += 1;
        match judged {
            Ok(result) => {
                tally.outcome.weigh(result.verdict, result.resolution);
                result
                    .notes
                    .into_iter()
                    .for_each(|it| tally.outcome.note(it));
                for mut finding in result.findings {
                    finding.check = self.check;
                    let fault = attempt.fault(finding);
                    self.watch.found(&fault);
                    tally.found.push((fault, attempt));
                }
            }
            Err(Unjudged::Raised(cause)) => {
                let message = format!("The call fails on a valid input: {cause}");
                let finding = Finding::new(self.check, Verdict::Error, message);
                tally.raised.push(attempt.fault(finding));
            }
            Err(Unjudged::Because(why)) => tally.outcome.note(why),
            Err(Unjudged::Needless) => {}
            Err(Unjudged::Refused(cause)) => return Err(Error::Invalid(cause)),
            Err(Unjudged::Interrupted) => return Err(Error::Interrupted),
        }
        Ok(())
    }

    /// A plain call that fails is a fault of `value`. The other checks would only repeat it, so
    /// they report it only if it leaves them nothing to judge.
    fn close(&self, tally: Tally<'_>) -> Outcome {
        let Tally {
            mut outcome,
            raised,
            attempts,
            ..
        } = tally;
        let repeats = self.check != Check::Value && self.uses_checker();
        if !repeats || raised.len() == attempts {
            raised.into_iter().for_each(|fault| outcome.add(fault));
        } else if !raised.is_empty() {
            let note = "Samples on which the plain call fails are left out: `value` reports them.";
            outcome.notes.push(note.to_owned());
        }
        outcome
    }

    /// Runs the attempts with the smallest findings of each fault again, this time shrinking.
    fn shrunk(&self, mut found: Vec<(Fault, &Attempt)>) -> Result<Vec<Fault>, Error> {
        found.sort_by_cached_key(|(fault, _)| fault.size());
        let mut kept: Vec<Fault> = Vec::new();
        while let Some((first, _)) = found.first() {
            let kind = first.kind();
            let alike: Vec<_> = found.extract_if(.., |(it, _)| it.kind() == kind).collect();
            let mut best = alike[0].0.clone();
            for (unshrunk, attempt) in alike.iter().take(SHRINK_CANDIDATES) {
                if !self.uses_checker() || unshrunk.finding.inputs.is_empty() {
                    continue;
                }
                let smaller = self.shrink(attempt, unshrunk)?;
                best = std::cmp::min_by_key(smaller, best, Fault::size);
                if best.size() <= SMALL_ENOUGH {
                    break;
                }
            }
            kept.push(best);
        }
        Ok(kept)
    }

    /// The shrunk form of `unshrunk`. Shrinking may sharpen the diagnosis, and so change the kind.
    fn shrink(&self, attempt: &Attempt, unshrunk: &Fault) -> Result<Fault, Error> {
        let findings = match self.judge(
            attempt,
            Some(&unshrunk.finding),
            &mut Decompositions::default(),
        ) {
            Ok(result) => result.findings,
            Err(Unjudged::Interrupted) => return Err(Error::Interrupted),
            Err(_) => Vec::new(),
        };
        let mut faults: Vec<Fault> = findings.into_iter().map(|it| attempt.fault(it)).collect();
        faults.retain(|it| it.finding.verdict == unshrunk.finding.verdict);
        let only = (faults.len() == 1).then_some(0);
        let same = faults.iter().position(|it| it.kind() == unshrunk.kind());
        let alike = |it: &Fault| it.finding.transforms == unshrunk.finding.transforms;
        Ok(same
            .or_else(|| faults.iter().position(alike))
            .or(only)
            .map_or_else(|| unshrunk.clone(), |at| faults.swap_remove(at)))
    }
}
