//! Sampling an image at given points.

use super::beside;
use super::spatial::{Edge, Spline, first_spatial};
use crate::ops::prelude::*;
use crate::types::shape::numel;

choices! {
    /// How [`grid_sample`] makes a value between pixels.
    pub enum GridMode {
        /// Linear interpolation along each spatial dimension.
        Bilinear = "bilinear",
        /// The nearest pixel.
        Nearest = "nearest",
        /// Cubic convolution along each spatial dimension.
        Bicubic = "bicubic",
    }
}

choices! {
    /// What [`grid_sample`] finds outside the image.
    pub enum GridPadding {
        /// Zeros.
        Zeros = "zeros",
        /// The nearest pixel on the border.
        Border = "border",
        /// The mirror image.
        Reflection = "reflection",
    }
}

struct Sampler {
    mode: GridMode,
    padding: GridPadding,
    align_corners: bool,
}

/// The pixels that make each point's value, as `[batch, points, taps]`.
struct Taps {
    positions: Tensor,
    weights: Tensor,
    outside: Tensor,
}

impl Taps {
    /// Every pair of a tap along an outer axis and one along the next, which has `size`.
    fn times(&self, inner: &Self, size: Dim) -> Result<Self> {
        let pairs = |outer: &Tensor, inner: &Tensor, join: fn(Tensor, Tensor) -> Result<Tensor>| {
            join(outer.unsqueeze(-1)?, inner.unsqueeze(-2)?)?.flatten(-2, -1)
        };
        Ok(Self {
            positions: pairs(&self.positions.mul(size)?, &inner.positions, crate::add)?,
            weights: pairs(&self.weights, &inner.weights, crate::mul)?,
            outside: pairs(&self.outside, &inner.outside, crate::logical_or)?,
        })
    }
}

impl Sampler {
    /// Padding maps whole pixels and leaves the weights alone, so the slope at an edge is one of
    /// the two one-sided ones.
    fn taps(&self, coordinates: &Tensor, size: Dim) -> Result<Taps> {
        let extent = if self.align_corners { size - 1 } else { size };
        let pixels = coordinates.mul(extent)?.add(size - 1)?.mul(0.5)?;
        let padded = |positions: &Tensor| match self.padding {
            GridPadding::Zeros => Ok(positions.clone()),
            GridPadding::Border => Edge::Clamp.fold(positions, size),
            GridPadding::Reflection if self.align_corners => Edge::Reflect.fold(positions, size),
            GridPadding::Reflection => Edge::Symmetric.fold(positions, size),
        };
        let [positions, weights] = match self.mode {
            GridMode::Bilinear => Spline::Linear.taps(&pixels)?,
            GridMode::Bicubic => Spline::Cubic.taps(&pixels)?,
            GridMode::Nearest => {
                let nearest = padded(&pixels.detach()?)?.round()?.unsqueeze(-1)?;
                [nearest.clone(), nearest.ones_like()?]
            }
        };
        let positions = padded(&positions)?;
        // Every comparison with NaN fails, so it counts as outside.
        let outside = positions
            .ge(0)?
            .logical_and(positions.lt(size)?)?
            .logical_not()?;
        Ok(Taps {
            positions: positions.masked_fill(&outside, 0)?.cast(DType::I64)?,
            weights,
            outside,
        })
    }

    /// The values of `[batch, channels, sizes…]` at `[batch, points, coordinates]`.
    fn sample(&self, input: &Tensor, points: &Tensor) -> Result<Tensor> {
        let (leading, sizes) = input.shape().split_at(2);
        // The first coordinate belongs to the last axis.
        let along = |at: usize| self.taps(&points.select(-1, sizes.len() - 1 - at)?, sizes[at]);
        let taps =
            (1..sizes.len()).try_fold(along(0)?, |taps, at| taps.times(&along(at)?, sizes[at]))?;
        let shape = Shape::join(&[leading, &taps.positions.shape()[1..]]);
        let positions = taps
            .positions
            .flatten(1, 2)?
            .unsqueeze(1)?
            .expanded(&Shape::join(&[leading, &[numel(&shape[2..])]]))?;
        let values = input
            .flatten(2, -1)?
            .gather(2, &positions)?
            .reshaped(&shape)?;
        values
            .masked_fill(&taps.outside.unsqueeze(1)?, 0)?
            .mul(taps.weights.unsqueeze(1)?)?
            .sum(-1, false)
    }
}

operators! {
    /// The values of an image `[batch, channels, height, width]` at the points `(x, y)` in a `grid`
    /// of shape `[batch, rows, columns, 2]`, or likewise of a volume. The image spans −1 to 1: with
    /// `align_corners`, from centre to centre of its outermost pixels.
    fn grid_sample(
        input: &Tensor, grid: &Tensor, mode: GridMode = "bilinear", padding_mode: GridPadding = "zeros",
        align_corners: bool = false
    ) -> Tensor [method] {
        let (shape, given) = (input.shape(), grid.shape());
        ensure!([4, 5].contains(&shape.len()), Shape, "expected an input of rank 4 or 5, got shape {shape:?}");
        let rank = shape.len() - first_spatial(input, shape.len() - 2)?;
        let fits = given.len() == shape.len() && given[0].guard_eq(shape[0]) && given[rank + 1].guard_eq(rank);
        ensure!(fits, Shape, "a grid of shape {given:?} does not suit an input of shape {shape:?}");
        let sampler = Sampler { mode, padding: padding_mode, align_corners };
        let values = input.float_widened(|x| sampler.sample(x, &beside(x, "grid", grid)?.flatten(1, -2)?))?;
        values.reshaped(&Shape::join(&[&shape[..2], &given[1..=rank]]))
    }
}
