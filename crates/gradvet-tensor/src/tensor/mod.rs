//! The `Tensor` type: an immutable array, or a transform's wrapper around one.

mod data;
mod display;
pub(crate) mod layout;
#[cfg(feature = "ndarray")]
mod ndarray;
pub(crate) mod storage;

use std::sync::Arc;

pub use data::Nested;
use layout::Layout;
use storage::Storage;

use crate::transform::level::Level;
use crate::transform::tape::Tracked;
use crate::types::shape;
use crate::{DType, Device, Dim, Result, Shape, Spec};

/// An n-dimensional array with a dynamic dtype and rank.
///
/// A clone is cheap and shares the data. Tensors behave as values: an in-place operator changes
/// the one it is called on, and never a clone or a view of it.
#[derive(Clone)]
pub struct Tensor(Arc<Inner>);

struct Inner {
    shape: Shape,
    dtype: DType,
    device: Device,
    repr: Repr,
}

/// What a tensor holds.
pub(crate) enum Repr {
    /// Data in memory.
    Dense(Storage, Layout),
    /// No data.
    Abstract,
    /// A value that reverse mode follows.
    Reverse(Level, Tracked),
    /// A value and its tangent.
    Forward(Level, Tensor, Tensor),
    /// One example of a batch. The inner tensor has the batch as its first dimension.
    Batched(Level, Tensor),
    /// A value of a graph that is being traced, by its number there.
    Traced(Level, usize),
}

impl Tensor {
    #[inline]
    pub(crate) fn from_parts(shape: Shape, dtype: DType, device: Device, repr: Repr) -> Self {
        Self(Arc::new(Inner {
            shape,
            dtype,
            device,
            repr,
        }))
    }

    /// A tensor with a shape and no data.
    pub(crate) fn without_data(spec: Spec, device: Device) -> Result<Self> {
        shape::validate(&spec.shape)?;
        Ok(Self::from_parts(
            spec.shape,
            spec.dtype,
            device,
            Repr::Abstract,
        ))
    }

    /// A tensor with the shape, dtype and device of this one.
    #[inline]
    pub(crate) fn with_repr(&self, repr: Repr) -> Self {
        Self::from_parts(self.0.shape.clone(), self.dtype(), self.device(), repr)
    }

    #[inline]
    pub(crate) fn repr(&self) -> &Repr {
        &self.0.repr
    }

    /// The transform that wraps this tensor outermost, if any does.
    #[inline]
    pub(crate) fn level(&self) -> Option<&Level> {
        match self.repr() {
            Repr::Dense(..) | Repr::Abstract => None,
            Repr::Reverse(level, _)
            | Repr::Forward(level, ..)
            | Repr::Batched(level, _)
            | Repr::Traced(level, _) => Some(level),
        }
    }

    /// Whether the two are clones of one tensor.
    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// The sizes of the dimensions.
    #[inline]
    pub fn shape(&self) -> &[Dim] {
        &self.0.shape
    }

    /// The type of the elements.
    #[inline]
    pub fn dtype(&self) -> DType {
        self.0.dtype
    }

    /// Where the tensor lives.
    #[inline]
    pub fn device(&self) -> Device {
        self.0.device
    }

    /// The number of dimensions.
    #[inline]
    pub fn rank(&self) -> usize {
        self.shape().len()
    }

    /// The number of elements.
    pub fn numel(&self) -> Dim {
        self.0.shape.numel()
    }

    /// The size of one dimension; a negative `dim` counts from the end.
    pub fn size(&self, dim: i64) -> Result<Dim> {
        let size = self.shape().get(self.axis(dim)?).copied();
        size.ok_or_else(|| crate::ErrorKind::Axis { dim, rank: 0 }.into())
    }

    /// The shape as numbers.
    #[track_caller]
    pub fn sizes(&self) -> Result<Vec<usize>> {
        let mut sizes = Vec::with_capacity(self.rank());
        for size in self.shape() {
            sizes.push(size.concrete()?);
        }
        Ok(sizes)
    }

    /// The shape and dtype.
    pub fn spec(&self) -> Spec {
        Spec::new(self.to_shape(), self.dtype())
    }

    /// An owned copy of the shape.
    #[inline]
    pub(crate) fn to_shape(&self) -> Shape {
        self.0.shape.clone()
    }

    /// The position that `dim` names. A 0-d tensor accepts 0 and -1, and gives 0.
    pub(crate) fn axis(&self, dim: i64) -> Result<usize> {
        shape::axis(dim, self.rank())
    }
}

impl AsRef<Tensor> for Tensor {
    fn as_ref(&self) -> &Tensor {
        self
    }
}
