//! Signal handlers that speak once, and then leave the signal to whoever had it before.

use super::{RUNNING, lock};
use libc::{c_int, c_void, sigaction, siginfo_t};
use std::fmt::{self, Write};
use std::sync::{Mutex, Once};
use std::{mem, ptr};

const SIGNALS: [(c_int, &str); 7] = [
    (libc::SIGSEGV, "the process got SIGSEGV"),
    (libc::SIGBUS, "the process got SIGBUS"),
    (libc::SIGFPE, "the process got SIGFPE"),
    (libc::SIGILL, "the process got SIGILL"),
    (libc::SIGABRT, "the process got SIGABRT"),
    (libc::SIGTERM, "the process got SIGTERM"),
    (libc::SIGINT, "the process was interrupted"),
];

/// `SEGV_MAPERR` and `SEGV_ACCERR`: the processor sent the signal, and not a program.
const ACCESS_CODES: [c_int; 2] = [1, 2];

/// How many [`Installed`] there are.
static USERS: Mutex<usize> = Mutex::new(0);

/// The earlier action for each of [`SIGNALS`]. It is written only while [`USERS`] is locked and
/// the signal's handler is not ours, and read only by our handler or under that lock.
// SAFETY: `sigaction` is plain data, and all zeros is the default action.
static mut EARLIER: [sigaction; SIGNALS.len()] = unsafe { mem::zeroed() };

/// The handlers are in place while one of these lives.
pub struct Installed(());

impl Installed {
    pub fn new() -> Self {
        static AT_EXIT: Once = Once::new();
        // SAFETY: Python never unloads an extension module, so `on_exit` stays valid.
        AT_EXIT.call_once(|| _ = unsafe { libc::atexit(on_exit) });
        let mut users = lock(&USERS);
        if *users == 0 {
            (0..SIGNALS.len()).for_each(install);
        }
        *users += 1;
        Self(())
    }
}

impl Drop for Installed {
    fn drop(&mut self) {
        let mut users = lock(&USERS);
        *users -= 1;
        if *users == 0 {
            // The function may have set a handler of its own in the meantime, which stays.
            let ours = |index: &usize| current(*index).sa_sigaction == handler();
            (0..SIGNALS.len()).filter(ours).for_each(put_back);
        }
    }
}

fn handler() -> libc::sighandler_t {
    on_signal as *const () as libc::sighandler_t
}

fn current(index: usize) -> sigaction {
    // SAFETY: `sigaction` is plain data, and a null action only reads the present one.
    unsafe {
        let mut action = mem::zeroed();
        libc::sigaction(SIGNALS[index].0, ptr::null(), &raw mut action);
        action
    }
}

fn install(index: usize) {
    let earlier = current(index);
    if [libc::SIG_IGN, handler()].contains(&earlier.sa_sigaction) {
        return;
    }
    let mut action = earlier;
    action.sa_sigaction = handler();
    action.sa_flags = (earlier.sa_flags & libc::SA_RESTART) | libc::SA_SIGINFO | libc::SA_ONSTACK;
    // SAFETY: see `EARLIER`. `on_signal` has the signature that `SA_SIGINFO` asks for.
    unsafe {
        EARLIER[index] = earlier;
        libc::sigaction(SIGNALS[index].0, &raw const action, ptr::null_mut());
    }
}

fn put_back(index: usize) {
    // SAFETY: see `EARLIER`. It holds an action that the system gave for this signal.
    unsafe { libc::sigaction(SIGNALS[index].0, &raw const EARLIER[index], ptr::null_mut()) };
}

extern "C" fn on_signal(signal: c_int, info: *mut siginfo_t, _: *mut c_void) {
    if let Some(index) = SIGNALS.iter().position(|&(known, _)| known == signal) {
        put_back(index);
        speak(SIGNALS[index].1);
        // SAFETY: the system passes a valid `info`, and `raise` may be called in a handler.
        unsafe {
            // A bad access happens again on return, with the address that a runtime may need.
            if signal != libc::SIGSEGV || !ACCESS_CODES.contains(&(*info).si_code) {
                libc::raise(signal);
            }
        }
    }
}

extern "C" fn on_exit() {
    speak("the process exited");
}

fn speak(event: &str) {
    let Ok(running) = RUNNING.try_lock() else {
        return;
    };
    for call in running.iter() {
        if call.process == std::process::id() {
            // There is nobody to tell that the descriptor is closed.
            _ = call.describe(&mut Descriptor(call.descriptor), event);
        }
    }
}

/// Writes with no buffer and no lock.
struct Descriptor(c_int);

impl Write for Descriptor {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        // SAFETY: the pointer and the length are those of `text`.
        let written = unsafe { libc::write(self.0, text.as_ptr().cast(), text.len()) };
        if written < 0 { Err(fmt::Error) } else { Ok(()) }
    }
}
