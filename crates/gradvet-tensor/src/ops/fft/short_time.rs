//! The short-time Fourier transform.

use super::{FftNorm, fft};
use crate::PadMode;
use crate::ops::prelude::*;
use crate::types::shape::same;

/// `window`, or ones, in the middle of a frame.
fn framed_window(
    signal: &Tensor,
    window: Option<&Tensor>,
    length: i64,
    frame: i64,
) -> Result<Tensor> {
    ensure!(
        (1..=frame).contains(&length),
        Argument,
        "win_length must be from 1 to n_fft, which is {frame}, got {length}"
    );
    let shape = [length.into()];
    let window = window.map_or_else(|| signal.new_full(&shape, 1), |window| Ok(window.clone()))?;
    ensure!(
        same(window.shape(), &shape),
        Shape,
        "expected a window of shape {shape:?}, got {:?}",
        window.shape()
    );
    let before = (frame - length) / 2;
    window.pad([before, frame - length - before], PadMode::Constant, None)
}

operators! {
    /// The complex spectra, as `[batch, frequencies, frames]`, of windowed frames of `n_fft` samples
    /// that lie `hop_length` apart, by default a quarter of a frame. The batch is optional.
    ///
    /// With `center`, the signal is padded by half a frame at both ends. `normalized` divides by
    /// `√n_fft`. `onesided`, the default for real signals, drops the mirrored frequencies.
    fn stft(
        input: &Tensor, n_fft: i64, hop_length as Option<i64> = None, win_length as Option<i64> = None,
        window: Option<&Tensor> = None, center: bool = true, pad_mode: PadMode = "reflect",
        normalized: bool = false, onesided as Option<bool> = None
    ) -> Tensor [method] {
        let (dtype, hop) = (input.dtype(), hop_length.unwrap_or(n_fft / 4));
        ensure!(dtype.is_differentiable(), DType, "expected a floating-point or complex signal, got {dtype}");
        ensure!([1, 2].contains(&input.rank()), Shape, "expected a signal or a batch of them, got shape {:?}", input.shape());
        ensure!(n_fft > 0 && hop > 0, Argument, "n_fft and hop_length must be positive, got {n_fft} and {hop}");
        let margin = if center { n_fft / 2 } else { 0 };
        let signal = input.cast(dtype.widened())?.pad([margin, margin], pad_mode, None)?;
        let length = signal.size(-1)?;
        ensure!(Dim::from(n_fft).guard_le(length), Shape, "a frame of {n_fft} samples is longer than the signal, which has {length}");
        let window = framed_window(&signal, window, win_length.unwrap_or(n_fft), n_fft)?;
        let frames = signal.unfold(-1, n_fft, hop)?.mul(window)?;
        let is_real = !frames.dtype().is_complex();
        ensure!(is_real || onesided != Some(true), Argument, "a complex signal or window has no one-sided spectrum");
        let spectra = fft(&frames, None, -1, if normalized { FftNorm::Ortho } else { FftNorm::Backward })?;
        spectra.narrow(-1, 0, if onesided.unwrap_or(is_real) { n_fft / 2 + 1 } else { n_fft })?.transpose(-1, -2)
    }
}
