//! What is known of each parameter's gradient.

use crate::model::{InputResult, Verdict};

/// From the best to the worst. A parameter keeps the worst that any comparison gives it.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(super) enum Status {
    /// No test has reached it yet.
    Open,
    /// An error of this relative size would have been caught.
    Resolved(f64),
    /// Its formula is right, but in the model's dtype it is largely rounding error.
    Noisy,
    /// It is too small to change the loss, and should be.
    Zero,
    Unused,
    /// It lies in a module whose gradient the user has declared to be intended.
    Intended,
    Unresolved,
    Wrong,
    /// It gets no gradient, although the loss depends on it.
    Starved,
}

#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub status: Status,
    /// The relative error that was measured, or estimated from a fault further on.
    pub error: Option<f64>,
}

pub(super) struct Ledger(Vec<Entry>);

impl Ledger {
    pub fn new(count: usize) -> Self {
        let (status, error) = (Status::Open, None);
        Self(vec![Entry { status, error }; count])
    }

    /// That of a tap stays open.
    pub fn status(&self, target: usize) -> Status {
        self.0.get(target).map_or(Status::Open, |it| it.status)
    }

    /// Whether a parameter's gradient has no relative error, because it is zero.
    pub fn is_zero(&self, target: usize) -> bool {
        matches!(self.status(target), Status::Zero | Status::Unused)
    }

    pub fn enter(&mut self, target: usize, status: Status) {
        if let Some(entry) = self.0.get_mut(target).filter(|it| status > it.status) {
            entry.status = status;
        }
    }

    pub fn forget(&mut self, target: usize) {
        self.0[target].status = Status::Open;
    }

    /// Forgets all but the faults.
    pub fn reopen(&mut self) {
        let sound = self.0.iter_mut().filter(|it| it.status < Status::Wrong);
        sound.for_each(|it| it.status = Status::Open);
    }

    pub fn measure(&mut self, target: usize, error: f64) {
        if let Some(entry) = self.0.get_mut(target).filter(|_| error.is_finite()) {
            entry.error = Some(entry.error.map_or(error, |it| it.max(error)));
        }
    }

    /// Enters a gradient of this `norm`, which is off by `gap`.
    pub fn condemn(&mut self, target: usize, gap: f64, norm: f64) {
        let is_missing = norm == 0.0;
        self.enter(
            target,
            [Status::Wrong, Status::Starved][usize::from(is_missing)],
        );
        self.measure(target, if is_missing { 1.0 } else { gap / norm });
    }

    pub fn result(&self, target: usize, name: &str) -> InputResult {
        let Entry { status, error } = self.0[target];
        let (verdict, note) = match status {
            Status::Open => (Verdict::Inconclusive, Some("not reached")),
            Status::Resolved(_) => (Verdict::Pass, None),
            Status::Noisy => (Verdict::Pass, Some("formula only")),
            Status::Zero => (Verdict::Pass, Some("zero")),
            Status::Unused => (Verdict::Pass, Some("unused")),
            Status::Intended => (Verdict::Pass, Some("intended")),
            Status::Unresolved => (Verdict::Inconclusive, None),
            Status::Wrong => (Verdict::Fail, None),
            Status::Starved => (Verdict::Fail, Some("no gradient")),
        };
        let mut result = InputResult::new(name, verdict);
        if let Status::Resolved(resolution) = status {
            result.resolution = Some(resolution);
        }
        result.error = error.filter(|_| !self.is_zero(target));
        result.note = note.map(str::to_owned);
        result
    }
}
