//! Checks the gradients of [burn] functions.
//!
//! ```
//! use burn::tensor::{Device, Tensor};
//!
//! let x = Tensor::<1>::from_floats([0.5, -1.0, 2.0], &Device::flex());
//! gradvet_burn::assert_gradients(|x| x.clone().sin() * x, &x);
//! ```
//!
//! [`Burn`] is also the library that `gradvet suite burn` audits.

mod adapter;
mod library;
mod model;

pub use adapter::Burn;
pub use gradvet_check::adapter::{Setup, Tensors};
pub use gradvet_check::{
    Cause, Check, CheckResult, Error, Finding, GradcheckOptions, InputResult, LibraryFaults,
    Options, Report, Structure, Verdict,
};
pub use model::{assert_model, check_model};

gradvet_check::entry_points! {
    Burn,
    |tensors| tensors.first().map_or_else(Burn::default, |first| Burn::new(first.device()))
}

// Runs the examples of the manual here, where all three libraries are at hand.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/rust.md")]
struct Manual;
