//! From a suspect projection to the entry of the Jacobian that is wrong, by bisection.

use super::confirm::{self, Refutation, Ruling};
use super::screen::Reading;
use super::site::{Extent, Mode, Parts, Projection, Site, restricted, support};
use super::step_ladder::{self, Slopes};
use crate::precision::slack;
use crate::{Array, DType, Rng};

pub(super) enum Pursuit {
    /// The suspicion came to nothing, at this resolution.
    Cleared(f64),
    Confirmed(Projection, Refutation),
}

fn keeps_gap(part: &Reading, whole: &Reading) -> bool {
    part.gap >= whole.gap / 4.0 && part.excess() >= (whole.excess() / 2.0).min(1.0)
}

/// Halves `places` for as long as one half keeps the gap. Neither does where a fault needs
/// several entries at once, as a wrong subgradient at a tie does.
fn bisect(
    mut places: Vec<(usize, usize)>,
    read: impl Fn(&[(usize, usize)]) -> Option<Reading>,
) -> Vec<(usize, usize)> {
    let Some(mut whole) = (places.len() > 1).then(|| read(&places)).flatten() else {
        return places;
    };
    while places.len() > 1 {
        let keeps = |half: &Reading| keeps_gap(half, &whole);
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
    let mut places = support(&projection.direction);
    // A row of a Jacobian is often sparse, and the library's own row says where to look first.
    let row = (mode == Mode::Reverse).then(|| {
        site.derivative(mode, &site.point(), &projection.weights)
            .ok()
    });
    if let Some(row) = row.flatten() {
        let row: Vec<_> = row.iter().map(Array::values).collect();
        let claimed: Vec<_> = places
            .iter()
            .copied()
            .filter(|&(part, at)| row[part][at] != 0.0)
            .collect();
        let kept = || Some(keeps_gap(&reading(&claimed)?, &reading(&places)?));
        if (1..places.len() / 8).contains(&claimed.len()) && kept() == Some(true) {
            places = claimed;
        }
    }
    // In order of value, so that equal elements stay in one half.
    let values: Vec<_> = site.inputs().map(|input| input.array.values()).collect();
    places.sort_by_cached_key(|&(part, at)| values[part][at].abs().to_bits());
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
    /// Up to this many elements, a careful look costs less than a bisection.
    const FEW: usize = 10_000;
    let row = on_outputs(site, mode, suspect, slopes);
    let few = row.direction.iter().map(Vec::len).sum::<usize>() <= FEW;
    if few
        && !site.judged.view.session.hasty.get()
        && let Ruling::Holds(resolution) = confirm::judge(site, mode, &row, Extent::OneTerm, rng)
    {
        let others = resolution.is_finite() && support(&suspect.weights).len() > 1;
        return others
            .then(|| behind_false_suspect(site, mode, suspect, &mut rng.clone()))
            .flatten()
            .unwrap_or(Pursuit::Cleared(resolution));
    }
    settle(site, mode, &row, rng)
}

/// A fault in another output than the one that was cleared. That one stood out because its bar was
/// too narrow, as bars are where a function rounds inside, and it says nothing of the others.
fn behind_false_suspect(
    site: &Site<'_>,
    mode: Mode,
    suspect: &Projection,
    rng: &mut Rng,
) -> Option<Pursuit> {
    let whole = refute_whole(site, mode, suspect, rng)?;
    if !is_gross(whole.got - whole.window.slope, whole.window.slope) {
        return None;
    }
    site.measure_inner(rng);
    let slopes = step_ladder::climb(site, &suspect.direction, site.slack());
    let row = on_outputs(site, mode, suspect, &slopes);
    [&row, suspect]
        .into_iter()
        .map(|projection| settle(site, mode, projection, rng))
        .find(|pursuit| matches!(pursuit, Pursuit::Confirmed(..)))
}

/// Whether a gap would show even in half precision. Where the ladder was wrong, the weights were
/// drawn from wrong bars, and a fainter gap in their sum means nothing.
pub(super) fn is_gross(gap: f64, slope: f64) -> bool {
    gap.abs() > slack(DType::F16) * slope.abs()
}

/// Refutes a sum of many entries. It is trusted only where it is smooth: at a kink, too many
/// subgradients are valid to search them all.
fn refute_whole(
    site: &Site<'_>,
    mode: Mode,
    suspect: &Projection,
    rng: &mut Rng,
) -> Option<Refutation> {
    match confirm::judge(site, mode, suspect, Extent::AllTerms, rng) {
        Ruling::Refuted(found) if !found.at_kink && found.window.kink == 0.0 => Some(found),
        _ => None,
    }
}

/// Narrows the inputs of a suspect projection, and judges what is left.
pub(super) fn settle(site: &Site<'_>, mode: Mode, suspect: &Projection, rng: &mut Rng) -> Pursuit {
    let entry = on_inputs(site, mode, suspect);
    let mut resolution = f64::INFINITY;
    let whole_holds = |rng: &mut Rng| {
        matches!(
            confirm::judge(site, mode, suspect, Extent::OneTerm, rng),
            Ruling::Holds(_)
        )
    };
    for projection in [plain(&entry), entry] {
        match confirm::judge(site, mode, &projection, Extent::AllTerms, rng) {
            // One element may be too little to move a large sum that is rounded coarsely.
            Ruling::Refuted(refutation) if refutation.window.flat && whole_holds(rng) => {
                return Pursuit::Cleared(resolution);
            }
            Ruling::Refuted(refutation) => return Pursuit::Confirmed(projection, refutation),
            Ruling::Holds(this) => resolution = this,
        }
    }
    // One entry can be too faint to measure where the sum of many is not.
    refute_whole(site, mode, suspect, rng).map_or(Pursuit::Cleared(resolution), |refutation| {
        Pursuit::Confirmed(suspect.clone(), refutation)
    })
}
