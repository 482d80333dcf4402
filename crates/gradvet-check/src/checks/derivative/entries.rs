//! Where to look for a few wrong elements of a gradient, where no wide dtype can be had.
//!
//! The rounding of thousands of right elements hides them in a random projection. These sets of
//! elements are therefore moved on their own. The differences still decide.

use super::screen::{Screen, Stop};
use crate::model::{Array, DType, Mode, unravel};
use crate::numerics::{Sum, largest, typical};
use crate::oracle::{self, Differences, Parts, Point, Scaling, Weighting};

/// Up to this many elements in half precision are each moved alone.
const FEW: usize = 32;
/// With no more elements than this, a projection in f32 hides none.
const FEW_IN_F32: usize = 2048;
/// Random weights may cancel, so the Jacobian's norm is the largest of this many estimates.
const NORM_DRAWS: usize = 3;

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

/// The exact zeros of a gradient, its last elements, and those that differ from the reference's.
fn likely_sets(screen: &mut Screen<'_, '_>) -> Stop<Vec<Places>> {
    let point = screen.point;
    let weights = point.random_weights(&mut screen.rng);
    let got = screen.derivative(&weights)?;
    let zeros = places(&got, |_, _, value| value == 0.0);
    let mut sets = vec![zeros, places(&got, |array, at, _| is_last(array, at))];
    if point.format.is_half() {
        sets.push(outliers(point, &weights, &got));
    }
    Ok(sets)
}

/// Moves only the elements at `places`, and compares. Gives the largest gap that the differences do
/// not explain, for a direction and weights of size 1.
fn compare(screen: &mut Screen<'_, '_>, whole: &Parts, places: Places) -> Stop<f64> {
    let (point, mut unexplained) = (screen.point, 0f64);
    let mut direction = oracle::restricted(whole, places);
    for (part, input) in direction.iter_mut().zip(point.judged.moving()) {
        input.structure.project(&input.array, part);
    }
    let length = largest(direction.iter().flatten());
    if length == 0.0 {
        return Ok(0.0);
    }
    let along = Differences::along(point, direction, screen.draws.goal);
    for weighting in [Weighting::Damped, Weighting::Aligned] {
        let moves = |row: usize| along.slopes[row].moves;
        let rows = along.row_weights(point, weighting, moves, &mut screen.rng);
        if rows.iter().any(|it| *it != 0.0) {
            let tested = screen.compare(&along, &rows)?;
            let residual = tested.or_else(|_| screen.residual(&along, &rows))?;
            unexplained = unexplained.max(residual.unexplained() / (length * largest(&rows)));
        }
    }
    Ok(unexplained)
}

fn random_direction(screen: &mut Screen<'_, '_>) -> Parts {
    oracle::random_direction(screen.point, Scaling::Typical, |_| true, &mut screen.rng)
}

/// Compares along the likely sets of a large input.
pub(super) fn search(screen: &mut Screen<'_, '_>) -> Stop {
    let point = screen.point;
    let count: usize = point.judged.moving().map(|it| it.array.len()).sum();
    let is_half = point.format.is_half();
    let is_hidden = (is_half && count > FEW) || (point.format == DType::F32 && count > FEW_IN_F32);
    if !is_hidden || screen.mode == Mode::Forward || !screen.is_first_order() {
        return Ok(());
    }
    let sets = likely_sets(screen)?;
    let whole = random_direction(screen);
    let mut sets = sets.into_iter();
    sets.try_for_each(|places| compare(screen, &whole, places).map(drop))
}

/// Compares along each element of a small input in half precision. A gap that can be neither
/// confirmed nor cleared may be an error, so this gives the norm of those, relative to the Jacobian's.
pub(super) fn unexplained(screen: &mut Screen<'_, '_>, part: usize) -> Stop<f64> {
    let point = screen.point;
    let count = point.judged.inputs[point.judged.wrt[part]].array.reals();
    if !point.format.is_half() || !screen.is_first_order() || !(2..=FEW).contains(&count) {
        return Ok(0.0);
    }
    let (whole, mut gaps) = (random_direction(screen), Sum::default());
    for at in 0..count {
        gaps.add(compare(screen, &whole, vec![(part, at)])?);
    }
    let mut norm = 0f64;
    for _ in 0..NORM_DRAWS {
        let gradient = point.derivative(Mode::Reverse, &point.random_weights(&mut screen.rng));
        let values = gradient.map(|it| it[part].values().iter().map(|x| largest([x])).collect());
        norm = norm.max(values.map_or(f64::INFINITY, |it: Sum| it.norm()));
    }
    // The maximum turns the NaN of 0 / 0 into no gap.
    Ok((gaps.norm() / norm).max(0.0))
}
