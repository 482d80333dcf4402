//! The state of one check of a step, which every comparison adds to.

use super::faults::Fault;
use super::gradient::Gradient;
use super::ledger::{Ledger, Status};
use super::runs::{Outcome, Runs, optional};
use super::step::{Form, Run};
use crate::model::Rng;
use crate::oracle::tolerance::cancellation;

pub(super) struct Audit<'r> {
    pub runs: &'r Runs<'r>,
    pub ledger: Ledger,
    pub faults: Vec<Fault>,
    pub notes: Vec<String>,
    pub rng: Rng,
    /// The parameters, in the order of their first use.
    pub order: Vec<usize>,
    /// The plain form's gradient with taps, once it has been asked for. It has none if it refuses.
    recorded: Option<Option<Gradient>>,
}

impl<'r> Audit<'r> {
    pub fn new(runs: &'r Runs<'r>, seed: u64) -> Self {
        Self {
            runs,
            ledger: Ledger::new(runs.names.len()),
            faults: Vec::new(),
            notes: Vec::new(),
            rng: Rng::new(seed, "training step"),
            order: (0..runs.names.len())
                .filter(|&it| runs.chosen[it])
                .collect(),
            recorded: None,
        }
    }

    /// The run that makes the record.
    pub fn recording() -> Run {
        Run::of(Form::Plain).with(|it| (it.tapped, it.records) = (true, true))
    }

    /// Has the adapter make its record, and gives that run's gradient if there are taps.
    pub fn record(&mut self) -> Outcome<Option<Gradient>> {
        if self.recorded.is_none() {
            let gradient = optional(self.runs.gradient(&Self::recording()))?;
            self.recorded = Some(
                gradient.filter(|it| it.parts.iter().any(|it| !self.runs.is_parameter(it.target))),
            );
        }
        Ok(self.recorded.clone().flatten())
    }

    /// Enters every parameter that the errors in some targets reach, with an estimate of its share.
    /// Each error's norm stands beside that of the gradient which had it. A second helping of a
    /// tap's gradient stands in for its error.
    pub fn spread(&mut self, errors: &[(usize, f64, f64)]) -> Outcome<()> {
        let Some(before) = self.record()? else {
            return Ok(());
        };
        // They may have been measured at a point nearby.
        let here = |&(target, error, norm): &(usize, f64, f64)| {
            let own = before
                .position(target)
                .map_or(0.0, |at| before.parts[at].norm());
            (
                target,
                if own * norm > 0.0 {
                    error * own / norm
                } else {
                    error
                },
                own,
            )
        };
        let errors: Vec<_> = errors.iter().map(here).collect();
        let is_wrong = |target| errors.iter().any(|it| it.0 == target);
        for &(target, error, norm) in errors.iter().filter(|it| self.runs.is_parameter(it.0)) {
            self.ledger.condemn(target, error, norm);
        }
        let taps = || errors.iter().filter(|it| !self.runs.is_parameter(it.0));
        let doubled = Run::of(Form::Plain).with(|run| {
            (run.tapped, run.doubled) = (true, taps().map(|it| it.0).collect());
        });
        if doubled.doubled.is_empty() {
            return Ok(());
        }
        let after = self.runs.gradient(&doubled)?;
        let pairs = || before.beside(&after);
        let sources =
            pairs().filter(|it| is_wrong(it.0.target) && !self.runs.is_parameter(it.0.target));
        let added: f64 = sources.map(|(a, b)| a.distance(b)).sum();
        let share = taps().map(|it| it.1).sum::<f64>() / added;
        let least = cancellation(before.format);
        for (before, after) in pairs().filter(|it| self.runs.is_parameter(it.0.target)) {
            let (change, norm) = (before.distance(after), before.norm());
            // A gradient that is zero by symmetry stays so, whatever comes back to it.
            let stays_zero = self.ledger.status(before.target) == Status::Zero && norm > 0.0;
            if change > least * norm / 16.0 && !stays_zero {
                self.ledger.condemn(before.target, share * change, norm);
            }
        }
        Ok(())
    }
}
