//! The convolution primitive.
//!
//! `Σ input · weight · output` is linear in each of its three tensors. Its derivative in any one is
//! a convolution, a transposed convolution or a weight's gradient, so one primitive serves for all
//! three and for every derivative of them.

use gradvet_kernels::convolution::{Axis, Convolve, Geometry, Role};
use num_complex::Complex64;

use crate::kernel::{self, Number};
use crate::ops::prelude::*;

/// The dimensions before the spatial ones. [`Role`] lists them.
const LEADING: usize = 3;

/// The tensor of `role`, from the other two.
#[derive(Clone, Debug)]
pub(super) struct Correlate {
    pub(super) role: Role,
    /// The spatial sizes of the result.
    pub(super) sizes: Shape,
    /// The zeros before the input. Those after it follow from the sizes.
    pub(super) padding: Shape,
    pub(super) stride: Vec<usize>,
    pub(super) dilation: Vec<usize>,
}

/// The roles of the operands that give `role`.
fn operands(role: Role) -> [Role; 2] {
    match role {
        Role::Input => [Role::Weight, Role::Output],
        Role::Weight => [Role::Input, Role::Output],
        Role::Output => [Role::Input, Role::Weight],
    }
}

fn group_axis(role: Role) -> usize {
    usize::from(role != Role::Weight)
}

/// The axis of `role` that only `other` has too: the batch, the channels or the filters.
fn shared_axis(role: Role, other: Role) -> usize {
    match (role, other) {
        (Role::Input, Role::Output) | (Role::Output, Role::Input) => 0,
        (Role::Weight, Role::Output) => 1,
        _ => 2,
    }
}

impl Correlate {
    fn shape(&self, inputs: &[&Tensor]) -> Shape {
        let mut shape = Shape::join(&[&[Dim::ZERO; LEADING], &self.sizes]);
        for (role, input) in operands(self.role).into_iter().zip(inputs) {
            shape[group_axis(self.role)] = input.shape()[group_axis(role)];
            shape[shared_axis(self.role, role)] = input.shape()[shared_axis(role, self.role)];
        }
        shape
    }

    fn geometry(&self, inputs: &[&Tensor], result: &[Dim]) -> Result<Geometry> {
        let mut shapes = vec![inputs[0].shape(), inputs[1].shape()];
        shapes.insert(self.role as usize, result);
        let [input, weight, output] = [0, 1, 2].map(|role| Dim::as_sizes(shapes[role]));
        let axis = |at: usize| {
            Ok(Axis {
                input: input[LEADING + at],
                kernel: weight[LEADING + at],
                output: output[LEADING + at],
                stride: self.stride[at],
                dilation: self.dilation[at],
                padding: self.padding[at].concrete()?,
            })
        };
        let axes = (0..self.sizes.len()).map(axis).collect::<Result<_>>()?;
        Ok(Geometry {
            batch: input[0],
            groups: weight[0],
            filters: weight[1],
            channels: weight[2],
            axes,
        })
    }

    fn run<T: Number + Convolve>(&self, inputs: &[&Tensor]) -> Result<Tensor> {
        let shape = self.shape(inputs);
        kernel::build(shape.clone(), T::DTYPE, |out: &mut [T]| {
            let (a, b) = (
                inputs[0].dense()?.values::<T>()?,
                inputs[1].dense()?.values::<T>()?,
            );
            if a.is_empty() || b.is_empty() {
                out.fill(T::ZERO);
            } else {
                T::convolve(&self.geometry(inputs, &shape)?, self.role, [&a, &b], out);
            }
            Ok(())
        })
    }
}

impl Primitive for Correlate {
    fn name(&self) -> &str {
        match self.role {
            Role::Input => "convolution_input",
            Role::Weight => "convolution_weight",
            Role::Output => "convolution",
        }
    }

    fn eval(&self, inputs: &[&Tensor]) -> Result<Outputs> {
        let run = |inputs: &[&Tensor]| match inputs[0].dtype() {
            DType::F32 => self.run::<f32>(inputs),
            DType::F64 => self.run::<f64>(inputs),
            _ => self.run::<Complex64>(inputs),
        };
        Ok(kernel::arithmetic(inputs, &run)?.into())
    }

    fn infer(&self, inputs: &[&Tensor]) -> Result<List<Spec>> {
        Ok(Spec::new(self.shape(inputs), inputs[0].dtype()).into())
    }

    fn vjp(&self, context: &Vjp<'_>) -> Result<Derivatives> {
        let (g, inputs, roles) = (context.cotangent(0)?, context.inputs(), operands(self.role));
        context.each(|input| {
            let other = inputs[1 - input].conj()?;
            let pair = if operands(roles[input])[0] == self.role {
                [&g, &other]
            } else {
                [&other, &g]
            };
            bind(
                Self {
                    role: roles[input],
                    sizes: inputs[input].shape()[LEADING..].into(),
                    ..self.clone()
                },
                &pair,
            )
        })
    }

    fn jvp(&self, context: &Jvp<'_>) -> Result<Derivatives> {
        context.bilinear()
    }

    /// The batch joins an axis that the result shares with exactly the batched operands.
    fn batch(&self, context: &Batch<'_>) -> Result<Outputs> {
        let both = context.is_batched(0) && context.is_batched(1);
        let axis = |role, other| {
            if both {
                group_axis(role)
            } else {
                shared_axis(role, other)
            }
        };
        let mut inputs = [0, 1].map(|input| context.inputs()[input].clone());
        let (mut joined, mut size) = (0, Dim::ZERO);
        for (input, role) in operands(self.role).into_iter().enumerate() {
            if context.is_batched(input) {
                let own = axis(role, self.role);
                (joined, size) = (axis(self.role, role), context.example_shape(input)[own]);
                inputs[input] = inputs[input]
                    .movedim(0, own as i64)?
                    .flatten(own as i64, own as i64 + 1)?;
            }
        }
        let result = bind(self.clone(), &[&inputs[0], &inputs[1]])?;
        let split = result.reshaped(
            &result
                .to_shape()
                .with(joined, size)
                .inserted(joined, context.size()),
        )?;
        Ok(split.movedim(joined as i64, 0)?.into())
    }

    fn saves(&self) -> Saves {
        Saves::Inputs
    }

    fn map_sizes(&self, replace: &dyn Fn(Dim) -> Dim) -> Option<Op> {
        Some(Op::new(Self {
            sizes: self.sizes.map(replace),
            padding: self.padding.map(replace),
            ..self.clone()
        }))
    }
}
