//! The small value types that describe a tensor and the arguments of operators.

mod device;
mod dim;
mod dtype;
mod element;
mod scalar;
pub(crate) mod shape;

pub use device::{Device, DeviceKind};
pub use dim::Dim;
pub use dtype::DType;
pub use element::Element;
pub(crate) use element::with_element;
pub use scalar::Scalar;
pub use shape::{Axes, Shape, Spec};
