//! Turns a library's panic into an error, without printing it.

use crate::model::CallError;
use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

thread_local! {
    static GUARDED: Cell<bool> = const { Cell::new(false) };
}

/// Runs `call`, and returns a panic in it as [`CallError::Raised`] with the panic's message.
///
/// Exploring provokes panics by the hundred, so the panic hook stays silent on this thread
/// meanwhile. Panics elsewhere still reach the hook that was set before.
pub fn catch_panic<T>(call: impl FnOnce() -> Result<T, CallError>) -> Result<T, CallError> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let previous = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !GUARDED.get() {
                previous(info);
            }
        }));
    });
    let outer = GUARDED.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(call));
    GUARDED.set(outer);
    result.unwrap_or_else(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or_else(|| payload.downcast_ref::<&str>().copied());
        Err(CallError::Raised(format!(
            "panicked: {}",
            text.unwrap_or("no message")
        )))
    })
}
