//! A move: one thing to try, with the points that may stand for it.

use crate::model::{Input, Rng};
use crate::oracle::Scaling;

/// Draws a point, if it applies.
pub(super) type Candidate = Box<dyn Fn(&mut Rng) -> Option<Vec<Input>>>;

/// One thing to try: the first of its candidates that the function takes.
pub(super) struct Move {
    pub candidates: Vec<Candidate>,
    pub scaling: Scaling,
}
