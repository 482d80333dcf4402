//! New inputs for a step, made from the tensors of a catalog's sample.

use gradvet_check::{Array, Input, Rng, Structure};

/// A sample's larger values are drawn anew, below half of this.
const ORDINARY: f64 = 4.0;

/// Whether any values within its bounds will do for this tensor of a sample.
pub(super) fn is_open(input: &Input) -> bool {
    input.differentiable && matches!(input.structure, Structure::Free | Structure::Within { .. })
}

/// A tensor like `input` in `shape`. Open values leave the ties and landmarks that samples lie on.
pub(super) fn redrawn(input: &Input, shape: &[usize], rng: &mut Rng) -> Input {
    let (old, count) = (input.array.values(), shape.iter().product::<usize>());
    let parts = old.len() / input.array.len();
    let (low, high) = match input.structure {
        Structure::Within { low, high } => (low, high),
        _ => (f64::NEG_INFINITY, f64::INFINITY),
    };
    let values = old.iter().cycle().take(count * parts).map(|&x| {
        let new = match x.abs() > ORDINARY {
            true => 0.5 * ORDINARY * rng.uniform(-1.0, 1.0),
            false => x + rng.uniform(-0.3, 0.3),
        };
        let fits = is_open(input) && low < new && new < high;
        if fits { new } else { x }
    });
    let array = Array::from_f64(input.array.dtype(), shape, values.collect());
    let mut new = input.clone();
    new.array = array.expect("there is a value for each element");
    new
}

/// `shape`, or one that broadcasts with it: either of the two may be the larger.
pub(super) fn partner(shape: &[usize], rng: &mut Rng) -> Vec<usize> {
    match rng.below(8) {
        0 => shape[rng.below(shape.len() + 1)..].to_vec(),
        1 => [&[2], shape].concat(),
        2 | 3 => {
            let other = |&size: &usize| match (size, rng.chance(0.5)) {
                (1, true) => 2,
                (_, true) => 1,
                (_, false) => size,
            };
            shape.iter().map(other).collect()
        }
        _ => shape.to_vec(),
    }
}
