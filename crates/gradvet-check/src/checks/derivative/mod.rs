//! Judges a derivative against differences at one point.

mod block;
mod coverage;
mod draws;
mod entries;
mod examine;
mod fault;
mod locate;
mod screen;
mod survey;

pub(crate) use examine::Examination;
pub(super) use fault::{failed, in_dtypes_of, refuted};
pub(crate) use survey::Effort;
