//! Convolutions in any number of dimensions, as matrix products with a tile of unfolded input.

use std::ops::AddAssign;

use faer::linalg::matmul::matmul;
use faer::traits::ComplexField;
use faer::{Accum, MatMut, MatRef, Par};
use num_complex::Complex64;

use crate::parallel;

/// A tile of unfolded input aims at this size, to stay in the second-level cache.
const TILE_BYTES: usize = 256 << 10;
/// A narrower tile would starve the matrix product.
const MIN_TILE: usize = 64;
/// A weight's gradient is summed over the batch in at most this many parts, whatever the number of
/// threads, so that its rounding never varies.
const BATCH_PARTS: usize = 8;

/// Takes the number of its first block, the blocks to fill, and scratch space.
type Fill<'a, T> = &'a (dyn Fn(usize, &mut [T], &mut [T]) + Sync);

/// One spatial axis: output `o` and tap `k` meet input `o · stride + k · dilation - padding`.
#[derive(Clone, Copy, Debug)]
pub struct Axis {
    /// The size of the input.
    pub input: usize,
    /// The size of the kernel.
    pub kernel: usize,
    /// The size of the output.
    pub output: usize,
    /// The step between windows.
    pub stride: usize,
    /// The step between taps.
    pub dilation: usize,
    /// The zeros before the input.
    pub padding: usize,
}

impl Axis {
    fn source(&self, output: usize, tap: usize) -> isize {
        (output * self.stride + tap * self.dilation) as isize - self.padding as isize
    }
}

/// The three tensors of a convolution. Any two give the third: the output, or a gradient.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// `[batch, groups, channels, input sizes…]`.
    Input,
    /// `[groups, filters, channels, kernel sizes…]`.
    Weight,
    /// `[batch, groups, filters, output sizes…]`.
    Output,
}

/// The sizes of a convolution. None may be 0.
#[derive(Debug)]
pub struct Geometry {
    /// The number of examples.
    pub batch: usize,
    /// The number of groups.
    pub groups: usize,
    /// The input channels of one group.
    pub channels: usize,
    /// The output channels of one group.
    pub filters: usize,
    /// The spatial axes, of which there is at least one.
    pub axes: Vec<Axis>,
}

/// Neighbouring columns of one channel's unfolded input that lie inside the input.
struct Run {
    unfolded: usize,
    input: usize,
    length: usize,
}

/// A range of output positions, and how one channel unfolds to `[taps, length]` for it.
struct Tile {
    start: usize,
    length: usize,
    runs: Vec<Run>,
}

/// A geometry with its tiles.
struct Plan<'a> {
    geometry: &'a Geometry,
    /// The elements in one channel of the input, the kernel and the output.
    areas: [usize; 3],
    tiles: Vec<Tile>,
}

impl Geometry {
    fn innermost(&self) -> &Axis {
        &self.axes[self.axes.len() - 1]
    }

    /// Where the input line that this output line and line of taps meet begins, unless it is padding.
    fn line_start(&self, mut line: usize, mut taps: usize) -> Option<usize> {
        let (mut start, mut step) = (0, self.innermost().input);
        for axis in self.axes.iter().rev().skip(1) {
            let source = axis.source(line % axis.output, taps % axis.kernel);
            start += step
                * usize::try_from(source)
                    .ok()
                    .filter(|&source| source < axis.input)?;
            (line, taps, step) = (line / axis.output, taps / axis.kernel, step * axis.input);
        }
        Some(start)
    }

    fn tile(&self, start: usize, length: usize, taps: usize) -> Tile {
        let (axis, end) = (self.innermost(), start + length);
        let mut runs = Vec::new();
        for tap in 0..taps {
            let origin = axis.source(0, tap % axis.kernel);
            let reaching =
                |input: usize| ((input as isize - origin).max(0) as usize).div_ceil(axis.stride);
            let (lowest, highest) = (reaching(0), reaching(axis.input).min(axis.output));
            for line in start / axis.output..end.div_ceil(axis.output) {
                let base = line * axis.output;
                let (first, last) = (start.max(base + lowest), end.min(base + highest));
                if let Some(line) = self
                    .line_start(line, tap / axis.kernel)
                    .filter(|_| first < last)
                {
                    let input = line + axis.source(first - base, tap % axis.kernel) as usize;
                    runs.push(Run {
                        unfolded: tap * length + first - start,
                        input,
                        length: last - first,
                    });
                }
            }
        }
        Tile {
            start,
            length,
            runs,
        }
    }

    fn plan<T>(&self) -> Plan<'_> {
        let area = |size: fn(&Axis) -> usize| self.axes.iter().map(size).product::<usize>();
        let areas @ [_, taps, positions] =
            [area(|a| a.input), area(|a| a.kernel), area(|a| a.output)];
        let width = (TILE_BYTES / size_of::<T>() / (self.channels * taps))
            .max(MIN_TILE)
            .next_power_of_two();
        let tile = |start| self.tile(start, width.min(positions - start), taps);
        Plan {
            geometry: self,
            areas,
            tiles: (0..positions).step_by(width).map(tile).collect(),
        }
    }
}

trait Value: ComplexField + Copy + Default + AddAssign {}
impl<T: ComplexField + Copy + Default + AddAssign> Value for T {}

fn multiply<T: Value>(out: MatMut<'_, T>, mode: Accum, left: MatRef<'_, T>, right: MatRef<'_, T>) {
    matmul(out, mode, left, right, T::one_impl(), Par::Seq);
}

impl Plan<'_> {
    /// The rows of the unfolded input.
    fn depth(&self) -> usize {
        self.geometry.channels * self.areas[1]
    }

    /// The elements of one group of one example.
    fn block(&self, role: Role) -> usize {
        match role {
            Role::Input => self.geometry.channels * self.areas[0],
            Role::Weight => self.geometry.filters * self.depth(),
            Role::Output => self.geometry.filters * self.areas[2],
        }
    }

    /// Block number `index` of a tensor. A weight's blocks repeat for each example.
    fn part<'a, T>(&self, role: Role, tensor: &'a [T], index: usize) -> &'a [T] {
        let length = self.block(role);
        &tensor[index * length % tensor.len()..][..length]
    }

    fn weights<'a, T>(&self, weight: &'a [T], index: usize) -> MatRef<'a, T> {
        MatRef::from_row_major_slice(
            self.part(Role::Weight, weight, index),
            self.geometry.filters,
            self.depth(),
        )
    }

    fn outputs<'a, T>(&self, output: &'a [T], index: usize, tile: &Tile) -> MatRef<'a, T> {
        let block = self.part(Role::Output, output, index);
        MatRef::from_row_major_slice(block, self.geometry.filters, self.areas[2])
            .subcols(tile.start, tile.length)
    }

    /// Unfolds the input blocks `indices` for one tile, and passes each to `consume`. They share
    /// their padding, so the zeros are written once.
    fn unfold<T: Value>(
        &self,
        (tile, scratch): (&Tile, &mut [T]),
        input: &[T],
        indices: impl Iterator<Item = usize>,
        mut consume: impl FnMut(usize, MatRef<'_, T>),
    ) {
        let (unfolded, stride) = (
            &mut scratch[..self.depth() * tile.length],
            self.geometry.innermost().stride,
        );
        unfolded.fill(T::default());
        for index in indices {
            let channels = self
                .part(Role::Input, input, index)
                .chunks_exact(self.areas[0]);
            for (channel, rows) in
                channels.zip(unfolded.chunks_exact_mut(self.areas[1] * tile.length))
            {
                for run in &tile.runs {
                    let (target, source) = (
                        &mut rows[run.unfolded..][..run.length],
                        &channel[run.input..],
                    );
                    match stride {
                        1 => target.copy_from_slice(&source[..run.length]),
                        _ => target
                            .iter_mut()
                            .zip(source.iter().step_by(stride))
                            .for_each(|(to, from)| *to = *from),
                    }
                }
            }
            consume(
                index,
                MatRef::from_row_major_slice(unfolded, self.depth(), tile.length),
            );
        }
    }

    /// The adjoint of unfolding: adds each element of `unfolded` to the input that it came from.
    fn fold<T: Value>(&self, tile: &Tile, unfolded: &[T], input: &mut [T]) {
        let stride = self.geometry.innermost().stride;
        let channels = input.chunks_exact_mut(self.areas[0]);
        for (channel, rows) in channels.zip(unfolded.chunks_exact(self.areas[1] * tile.length)) {
            for run in &tile.runs {
                let (source, target) = (
                    &rows[run.unfolded..][..run.length],
                    &mut channel[run.input..],
                );
                match stride {
                    1 => target
                        .iter_mut()
                        .zip(source)
                        .for_each(|(to, from)| *to += *from),
                    _ => target
                        .iter_mut()
                        .step_by(stride)
                        .zip(source)
                        .for_each(|(to, from)| *to += *from),
                }
            }
        }
    }

    /// Calls `fill(first block, blocks, scratch)` on parts of `out`, which holds blocks of `role`.
    fn split<T: Value>(&self, role: Role, out: &mut [T], fill: Fill<'_, T>) {
        let Geometry { batch, groups, .. } = *self.geometry;
        let products = (batch * groups * self.areas[2]).saturating_mul(self.block(Role::Weight));
        // A multiplication inside a matrix product costs about an eighth of an elementwise one.
        let (block, cost) = (self.block(role), products.div_ceil(8 * out.len()));
        parallel::fill(out, block, cost, &|start, part| {
            fill(
                start / block,
                part,
                &mut vec![T::default(); self.depth() * self.tiles[0].length],
            );
        });
    }

    fn output<T: Value>(&self, input: &[T], weight: &[T], out: &mut [T]) {
        let block = self.block(Role::Output);
        self.split(Role::Output, out, &|first, part, scratch| {
            for tile in &self.tiles {
                self.unfold(
                    (tile, scratch),
                    input,
                    first..first + part.len() / block,
                    |index, unfolded| {
                        let out = &mut part[(index - first) * block..][..block];
                        let out = MatMut::from_row_major_slice_mut(
                            out,
                            self.geometry.filters,
                            self.areas[2],
                        );
                        multiply(
                            out.subcols_mut(tile.start, tile.length),
                            Accum::Replace,
                            self.weights(weight, index),
                            unfolded,
                        );
                    },
                );
            }
        });
    }

    fn input<T: Value>(&self, weight: &[T], output: &[T], out: &mut [T]) {
        self.split(Role::Input, out, &|first, part, scratch| {
            part.fill(T::default());
            for (index, input) in (first..).zip(part.chunks_exact_mut(self.block(Role::Input))) {
                for tile in &self.tiles {
                    let unfolded = &mut scratch[..self.depth() * tile.length];
                    let product =
                        MatMut::from_row_major_slice_mut(unfolded, self.depth(), tile.length);
                    multiply(
                        product,
                        Accum::Replace,
                        self.weights(weight, index).transpose(),
                        self.outputs(output, index, tile),
                    );
                    self.fold(tile, unfolded, input);
                }
            }
        });
    }

    fn weight<T: Value>(&self, input: &[T], output: &[T], out: &mut [T]) {
        let Geometry {
            batch,
            groups,
            filters,
            ..
        } = *self.geometry;
        // Many groups are enough tasks, and a large weight is not worth copies.
        let parts = (BATCH_PARTS / groups)
            .min(input.len().max(output.len()) / out.len())
            .clamp(1, batch);
        let mut partial = vec![T::default(); parts * out.len()];
        self.split(Role::Weight, &mut partial, &|first, part, scratch| {
            for (task, sum) in (first..).zip(part.chunks_exact_mut(self.block(Role::Weight))) {
                for tile in &self.tiles {
                    self.unfold(
                        (tile, scratch),
                        input,
                        (task..batch * groups).step_by(parts * groups),
                        |index, unfolded| {
                            let sum = MatMut::from_row_major_slice_mut(sum, filters, self.depth());
                            multiply(
                                sum,
                                Accum::Add,
                                self.outputs(output, index, tile),
                                unfolded.transpose(),
                            );
                        },
                    );
                }
            }
        });
        out.fill(T::default());
        for part in partial.chunks_exact(out.len()) {
            out.iter_mut()
                .zip(part)
                .for_each(|(total, term)| *total += *term);
        }
    }
}

/// An element type with convolutions.
pub trait Convolve: Sized {
    /// Writes the tensor of `role` to `out`, given the other two in the order of [`Role`].
    fn convolve(geometry: &Geometry, role: Role, others: [&[Self]; 2], out: &mut [Self]);
}

macro_rules! convolve {
    ($($element:ty),*) => {$(
        impl Convolve for $element {
            fn convolve(geometry: &Geometry, role: Role, [a, b]: [&[Self]; 2], out: &mut [Self]) {
                let plan = geometry.plan::<Self>();
                match role {
                    Role::Input => plan.input(a, b, out),
                    Role::Weight => plan.weight(a, b, out),
                    Role::Output => plan.output(a, b, out),
                }
            }
        }
    )*};
}
convolve!(f32, f64, Complex64);
