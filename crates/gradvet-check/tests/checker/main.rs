//! The checker, judged on functions whose faults are known.

mod arrays;
mod diagnoses;
mod findings;
mod gradcheck;
mod layers;
mod resolution;
mod set_up;
mod toy;
mod zoo;

/// Small tensors make the run mostly allocation.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
