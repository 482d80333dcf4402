//! Judges a derivative against differences at one point.

mod coverage;
mod draws;
mod examine;
mod fault;
mod given;
mod jacobian;
mod locate;
mod screen;

pub(crate) use examine::{Effort, examine, precise_point, replay, replay_call};
pub(crate) use fault::refuted;
pub(crate) use jacobian::Jacobian;
