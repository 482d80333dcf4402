//! A backward pass whose result can be differentiated again.
//!
//! candle detaches every gradient unless `CANDLE_GRAD_DO_NOT_DETACH` was set when the thread first
//! ran a backward pass, and second derivatives are then silently wrong. One thread of our own
//! starts with the switch on and runs these passes. Everything else stays on the caller's thread,
//! under the caller's setting.

use super::convert::call_error;
use candle_core::{Device, Tensor, Var, backprop::GradStore};
use gradvet_check::{CallError, catch_panic};
use std::sync::{LazyLock, mpsc};
use std::{env, thread};

const SWITCH: &str = "CANDLE_GRAD_DO_NOT_DETACH";

/// candle walks the graph recursively, so the thread gets the stack of a main thread.
const STACK_BYTES: usize = 8 << 20;

type Request = (Tensor, mpsc::SyncSender<Result<GradStore, CallError>>);

static WORKER: LazyLock<Option<mpsc::Sender<Request>>> = LazyLock::new(|| {
    let (sender, requests) = mpsc::channel::<Request>();
    let builder = thread::Builder::new().name("gradvet-candle".into());
    let serve = move || {
        if !(switch_on() && keeps_graph()) {
            return;
        }
        for (loss, reply) in requests {
            let _ = reply.send(catch_panic(|| loss.backward().map_err(call_error)));
        }
    };
    builder.stack_size(STACK_BYTES).spawn(serve).ok()?;
    Some(sender)
});

/// `loss.backward()`, with gradients that stay in the graph.
pub(super) fn backward(loss: &Tensor) -> Result<GradStore, CallError> {
    let (reply, answer) = mpsc::sync_channel(1);
    if let Some(worker) = &*WORKER {
        // A worker that has ended drops the request, and with it `reply`.
        let _ = worker.send((loss.clone(), reply));
    } else {
        drop(reply);
    }
    answer.recv().unwrap_or_else(|_| {
        Err(CallError::Unsupported(format!(
            "candle gives second derivatives only with {SWITCH}=1, which could not be turned on"
        )))
    })
}

/// Has candle read the switch on this thread while it is set, then puts the environment back.
fn switch_on() -> bool {
    let before = env::var_os(SWITCH);
    // The loss is built first, so that the variable is set for the shortest time.
    let Ok(loss) = Var::new(1f32, &Device::Cpu).and_then(|x| x.neg()) else {
        return false;
    };
    if before.as_ref().is_some_and(|v| !v.is_empty() && v != "0") {
        return true;
    }
    // SAFETY: `std::env` locks the environment against every Rust reader. Only C code that calls
    // `getenv` in this very moment could race with it, and this runs once in a process. candle
    // has no other way to set the switch; a caller who sets it beforehand never comes here.
    unsafe { env::set_var(SWITCH, "1") };
    let ran = loss.backward().is_ok();
    // SAFETY: as above.
    unsafe {
        match before {
            Some(value) => env::set_var(SWITCH, value),
            None => env::remove_var(SWITCH),
        }
    }
    ran
}

/// Whether this thread gets `(x⁴)″ = 12` at 1. With detached gradients it gets 4.
fn keeps_graph() -> bool {
    let second = || {
        let x = Var::new(1f32, &Device::Cpu).ok()?;
        let first = x.sqr().and_then(|y| y.sqr()?.backward()).ok()?;
        let second = first.get(&x)?.backward().ok()?;
        second.get(&x)?.to_scalar::<f32>().ok()
    };
    second() == Some(12.0)
}
