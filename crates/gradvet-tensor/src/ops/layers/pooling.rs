//! Pooling, one axis at a time. Each option is one number, or one for each spatial dimension. A
//! `stride` of `()` is the kernel's size.

use super::along;
use super::padding::pad_axis;
use super::spatial::{aligned_at, first_spatial, per_axis, span, steps, windows_at};
use crate::ops::prelude::*;
use crate::ops::shape::strides::View;

/// The windows along one axis.
struct Windows {
    axis: usize,
    size: Dim,
    kernel: Dim,
    stride: usize,
    padding: Dim,
    dilation: usize,
    ceil_mode: bool,
}

impl Windows {
    /// The windows of each spatial axis, innermost first.
    fn of(
        input: &Tensor,
        rank: usize,
        [kernel, stride, padding, dilation]: [Shape; 4],
        ceil_mode: bool,
    ) -> Result<Vec<Self>> {
        let first = first_spatial(input, rank)?;
        let kernel = per_axis("kernel_size", &kernel, rank, 1)?;
        let stride = steps(
            "stride",
            if stride.is_empty() { &kernel } else { &stride },
            rank,
        )?;
        let (padding, dilation) = (
            per_axis("padding", &padding, rank, 0)?,
            steps("dilation", &dilation, rank)?,
        );
        let along = |at: usize| {
            ensure!(
                (padding[at] * 2).guard_le(kernel[at]),
                Argument,
                "padding {padding} is more than half of kernel_size {kernel}"
            );
            let (axis, size) = (first + at, input.shape()[first + at]);
            let windows = Self {
                axis,
                size,
                kernel: kernel[at],
                stride: stride[at],
                padding: padding[at],
                dilation: dilation[at],
                ceil_mode,
            };
            ensure!(
                Dim::ZERO.guard_lt(windows.count()),
                Shape,
                "no window of kernel_size {kernel} fits an input of shape {:?}",
                input.shape()
            );
            Ok(windows)
        };
        (0..rank).rev().map(along).collect()
    }

    /// How far the last window may reach beyond the padding.
    fn overhang(&self) -> usize {
        if self.ceil_mode { self.stride - 1 } else { 0 }
    }

    fn count(&self) -> Dim {
        let room =
            self.size + self.padding * 2 + self.overhang() - span(self.kernel, self.dilation);
        // No window starts after the input.
        let last_start = if self.ceil_mode {
            room.min(self.size + self.padding - 1)
        } else {
            room
        };
        last_start / self.stride + 1
    }

    /// The windows of `input`, with the places in each along a new last dimension.
    fn unfold(&self, input: &Tensor, fill: f64) -> Result<Tensor> {
        let fill = Tensor::constant(fill, input.dtype())?;
        let padded = pad_axis(
            input,
            self.axis,
            [self.padding, self.padding + self.overhang()],
            &fill,
        )?;
        let windows = padded.unfold(
            self.axis as i64,
            span(self.kernel, self.dilation),
            self.stride as i64,
        )?;
        let windows = windows.narrowed(self.axis, 0, self.count())?;
        match self.dilation {
            1 => Ok(windows),
            step => View::Slice {
                axis: input.rank(),
                start: Dim::ZERO,
                length: self.kernel,
                step: step as isize,
            }
            .of(&windows),
        }
    }

    /// The number of elements in each window, shaped to broadcast against `pooled`.
    fn lengths(&self, pooled: &Tensor, with_padding: bool) -> Result<Tensor> {
        let margin = if with_padding {
            self.padding
        } else {
            Dim::ZERO
        };
        let starts = pooled
            .new_iota(self.count())?
            .mul(self.stride)?
            .sub(self.padding)?;
        let lengths = starts
            .add(self.kernel)?
            .minimum(self.size + margin)?
            .sub(starts.maximum(-margin)?)?;
        along(&lengths, self.axis, pooled.rank())
    }
}

fn max_pool(input: &Tensor, windows: &[Windows]) -> Result<Tensor> {
    let largest =
        |x: Tensor, along: &Windows| Ok(along.unfold(&x, f64::NEG_INFINITY)?.max_dim(-1, false)?.0);
    input.float_widened(|x| windows.iter().try_fold(x.clone(), largest))
}

fn avg_pool(
    input: &Tensor,
    windows: &[Windows],
    with_padding: bool,
    divisor: Option<i64>,
) -> Result<Tensor> {
    ensure!(divisor != Some(0), Argument, "divisor_override cannot be 0");
    input.float_widened(|x| {
        let sums = windows
            .iter()
            .try_fold(x.clone(), |x, along| along.unfold(&x, 0.0)?.sum(-1, false))?;
        let mut count = Tensor::constant(divisor.unwrap_or(1), DType::I64)?;
        for along in windows.iter().filter(|_| divisor.is_none()) {
            count = count.mul(along.lengths(&sums, with_padding)?)?;
        }
        sums.div(count)
    })
}

/// The means of `count` windows that cover `axis` as evenly as they can.
pub(super) fn adaptive_mean(input: &Tensor, axis: usize, count: Dim) -> Result<Tensor> {
    let (size, parts) = (input.shape()[axis], count.max(1));
    let scaled = input.new_iota(count)?.unsqueeze(1)?.mul(size)?;
    let (starts, ends) = (
        scaled.floor_divide(parts)?,
        scaled.add(size + parts - 1)?.floor_divide(parts)?,
    );
    let positions = starts.add(input.new_iota((size + parts - 1) / parts + 1)?)?;
    let windows = windows_at(input, axis, &positions.minimum(size - 1)?)?;
    let sums = windows
        .masked_fill(&aligned_at(&positions.ge(&ends)?, axis, &windows)?, 0)?
        .sum(axis + 1, false)?;
    sums.div(along(&ends.sub(starts)?, axis, sums.rank())?)
}

operators! {
    /// The largest element of each window along the last dimension. The first of equals gets the
    /// gradient. With `ceil_mode`, the last window may reach beyond the input.
    fn max_pool1d(
        input: &Tensor, kernel_size as Shape, stride as Shape = [0i64; 0], padding as Shape = 0,
        dilation as Shape = 1, ceil_mode: bool = false
    ) -> Tensor [method] {
        max_pool(input, &Windows::of(input, 1, [kernel_size, stride, padding, dilation], ceil_mode)?)
    }

    /// [`max_pool1d`] along the last two dimensions.
    fn max_pool2d(
        input: &Tensor, kernel_size as Shape, stride as Shape = [0i64; 0], padding as Shape = 0,
        dilation as Shape = 1, ceil_mode: bool = false
    ) -> Tensor [method] {
        max_pool(input, &Windows::of(input, 2, [kernel_size, stride, padding, dilation], ceil_mode)?)
    }

    /// The mean of each window along the last dimension.
    fn avg_pool1d(
        input: &Tensor, kernel_size as Shape, stride as Shape = [0i64; 0], padding as Shape = 0,
        ceil_mode: bool = false, count_include_pad: bool = true
    ) -> Tensor [method] {
        let windows = Windows::of(input, 1, [kernel_size, stride, padding, 1.into()], ceil_mode)?;
        avg_pool(input, &windows, count_include_pad, None)
    }

    /// [`avg_pool1d`] along the last two dimensions. `divisor_override` replaces the count of elements.
    fn avg_pool2d(
        input: &Tensor, kernel_size as Shape, stride as Shape = [0i64; 0], padding as Shape = 0,
        ceil_mode: bool = false, count_include_pad: bool = true, divisor_override as Option<i64> = None
    ) -> Tensor [method] {
        let windows = Windows::of(input, 2, [kernel_size, stride, padding, 1.into()], ceil_mode)?;
        avg_pool(input, &windows, count_include_pad, divisor_override)
    }

    /// The means of windows that cover the last two dimensions, as many as `output_size` says.
    fn adaptive_avg_pool2d(input: &Tensor, output_size as Shape) -> Tensor [method] {
        let (first, counts) = (first_spatial(input, 2)?, per_axis("output_size", &output_size, 2, 0)?);
        input.float_widened(|x| adaptive_mean(&adaptive_mean(x, first, counts[0])?, first + 1, counts[1]))
    }
}
