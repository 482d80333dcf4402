//! The linear recurrence `y[i] = a[i] · y[i-1] + b[i]`.
//!
//! It is the derivative of every scan, and its own derivatives are recurrences again. It never
//! divides, so it is right at zeros to every order.

use crate::kernel::{self, Number, with_number};
use crate::ops::prelude::*;

/// The recurrence along an axis, from the last element if `reverse`. The first `a` is not used.
#[derive(Clone, Copy, Debug)]
pub(super) struct Recurrence {
    pub(super) axis: usize,
    pub(super) reverse: bool,
}

/// Each element's predecessor in the direction of travel, and `fill` for the first.
pub(super) fn shifted(x: &Tensor, axis: usize, reverse: bool, fill: f64) -> Result<Tensor> {
    let edge = x.new_full(&x.to_shape().with(axis, 1), fill)?;
    let parts = if reverse {
        [x.clone(), edge]
    } else {
        [edge, x.clone()]
    };
    crate::cat(&parts, axis as i64)?.narrowed(axis, usize::from(reverse), x.shape()[axis])
}

impl Recurrence {
    pub(super) fn solve(self, a: &Tensor, b: &Tensor) -> Result<Tensor> {
        bind(self, &[a, b])
    }

    /// The gradient in `b`, for the cotangent `g`: the same recurrence run backwards.
    pub(super) fn adjoint(self, a: &Tensor, g: &Tensor) -> Result<Tensor> {
        let backwards = Self {
            reverse: !self.reverse,
            ..self
        };
        backwards.solve(&backwards.previous(&a.conj()?, 0.0)?, g)
    }

    pub(super) fn previous(self, x: &Tensor, fill: f64) -> Result<Tensor> {
        shifted(x, self.axis, self.reverse, fill)
    }

    /// Copies `first`, then replaces each element in turn by `step(previous result, position, element)`.
    pub(super) fn sweep<T: Number>(
        self,
        first: &Tensor,
        step: impl Fn(T, usize, T) -> T,
    ) -> Result<Tensor> {
        kernel::build(first.to_shape(), T::DTYPE, |out: &mut [T]| {
            let dense = first.dense()?;
            dense.strided(dense.sizes).read(0, out);
            let [outer, length, inner] = dense.around(self.axis);
            for (block, count) in
                (0..outer).flat_map(|block| (1..length).map(move |count| (block, count)))
            {
                let (row, previous) = if self.reverse {
                    (length - 1 - count, length - count)
                } else {
                    (count, count - 1)
                };
                for column in 0..inner {
                    let at = |row: usize| (block * length + row) * inner + column;
                    out[at(row)] = step(out[at(previous)], at(row), out[at(row)]);
                }
            }
            Ok(())
        })
    }
}

impl Primitive for Recurrence {
    fn name(&self) -> &str {
        "linear_recurrence"
    }

    fn eval(&self, inputs: &[&Tensor]) -> Result<Outputs> {
        fn run<T: Number>(recurrence: Recurrence, inputs: &[&Tensor]) -> Result<Tensor> {
            let a = inputs[0].dense()?.values::<T>()?;
            recurrence.sweep(inputs[1], |previous, position, b| {
                a[position].times(previous).plus(b)
            })
        }
        Ok(kernel::arithmetic(inputs, &|inputs| {
            with_number!(inputs[0].dtype(), run(*self, inputs))
        })?
        .into())
    }

    fn infer(&self, inputs: &[&Tensor]) -> Result<List<Spec>> {
        Ok(inputs[1].spec().into())
    }

    fn vjp(&self, context: &Vjp<'_>) -> Result<Derivatives> {
        let carried = self.adjoint(context.inputs()[0], &context.cotangent(0)?)?;
        context.each(|input| match input {
            0 => carried.mul(self.previous(&context.outputs()[0].conj()?, 0.0)?),
            _ => Ok(carried.clone()),
        })
    }

    fn jvp(&self, context: &Jvp<'_>) -> Result<Derivatives> {
        context.sum(|input, t| match input {
            0 => self.solve(
                context.inputs()[0],
                &t.mul(self.previous(&context.outputs()[0], 0.0)?)?,
            ),
            _ => self.solve(context.inputs()[0], t),
        })
    }

    fn batch(&self, context: &Batch<'_>) -> Result<Outputs> {
        context.with_stacked(&Op::new(Self {
            axis: self.axis + 1,
            ..*self
        }))
    }
}
