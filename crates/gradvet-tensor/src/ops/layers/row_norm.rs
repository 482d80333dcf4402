//! The primitive behind the normalisation layers.

use gradvet_kernels::{RowNorm, double, parallel, single};

use crate::kernel::{self, Number};
use crate::ops::prelude::*;

/// Standardises the last dimension of an `f32` or `f64` tensor, then applies a weight and a bias,
/// which are vectors.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Standardize(pub(crate) RowNorm);

type Forward<T> = fn(RowNorm, &[T], [&[T]; 2], &mut [T]);
type Backward<T> = fn(RowNorm, [&[T]; 3], &mut [T], &mut [T]);

fn row_means(x: &Tensor) -> Result<Tensor> {
    x.mean(-1, true)
}

impl Standardize {
    /// The primitive, with ones for a missing weight and zeros for a missing bias.
    pub(crate) fn apply(
        self,
        input: &Tensor,
        weight: Option<Tensor>,
        bias: Option<Tensor>,
    ) -> Result<Tensor> {
        let width = [input.size(-1)?];
        let vector = |given: Option<Tensor>, neutral| {
            given.map_or_else(
                || input.new_full(&width, neutral),
                |given| given.reshaped(&width),
            )
        };
        bind(self, &[input, &vector(weight, 1)?, &vector(bias, 0)?])
    }

    /// The standardised rows and the reciprocals of their deviations, from simpler operators. The
    /// result does not depend on the constant shift and scale, which keep its digits and its range.
    pub(crate) fn by_parts(self, input: &Tensor) -> Result<(Tensor, Tensor)> {
        let mut deviations = input.clone();
        if self.0.center {
            let shifted = input.sub(row_means(&input.detach()?)?)?;
            deviations = shifted.sub(row_means(&shifted)?)?;
        }
        let root = self.0.eps.abs().sqrt();
        let scale = row_means(&deviations.detach()?.abs()?)?.add(root)?;
        let (scaled, eps) = (
            deviations.div(&scale)?,
            crate::div(root, &scale)?
                .square()?
                .mul(self.0.eps.signum())?,
        );
        let gain = row_means(&scaled.square()?)?.add(eps)?.rsqrt()?;
        Ok((scaled.mul(&gain)?, gain.div(scale)?))
    }

    /// The derivative of the standardised rows along `t`. It is symmetric, so it serves both modes.
    fn derivative(self, t: &Tensor, (rows, gain): &(Tensor, Tensor)) -> Result<Tensor> {
        let centered = if self.0.center {
            t.sub(row_means(t)?)?
        } else {
            t.clone()
        };
        centered
            .sub(rows.mul(row_means(&centered.mul(rows)?)?)?)?
            .mul(gain)
    }

    /// The gradients of the input, the weight and the bias.
    pub(crate) fn gradients(
        self,
        g: &Tensor,
        input: &Tensor,
        weight: &Tensor,
    ) -> Result<[Tensor; 3]> {
        // The kernel has no rules, so it runs only where nothing will transform its results.
        let given = [g, input, weight];
        if given
            .iter()
            .all(|tensor| tensor.dense().is_ok() && tensor.device() == crate::Device::CPU)
        {
            return match input.dtype() {
                DType::F32 => self.backward(given, single::row_norm_gradients),
                _ => self.backward(given, double::row_norm_gradients),
            };
        }
        let parts = self.by_parts(input)?;
        Ok([
            self.derivative(&g.mul(weight)?, &parts)?,
            g.mul(&parts.0)?.unbroadcast(weight)?,
            g.clone().unbroadcast(weight)?,
        ])
    }

    fn forward<T: Number>(self, inputs: &[&Tensor], kernel: Forward<T>) -> Result<Tensor> {
        const COST: usize = 2;
        kernel::build(inputs[0].to_shape(), T::DTYPE, |out| {
            let values = |input: usize| inputs[input].dense()?.values::<T>();
            let (rows, weight, bias) = (values(0)?, values(1)?, values(2)?);
            parallel::fill(out, weight.len(), COST, &|start, part| {
                kernel(self.0, &rows[start..][..part.len()], [&weight, &bias], part);
            });
            Ok(())
        })
    }

    fn backward<T: Number>(self, given: [&Tensor; 3], kernel: Backward<T>) -> Result<[Tensor; 3]> {
        let mut of_input = None;
        let affine = kernel::build(
            given[2].to_shape().inserted(0, 2),
            T::DTYPE,
            |affine: &mut [T]| {
                let values = |input: usize| given[input].dense()?.values::<T>();
                affine.fill(T::ZERO);
                of_input = Some(kernel::build(given[1].to_shape(), T::DTYPE, |out| {
                    kernel(self.0, [&values(0)?, &values(1)?, &values(2)?], out, affine);
                    Ok(())
                })?);
                Ok(())
            },
        )?;
        Ok([
            of_input.unwrap_or_else(|| given[1].clone()),
            affine.select(0, 0)?,
            affine.select(0, 1)?,
        ])
    }
}

impl Primitive for Standardize {
    fn name(&self) -> &str {
        "standardize"
    }

    fn eval(&self, inputs: &[&Tensor]) -> Result<Outputs> {
        let result = match inputs[0].dtype() {
            DType::F32 => self.forward(inputs, single::row_norm),
            _ => self.forward(inputs, double::row_norm),
        };
        Ok(result?.into())
    }

    fn infer(&self, inputs: &[&Tensor]) -> Result<List<Spec>> {
        Ok(inputs[0].spec().into())
    }

    fn vjp(&self, context: &Vjp<'_>) -> Result<Derivatives> {
        let (g, x, weight) = (
            context.cotangent(0)?,
            context.inputs()[0],
            context.inputs()[1],
        );
        let gradients = match self.0.center {
            true => {
                crate::layer_norm_backward(&g, x, weight.shape(), Some(weight), self.0.eps)?.into()
            }
            false => self.gradients(&g, x, weight)?,
        };
        context.each(|input| Ok(gradients[input].clone()))
    }

    fn jvp(&self, context: &Jvp<'_>) -> Result<Derivatives> {
        let (inputs, parts) = (context.inputs(), self.by_parts(context.inputs()[0])?);
        context.sum(|input, t| match input {
            0 => self.derivative(t, &parts)?.mul(inputs[1]),
            1 => parts.0.mul(t),
            _ => t.expanded(inputs[0].shape()),
        })
    }

    fn batch(&self, context: &Batch<'_>) -> Result<Outputs> {
        if !context.is_batched(1) && !context.is_batched(2) {
            return Ok(bind(*self, context.inputs())?.into());
        }
        let inputs = context.aligned()?;
        Ok(self
            .apply(&inputs[0], None, None)?
            .mul(&inputs[1])?
            .add(&inputs[2])?
            .into())
    }

    /// Without centring, the bias is always zero.
    fn as_operator(&self, inputs: &[Tensor]) -> Option<(&'static str, Vec<Arg>)> {
        let (name, affine) = if self.0.center {
            ("layer_norm", &inputs[1..])
        } else {
            ("rms_norm", &inputs[1..2])
        };
        let leading = [
            inputs[0].clone().into(),
            Arg::Ints(inputs[1].shape().to_vec()),
        ];
        Some((
            name,
            leading
                .into_iter()
                .chain(affine.iter().map(Arg::from))
                .chain([self.0.eps.into()])
                .collect(),
        ))
    }

    fn saves(&self) -> Saves {
        Saves::Inputs
    }
}
