//! The slopes of all outputs along one direction, and their cheap comparison with a derivative.

use super::direction::direction_bits;
use super::point::{Parts, Point, Projection, dot};
use super::residual::Residual;
use super::tolerance;
use crate::model::{Array, DType, Mode, Rng, mix};
use crate::numerics::richardson::{self, Estimate, Levels};
use crate::numerics::{Sum, typical};
use std::ops::Range;

/// A larger output is summed into about this many rows, so that the tableau's memory is fixed.
const MOST_ROWS: usize = 1 << 14;
/// The rows' bars are summed as independent errors, and this many times that sum is allowed.
const MARGIN: f64 = 2.0;

/// Real numbers of one output, summed with fixed random signs. As a rule it is one number.
#[derive(Clone)]
struct Row {
    part: usize,
    places: Range<usize>,
}

impl Row {
    /// Each place with its sign, but for those where the output is not finite at the point.
    fn signs(&self, center: &[f64]) -> impl Iterator<Item = (usize, f64)> {
        let alone = self.places.len() == 1;
        let sign = move |at| {
            if alone || mix(at as u64) & 1 == 0 {
                1.0
            } else {
                -1.0
            }
        };
        self.places
            .clone()
            .filter(|&at| center[at].is_finite())
            .map(move |at| (at, sign(at)))
    }
}

/// How the rows are weighted in a projection.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Weighting {
    /// At random, all about alike.
    Plain,
    /// At random, and less where the bar is wide, so that a noisy row hides no other.
    Damped,
    /// As `Damped`, with the signs of the slopes, so that they add up and their noise does not.
    Aligned,
}

pub(crate) struct Differences {
    pub direction: Parts,
    rows: Vec<Row>,
    pub slopes: Vec<Estimate>,
}

/// The first step is eight ulps of f32 in f64, so that f32 inside shows as noise and not as
/// flatness. The other formats start as low as leaves a signal.
fn levels(format: DType, goal: f64) -> Levels {
    let exponent = match format {
        DType::F64 => -20,
        DType::F32 => -13,
        DType::F16 => -7,
        _ => -5,
    };
    let ratio = if format.is_half() { 2.0 } else { 4.0 };
    Levels {
        first_step: 2f64.powi(exponent),
        ratio,
        epsilon: format.epsilon(),
        goal,
    }
}

/// The least noise of each row: one rounding of its outputs.
fn roundings(point: &Point<'_>, rows: &[Row]) -> Vec<f64> {
    let (center, format): (Vec<_>, _) = (
        point.valued.results().map(Array::values).collect(),
        point.value_format,
    );
    let rounding = |row: &Row| {
        let height: Sum = row
            .signs(&center[row.part])
            .map(|(at, _)| center[row.part][at])
            .collect();
        0.5 * format.epsilon() * height.norm() + tolerance::underflow(format)
    };
    rows.iter().map(rounding).collect()
}

fn tableau(
    point: &Point<'_>,
    direction: &Parts,
    rows: &[Row],
    roundings: &[f64],
    levels: Levels,
) -> Vec<Estimate> {
    let center: Vec<_> = point.valued.results().map(Array::values).collect();
    let origin = point.origin();
    let rises = |step| {
        let outputs = point.values(&point.moved(&origin, direction, step))?;
        let outputs: Vec<_> = outputs.iter().map(Array::values).collect();
        let rise = |row: &Row| {
            let (values, center) = (&outputs[row.part], &center[row.part]);
            row.signs(center)
                .map(|(at, sign)| sign * (values[at] - center[at]))
                .sum()
        };
        Some(rows.iter().map(rise).collect())
    };
    richardson::slopes(rises, roundings, levels)
}

impl Differences {
    /// The slopes of every output, to a relative error of `goal` where that can be had.
    pub fn along(point: &Point<'_>, direction: Parts, goal: f64) -> Self {
        let spans = point
            .valued
            .results()
            .enumerate()
            .map(|(part, y)| (part, 0..y.reals()));
        Self::within(point, direction, spans, goal)
    }

    /// The same for some `spans` of the outputs, each a part and its places.
    pub fn within(
        point: &Point<'_>,
        direction: Parts,
        spans: impl IntoIterator<Item = (usize, Range<usize>)>,
        goal: f64,
    ) -> Self {
        let split = |(part, span): (usize, Range<usize>)| {
            let width = span.len().div_ceil(MOST_ROWS).max(1);
            let row = move |start: usize| Row {
                part,
                places: start..span.end.min(start + width),
            };
            (span.start..span.end).step_by(width).map(row)
        };
        let rows: Vec<Row> = spans.into_iter().flat_map(split).collect();
        let (format, roundings) = (point.value_format, roundings(point, &rows));
        point.judged.view.session.trace(format_args!("tableau rows={} {format}", rows.len())); // TRACE
        let usual = levels(format, goal);
        let mut slopes = tableau(point, &direction, &rows, &roundings, usual);
        // A row that is far noisier than rounding may have a kink, a pole, a fast wave or the end of
        // its domain within the first step. It is taken again from the shortest step that is exact.
        let shortest = format.epsilon() * f64::from(4 << direction_bits(point.format));
        let is_poor = |it: &Estimate, rounding: f64| {
            it.error > format.epsilon().cbrt() * it.slope.abs() + 64.0 * rounding / usual.first_step
        };
        if shortest < usual.first_step / 2.0
            && slopes
                .iter()
                .zip(&roundings)
                .any(|(it, &rounding)| is_poor(it, rounding))
        {
            let again = tableau(
                point,
                &direction,
                &rows,
                &roundings,
                Levels {
                    first_step: shortest,
                    ..usual
                },
            );
            for ((old, new), &rounding) in slopes.iter_mut().zip(again).zip(&roundings) {
                let contradicts =
                    new.moves && (new.slope - old.slope).abs() > MARGIN * (new.error + old.error);
                if is_poor(old, rounding) && (contradicts || new.error < old.error / 2.0) {
                    *old = Estimate {
                        moves: new.moves || old.moves,
                        ..new
                    };
                }
            }
        }
        Self {
            direction,
            rows,
            slopes,
        }
    }

    pub fn projection<'p>(&'p self, mode: Mode, weights: &'p Parts) -> Projection<'p> {
        Projection::new(mode, &self.direction, weights)
    }

    /// The output that a row belongs to, and its places there.
    pub fn span(&self, row: usize) -> (usize, Range<usize>) {
        (self.rows[row].part, self.rows[row].places.clone())
    }

    /// The usual bar in each output, among the rows that move if there are any.
    fn usual_errors(&self) -> Vec<f64> {
        let mut errors =
            vec![[Vec::new(), Vec::new()]; self.rows.last().map_or(0, |row| row.part + 1)];
        for (row, slope) in self.rows.iter().zip(&self.slopes) {
            errors[row.part][usize::from(slope.moves)].push(slope.error);
        }
        errors
            .iter()
            .map(|[flat, moving]| typical(if moving.is_empty() { flat } else { moving }))
            .collect()
    }

    /// A weight for each row; 0 unless it is `chosen`. They are drawn after the differences.
    pub fn row_weights(
        &self,
        point: &Point<'_>,
        weighting: Weighting,
        chosen: impl Fn(usize) -> bool,
        rng: &mut Rng,
    ) -> Vec<f64> {
        /// A bar counts as wide at this many times the usual one.
        const WIDE: f64 = 4.0;
        let usual = self.usual_errors();
        let moving = (0..self.rows.len()).filter(|&row| chosen(row) && self.slopes[row].moves);
        let finest = moving
            .map(|row| usual[self.rows[row].part])
            .filter(|&it| it > 0.0)
            .fold(f64::INFINITY, f64::min);
        // Cotangents of very unlike sizes would lose digits of their own.
        let least = if point.format.is_half() {
            1.0 / 16.0
        } else {
            1e-6
        };
        let weight = |(number, (row, it)): (usize, (&Row, &Estimate))| {
            let usual = usual[row.part];
            let damping = (finest / usual).max(least).min(1.0) * (WIDE * usual / it.error).min(1.0);
            point.format.round(match weighting {
                _ if !chosen(number) || it.error.is_infinite() => 0.0,
                Weighting::Plain => rng.signed(),
                _ if damping < least * least => 0.0,
                Weighting::Damped => rng.signed() * damping,
                // The sign of noise would add the noise up.
                Weighting::Aligned if it.slope.abs() <= MARGIN * it.error => 0.0,
                Weighting::Aligned => (rng.signed() * damping).copysign(it.slope),
            })
        };
        self.rows
            .iter()
            .zip(&self.slopes)
            .enumerate()
            .map(weight)
            .collect()
    }

    /// The weights of the outputs' elements, from those of the rows.
    pub fn weights(&self, point: &Point<'_>, row_weights: &[f64]) -> Parts {
        let center: Vec<_> = point.valued.results().map(Array::values).collect();
        let mut weights = vec![Vec::new(); center.len()];
        for (row, &weight) in self
            .rows
            .iter()
            .zip(row_weights)
            .filter(|(_, it)| **it != 0.0)
        {
            weights[row.part].resize(center[row.part].len(), 0.0);
            for (at, sign) in row.signs(&center[row.part]) {
                weights[row.part][at] = sign * weight;
            }
        }
        weights
    }

    /// The weighted slopes.
    pub fn terms(&self, row_weights: &[f64]) -> Sum {
        self.weighted(row_weights, |it| it.slope)
    }

    fn weighted(&self, row_weights: &[f64], of: fn(&Estimate) -> f64) -> Sum {
        let pairs = row_weights
            .iter()
            .zip(&self.slopes)
            .filter(|(weight, _)| **weight != 0.0);
        pairs.map(|(weight, it)| weight * of(it)).collect()
    }

    /// The derivative `got` beside the weighted slopes, and its gap in units of what is above suspicion.
    /// That is relative to the largest term, so that one wrong entry among many stands out.
    pub fn residual(
        &self,
        point: &Point<'_>,
        mode: Mode,
        row_weights: &[f64],
        got: &[Array],
    ) -> (Residual, f64) {
        let weights = self.weights(point, mode.pick(&[], row_weights));
        let projection = self.projection(mode, &weights);
        let analytic = dot(projection.other(), got);
        let expected = self.terms(row_weights).total;
        let error = MARGIN * self.weighted(row_weights, |it| it.error).norm();
        let (relative, size) = (
            point.relative_tolerance(),
            analytic.norm().max(expected.abs()),
        );
        let underflow = point.underflow(projection);
        let residual = Residual {
            analytic,
            expected,
            error,
            rounding: relative * size + underflow,
..Residual::default()
        };
        let sharp = (relative * analytic.largest + 4.0 * point.demanded.epsilon() * size)
            .min(relative * size);
        (
            residual,
            residual.gap() / (error + sharp + underflow).max(f64::MIN_POSITIVE),
        )
    }

    /// In forward mode every row can be compared: the one that is furthest out, if it is suspect.
    pub fn worst_row(
        &self,
        point: &Point<'_>,
        tangents: &[Array],
        row_weights: &[f64],
    ) -> Option<usize> {
        let center: Vec<_> = point.valued.results().map(Array::values).collect();
        let tangents: Vec<_> = tangents.iter().map(Array::values).collect();
        let (usual, relative) = (self.usual_errors(), point.relative_tolerance());
        let excess = |(number, (row, it)): (usize, (&Row, &Estimate))| {
            let got: Sum = row
                .signs(&center[row.part])
                .map(|(at, sign)| sign * tangents[row.part][at])
                .collect();
            let allowed =
                MARGIN * it.error.max(usual[row.part]) + relative * got.norm().max(it.slope.abs());
            (
                (got.total - it.slope).abs() / (allowed + point.format.min_positive()),
                number,
            )
        };
        let excesses = self.rows.iter().zip(&self.slopes).enumerate().map(excess);
        let suspects = excesses
            .filter(|&(excess, row)| excess > 1.0 && excess.is_finite() && row_weights[row] != 0.0);
        suspects
            .max_by(|a, b| a.0.total_cmp(&b.0))
            .map(|(_, number)| number)
    }
}
