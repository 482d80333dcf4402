//! Kinks. A valid subgradient lies among the gradients at the smooth points all around, which is
//! Clarke's generalised gradient. That can be more than the two one-sided slopes: the median of
//! equal numbers has slope 0 on both sides along each, and yet any one may get the whole gradient.

use super::direction::{Scaling, parted, random_direction};
use super::line::Line;
use super::point::{Parts, Point, Projection};
use super::slope::Slope;
use super::tolerance;
use crate::model::{Array, Input, Mode, Rng};
use crate::numerics::typical;
use crate::numerics::window::Window;

/// How a function behaves at a point, from the best to the worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Smoothness {
    Smooth,
    Kink,
    Jump,
}

/// How the function behaves along `line`, and its slope there.
pub(super) fn smoothness_along(line: &Line<'_, '_>, rng: &mut Rng) -> (Smoothness, Option<Slope>) {
    let format = line.point.value_format;
    let precision = |window: &Window| format.epsilon().sqrt() * window.slope.abs();
    let Some(slope) = Slope::of(line, &precision, rng) else {
        return (Smoothness::Jump, None);
    };
    // A slope that never settles, as that of x·ln|x| at 0, has residuals beyond rounding.
    let Window { kink, error, .. } = slope.best;
    let settles = || {
        !slope.best.is_rough()
            || error <= tolerance::repeatable_noise(format) * line.far_slope().unwrap_or(0.0)
    };
    let smooth = kink == 0.0 && slope.first.kink == 0.0 && settles();
    (
        if smooth {
            Smoothness::Smooth
        } else {
            Smoothness::Kink
        },
        Some(slope),
    )
}

/// How the weighted outputs behave along random directions in all inputs.
pub(super) fn smoothness(point: &Point<'_>, weights: &Parts, rng: &mut Rng) -> Smoothness {
    const DIRECTIONS: usize = 3;
    let along = |_| {
        let direction = random_direction(point, Scaling::Relative, |_| true, rng);
        smoothness_along(&Line::new(point, &direction, weights), rng).0
    };
    (0..DIRECTIONS)
        .map(along)
        .max()
        .unwrap_or(Smoothness::Smooth)
}

/// The analytic projection a few ulps from the point, off its ties. Zeros move by `zeros` times as
/// much as a typical element.
pub(super) fn analytic_nearby(
    point: &Point<'_>,
    of: Projection<'_>,
    zeros: f64,
    rng: &mut Rng,
) -> impl Iterator<Item = f64> {
    let share = point.format.epsilon() * if point.format.is_half() { 1.5 } else { 8.0 };
    let sample = move || point.analytic_at(of, &parted(point, share, zeros, rng));
    std::iter::repeat_with(sample).map(|it| it.map_or(f64::NAN, |it| it.total))
}

/// Whether the analytic projection stays within `least` of `got` all around the point. A function
/// may turn very close to zero, as a norm does at its epsilon, so zeros are also moved far less.
pub(super) fn is_steady(point: &Point<'_>, of: Projection<'_>, got: f64, least: f64, rng: &mut Rng) -> bool {
    const SAMPLES: usize = 12;
    [1.0, point.format.epsilon().powi(2)].into_iter().any(|zeros| {
        let mut nearby = analytic_nearby(point, of, zeros, rng).take(SAMPLES);
        nearby.all(|it| (it - got).abs() <= least)
    })
}

/// Whether the analytic projection still changes by `least` on the last stretch towards the point's
/// zeros. Only half precision needs to ask, as its values hide that.
pub(super) fn has_no_limit(point: &Point<'_>, of: Projection<'_>, least: f64, rng: &Rng) -> bool {
    let at = |zeros| analytic_nearby(point, of, zeros, &mut rng.clone()).next().unwrap_or(0.0);
    point.format.is_half() && (at(1.0) - at(point.format.epsilon())).abs() > least
}

/// Whether the analytic projection changes by more than `least` within a few ulps, also at points
/// well away from this one's ties and kinks.
pub(super) fn scatters(point: &Point<'_>, of: Projection<'_>, least: f64, rng: &mut Rng) -> bool {
    const PLACES: usize = 6;
    const SAMPLES: usize = 8;
    (0..PLACES).all(|_| {
        let there = point.at(&parted(point, 2.0 * point.format.epsilon().sqrt(), 1.0, rng));
        there.is_some_and(|there| {
            let mut nearby = analytic_nearby(&there, of, 1.0, rng).take(SAMPLES);
            let first = nearby.next().unwrap_or(f64::NAN);
            nearby.any(|it| (it - first).abs() > least)
        })
    })
}

/// Whether the analytic projection is straight within `width`: on opposite sides of the origin,
/// it averages to within `least` of `got`.
pub(super) fn is_straight(line: &Line<'_, '_>, of: Projection<'_>, width: f64, got: f64, least: f64) -> bool {
    const POSITIONS: [f64; 6] = [0.89, 0.71, 0.56, 0.41, 0.23, 0.11];
    let sample = |t: f64| line.point.analytic_at(of, &line.at(t * width)).map_or(f64::NAN, |it| it.total);
    POSITIONS.into_iter().all(|t| ((sample(t) + sample(-t)) / 2.0 - got).abs() <= least)
}

/// Whether `got`, which lies outside the one-sided slopes of `window`, may be a subgradient at a
/// kink. `nearby` are the analytic projections around it.
pub(super) fn may_be_subgradient(
    line: &Line<'_, '_>,
    of: Projection<'_>,
    got: f64,
    window: &Window,
    mut nearby: Vec<f64>,
    rng: &mut Rng,
) -> bool {
    /// How many smooth points a search starts from, and how often it halves the line through each.
    const STARTS: usize = 6;
    const HALVINGS: usize = 12;
    let (point, gap) = (line.point, got - window.slope);
    let (side, close) = (gap.signum(), (gap.abs() - window.kink) / 8.0);
    let reaches = |other: f64| side * (got - other) <= close;
    let spread = point.format.epsilon().cbrt();
    // Among many ties few points reach it. The half that climbs more holds the steepest piece.
    let mut search = || {
        let start = parted(point, spread, 1.0, rng);
        let at = |step| point.moved(&start, line.direction, step);
        let sample = |step| Some((step, side * line.rise(&at(step))?));
        let end = 8.0 * spread * line.unit;
        let (mut low, mut high) = (sample(-end)?, sample(end)?);
        for _ in 0..HALVINGS {
            let middle = sample((low.0 + high.0) / 2.0)?;
            if reaches(point.analytic_at(of, &at(middle.0))?.total) {
                return Some(());
            }
            let is_lower = middle.1 - low.1 > high.1 - middle.1;
            *(if is_lower { &mut high } else { &mut low }) = middle;
        }
        None
    };
    let is_reached = nearby.iter().copied().any(reaches);
    // Where several kinks meet, the chain rule may combine their valid choices into a gradient that
    // no smooth point has.
    nearby.sort_by(f64::total_cmp);
    nearby.dedup_by(|high, low| *high - *low <= close);
    is_reached || nearby.len() > 2 || (0..STARTS).any(|_| search().is_some())
}

/// Whether some elements are round numbers or equal, which is where kinks are.
pub(crate) fn has_special_values(point: &Point<'_>) -> bool {
    const LOOKED_AT: usize = 4096;
    let first = |input: &Input| {
        input
            .array
            .values()
            .iter()
            .take(LOOKED_AT)
            .map(|x| x.abs())
            .collect::<Vec<_>>()
    };
    let mut values: Vec<f64> = point.judged.moving().flat_map(first).collect();
    values.sort_by(f64::total_cmp);
    values.iter().any(|x| (x * 4.0).fract() == 0.0)
        || values.windows(2).any(|pair| pair[0] == pair[1])
}

/// At a kink the tableau's bars are too wide to show a wrong subgradient. This gives the part and
/// the place of the derivative's entry that lies furthest outside its values on either side.
pub(crate) fn outlying_entry(
    point: &Point<'_>,
    mode: Mode,
    across: &Parts,
    seed: &Parts,
) -> Option<(usize, usize)> {
    /// An entry is suspect if it lies outside by this share of the three values.
    const OUTSIDE: f64 = 0.02;
    let (origin, step) = (point.origin(), 4.0 * point.format.epsilon());
    let at = |step| {
        point
            .derivative_at(mode, &point.moved(&origin, across, step), seed)
            .ok()
    };
    let (here, above, below): (Vec<Array>, _, _) = (at(0.0)?, at(step)?, at(-step)?);
    let mut worst = (OUTSIDE.max(point.relative_tolerance()), None);
    for (part, here) in here.iter().enumerate() {
        let (here, above, below) = (here.values(), above[part].values(), below[part].values());
        let size = typical(&here) * point.relative_tolerance().sqrt();
        for (at, ((&here, &above), &below)) in
            here.iter().zip(above.iter()).zip(below.iter()).enumerate()
        {
            let outside = (here - above.max(below)).max(above.min(below) - here);
            let share = outside / (here.abs() + above.abs() + below.abs() + size);
            if share > worst.0 {
                worst = (share, Some((part, at)));
            }
        }
    }
    worst.1
}
