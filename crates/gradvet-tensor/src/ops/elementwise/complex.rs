//! Taking complex numbers apart and putting them together.

use bytemuck::Pod;

use crate::kernel::{map, map2};
use crate::ops::prelude::*;
use crate::primitive::pointwise::broadcast_shape;

/// The maps between complex and real tensors. They are linear over the reals only.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Parts {
    Real,
    Imag,
    Join,
}

impl Parts {
    fn dtype(self, input: DType) -> DType {
        if self == Self::Join {
            input.promote(DType::Complex64)
        } else {
            input.to_real()
        }
    }

    fn run<T: Pod + Send + Sync>(self, inputs: &[&Tensor]) -> Result<Tensor> {
        let dtype = self.dtype(inputs[0].dtype());
        if self == Self::Join {
            return map2::<T, [T; 2]>(inputs[0], inputs[1], dtype, &|re, im, out| {
                out.iter_mut()
                    .zip(re)
                    .zip(im)
                    .for_each(|((out, &re), &im)| *out = [re, im]);
            });
        }
        let part = usize::from(self == Self::Imag);
        map::<[T; 2], T>(inputs[0], dtype, &|pairs, out| {
            out.iter_mut()
                .zip(pairs)
                .for_each(|(out, pair)| *out = pair[part]);
        })
    }
}

impl Primitive for Parts {
    fn name(&self) -> &str {
        match self {
            Self::Real => "real",
            Self::Imag => "imag",
            Self::Join => "complex",
        }
    }

    fn eval(&self, inputs: &[&Tensor]) -> Result<Outputs> {
        let single = inputs[0].dtype().to_real() == DType::F32;
        Ok(if single {
            self.run::<f32>(inputs)
        } else {
            self.run::<f64>(inputs)
        }?
        .into())
    }

    fn infer(&self, inputs: &[&Tensor]) -> Result<List<Spec>> {
        Ok(Spec::new(broadcast_shape(inputs)?, self.dtype(inputs[0].dtype())).into())
    }

    fn vjp(&self, context: &Vjp<'_>) -> Result<Derivatives> {
        let g = context.cotangent(0)?;
        context.each(|input| match self {
            Self::Real => complex(&g, &g.new_zeros(&[])?),
            Self::Imag => complex(&g.new_zeros(&[])?, &g),
            Self::Join => {
                if input == 0 { g.real() } else { g.imag() }?.unbroadcast(context.inputs()[input])
            }
        })
    }

    fn jvp(&self, context: &Jvp<'_>) -> Result<Derivatives> {
        context.linear()
    }

    fn batch(&self, context: &Batch<'_>) -> Result<Outputs> {
        context.elementwise()
    }

    fn saves(&self) -> Saves {
        Saves::Nothing
    }
}

operators! {
    /// The complex numbers with these parts, which must both be `f32` or both `f64`.
    fn complex(real: &Tensor, imag: &Tensor) -> Tensor [out] {
        let (dtype, other) = (real.dtype(), imag.dtype());
        let fits = dtype == other && matches!(dtype, DType::F32 | DType::F64);
        ensure!(fits, DType, "the parts must both be f32 or both f64, got {dtype} and {other}");
        Op::of_static(&Parts::Join).bind(&[real, imag])
    }

    /// The real part.
    fn real(input: &Tensor) -> Tensor [method] {
        if input.dtype().is_complex() { Op::of_static(&Parts::Real).bind(&[input]) } else { Ok(input.clone()) }
    }

    /// The imaginary part of a complex tensor.
    fn imag(input: &Tensor) -> Tensor [method] {
        ensure!(input.dtype().is_complex(), DType, "expected a complex tensor, got {}", input.dtype());
        Op::of_static(&Parts::Imag).bind(&[input])
    }

    /// The complex conjugate.
    fn conj(input: &Tensor) -> Tensor [method] {
        if input.dtype().is_complex() { complex(&input.real()?, &input.imag()?.neg()?) } else { Ok(input.clone()) }
    }

    /// The argument in [-π, π]: for real numbers, π if the sign is negative, as that of -0 is, and otherwise 0.
    fn angle(input: &Tensor) -> Tensor [method, out] {
        if input.dtype().is_complex() {
            return input.imag()?.atan2(input.real()?);
        }
        crate::atan2(0, input)
    }
}
