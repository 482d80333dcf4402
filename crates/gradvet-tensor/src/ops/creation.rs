//! Operators that make tensors from numbers.

use super::prelude::*;
use crate::{Device, kernel};

/// The `i64` numbers from 0 up to a size.
#[derive(Debug)]
struct Iota(Dim, Device);

impl Primitive for Iota {
    fn name(&self) -> &str {
        "iota"
    }

    fn eval(&self, _: &[&Tensor]) -> Result<Outputs> {
        let fill = |out: &mut [i64]| {
            out.iter_mut()
                .zip(0..)
                .for_each(|(out, count)| *out = count);
            Ok(())
        };
        Ok(kernel::build(self.0.into(), DType::I64, fill)?.into())
    }

    fn infer(&self, _: &[&Tensor]) -> Result<List<Spec>> {
        Ok(Spec::new(self.0, DType::I64).into())
    }

    fn device(&self) -> Option<Device> {
        Some(self.1)
    }

    fn map_sizes(&self, replace: &dyn Fn(Dim) -> Dim) -> Option<Op> {
        Some(Op::new(Self(replace(self.0), self.1)))
    }
}

/// A size as a 0-d tensor.
#[derive(Debug)]
struct SizeValue(Dim, DType);

impl Primitive for SizeValue {
    fn name(&self) -> &str {
        "size"
    }

    fn eval(&self, _: &[&Tensor]) -> Result<Outputs> {
        let size = match self.0.valid() {
            Some(_) => self.0,
            None => self.0.concrete()?.into(),
        };
        Ok(kernel::scalar(size.into(), self.1)?.into())
    }

    fn infer(&self, _: &[&Tensor]) -> Result<List<Spec>> {
        Ok(Spec::new((), self.1).into())
    }

    fn map_sizes(&self, replace: &dyn Fn(Dim) -> Dim) -> Option<Op> {
        Some(Op::new(Self(replace(self.0), self.1)))
    }
}

impl Tensor {
    /// A tensor on the meta device: a shape and a dtype, with no data.
    pub fn meta(shape: impl Into<Shape>, dtype: DType) -> Result<Self> {
        Self::without_data(Spec::new(shape, dtype), Device::META)
            .map_err(|error| error.within("meta"))
    }

    /// A 0-d tensor, which goes with any device.
    #[inline]
    pub(crate) fn constant(value: impl Into<Scalar>, dtype: DType) -> Result<Self> {
        match value.into() {
            Scalar::Size(size) => bind(SizeValue(size, dtype), &[]),
            value => kernel::scalar(value, dtype),
        }
    }

    /// `value` repeated without copying, with this tensor's dtype and device.
    pub(crate) fn new_full(&self, shape: &[Dim], value: impl Into<Scalar>) -> Result<Self> {
        Self::constant(value, self.dtype())?
            .moved(self.device())?
            .expanded(shape)
    }

    pub(crate) fn new_zeros(&self, shape: &[Dim]) -> Result<Self> {
        self.new_full(shape, 0)
    }

    /// The `i64` numbers from 0 up to `count`, on this tensor's device.
    pub(crate) fn new_iota(&self, count: Dim) -> Result<Self> {
        bind(Iota(count, self.device()), &[])
    }

    /// The index along `axis` of each element of this tensor, in a shape that broadcasts to it.
    pub(crate) fn coordinates(&self, axis: usize) -> Result<Self> {
        let size = self.shape()[axis];
        let shape: Shape = (axis..self.rank())
            .map(|own| if own == axis { size } else { Dim::ONE })
            .collect();
        self.new_iota(size)?.reshaped(&shape)
    }
}

fn iota(count: Dim) -> Result<Tensor> {
    bind(Iota(count, Device::CPU), &[])
}

/// Refuses a number that `dtype` cannot hold.
fn check_fits(value: Scalar, dtype: DType) -> Result<()> {
    let fits = match (value, value.real()) {
        (Scalar::Complex(value), _) => dtype.is_complex() || value.im == 0.0,
        (_, Some(real)) if dtype == DType::U8 => (-255.0..=255.0).contains(&real),
        (_, Some(real)) if dtype == DType::I32 => {
            (f64::from(i32::MIN)..=f64::from(i32::MAX)).contains(&real)
        }
        (_, Some(real)) if dtype == DType::I64 => real.abs() <= i64::MAX as f64,
        _ => true,
    };
    ensure!(fits, Argument, "{value} does not fit in {dtype}");
    Ok(())
}

/// The number of elements of `arange`.
fn range_length(start: Scalar, end: Scalar, step: Scalar) -> Result<Dim> {
    let invalid = || format!("cannot go from {start} to {end} in steps of {step}");
    let size = |value| match value {
        Scalar::Size(size) => Some(size),
        Scalar::Int(int) => Some(Dim::from(int)),
        _ => None,
    };
    let length = match (start, end, step) {
        (Scalar::Int(start), Scalar::Int(end), Scalar::Int(step)) => {
            let span = (i128::from(end) - i128::from(start)) * i128::from(step.signum());
            ensure!(step != 0 && span >= 0, Argument, "{}", invalid());
            usize::try_from(span.unsigned_abs().div_ceil(step.unsigned_abs().into()))
                .unwrap_or(usize::MAX)
                .into()
        }
        (_, _, Scalar::Int(step))
            if step != 0
                && let (Some(start), Some(end)) = (size(start), size(end)) =>
        {
            -((start - end) / step)
        }
        _ => {
            let real = |value: Scalar| {
                value
                    .real()
                    .filter(|real| real.is_finite())
                    .unwrap_or(f64::NAN)
            };
            let steps = (real(end) - real(start)) / real(step);
            ensure!(steps >= 0.0 && real(step) != 0.0, Argument, "{}", invalid());
            (steps.ceil() as usize).into()
        }
    };
    Ok(length)
}

operators! {
    /// A tensor of shape `size` that holds `fill_value` everywhere.
    fn full(size as Shape, fill_value as Scalar, dtype: DType) -> Tensor [out] {
        check_fits(fill_value, dtype)?;
        Tensor::constant(fill_value, dtype)?.expanded(&size)?.contiguous()
    }

    /// A tensor of zeros.
    fn zeros(size as Shape, dtype: DType) -> Tensor [] {
        full(size, 0, dtype)
    }

    /// A tensor of ones.
    fn ones(size as Shape, dtype: DType) -> Tensor [] {
        full(size, 1, dtype)
    }

    /// `fill_value` in the shape, dtype and device of `input`.
    fn full_like(input: &Tensor, fill_value as Scalar) -> Tensor [method] {
        check_fits(fill_value, input.dtype())?;
        input.new_full(input.shape(), fill_value)?.contiguous()
    }

    /// Zeros in the shape, dtype and device of `input`.
    fn zeros_like(input: &Tensor) -> Tensor [method] {
        input.full_like(0)
    }

    /// Ones in the shape, dtype and device of `input`.
    fn ones_like(input: &Tensor) -> Tensor [method] {
        input.full_like(1)
    }

    /// The numbers from `start` up to but not including `end`, `step` apart.
    fn arange(start as Scalar, end as Scalar, step as Scalar, dtype: DType) -> Tensor [out] {
        ensure!(dtype.is_float() || dtype.is_integer(), DType, "expected a real dtype, got {dtype}");
        let counts = iota(range_length(start, end, step)?)?;
        let whole = [start, step].iter().all(|value| value.default_dtype().is_integer());
        counts.cast(if whole { DType::I64 } else { DType::F64 })?.mul(step)?.add(start)?.cast(dtype)
    }

    /// `steps` evenly spaced numbers from `start` to `end`, both included.
    fn linspace(start as Scalar, end as Scalar, steps as Dim, dtype: DType) -> Tensor [out] {
        ensure!(dtype != DType::Bool, DType, "expected a numeric dtype, got bool");
        check_fits(start, dtype).and(check_fits(end, dtype))?;
        let wide = dtype.promote(DType::F64);
        let (first, last) = (Tensor::constant(start, wide)?, Tensor::constant(end, wide)?);
        let (counts, gaps) = (iota(steps)?, (steps - 1).max(1));
        let step = last.sub(&first)?.div(gaps)?;
        // Each half counts from its own end, so that both ends are exact.
        let rising = first.add(step.mul(&counts)?)?;
        let falling = last.add(step.mul(counts.sub(gaps)?)?)?;
        crate::r#where(&counts.mul(2)?.lt(gaps)?, rising, falling)?.cast(dtype)
    }

    /// An `n` by `m` matrix with ones on its diagonal.
    fn eye(n as Dim, m as Dim, dtype: DType) -> Tensor [out] {
        crate::types::shape::validate(&[n, m])?;
        iota(n)?.unsqueeze(1)?.eq(iota(m)?)?.cast(dtype)
    }
}
