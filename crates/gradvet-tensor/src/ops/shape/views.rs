//! Operators that give another view of the same data.

use super::strides::View;
use crate::ErrorKind;
use crate::ops::prelude::*;
use crate::types::shape::{self, Positions};

/// `shape`, with a -1 replaced by the size that makes it hold the elements of `input`.
fn infer_size(input: &Tensor, shape: Shape) -> Result<Shape> {
    let mut unknown = (0..shape.len()).filter(|&axis| shape[axis].known_eq(-1));
    let (unknown, again) = (unknown.next(), unknown.next());
    ensure!(
        again.is_none(),
        Shape,
        "only one size can be -1, got {shape}"
    );
    let mut inferred = shape.clone();
    if let Some(axis) = unknown {
        inferred[axis] = Dim::ONE;
        shape::validate(&inferred)?;
        ensure!(
            !inferred.numel().guard_eq(0),
            Shape,
            "the -1 in {shape} could be any size"
        );
        inferred[axis] = input.numel() / inferred.numel();
    }
    shape::validate(&inferred)?;
    let (from, count) = (input.shape(), input.numel());
    ensure!(
        inferred.numel().guard_eq(count),
        Shape,
        "shape {shape} cannot hold the {count} elements of shape {from:?}"
    );
    Ok(inferred)
}

/// A position that may count from the end, as one from the start. It must be below `limit`.
pub(crate) fn position(index: Dim, size: Dim, limit: Dim) -> Result<Dim> {
    let position = if index.guard_lt(0) {
        index + size
    } else {
        index
    };
    if position.guard_lt(0) || limit.guard_le(position) {
        return Err(ErrorKind::Index {
            index: index.known().unwrap_or(i64::MAX),
            size,
        }
        .into());
    }
    Ok(position)
}

fn diagonal_view(rank: usize, offset: i64, dim1: i64, dim2: i64) -> Result<View> {
    let (rows, columns) = (shape::axis(dim1, rank)?, shape::axis(dim2, rank)?);
    ensure!(
        rows != columns,
        Argument,
        "dim1 and dim2 must differ, got {dim1} and {dim2}"
    );
    // No size comes near this, and it keeps the arithmetic on the offset from overflowing.
    let reach = i64::MAX / 8;
    Ok(View::Diagonal {
        rows,
        columns,
        offset: offset.clamp(-reach, reach).into(),
    })
}

operators! {
    /// The same elements in another shape, in which one size may be -1. It copies only if it must.
    fn reshape(input: &Tensor, shape as Shape) -> Tensor [method] {
        View::Reshape(infer_size(input, shape)?).of(input)
    }

    /// [`reshape`]. Tensors are values, so a copy cannot be told from a view, and no layout is refused.
    fn view(input: &Tensor, shape as Shape) -> Tensor [method] {
        input.reshape(shape)
    }

    /// Merges the dimensions from `start_dim` to `end_dim`, both included.
    fn flatten(input: &Tensor, start_dim: i64 = 0, end_dim: i64 = -1) -> Tensor [method] {
        let (first, last) = (input.axis(start_dim)?, input.axis(end_dim)?);
        ensure!(first <= last, Argument, "start_dim {start_dim} comes after end_dim {end_dim}");
        let sizes = if input.rank() == 0 { &[Dim::ONE] } else { input.shape() };
        input.reshaped(&Shape::join(&[&sizes[..first], &[shape::numel(&sizes[first..=last])], &sizes[last + 1..]]))
    }

    /// Removes those of the dimensions `dim` that have size 1; `..` means all.
    fn squeeze(input: &Tensor, dim as Axes = None) -> Tensor [method] {
        let axes = dim.resolve_reduced(input.rank())?;
        let kept = input.shape().iter().enumerate().filter(|(axis, size)| !(axes.contains(axis) && size.guard_eq(1)));
        input.reshaped(&kept.map(|(_, &size)| size).collect::<Shape>())
    }

    /// Inserts a dimension of size 1, at position `dim` of the result.
    fn unsqueeze(input: &Tensor, dim: i64) -> Tensor [method] {
        input.reshaped(&input.to_shape().inserted(shape::axis(dim, input.rank() + 1)?, 1))
    }

    /// Reorders the dimensions: number `i` of the result is `dims[i]`.
    fn permute(input: &Tensor, dims as Axes) -> Tensor [method] {
        ensure!(dims.len() == input.rank(), Argument, "{dims} is no order of {} dimensions", input.rank());
        input.permuted(dims.resolve(input.rank())?)
    }

    /// Swaps two dimensions.
    fn transpose(input: &Tensor, dim0: i64, dim1: i64) -> Tensor [method] aliases [swapaxes, swapdims] {
        let mut order: Positions = (0..input.rank().max(1)).collect();
        order.swap(input.axis(dim0)?, input.axis(dim1)?);
        input.permuted(order)
    }

    /// Moves one dimension to another position, and keeps the order of the others.
    fn movedim(input: &Tensor, source: i64, destination: i64) -> Tensor [method] aliases [moveaxis] {
        let mut order: Positions = (0..input.rank().max(1)).collect();
        let moved = order.remove(input.axis(source)?);
        order.insert(input.axis(destination)?, moved);
        input.permuted(order)
    }

    /// Broadcasts to `size` without copying. A -1 keeps the size that is there.
    fn expand(input: &Tensor, size as Shape) -> Tensor [method] aliases [broadcast_to] {
        let mut shape = size.clone();
        let mut fits = size.len() >= input.rank();
        for (target, &own) in shape.iter_mut().rev().zip(input.shape().iter().rev()) {
            if target.known_eq(-1) {
                *target = own;
            }
            fits &= own.known_eq(1) || own.guard_eq(*target) || own.guard_eq(1);
        }
        ensure!(fits, Shape, "shape {:?} cannot be expanded to {size}", input.shape());
        input.expanded(&shape)
    }

    /// `length` elements along `dim`, from `start`.
    fn narrow(input: &Tensor, dim: i64, start as Dim, length as Dim) -> Tensor [method] {
        let size = input.size(dim)?;
        let first = position(start, size, size + 1)?;
        let fits = Dim::ZERO.guard_le(length) && (first + length).guard_le(size);
        ensure!(fits, Shape, "start {start} and length {length} do not fit in a dimension of size {size}");
        input.narrowed(input.axis(dim)?, first, length)
    }

    /// The slice at `index` along `dim`, without that dimension.
    fn select(input: &Tensor, dim: i64, index as Dim) -> Tensor [method] {
        let (size, axis) = (input.size(dim)?, input.axis(dim)?);
        input.narrowed(axis, position(index, size, size)?, Dim::ONE)?.reshaped(&input.to_shape().removed(axis))
    }

    /// Reverses the order along each of `dims`.
    fn flip(input: &Tensor, dims as Axes) -> Tensor [method] {
        let axes = dims.resolve(input.rank())?;
        axes.iter().filter(|_| input.rank() > 0).try_fold(input.clone(), |flipped, &axis| {
            let length = input.shape()[axis];
            View::Slice { axis, start: length - 1, length, step: -1 }.of(&flipped)
        })
    }

    /// The diagonal of dimensions `dim1` and `dim2`, as a last dimension in their place. A positive
    /// `offset` is above the main one.
    fn diagonal(input: &Tensor, offset: i64 = 0, dim1: i64 = 0, dim2: i64 = 1) -> Tensor [method] {
        diagonal_view(input.rank(), offset, dim1, dim2)?.of(input)
    }

    /// Square matrices, in dimensions `dim1` and `dim2`, whose [`diagonal`] is the last dimension of `input`.
    fn diag_embed(input: &Tensor, offset: i64 = 0, dim1: i64 = -2, dim2: i64 = -1) -> Tensor [method] {
        let (rank, side) = (input.rank() + 1, input.size(-1)? + offset.saturating_abs());
        let view = diagonal_view(rank, offset, dim1, dim2)?;
        let (rows, columns) = (shape::axis(dim1, rank)?, shape::axis(dim2, rank)?);
        let others = input.to_shape().removed(rank - 2);
        view.adjoint(input, &others.inserted(rows.min(columns), side).inserted(rows.max(columns), side))
    }

    /// Every window of `size` elements along `dimension`, `step` apart. The positions in a window
    /// are a new last dimension.
    fn unfold(input: &Tensor, dimension: i64, size as Dim, step: i64) -> Tensor [method] {
        let (axis, vector) = (input.axis(dimension)?, input.at_least_1d()?);
        let length = vector.shape()[axis];
        ensure!(step > 0, Argument, "step must be positive, got {step}");
        let fits = Dim::ZERO.guard_le(size) && size.guard_le(length);
        ensure!(fits, Shape, "a window of size {size} does not fit in a dimension of size {length}");
        if input.rank() == 0 {
            return vector.narrowed(0, 0, size);
        }
        View::Unfold { axis, size, step: step.min(i64::MAX / 8) as isize }.of(input)
    }
}
