//! Cutting, repeating and stacking arrays. Every result is contiguous.

use super::{Array, Buffer};
use std::sync::Arc;

impl Array {
    /// The slices at `indices` along `axis`.
    pub(crate) fn take(&self, axis: usize, indices: &[usize]) -> Self {
        let inner: usize = self.shape[axis + 1..].iter().product();
        let outer: usize = self.shape[..axis].iter().product();
        let places = self.places();
        let mut chosen = Vec::with_capacity(outer * indices.len() * inner);
        for block in 0..outer {
            for index in indices {
                chosen.extend(&places[(block * self.shape[axis] + index) * inner..][..inner]);
            }
        }
        let mut shape = self.shape.clone();
        shape[axis] = indices.len();
        self.gather(&shape, &chosen)
    }

    /// The slice at `index` along `axis`, without that axis.
    pub(crate) fn select(&self, axis: usize, index: usize) -> Self {
        let mut slice = self.take(axis, &[index]);
        slice.shape.remove(axis);
        slice.strides.remove(axis);
        slice.contiguous()
    }

    /// Joins one or more arrays of one dtype and shape along a new `axis`.
    pub(crate) fn stack(slices: &[Self], axis: usize) -> Self {
        let first = slices[0].contiguous();
        let buffer = match first.buffer {
            Buffer::Floats(_) => Buffer::Floats(Arc::new(
                slices
                    .iter()
                    .flat_map(|s| s.values().into_owned())
                    .collect(),
            )),
            Buffer::Integers(_) => Buffer::Integers(Arc::new(
                slices
                    .iter()
                    .flat_map(|s| s.integers().into_owned())
                    .collect(),
            )),
        };
        let mut joined = first.rebuffered(first.dtype, buffer);
        joined.shape.insert(axis, slices.len());
        joined.strides.insert(axis, first.len());
        joined.contiguous()
    }
}
