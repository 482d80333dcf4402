//! Joining, splitting, repeating and masking.

use bytemuck::Pod;

use crate::kernel::{self, with_bits};
use crate::ops::prelude::*;
use crate::primitive::borrowed;
use crate::tensor::storage::try_vec;
use crate::types::shape;

/// Joins tensors of one dtype along an axis.
#[derive(Debug)]
struct Cat(usize);

impl Cat {
    fn shape(&self, inputs: &[&Tensor]) -> Shape {
        inputs[0].to_shape().with(
            self.0,
            inputs
                .iter()
                .map(|input| input.shape()[self.0])
                .sum::<Dim>(),
        )
    }
}

fn join<T: Pod>(cat: &Cat, inputs: &[&Tensor]) -> Result<Tensor> {
    kernel::build(cat.shape(inputs), inputs[0].dtype(), |out: &mut [T]| {
        let row = out.len() / inputs[0].dense()?.around(cat.0)[0];
        let mut start = 0;
        for input in inputs {
            let [_, length, inner] = input.dense()?.around(cat.0);
            let (values, width) = (input.dense()?.values::<T>()?, length * inner);
            for (out, part) in out
                .chunks_exact_mut(row)
                .zip(values.chunks_exact(width.max(1)))
            {
                out[start..start + width].copy_from_slice(part);
            }
            start += width;
        }
        Ok(())
    })
}

impl Primitive for Cat {
    fn name(&self) -> &str {
        "cat"
    }

    fn eval(&self, inputs: &[&Tensor]) -> Result<Outputs> {
        Ok(with_bits!(inputs[0].dtype(), join(self, inputs))?.into())
    }

    fn infer(&self, inputs: &[&Tensor]) -> Result<List<Spec>> {
        Ok(Spec::new(self.shape(inputs), inputs[0].dtype()).into())
    }

    fn vjp(&self, context: &Vjp<'_>) -> Result<Derivatives> {
        let lengths = context
            .inputs()
            .iter()
            .map(|input| input.shape()[self.0])
            .collect();
        Ok(Split {
            axis: self.0,
            lengths,
        }
        .of(&context.cotangent(0)?)?
        .into_iter()
        .map(Some)
        .collect())
    }

    fn jvp(&self, context: &Jvp<'_>) -> Result<Derivatives> {
        context.linear()
    }

    fn batch(&self, context: &Batch<'_>) -> Result<Outputs> {
        context.with_stacked(&Op::new(Self(self.0 + 1)))
    }

    fn saves(&self) -> Saves {
        Saves::Nothing
    }
}

/// Cuts a tensor into views. As one primitive, its gradient is one `cat` and not a sum of padded parts.
#[derive(Debug)]
struct Split {
    axis: usize,
    lengths: Shape,
}

impl Split {
    fn of(self, input: &Tensor) -> Result<Vec<Tensor>> {
        Ok(crate::bind_multi(self, &[input])?.into())
    }
}

impl Primitive for Split {
    fn name(&self) -> &str {
        "split"
    }

    fn eval(&self, inputs: &[&Tensor]) -> Result<Outputs> {
        let mut layout = inputs[0].dense()?.layout.clone();
        let part = |&length: &Dim| {
            let part =
                inputs[0].viewed(inputs[0].to_shape().with(self.axis, length), layout.clone());
            layout.advance(self.axis, length.concrete()? as isize);
            part
        };
        self.lengths.iter().map(part).collect()
    }

    fn infer(&self, inputs: &[&Tensor]) -> Result<List<Spec>> {
        let part = |&length: &Dim| {
            Spec::new(
                inputs[0].to_shape().with(self.axis, length),
                inputs[0].dtype(),
            )
        };
        Ok(self.lengths.iter().map(part).collect())
    }

    fn vjp(&self, context: &Vjp<'_>) -> Result<Derivatives> {
        let parts = List::try_from_fn(self.lengths.len(), |output| context.cotangent(output))?;
        Ok(bind(Cat(self.axis), &borrowed(&parts))?.into())
    }

    fn jvp(&self, context: &Jvp<'_>) -> Result<Derivatives> {
        context.linear()
    }

    fn batch(&self, context: &Batch<'_>) -> Result<Outputs> {
        context.with_stacked(&Op::new(Self {
            axis: self.axis + 1,
            lengths: self.lengths.clone(),
        }))
    }

    fn saves(&self) -> Saves {
        Saves::Nothing
    }

    fn map_sizes(&self, replace: &dyn Fn(Dim) -> Dim) -> Option<Op> {
        Some(Op::new(Self {
            axis: self.axis,
            lengths: self.lengths.map(replace),
        }))
    }
}

/// The lengths of `count` parts of `size` elements in all: each `length` long, but for the last.
fn even_parts(size: Dim, length: Dim, count: Dim) -> Result<Shape> {
    let count = count.concrete()?;
    // Each part becomes a tensor, and failing to allocate one of those would abort.
    drop(try_vec::<[u8; 256]>(count)?);
    Ok((0..count)
        .map(|part| {
            if part + 1 < count {
                length
            } else {
                size - length * part
            }
        })
        .collect())
}

/// Each element along `axis`, repeated `count` times in a row.
fn repeat_each(input: &Tensor, axis: usize, count: Dim) -> Result<Tensor> {
    let shape = input.to_shape();
    let repeated = input
        .reshaped(&shape.clone().inserted(axis + 1, 1))?
        .expanded(&shape.clone().inserted(axis + 1, count))?;
    repeated.reshaped(&shape.with(axis, input.shape()[axis] * count))
}

/// `column - row` for the matrices of `input`.
fn distance_above_diagonal(input: &Tensor) -> Result<Tensor> {
    let rank = input.rank();
    ensure!(
        rank >= 2,
        Shape,
        "expected at least 2 dimensions, got shape {:?}",
        input.shape()
    );
    input
        .coordinates(rank - 1)?
        .sub(input.coordinates(rank - 2)?)
}

/// Each position of a vector of counts, as often as its count says.
#[derive(Debug)]
struct RepeatPositions;

impl Primitive for RepeatPositions {
    fn name(&self) -> &str {
        "repeat_positions"
    }

    fn eval(&self, inputs: &[&Tensor]) -> Result<Outputs> {
        let counts = inputs[0].to_vec::<i64>()?;
        ensure!(
            counts.iter().all(|&count| count >= 0),
            Argument,
            "repeats must not be negative, got {counts:?}"
        );
        let total: Dim = counts.iter().map(|&count| Dim::from(count)).sum();
        let fill = |out: &mut [i64]| {
            let sources = (0..)
                .zip(&counts)
                .flat_map(|(source, &count)| std::iter::repeat_n(source, count as usize));
            out.iter_mut()
                .zip(sources)
                .for_each(|(out, source)| *out = source);
            Ok(())
        };
        Ok(kernel::build(total.into(), DType::I64, fill)?.into())
    }

    fn infer(&self, _: &[&Tensor]) -> Result<List<Spec>> {
        Err(crate::ErrorKind::NoData.into())
    }

    fn batch(&self, _: &Batch<'_>) -> Result<Outputs> {
        bail!(
            Unsupported,
            "vmap cannot map the repeats: the shape of the result depends on them"
        )
    }
}

operators! {
    /// Joins tensors along an existing dimension. Tensors of shape `[0]` are skipped.
    fn cat(tensors: &[Tensor], dim: i64 = 0) -> Tensor [out] aliases [concat, concatenate] {
        let Some(dtype) = tensors.iter().map(Tensor::dtype).reduce(DType::promote) else {
            bail!(Argument, "expected at least one tensor");
        };
        let mixed_ranks = tensors.iter().any(|tensor| tensor.rank() != 1);
        let skipped = |tensor: &&Tensor| mixed_ranks && tensor.rank() == 1 && tensor.shape()[0].guard_eq(0);
        let parts = tensors.iter().filter(|tensor| !skipped(tensor)).map(|tensor| tensor.cast(dtype));
        let parts = parts.collect::<Result<Vec<_>>>()?;
        let (first, axis) = (parts[0].shape(), parts[0].axis(dim)?);
        ensure!(!first.is_empty(), Shape, "0-d tensors cannot be joined; use stack");
        for other in parts.iter().map(Tensor::shape) {
            let fits = other.len() == first.len() && shape::same(&Shape::of(other).with(axis, first[axis]), first);
            ensure!(fits, Shape, "shapes {first:?} and {other:?} differ outside dim {dim}");
        }
        bind(Cat(axis), &borrowed(&parts))
    }

    /// Joins tensors of one shape along a new dimension.
    fn stack(tensors: &[Tensor], dim: i64 = 0) -> Tensor [out] {
        for pair in tensors.windows(2) {
            let (a, b) = (pair[0].shape(), pair[1].shape());
            ensure!(shape::same(a, b), Shape, "expected tensors of one shape, got {a:?} and {b:?}");
        }
        cat(&tensors.iter().map(|tensor| tensor.unsqueeze(dim)).collect::<Result<Vec<_>>>()?, dim)
    }

    /// Cuts into parts of one size along `dim`. The last may be smaller.
    fn split(input: &Tensor, split_size_or_sections as Dim, dim: i64 = 0) -> Vec<Tensor> [method] {
        let (size, length) = (input.size(dim)?, split_size_or_sections);
        let valid = Dim::ZERO.guard_lt(length) || length.guard_eq(0) && size.guard_eq(0);
        ensure!(valid, Argument, "cannot cut a dimension of size {size} into parts of size {length}");
        let count = (size - 1).max(0) / length.max(1) + 1;
        input.split_with_sizes(even_parts(size, length, count)?, dim)
    }

    /// Cuts into parts of the given sizes along `dim`.
    fn split_with_sizes(input: &Tensor, split_size_or_sections as Shape, dim: i64 = 0) -> Vec<Tensor> [method] overloads split {
        let (size, lengths) = (input.size(dim)?, split_size_or_sections);
        let fits = lengths.iter().all(|&length| Dim::ZERO.guard_le(length)) && size.guard_eq(lengths.iter().copied().sum::<Dim>());
        ensure!(fits, Shape, "cannot cut a dimension of size {size} into parts of sizes {lengths}");
        Split { axis: input.axis(dim)?, lengths }.of(input)
    }

    /// Every slice along `dim`, without that dimension.
    fn unbind(input: &Tensor, dim: i64 = 0) -> Vec<Tensor> [method] {
        let size = input.size(dim)?;
        let shape = input.to_shape().removed(input.axis(dim)?);
        input.split_with_sizes(even_parts(size, Dim::ONE, size)?, dim)?.iter().map(|part| part.reshaped(&shape)).collect()
    }

    /// Tiles `input`, `repeats[i]` times along dimension `i`. Extra repeats add leading dimensions.
    fn repeat(input: &Tensor, repeats as Shape) -> Tensor [method] {
        let rank = input.rank();
        ensure!(repeats.len() >= rank, Argument, "repeats {repeats} has too few entries for {rank} dimensions");
        let sizes = Shape::join(&[&vec![Dim::ONE; repeats.len() - rank], input.shape()]);
        let pairs = || repeats.iter().copied().zip(sizes.iter().copied());
        shape::validate(&repeats)?;
        input
            .reshaped(&pairs().flat_map(|(_, size)| [Dim::ONE, size]).collect::<Shape>())?
            .expanded(&pairs().flat_map(|(count, size)| [count, size]).collect::<Shape>())?
            .reshaped(&pairs().map(|(count, size)| count * size).collect::<Shape>())
    }

    /// Repeats each element along `dim`, or of the flattened input. `repeats` is one count, or a
    /// tensor with a count for each element.
    fn repeat_interleave(input: &Tensor, repeats as Operand, dim as Option<i64> = None) -> Tensor [method] {
        let input = if dim.is_some() { input.clone() } else { input.flatten(0, -1)? };
        let dim = dim.unwrap_or(0);
        let (size, axis) = (input.size(dim)?, input.axis(dim)?);
        let counts = match repeats {
            Operand::Scalar(Scalar::Size(count)) => count,
            Operand::Scalar(Scalar::Int(count)) => count.into(),
            Operand::Tensor(counts) if counts.dtype().is_integer() && counts.rank() <= 1 => {
                let given = counts.numel();
                ensure!(given.guard_eq(size) || given.guard_eq(1), Shape, "got {given} repeats for a dimension of size {size}");
                let sources = bind(RepeatPositions, &[&counts.expanded(&[size])?])?;
                return input.index_select(dim, &sources.moved(input.device())?);
            }
            _ => bail!(Argument, "repeats must be an integer or a vector of integers"),
        };
        ensure!(Dim::ZERO.guard_le(counts), Argument, "repeats must not be negative, got {counts}");
        repeat_each(&input, axis, counts)
    }

    /// Shifts elements along `dims`, and brings round those that fall off. With `..`, it shifts
    /// the flattened input.
    fn roll(input: &Tensor, shifts as Shape, dims as Axes = None) -> Tensor [method] {
        if dims.is_empty() && shifts.len() == 1 {
            return input.flatten(0, -1)?.roll(shifts, 0)?.reshaped(input.shape());
        }
        ensure!(shifts.len() == dims.len() && !dims.is_empty(), Argument, "shifts {shifts} do not match dims {dims}");
        shifts.iter().zip(dims.iter()).try_fold(input.clone(), |rolled, (&shift, &dim)| {
            let (size, axis) = (input.size(dim)?, input.axis(dim)?);
            let tail = shift % size.max(1);
            ensure!(tail.guard_le(size), Argument, "a shift is too large");
            cat(&[rolled.narrowed(axis, size - tail, tail)?, rolled.narrowed(axis, 0, size - tail)?], dim)
        })
    }

    /// Zeroes what lies above the given diagonal of each matrix.
    fn tril(input: &Tensor, diagonal: i64 = 0) -> Tensor [method, in_place, out] {
        input.masked_fill(&distance_above_diagonal(input)?.gt(diagonal)?, 0)
    }

    /// Zeroes what lies below the given diagonal of each matrix.
    fn triu(input: &Tensor, diagonal: i64 = 0) -> Tensor [method, in_place, out] {
        input.masked_fill(&distance_above_diagonal(input)?.lt(diagonal)?, 0)
    }
}
