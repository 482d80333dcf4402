//! A NaN or infinite derivative: a failure where the whole function is smooth, even if a part of
//! it has a kink there, and no fault at a kink, a jump or a pole of the whole.

use super::direction::{Scaling, axis_direction, random_direction};
use super::kinks::{Smoothness, smoothness, smoothness_along};
use super::line::Line;
use super::point::{Parts, Point, Projection, at_most_one, dot};
use super::residual::{Refutation, Unresolved};
use super::tolerance::near_overflow;
use crate::model::{Array, Mode, Rng};
use crate::numerics::largest;

/// Refutes a projection that is not finite, if the function is smooth. Near the end of the dtype's
/// range, nothing can be said.
pub(crate) fn refute_projection(
    point: &Point<'_>,
    of: Projection<'_>,
    rng: &mut Rng,
) -> Option<Result<Refutation, Unresolved>> {
    let got = point.derivative(of.mode, of.seed()).ok()?;
    let (got, line) = (dot(of.other(), &got).total, Line::of(point, of));
    if got.is_finite() || point.judged.non_finite_share() > 0.0 {
        return None;
    }
    let (Smoothness::Smooth, Some(slope)) = smoothness_along(&line, rng) else {
        return None;
    };
    let mut window = slope.best;
    if window.rise == 0.0 {
        // Beside a removable singularity, a formula may cancel to exactly 0.
        let wider = [4096.0, 256.0, 16.0].map(|it| line.window(line.reach / it, 0.0, 0.0, rng));
        let best = wider
            .into_iter()
            .flatten()
            .min_by(|a, b| a.radius().total_cmp(&b.radius()));
        window = best.unwrap_or(window);
    }
    // In reverse mode a kink or an overflow in any output spoils the gradient, even under a zero cotangent.
    let everywhere = point.random_weights(rng);
    let weights = of.mode.pick(&everywhere, of.weights);
    let of_all = || smoothness_along(&Line::new(point, of.direction, weights), rng).1;
    let of_all = (of.mode == Mode::Reverse).then(of_all).flatten();
    let windows = [window].into_iter().chain(of_all.map(|it| it.best));
    let steepest = windows
        .map(|it| it.slope.abs() + it.error)
        .fold(0.0, f64::max);
    let entry = steepest / largest(of.other().iter().flatten());
    if entry >= near_overflow(point.format).min(near_overflow(point.demanded)) {
        return Some(Err(Unresolved::Overflow));
    }
    let shape = smoothness(point, weights, rng);
    (shape == Smoothness::Smooth).then_some(Ok(Refutation::new(got, window, false)))
}

/// Looks among a few entries of `got` that are not finite for one at a smooth point. Gives the
/// point that shows it, with the direction and the weights.
pub(crate) fn refute_non_finite<'a>(
    point: &Point<'a>,
    mode: Mode,
    seed: &Parts,
    got: &[Array],
    rng: &mut Rng,
) -> Option<(Point<'a>, [Parts; 2], Result<Refutation, Unresolved>)> {
    const ENTRIES: usize = 3;
    const DRAWN_FROM: usize = 4096;
    // An entry for one of the function's own inputs says more than one for a cotangent.
    let part = got.iter().position(|it| !it.is_finite())?;
    let values = got[part].values();
    let places = (0..values.len()).filter(|&at| !values[at].is_finite());
    let mut places: Vec<usize> = places.take(DRAWN_FROM).collect();
    rng.shuffle(&mut places);
    places.into_iter().take(ENTRIES).find_map(|at| {
        let mut points = vec![point.clone()];
        let [direction, mut weights] = match mode {
            Mode::Reverse => [axis_direction(point, part, at), seed.clone()],
            Mode::Forward => [at_most_one(seed.clone()), point.unit_weights(part, at)],
        };
        if mode == Mode::Reverse {
            // Outputs that do not move would only add their rounding, and hide a kink in it.
            let far = point.values(&point.moved(&point.origin(), &direction, 0.125));
            for (part, (far, near)) in far.iter().flatten().zip(point.valued.results()).enumerate()
            {
                let (far, near) = (far.values(), near.values());
                for (at, weight) in weights[part].iter_mut().enumerate() {
                    *weight *= f64::from(far[at] != near[at]);
                }
            }
            // Other elements may sit on kinks of their own, so they are also moved off them.
            let mut away = random_direction(point, Scaling::Relative, |_| true, rng);
            away[part][at] = 0.0;
            points.extend(point.at(&point.moved(&point.origin(), &away, 0.0625)));
        }
        let projection = Projection::new(mode, &direction, &weights);
        let refuted = |it: Point<'a>| Some((refute_projection(&it, projection, rng)?, it));
        let (refutation, point) = points.into_iter().find_map(refuted)?;
        Some((point, [direction, weights], refutation))
    })
}
