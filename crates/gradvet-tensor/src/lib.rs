//! Tensors with derivatives of any order, in reverse and forward mode, and `vmap`.
//!
//! Operators have PyTorch's names and semantics, and return a [`Result`]. Differentiate in
//! PyTorch's style, with [`Tensor::backward`] and [`autograd`], or in JAX's, with [`grad`],
//! [`vjp`], [`jvp`] and [`vmap`], nested in any order.
//!
//! ```
//! use gradvet_tensor::{Tensor, hessian};
//!
//! let x = Tensor::new([1.0, 2.0])?.requires_grad_(true)?;
//! x.pow(3)?.sum_all()?.backward()?;
//! assert_eq!(x.grad().unwrap().to_vec::<f64>()?, [3.0, 12.0]);
//!
//! let curvature = hessian(|x: &Tensor| x.pow(3)?.sum_all())(&x)?;
//! assert_eq!(curvature.to_vec::<f64>()?, [6.0, 0.0, 0.0, 12.0]);
//! # Ok::<(), gradvet_tensor::Error>(())
//! ```

pub mod autograd;
pub mod decompose;
pub mod dispatch;
mod error;
mod graph;
mod kernel;
mod ops;
mod primitive;
mod symbolic;
mod tensor;
mod transform;
mod types;

pub use autograd::mode::{enable_grad, is_grad_enabled, no_grad};
pub use decompose::{Decomposition, Decompositions};
pub use dispatch::{Limit, Operand};
pub use error::{Error, ErrorKind, Mismatch, Result, Rule};
pub use graph::{Graph, Node, trace, trace_dims, trace_symbolic};
pub use half::{bf16, f16};
pub use num_complex::Complex;
pub use ops::*;
pub use primitive::{
    Batch, CustomOp, Derivatives, Jvp, List, Op, Outputs, Primitive, Saves, Vjp, bind, bind_multi,
    fallback_loops,
};
pub use symbolic::{Guard, allow_concrete_sizes, forbid_concrete_sizes};
pub use tensor::{Nested, Tensor};
pub use transform::{
    MappedDims, Nest, Pullback, Tree, grad, hessian, hvp, jacfwd, jacrev, jvp, value_and_grad, vjp,
    vmap, vmap_dims,
};
pub use types::{Axes, DType, Device, DeviceKind, Dim, Element, Scalar, Shape, Spec};
