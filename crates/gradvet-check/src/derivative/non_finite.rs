//! A NaN or infinite derivative: a failure at a smooth point, and only a note at a kink.

use super::Scaling;
use super::confirm::Refutation;
use super::line::Line;
use super::site::{Mode, Parts, Projection, Site, restricted, support};
use super::subgradient::{has_kink, smooth_slope};
use super::window::{self, Noise, Window};
use crate::precision::{is_half, largest};
use crate::{Array, Rng};

/// How many of the entries that are not finite are looked into.
const ENTRIES: usize = 3;

pub(super) const NOTE: &str = "The derivative is not finite at a kink, a jump or a pole.";

/// The places of the numbers that are not finite.
pub(super) fn places(arrays: &[Array]) -> Vec<(usize, usize)> {
    let of_part = |(part, array): (usize, &Array)| {
        let values = array.values();
        (0..values.len())
            .filter(|&at| !values[at].is_finite())
            .map(|at| (part, at))
            .collect::<Vec<_>>()
    };
    arrays.iter().enumerate().flat_map(of_part).collect()
}

/// Next to a removable singularity, a formula may cancel to exactly 0. Its slope shows further out.
fn beyond_cancellation(
    site: &Site<'_>,
    projection: &Projection,
    near: Window,
    rng: &mut Rng,
) -> Window {
    let (line, format) = (Line::new(site, projection), site.valued.format());
    let width = format.epsilon().powf(0.2) * line.unit;
    let far = near
        .flat
        .then(|| window::measure(&line, Noise::of(format), width, rng));
    let clear = |far: &Window| far.radius() < 1e-3 * far.slope.abs();
    far.flatten().filter(clear).unwrap_or(near)
}

/// Whether there is a kink that, in half precision, the rounding of outputs which stay put hides.
fn has_faint_kink(site: &Site<'_>, projection: &Projection, rng: &mut Rng) -> bool {
    let moving = is_half(site.valued.format()).then(|| site.reached(&projection.direction, rng));
    (moving.flatten()).is_some_and(|moving| smooth_slope(site, &moving, rng).is_none())
}

/// Refutes a projection whose claim is not finite, if the function is smooth and its slope is
/// well within the dtype's range.
pub(super) fn refute(
    site: &Site<'_>,
    mode: Mode,
    projection: &Projection,
    rng: &mut Rng,
) -> Option<Refutation> {
    /// A sum of terms may overflow on its way to a result this much below the largest number.
    const HEADROOM: f64 = 16.0;
    let got = site.claim(mode, &site.point(), projection)?.total;
    if got.is_finite() || site.judged.non_finite_share() > 0.0 {
        return None;
    }
    let window = smooth_slope(site, projection, rng)?;
    let window = beyond_cancellation(site, projection, window, rng);
    let size = (window.slope.abs() + window.error)
        / largest(projection.seed_and_other(mode).1.iter().flatten());
    let fits = size
        < site
            .judged
            .format()
            .max_value()
            .min(site.demanded.max_value())
            / HEADROOM;
    // In reverse mode a kink in any output spoils the gradient, even under a zero cotangent.
    let everywhere = |output: &Array| (0..output.reals()).map(|_| rng.signed()).collect();
    let spoiling = match mode {
        Mode::Reverse => Projection {
            weights: site.center().map(everywhere).collect(),
            ..projection.clone()
        },
        Mode::Forward => projection.clone(),
    };
    let smooth = |rng: &mut Rng| {
        !has_kink(site, &spoiling, rng) && !has_faint_kink(site, projection, &mut rng.clone())
    };
    (fits && smooth(rng)).then_some(Refutation {
        got,
        window,
        at_kink: false,
    })
}

/// `seed`, cut down to as little as still makes the claim not finite, and to ones if that does.
fn narrowed(site: &Site<'_>, mode: Mode, projection: &Projection) -> Projection {
    let with_seed = |seed: Parts| match mode {
        Mode::Reverse => Projection {
            weights: seed,
            ..projection.clone()
        },
        Mode::Forward => Projection {
            direction: seed,
            ..projection.clone()
        },
    };
    let spoiled = |candidate: &Projection| {
        site.claim(mode, &site.point(), candidate)
            .is_some_and(|claim| !claim.total.is_finite())
    };
    // A NaN survives a zero seed, so the seed's entry is chosen by its slope and not by bisection.
    let (seed, _) = projection.seed_and_other(mode);
    let mut places = support(seed);
    let rise = |places: &[(usize, usize)]| {
        let candidate = with_seed(restricted(seed, places));
        let line = Line::new(site, &candidate);
        line.rise(&line.point(0.125)).map_or(0.0, f64::abs)
    };
    while places.len() > 1 {
        let (first, second) = places.split_at(places.len() / 2);
        places = if rise(second) > rise(first) {
            second
        } else {
            first
        }
        .to_vec();
    }
    let mut one = restricted(seed, &places);
    one.iter_mut()
        .flatten()
        .filter(|value| **value != 0.0)
        .for_each(|value| *value = 1.0);
    Some(with_seed(one))
        .filter(spoiled)
        .unwrap_or_else(|| projection.clone())
}

/// Looks among the entries of `got` that are not finite for one at a smooth point.
pub(super) fn pursue<'a>(
    site: &Site<'a>,
    mode: Mode,
    seed: &Parts,
    got: &[Array],
    rng: &mut Rng,
) -> Option<(Site<'a>, Projection, Refutation)> {
    let mut places = places(got);
    rng.shuffle(&mut places);
    // An entry for one of the function's own inputs says more than one for a cotangent.
    let first = (0..places.len()).min_by_key(|&at| places[at].0)?;
    places.swap(0, first);
    places.into_iter().take(ENTRIES).find_map(|(part, at)| {
        let projection = match mode {
            Mode::Reverse => Projection {
                direction: site.axis_direction(part, at),
                weights: seed.clone(),
            },
            Mode::Forward => Projection {
                direction: seed.clone(),
                weights: site.unit_weights(part, at),
            },
        };
        // Other elements may sit on kinks of their own, so they are also moved off them.
        let others = |other_part, other, _| {
            if (other_part, other) == (part, at) {
                0.0
            } else {
                rng.signed()
            }
        };
        let away = site.direction(Scaling::Relative, |_| true, others);
        let isolated =
            (mode == Mode::Reverse).then(|| site.at(&site.moved(&site.point(), &away, 0.0625)));
        [Some(site.clone()), isolated.flatten()]
            .into_iter()
            .flatten()
            .find_map(|site| {
                let broad = refute(&site, mode, &projection, rng)?;
                let narrow = narrowed(&site, mode, &projection);
                Some(match refute(&site, mode, &narrow, rng) {
                    Some(refutation) => (site, narrow, refutation),
                    None => (site, projection.clone(), broad),
                })
            })
    })
}
