//! Checks the gradients of [candle](candle_core) functions.
//!
//! ```
//! use candle_core::{Device, Tensor};
//!
//! let x = Tensor::new(&[0.5f32, -1.0, 2.0], &Device::Cpu)?;
//! gradvet_candle::assert_gradients(|x| x.sin()? * x, &x);
//! # Ok::<(), candle_core::Error>(())
//! ```
//!
//! [`Candle`] is also the library that `gradvet suite candle` audits.

mod adapter;
mod library;
mod model;

pub use adapter::Candle;
pub use gradvet_check::adapter::{Setup, Tensors};
pub use gradvet_check::{
    Cause, Check, CheckResult, Error, Finding, GradcheckOptions, InputResult, LibraryFaults,
    Options, Report, Structure, Verdict,
};
pub use model::{assert_model, check_model};

use candle_core::{CustomOp1, CustomOp2, CustomOp3, Tensor};
use std::sync::Arc;

gradvet_check::entry_points! {
    Candle,
    |tensors| tensors.first().map_or_else(Candle::default, |first| {
        Candle::new(first.tensor.device().clone())
    })
}

/// A custom operator of one tensor, as a function to [`check`].
pub fn op1(
    op: impl CustomOp1 + Send + Sync + 'static,
) -> impl Fn(Tensor) -> candle_core::Result<Tensor> {
    let op: Arc<Box<dyn CustomOp1 + Send + Sync>> = Arc::new(Box::new(op));
    move |x| x.apply_op1_arc(Arc::clone(&op))
}

/// A custom operator of two tensors, as a function to [`check`].
pub fn op2(
    op: impl CustomOp2 + Send + Sync + 'static,
) -> impl Fn((Tensor, Tensor)) -> candle_core::Result<Tensor> {
    let op: Arc<Box<dyn CustomOp2 + Send + Sync>> = Arc::new(Box::new(op));
    move |(x, y)| x.apply_op2_arc(&y, Arc::clone(&op))
}

/// A custom operator of three tensors, as a function to [`check`].
pub fn op3(
    op: impl CustomOp3 + Send + Sync + 'static,
) -> impl Fn((Tensor, Tensor, Tensor)) -> candle_core::Result<Tensor> {
    let op: Arc<Box<dyn CustomOp3 + Send + Sync>> = Arc::new(Box::new(op));
    move |(x, y, z)| x.apply_op3_arc(&y, &z, Arc::clone(&op))
}
