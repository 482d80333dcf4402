//! Padding.

use super::spatial::Edge;
use crate::Limit;
use crate::ops::prelude::*;

choices! {
    /// What [`pad`] puts around its input.
    pub enum PadMode {
        /// One value.
        Constant = "constant",
        /// The mirror image, without the element at the edge.
        Reflect = "reflect",
        /// The element at the edge.
        Replicate = "replicate",
        /// The elements at the other end.
        Circular = "circular",
    }
}

/// `input` with the 0-d `fill` on both sides of `axis`. No width is negative.
pub(super) fn pad_axis(
    input: &Tensor,
    axis: usize,
    widths: [Dim; 2],
    fill: &Tensor,
) -> Result<Tensor> {
    if widths.iter().all(|width| width.known_eq(0)) {
        return Ok(input.clone());
    }
    let margin = |width| {
        fill.moved(input.device())?
            .expanded(&input.to_shape().with(axis, width))
    };
    crate::cat(
        &[margin(widths[0])?, input.clone(), margin(widths[1])?],
        axis as i64,
    )
}

/// Removes what negative widths stand for, and gives the widths that are left.
fn crop(input: &Tensor, axis: usize, widths: [Dim; 2]) -> Result<(Tensor, [Dim; 2])> {
    let (size, cuts) = (input.shape()[axis], widths.map(|width| (-width).max(0)));
    ensure!(
        (cuts[0] + cuts[1]).guard_le(size),
        Shape,
        "padding of {widths:?} removes more than the {size} elements of dim {axis}"
    );
    Ok((
        input.narrowed(axis, cuts[0], size - cuts[0] - cuts[1])?,
        widths.map(|width| width.max(0)),
    ))
}

/// `input` continued beyond both ends of `axis`.
fn extend(input: &Tensor, axis: usize, widths: [Dim; 2], edge: Edge) -> Result<Tensor> {
    let (size, widest) = (input.shape()[axis], widths[0].max(widths[1]));
    let fits = match edge {
        Edge::Reflect => widest.guard_lt(size),
        Edge::Wrap => widest.guard_le(size),
        _ => true,
    };
    let length = size + widths[0] + widths[1];
    ensure!(
        fits && Dim::ZERO.guard_lt(size.min(length)),
        Shape,
        "dim {axis} has size {size}, too small for padding of {widths:?} in this mode"
    );
    input.index_select(
        axis as i64,
        &edge.fold(&input.new_iota(length)?.sub(widths[0])?, size)?,
    )
}

operators! {
    /// Pads the last dimension by `pad[0]` before and `pad[1]` after, the one before it by the next
    /// pair, and so on. Negative widths crop. Only the constant mode takes a `value`; `None` is 0.
    fn pad(input: &Tensor, pad as Shape, mode: PadMode = "constant", value as Limit = None) -> Tensor [method] {
        let ((pairs, odd), rank) = (pad.as_chunks::<2>(), input.rank());
        ensure!(odd.is_empty() && pairs.len() <= rank, Argument, "pad must hold at most {rank} pairs of widths, got {pad}");
        let value = value.0.unwrap_or(0.into());
        ensure!(mode == PadMode::Constant || value.real() == Some(0.0), Argument, "only the constant mode takes a value");
        let fill = value.into_tensor(input.dtype())?;
        ensure!(fill.rank() == 0, Shape, "the value must be 0-d, got shape {:?}", fill.shape());
        pairs.iter().zip((0..rank).rev()).try_fold(input.clone(), |x, (&widths, axis)| match mode {
            PadMode::Constant => crop(&x, axis, widths).and_then(|(x, widths)| pad_axis(&x, axis, widths, &fill)),
            PadMode::Circular => crop(&x, axis, widths).and_then(|(x, widths)| extend(&x, axis, widths, Edge::Wrap)),
            PadMode::Reflect => extend(&x, axis, widths, Edge::Reflect),
            PadMode::Replicate => extend(&x, axis, widths, Edge::Clamp),
        })
    }
}
