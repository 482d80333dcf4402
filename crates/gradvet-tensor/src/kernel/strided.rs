//! Visiting the elements of a strided layout in row-major order.

use bytemuck::Pod;
use smallvec::SmallVec;

use crate::tensor::layout::Layout;

/// The position in storage of each element. It starts again after the last, so zip it with
/// something finite. No size may be 0.
pub(crate) struct Offsets {
    /// `(size, stride)` of the innermost dimension, and the index along it.
    inner: (usize, isize, usize),
    /// The same for the others, from the inside out.
    outer: SmallVec<[(usize, isize, usize); 4]>,
    position: usize,
}

impl Offsets {
    pub(crate) fn new(layout: &Layout, sizes: &[usize]) -> Self {
        Self::from_element(layout, sizes, 0)
    }

    pub(crate) fn from_element(layout: &Layout, sizes: &[usize], element: usize) -> Self {
        Self::starting_at(&layout.merged(sizes), layout.offset, element)
    }

    fn starting_at(merged: &[(usize, isize)], mut position: usize, mut element: usize) -> Self {
        let mut locate = |&(size, stride): &(usize, isize)| {
            let index = if element < size {
                element
            } else {
                element % size
            };
            element = if element < size { 0 } else { element / size };
            position = position.wrapping_add_signed(index as isize * stride);
            (size, stride, index)
        };
        let inner = locate(&merged[0]);
        let outer = merged[1..].iter().map(locate).collect();
        Self {
            inner,
            outer,
            position,
        }
    }

    /// Takes up to `limit` evenly spaced positions, as `(first, stride, count)`.
    #[inline]
    pub(crate) fn run(&mut self, limit: usize) -> (usize, isize, usize) {
        let (size, stride, index) = self.inner;
        let (first, count) = (self.position, limit.min(size - index));
        if index + count < size {
            self.inner.2 += count;
            self.position = first.wrapping_add_signed(count as isize * stride);
        } else {
            self.inner.2 = 0;
            self.position = first.wrapping_add_signed(-(index as isize) * stride);
            self.next_row();
        }
        (first, stride, count)
    }

    #[inline]
    fn next_row(&mut self) {
        for (size, stride, index) in &mut self.outer {
            if *index + 1 < *size {
                *index += 1;
                self.position = self.position.wrapping_add_signed(*stride);
                return;
            }
            self.position = self
                .position
                .wrapping_add_signed(-(*index as isize) * *stride);
            *index = 0;
        }
    }
}

impl Iterator for Offsets {
    type Item = usize;

    #[inline]
    fn next(&mut self) -> Option<usize> {
        Some(self.run(1).0)
    }
}

/// Reads ranges of a strided array's elements.
pub(crate) struct Strided<'a, T> {
    data: &'a [T],
    offset: usize,
    merged: SmallVec<[(usize, isize); 4]>,
}

impl<'a, T: Pod> Strided<'a, T> {
    pub(crate) fn new(data: &'a [T], layout: &Layout, sizes: &[usize]) -> Self {
        Self {
            data,
            offset: layout.offset,
            merged: layout.merged(sizes),
        }
    }

    /// Copies the elements from number `start` on.
    pub(crate) fn read(&self, start: usize, mut out: &mut [T]) {
        if out.is_empty() {
            return;
        }
        let mut offsets = Offsets::starting_at(&self.merged, self.offset, start);
        while !out.is_empty() {
            let (first, stride, count) = offsets.run(out.len());
            let (run, rest) = out.split_at_mut(count);
            match stride {
                0 => run.fill(self.data[first]),
                1 => run.copy_from_slice(&self.data[first..first + count]),
                _ => {
                    for (step, value) in run.iter_mut().enumerate() {
                        *value = self.data[first.wrapping_add_signed(step as isize * stride)];
                    }
                }
            }
            out = rest;
        }
    }

    /// A cursor that hands out the elements a block at a time.
    pub(crate) fn blocks(&self) -> Blocks<'_, T> {
        Blocks {
            source: self,
            scratch: SmallVec::new(),
        }
    }
}

/// Gives ranges of elements as slices, through scratch space where they are not contiguous.
pub(crate) struct Blocks<'a, T> {
    source: &'a Strided<'a, T>,
    scratch: SmallVec<[T; 8]>,
}

impl<T: Pod> Blocks<'_, T> {
    pub(crate) fn get(&mut self, start: usize, length: usize) -> &[T] {
        let Strided {
            data,
            offset,
            merged,
        } = self.source;
        match merged[..] {
            [(_, 1)] => return &data[offset + start..][..length],
            // Every block of a repeated element is the same.
            [(_, 0)] if self.scratch.len() >= length => {}
            _ => {
                self.scratch.resize(length, T::zeroed());
                self.source.read(start, &mut self.scratch);
            }
        }
        &self.scratch[..length]
    }
}
