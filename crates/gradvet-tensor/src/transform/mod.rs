//! Function transforms. Each is a small interpreter for the tensors that it wraps.

pub(crate) mod backward;
pub(crate) mod batching;
pub(crate) mod cotangents;
pub(crate) mod forward;
mod jacobian;
pub(crate) mod level;
pub(crate) mod mismatch;
mod reverse;
pub(crate) mod tape;
mod tree;

pub use batching::{MappedDims, vmap, vmap_dims};
pub use forward::jvp;
pub use jacobian::{hessian, hvp, jacfwd, jacrev};
pub use reverse::{Pullback, grad, value_and_grad, vjp};
pub use tree::{Nest, Tree};
