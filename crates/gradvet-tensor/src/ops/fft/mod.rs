//! Discrete Fourier transforms, as in `torch.fft`.
//!
//! They are computed in double precision. `f64` and `complex128` tensors give results of that
//! precision, and all others give single precision.

pub(crate) mod short_time;
pub(crate) mod transforms;

pub use transforms::{
    FftNorm, fft, fft_out, fftn, fftn_out, ifft, ifft_out, irfft, irfft_out, rfft, rfft_out,
};
