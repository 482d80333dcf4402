//! Levels: which running transform a wrapper belongs to.
//!
//! Ids only grow, so an inner transform is above every outer one, and no two are ever confused.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use crate::{ErrorKind, Result, Tensor};

/// The id of the tape behind `backward`, the lowest level. Plain tensors count as 0.
pub(crate) const TAPE_ID: u64 = 1;

static NEXT_ID: AtomicU64 = AtomicU64::new(TAPE_ID + 1);

/// An id above that of every level so far, and not above any later one.
pub(crate) fn next_id() -> u64 {
    NEXT_ID.load(Relaxed)
}

#[derive(Clone)]
pub(crate) struct Level(Option<Arc<State>>);

struct State {
    id: u64,
    transform: &'static str,
    running: AtomicBool,
}

impl Level {
    pub(crate) const TAPE: Self = Self(None);

    #[inline]
    pub(crate) fn id(&self) -> u64 {
        self.0.as_ref().map_or(TAPE_ID, |state| state.id)
    }
}

/// One run of a transform. Its level ends when this is dropped.
pub(crate) struct Scope(Level);

impl Scope {
    pub(crate) fn new(transform: &'static str) -> Self {
        let state = State {
            id: NEXT_ID.fetch_add(1, Relaxed),
            transform,
            running: true.into(),
        };
        Self(Level(Some(Arc::new(state))))
    }

    pub(crate) fn level(&self) -> &Level {
        &self.0
    }
}

impl Drop for Scope {
    fn drop(&mut self) {
        if let Level(Some(state)) = &self.0 {
            state.running.store(false, Relaxed);
        }
    }
}

impl Tensor {
    #[inline]
    pub(crate) fn level_id(&self) -> u64 {
        self.level().map_or(0, Level::id)
    }

    /// Fails if the transform that wraps this tensor has returned.
    #[inline]
    pub(crate) fn check_live(&self) -> Result<()> {
        match self.level() {
            Some(Level(Some(state))) if !state.running.load(Relaxed) => {
                Err(ErrorKind::EscapedTracer {
                    transform: state.transform,
                }
                .into())
            }
            _ => Ok(()),
        }
    }

    /// Fails unless a rule of `primitive` at `level` may return this tensor.
    #[inline]
    pub(crate) fn check_below(&self, level: &Level, primitive: &str) -> Result<()> {
        crate::error::ensure!(
            self.level_id() < level.id(),
            Argument,
            "a rule of `{primitive}` uses a differentiated or batched tensor that is not among its inputs"
        );
        Ok(())
    }
}
