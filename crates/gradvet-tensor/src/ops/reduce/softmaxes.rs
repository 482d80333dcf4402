//! `softmax` and `log_softmax`.

use gradvet_kernels::{double, parallel, single};

use crate::kernel::{self, Number};
use crate::ops::prelude::*;

/// The primitives, which work along the last dimension of `f32` or `f64` tensors.
#[derive(Clone, Copy, Debug)]
enum Rows {
    Softmax,
    LogSoftmax,
    /// `y · (t - Σ t y)` of `(t, y)`. The Jacobian of a softmax is symmetric, so this serves both modes.
    Derivative,
}

/// A kernel of the rows of the first and last input, and their width.
type RowKernel<T> = fn(&[T], &[T], usize, &mut [T]);

fn by_rows<T: Number>(inputs: &[&Tensor], kernel: RowKernel<T>) -> Result<Tensor> {
    const COST: usize = 2;
    kernel::build(inputs[0].to_shape(), T::DTYPE, |out| {
        let first = inputs[0].dense()?.values::<T>()?;
        let second = inputs
            .get(1)
            .map(|input| input.dense()?.values::<T>())
            .transpose()?;
        let (last, width) = (
            second.as_ref().unwrap_or(&first),
            inputs[0].size(-1)?.concrete()?,
        );
        parallel::fill(out, width, COST, &|start, part| {
            let range = start..start + part.len();
            kernel(&first[range.clone()], &last[range], width, part);
        });
        Ok(())
    })
}

fn row_sums(x: &Tensor) -> Result<Tensor> {
    x.sum(-1, true)
}

impl Rows {
    fn derivative(t: &Tensor, y: &Tensor) -> Result<Tensor> {
        Op::of_static(&Self::Derivative).bind(&[t, y])
    }

    fn along(&'static self, input: &Tensor, dim: i64) -> Result<Tensor> {
        input.float_widened(|x| {
            let rows = x.movedim(dim, -1)?.at_least_1d()?;
            Op::of_static(self)
                .bind(&[&rows])?
                .movedim(-1, dim)?
                .reshaped(x.shape())
        })
    }
}

impl Primitive for Rows {
    fn name(&self) -> &str {
        match self {
            Self::Softmax => "softmax",
            Self::LogSoftmax => "log_softmax",
            Self::Derivative => "softmax_derivative",
        }
    }

    fn eval(&self, inputs: &[&Tensor]) -> Result<Outputs> {
        macro_rules! kernel_in {
            ($module:ident) => {
                match self {
                    Self::Softmax => |rows, _, width, out| $module::softmax(rows, width, out),
                    Self::LogSoftmax => {
                        |rows, _, width, out| $module::log_softmax(rows, width, out)
                    }
                    Self::Derivative => $module::softmax_derivative,
                }
            };
        }
        let result = match inputs[0].dtype() {
            DType::F32 => by_rows::<f32>(inputs, kernel_in!(single)),
            _ => by_rows::<f64>(inputs, kernel_in!(double)),
        };
        Ok(result?.into())
    }

    fn infer(&self, inputs: &[&Tensor]) -> Result<List<Spec>> {
        Ok(inputs[0].spec().into())
    }

    fn vjp(&self, context: &Vjp<'_>) -> Result<Derivatives> {
        let (g, output) = (context.cotangent(0)?, &context.outputs()[0]);
        context.each(|input| match (self, context.inputs()) {
            (Self::Derivative, &[_, y]) if input == 0 => Self::derivative(&g, y),
            (Self::Derivative, &[t, y]) => g
                .mul(t.sub(row_sums(&t.mul(y)?)?)?)?
                .sub(t.mul(row_sums(&g.mul(y)?)?)?),
            (Self::LogSoftmax, _) => log_softmax_backward(&g, output, -1),
            _ => softmax_backward(&g, output, -1),
        })
    }

    fn jvp(&self, context: &Jvp<'_>) -> Result<Derivatives> {
        let output = &context.outputs()[0];
        context.sum(|input, u| match (self, context.inputs()) {
            (Self::Derivative, &[_, y]) if input == 0 => Self::derivative(u, y),
            (Self::Derivative, &[t, y]) => u
                .mul(t.sub(row_sums(&t.mul(y)?)?)?)?
                .sub(y.mul(row_sums(&t.mul(u)?)?)?),
            (Self::LogSoftmax, _) => u.sub(row_sums(&output.exp()?.mul(u)?)?),
            _ => Self::derivative(u, output),
        })
    }

    fn as_operator(&self, inputs: &[Tensor]) -> Option<(&'static str, Vec<Arg>)> {
        let name = match self {
            Self::Softmax => "softmax",
            Self::LogSoftmax => "log_softmax",
            Self::Derivative => "softmax_backward",
        };
        Some((
            name,
            inputs.iter().map(Arg::from).chain([(-1).into()]).collect(),
        ))
    }

    fn batch(&self, context: &Batch<'_>) -> Result<Outputs> {
        context.leading()
    }

    fn saves(&self) -> Saves {
        if let Self::Derivative = self {
            Saves::Inputs
        } else {
            Saves::Outputs
        }
    }
}

/// Applies `rule` to a cotangent and an output, with `dim` as their last dimension.
fn backward_by_rows(
    g: &Tensor,
    output: &Tensor,
    dim: i64,
    rule: fn(&Tensor, &Tensor) -> Result<Tensor>,
) -> Result<Tensor> {
    crate::transform::mismatch::check("grad_output", g, output)?;
    output.float_widened(|y| {
        let rows = |x: &Tensor| x.cast(y.dtype())?.movedim(dim, -1)?.at_least_1d();
        rule(&rows(g)?, &rows(y)?)?
            .movedim(-1, dim)?
            .reshaped(y.shape())
    })
}

operators! {
    /// `exp(input)`, scaled to sum to 1 along `dim`.
    fn softmax(input: &Tensor, dim: i64) -> Tensor [method] {
        Rows::Softmax.along(input, dim)
    }

    /// The logarithm of [`softmax`], without underflow.
    fn log_softmax(input: &Tensor, dim: i64) -> Tensor [method] {
        Rows::LogSoftmax.along(input, dim)
    }

    /// The gradient of [`softmax()`], from its `output` and the cotangent of that.
    fn softmax_backward(grad_output: &Tensor, output: &Tensor, dim: i64) -> Tensor [] {
        backward_by_rows(grad_output, output, dim, Rows::derivative)
    }

    /// The gradient of [`log_softmax()`], from its `output` and the cotangent of that.
    fn log_softmax_backward(grad_output: &Tensor, output: &Tensor, dim: i64) -> Tensor [] {
        backward_by_rows(grad_output, output, dim, |g, y| g.sub(y.exp()?.mul(row_sums(g)?)?))
    }
}
