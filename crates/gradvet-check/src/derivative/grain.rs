//! Rounding that is coarser than the dtype says.
//!
//! A function that works in f32 inside f64, or that cancels a large term, is a staircase: smooth
//! or flat within a tread, with small jumps everywhere. Narrow windows see no noise in it and the
//! wrong slope. A steep or oscillating function has no jumps, and a function with real jumps has
//! them far apart, so the test is for jumps that are dense.

use super::direction::Scaling;
use super::line::Line;
use super::site::{Parts, Projection, Site, restricted, support};
use crate::explore::ordinary;
use crate::precision::{FORMATS, is_half, median};
use crate::{DType, Rng};

/// Where an interval is cut. Uneven, so that even treads do not give even rises.
const CUTS: [f64; 6] = [0.0, 0.17, 0.41, 0.59, 0.81, 1.0];
/// Intervals that one search may cut.
const MOST_CUTS: usize = 24;
/// A rise that stays in one piece through this many cuts is a jump.
const PERSISTENCE: usize = 3;

/// The precision that a function really works in.
#[derive(Clone, Copy, Debug)]
pub(crate) struct InnerPrecision {
    pub format: DType,
    /// Whether the treads shrink with the input. Then they are surely rounding, and the slope
    /// within one is no right answer. `floor(1000·x)` has fine treads that do not.
    pub floating: bool,
}

/// The size of a jump of `sample` between two steps, if there is one that stands out of `noise`.
fn find_jump(sample: &impl Fn(f64) -> Option<f64>, from: f64, to: f64, noise: f64) -> Option<f64> {
    let mut pending = vec![((from, sample(from)?), (to, sample(to)?), 0.0, 0)];
    for _ in 0..MOST_CUTS {
        let (start, end, size, persisted) = pending.pop()?;
        let mut points = vec![start];
        for cut in &CUTS[1..CUTS.len() - 1] {
            let step = start.0 + cut * (end.0 - start.0);
            points.push((step, sample(step)?));
        }
        points.push(end);
        let pieces = || {
            points
                .windows(2)
                .zip(CUTS.windows(2))
                .map(|(p, c)| (p[1].1 - p[0].1, c[1] - c[0]))
        };
        let slope = median(pieces().map(|(rise, length)| rise / length).collect());
        let excess: Vec<f64> = pieces()
            .map(|(rise, length)| rise - slope * length)
            .collect();
        let mut order: Vec<usize> = (0..excess.len()).collect();
        order.sort_by(|&a, &b| excess[b].abs().total_cmp(&excess[a].abs()));
        let most = excess[order[0]].abs();
        // Smooth variation shrinks with the square of the length; a jump does not shrink at all.
        if most <= 8.0 * noise || (most < size / 8.0 && size > 0.0) {
            continue;
        }
        let alone = excess[order[1]].abs() < most / 8.0 && most > size / 2.0;
        let persisted = if alone { persisted + 1 } else { 0 };
        if persisted == PERSISTENCE {
            return Some(most);
        }
        // Where most pieces hold a jump, the one that stands out is the one that holds none.
        for &piece in order[..if alone && persisted > 1 { 1 } else { 2 }]
            .iter()
            .rev()
        {
            pending.push((
                points[piece],
                points[piece + 1],
                excess[piece].abs(),
                persisted,
            ));
        }
    }
    None
}

/// The same by following the half that rises more. This cannot lose its way among many equal jumps,
/// as [`find_jump`] can, but a steep smooth part can lead it astray.
fn follow_rise(
    sample: &impl Fn(f64) -> Option<f64>,
    from: f64,
    to: f64,
    noise: f64,
) -> Option<f64> {
    /// Enough to get from the longest length to one ulp.
    const MOST_HALVINGS: usize = 50;
    let (mut start, mut end, mut persisted) = ((from, sample(from)?), (to, sample(to)?), 0);
    for _ in 0..MOST_HALVINGS {
        let step = 0.53 * start.0 + 0.47 * end.0;
        let middle = (step, sample(step)?);
        let (first, second) = ((middle.1 - start.1).abs(), (end.1 - middle.1).abs());
        let (more, less) = (first.max(second), first.min(second));
        (start, end) = if first > second {
            (start, middle)
        } else {
            (middle, end)
        };
        persisted = if less < more / 8.0 { persisted + 1 } else { 0 };
        if more <= 8.0 * noise || persisted == 2 * PERSISTENCE {
            return (more > 8.0 * noise).then_some(more);
        }
    }
    None
}

/// The size of the jumps of `sample`, if two of three intervals of this length near 0 hold one.
pub(super) fn dense_jumps(
    sample: &impl Fn(f64) -> Option<f64>,
    length: f64,
    noise: f64,
) -> Option<f64> {
    let search = |start: f64| {
        let (from, to) = (start * length, (start + 1.0) * length);
        find_jump(sample, from, to, noise).or_else(|| follow_rise(sample, from, to, noise))
    };
    match (search(0.03), search(-1.07)) {
        (Some(a), Some(b)) => Some(a.max(b)),
        (None, None) => None,
        (a, b) => search(1.09)
            .or_else(|| search(-2.11))
            .zip(a.or(b))
            .map(|(a, b)| a.min(b)),
    }
}

/// The largest dense jumps of `sample` along `line`, and the length in which they were found.
pub(super) fn coarsest_grain(
    line: &Line<'_, '_>,
    sample: &impl Fn(f64) -> Option<f64>,
    format: DType,
    noise: f64,
) -> Option<(f64, f64)> {
    /// The lengths that are searched, as powers of two of the reach. Treads wider than the longest
    /// are part of the function. Jumps show in a length from two treads to the tread's square
    /// root, where curvature hides them, so these leave no gap.
    const LENGTHS: [i32; 5] = [-34, -22, -13, -7, -3];
    let narrowest = 64.0 * format.epsilon() * line.unit;
    let lengths = LENGTHS.map(|power| (2f64.powi(power) * line.reach).min(line.limit / 4.0));
    let mut grain: Option<(f64, f64)> = None;
    for length in lengths.into_iter().filter(|&length| length >= narrowest) {
        let jump = dense_jumps(sample, length, grain.map_or(noise, |(jump, _)| jump));
        grain = jump.map(|jump| (jump, length)).or(grain);
    }
    grain
}

impl Site<'_> {
    /// The precision inside the function, measured once at ordinary points.
    pub(super) fn measure_inner(&self, rng: &mut Rng) -> InnerPrecision {
        if let Some(inner) = self.inner() {
            return inner;
        }
        let own = self.valued.format();
        let mut coarser = FORMATS
            .into_iter()
            .rev()
            .filter(|format| format.epsilon() > own.epsilon() && !is_half(own));
        let mut seen = |format, tries| (0..tries).any(|_| self.rounds_to(format, 1.0, rng));
        // Half precision would blunt every judgement, and a fast wave can look like its treads by
        // chance, so it must be seen twice.
        let format =
            coarser.find(|&format| seen(format, 2) && (!is_half(format) || seen(format, 6)));
        let floating =
            format.is_some_and(|format| (0..2).any(|_| self.rounds_to(format, 1.0 / 512.0, rng)));
        let inner = InnerPrecision {
            format: format.unwrap_or(own),
            floating,
        };
        self.judged
            .view
            .session
            .inner
            .borrow_mut()
            .insert(self.inner_key(), inner);
        inner
    }

    /// `direction`, cut down to one element on which the result depends, if there is one.
    fn element_that_matters(&self, direction: &Parts, rng: &mut Rng) -> Option<Parts> {
        let matters = |places: &[(usize, usize)]| {
            let far =
                self.values(&self.moved(&self.point(), &restricted(direction, places), 0.125));
            far.is_some_and(|far| self.center().zip(&far).any(|(a, b)| !a.same_values(b)))
        };
        let mut places = support(direction);
        let drawn = rng.below(places.len());
        places.rotate_left(drawn);
        let (first, mut rest) = places.split_at_checked(1)?;
        if matters(first) {
            rest = first;
        }
        while rest.len() > 1 {
            let halves = rest.split_at(rest.len() / 2);
            rest = if matters(halves.0) {
                halves.0
            } else {
                halves.1
            };
        }
        Some(restricted(direction, rest))
    }

    /// `direction`, with random weights on the outputs that it moves. Others would only add their
    /// height.
    pub(super) fn reached(&self, direction: &Parts, rng: &mut Rng) -> Option<Projection> {
        let far = self.values(&self.moved(&self.point(), direction, 0.125))?;
        let weights = self.center().zip(&far).map(|(near, far)| {
            let weight = |(a, b): (&f64, &f64)| {
                if (a - b).abs() > 0.0 {
                    rng.signed()
                } else {
                    0.0
                }
            };
            (near.values().iter().zip(far.values().iter()))
                .map(weight)
                .collect()
        });
        Some(Projection {
            direction: direction.clone(),
            weights: weights.collect(),
        })
    }

    /// Whether moving one input element, at a point of this magnitude, shows treads of `format`.
    pub(super) fn rounds_to(&self, format: DType, magnitude: f64, rng: &mut Rng) -> bool {
        let mut search = || {
            // A function that is given tiny inputs may be far too steep at 1.
            let session = self.judged.view.session;
            let site = self.at(&ordinary(
                &self.valued.inputs,
                |at| magnitude * session.scale(at).min(1.0),
                rng,
            ))?;
            let every = site.random_direction(None, Scaling::Relative, rng);
            let direction = site.element_that_matters(&every, rng)?;
            let projection = site.reached(&direction, rng)?;
            let line = Line::new(&site, &projection);
            let sample = |step| line.rise(&line.point(step));
            let size = line.height + 8.0 * sample(0.125)?.abs();
            dense_jumps(
                &sample,
                4.0 * format.epsilon(),
                format.epsilon() * size / 256.0,
            )
        };
        search().is_some()
    }
}
