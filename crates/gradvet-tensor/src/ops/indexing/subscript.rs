//! PyTorch's `x[...]`, for reading and for writing.

use std::ops::{Range, RangeFrom, RangeFull, RangeTo};

use super::by_position::{as_index, check_source};
use super::lookup::Wrap;
use crate::ops::prelude::*;
use crate::ops::shape::strides::View;
use crate::types::shape::{self, Positions};

/// One entry between the brackets of `x[...]`. It converts from an `i64`, a range or a tensor.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Index {
    /// One position, which removes the dimension. A negative one counts from the end.
    At(i64),
    /// `start:stop:step`, as in Python. The step must be positive.
    Slice {
        /// The first position.
        start: Option<i64>,
        /// The position to stop before.
        stop: Option<i64>,
        /// The distance between positions.
        step: i64,
    },
    /// Integer positions, or a `bool` mask.
    Tensor(Tensor),
    /// A new dimension of size 1: Python's `None`.
    NewAxis,
    /// As many whole dimensions as are not otherwise indexed: Python's `...`.
    Ellipsis,
}

macro_rules! index_from {
    ($(|$value:tt: $type:ty| $index:expr;)*) => {$(
        impl From<$type> for Index {
            fn from($value: $type) -> Self {
                $index
            }
        }
    )*};
}
index_from! {
    |position: i64| Self::At(position);
    |tensor: Tensor| Self::Tensor(tensor);
    |tensor: &Tensor| Self::Tensor(tensor.clone());
    |range: Range<i64>| Self::Slice { start: Some(range.start), stop: Some(range.end), step: 1 };
    |range: RangeFrom<i64>| Self::Slice { start: Some(range.start), stop: None, step: 1 };
    |range: RangeTo<i64>| Self::Slice { start: None, stop: Some(range.end), step: 1 };
    |_: RangeFull| Self::Slice { start: None, stop: None, step: 1 };
}

impl Index {
    /// The number of the input's dimensions that this entry uses up.
    fn consumes(&self) -> usize {
        match self {
            Self::Tensor(mask) if mask.dtype() == DType::Bool => mask.rank(),
            Self::At(_) | Self::Slice { .. } | Self::Tensor(_) => 1,
            Self::NewAxis | Self::Ellipsis => 0,
        }
    }
}

fn slice(
    input: &Tensor,
    axis: usize,
    start: Option<i64>,
    stop: Option<i64>,
    step: i64,
) -> Result<Tensor> {
    ensure!(
        step > 0,
        Argument,
        "the step of a slice must be positive, got {step}"
    );
    // No size comes near this, and it keeps the arithmetic below from overflowing.
    let (size, reach) = (input.shape()[axis], i64::MAX / 8);
    let clipped = |bound: i64| {
        if bound < 0 {
            (size + bound.max(-reach)).max(0)
        } else {
            size.min(bound)
        }
    };
    let (start, stop, step) = (
        start.map_or(Dim::ZERO, clipped),
        stop.map_or(size, clipped),
        step.min(reach),
    );
    let length = ((stop - start).max(0) + (step - 1)) / step;
    View::Slice {
        axis,
        start,
        length,
        step: step as isize,
    }
    .of(input)
}

/// A tensor after basic indexing, and the positions still to be looked up along some of its axes.
struct Selection {
    tensor: Tensor,
    lookups: Vec<(usize, Tensor)>,
}

impl Selection {
    fn new(input: &Tensor, indices: &[Index]) -> Result<Self> {
        let used: usize = indices.iter().map(Index::consumes).sum();
        ensure!(
            used <= input.rank(),
            Shape,
            "{used} indices are too many for shape {:?}",
            input.shape()
        );
        let ellipses = indices
            .iter()
            .filter(|index| matches!(index, Index::Ellipsis))
            .count();
        ensure!(
            ellipses <= 1,
            Argument,
            "an index can have only one ellipsis"
        );
        let (mut selection, mut axis) = (
            Self {
                tensor: input.clone(),
                lookups: Vec::new(),
            },
            0,
        );
        for index in indices {
            let tensor = &mut selection.tensor;
            match index {
                Index::At(position) => *tensor = tensor.select(axis as i64, *position)?,
                Index::Slice { start, stop, step } => {
                    *tensor = slice(tensor, axis, *start, *stop, *step)?
                }
                Index::NewAxis => *tensor = tensor.unsqueeze(axis as i64)?,
                Index::Tensor(mask) if mask.dtype() == DType::Bool => selection.mask(axis, mask)?,
                Index::Tensor(positions) => {
                    let size = Tensor::constant(tensor.shape()[axis], DType::I64)?;
                    let positions = bind(Wrap, &[&as_index(positions)?, &size])?;
                    if positions.rank() == 0 {
                        // As in PyTorch, a 0-d index counts as a plain integer.
                        let shape = tensor.to_shape().removed(axis);
                        *tensor = tensor
                            .index_select(axis as i64, &positions)?
                            .reshaped(&shape)?;
                        continue;
                    }
                    selection.lookups.push((axis, positions));
                }
                Index::Ellipsis => {}
            }
            axis += match index {
                Index::At(_) => 0,
                Index::Ellipsis => input.rank() - used,
                _ => 1,
            };
        }
        Ok(selection)
    }

    /// Merges the dimensions that `mask` covers, and looks up the positions at which it holds.
    fn mask(&mut self, axis: usize, mask: &Tensor) -> Result<()> {
        let sizes = self.tensor.shape();
        let (covered, after) = sizes[axis..].split_at(mask.rank());
        ensure!(
            shape::same(covered, mask.shape()),
            Shape,
            "a mask of shape {:?} does not match the sizes {covered:?}",
            mask.shape()
        );
        self.lookups
            .push((axis, mask.flatten(0, -1)?.nonzero()?.select(1, 0)?));
        self.tensor =
            self.tensor
                .reshaped(&Shape::join(&[&sizes[..axis], &[mask.numel()], after]))?;
        Ok(())
    }

    /// Does the lookups. Their broadcast shape stands where they stood if they are adjacent, and
    /// otherwise first.
    fn finish(self) -> Result<Tensor> {
        let Some(((first, leading), rest)) = self.lookups.split_first() else {
            return Ok(self.tensor);
        };
        let sizes = self.tensor.shape();
        let flat = rest
            .iter()
            .try_fold(leading.clone(), |flat, (axis, positions)| {
                flat.mul(sizes[*axis])?.add(positions)
            })?;
        let axes: Positions = self.lookups.iter().map(|(axis, _)| *axis).collect();
        let place = if axes.windows(2).all(|pair| pair[0] + 1 == pair[1]) {
            *first
        } else {
            0
        };
        let mut order: Positions = (0..sizes.len())
            .filter(|axis| !axes.contains(axis))
            .collect();
        order.insert_from_slice(place, &axes);
        let merged = self
            .tensor
            .permuted(order)?
            .flatten(place as i64, (place + rest.len()) as i64)?;
        let shape = Shape::join(&[
            &merged.shape()[..place],
            flat.shape(),
            &merged.shape()[place + 1..],
        ]);
        merged
            .index_select(place as i64, &flat.flatten(0, -1)?)?
            .reshaped(&shape)
    }
}

operators! {
    /// PyTorch's `input[...]`: `x.index(&[0.into(), (1..).into(), Index::NewAxis])`. A mask makes
    /// the shape depend on data, so it cannot be batched.
    fn index(input: &Tensor, indices: &[Index]) -> Tensor [method] {
        Selection::new(input, indices)?.finish()
    }

    /// `input` with `values` written to `input[indices]`, or with `accumulate`, added there.
    fn index_put(input: &Tensor, indices: &[Tensor], values: &Tensor, accumulate: bool = false) -> Tensor [method, in_place] {
        check_source(input, values)?;
        // One value under a mask needs no count of the positions, so `vmap` can map the mask.
        if let [mask] = indices
            && mask.dtype() == DType::Bool
            && values.rank() == 0
            && input.shape().get(..mask.rank()).is_some_and(|covered| shape::same(covered, mask.shape()))
        {
            let padding = vec![Dim::ONE; input.rank() - mask.rank()];
            let written = if accumulate { input.add(values)? } else { values.clone() };
            return crate::r#where(&mask.reshaped(&Shape::join(&[mask.shape(), &padding]))?, written, input);
        }
        let indices: Vec<Index> = indices.iter().map(Index::from).collect();
        let places = input.new_iota(input.numel())?.reshaped(input.shape())?.index(&indices)?;
        let spare = values.rank().saturating_sub(places.rank());
        let shape = Shape::join(&[&vec![Dim::ONE; spare], places.shape()]);
        let (flat, places, values) = (input.flatten(0, -1)?, places.flatten(0, -1)?, values.expand(shape)?.flatten(0, -1)?);
        if accumulate { flat.scatter_add(0, &places, &values) } else { flat.scatter(0, &places, values) }?.reshaped(input.shape())
    }
}
