//! The primitives behind indexing. Their `i64` index has the rank of the tensor that it indexes,
//! and is no larger outside the axis.

use std::cmp::Ordering;

use bytemuck::Pod;

use crate::kernel::{self, Number, Offsets, with_bits, with_number};
use crate::ops::elementwise::binary::gate;
use crate::ops::prelude::*;
use crate::primitive::pointwise::Pointwise;
use crate::tensor::layout::Layout;
use crate::{ErrorKind, r#where};

/// For each element of `index` in order, the position that it names in `layout`.
fn targets<'a>(
    index: &'a Tensor,
    axis: usize,
    layout: &Layout,
    size: Dim,
) -> Result<impl Iterator<Item = Result<usize>> + use<'a>> {
    let (dense, length) = (index.dense()?, size.concrete()?);
    let (indices, mut base) = (dense.storage.as_slice::<i64>(), layout.clone());
    let step = std::mem::take(&mut base.strides[axis]);
    let pairs = Offsets::new(&base, dense.sizes).zip(Offsets::new(dense.layout, dense.sizes));
    Ok(pairs.map(move |(start, position)| match indices[position] {
        index if (0..length as i64).contains(&index) => {
            Ok(start.wrapping_add_signed(index as isize * step))
        }
        index => Err(ErrorKind::Index { index, size }.into()),
    }))
}

/// `out[i, j] = input[index[i, j], j]`, for axis 0.
#[derive(Debug)]
pub(super) struct Gather(pub(super) usize);

fn gather<T: Pod>(axis: usize, input: &Tensor, index: &Tensor) -> Result<Tensor> {
    kernel::build(index.to_shape(), input.dtype(), |out: &mut [T]| {
        let dense = input.dense()?;
        let values = dense.storage.as_slice::<T>();
        for (out, source) in
            out.iter_mut()
                .zip(targets(index, axis, dense.layout, input.shape()[axis])?)
        {
            *out = values[source?];
        }
        Ok(())
    })
}

impl Primitive for Gather {
    fn name(&self) -> &str {
        "gather"
    }

    fn eval(&self, inputs: &[&Tensor]) -> Result<Outputs> {
        Ok(with_bits!(inputs[0].dtype(), gather(self.0, inputs[0], inputs[1]))?.into())
    }

    fn infer(&self, inputs: &[&Tensor]) -> Result<List<Spec>> {
        Ok(Spec::new(inputs[1].shape(), inputs[0].dtype()).into())
    }

    fn vjp(&self, context: &Vjp<'_>) -> Result<Derivatives> {
        let (input, index) = (context.inputs()[0], context.inputs()[1]);
        context.each(|_| {
            Combine::Add.scatter(
                &input.new_zeros(input.shape())?,
                self.0,
                index,
                &context.cotangent(0)?,
            )
        })
    }

    fn jvp(&self, context: &Jvp<'_>) -> Result<Derivatives> {
        context.linear()
    }

    fn batch(&self, context: &Batch<'_>) -> Result<Outputs> {
        context.with_stacked(&Op::new(Self(self.0 + 1)))
    }

    fn saves(&self) -> Saves {
        Saves::Inputs
    }
}

/// How a scattered element meets the one that is there.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Combine {
    /// The last to arrive stays.
    Replace,
    Add,
    Extreme(Ordering),
}

impl Combine {
    /// `input`, with each element of `source` combined into the place that `index` gives.
    pub(super) fn scatter(
        self,
        input: &Tensor,
        axis: usize,
        index: &Tensor,
        source: &Tensor,
    ) -> Result<Tensor> {
        bind(
            Scatter {
                combine: self,
                axis,
            },
            &[input, index, source],
        )
    }
}

#[derive(Debug)]
struct Scatter {
    combine: Combine,
    axis: usize,
}

/// Calls `meet` with the element of `out` that each of `index` names, and that element's number.
fn visit<T>(
    out: &mut [T],
    shape: &[Dim],
    axis: usize,
    index: &Tensor,
    mut meet: impl FnMut(&mut T, usize),
) -> Result<()> {
    let count = index.numel().concrete()?;
    if count > 0 {
        let layout = Layout::contiguous(Dim::as_sizes(shape));
        for (number, target) in (0..count).zip(targets(index, axis, &layout, shape[axis])?) {
            meet(&mut out[target?], number);
        }
    }
    Ok(())
}

fn scatter<T: Number>(
    scatter: &Scatter,
    input: &Tensor,
    index: &Tensor,
    source: &Tensor,
) -> Result<Tensor> {
    let (dense, values) = (input.dense()?, source.dense()?.values::<T>()?);
    let fill = |out: &mut [T]| {
        dense.strided(dense.sizes).read(0, out);
        visit(out, input.shape(), scatter.axis, index, |old, number| {
            *old = match (scatter.combine, values[number]) {
                (Combine::Add, new) => old.plus(new),
                (Combine::Extreme(order), new) if !new.beats(*old, order) => *old,
                (_, new) => new,
            }
        })
    };
    if dense.sizes.contains(&0) {
        // There is nothing to fill, but an index may still be out of range.
        fill(&mut [])?;
    }
    kernel::build(input.to_shape(), T::DTYPE, fill)
}

impl Scatter {
    fn gathered(&self, from: &Tensor, index: &Tensor) -> Result<Tensor> {
        bind(Gather(self.axis), &[from, index])
    }

    /// Whether each scattered element is the last to reach its place.
    fn survives(&self, input: &Tensor, index: &Tensor) -> Result<Tensor> {
        let order = index.coordinates(self.axis)?.expanded(index.shape())?;
        let last =
            Combine::Replace.scatter(&index.new_zeros(input.shape())?, self.axis, index, &order)?;
        self.gathered(&last, index)?.eq(order)
    }

    /// The shares of an extreme's derivative for the input and the source: equal among ties.
    fn shares(&self, inputs: &[&Tensor], output: &Tensor) -> Result<(Tensor, Tensor)> {
        let (input, index, source) = (inputs[0], inputs[1], inputs[2]);
        let own = input.eq(output)?.to(input.dtype())?;
        let scattered = source
            .eq(self.gathered(output, index)?)?
            .to(input.dtype())?;
        let ties = Combine::Add.scatter(&own, self.axis, index, &scattered)?;
        Ok((
            own.div(&ties)?,
            scattered.div(self.gathered(&ties, index)?)?,
        ))
    }
}

impl Primitive for Scatter {
    fn name(&self) -> &str {
        match self.combine {
            Combine::Replace => "scatter",
            Combine::Add => "scatter_add",
            Combine::Extreme(_) => "scatter_extreme",
        }
    }

    fn eval(&self, inputs: &[&Tensor]) -> Result<Outputs> {
        let index = inputs[1];
        let run = |values: &[&Tensor]| {
            with_number!(
                values[0].dtype(),
                scatter(self, values[0], index, values[1])
            )
        };
        Ok(kernel::arithmetic(&[inputs[0], inputs[2]], &run)?.into())
    }

    fn infer(&self, inputs: &[&Tensor]) -> Result<List<Spec>> {
        Ok(inputs[0].spec().into())
    }

    fn vjp(&self, context: &Vjp<'_>) -> Result<Derivatives> {
        let (g, input, index) = (
            context.cotangent(0)?,
            context.inputs()[0],
            context.inputs()[1],
        );
        if let Combine::Extreme(_) = self.combine {
            let (own, scattered) = self.shares(context.inputs(), &context.outputs()[0])?;
            return context.each(|which| {
                if which == 0 {
                    gate(&g, &own)
                } else {
                    gate(&self.gathered(&g, index)?, &scattered)
                }
            });
        }
        context.each(|which| match (self.combine, which) {
            (Combine::Add, 0) => Ok(g.clone()),
            (Combine::Add, _) => self.gathered(&g, index),
            (_, 0) => Combine::Replace.scatter(&g, self.axis, index, &g.new_zeros(index.shape())?),
            _ => r#where(&self.survives(input, index)?, self.gathered(&g, index)?, 0),
        })
    }

    fn jvp(&self, context: &Jvp<'_>) -> Result<Derivatives> {
        let Combine::Extreme(_) = self.combine else {
            return context.linear();
        };
        let (own, scattered) = self.shares(context.inputs(), &context.outputs()[0])?;
        let (own, scattered) = (
            gate(&context.tangent(0)?, &own)?,
            gate(&context.tangent(2)?, &scattered)?,
        );
        Ok(Combine::Add
            .scatter(&own, self.axis, context.inputs()[1], &scattered)?
            .into())
    }

    fn batch(&self, context: &Batch<'_>) -> Result<Outputs> {
        context.with_stacked(&Op::new(Self {
            axis: self.axis + 1,
            ..*self
        }))
    }
}

/// For each element of an index, the position along the axis of the latest earlier one with the
/// same target, or the length of the axis if there is none. The first input is the indexed tensor.
#[derive(Debug)]
pub(super) struct Predecessor(pub(super) usize);

impl Primitive for Predecessor {
    fn name(&self) -> &str {
        "scatter_predecessor"
    }

    fn eval(&self, inputs: &[&Tensor]) -> Result<Outputs> {
        let (shape, index) = (inputs[0].shape(), inputs[1]);
        let result = kernel::build(index.to_shape(), DType::I64, |out: &mut [i64]| {
            let ([_, length, inner], places) =
                (index.dense()?.around(self.0), inputs[0].numel().concrete()?);
            let mut latest = crate::tensor::storage::try_vec(places)?;
            latest.resize(places, length);
            visit(&mut latest, shape, self.0, index, |latest, number| {
                out[number] = std::mem::replace(latest, number / inner % length) as i64;
            })
        });
        Ok(result?.into())
    }

    fn infer(&self, inputs: &[&Tensor]) -> Result<List<Spec>> {
        Ok(inputs[1].spec().into())
    }

    fn batch(&self, context: &Batch<'_>) -> Result<Outputs> {
        context.with_stacked(&Op::new(Self(self.0 + 1)))
    }
}

/// Checks `i64` indices against a size, the second input, and counts negative ones from its end.
#[derive(Debug)]
pub(super) struct Wrap;

impl Pointwise for Wrap {
    fn name(&self) -> &str {
        "wrap_index"
    }

    fn eval(&self, inputs: &[&Tensor]) -> Result<Tensor> {
        let (indices, size) = (
            inputs[0].dense()?.values::<i64>()?,
            inputs[1].item::<i64>()?,
        );
        kernel::build(inputs[0].to_shape(), DType::I64, |out: &mut [i64]| {
            for (out, &index) in out.iter_mut().zip(&*indices) {
                if !(-size..size).contains(&index) {
                    return Err(ErrorKind::Index {
                        index,
                        size: size.into(),
                    }
                    .into());
                }
                *out = index.rem_euclid(size);
            }
            Ok(())
        })
    }

    fn partial(&self, _: usize, t: &Tensor, _: &[&Tensor], _: &Tensor) -> Result<Tensor> {
        t.zeros_like()
    }
}
