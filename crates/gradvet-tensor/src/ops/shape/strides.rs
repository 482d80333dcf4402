//! The primitives that only change strides, and their adjoint.

use crate::kernel::{self, Number, Offsets, with_number};
use crate::ops::prelude::*;
use crate::ops::reduce::sum_over;
use crate::tensor::layout::Layout;
use crate::types::shape::{self, Positions};

/// A view of a tensor. Operators validate the parameters before they bind one.
#[derive(Clone, Debug)]
pub(crate) enum View {
    /// The same elements in another shape. It copies if strides cannot express that.
    Reshape(Shape),
    /// Broadcasts to a shape.
    Expand(Shape),
    /// Dimension `i` of the result is dimension `order[i]` of the input.
    Permute(Positions),
    /// `length` elements along `axis`, from `start` and `step` apart. The step may be negative.
    Slice {
        axis: usize,
        start: Dim,
        length: Dim,
        step: isize,
    },
    /// Windows along `axis`, with the positions in a window as a new last dimension.
    Unfold { axis: usize, size: Dim, step: isize },
    /// Replaces two dimensions by a last one, on which `column = row + offset`.
    Diagonal {
        rows: usize,
        columns: usize,
        offset: Dim,
    },
}

impl View {
    pub(crate) fn of(self, input: &Tensor) -> Result<Tensor> {
        bind(self, &[input])
    }

    /// The adjoint: a tensor of `shape`, where each element is the sum of those of `viewed` that
    /// this view would take from it.
    pub(crate) fn adjoint(self, viewed: &Tensor, shape: &[Dim]) -> Result<Tensor> {
        bind(
            Embed {
                view: self,
                shape: Shape::of(shape),
            },
            &[viewed],
        )
    }

    pub(crate) fn shape(&self, input: &[Dim]) -> Shape {
        match *self {
            Self::Reshape(ref shape) | Self::Expand(ref shape) => shape.clone(),
            Self::Permute(ref order) => order.iter().map(|&axis| input[axis]).collect(),
            Self::Slice { axis, length, .. } => Shape::of(input).with(axis, length),
            Self::Unfold { axis, size, step } => Shape::of(input)
                .with(axis, (input[axis] - size) / step + 1)
                .inserted(input.len(), size),
            Self::Diagonal {
                rows,
                columns,
                offset,
            } => {
                let length = (input[rows] + offset.min(0))
                    .min(input[columns] - offset.max(0))
                    .max(0);
                let others = Shape::of(input)
                    .removed(rows.max(columns))
                    .removed(rows.min(columns));
                others.inserted(input.len() - 2, length)
            }
        }
    }

    /// The layout of the view, which has the sizes `target` and at least one element.
    fn layout(&self, source: &Layout, sizes: &[usize], target: &[usize]) -> Result<Option<Layout>> {
        let mut layout = source.clone();
        match *self {
            Self::Reshape(_) => return Ok(source.reshaped(sizes, target)),
            Self::Expand(_) => layout = source.broadcast(sizes, target),
            Self::Permute(ref order) => {
                layout.strides = order.iter().map(|&axis| source.strides[axis]).collect()
            }
            Self::Slice {
                axis, start, step, ..
            } => {
                layout.advance(axis, start.concrete()? as isize);
                layout.strides[axis] = layout.strides[axis].wrapping_mul(step);
            }
            Self::Unfold { axis, step, .. } => {
                layout.strides.push(source.strides[axis]);
                layout.strides[axis] = layout.strides[axis].wrapping_mul(step);
            }
            Self::Diagonal {
                rows,
                columns,
                offset,
            } => {
                layout.advance(rows, (-offset).max(0).concrete()? as isize);
                layout.advance(columns, offset.max(0).concrete()? as isize);
                let step = layout
                    .strides
                    .remove(rows.max(columns))
                    .wrapping_add(layout.strides.remove(rows.min(columns)));
                layout.strides.push(step);
            }
        }
        Ok(Some(layout))
    }

    /// The same view of each example in a batch.
    fn batched(&self, batch: Dim) -> Self {
        match self.clone() {
            Self::Reshape(shape) => Self::Reshape(shape.inserted(0, batch)),
            Self::Expand(shape) => Self::Expand(shape.inserted(0, batch)),
            Self::Permute(order) => Self::Permute(
                [0].into_iter()
                    .chain(order.iter().map(|axis| axis + 1))
                    .collect(),
            ),
            Self::Slice {
                axis,
                start,
                length,
                step,
            } => Self::Slice {
                axis: axis + 1,
                start,
                length,
                step,
            },
            Self::Unfold { axis, size, step } => Self::Unfold {
                axis: axis + 1,
                size,
                step,
            },
            Self::Diagonal {
                rows,
                columns,
                offset,
            } => Self::Diagonal {
                rows: rows + 1,
                columns: columns + 1,
                offset,
            },
        }
    }

    fn resized(&self, replace: &dyn Fn(Dim) -> Dim) -> Self {
        let mut view = self.clone();
        match &mut view {
            Self::Reshape(shape) | Self::Expand(shape) => *shape = shape.map(replace),
            Self::Permute(_) => {}
            Self::Slice { start, length, .. } => {
                (*start, *length) = (replace(*start), replace(*length))
            }
            Self::Unfold { size, .. } | Self::Diagonal { offset: size, .. } => {
                *size = replace(*size)
            }
        }
        view
    }
}

impl Primitive for View {
    fn name(&self) -> &str {
        match self {
            Self::Reshape(_) => "reshape",
            Self::Expand(_) => "expand",
            Self::Permute(_) => "permute",
            Self::Slice { .. } => "slice",
            Self::Unfold { .. } => "unfold",
            Self::Diagonal { .. } => "diagonal",
        }
    }

    fn eval(&self, inputs: &[&Tensor]) -> Result<Outputs> {
        let (input, shape) = (inputs[0], self.shape(inputs[0].shape()));
        shape::validate(&shape)?;
        let (dense, target) = (input.dense()?, Dim::as_sizes(&shape));
        let layout = match target.contains(&0) {
            true => Some(Layout::contiguous(target)),
            false => self.layout(dense.layout, dense.sizes, target)?,
        };
        match layout {
            Some(layout) => Ok(input.viewed(shape, layout)?.into()),
            None => self.eval(&[&*kernel::contiguous(input)?]),
        }
    }

    fn infer(&self, inputs: &[&Tensor]) -> Result<List<Spec>> {
        Ok(Spec::new(self.shape(inputs[0].shape()), inputs[0].dtype()).into())
    }

    fn vjp(&self, context: &Vjp<'_>) -> Result<Derivatives> {
        let (g, input) = (context.cotangent(0)?, context.inputs()[0]);
        context.each(|_| match self {
            Self::Reshape(_) => g.reshaped(input.shape()),
            Self::Expand(_) => g.clone().unbroadcast(input),
            Self::Permute(order) => {
                let mut inverse = order.clone();
                order
                    .iter()
                    .enumerate()
                    .for_each(|(position, &axis)| inverse[axis] = position);
                g.permuted(inverse)
            }
            _ => self.clone().adjoint(&g, input.shape()),
        })
    }

    fn jvp(&self, context: &Jvp<'_>) -> Result<Derivatives> {
        context.linear()
    }

    fn batch(&self, context: &Batch<'_>) -> Result<Outputs> {
        let mut input = context.inputs()[0].clone();
        if let Self::Expand(shape) = self {
            let example = context.example_shape(0);
            let padding = vec![Dim::ONE; shape.len() - example.len()];
            input = input.reshaped(&Shape::join(&[&[context.size()], &padding, example]))?;
        }
        Ok(self.batched(context.size()).of(&input)?.into())
    }

    fn saves(&self) -> Saves {
        Saves::Nothing
    }

    fn as_operator(&self, inputs: &[Tensor]) -> Option<(&'static str, Vec<Arg>)> {
        let Self::Unfold { axis, size, step } = *self else {
            return None;
        };
        Some((
            "unfold",
            vec![
                inputs[0].clone().into(),
                (axis as i64).into(),
                size.into(),
                (step as i64).into(),
            ],
        ))
    }

    fn map_sizes(&self, replace: &dyn Fn(Dim) -> Dim) -> Option<Op> {
        Some(Op::new(self.resized(replace)))
    }
}

/// See [`View::adjoint`].
#[derive(Debug)]
struct Embed {
    view: View,
    shape: Shape,
}

fn embed<T: Number>(embed: &Embed, input: &Tensor) -> Result<Tensor> {
    kernel::build(embed.shape.clone(), T::DTYPE, |out: &mut [T]| {
        out.fill(T::ZERO);
        let (dense, sizes) = (input.dense()?, Dim::as_sizes(&embed.shape));
        let values = dense.values::<T>()?;
        let mut values = &values[..];
        if values.is_empty() {
            return Ok(());
        }
        let whole = Layout::contiguous(sizes);
        let layout = embed
            .view
            .layout(&whole, sizes, dense.sizes)?
            .unwrap_or(whole);
        let mut offsets = Offsets::new(&layout, dense.sizes);
        while !values.is_empty() {
            let (first, stride, count) = offsets.run(values.len());
            let (run, rest) = values.split_at(count);
            if stride == 1 {
                out[first..]
                    .iter_mut()
                    .zip(run)
                    .for_each(|(total, &value)| *total = total.plus(value));
            } else {
                for (step, &value) in run.iter().enumerate() {
                    let total = &mut out[first.wrapping_add_signed(step as isize * stride)];
                    *total = total.plus(value);
                }
            }
            values = rest;
        }
        Ok(())
    })
}

impl Primitive for Embed {
    fn name(&self) -> &str {
        match self.view {
            View::Unfold { .. } => "unfold_backward",
            View::Diagonal { .. } => "diagonal_backward",
            _ => "slice_backward",
        }
    }

    fn eval(&self, inputs: &[&Tensor]) -> Result<Outputs> {
        Ok(kernel::arithmetic(inputs, &|inputs| {
            with_number!(inputs[0].dtype(), embed(self, inputs[0]))
        })?
        .into())
    }

    fn infer(&self, inputs: &[&Tensor]) -> Result<List<Spec>> {
        Ok(Spec::new(&self.shape, inputs[0].dtype()).into())
    }

    fn vjp(&self, context: &Vjp<'_>) -> Result<Derivatives> {
        Ok(self.view.clone().of(&context.cotangent(0)?)?.into())
    }

    fn jvp(&self, context: &Jvp<'_>) -> Result<Derivatives> {
        context.linear()
    }

    fn batch(&self, context: &Batch<'_>) -> Result<Outputs> {
        let shape = self.shape.clone().inserted(0, context.size());
        Ok(self
            .view
            .batched(context.size())
            .adjoint(context.inputs()[0], &shape)?
            .into())
    }

    fn saves(&self) -> Saves {
        Saves::Nothing
    }

    fn map_sizes(&self, replace: &dyn Fn(Dim) -> Dim) -> Option<Op> {
        Some(Op::new(Self {
            view: self.view.resized(replace),
            shape: self.shape.map(replace),
        }))
    }
}

/// Views for callers that know their arguments to be valid. Each does nothing if it can.
impl Tensor {
    pub(crate) fn reshaped(&self, shape: &[Dim]) -> Result<Self> {
        if shape::known_same(self.shape(), shape) {
            Ok(self.clone())
        } else {
            View::Reshape(Shape::of(shape)).of(self)
        }
    }

    pub(crate) fn expanded(&self, shape: &[Dim]) -> Result<Self> {
        if shape::known_same(self.shape(), shape) {
            Ok(self.clone())
        } else {
            View::Expand(Shape::of(shape)).of(self)
        }
    }

    pub(crate) fn permuted(&self, order: Positions) -> Result<Self> {
        if order.is_sorted() {
            Ok(self.clone())
        } else {
            View::Permute(order).of(self)
        }
    }

    pub(crate) fn narrowed(&self, axis: usize, start: impl Into<Dim>, length: Dim) -> Result<Self> {
        if self.shape()[axis].known_eq(length) {
            return Ok(self.clone());
        }
        View::Slice {
            axis,
            start: start.into(),
            length,
            step: 1,
        }
        .of(self)
    }

    /// This tensor, or a 0-d one as a vector of one element.
    pub(crate) fn at_least_1d(&self) -> Result<Self> {
        if self.rank() == 0 {
            self.reshaped(&[Dim::ONE])
        } else {
            Ok(self.clone())
        }
    }

    /// The adjoint of broadcasting `source` to this tensor: sums over the repeated dimensions.
    #[inline]
    pub(crate) fn unbroadcast(self, source: &Self) -> Result<Self> {
        if shape::same(self.shape(), source.shape()) && self.device() == source.device() {
            return Ok(self);
        }
        let extra = self.rank() - source.rank();
        let repeated = |&axis: &usize| {
            axis < extra || !self.shape()[axis].guard_eq(source.shape()[axis - extra])
        };
        let total = sum_over(&self, (0..self.rank()).filter(repeated).collect(), false)?;
        total.reshaped(source.shape())?.moved(source.device())
    }
}
