//! Names the likely cause of a fault, where an experiment supports it. It never changes a verdict.

mod causes;
mod circumstances;
mod intent;
mod patterns;
mod relevance;

pub(crate) use causes::diagnose;
