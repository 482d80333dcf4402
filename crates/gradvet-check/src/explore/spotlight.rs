//! Points at which an element with a gradient of exactly zero decides the outputs.
//!
//! In half precision, one element of a thousand moves their sum by less than its last bit. A
//! gradient that is dropped by position stays dropped when all other elements fade, and then the
//! differences show it.

use super::explorer::{Explored, Explorer};
use super::masks;
use crate::eval::Call;
use crate::model::{Array, Mode, Rng};
use crate::oracle::{Point, Profile};

/// The element's value, and about that of all others. They fade from a sum near zero, and from a
/// sum of exponentials far below it. From 8 on, only f16 can tell a slope from the steps of `floor`.
const SCENES: [(f64, f64); 6] = [
    (0.75, 0.0),
    (3.25, 0.0),
    (7.25, 0.0),
    (26.0, 0.0),
    (-3.25, 0.0),
    (0.75, -16.0),
];
/// The others keep this share of their values, so that they are not tied.
const FADED: f64 = 1.0 / 64.0;

/// Such points in the shapes of `given`. There are none unless it works in half precision.
pub(crate) fn spotlights<'a>(
    explorer: &Explorer<'a>,
    profile: &Profile<'_>,
    given: &Call<'a>,
    rng: &mut Rng,
) -> Vec<Explored<'a>> {
    let is_half = given.format().coarser(profile.working()).is_half();
    let base = masks::held(&given.inputs).unwrap_or_else(|| given.inputs.clone());
    let mut places = match is_half {
        true => zeros(explorer, profile, given, rng),
        false => Vec::new(),
    };
    places.retain(|&(input, _)| base[input].is_elementwise());
    let Some(&(input, place)) = places.get(rng.below(places.len())) else {
        return Vec::new();
    };
    let stage = |(value, others): (f64, f64)| {
        let mut point = base.clone();
        point[input] = base[input].mapped(|at, x| match at == place {
            true => value,
            false => others + FADED * x * others.abs().max(1.0),
        });
        explorer.visit(point).map(Explored::at)
    };
    SCENES.into_iter().filter_map(stage).collect()
}

/// The input and the place of each element whose gradient is zero, and stays so with the opposite
/// sign if the function takes that. The zeros of a `relu` or a maximum do not.
fn zeros(
    explorer: &Explorer<'_>,
    profile: &Profile<'_>,
    given: &Call<'_>,
    rng: &mut Rng,
) -> Vec<(usize, usize)> {
    let mut gradient = |call: &Call<'_>| {
        let point = Point::as_given(profile, call);
        let weights = point.random_weights(rng);
        point.derivative(Mode::Reverse, &weights).ok()
    };
    let here: Vec<Array> = gradient(given).unwrap_or_default();
    let has_zeros = here.iter().any(|it| it.values().contains(&0.0));
    let flipped = given.inputs.iter().map(|it| match it.is_elementwise() {
        true => it.mapped(|_, x| -x),
        false => it.clone(),
    });
    let there = has_zeros.then(|| gradient(&explorer.visit(flipped.collect())?));
    let there = there.flatten().unwrap_or_else(|| here.clone());
    let mut places = Vec::new();
    for (&input, (here, there)) in given.wrt.iter().zip(here.iter().zip(&there)) {
        let (here, there) = (here.values(), there.values());
        let both = (0..here.len()).filter(|&at| here[at] == 0.0 && there[at] == 0.0);
        places.extend(both.map(|at| (input, at)));
    }
    places
}
