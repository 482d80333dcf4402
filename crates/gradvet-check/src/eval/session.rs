//! The state of one run, and the one place where a function is called.

use super::guard::catch_panic;
use crate::model::{Array, CallError, Check, Function, Transform};
use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::time::Instant;

/// Says whether the function may be shown these inputs.
pub(crate) type Admit<'a> = dyn Fn(&[Array]) -> bool + 'a;

/// Is told the running check and the count of calls so far.
pub(crate) type Progress<'a> = dyn Fn(Check, u64) + 'a;

/// A call on this many elements counts twice against an allowance.
const ELEMENTS_A_CALL: u64 = 20_000;
/// A crash counts as this many calls, because a new process has to be started after it.
const CALLS_A_CRASH: u64 = 400;

/// Why a run makes no further call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stop {
    Interrupted,
    OutOfTime,
}

pub(crate) struct Session<'a> {
    pub function: &'a dyn Function,
    /// The reference, or the counterpart in a comparison.
    pub reference: Option<&'a dyn Function>,
    /// Whether the reference gives the intended derivatives, and not the values.
    pub follows_reference: bool,
    /// The relative error that a derivative is meant to have.
    pub rtol: f64,
    pub admit: Option<&'a Admit<'a>>,
    pub progress: Option<&'a Progress<'a>>,
    pub deadline: Option<Instant>,
    /// How many inputs the function itself has.
    pub arity: usize,
    /// Those that its user differentiates. A single test may hold some of them.
    pub differentiated: Vec<usize>,
    /// How many outputs it has, from its first call on.
    pub output_count: Cell<usize>,
    pub running: Cell<Check>,
    fallback_loops: RefCell<BTreeSet<String>>,
    crash: RefCell<Option<String>>,
    calls: Cell<u64>,
    /// The cost of the calls so far, in elements, and the cost at which the present allowance ends.
    work: Cell<u64>,
    most_work: Cell<u64>,
    stop: Cell<Option<Stop>>,
}

impl<'a> Session<'a> {
    pub fn new(function: &'a dyn Function, arity: usize) -> Self {
        Self {
            function,
            reference: None,
            follows_reference: false,
            rtol: 0.0,
            admit: None,
            progress: None,
            deadline: None,
            arity,
            differentiated: Vec::new(),
            output_count: Cell::new(0),
            running: Cell::new(Check::Value),
            fallback_loops: RefCell::default(),
            crash: RefCell::default(),
            calls: Cell::new(0),
            work: Cell::new(0),
            most_work: Cell::new(u64::MAX),
            stop: Cell::new(None),
        }
    }

    pub fn stop(&self) -> Option<Stop> {
        self.stop.get()
    }

    /// How many calls have been made.
    pub fn calls(&self) -> u64 {
        self.calls.get()
    }

    /// Whether calls are being refused. What was concluded meanwhile rests on nothing.
    pub fn is_spent(&self) -> bool {
        self.stop().is_some() || self.work.get() > self.most_work.get()
    }

    /// `None` once calls are refused, so that no large input is made for one.
    pub fn ensure_calls(&self) -> Option<()> {
        (!self.is_spent()).then_some(())
    }

    /// Runs `task` with an allowance of this many calls on so many `elements`, or fewer larger ones.
    /// It counts work and not time, so that runs repeat. A task that runs out has no result.
    pub fn within<T>(&self, calls: u64, elements: usize, task: impl FnOnce() -> T) -> Option<T> {
        let outer = self.most_work.get();
        let end = self.work.get() + calls * (ELEMENTS_A_CALL + elements as u64);
        self.most_work.set(end.min(outer));
        let result = Some(task()).filter(|_| !self.is_spent());
        self.most_work.set(outer);
        result
    }

    /// The operators that were batched by a loop since this was last asked.
    pub fn take_fallback_loops(&self) -> Vec<String> {
        self.fallback_loops.take().into_iter().collect()
    }

    /// How the forward pass first crashed since this was last asked, if it did.
    pub fn take_crash(&self) -> Option<String> {
        self.crash.take()
    }

    pub(super) fn call(
        &self,
        function: &dyn Function,
        transforms: &[Transform],
        inputs: &[Array],
    ) -> Result<Vec<Array>, CallError> {
        if self
            .deadline
            .is_some_and(|end| self.calls.get() > 0 && Instant::now() >= end)
        {
            self.stop.set(self.stop().or(Some(Stop::OutOfTime)));
        }
        if self.is_spent() {
            return Err(CallError::Interrupted);
        }
        if let Some(progress) = self.progress {
            progress(self.running.get(), self.calls.get());
        }
        let elements: usize = inputs.iter().map(Array::len).sum();
        self.calls.update(|calls| calls + 1);
        self.work
            .update(|work| work + ELEMENTS_A_CALL + elements as u64);
        let outputs =
            catch_panic(|| function.call(transforms, inputs)).inspect_err(|error| match error {
                CallError::Interrupted => self.stop.set(Some(Stop::Interrupted)),
                CallError::Crashed(how) => {
                    self.work
                        .update(|work| work + CALLS_A_CRASH * ELEMENTS_A_CALL);
                    if transforms.is_empty() {
                        self.crash.borrow_mut().get_or_insert_with(|| how.clone());
                    }
                }
                _ => {}
            })?;
        self.fallback_loops
            .borrow_mut()
            .extend(outputs.fallback_loops);
        Ok(outputs.arrays)
    }
}
