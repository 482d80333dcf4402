//! The native module of the gradvet Python package, `gradvet._native`.
//!
//! It is private to the package. `python/gradvet/_native.pyi` describes it from Python's side.

mod array;
mod blocks;
#[cfg(unix)]
mod channel;
mod checker;
mod function;
mod last_words;
mod library;
mod report;
mod special;
mod suite;
mod training;

/// A check allocates and frees the same large arrays over and over. The system's allocator hands
/// their pages back each time, and faulting them in again costs as much as the arithmetic.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::array::HostArray;
    #[cfg(unix)]
    #[pymodule_export]
    use crate::channel::Channel;
    #[pymodule_export]
    use crate::checker::{check, compare, glance, gradcheck, select};
    #[pymodule_export]
    use crate::function::{Crashed, Halt, Malformed, Raised, Unsupported};
    #[pymodule_export]
    use crate::report::{Stored, read_report};
    #[pymodule_export]
    use crate::special::{special_binary, special_unary};
    #[pymodule_export]
    use crate::suite::{Suite, main};
    #[pymodule_export]
    use crate::training::check_step;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
