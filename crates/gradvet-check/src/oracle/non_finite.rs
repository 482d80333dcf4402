//! A NaN or infinite derivative: a failure where the whole function is smooth, even if a part of
//! it has a kink there, and no fault at a kink, a jump or a pole of the whole.

use super::direction::{Scaling, axis_direction, direction};
use super::kinks::{Smoothness, smoothness, smoothness_along};
use super::line::Line;
use super::point::{Parts, Point, Projection, restricted, support};
use super::residual::Refutation;
use super::tolerance;
use crate::model::{Array, Mode, Rng};
use crate::numerics::largest;
use crate::numerics::window::Window;

/// How many of the entries that are not finite are looked into.
const ENTRIES: usize = 3;

/// Random weights on the outputs that `direction` moves. Others would only add their rounding.
fn weights_reached(point: &Point<'_>, direction: &Parts, rng: &mut Rng) -> Parts {
    let far = point.values(&point.moved(&point.origin(), direction, 0.125));
    let of_output = |(part, near): (usize, &Array)| {
        let (near, far) = (near.values(), far.as_ref().map(|far| far[part].values()));
        let moves = |at: usize| far.as_ref().is_none_or(|far| far[at] != near[at]);
        (0..near.len())
            .map(|at| f64::from(moves(at)) * rng.signed())
            .collect()
    };
    point.valued.results().enumerate().map(of_output).collect()
}

/// Refutes a projection that is not finite, if the function is smooth and its slope is well within
/// the dtype's range.
pub(crate) fn refute_projection(
    point: &Point<'_>,
    projection: Projection<'_>,
    rng: &mut Rng,
) -> Option<Refutation> {
    let got = point.analytic_at(projection, &point.origin())?.total;
    if got.is_finite() || point.judged.non_finite_share() > 0.0 {
        return None;
    }
    let line = Line::new(point, projection.direction, projection.weights);
    let (Smoothness::Smooth, Some(slope)) = smoothness_along(&line, rng) else {
        return None;
    };
    // Beside a removable singularity, a formula may cancel to exactly 0.
    let far = line.far_slope();
    let precision = |it: &Window| point.relative_tolerance() * it.slope.abs();
    let misses = |it: &Window| (it.rise == 0.0).then_some(far);
    let window = slope
        .over_staircase(&line, &precision, &misses, rng)
        .unwrap_or(slope)
        .best;
    let entry = (window.slope.abs() + window.error) / largest(projection.other().iter().flatten());
    if entry >= tolerance::near_overflow(point.format).min(tolerance::near_overflow(point.demanded))
    {
        return None;
    }
    // In reverse mode a kink in any output spoils the gradient, even under a zero cotangent.
    let reached = weights_reached(point, projection.direction, rng);
    let everywhere: Parts = point
        .valued
        .results()
        .map(|y| (0..y.reals()).map(|_| rng.signed()).collect())
        .collect();
    let smooth = smoothness_along(&Line::new(point, projection.direction, &reached), rng).0
        == Smoothness::Smooth
        && smoothness(
            point,
            projection.mode.pick(&everywhere, projection.weights),
            rng,
        ) == Smoothness::Smooth;
    smooth.then_some(Refutation {
        got,
        window,
        at_kink: false,
    })
}

/// One entry of `seed`, as 1. A NaN survives a zero seed, so it is the entry with the most slope.
fn steepest_entry(point: &Point<'_>, projection: Projection<'_>) -> Parts {
    let (seed, other) = (projection.seed(), projection.other());
    let rise = |places: &[(usize, usize)]| {
        let seed = restricted(seed, places.iter().copied());
        let (direction, weights) = projection.mode.pick((other, &seed), (&seed, other));
        let line = Line::new(point, direction, weights);
        line.rise(&line.at(0.125)).map_or(0.0, f64::abs)
    };
    let places: Vec<_> = support(seed).collect();
    let mut rest = &places[..];
    while rest.len() > 1 {
        let (first, second) = rest.split_at(rest.len() / 2);
        rest = if rise(second) > rise(first) {
            second
        } else {
            first
        };
    }
    let mut entry = restricted(seed, rest.iter().copied());
    rest.iter().for_each(|&(part, at)| entry[part][at] = 1.0);
    entry
}

/// Looks among the entries of `got` that are not finite for one at a smooth point. Gives the point
/// that shows it, with the direction and the weights.
pub(crate) fn refute_non_finite<'a>(
    point: &Point<'a>,
    mode: Mode,
    seed: &Parts,
    got: &[Array],
    rng: &mut Rng,
) -> Option<(Point<'a>, [Parts; 2], Refutation)> {
    /// Entries are drawn from the first this many of each array.
    const MOST_PLACES: usize = 4096;
    let mut places = Vec::new();
    for (part, array) in got.iter().enumerate() {
        let values = array.values();
        let bad = (0..values.len()).filter(|&at| !values[at].is_finite());
        places.extend(bad.take(MOST_PLACES).map(|at| (part, at)));
    }
    rng.shuffle(&mut places);
    // An entry for one of the function's own inputs says more than one for a cotangent.
    let first = (0..places.len()).min_by_key(|&at| places[at].0)?;
    places.swap(0, first);
    places.into_iter().take(ENTRIES).find_map(|(part, at)| {
        let other = match mode {
            Mode::Reverse => axis_direction(point, part, at),
            Mode::Forward => point.unit_weights(part, at),
        };
        // Other elements may sit on kinks of their own, so they are also moved off them.
        let others =
            |other_part, other, _| f64::from((other_part, other) != (part, at)) * rng.signed();
        let away = direction(point, Scaling::Relative, |_| true, others);
        let isolated =
            (mode == Mode::Reverse).then(|| point.at(&point.moved(&point.origin(), &away, 0.0625)));
        [Some(point.clone()), isolated.flatten()]
            .into_iter()
            .flatten()
            .find_map(|point| {
                let refuted = |seed: &Parts, rng: &mut Rng| {
                    let [direction, weights] = mode.pick([&other, seed], [seed, &other]);
                    let refutation = refute_projection(
                        &point,
                        Projection {
                            mode,
                            direction,
                            weights,
                        },
                        rng,
                    )?;
                    Some(([direction.clone(), weights.clone()], refutation))
                };
                let broad = refuted(seed, rng)?;
                let [direction, weights] = &broad.0;
                let entry = steepest_entry(
                    &point,
                    Projection {
                        mode,
                        direction,
                        weights,
                    },
                );
                let (halves, refutation) = refuted(&entry, rng).unwrap_or(broad);
                Some((point, halves, refutation))
            })
    })
}
