//! Finds the format that a function really works in, when that is narrower than its dtype.
//!
//! A kernel that casts f32 to bf16 is a staircase: flat between bf16 numbers, with small jumps
//! everywhere. Steps, ties and kinks are all measured in ulps, and those of f32 mean nothing to it.

use super::ordinary::{ordinary, scale};
use crate::eval::Call;
use crate::model::{DType, Input, Rng, mix, signed};
use crate::numerics::{Sum, jumps};
use std::cell::Cell;
use std::collections::BTreeMap;
use std::ops::Range;

/// The fewest and the most elements that are searched for jumps. Each may reach the result without
/// being rounded, as the weight of a norm does, so the inputs take turns.
const ELEMENTS: [usize; 2] = [4, 8];
/// A step, as a share of an element, that changes every output which depends on the element.
const FAR: f64 = 0.125;

/// The coarsest format that the values of `call` pass through.
pub(super) fn working_format(call: &Call<'_>) -> DType {
    let (own, rng) = (call.format(), &mut Rng::new(0, "working format"));
    // A function that is given tiny inputs may be far too steep at 1, or flat where they are.
    let near = |share: f64, rng: &mut Rng| at(call, |it| share * scale(it).min(1.0), rng);
    if own.is_half() {
        return own;
    }
    let first = near(1.0, rng).unwrap_or_else(|| call.clone());
    if is_smooth(&first, own, rng) {
        return own;
    }
    let is_fine = own == DType::F64 && is_smooth(&first, DType::F32, &mut rng.clone());
    let formats = || own.narrower().rev();
    let exact = formats().find(|&it| casts_inputs_to(call, it) || outputs_are_numbers_of(call, it));
    let mut has_jumps = |format, share| {
        places_to_search(call).any(|places| {
            let near = near(share, rng).or_else(|| (share == 1.0).then(|| call.clone()));
            near.is_some_and(|it| jumps_like(&it, places, format, rng).is_some())
        })
    };
    // The steps of half precision shrink with the input. Those of `round(100 * x)` do not.
    let shown = |&format: &DType| match format.is_half() {
        true => !is_fine && has_jumps(format, 1.0) && has_jumps(format, 1.0 / 64.0),
        false => has_jumps(format, 1.0),
    };
    exact.or_else(|| formats().find(shown)).unwrap_or(own)
}

/// `call` at a random point of this magnitude, if it is as finite there.
fn at<'a>(call: &Call<'a>, magnitude: impl Fn(&Input) -> f64, rng: &mut Rng) -> Option<Call<'a>> {
    call.view.session.ensure_calls()?;
    let point = ordinary(&call.inputs, |at| magnitude(&call.inputs[at]), rng);
    let random = call.at(&point);
    random.filter(|it| it.non_finite_share() <= call.non_finite_share())
}

/// Whether the outputs stay as they are until the inputs pass halfway to the next number of
/// `format`, and change just there.
fn casts_inputs_to(call: &Call<'_>, format: DType) -> bool {
    let (rng, mut changed) = (&mut Rng::new(0, "inputs"), 0);
    for magnitude in [1.0, 4.0, 0.25, 1.0] {
        let Some(near) = at(call, |_| magnitude, rng) else {
            continue;
        };
        let past = |ulps: f64| {
            let shifted = |_, x| format.round(x) + (ulps * format.ulp(format.round(x))).copysign(x);
            near.at(&near.mapped(shifted)).map(|it| heights(&it))
        };
        let before = past(0.49);
        if before != past(0.0) {
            return false;
        }
        changed += usize::from(before != past(0.51));
    }
    changed > 1
}

/// `call` where the inputs' real numbers have grown by `growth(place)` of themselves.
fn grown<'a>(call: &Call<'a>, growth: impl Fn(usize) -> f64) -> Option<Call<'a>> {
    call.view.session.ensure_calls()?;
    call.at(&call.mapped(|place, x| x + growth(place) * x))
}

/// The changes of all outputs on the way there.
fn changes(call: &Call<'_>, growth: impl Fn(usize) -> f64) -> Option<Vec<f64>> {
    let moved = grown(call, growth)?;
    let change = |(a, b): (f64, f64)| Some(a - b).filter(|it| it.is_finite()).unwrap_or(0.0);
    let pairs = heights(&moved).into_iter().zip(heights(call));
    Some(pairs.map(change).collect())
}

fn heights(call: &Call<'_>) -> Vec<f64> {
    call.results()
        .flat_map(|y| y.values().into_owned())
        .collect()
}

/// The cheap sign that nothing is rounded past `format`: most outputs have the same slope at a step
/// that the next narrower one cannot see, and at one that spans several of its numbers.
fn is_smooth(call: &Call<'_>, format: DType, rng: &mut Rng) -> bool {
    /// Slopes differ if they do so by this share, and by more than this many roundings.
    const SHARE: f64 = 0.02;
    const ROUNDINGS: f64 = 64.0;
    let (epsilon, salt) = (format.epsilon(), rng.bits());
    let (short, long) = (epsilon.powf(0.6), epsilon.powf(0.35));
    let along = |step: f64| changes(call, |place| step * signed(mix(salt ^ place as u64)));
    let Some((near, far)) = along(short).zip(along(long)) else {
        return true;
    };
    let (mut moving, mut differing) = (0, 0);
    for ((near, far), y) in near.iter().zip(&far).zip(heights(call)) {
        let expected = far * short / long;
        moving += usize::from(*far != 0.0);
        differing += usize::from(
            (near - expected).abs() > SHARE * expected.abs() + ROUNDINGS * epsilon * y.abs(),
        );
    }
    moving > 0 && 4 * differing <= moving
}

/// Whether every output is a number of `format`, and some need its last digit. Multiples of a fixed
/// step need it in their highest binade alone.
fn outputs_are_numbers_of(call: &Call<'_>, format: DType) -> bool {
    let (mut binades, rng) = (BTreeMap::new(), &mut Rng::new(0, "outputs"));
    let fit = |ys: &[f64]| ys.iter().all(|&y| !y.is_finite() || format.round(y) == y);
    // A tiny input may leave all outputs at 0, so some points are not tiny.
    let shares = [Some(1.0), Some(0.25), Some(4.0), None].into_iter().cycle();
    let magnitude = |share: Option<f64>, it: &Input| share.map_or(1.0, |x| x * scale(it).min(1.0));
    let others = shares
        .take(16)
        .filter_map(|share| at(call, |it| magnitude(share, it), rng));
    let mut highest = (0.0, call.clone());
    for point in std::iter::once(call.clone()).chain(others) {
        let ys = heights(&point);
        if !fit(&ys) {
            return false;
        }
        for y in ys.into_iter().filter(|y| y.is_normal()) {
            let needs_last = binades.entry(format.ulp(y).to_bits()).or_insert(false);
            *needs_last |= (y / format.ulp(y)).abs() % 2.0 == 1.0;
            if format.ulp(y) > highest.0 {
                highest = (format.ulp(y), point.clone());
            }
        }
    }
    // The few outputs in the highest binade may fit by luck, but not all around their point.
    let fits_nearby = |_| {
        let (point, salt) = (&highest.1, rng.bits());
        let nudged = grown(point, |place| signed(mix(salt ^ place as u64)) / 32.0);
        nudged.is_none_or(|it| fit(&heights(&it)))
    };
    let mut lower = binades.values().take(binades.len().max(2) - 1);
    lower.any(|&needs_last| needs_last) && (0..16).all(fits_nearby)
}

/// For each element that is searched, the places of the input that it is drawn from.
fn places_to_search(call: &Call<'_>) -> impl Iterator<Item = Range<usize>> + use<> {
    let mut end = 0;
    let places = |input: &Input| {
        end += input.array.reals();
        end - input.array.reals()..end
    };
    let inputs = Vec::from_iter(call.moving().map(places).filter(|it| !it.is_empty()));
    let [fewest, most] = ELEMENTS;
    let (count, stride) = (
        inputs.len().clamp(fewest, most),
        inputs.len().div_ceil(most),
    );
    inputs
        .into_iter()
        .step_by(stride.max(1))
        .cycle()
        .take(count)
}

/// An input element on which the result depends: a random one of these `places`, or else any that
/// bisection finds.
fn element_that_matters(call: &Call<'_>, places: Range<usize>, rng: &mut Rng) -> usize {
    let matters = |range: &Range<usize>| {
        let changes = changes(call, |place| FAR * f64::from(range.contains(&place)));
        changes.is_some_and(|changes| changes.iter().any(|&change| change != 0.0))
    };
    let mut range = 0..call.moving().map(|input| input.array.reals()).sum();
    let drawn = places.start + rng.below(places.len());
    if matters(&(drawn..drawn + 1)) {
        return drawn;
    }
    while range.len() > 1 {
        let middle = range.start + range.len() / 2;
        range = if matters(&(range.start..middle)) {
            range.start..middle
        } else {
            middle..range.end
        };
    }
    range.start
}

/// The jumps of the outputs as one of `places` moves, if they lie about an ulp of `format` apart.
fn jumps_like(call: &Call<'_>, places: Range<usize>, format: DType, rng: &mut Rng) -> Option<f64> {
    /// An interval spans this many ulps, and a jump carries at least this share of its rise.
    const ULPS: f64 = 4.0;
    const SHARE: f64 = 1.0 / 12.0;
    let element = element_that_matters(call, places, rng);
    let along = |step: f64| changes(call, |place| step * f64::from(place == element));
    let far = along(FAR)?;
    let weighted = |values: Vec<f64>| -> Sum {
        let moving = far.iter().zip(values).filter(|it| *it.0 != 0.0);
        moving.map(|(change, y)| change.signum() * y).collect()
    };
    let least_move = Cell::new(f64::INFINITY);
    let sample = |step| {
        let changes = along(step)?;
        let moves = changes.iter().map(|it| it.abs()).filter(|&it| it > 0.0);
        least_move.set(moves.fold(least_move.get(), f64::min));
        Some(weighted(changes).total)
    };
    let length = ULPS * format.epsilon();
    // The rounding of the next finer format is no jump.
    let finer = [DType::F64, DType::F32][usize::from(format.is_half())];
    let rounding = 16.0 * finer.epsilon() * weighted(heights(call)).norm();
    let least = (SHARE * weighted(far.clone()).total * length / FAR).max(rounding);
    let slope = jumps::slope_between(&sample, 0.0, length, length / 64.0)?;
    // Rounding's jumps carry the rise. Those of a sawtooth, such as `fmod`, take it back.
    let is_sawtooth = (slope * FAR).abs() > 2.0 * weighted(far.clone()).total;
    let jump = jumps::dense(&sample, slope, length, least).filter(|_| !is_sawtooth)?;
    // The jump is a sum over the outputs, whose own steps may be smaller.
    let step = least_move.get().min(jump);
    let is_own = format.is_half() && step > rounding && has_even_steps(call, step);
    (!is_own).then_some(jump)
}

/// Whether the outputs change by whole multiples of `step` alone, however unlike the elements are in
/// size. Those of `floor(x / y)` do, whereas a cast has finer steps for the smaller numbers.
fn has_even_steps(call: &Call<'_>, step: f64) -> bool {
    /// At each of this many points, every element is smaller by a factor of its own, up to `SPREAD`.
    const POINTS: usize = 6;
    const SPREAD: f64 = 16.0;
    let rng = &mut Rng::new(0, "even steps");
    let is_multiple = |change: f64| (change / step - (change / step).round()).abs() < 1.0 / 16.0;
    (0..POINTS).all(|_| {
        let salt = rng.bits();
        let share = |place| 2.0 * signed(mix(salt ^ place as u64)).abs() - 1.0;
        let changes = changes(call, |place| SPREAD.powf(-share(place)) - 1.0);
        changes.is_some_and(|it| it.into_iter().all(is_multiple))
    })
}
