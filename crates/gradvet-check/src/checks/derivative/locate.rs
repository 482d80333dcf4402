//! From a suspect projection to the entry of the Jacobian that is wrong, by bisection.

use crate::model::{Array, Mode, binade};
use crate::oracle::{Differences, Parts, Point, Projection, restricted, support};
use std::ops::Range;

/// A projection, and the rows of the outputs that it weighs.
#[derive(Clone)]
pub(super) struct Suspicion {
    pub direction: Parts,
    pub weights: Parts,
    spans: Vec<(usize, Range<usize>)>,
    row_weights: Vec<f64>,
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
    fn new(point: &Point<'_>, differences: &Differences, row_weights: &[f64]) -> Self {
        Self {
            direction: differences.direction.clone(),
            weights: differences.weights(point, row_weights),
            spans: point
                .valued
                .results()
                .map(|y| 0..y.reals())
                .enumerate()
                .collect(),
            row_weights: row_weights.to_vec(),
        }
    }

    pub fn projection(&self, mode: Mode) -> Projection<'_> {
        Projection::new(mode, &self.direction, &self.weights)
    }

    /// The fewest output elements that keep the gap of these `row_weights`.
    pub fn in_outputs(
        point: &Point<'_>,
        mode: Mode,
        differences: &Differences,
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
        let rows = bisect(&rows, |rows| read(point, mode, differences, &keeping(rows)));
        let &[row] = rows else {
            return Self::new(point, differences, &keeping(rows));
        };
        let (part, places) = differences.span(row);
        let direction = differences.direction.clone();
        let spans = vec![(part, places.clone())];
        if places.len() == 1 {
            let weights = differences.weights(point, &keeping(rows));
            return Self {
                direction,
                weights,
                spans,
                row_weights: vec![row_weights[row]],
            };
        }
        // The row is a sum of elements, and they are told apart in the same way.
        let within =
            Differences::within(point, direction, spans.clone(), point.relative_tolerance());
        let signs: Vec<f64> = differences.weights(point, &keeping(rows))[part][places].to_vec();
        let found = Self::in_outputs(point, mode, &within, &signs);
        if found.row_weights.len() == 1 {
            found
        } else {
            Self { spans, ..found }
        }
    }

    /// The fewest input elements that keep the gap.
    pub fn in_inputs(&self, point: &Point<'_>, mode: Mode) -> Self {
        let keeping = |places: &[(usize, usize)]| {
            let mut direction = restricted(&self.direction, places.iter().copied());
            for (part, input) in direction.iter_mut().zip(point.judged.moving()) {
                input.structure.project(&input.array, part);
            }
            direction
        };
        let reading = |places: &[_]| {
            let differences = Differences::within(
                point,
                keeping(places),
                self.spans.clone(),
                point.relative_tolerance(),
            );
            read(point, mode, &differences, &self.row_weights)
        };
        let mut places: Vec<_> = support(&self.direction).collect();
        // A row of a Jacobian is often sparse, and the library's own row says where to look first.
        if let Some(Ok(row)) =
            (mode == Mode::Reverse).then(|| point.derivative(mode, &self.weights))
        {
            let row: Vec<_> = row.iter().map(Array::values).collect();
            let claimed: Vec<_> = places
                .iter()
                .copied()
                .filter(|&(part, at)| row[part][at] != 0.0)
                .collect();
            let kept = || Some(keeps_gap(reading(&claimed)?, reading(&places)?));
            if (1..places.len() / 8).contains(&claimed.len()) && kept() == Some(true) {
                places = claimed;
            }
        }
        // In order of value, so that equal elements stay in one half.
        let values: Vec<_> = point
            .judged
            .moving()
            .map(|input| input.array.values())
            .collect();
        places.sort_unstable_by_key(|&(part, at)| (values[part][at].abs().to_bits(), part, at));
        Self {
            direction: keeping(bisect(&places, reading)),
            ..self.clone()
        }
    }

    /// The same entries with plain factors: a lone weight is 1, and a direction whose elements are
    /// all alike is a positive power of two.
    pub fn plain(&self) -> Self {
        let level = |parts: &Parts, size: fn(f64) -> f64| -> Parts {
            let mut entries = parts
                .iter()
                .flatten()
                .copied()
                .filter(|&value| value != 0.0);
            let first = entries
                .next()
                .filter(|first| entries.all(|value| value == *first));
            let plain = |&value: &f64| first.filter(|_| value != 0.0).map_or(value, size);
            parts
                .iter()
                .map(|part| part.iter().map(plain).collect())
                .collect()
        };
        Self {
            direction: level(&self.direction, binade),
            weights: level(&self.weights, |_| 1.0),
            spans: self.spans.clone(),
            row_weights: self.row_weights.clone(),
        }
    }
}
