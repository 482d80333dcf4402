//! What operators on the spatial axes of an image share: their options, and rules for its edges.

use crate::ops::prelude::*;

/// One value of an option for each of `rank` axes, none below `least`. A single value serves all.
pub(super) fn per_axis(name: &str, values: &[Dim], rank: usize, least: i64) -> Result<Shape> {
    ensure!(
        [1, rank].contains(&values.len()),
        Argument,
        "{name} must have one value or {rank}, got {values:?}"
    );
    let valid = values.iter().all(|&value| Dim::from(least).guard_le(value));
    ensure!(
        valid,
        Argument,
        "{name} must be at least {least}, got {values:?}"
    );
    Ok(values.iter().copied().cycle().take(rank).collect())
}

/// [`per_axis`] for strides and dilations, which are positive constants.
pub(super) fn steps(name: &str, values: &[Dim], rank: usize) -> Result<Vec<usize>> {
    per_axis(name, values, rank, 1)?
        .iter()
        .map(|step| step.concrete())
        .collect()
}

/// The first spatial axis of `[batch, channels, sizes…]` or `[channels, sizes…]`. No size may be 0.
pub(super) fn first_spatial(input: &Tensor, rank: usize) -> Result<usize> {
    let (shape, least) = (input.shape(), rank + 1);
    ensure!(
        [least, least + 1].contains(&shape.len()),
        Shape,
        "expected an input of rank {least} or {}, got shape {shape:?}",
        least + 1
    );
    let first = shape.len() - rank;
    ensure!(
        shape[first..].iter().all(|&size| Dim::ZERO.guard_lt(size)),
        Shape,
        "an input of shape {shape:?} has an empty spatial dimension"
    );
    Ok(first)
}

/// The extent of a dilated kernel.
pub(super) fn span(kernel: Dim, dilation: usize) -> Dim {
    (kernel - 1) * dilation + 1
}

/// How positions outside an axis map into it.
#[derive(Clone, Copy, Debug)]
pub(super) enum Edge {
    /// To the nearest end.
    Clamp,
    /// Around to the other end.
    Wrap,
    /// By mirrors at the centres of the first and last elements.
    Reflect,
    /// By mirrors at their outer sides.
    Symmetric,
}

impl Edge {
    /// The positions inside an axis of `size` that stand for `positions`.
    pub(super) fn fold(self, positions: &Tensor, size: Dim) -> Result<Tensor> {
        let mirrored = |period: Dim, sum: Dim| {
            let phase = positions.remainder(period)?;
            phase.minimum(crate::sub(sum, &phase)?)
        };
        match self {
            Self::Clamp => positions.clamp(0, size - 1),
            Self::Wrap => positions.remainder(size),
            Self::Reflect => mirrored((size * 2 - 2).max(1), size * 2 - 2),
            Self::Symmetric => mirrored(size * 2, size * 2 - 1),
        }
    }
}

/// How values between the elements of an axis are made.
#[derive(Clone, Copy, Debug)]
pub(super) enum Spline {
    Linear,
    Cubic,
}

impl Spline {
    /// The whole positions that contribute at each of `positions`, and their weights, along a new
    /// last dimension.
    pub(super) fn taps(self, positions: &Tensor) -> Result<[Tensor; 2]> {
        /// The parameter of Keys's cubic kernel, as in PyTorch and OpenCV.
        const A: f64 = -0.75;
        let below = positions.detach()?.floor()?;
        let t = positions.sub(&below)?;
        let u = crate::sub(1, &t)?;
        // The kernel at distance `d ≤ 1`, and at `1 + d`, where `rest = 1 - d`.
        let near = |d: &Tensor| d.mul(A + 2.0)?.sub(A + 3.0)?.mul(d.square()?)?.add(1);
        let far = |d: &Tensor, rest: &Tensor| d.mul(A)?.mul(rest.square()?);
        let (first, weights) = match self {
            Self::Linear => (0, vec![u, t]),
            Self::Cubic => (-1, vec![far(&t, &u)?, near(&t)?, near(&u)?, far(&u, &t)?]),
        };
        let offsets = positions.new_iota(weights.len().into())?.add(first)?;
        Ok([
            below.unsqueeze(-1)?.add(offsets)?,
            crate::stack(&weights, -1)?,
        ])
    }
}

/// The slices of `input` along `axis` at a matrix of positions, whose two dimensions replace it.
pub(super) fn windows_at(input: &Tensor, axis: usize, positions: &Tensor) -> Result<Tensor> {
    let slices = input.index_select(axis as i64, &positions.cast(DType::I64)?.flatten(0, -1)?)?;
    slices.reshaped(&Shape::join(&[
        &input.shape()[..axis],
        positions.shape(),
        &input.shape()[axis + 1..],
    ]))
}

/// A matrix, shaped to broadcast along `axis` and the next of `target`.
pub(super) fn aligned_at(matrix: &Tensor, axis: usize, target: &Tensor) -> Result<Tensor> {
    matrix.reshaped(&Shape::join(&[
        matrix.shape(),
        &vec![Dim::ONE; target.rank() - axis - 2],
    ]))
}
