//! Judges the training step of a whole model in a few passes, and locates its faults.
//!
//! An adapter implements [`Step`]. Three forms of the step are then held to each other:
//!
//! 1. the gradient of the wide form to its own differences, which judges the formulas;
//! 2. the gradient in the model's own dtypes to the wide one;
//! 3. the gradient as the user runs it, compiled or checkpointed, to the plain one.
//!
//! This module is for gradvet's own adapters, and may change in any release.

mod audit;
mod checker;
mod differences;
mod faults;
mod formula;
mod gradient;
mod ledger;
mod locate;
mod matrices;
mod points;
mod rounding;
mod runs;
mod search;
mod shortcuts;
mod step;

pub use checker::check;
pub use gradient::{Gradient, SIDE, Summary};
pub use matrices::{Evaluation, Matrices, Parameter, check_matrices, folded};
pub use step::{Form, Loss, Move, Place, Rounding, Run, Spot, Step, Traits};
