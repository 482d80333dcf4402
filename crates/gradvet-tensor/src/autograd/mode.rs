//! Switching the recording of graphs off and on, for one thread.

use std::cell::Cell;

use crate::transform::level::{self, Level, TAPE_ID};

#[derive(Clone, Copy)]
struct Mode {
    /// Whether the tape behind `backward` records.
    tape: bool,
    /// Reverse-mode transforms record from this level up.
    lowest_transform: u64,
}

const ENABLED: Mode = Mode {
    tape: true,
    lowest_transform: 0,
};

thread_local! {
    static MODE: Cell<Mode> = const { Cell::new(ENABLED) };
}

#[inline]
pub(crate) fn records(level: &Level) -> bool {
    let mode = MODE.get();
    if level.id() == TAPE_ID {
        mode.tape
    } else {
        level.id() >= mode.lowest_transform
    }
}

fn with_mode<R>(mode: Mode, body: impl FnOnce() -> R) -> R {
    struct Restore(Mode);
    impl Drop for Restore {
        fn drop(&mut self) {
            MODE.set(self.0);
        }
    }
    let _restore = Restore(MODE.replace(mode));
    body()
}

pub(crate) fn with_tape<R>(tape: bool, body: impl FnOnce() -> R) -> R {
    with_mode(Mode { tape, ..MODE.get() }, body)
}

/// Runs `body` on this thread without recording for reverse mode. Forward mode goes on, and so
/// does a transform such as [`grad`](crate::grad) that starts inside `body`.
pub fn no_grad<R>(body: impl FnOnce() -> R) -> R {
    with_mode(
        Mode {
            tape: false,
            lowest_transform: level::next_id(),
        },
        body,
    )
}

/// Runs `body` with recording on, even inside [`no_grad`].
pub fn enable_grad<R>(body: impl FnOnce() -> R) -> R {
    with_mode(ENABLED, body)
}

/// Whether this thread records operations for `backward`.
pub fn is_grad_enabled() -> bool {
    MODE.get().tape
}
