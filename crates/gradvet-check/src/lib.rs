//! Judges the derivatives of one function, from any tensor library.
//!
//! An adapter wraps a library's function as a [`Function`] on host [`Array`]s. A [`Checker`]
//! takes it with one ordinary input and returns a [`Report`]. Every numerical decision is made
//! here; there is no step or tolerance to choose.

pub mod adapter;
mod agreement;
mod array;
mod call;
mod checker;
mod derivative;
mod diagnose;
mod explore;
mod function;
mod guard;
mod input;
mod name;
mod options;
mod outcome;
mod plan;
mod precision;
mod report;
mod rng;
mod session;
mod shrink;

pub use array::{Array, ArrayError, Buffer, DType, Layout, ViewSteps};
pub use checker::{Checker, Error};
pub use function::{Backward, CallError, Function, Outputs, Transform};
pub use guard::catch_panic;
pub use input::{Input, Structure};
pub use name::UnknownName;
pub use options::{Audience, GradcheckOptions, Options};
pub use report::{
    Cause, Check, CheckResult, Claim, Comparison, Entry, Finding, Probe, Report, Verdict,
};
pub use rng::Rng;
