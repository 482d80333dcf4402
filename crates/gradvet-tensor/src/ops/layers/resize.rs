//! Resizing an image, one axis at a time.

use super::pooling::adaptive_mean;
use super::spatial::{Edge, Spline, aligned_at, first_spatial, per_axis, windows_at};
use crate::dispatch::{Arg, Param};
use crate::ops::prelude::*;

choices! {
    /// How [`interpolate`] makes each new element.
    pub enum InterpolateMode {
        /// The element that holds its first edge.
        Nearest = "nearest",
        /// The element that holds its centre.
        NearestExact = "nearest-exact",
        /// Linear interpolation, for one spatial dimension.
        Linear = "linear",
        /// Linear interpolation, for two.
        Bilinear = "bilinear",
        /// Linear interpolation, for three.
        Trilinear = "trilinear",
        /// Cubic convolution, for two.
        Bicubic = "bicubic",
        /// The mean of the elements that it covers.
        Area = "area",
    }
}

/// The factors by which [`interpolate`] resizes. It converts from one number, an array and `None`.
#[derive(Clone, Debug, PartialEq)]
pub struct ScaleFactors(Vec<f64>);

impl From<f64> for ScaleFactors {
    fn from(factor: f64) -> Self {
        Self(vec![factor])
    }
}

impl From<Option<f64>> for ScaleFactors {
    fn from(factor: Option<f64>) -> Self {
        Self(factor.into_iter().collect())
    }
}

impl<const N: usize> From<[f64; N]> for ScaleFactors {
    fn from(factors: [f64; N]) -> Self {
        Self(factors.into())
    }
}

impl Param for ScaleFactors {
    type Read<'a> = Self;

    fn to_arg(&self) -> Arg {
        if self.0.is_empty() {
            Arg::None
        } else {
            Arg::Floats(self.0.clone())
        }
    }

    fn read(arg: &Arg) -> Option<Self> {
        match arg {
            Arg::Floats(factors) => Some(Self(factors.clone())),
            Arg::Ints(factors) => factors
                .iter()
                .map(|factor| Some(factor.known()? as f64))
                .collect::<Option<_>>()
                .map(Self),
            other => Option::<f64>::read(other).map(Self::from),
        }
    }
}

/// `⌊size · factor⌋` with the product in `f64`, as PyTorch takes it. Where a fraction of small
/// integers gives the same, the size need not be concrete.
fn scaled_size(size: Dim, factor: f64) -> Result<Dim> {
    const LARGEST_DENOMINATOR: i32 = 1024;
    ensure!(
        factor > 0.0 && factor.is_finite(),
        Argument,
        "scale_factor must be positive and finite, got {factor}"
    );
    let mut fractions = (1..=LARGEST_DENOMINATOR).map(|q| ((factor * f64::from(q)).round(), q));
    if let Some((p, q)) = fractions.find(|&(p, q)| p / f64::from(q) == factor) {
        // A factor this far below its fraction can round a whole product down.
        let falls_short = factor.mul_add(q.into(), -p) < -p * f64::EPSILON / 4.0;
        if !falls_short || !(size % q).guard_eq(0) {
            return Ok(size * (p as i64) / q);
        }
    }
    Ok(((size.concrete()? as f64 * factor) as usize).into())
}

/// The resizing of one axis.
struct Resize {
    axis: usize,
    count: Dim,
    factor: Option<f64>,
}

impl Resize {
    /// Where the point `offset` into each new element lies, measured from the input's first edge.
    fn sources(&self, input: &Tensor, offset: f64) -> Result<Tensor> {
        let targets = input.new_iota(self.count)?.cast(DType::F64)?.add(offset)?;
        match self.factor {
            Some(factor) => targets.div(factor),
            None => targets.mul(input.shape()[self.axis])?.div(self.count),
        }
    }

    fn nearest(&self, input: &Tensor, offset: f64) -> Result<Tensor> {
        let positions = self
            .sources(input, offset)?
            .cast(DType::I64)?
            .minimum(input.shape()[self.axis] - 1)?;
        input.index_select(self.axis as i64, &positions)
    }

    fn spline(&self, input: &Tensor, spline: Spline, align_corners: bool) -> Result<Tensor> {
        let size = input.shape()[self.axis];
        let positions = match align_corners {
            true => input
                .new_iota(self.count)?
                .cast(DType::F64)?
                .mul(size - 1)?
                .div((self.count - 1).max(1))?,
            false => self.sources(input, 0.5)?.sub(0.5)?,
        };
        let [positions, weights] = spline.taps(&positions)?;
        let windows = windows_at(input, self.axis, &Edge::Clamp.fold(&positions, size)?)?;
        windows
            .mul(aligned_at(
                &weights.cast(input.dtype())?,
                self.axis,
                &windows,
            )?)?
            .sum(self.axis + 1, false)
    }
}

fn resizes(input: &Tensor, size: Option<Shape>, factors: &[f64]) -> Result<Vec<Resize>> {
    let (shape, rank) = (input.shape(), input.rank().saturating_sub(2));
    ensure!(
        (1..=3).contains(&rank),
        Shape,
        "expected an input of rank 3, 4 or 5, got shape {shape:?}"
    );
    let first = first_spatial(input, rank)?;
    ensure!(
        size.is_some() == factors.is_empty(),
        Argument,
        "give exactly one of size and scale_factor"
    );
    ensure!(
        [0, 1, rank].contains(&factors.len()),
        Argument,
        "scale_factor must have one value or {rank}, got {factors:?}"
    );
    let factor = |at: usize| factors.get(at).or(factors.first()).copied();
    let scaled = |at: usize| scaled_size(shape[first + at], factor(at).unwrap_or(1.0));
    let counts = size.map_or_else(|| (0..rank).map(scaled).collect(), Ok)?;
    let counts = per_axis("the output's size", &counts, rank, 1)?;
    Ok((0..rank)
        .map(|at| Resize {
            axis: first + at,
            count: counts[at],
            factor: factor(at),
        })
        .collect())
}

operators! {
    /// Resizes `[batch, channels, sizes…]` to `size`, or by `scale_factor`. With `align_corners`,
    /// the centres of the first and last elements stay in place; without it, their outer edges do.
    fn interpolate(
        input: &Tensor, size: Option<Shape> = None, scale_factor as ScaleFactors = None,
        mode: InterpolateMode = "nearest", align_corners as Option<bool> = None
    ) -> Tensor [method] {
        use InterpolateMode::{Area, Bicubic, Bilinear, Linear, Nearest, NearestExact, Trilinear};
        let resizes = resizes(input, size, &scale_factor.0)?;
        let needed = match mode {
            Nearest | NearestExact | Area => None,
            Linear => Some(1),
            Bilinear | Bicubic => Some(2),
            Trilinear => Some(3),
        };
        ensure!(needed.is_none_or(|rank| rank == resizes.len()), Shape, "mode {} does not suit an input of shape {:?}", mode.to_arg(), input.shape());
        ensure!(needed.is_some() || align_corners.is_none(), Argument, "mode {} takes no align_corners", mode.to_arg());
        let step = |x: Tensor, resize: &Resize| match mode {
            Nearest => resize.nearest(&x, 0.0),
            NearestExact => resize.nearest(&x, 0.5),
            Area => adaptive_mean(&x, resize.axis, resize.count),
            Bicubic => resize.spline(&x, Spline::Cubic, align_corners == Some(true)),
            Linear | Bilinear | Trilinear => resize.spline(&x, Spline::Linear, align_corners == Some(true)),
        };
        input.float_widened(|x| resizes.iter().try_fold(x.clone(), step))
    }
}
