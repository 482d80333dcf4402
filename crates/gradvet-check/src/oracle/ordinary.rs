//! Points of ordinary magnitude, and points a few roundings from a given one.

use crate::model::{Array, Input, Rng, mix, signed};
use crate::numerics::typical;

/// The arrays of `inputs`, with random elements of about the given magnitude and their old signs.
pub(crate) fn ordinary(
    inputs: &[Input],
    magnitude: impl Fn(usize) -> f64,
    rng: &mut Rng,
) -> Vec<Array> {
    let redraw = |(at, input): (usize, &Input)| match input.is_elementwise() {
        true => {
            input
                .mapped(|_, x| (magnitude(at) * rng.uniform(0.4, 1.0)).copysign(x + 0.0))
                .array
        }
        false => input.array.clone(),
    };
    inputs.iter().enumerate().map(redraw).collect()
}

/// The typical magnitude of an input; 1 if it is all zeros.
pub(super) fn scale(input: &Input) -> f64 {
    match typical(&input.array.values()) {
        0.0 => 1.0,
        scale => scale,
    }
}

/// Whether `value` is one that people choose, and that a function may treat specially.
pub(super) fn is_round(value: f64) -> bool {
    (value * 2.0).fract() == 0.0 && value.abs() <= 32.0
}

/// The floating inputs, each element moved by up to `share` of itself unless it `stays`. Zeros
/// stay, and equal numbers stay equal, so that a fault at a special point stays in view.
pub(super) fn rounded_anew(
    inputs: &[Input],
    share: f64,
    stays: fn(f64) -> bool,
    rng: &mut Rng,
) -> Vec<Array> {
    let salt = rng.bits();
    let nudge = |_, x: f64| match stays(x) {
        true => x,
        false => x * (1.0 + share * (2.0 * signed(mix(x.abs().to_bits() ^ salt))).fract()),
    };
    let moved = |input: &Input| match input.array.dtype().is_differentiable() {
        true => input.mapped(nudge).array,
        false => input.array.clone(),
    };
    inputs.iter().map(moved).collect()
}

/// The inputs, moved off every tie, zero and round number by about `share` of a typical element,
/// or of `least` if that is more.
pub(super) fn shaken(inputs: &[Input], share: f64, least: f64, rng: &mut Rng) -> Vec<Array> {
    let shake = |input: &Input| match input.is_elementwise() {
        true => {
            let scale = scale(input).max(least);
            input
                .mapped(|_, x| x + share * scale.max(x.abs()) * rng.signed())
                .array
        }
        false => input.array.clone(),
    };
    inputs.iter().map(shake).collect()
}
