//! Where each element of a tensor lies in its storage.

use smallvec::{SmallVec, smallvec};

pub(crate) type Strides = SmallVec<[isize; 4]>;

/// Element `index` lies at `offset + Σ index[i] · strides[i]`.
#[derive(Clone, Debug)]
pub(crate) struct Layout {
    pub(crate) strides: Strides,
    pub(crate) offset: usize,
}

impl Layout {
    /// Row-major order with no gaps.
    #[inline]
    pub(crate) fn contiguous(sizes: &[usize]) -> Self {
        let mut strides: Strides = smallvec![1; sizes.len()];
        let mut step = 1;
        for (stride, &size) in strides.iter_mut().zip(sizes).rev() {
            *stride = step;
            step *= size.max(1) as isize;
        }
        Self { strides, offset: 0 }
    }

    /// The number of elements, if they lie in row-major order with no gaps.
    #[inline]
    pub(crate) fn contiguous_length(&self, sizes: &[usize]) -> Option<usize> {
        let (mut length, mut packed) = (1, true);
        for (&size, &stride) in sizes.iter().zip(&self.strides).rev() {
            packed &= size == 1 || stride == length as isize;
            length *= size;
        }
        (packed || length == 0).then_some(length)
    }

    /// Moves the first element `steps` along `axis`.
    pub(crate) fn advance(&mut self, axis: usize, steps: isize) {
        self.offset = self
            .offset
            .wrapping_add_signed(steps.wrapping_mul(self.strides[axis]));
    }

    /// The layout that repeats these elements to the larger shape `target`.
    pub(crate) fn broadcast(&self, sizes: &[usize], target: &[usize]) -> Self {
        let mut strides: Strides = smallvec![0; target.len()];
        for (new, (&size, &old)) in strides
            .iter_mut()
            .rev()
            .zip(sizes.iter().zip(&self.strides).rev())
        {
            *new = if size == 1 { 0 } else { old };
        }
        Self {
            strides,
            offset: self.offset,
        }
    }

    /// The `(size, stride)` of the fewest dimensions that visit the same positions in the same
    /// order, innermost first. There is at least one.
    pub(crate) fn merged(&self, sizes: &[usize]) -> SmallVec<[(usize, isize); 4]> {
        let mut merged = SmallVec::<[(usize, isize); 4]>::new();
        for (&size, &stride) in sizes.iter().zip(&self.strides).rev() {
            match merged.last_mut() {
                _ if size == 1 => {}
                Some((inner, step)) if step.wrapping_mul(*inner as isize) == stride => {
                    *inner *= size
                }
                _ => merged.push((size, stride)),
            }
        }
        if merged.is_empty() {
            merged.push((1, 0));
        }
        merged
    }

    /// The layout of the same elements in the shape `target`, if strides can express it.
    pub(crate) fn reshaped(&self, sizes: &[usize], target: &[usize]) -> Option<Self> {
        let mut layout = Self {
            offset: self.offset,
            ..Self::contiguous(target)
        };
        if self.contiguous_length(sizes).is_some() {
            return Some(layout);
        }
        let mut runs = self.merged(sizes).into_iter();
        let (mut remaining, mut step) = (1, 0);
        for (stride, &size) in layout.strides.iter_mut().zip(target).rev() {
            if remaining == 1 && size != 1 {
                (remaining, step) = runs.next()?;
            }
            if remaining % size != 0 {
                return None;
            }
            *stride = step;
            remaining /= size;
            step = step.wrapping_mul(size as isize);
        }
        Some(layout)
    }
}
