//! The Fourier primitive, and the transforms made from it.

use num_complex::Complex64;

use crate::ops::prelude::*;
use crate::{PadMode, kernel};

choices! {
    /// Which of a transform and its inverse is divided by the length.
    pub enum FftNorm {
        /// The inverse.
        Backward = "backward",
        /// The forward transform.
        Forward = "forward",
        /// Both, by its square root.
        Ortho = "ortho",
    }
}

/// The transform along the last dimension of a complex tensor, divided by its length to `power`.
#[derive(Clone, Copy, Debug)]
struct Fourier {
    inverse: bool,
    power: f64,
}

impl Fourier {
    fn new(inverse: bool, norm: FftNorm) -> Self {
        let power = match norm {
            FftNorm::Backward => inverse.into(),
            FftNorm::Forward => (!inverse).into(),
            FftNorm::Ortho => 0.5,
        };
        Self { inverse, power }
    }

    /// Transforms `input` along `dim`, after cutting it or padding it with zeros to length `n`.
    fn along(self, input: &Tensor, n: Option<Dim>, dim: i64) -> Result<Tensor> {
        let size = input.size(dim)?;
        let n = positive(n.unwrap_or(size))?;
        let rows = input
            .cast(input.dtype().promote(DType::Complex64))?
            .movedim(dim, -1)?;
        bind(
            self,
            &[&rows.pad([Dim::ZERO, n - size], PadMode::Constant, None)?],
        )?
        .movedim(-1, dim)
    }

    fn run(self, input: &Tensor) -> Result<Tensor> {
        /// The work for one element, in cheap operations.
        const COST: usize = 16;
        kernel::build(
            input.to_shape(),
            DType::Complex128,
            |out: &mut [Complex64]| {
                let (values, length) = (
                    input.dense()?.values::<Complex64>()?,
                    input.size(-1)?.concrete()?,
                );
                let divisor = (length as f64).powf(self.power);
                gradvet_kernels::parallel::fill(out, length, COST, &|start, rows| {
                    rows.iter_mut()
                        .zip(&values[start..])
                        .for_each(|(out, value)| *out = value / divisor);
                    gradvet_numerics::fourier::transform(rows, length, self.inverse);
                });
                Ok(())
            },
        )
    }
}

fn positive(length: Dim) -> Result<Dim> {
    ensure!(
        Dim::ZERO.guard_lt(length),
        Argument,
        "a transform needs a positive length, got {length}"
    );
    Ok(length)
}

impl Primitive for Fourier {
    fn name(&self) -> &str {
        "fourier"
    }

    fn eval(&self, inputs: &[&Tensor]) -> Result<Outputs> {
        Ok(kernel::arithmetic(inputs, &|inputs| self.run(inputs[0]))?.into())
    }

    fn infer(&self, inputs: &[&Tensor]) -> Result<List<Spec>> {
        Ok(inputs[0].spec().into())
    }

    fn vjp(&self, context: &Vjp<'_>) -> Result<Derivatives> {
        Ok(bind(
            Self {
                inverse: !self.inverse,
                ..*self
            },
            &[&context.cotangent(0)?],
        )?
        .into())
    }

    fn jvp(&self, context: &Jvp<'_>) -> Result<Derivatives> {
        context.linear()
    }

    fn batch(&self, context: &Batch<'_>) -> Result<Outputs> {
        context.leading()
    }

    fn saves(&self) -> Saves {
        Saves::Nothing
    }
}

operators! {
    namespace "fft.";

    /// The Fourier transform along `dim`, which is first cut or padded with zeros to length `n`.
    fn fft(input: &Tensor, n: Option<Dim> = None, dim: i64 = -1, norm: FftNorm = "backward") -> Tensor [out] {
        Fourier::new(false, norm).along(input, n, dim)
    }

    /// The inverse of [`fft`].
    fn ifft(input: &Tensor, n: Option<Dim> = None, dim: i64 = -1, norm: FftNorm = "backward") -> Tensor [out] {
        Fourier::new(true, norm).along(input, n, dim)
    }

    /// The first `n / 2 + 1` frequencies of the [`fft`] of a real tensor. The others mirror them.
    fn rfft(input: &Tensor, n: Option<Dim> = None, dim: i64 = -1, norm: FftNorm = "backward") -> Tensor [out] {
        ensure!(!input.dtype().is_complex(), DType, "expected a real tensor, got {}", input.dtype());
        let spectrum = fft(input, n, dim, norm)?;
        spectrum.narrow(dim, 0, spectrum.size(dim)? / 2 + 1)
    }

    /// The inverse of [`rfft`]: a real signal of length `n`, by default `2 (size - 1)`.
    fn irfft(input: &Tensor, n: Option<Dim> = None, dim: i64 = -1, norm: FftNorm = "backward") -> Tensor [out] {
        let size = input.size(dim)?;
        let n = positive(n.unwrap_or(size * 2 - 2))?;
        let half = input.cast(input.dtype().promote(DType::Complex64))?.narrow(dim, 0, size.min(n / 2 + 1))?;
        // Each frequency also stands for its mirror image, unless it is its own.
        let copies = half.coordinates(half.axis(dim)?)?.mul(2)?.remainder(n)?.ne(0)?.add(1)?;
        ifft(&half.mul(copies)?, Some(n), dim, norm)?.real()
    }

    /// [`fft`] along each of `dim`, with the lengths `s`, where −1 keeps a size. The dimensions
    /// default to the last `s.len()`, or to all.
    fn fftn(input: &Tensor, s: Option<Shape> = None, dim as Axes = None, norm: FftNorm = "backward") -> Tensor [out] {
        let count = s.as_ref().map_or(input.rank(), |lengths| lengths.len());
        let dims = if dim.is_empty() { (-(count as i64)..0).collect() } else { dim };
        ensure!(s.is_none() || count == dims.len(), Argument, "s has {count} lengths, for the dims {dims}");
        let mut result = input.cast(input.dtype().promote(DType::Complex64))?;
        for (at, axis) in dims.resolve(input.rank())?.into_iter().enumerate() {
            let length = s.as_ref().map(|lengths| lengths[at]).filter(|length| !length.known_eq(-1));
            result = fft(&result, length, axis as i64, norm)?;
        }
        Ok(result)
    }
}
