//! The checker, judged on functions whose faults are known.

mod toy;
mod zoo;
