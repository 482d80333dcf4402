//! Catches silently wrong gradients, with a tensor engine as the reference.
//!
//! The engine is at the root: [`Tensor`], its operators, [`grad`], [`jvp`] and [`vmap`].
//! [`check`] judges every derivative of a function that is written with it.
//!
//! ```
//! use gradvet::Tensor;
//!
//! let x = Tensor::new([0.5, -1.0, 2.0])?;
//! gradvet::assert_gradients(|x| x.sin()?.mul(&x), &x);
//! # Ok::<(), gradvet::Error>(())
//! ```
//!
//! The crates `gradvet-candle` and `gradvet-burn` have the same `check` for those libraries.

mod adapter;
mod library;
mod tracing;

pub use adapter::Engine;
pub use gradvet_catalog as catalog;
pub use gradvet_check as checking;
pub use gradvet_check::adapter::{Setup, Tensors};
pub use gradvet_check::{
    Cause, Check, CheckResult, Error as CheckError, Finding, GradcheckOptions, InputResult,
    LibraryFaults, Options, Report, Structure, Verdict,
};
pub use gradvet_special as scalar_special;
pub use gradvet_tensor::*;
pub use tracing::{EngineWith, check_custom_decomposition, check_decomposition, check_trace};

gradvet_check::entry_points!(Engine, |_| Engine);

/// PyTorch's `gradcheck`: first derivatives, at the given point only. The arguments are those of
/// [`check`], which explores other points too and needs no tolerance.
pub fn gradcheck<I: Tensors<Engine>, O: Tensors<Engine>>(
    function: impl Fn(I::Owned) -> Result<O>,
    inputs: I,
    options: &GradcheckOptions,
) -> Result<Report, CheckError> {
    checker(function, inputs).gradcheck(options)
}

/// PyTorch's `gradgradcheck`: second derivatives, at the given point only.
pub fn gradgradcheck<I: Tensors<Engine>, O: Tensors<Engine>>(
    function: impl Fn(I::Owned) -> Result<O>,
    inputs: I,
    options: &GradcheckOptions,
) -> Result<Report, CheckError> {
    checker(function, inputs).gradgradcheck(options)
}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/engine.md")]
struct EngineManual;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/engine-operators.md")]
struct OperatorManual;
