//! Where to look for a few wrong elements of a gradient, where no wide dtype can be had.
//!
//! The rounding of thousands of right elements hides them in a random projection. These sets of
//! elements are therefore moved on their own. The differences still decide.

use super::screen::{Screen, Stop};
use crate::model::{Array, DType, Mode, unravel};
use crate::numerics::typical;
use crate::oracle::{self, Differences, Parts, Point, Scaling, Weighting};

/// With no more elements than this, a projection in half precision hides none.
const FEW: usize = 32;
/// The same in f32.
const FEW_IN_F32: usize = 2048;

/// The part and the place of some real numbers of the inputs.
type Places = Vec<(usize, usize)>;

fn places(arrays: &[Array], chosen: impl Fn(&Array, usize, f64) -> bool) -> Places {
    let mut places = Vec::new();
    for (part, array) in arrays.iter().enumerate() {
        let values = array.values();
        let within = (0..values.len()).filter(|&at| chosen(array, at, values[at]));
        places.extend(within.map(|at| (part, at)));
    }
    places
}

/// Whether an element is the last along an axis, where a kernel's last block ends.
fn is_last(array: &Array, at: usize) -> bool {
    let indices = unravel(at / array.dtype().parts(), array.shape());
    let mut pairs = indices.iter().zip(array.shape());
    pairs.any(|(&index, &size)| size > FEW / 4 && index + 1 == size)
}

/// In each input, the element that is furthest from the reference's gradient, beyond rounding.
fn outliers(point: &Point<'_>, weights: &Parts, got: &[Array]) -> Places {
    let mut precise = point.clone();
    precise.judged = point.valued.clone();
    let has_reference = point.value_format != point.format;
    let expected = has_reference.then(|| precise.derivative(Mode::Reverse, weights).ok());
    let worst = |(part, (got, expected)): (usize, (&Array, &Array))| {
        let (got, expected) = (got.values(), expected.values());
        let usual = typical(&expected);
        let gap = |at: usize| (got[at] - expected[at]).abs() / (expected[at].abs() + usual);
        let beyond = (0..got.len()).filter(|&at| gap(at) > 2.0 * point.format.epsilon());
        Some((part, beyond.max_by(|&a, &b| gap(a).total_cmp(&gap(b)))?))
    };
    let expected = expected.flatten().unwrap_or_default();
    let pairs = got.iter().zip(&expected).enumerate();
    pairs.filter_map(worst).collect()
}

/// Compares along the exact zeros of a gradient, its last elements, and those that differ from the
/// reference's.
pub(super) fn search(screen: &mut Screen<'_, '_>) -> Stop {
    let point = screen.point;
    let count: usize = point.judged.moving().map(|it| it.array.len()).sum();
    let is_half = point.format.is_half();
    let is_hidden = (is_half && count > FEW) || (point.format == DType::F32 && count > FEW_IN_F32);
    if !is_hidden || screen.mode == Mode::Forward || !screen.is_first_order() {
        return Ok(());
    }
    let weights = point.random_weights(&mut screen.rng);
    let got = screen.derivative(&weights)?;
    let zeros = places(&got, |_, _, value| value == 0.0);
    let mut sets = vec![zeros, places(&got, |array, at, _| is_last(array, at))];
    if is_half {
        sets.push(outliers(point, &weights, &got));
    }
    let whole = oracle::random_direction(point, Scaling::Typical, |_| true, &mut screen.rng);
    for places in sets {
        let mut direction = oracle::restricted(&whole, places);
        for (part, input) in direction.iter_mut().zip(point.judged.moving()) {
            input.structure.project(&input.array, part);
        }
        if oracle::support(&direction).next().is_none() {
            continue;
        }
        let along = Differences::along(point, direction, screen.draws.goal);
        for weighting in [Weighting::Damped, Weighting::Aligned] {
            let moves = |row: usize| along.slopes[row].moves;
            let rows = along.row_weights(point, weighting, moves, &mut screen.rng);
            if rows.iter().any(|it| *it != 0.0) {
                let _ = screen.compare(&along, &rows)?;
            }
        }
    }
    Ok(())
}
