//! From a suspect projection to the entry of the Jacobian that is wrong, by bisection.

use super::confirm::{self, Refutation, Ruling};
use super::screen::Reading;
use super::site::{Extent, Mode, Parts, Projection, Site, restricted, support};
use super::step_ladder::{self, Slopes};
use crate::Rng;

pub(super) enum Pursuit {
    /// The suspicion came to nothing, at this resolution.
    Cleared(f64),
    Confirmed(Projection, Refutation),
}

/// Halves `places` for as long as one half keeps the gap. Neither does where a fault needs
/// several entries at once, as a wrong subgradient at a tie does.
fn bisect(
    mut places: Vec<(usize, usize)>,
    read: impl Fn(&[(usize, usize)]) -> Option<Reading>,
) -> Vec<(usize, usize)> {
    let Some(mut whole) = read(&places) else {
        return places;
    };
    while places.len() > 1 {
        let keeps = |half: &Reading| {
            half.gap >= whole.gap / 4.0 && half.excess() >= (whole.excess() / 2.0).min(1.0)
        };
        let (first, second) = places.split_at(places.len() / 2);
        let mut halves = Vec::new();
        for half in [first, second] {
            halves.extend(read(half).filter(keeps).map(|reading| (half, reading)));
            if halves
                .last()
                .is_some_and(|(_, reading)| reading.excess() >= whole.excess())
            {
                break;
            }
        }
        let Some((half, reading)) = halves
            .into_iter()
            .max_by(|a, b| a.1.excess().total_cmp(&b.1.excess()))
        else {
            break;
        };
        (places, whole) = (half.to_vec(), reading);
    }
    places
}

fn read(
    site: &Site<'_>,
    mode: Mode,
    projection: &Projection,
    slopes: &[Slopes],
) -> Option<Reading> {
    let claim = site.claim(mode, &site.point(), projection)?;
    Some(Reading::new(site, &claim, &projection.weights, slopes))
}

fn on_outputs(
    site: &Site<'_>,
    mode: Mode,
    projection: &Projection,
    slopes: &[Slopes],
) -> Projection {
    let keeping = |places: &[_]| Projection {
        direction: projection.direction.clone(),
        weights: restricted(&projection.weights, places),
    };
    keeping(&bisect(support(&projection.weights), |places| {
        read(site, mode, &keeping(places), slopes)
    }))
}

fn on_inputs(site: &Site<'_>, mode: Mode, projection: &Projection) -> Projection {
    let keeping = |places: &[_]| {
        let mut direction = restricted(&projection.direction, places);
        for (part, input) in direction.iter_mut().zip(site.inputs()) {
            input.structure.project(&input.array, part);
        }
        Projection {
            direction,
            weights: projection.weights.clone(),
        }
    };
    let reading = |places: &[_]| {
        let half = keeping(places);
        read(
            site,
            mode,
            &half,
            &step_ladder::climb(site, &half.direction, site.slack()),
        )
    };
    // In order of value, so that equal elements stay in one half.
    let values: Vec<_> = site.inputs().map(|input| input.array.values()).collect();
    let mut places = support(&projection.direction);
    places.sort_by(|a, b| values[a.0][a.1].abs().total_cmp(&values[b.0][b.1].abs()));
    keeping(&bisect(places, reading))
}

/// The same entries with plain factors, which also makes it a fresh direction: a lone weight is
/// 1, and a direction whose elements are all alike is a positive power of two.
fn plain(projection: &Projection) -> Projection {
    let level = |parts: &Parts, size: fn(f64) -> f64| {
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
    Projection {
        direction: level(&projection.direction, crate::array::binade),
        weights: level(&projection.weights, |_| 1.0),
    }
}

/// Narrows a suspect projection down, and judges what is left with all care.
pub(super) fn pursue(
    site: &Site<'_>,
    mode: Mode,
    suspect: &Projection,
    slopes: &[Slopes],
    rng: &mut Rng,
) -> Pursuit {
    let row = on_outputs(site, mode, suspect, slopes);
    if let Ruling::Holds(resolution) = confirm::judge(site, mode, &row, Extent::OneTerm, rng) {
        return Pursuit::Cleared(resolution);
    }
    settle(site, mode, &row, rng)
}

/// Narrows the inputs of a projection that was refuted once, and judges it again.
pub(super) fn settle(site: &Site<'_>, mode: Mode, refuted: &Projection, rng: &mut Rng) -> Pursuit {
    let entry = on_inputs(site, mode, refuted);
    let mut resolution = f64::INFINITY;
    for projection in [plain(&entry), entry] {
        match confirm::judge(site, mode, &projection, Extent::AllTerms, rng) {
            Ruling::Refuted(refutation) => return Pursuit::Confirmed(projection, refutation),
            Ruling::Holds(this) => resolution = this,
        }
    }
    // One entry can be too faint to measure where the sum of many is not. That sum is trusted
    // only where it is smooth: at a kink, too many subgradients are valid to search them all.
    match confirm::judge(site, mode, refuted, Extent::AllTerms, rng) {
        Ruling::Refuted(refutation) if !refutation.at_kink && refutation.window.kink == 0.0 => {
            Pursuit::Confirmed(refuted.clone(), refutation)
        }
        _ => Pursuit::Cleared(resolution),
    }
}
