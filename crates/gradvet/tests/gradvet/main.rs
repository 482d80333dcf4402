//! `check` on engine closures, and the engine as a library.

mod closures;
mod coverage;
mod hard_points;
mod intent;
mod tracing;
