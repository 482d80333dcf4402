//! The primitives that reduce: sums, products, extremes and their positions.

use std::cmp::Ordering;

use gradvet_kernels::{double, parallel, single};

use super::recurrence::shifted;
use super::scans::Scan;
use crate::kernel::{self, Number, with_number};
use crate::ops::elementwise::binary::gate;
use crate::ops::prelude::*;
use crate::types::shape::Positions;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Fold {
    Sum,
    /// Over one axis only.
    Product,
    /// The largest or smallest, over axes that are not empty.
    Extreme(Ordering),
}

/// A fold over sorted axes. The dtype stays.
#[derive(Debug)]
struct Reduce {
    fold: Fold,
    axes: Positions,
    keepdim: bool,
}

impl Fold {
    pub(super) fn over(self, input: &Tensor, axes: Positions, keepdim: bool) -> Result<Tensor> {
        if axes.is_empty() {
            Ok(input.clone())
        } else {
            bind(
                Reduce {
                    fold: self,
                    axes,
                    keepdim,
                },
                &[input],
            )
        }
    }
}

/// The sum over sorted `axes`, in the dtype of `input`.
pub(crate) fn sum_over(input: &Tensor, axes: Positions, keepdim: bool) -> Result<Tensor> {
    Fold::Sum.over(input, axes, keepdim)
}

pub(crate) fn reduced_shape(shape: &[Dim], axes: &[usize], keepdim: bool) -> Shape {
    let size = |(axis, &size): (usize, &Dim)| {
        if axes.contains(&axis) {
            keepdim.then_some(Dim::ONE)
        } else {
            Some(size)
        }
    };
    shape.iter().enumerate().filter_map(size).collect()
}

/// Folds the rows of a matrix with `out.len()` columns.
fn fold_rows<T: Number>(fold: Fold, rows: &[T], out: &mut [T]) {
    use bytemuck::{cast_slice, cast_slice_mut};
    fn each_row<T: Copy>(rows: &[T], out: &mut [T], combine: impl Fn(T, T) -> T) {
        for row in rows.chunks_exact(out.len()) {
            out.iter_mut()
                .zip(row)
                .for_each(|(total, &value)| *total = combine(*total, value));
        }
    }
    match (fold, T::DTYPE) {
        (Fold::Sum, DType::F32) => single::sum_rows(cast_slice(rows), cast_slice_mut(out)),
        (Fold::Sum, DType::F64 | DType::Complex128) => {
            double::sum_rows(cast_slice(rows), cast_slice_mut(out))
        }
        (Fold::Sum, _) => {
            out.fill(T::ZERO);
            each_row(rows, out, T::plus);
        }
        (Fold::Product, _) => {
            out.fill(T::ONE);
            each_row(rows, out, T::times);
        }
        (Fold::Extreme(order), _) => {
            out.copy_from_slice(&rows[..out.len()]);
            each_row(rows, out, |best, value| {
                if value.beats(best, order) {
                    value
                } else {
                    best
                }
            });
        }
    }
}

/// Folds one run of adjacent axes, and gives the result the shape `shape`.
fn fold_run<T: Number>(fold: Fold, input: &Tensor, run: &[usize], shape: Shape) -> Result<Tensor> {
    kernel::build(shape, T::DTYPE, |out: &mut [T]| {
        let dense = input.dense()?;
        let values = dense.values::<T>()?;
        let length: usize = run.iter().map(|&axis| dense.sizes[axis]).product();
        let inner = dense.around(run[run.len() - 1])[2];
        parallel::fill(out, inner, length.max(1), &|start, part| {
            for (start, out) in (start..).step_by(inner).zip(part.chunks_exact_mut(inner)) {
                fold_rows(fold, &values[start * length..][..length * inner], out);
            }
        });
        Ok(())
    })
}

impl Reduce {
    fn fold_runs(&self, input: &Tensor) -> Result<Tensor> {
        let mut result = input.clone();
        for run in self.axes.chunk_by(|a, b| a + 1 == *b).rev() {
            let shape = reduced_shape(result.shape(), run, self.keepdim);
            result = with_number!(input.dtype(), fold_run(self.fold, &result, run, shape))?;
        }
        Ok(result)
    }

    /// `reduced` with the reduced dimensions back, at size 1.
    fn restored(&self, reduced: &Tensor, input: &Tensor) -> Result<Tensor> {
        if reduced.rank() == 0 {
            Ok(reduced.clone())
        } else {
            reduced.reshaped(&reduced_shape(input.shape(), &self.axes, true))
        }
    }

    /// `t`, which broadcasts to the input, times the derivative of the output in each element.
    fn weighted(&self, t: &Tensor, input: &Tensor, output: &Tensor) -> Result<Tensor> {
        match self.fold {
            Fold::Sum => t.expanded(input.shape()),
            // The product of the others: no division, so zeros need no care at any order.
            Fold::Product => {
                let axis = self.axes[0];
                let others =
                    |reverse| shifted(&Scan::product(axis, reverse).of(input)?, axis, reverse, 1.0);
                t.mul(others(false)?.mul(others(true)?)?)
            }
            // Equal shares for the elements that tie.
            Fold::Extreme(_) => {
                let ties = input
                    .eq(self.restored(output, input)?)?
                    .to(input.dtype().widened())?;
                gate(t, &ties.div(sum_over(&ties, self.axes.clone(), true)?)?)?.cast(input.dtype())
            }
        }
    }
}

impl Primitive for Reduce {
    fn name(&self) -> &str {
        match self.fold {
            Fold::Sum => "sum",
            Fold::Product => "prod",
            Fold::Extreme(Ordering::Less) => "amin",
            Fold::Extreme(_) => "amax",
        }
    }

    fn eval(&self, inputs: &[&Tensor]) -> Result<Outputs> {
        Ok(kernel::arithmetic(inputs, &|inputs| self.fold_runs(inputs[0]))?.into())
    }

    fn infer(&self, inputs: &[&Tensor]) -> Result<List<Spec>> {
        Ok(Spec::new(
            reduced_shape(inputs[0].shape(), &self.axes, self.keepdim),
            inputs[0].dtype(),
        )
        .into())
    }

    fn vjp(&self, context: &Vjp<'_>) -> Result<Derivatives> {
        let (input, output) = (context.inputs()[0], &context.outputs()[0]);
        let g = self.restored(&context.cotangent(0)?, input)?;
        context.each(|_| match self.fold {
            Fold::Product => self.weighted(&g.conj()?, input, output)?.conj(),
            _ => self.weighted(&g, input, output),
        })
    }

    fn jvp(&self, context: &Jvp<'_>) -> Result<Derivatives> {
        let (input, output) = (context.inputs()[0], &context.outputs()[0]);
        context.sum(|_, t| {
            sum_over(
                &self.weighted(t, input, output)?,
                self.axes.clone(),
                self.keepdim,
            )
        })
    }

    fn batch(&self, context: &Batch<'_>) -> Result<Outputs> {
        let axes = self.axes.iter().map(|axis| axis + 1).collect();
        Ok(self
            .fold
            .over(context.inputs()[0], axes, self.keepdim)?
            .into())
    }

    fn as_operator(&self, inputs: &[Tensor]) -> Option<(&'static str, Vec<Arg>)> {
        let (name, dims) = match (self.fold, &self.axes[..]) {
            (Fold::Product, &[axis]) => ("prod", (axis as i64).into()),
            (Fold::Extreme(Ordering::Less), axes) => ("amin", Axes::from(axes)[..].into()),
            _ => return None,
        };
        Some((
            name,
            vec![inputs[0].clone().into(), dims, self.keepdim.into()],
        ))
    }

    fn saves(&self) -> Saves {
        if self.fold == Fold::Sum {
            Saves::Nothing
        } else {
            Saves::All
        }
    }
}

/// The first position of the largest or smallest element along an axis, which stays at size 1.
#[derive(Debug)]
pub(super) struct ArgExtreme {
    pub(super) order: Ordering,
    pub(super) axis: usize,
}

fn locate<T: Number>(search: &ArgExtreme, input: &Tensor) -> Result<Tensor> {
    kernel::build(
        input.to_shape().with(search.axis, 1),
        DType::I64,
        |out: &mut [i64]| {
            let values = input.dense()?.values::<T>()?;
            let [_, length, inner] = input.dense()?.around(search.axis);
            for (matrix, out) in values
                .chunks_exact(length * inner)
                .zip(out.chunks_exact_mut(inner))
            {
                for (column, out) in out.iter_mut().enumerate() {
                    let at = |row: usize| matrix[row * inner + column];
                    *out = (1..length).fold(0, |best, row| {
                        if at(row).beats(at(best), search.order) {
                            row
                        } else {
                            best
                        }
                    }) as i64;
                }
            }
            Ok(())
        },
    )
}

impl Primitive for ArgExtreme {
    fn as_operator(&self, inputs: &[Tensor]) -> Option<(&'static str, Vec<Arg>)> {
        let name = if self.order == Ordering::Less {
            "argmin"
        } else {
            "argmax"
        };
        Some((
            name,
            vec![
                inputs[0].clone().into(),
                (self.axis as i64).into(),
                true.into(),
            ],
        ))
    }

    fn name(&self) -> &str {
        if self.order == Ordering::Less {
            "argmin"
        } else {
            "argmax"
        }
    }

    fn eval(&self, inputs: &[&Tensor]) -> Result<Outputs> {
        let input = kernel::cast(inputs[0], kernel::arithmetic_dtype(inputs[0].dtype()))?;
        Ok(with_number!(input.dtype(), locate(self, &input))?.into())
    }

    fn infer(&self, inputs: &[&Tensor]) -> Result<List<Spec>> {
        Ok(Spec::new(inputs[0].to_shape().with(self.axis, 1), DType::I64).into())
    }

    fn batch(&self, context: &Batch<'_>) -> Result<Outputs> {
        context.with_stacked(&Op::new(Self {
            axis: self.axis + 1,
            ..*self
        }))
    }
}
