//! Operators that move elements about, as lookups at computed positions.

use super::decompositions;
use crate::{Axes, Dim, Result, Shape, Tensor, sub, r#where};

/// `length` slices of `x` along `dim`: slice `i` is the one at `(i + offset) mod size`.
fn cyclic(x: &Tensor, dim: i64, length: Dim, offset: Dim) -> Result<Tensor> {
    x.index_select(
        dim,
        &x.new_iota(length)?
            .add(offset)?
            .remainder(x.size(dim)?.max(1))?,
    )
}

fn roll(input: &Tensor, shifts: &[Dim], dims: &[i64]) -> Result<Tensor> {
    let mut moves = shifts.iter().zip(dims);
    moves.try_fold(input.clone(), |x, (&shift, &dim)| {
        cyclic(&x, dim, x.size(dim)?, -shift)
    })
}

fn windows(x: &Tensor, axis: usize, size: Dim, step: i64) -> Result<Tensor> {
    let count = (x.shape()[axis] - size) / step.min(i64::MAX / 8) + 1;
    let positions = x
        .new_iota(count)?
        .mul(step)?
        .unsqueeze(1)?
        .add(x.new_iota(size)?)?;
    let shape = x.to_shape().with(axis, count).inserted(axis + 1, size);
    x.index_select(axis as i64, &positions.flatten(0, 1)?)?
        .reshape(shape)?
        .movedim(axis as i64 + 1, -1)
}

/// Matrices in the last two dimensions, with `x` on the diagonal at `offset`.
fn on_diagonal(x: &Tensor, offset: i64) -> Result<Tensor> {
    let spare = Dim::from(offset.saturating_abs());
    let padding = x.new_zeros(&x.to_shape().with(x.rank() - 1, spare))?;
    // Above the main diagonal an element's number is its row, and below it, its column.
    let values =
        crate::cat(&[x.clone(), padding], -1)?.unsqueeze(if offset < 0 { -2 } else { -1 })?;
    let columns = x.new_iota(x.size(-1)? + spare)?;
    r#where(
        &columns.sub(columns.unsqueeze(1)?)?.eq(offset)?,
        values,
        Tensor::constant(0, x.dtype())?,
    )
}

decompositions! {
    "flip" => |input: &Tensor, dims: Axes| dims.iter().filter(|_| input.rank() > 0).try_fold(input.clone(), |x, &dim| {
        x.index_select(dim, &sub(x.size(dim)? - 1, x.new_iota(x.size(dim)?)?)?)
    });
    "roll" => |input: &Tensor, shifts: Shape, dims: Axes| match dims.is_empty() {
        true => roll(&input.flatten(0, -1)?, &shifts, &[0])?.reshape(input.shape()),
        false => roll(input, &shifts, &dims),
    };
    "repeat" => |input: &Tensor, repeats: Shape| {
        let leading = vec![Dim::ONE; repeats.len().saturating_sub(input.rank())];
        let tile = |x: Tensor, (dim, &count): (i64, &Dim)| cyclic(&x, dim, x.size(dim)? * count, Dim::ZERO);
        input.widened(|x| (0..).zip(repeats.iter()).try_fold(x.reshape(Shape::join(&[&leading, x.shape()]))?, tile))
    };
    "unfold" => |input: &Tensor, dimension: i64, size: Dim, step: i64| match input.rank() {
        0 => input.expand(size),
        _ => input.widened(|x| windows(x, x.axis(dimension)?, size, step)),
    };
    "diag_embed" => |input: &Tensor, offset: i64, dim1: i64, dim2: i64| {
        let matrices = on_diagonal(input, offset)?;
        let (rows, columns, rank) = (matrices.axis(dim1)?, matrices.axis(dim2)?, matrices.rank());
        let mut others = 0..;
        let source = |axis| match axis {
            _ if axis == rows => rank - 2,
            _ if axis == columns => rank - 1,
            _ => others.next().unwrap_or(0),
        };
        matrices.permute((0..rank).map(source).collect::<Vec<_>>())
    };
}
