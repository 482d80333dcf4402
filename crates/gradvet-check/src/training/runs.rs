//! The one place where a step is run: the deadline, interrupts, counting and progress.

use super::gradient::Gradient;
use super::step::{Loss, Run, Step};
use crate::eval::{Progress, catch_panic};
use crate::model::{CallError, Check};
use std::cell::Cell;
use std::time::Instant;

pub(super) struct Runs<'a> {
    pub step: &'a dyn Step,
    pub names: Vec<String>,
    /// Whether each parameter is to be judged, and the relative error that it is meant to have.
    pub chosen: Vec<bool>,
    pub rtol: f64,
    pub deadline: Option<Instant>,
    pub progress: &'a Progress<'a>,
    pub passes: Cell<u64>,
}

/// A result, or the end of the whole check.
pub(super) type Outcome<T> = Result<T, CallError>;

impl Runs<'_> {
    pub fn is_out_of_time(&self) -> bool {
        self.passes.get() > 0 && self.deadline.is_some_and(|end| Instant::now() >= end)
    }

    pub fn is_parameter(&self, target: usize) -> bool {
        target < self.names.len()
    }

    /// Makes one call of the step, unless the time is up.
    pub fn call<T>(&self, call: impl FnOnce(&dyn Step) -> Outcome<T>) -> Outcome<T> {
        if self.is_out_of_time() {
            return Err(CallError::Interrupted);
        }
        (self.progress)(Check::Reverse, self.passes.get());
        self.passes.update(|passes| passes + 1);
        catch_panic(|| call(self.step))
    }

    pub fn gradient(&self, run: &Run) -> Outcome<Gradient> {
        let mut gradient = self.call(|step| step.gradient(run))?;
        gradient.level_magnitudes(self.names.len());
        gradient
            .parts
            .retain(|it| self.chosen.get(it.target) != Some(&false));
        Ok(gradient)
    }

    pub fn loss(&self, run: &Run) -> Outcome<Loss> {
        self.call(|step| step.loss(run))
    }
}

/// `None` for a run that the step refuses or fails in. Only an interruption ends the check.
pub(super) fn optional<T>(outcome: Outcome<T>) -> Outcome<Option<T>> {
    match outcome {
        Err(CallError::Interrupted) => Err(CallError::Interrupted),
        outcome => Ok(outcome.ok()),
    }
}
