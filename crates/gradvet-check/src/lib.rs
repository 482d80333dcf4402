//! Judges the derivatives of one function, from any tensor library.
//!
//! An adapter wraps a library's function as a [`Function`] on host [`Array`]s. A [`Checker`]
//! takes it with one ordinary input and returns a [`Report`]. Every numerical decision is made
//! here; there is no step or tolerance to choose.

// The layers. Each uses only those above it.
mod model;

mod eval;
mod numerics;

mod oracle;

mod explore;

mod checks;

mod diagnose;
mod minimize;

mod report;

mod checker;

#[doc(hidden)]
pub mod training;

pub mod adapter;

pub use checker::Checker;
#[doc(hidden)]
pub use eval::catch_panic;
pub use model::{
    Array, ArrayError, Audience, Backward, Buffer, CallError, Cause, Check, CheckResult, Claim,
    Comparison, DType, Entry, Error, Finding, Function, GradcheckOptions, Input, InputResult,
    Layout, LibraryFaults, Options, Outputs, Probe, Report, Rng, Skipped, Structure, Transform,
    UnknownName, Verdict, ViewSteps,
};
#[doc(hidden)]
pub use model::{Compiler, select};
