//! The ways in which the same values can lie in memory.

use super::{Array, Buffer};
use std::sync::Arc;

/// An arrangement of an array's values in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Layout {
    /// Row-major, filling its buffer.
    Contiguous,
    /// The last two axes swapped in memory.
    Transposed,
    /// The second axis innermost, as in channels-last images; of a matrix, the first.
    ChannelsLast,
    /// Row-major, starting some way into its buffer.
    Offset,
    /// Every second element of its buffer.
    Spaced,
    /// Stride 0 along this axis. The axis's first slice replaces the others.
    Broadcast(usize),
}

/// How to build an array's layout in a library that cannot set strides:
///
/// 1. take `size` elements of the buffer from `offset`, and reshape them to `base`;
/// 2. select index 0 of the last axis, which drops it;
/// 3. permute the axes by `order`;
/// 4. broadcast to the array's shape.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct ViewSteps {
    pub offset: usize,
    pub size: usize,
    pub base: Vec<usize>,
    pub order: Vec<usize>,
}

pub(super) fn row_major(shape: &[usize]) -> Vec<usize> {
    let mut strides = vec![1usize; shape.len()];
    for axis in (1..shape.len()).rev() {
        strides[axis - 1] = strides[axis].saturating_mul(shape[axis].max(1));
    }
    strides
}

impl Array {
    /// Whether the buffer holds exactly the values, in row-major order.
    pub fn is_contiguous(&self) -> bool {
        let mut expected = 1;
        for (&size, &stride) in self.shape.iter().zip(&self.strides).rev() {
            if size > 1 && stride != expected && expected != 0 {
                return false;
            }
            expected *= size;
        }
        self.offset == 0 && self.buffer_len() == expected
    }

    /// The same values, contiguous.
    pub fn contiguous(&self) -> Self {
        if self.is_contiguous() {
            return Self::over(self.dtype, &self.shape, self.buffer.clone());
        }
        self.gather(&self.shape, &self.places())
    }

    /// The values in another layout, or `None` if the shape leaves no room for it.
    pub fn arranged(&self, layout: Layout) -> Option<Self> {
        let rank = self.shape.len();
        let mut order: Vec<usize> = (0..rank).collect();
        let mut sizes = self.shape.clone();
        let (mut offset, mut step) = (0, 1);
        match layout {
            Layout::Contiguous => return Some(self.contiguous()),
            _ if self.is_empty() => return None,
            Layout::Transposed if rank >= 2 => order.swap(rank - 2, rank - 1),
            Layout::ChannelsLast if rank >= 4 => order[1..].rotate_left(1),
            Layout::ChannelsLast if rank == 3 => order.rotate_left(1),
            Layout::Offset => offset = 3,
            Layout::Spaced if self.len() > 1 => step = 2,
            Layout::Broadcast(axis) if sizes.get(axis)? > &1 => sizes[axis] = 1,
            _ => return None,
        }
        let mut strides = vec![0; rank];
        for &axis in order.iter().rev() {
            if sizes[axis] == self.shape[axis] {
                strides[axis] = step;
            }
            step *= sizes[axis];
        }
        let mut view = Self {
            strides,
            offset,
            ..self.clone()
        };
        // The gaps repeat the array's own values, so that an index read from one is still valid.
        let mut sources: Vec<usize> = self
            .places()
            .into_iter()
            .rev()
            .cycle()
            .take(offset + step)
            .collect();
        for (to, from) in view.places().into_iter().zip(self.places()).rev() {
            sources[to] = from;
        }
        view.buffer = self.gather(&[sources.len()], &sources).buffer;
        (!view.is_contiguous()).then_some(view)
    }

    /// How to build this layout from narrow, reshape, permute and broadcast, if that can be done.
    /// It can for every [`Layout`].
    pub fn view_steps(&self) -> Option<ViewSteps> {
        let rank = self.shape.len();
        let stored = |axis: usize| {
            if self.strides[axis] == 0 {
                1
            } else {
                self.shape[axis]
            }
        };
        let mut axes: Vec<usize> = (0..rank).collect();
        axes.sort_by_key(|&axis| std::cmp::Reverse(self.strides[axis]));
        let long = || axes.iter().rev().copied().filter(|&axis| stored(axis) > 1);
        let step = long().next().map_or(1, |axis| self.strides[axis]);
        let mut size = step;
        for axis in long() {
            if self.strides[axis] != size {
                return None;
            }
            size *= stored(axis);
        }
        let base: Vec<usize> = axes
            .iter()
            .map(|&axis| stored(axis))
            .chain([step])
            .collect();
        let size = base.iter().product();
        let mut order = vec![0; rank];
        for (place, &axis) in axes.iter().enumerate() {
            order[axis] = place;
        }
        let offset = self.offset;
        (offset + size <= self.buffer_len()).then_some(ViewSteps {
            offset,
            size,
            base,
            order,
        })
    }

    /// An array of this dtype and shape with other values, given as [`Array::values`] gives them.
    /// It keeps the layout, unless elements that share memory are given different values.
    pub(crate) fn with_values(&self, values: Vec<f64>) -> Self {
        let dense = Self::dense(self.dtype, &self.shape, values);
        let (Buffer::Floats(old), false) = (&self.buffer, self.is_contiguous()) else {
            return dense;
        };
        let parts = self.dtype.parts();
        let mut memory = old.to_vec();
        for (at, element) in self.places().into_iter().zip(dense.values().chunks(parts)) {
            memory[at * parts..][..parts].copy_from_slice(element);
        }
        let view = self.rebuffered(self.dtype, Buffer::Floats(Arc::new(memory)));
        if view.same_values(&dense) {
            view
        } else {
            dense
        }
    }

    /// Each element's place in the buffer, in row-major order.
    pub(super) fn places(&self) -> Vec<usize> {
        if self.is_empty() {
            return Vec::new();
        }
        let mut places = vec![self.offset];
        for (&size, &stride) in self.shape.iter().zip(&self.strides) {
            places = places
                .iter()
                .flat_map(|&at| (0..size).map(move |i| at + i * stride))
                .collect();
        }
        places
    }

    /// A contiguous array of the buffer's elements at `places`.
    pub(super) fn gather(&self, shape: &[usize], places: &[usize]) -> Self {
        fn pick<T: Copy>(memory: &[T], places: &[usize], parts: usize) -> Arc<Vec<T>> {
            let elements = places.iter().flat_map(|at| &memory[at * parts..][..parts]);
            Arc::new(elements.copied().collect())
        }
        let buffer = match &self.buffer {
            Buffer::Floats(memory) => Buffer::Floats(pick(memory, places, self.dtype.parts())),
            Buffer::Integers(memory) => Buffer::Integers(pick(memory, places, 1)),
        };
        Self::over(self.dtype, shape, buffer)
    }
}
