//! What the adapters of Rust tensor libraries have in common.
//!
//! A library implements [`Adapter`] for its tensors and derivatives, and [`Tensors`] for its
//! tensor type. [`Adapted`] then makes a [`Function`] of any closure on those tensors, and
//! [`Setup`] is the `check` that the library's users call.

mod adapted;
mod entry_points;
mod setup;
mod tensors;

pub use adapted::{Adapted, Adapter, Body};
pub use setup::Setup;
pub use tensors::{Tensors, next_tensor};
