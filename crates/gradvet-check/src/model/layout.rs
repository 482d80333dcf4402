//! The ways in which the same values can lie in memory.

use super::array::Array;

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

impl Array {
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
}
