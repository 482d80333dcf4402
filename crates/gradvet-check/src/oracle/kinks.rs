//! Tells smooth points from kinks and jumps.

use super::direction::{Scaling, random_direction};
use super::line::Line;
use super::point::{Parts, Point, support};
use super::slope::Slope;
use super::tolerance;
use crate::model::{Mode, Rng};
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
    match kink == 0.0 && slope.first.kink == 0.0 && settles() {
        true => (Smoothness::Smooth, Some(slope)),
        false => (Smoothness::Kink, Some(slope)),
    }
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
        .fold(Smoothness::Smooth, Ord::max)
}

/// Whether some elements are round numbers or equal, which is where kinks are.
pub(crate) fn has_special_values(point: &Point<'_>) -> bool {
    let values = sorted_sizes(point);
    values.iter().copied().any(is_quarters) || values.windows(2).any(|it| it[0] == it[1])
}

/// The same, but for what the format explains. All of bf16's numbers are round from 32 on, and among
/// a few dozen of any size some are round or equal by chance. Those are no evidence of a kink.
pub(crate) fn suggests_kink(point: &Point<'_>) -> bool {
    let values = sorted_sizes(point);
    let is_round = |x: f64| is_quarters(x) && !is_quarters(point.format.ulp(x));
    let special = values
        .chunk_by(|a, b| a == b)
        .filter(|it| it.len() > 1 || is_round(it[0]));
    let by_chance = usize::from(point.format.is_half()) * values.len() / 4;
    values.first() == Some(&0.0) || special.map(<[f64]>::len).sum::<usize>() > by_chance
}

/// Whether one of the elements that move along `direction` is such a value.
pub(super) fn moves_special_value(point: &Point<'_>, direction: &Parts) -> bool {
    const LOOKED_AT: usize = 64;
    let values: Vec<_> = point.judged.moving().map(|it| it.array.values()).collect();
    let is_tied = |x: f64| {
        let all = values.iter().flat_map(|it| it.iter());
        all.filter(|it| it.abs() == x.abs()).nth(1).is_some()
    };
    let mut moving = support(direction).map(|(part, at)| values[part][at]);
    let is_special = |x: f64| is_quarters(x) || is_tied(x);
    moving.by_ref().take(LOOKED_AT).any(is_special)
        || (moving.next().is_some() && has_special_values(point))
}

fn is_quarters(x: f64) -> bool {
    (x * 4.0).fract() == 0.0
}

fn sorted_sizes(point: &Point<'_>) -> Vec<f64> {
    const LOOKED_AT: usize = 4096;
    let mut values = Vec::new();
    for input in point.judged.moving() {
        values.extend(input.array.values().iter().take(LOOKED_AT).map(|x| x.abs()));
    }
    values.sort_by(f64::total_cmp);
    values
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
    let at = |step| point.derivative_at(mode, &point.moved(&origin, across, step), seed);
    let sides = [at(0.0).ok()?, at(step).ok()?, at(-step).ok()?];
    let mut worst = (OUTSIDE.max(point.relative_tolerance()), None);
    for part in 0..sides[0].len() {
        let values = sides.each_ref().map(|it| it[part].values());
        let size = typical(&values[0]) * point.relative_tolerance().sqrt();
        for at in 0..values[0].len() {
            let [here, above, below] = values.each_ref().map(|it| it[at]);
            let outside = (here - above.max(below)).max(above.min(below) - here);
            let share = outside / (here.abs() + above.abs() + below.abs() + size);
            if share > worst.0 {
                worst = (share, Some((part, at)));
            }
        }
    }
    worst.1
}
