//! Names the likely cause of a fault, where an experiment supports it. It never changes a verdict.

mod causes;
mod circumstances;
mod intent;
mod map;
mod patterns;
mod relevance;
mod sizes;

pub(crate) use causes::diagnose;
pub(crate) use map::error_map;
