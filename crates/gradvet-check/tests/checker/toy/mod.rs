//! A toy tensor library that shares no code with the engine, so that it can judge the checker.
//!
//! Derivative rules are written in tensor operations, which gives every order and nesting. Each
//! operation rounds to its dtype. [`Tensor::vjp`] and [`Tensor::jvp`] replace a rule, which is how
//! a fault is planted. An operation panics on what it cannot take.

mod arithmetic;
mod closed_forms;
mod indexing;
mod subject;
mod tape;

pub use arithmetic::{complex, select};
pub use subject::{Body, Subject};
pub use tape::{Tensor, mode};
