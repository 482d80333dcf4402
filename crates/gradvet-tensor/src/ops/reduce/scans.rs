//! Running sums and products.

use super::recurrence::Recurrence;
use crate::kernel::{self, Number, with_number};
use crate::ops::elementwise::binary::log_add_exp;
use crate::ops::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Step {
    Sum,
    Product,
    LogAddExp,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Scan {
    step: Step,
    along: Recurrence,
}

impl Scan {
    fn new(step: Step, axis: usize, reverse: bool) -> Self {
        Self {
            step,
            along: Recurrence { axis, reverse },
        }
    }

    pub(super) fn product(axis: usize, reverse: bool) -> Self {
        Self::new(Step::Product, axis, reverse)
    }

    pub(super) fn of(self, input: &Tensor) -> Result<Tensor> {
        bind(self, &[input])
    }

    /// `(a, w)` such that the tangent of the output obeys `dy[i] = a[i] · dy[i-1] + w[i] · dx[i]`.
    fn coefficients(self, x: &Tensor, y: &Tensor) -> Result<(Tensor, Tensor)> {
        if self.step == Step::Product {
            return Ok((x.clone(), self.along.previous(y, 1.0)?));
        }
        // The shares of the earlier terms and of the new one. Terms of -∞ have none.
        let total = y.masked_fill(&y.eq(f64::NEG_INFINITY)?, 0)?;
        Ok((
            self.along
                .previous(y, f64::NEG_INFINITY)?
                .sub(&total)?
                .exp()?,
            x.sub(&total)?.exp()?,
        ))
    }
}

impl Primitive for Scan {
    fn name(&self) -> &str {
        match self.step {
            Step::Sum => "cumsum",
            Step::Product => "cumprod",
            Step::LogAddExp => "logcumsumexp",
        }
    }

    fn eval(&self, inputs: &[&Tensor]) -> Result<Outputs> {
        fn run<T: Number>(scan: Scan, input: &Tensor) -> Result<Tensor> {
            match scan.step {
                Step::Sum => scan.along.sweep(input, |total: T, _, x| total.plus(x)),
                _ => scan.along.sweep(input, |total: T, _, x| total.times(x)),
            }
        }
        // Errors add up along a scan, so floats accumulate in double precision.
        let dtype = inputs[0].dtype();
        let working = if dtype.is_float() {
            DType::F64
        } else {
            kernel::arithmetic_dtype(dtype)
        };
        let result = kernel::computed_in(working, inputs, &|inputs| match self.step {
            Step::LogAddExp => self
                .along
                .sweep(inputs[0], |total, _, x| log_add_exp(total, x)),
            _ => with_number!(working, run(*self, inputs[0])),
        });
        Ok(result?.into())
    }

    fn infer(&self, inputs: &[&Tensor]) -> Result<List<Spec>> {
        Ok(inputs[0].spec().into())
    }

    fn vjp(&self, context: &Vjp<'_>) -> Result<Derivatives> {
        let g = context.cotangent(0)?;
        if self.step == Step::Sum {
            return Ok(Self::new(Step::Sum, self.along.axis, !self.along.reverse)
                .of(&g)?
                .into());
        }
        let (a, w) = self.coefficients(context.inputs()[0], &context.outputs()[0])?;
        Ok(self.along.adjoint(&a, &g)?.mul(w.conj()?)?.into())
    }

    fn jvp(&self, context: &Jvp<'_>) -> Result<Derivatives> {
        if self.step == Step::Sum {
            return context.linear();
        }
        let (a, w) = self.coefficients(context.inputs()[0], &context.outputs()[0])?;
        context.sum(|_, t| self.along.solve(&a, &t.mul(&w)?))
    }

    fn batch(&self, context: &Batch<'_>) -> Result<Outputs> {
        context.with_stacked(&Op::new(Self::new(
            self.step,
            self.along.axis + 1,
            self.along.reverse,
        )))
    }

    fn saves(&self) -> Saves {
        if self.step == Step::Sum {
            Saves::Nothing
        } else {
            Saves::All
        }
    }
}

fn scan(step: Step, input: &Tensor, dim: i64) -> Result<Tensor> {
    let scan = Scan::new(step, input.axis(dim)?, false);
    input
        .cast(input.dtype().or_i64())?
        .widened(|x| scan.of(&x.at_least_1d()?)?.reshaped(x.shape()))
}

operators! {
    /// The running sum along `dim`. Integers and `bool` give `i64`.
    fn cumsum(input: &Tensor, dim: i64) -> Tensor [method, in_place, out] {
        scan(Step::Sum, input, dim)
    }

    /// The running product along `dim`. Integers and `bool` give `i64`.
    fn cumprod(input: &Tensor, dim: i64) -> Tensor [method, in_place, out] {
        scan(Step::Product, input, dim)
    }

    /// The logarithm of the running sum of `exp(input)` along `dim`, without overflow.
    fn logcumsumexp(input: &Tensor, dim: i64) -> Tensor [method, out] {
        input.float_widened(|x| scan(Step::LogAddExp, x, dim))
    }
}
