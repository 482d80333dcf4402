//! Fourier transforms, and the parts of complex numbers.

use super::binary::broadcasting;
use super::sizes::{Shape, size_along};
use crate::{Arg, DTypes, Draw, Op, args};

const NORMS: &[&str] = &["backward", "forward", "ortho"];

pub(super) fn ops() -> Vec<Op> {
    vec![
        transform("fft.fft")
            .dtypes(DTypes::INEXACT)
            .promotes_integers(),
        transform("fft.ifft")
            .dtypes(DTypes::INEXACT)
            .promotes_integers(),
        transform("fft.rfft").promotes_integers(),
        transform("fft.irfft")
            .dtypes(DTypes::INEXACT)
            .promotes_integers(),
        fftn(),
        stft(),
        broadcasting(
            "complex(real, imag)",
            Draw::tensor,
            Draw::tensor,
            Vec::new(),
        )
        .out(),
        Op::unary("real").dtypes(DTypes::ALL),
        Op::unary("imag").dtypes(DTypes::COMPLEX),
        Op::unary("conj").method().dtypes(DTypes::ALL),
        Op::unary("angle")
            .method()
            .out()
            .dtypes(DTypes::INEXACT)
            .promotes_integers(),
    ]
}

fn transform(name: &str) -> Op {
    Op::new(&format!("{name}(input, n, dim, norm)"))
        .out()
        .finite_only()
        .calls(|d| {
            let (shape, dim) = d.pick::<(Shape, i64)>(&[(&[4], -1), (&[2, 5], -1), (&[6, 2], 0)]);
            // Shorter crops and longer pads; between them, lengths are both odd and even.
            let size = size_along(shape, dim);
            let n = d.pick(&[None, Some(size - 1), Some(size + 2), Some(2 * size + 1)]);
            args![d.tensor(shape), n, dim, d.pick(NORMS)]
        })
        .refuses("a length of zero", |d| {
            args![d.tensor(&[4]), 0, 0, "backward"]
        })
        .refuses("an unknown norm", |d| {
            args![d.tensor(&[4]), Arg::None, 0, "unit"]
        })
}

fn fftn() -> Op {
    Op::new("fft.fftn(input, s, dim, norm)")
        .out()
        .dtypes(DTypes::INEXACT)
        .promotes_integers()
        .finite_only()
        .calls(|d| {
            let (sizes, dims) = d.pick(&[
                (Arg::None, Arg::None),
                (Arg::None, [-1, 0].into()),
                ([2, 5].into(), Arg::None),
                ([4, 3].into(), [0, 2].into()),
            ]);
            args![d.tensor(&[2, 3, 4]), sizes, dims, d.pick(NORMS)]
        })
        .refuses("more sizes than dims", |d| {
            args![d.tensor(&[2, 3]), [2, 3], [0], "backward"]
        })
}

/// The result is complex, as with `return_complex=True`.
fn stft() -> Op {
    Op::new("stft(input, n_fft, hop_length, win_length, window, center, pad_mode, normalized, onesided)")
        .dtypes(DTypes::INEXACT)
        .finite_only()
        .calls(|d| {
            let (input, n_fft, hop) = (d.shaped(&[&[9], &[2, 8]]), d.pick(&[4, 5]), d.pick(&[1, 3]));
            let length = n_fft - d.pick(&[0, 1]);
            let window = d.flag().then(|| d.positive(&[length]));
            let (center, pad_mode) = d.pick(&[(true, "reflect"), (true, "constant"), (false, "reflect")]);
            args![input, n_fft, hop, length, window, center, pad_mode, d.flag(), d.pick(&[None, Some(false)])]
        })
        .refuses("a window longer than a frame", |d| args![d.tensor(&[8]), 4, 1, 5, d.positive(&[5]), false, "reflect", false, Arg::None])
}
