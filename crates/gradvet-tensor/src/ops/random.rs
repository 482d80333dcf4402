//! Seeded random tensors.

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};

use super::prelude::*;
use crate::kernel;

/// A source of random tensors. One seed gives the same stream on every platform.
///
/// What it draws is a constant to every transform: inside `vmap`, all examples share it.
#[derive(Clone, Debug)]
pub struct Generator(ChaCha8Rng);

impl Generator {
    /// A generator that starts from `seed`.
    pub fn new(seed: u64) -> Self {
        Self(ChaCha8Rng::seed_from_u64(seed))
    }

    /// A multiple of `2^-digits` in [0, 1).
    fn unit(&mut self, digits: u32) -> f64 {
        (self.0.next_u64() >> (64 - digits)) as f64 / (1u64 << digits) as f64
    }

    /// A standard normal number, by Box and Muller's method.
    fn normal(&mut self) -> f64 {
        let radius = (-2.0 * libm::log(1.0 - self.unit(f64::MANTISSA_DIGITS))).sqrt();
        radius * libm::cos(std::f64::consts::TAU * self.unit(f64::MANTISSA_DIGITS))
    }

    /// An integer below `bound`. Draws past the last whole multiple of it would bias the result.
    fn below(&mut self, bound: u64) -> u64 {
        let limit = u64::MAX - u64::MAX % bound;
        loop {
            let draw = self.0.next_u64();
            if draw < limit {
                return draw % bound;
            }
        }
    }

    fn floats(shape: Shape, dtype: DType, draw: &mut dyn FnMut() -> f64) -> Result<Tensor> {
        ensure!(
            dtype.is_differentiable(),
            DType,
            "expected a floating-point or complex dtype, got {dtype}"
        );
        let wide = if dtype.is_complex() {
            kernel::build(shape, DType::Complex128, |out: &mut [[f64; 2]]| {
                out.as_flattened_mut().fill_with(draw);
                Ok(())
            })
        } else {
            kernel::build(shape, DType::F64, |out: &mut [f64]| {
                out.fill_with(draw);
                Ok(())
            })
        };
        kernel::cast(&wide?, dtype)
    }

    /// Numbers uniform in [0, 1); for a complex dtype, each part is.
    pub fn rand(&mut self, shape: impl Into<Shape>, dtype: DType) -> Result<Tensor> {
        // With more digits than the dtype has, a draw could round up to 1.
        let digits = match dtype.to_real() {
            DType::F16 => half::f16::MANTISSA_DIGITS,
            DType::BF16 => half::bf16::MANTISSA_DIGITS,
            DType::F32 => f32::MANTISSA_DIGITS,
            _ => f64::MANTISSA_DIGITS,
        };
        Self::floats(shape.into(), dtype, &mut || self.unit(digits))
            .map_err(|error| error.within("rand"))
    }

    /// Normal numbers with mean 0 and variance 1.
    pub fn randn(&mut self, shape: impl Into<Shape>, dtype: DType) -> Result<Tensor> {
        let scale = if dtype.is_complex() {
            std::f64::consts::FRAC_1_SQRT_2
        } else {
            1.0
        };
        Self::floats(shape.into(), dtype, &mut || scale * self.normal())
            .map_err(|error| error.within("randn"))
    }

    /// `i64` numbers uniform from `low` up to but not including `high`.
    pub fn randint(&mut self, low: i64, high: i64, shape: impl Into<Shape>) -> Result<Tensor> {
        let draw = || {
            ensure!(
                low < high,
                Argument,
                "low must be below high, got {low} and {high}"
            );
            kernel::build(shape.into(), DType::I64, |out: &mut [i64]| {
                out.fill_with(|| low.wrapping_add_unsigned(self.below(high.abs_diff(low))));
                Ok(())
            })
        };
        draw().map_err(|error| error.within("randint"))
    }

    /// The `i64` numbers below `n`, in random order.
    pub fn randperm(&mut self, n: usize) -> Result<Tensor> {
        let shuffle = |out: &mut [i64]| {
            for index in 0..n {
                out[index] = index as i64;
                out.swap(index, self.below(index as u64 + 1) as usize);
            }
            Ok(())
        };
        kernel::build(n.into(), DType::I64, shuffle).map_err(|error| error.within("randperm"))
    }
}
