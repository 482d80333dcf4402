//! From a suspect projection to the entry of the Jacobian that is wrong, by bisection.

use crate::model::{Array, DType, Mode};
use crate::numerics::largest;
use crate::oracle::{Differences, Parts, Point, Projection, restricted, support};
use std::ops::Range;

/// A projection, and the rows of its differences that it weighs.
pub(super) struct Suspicion {
    pub direction: Parts,
    pub weights: Parts,
    pub rows: Vec<usize>,
    /// The places of those rows in the outputs, and their weights.
    spans: Vec<(usize, Range<usize>)>,
    span_weights: Vec<f64>,
}

/// A gap, and how many times it is above suspicion.
type Reading = (f64, f64);

fn keeps_gap(part: Reading, whole: Reading) -> bool {
    part.0 >= whole.0 / 4.0 && part.1 >= (whole.1 / 2.0).min(1.0)
}

/// Halves `places` for as long as one half keeps the gap. Neither does where a fault needs
/// several entries at once, as a wrong subgradient at a tie does.
fn bisect<T>(mut places: &[T], read: impl Fn(&[T]) -> Option<Reading>) -> &[T] {
    let Some(mut whole) = (places.len() > 1).then(|| read(places)).flatten() else {
        return places;
    };
    while places.len() > 1 {
        let (first, second) = places.split_at(places.len() / 2);
        let kept = |half| {
            read(half)
                .filter(|&it| keeps_gap(it, whole))
                .map(|it| (half, it))
        };
        let best = match kept(first) {
            Some(half) if half.1.1 >= whole.1 => Some(half),
            half => half
                .into_iter()
                .chain(kept(second))
                .max_by(|a, b| a.1.1.total_cmp(&b.1.1)),
        };
        let Some(best) = best else { break };
        (places, whole) = best;
    }
    places
}

fn read(
    point: &Point<'_>,
    mode: Mode,
    differences: &Differences,
    row_weights: &[f64],
) -> Option<Reading> {
    let weights = differences.weights(point, row_weights);
    let got = point.derivative(mode, mode.pick(&weights, &differences.direction));
    let (residual, excess) = differences.residual(point, mode, row_weights, &got.ok()?);
    Some((residual.gap(), excess))
}

impl Suspicion {
    pub fn projection(&self, mode: Mode) -> Projection<'_> {
        Projection::new(mode, &self.direction, &self.weights)
    }

    /// The fewest output elements that keep the gap of these `row_weights`.
    pub fn in_outputs(
        point: &Point<'_>,
        mode: Mode,
        along: &Differences,
        row_weights: &[f64],
    ) -> Self {
        let keeping = |rows: &[usize]| {
            let mut kept = vec![0.0; row_weights.len()];
            rows.iter().for_each(|&row| kept[row] = row_weights[row]);
            kept
        };
        let rows: Vec<usize> = (0..row_weights.len())
            .filter(|&row| row_weights[row] != 0.0)
            .collect();
        let rows = bisect(&rows, |rows| read(point, mode, along, &keeping(rows))).to_vec();
        let spans: Vec<_> = rows.iter().map(|&row| along.span(row)).collect();
        let (direction, weights) = (
            along.direction.clone(),
            along.weights(point, &keeping(&rows)),
        );
        match &spans[..] {
            // The row is a sum of elements, and they are told apart in the same way.
            [(part, places)] if places.len() > 1 => {
                let each = places.clone().map(|at| (*part, at..at + 1));
                let within =
                    Differences::within(point, direction, each, point.relative_tolerance());
                let signs = &weights[*part][places.clone()];
                Self {
                    rows,
                    ..Self::in_outputs(point, mode, &within, signs)
                }
            }
            _ => {
                let span_weights = rows.iter().map(|&row| row_weights[row]).collect();
                Self {
                    direction,
                    weights,
                    rows,
                    spans,
                    span_weights,
                }
            }
        }
    }

    /// The direction in the fewest input elements that keep the gap.
    pub fn in_inputs(&self, point: &Point<'_>, mode: Mode) -> Parts {
        let keeping = |places: &[(usize, usize)]| {
            let mut direction = restricted(&self.direction, places.iter().copied());
            for (part, input) in direction.iter_mut().zip(point.judged.moving()) {
                input.structure.project(&input.array, part);
            }
            direction
        };
        let reading = |places: &[_]| {
            let goal = point.relative_tolerance();
            let along = Differences::within(point, keeping(places), self.spans.clone(), goal);
            read(point, mode, &along, &self.span_weights)
        };
        let mut places: Vec<_> = support(&self.direction).collect();
        // A row of a Jacobian is often sparse, and the library's own row says where to look first.
        if let Ok(row) = point.derivative(Mode::Reverse, &self.weights) {
            let row: Vec<_> = row.iter().map(Array::values).collect();
            let mut claimed = places.clone();
            claimed.retain(|&(part, at)| row[part][at] != 0.0);
            let kept = || Some(keeps_gap(reading(&claimed)?, reading(&places)?));
            if (1..places.len() / 8).contains(&claimed.len()) && kept() == Some(true) {
                places = claimed;
            }
        }
        // In order of value, so that equal elements stay in one half.
        let values: Vec<_> = point.judged.moving().map(|it| it.array.values()).collect();
        places.sort_unstable_by_key(|&(part, at)| (values[part][at].abs().to_bits(), part, at));
        keeping(bisect(&places, reading))
    }
}

/// `parts` with each entry that is not zero replaced by its `size`, if they are all alike.
pub(super) fn levelled(mut parts: Parts, size: fn(f64) -> f64) -> Parts {
    let entries = || parts.iter().flatten().filter(|it| **it != 0.0);
    if entries().zip(entries().skip(1)).all(|(a, b)| a == b) {
        let entries = parts.iter_mut().flatten().filter(|it| **it != 0.0);
        entries.for_each(|it| *it = size(*it));
    }
    parts
}

/// The large and the small entries of a cotangent, if they are half the digits apart. A backward
/// pass may round the small ones away in the terms of the large ones, even where those cancel in
/// the end. It is linear, so a real fault shows in one of the two alone.
pub(super) fn heavy_and_light(point: &Point<'_>, of: Projection<'_>) -> Option<[Parts; 2]> {
    let epsilon = point.format.epsilon().min(DType::F32.epsilon());
    let least = epsilon.sqrt() * largest(of.weights.iter().flatten());
    let (heavy, light): (Vec<_>, Vec<_>) =
        support(of.weights).partition(|&(part, at)| of.weights[part][at].abs() >= least);
    let is_mixed = of.mode == Mode::Reverse && !heavy.is_empty() && !light.is_empty();
    is_mixed.then(|| [heavy, light].map(|places| restricted(of.weights, places)))
}
