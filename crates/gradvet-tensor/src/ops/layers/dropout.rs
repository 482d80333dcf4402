//! Dropout.

use crate::ops::prelude::*;
use crate::{Device, Generator};

/// The `f64` numbers, uniform in [0, 1), that a seed gives.
#[derive(Debug)]
struct Uniform(Shape, Device, u64);

impl Primitive for Uniform {
    fn name(&self) -> &str {
        "rand"
    }

    fn eval(&self, _: &[&Tensor]) -> Result<Outputs> {
        Ok(Generator::new(self.2).rand(&self.0, DType::F64)?.into())
    }

    fn infer(&self, _: &[&Tensor]) -> Result<List<Spec>> {
        Ok(Spec::new(&self.0, DType::F64).into())
    }

    fn device(&self) -> Option<Device> {
        Some(self.1)
    }

    fn map_sizes(&self, replace: &dyn Fn(Dim) -> Dim) -> Option<Op> {
        Some(Op::new(Self(self.0.map(replace), self.1, self.2)))
    }
}

operators! {
    /// If `training`, zeroes each element with probability `p` and divides the others by `1 - p`.
    /// The mask depends only on `seed` and the shape, so pass a new seed for each layer and step.
    /// Inside `vmap`, all examples share one mask.
    fn dropout(input: &Tensor, p: f64 = 0.5, training: bool = true, seed: i64) -> Tensor [method, in_place] {
        ensure!((0.0..=1.0).contains(&p), Argument, "p must be between 0 and 1, got {p}");
        input.float_widened(|x| {
            if !training || p == 0.0 {
                return Ok(x.clone());
            }
            let kept = bind(Uniform(x.to_shape(), x.device(), seed.cast_unsigned()), &[])?.ge(p)?.cast(x.dtype())?;
            x.mul(if p == 1.0 { kept } else { kept.mul((1.0 - p).recip())? })
        })
    }
}
