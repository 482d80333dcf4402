//! The slopes of all outputs along one direction, and their cheap comparison with a derivative.

use super::direction::direction_bits;
use super::point::{Parts, Point, Projection, dot};
use super::residual::Residual;
use super::tolerance::{self, repeatable_noise};
use crate::model::{Array, DType, Mode, Rng, mix};
use crate::numerics::richardson::{self, Estimate, Levels};
use crate::numerics::{Sum, jumps, typical};
use std::collections::BTreeMap;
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
        let sign = move |at| 1.0 - 2.0 * f64::from(!alone && mix(at as u64) & 1 == 1);
        let finite = self.places.clone().filter(|&at| center[at].is_finite());
        finite.map(move |at| (at, sign(at)))
    }

    /// The size of the outputs at `point`, which are its `center`, or of their terms if that is more.
    fn height(&self, point: &Point<'_>, center: &[f64]) -> f64 {
        let own = self.sum(center, |at| center[at]).norm();
        point.terms.get(self.part).map_or(own, |it| it.max(own))
    }

    fn sum(&self, center: &[f64], of: impl Fn(usize) -> f64) -> Sum {
        self.signs(center).map(|(at, sign)| sign * of(at)).collect()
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

/// A row for each real number of the outputs, or for each run of them in a large one.
fn all_rows(point: &Point<'_>) -> Vec<Row> {
    let split = |(part, output): (usize, &Array)| {
        let (count, width) = (output.reals(), output.reals().div_ceil(MOST_ROWS).max(1));
        let starts = (0..count).step_by(width);
        starts.map(move |at| Row {
            part,
            places: at..count.min(at + width),
        })
    };
    point.valued.results().enumerate().flat_map(split).collect()
}

/// The least noise of each row, which is one rounding of its outputs or of their terms, and the
/// rows' changes at a step along `direction`.
fn sampler<'s>(
    point: &'s Point<'_>,
    direction: &'s Parts,
    rows: &'s [Row],
) -> (Vec<f64>, impl Fn(f64) -> Option<Vec<f64>> + 's) {
    let (format, center, origin) = (point.value_format, point.center(), point.origin());
    let height = |row: &Row| row.height(point, &center[row.part]);
    let rounding = |row| 0.5 * format.epsilon() * height(row) + tolerance::underflow(format);
    let roundings = rows.iter().map(rounding).collect();
    let rises = move |step| {
        let outputs = point.values(&point.moved(&origin, direction, step))?;
        let outputs: Vec<_> = outputs.iter().map(Array::values).collect();
        let rise = |row: &Row| {
            let (values, center) = (&outputs[row.part], &center[row.part]);
            let terms = row.signs(center);
            terms.map(|(at, s)| s * (values[at] - center[at])).sum()
        };
        Some(rows.iter().map(rise).collect())
    };
    (roundings, rises)
}

/// The rows' slopes from the whole tableau.
fn slopes(point: &Point<'_>, direction: &Parts, rows: &[Row], goal: f64) -> Vec<Estimate> {
    let ((roundings, rises), format) = (sampler(point, direction, rows), point.value_format);
    let mut levels = levels(format, goal);
    let mut slopes = richardson::slopes(&rises, &roundings, levels);
    // A row that is far noisier than rounding may have a kink, a pole, a fast wave or the end of
    // its domain within the first step. It is taken again from the shortest step that is exact.
    let usual = levels.first_step;
    levels.first_step = format.epsilon() * f64::from(4 << direction_bits(point.format));
    let bar = |row: usize| repeatable_noise(format) * slopes[row].slope.abs();
    let is_poor = |&row: &usize| slopes[row].error > bar(row) + 64.0 * roundings[row] / usual;
    let poor: Vec<usize> = (0..rows.len()).filter(is_poor).collect();
    if levels.first_step < usual / 2.0 && !poor.is_empty() {
        let again = richardson::slopes(&rises, &roundings, levels);
        let gap = |row: usize| (again[row].slope - slopes[row].slope).abs();
        let differs = |row: usize| gap(row) > MARGIN * (again[row].error + slopes[row].error);
        let is_cast = |row: usize| {
            let sample = |step| Some(rises(step)?[row]);
            let height = rows[row].height(point, &point.center()[rows[row].part]);
            passes_through_f32(&sample, again[row].slope, height)
        };
        let differing = poor.iter().copied().filter(|&row| differs(row));
        let widest = differing.max_by(|&a, &b| gap(a).total_cmp(&gap(b)));
        let has_cast = format == DType::F64 && widest.is_some_and(is_cast);
        let is_better = |&row: &usize| match differs(row) {
            true if has_cast => false,
            true if again[row].moves => true,
            _ => again[row].error < slopes[row].error / 2.0,
        };
        for row in Vec::from_iter(poor.into_iter().filter(is_better)) {
            let moves = slopes[row].moves || again[row].moves;
            slopes[row] = Estimate {
                moves,
                ..again[row]
            };
        }
    }
    slopes
}

/// Whether a row in f64, which has this `height`, has the jumps of a cast to f32. The shortest
/// steps fit between those, and give a `slope` that lacks what the cast carries.
fn passes_through_f32(sample: &impl Fn(f64) -> Option<f64>, slope: f64, height: f64) -> bool {
    let length = tolerance::ROUNDING_STEP * DType::F32.epsilon();
    let jump = jumps::dense(sample, slope, length, 8.0 * DType::F64.epsilon() * height);
    jump.is_some_and(|it| it <= tolerance::cast_jump(height.max(1.0)))
}

impl Differences {
    /// The slopes of every output, to a relative error of `goal` where that can be had.
    pub fn along(point: &Point<'_>, direction: Parts, goal: f64) -> Self {
        Self::of_rows(point, direction, all_rows(point), goal)
    }

    /// The same with a row for each of some `spans` of the outputs, which is a part and its places.
    pub fn within(
        point: &Point<'_>,
        direction: Parts,
        spans: impl IntoIterator<Item = (usize, Range<usize>)>,
        goal: f64,
    ) -> Self {
        let rows = spans.into_iter().map(|(part, places)| Row { part, places });
        Self::of_rows(point, direction, rows.collect(), goal)
    }

    fn of_rows(point: &Point<'_>, direction: Parts, rows: Vec<Row>, goal: f64) -> Self {
        let slopes = slopes(point, &direction, &rows, goal);
        Self {
            direction,
            rows,
            slopes,
        }
    }

    /// The [first slopes](richardson::first_slopes) of every output. Only f64 has digits for them.
    pub fn at_first_step(point: &Point<'_>, direction: Parts, goal: f64) -> Option<Self> {
        let rows = (point.format == DType::F64).then(|| all_rows(point))?;
        let (roundings, rises) = sampler(point, &direction, &rows);
        let slopes = richardson::first_slopes(rises, &roundings, levels(point.value_format, goal))?;
        Some(Self {
            direction,
            rows,
            slopes,
        })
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
        let count = self.rows.iter().map(|row| row.part + 1).max();
        let mut errors = vec![[Vec::new(), Vec::new()]; count.unwrap_or(0)];
        for (row, slope) in self.rows.iter().zip(&self.slopes) {
            errors[row.part][usize::from(slope.moves)].push(slope.error);
        }
        let usual = |it: &[Vec<f64>; 2]| typical(&it[usize::from(!it[1].is_empty())]);
        errors.iter().map(usual).collect()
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
        let bars = moving.map(|row| usual[self.rows[row].part]);
        let finest = bars.filter(|&it| it > 0.0).fold(f64::INFINITY, f64::min);
        // Cotangents of very unlike sizes would lose digits of their own.
        let least = [1e-6, 1.0 / 16.0][usize::from(point.format.is_half())];
        let weight = |row: usize| {
            let (usual, it) = (usual[self.rows[row].part], self.slopes[row]);
            let damping = (finest / usual).max(least).min(1.0) * (WIDE * usual / it.error).min(1.0);
            point.format.round(match weighting {
                _ if !chosen(row) || it.error.is_infinite() => 0.0,
                Weighting::Plain => rng.signed(),
                _ if damping < least * least => 0.0,
                Weighting::Damped => rng.signed() * damping,
                // The sign of noise would add the noise up.
                Weighting::Aligned if it.slope.abs() <= MARGIN * it.error => 0.0,
                Weighting::Aligned => (rng.signed() * damping).copysign(it.slope),
            })
        };
        (0..self.rows.len()).map(weight).collect()
    }

    /// The weights of the outputs' elements, from those of the rows.
    pub fn weights(&self, point: &Point<'_>, row_weights: &[f64]) -> Parts {
        let center = point.center();
        let mut weights = vec![Vec::new(); center.len()];
        for (row, weight) in self.rows.iter().zip(row_weights).filter(|it| *it.1 != 0.0) {
            weights[row.part].resize(center[row.part].len(), 0.0);
            for (at, sign) in row.signs(&center[row.part]) {
                weights[row.part][at] = sign * weight;
            }
        }
        weights
    }

    /// For each output, the weights of its rows that move.
    pub fn moving_rows(&self, row_weights: &[f64]) -> impl Iterator<Item = Vec<f64>> + use<> {
        let mut outputs = BTreeMap::new();
        for (row, &weight) in row_weights.iter().enumerate() {
            if weight != 0.0 && self.slopes[row].moves {
                let own = outputs.entry(self.rows[row].part);
                own.or_insert_with(|| vec![0.0; row_weights.len()])[row] = weight;
            }
        }
        outputs.into_values()
    }

    /// The weighted slopes.
    pub fn terms(&self, row_weights: &[f64]) -> Sum {
        self.weighted(row_weights, |it| it.slope)
    }

    fn weighted(&self, row_weights: &[f64], of: fn(&Estimate) -> f64) -> Sum {
        let pairs = row_weights.iter().zip(&self.slopes);
        let weighted = pairs.filter(|(weight, _)| **weight != 0.0);
        weighted.map(|(weight, it)| weight * of(it)).collect()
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
        let (relative, underflow) = (point.relative_tolerance(), point.underflow(projection));
        let mut residual = Residual::new(analytic, expected, relative, underflow);
        residual.error = MARGIN * self.weighted(row_weights, |it| it.error).norm();
        let sharp = relative * analytic.largest + 4.0 * point.demanded.epsilon() * residual.size();
        // A solver errs in every entry, and those errors add up as the rows' bars do.
        let meant = MARGIN * point.judged.view.session.rtol * residual.size();
        residual.rounding = residual.rounding.max(meant);
        let allowed = residual.error + residual.rounding.min(sharp + underflow).max(meant);
        (residual, residual.gap() / allowed.max(f64::MIN_POSITIVE))
    }

    /// The residual, and the weights of the rows that are suspect if any are. In forward mode every
    /// row can be compared, and the one that is furthest out comes first.
    pub fn screen(
        &self,
        point: &Point<'_>,
        mode: Mode,
        row_weights: &[f64],
        got: &[Array],
    ) -> (Residual, Option<Vec<f64>>) {
        let (residual, excess) = self.residual(point, mode, row_weights, got);
        let (center, usual, rows) = (point.center(), self.usual_errors(), 0..row_weights.len());
        let got: Vec<_> = got.iter().map(Array::values).collect();
        let (mut worst, mut suspect) = (1.0, None);
        for number in mode.pick(0..0, rows.clone()) {
            let (row, it) = (&self.rows[number], self.slopes[number]);
            let got = row.sum(&center[row.part], |at| got[row.part][at]);
            let rounding = point.relative_tolerance() * got.norm().max(it.slope.abs());
            let allowed = MARGIN * it.error.max(usual[row.part]) + rounding;
            let excess = (got.total - it.slope).abs() / (allowed + point.format.min_positive());
            if excess > worst && excess.is_finite() && row_weights[number] != 0.0 {
                (worst, suspect) = (excess, Some(number));
            }
        }
        let alone = suspect.map(|it| rows.map(|row| f64::from(row == it)).collect());
        let all = || (excess > 1.0).then(|| row_weights.to_vec());
        (residual, alone.or_else(all))
    }
}
