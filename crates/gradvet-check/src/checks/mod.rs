//! Which claims each check makes, and at which points. A check finds faults and gives a verdict;
//! making a fault small and explaining it come afterwards.

mod accumulation;
mod agreement;
mod batching;
mod compiled;
mod derivative;
mod derivatives;
mod glance;
mod gradcheck;
mod intended;
mod invariants;
mod jacobian;
mod judgement;
mod looped;
mod members;
mod plan;
mod purity;
mod recipe;
mod replay;
mod tally;

pub(crate) use batching::{batched, vmap};
pub(crate) use compiled::compiled;
pub(crate) use derivative::Effort;
pub(crate) use derivatives::{first_order, higher_order};
pub(crate) use glance::glance;
pub(crate) use gradcheck::{AnyGradientDtype, gradcheck, gradgradcheck};
pub(crate) use invariants::{compare, layout, purity, value};
pub(crate) use jacobian::Jacobian;
pub(crate) use judgement::{Fault, Judgement};
pub(crate) use plan::Plan;
pub(crate) use recipe::{Fill, Recipe, Step};
pub(crate) use replay::{base_of, replay, request_of};
pub(crate) use tally::{Checked, Found};
