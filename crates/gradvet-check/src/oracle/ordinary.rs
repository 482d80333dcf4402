//! Points of ordinary magnitude, and points a few roundings from a given one.

use crate::model::{Array, Input, Rng, arrays, hides, mix, signed};
use crate::numerics::{largest, typical};

/// The arrays of `inputs`, with random elements of about the given magnitude and their old signs.
pub(crate) fn ordinary(
    inputs: &[Input],
    magnitude: impl Fn(usize) -> f64,
    rng: &mut Rng,
) -> Vec<Array> {
    let redraw = |(at, input): (usize, &Input)| {
        let size = magnitude(at);
        elementwise(input, |_, x| {
            (size * rng.uniform(0.4, 1.0)).copysign(x + 0.0)
        })
    };
    inputs.iter().enumerate().map(redraw).collect()
}

/// The array of `input`, changed if its elements may be chosen freely.
fn elementwise(input: &Input, change: impl FnMut(usize, f64) -> f64) -> Array {
    match input.is_elementwise() {
        true => input.mapped(change).array,
        false => input.array.clone(),
    }
}

/// The inputs, with the `differentiated` ones free to move even where they are held. Where there
/// are none, the constants are all that can be moved.
pub(super) fn movable(inputs: &[Input], differentiated: &[usize]) -> Vec<Input> {
    let (mut inputs, all) = (inputs.to_vec(), !inputs.iter().any(|it| it.differentiable));
    for (at, input) in inputs.iter_mut().enumerate() {
        let is_free = all || input.differentiable || differentiated.contains(&at);
        input.differentiable = is_free && input.array.dtype().is_differentiable();
    }
    inputs
}

/// The way to where a function does not saturate. First each input alone is small beside the large
/// others, whose terms then show. Then all go towards magnitude 1 in equal ratios.
pub(super) fn way_to_ordinary(inputs: &[Input], rng: &mut Rng) -> impl Iterator<Item = Vec<Array>> {
    const MOST_ALONE: usize = 4;
    const LARGE: f64 = 2.0;
    /// The way starts no further out: some functions take as many steps as their argument is large.
    const FAR: f64 = 1e6;
    let (end, salt) = (ordinary(inputs, |_| 1.0, rng), rng.bits());
    let size = |it: &Input| f64::from(it.array.dtype().is_differentiable()) * it.array.largest();
    let sizes: Vec<f64> = inputs.iter().map(size).collect();
    let alone = move |at: usize| {
        let others = largest(sizes[..at].iter().chain(&sizes[at + 1..]));
        let small = |place, _| signed(mix(salt ^ place as u64)) / others;
        let mut point = (others > LARGE && inputs[at].is_elementwise()).then(|| arrays(inputs))?;
        point[at] = elementwise(&inputs[at], small);
        Some(point)
    };
    let between = move |share: f64| {
        let towards = |(input, end): (&Input, &Array)| {
            let end = end.values();
            elementwise(input, |at, x| match x.clamp(-FAR, FAR) {
                0.0 => share * end[at],
                x => x * (end[at] / x).powf(share),
            })
        };
        inputs.iter().zip(&end).map(towards).collect()
    };
    let alone = (0..inputs.len()).filter_map(alone).take(MOST_ALONE);
    let between = [0.3, 0.6, 1.0].into_iter().map(between);
    alone.chain(between).chain([ordinary(inputs, |_| 1.0, rng)])
}

/// The typical magnitude of an input; 1 if it is all zeros. What masks an element is no magnitude.
pub(super) fn scale(input: &Input) -> f64 {
    let mut values = input.array.values();
    if values.iter().copied().any(hides) && !values.iter().copied().all(hides) {
        values.to_mut().retain(|&x| !hides(x));
    }
    match typical(&values) {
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
    let shake = |input: &Input| {
        let scale = scale(input).max(least);
        elementwise(input, |_, x| x + share * scale.max(x.abs()) * rng.signed())
    };
    inputs.iter().map(shake).collect()
}
