//! The cheap comparison of a claim with the step ladder. It may suspect a right derivative,
//! but it never condemns one.

use super::confirm::resolution;
use super::site::{Extent, Parts, Projection, Site};
use super::step_ladder::Slopes;
use crate::Rng;
use crate::precision::{Sum, is_half, typical};

/// Bars are summed as independent errors, and this many times that sum is allowed.
const MARGIN: f64 = 2.0;

/// A claim beside the ladder's value for it.
#[derive(Clone, Copy)]
pub(super) struct Reading {
    pub gap: f64,
    pub tolerance: f64,
    pub expected: f64,
}

impl Reading {
    pub fn new(site: &Site<'_>, claim: &Sum, weights: &Parts, slopes: &[Slopes]) -> Self {
        let (mut expected, mut errors) = (0.0, Sum::default());
        for (weights, slopes) in weights.iter().zip(slopes) {
            for ((&weight, value), error) in weights.iter().zip(&slopes.value).zip(&slopes.error) {
                if weight != 0.0 {
                    expected += weight * value;
                    errors.add(weight * error);
                }
            }
        }
        let tolerance = MARGIN * errors.norm() + site.rounding(claim, expected, Extent::OneTerm);
        Self {
            gap: (claim.total - expected).abs(),
            tolerance,
            expected,
        }
    }

    /// The gap in tolerances; above 1 is suspect.
    pub fn excess(&self) -> f64 {
        Some(self.gap / self.tolerance)
            .filter(|excess| !excess.is_nan())
            .unwrap_or(0.0)
    }

    pub fn resolution(&self) -> f64 {
        resolution(self.tolerance, self.expected)
    }
}

/// The usual error bar of an output's elements.
fn usual_error(slopes: &Slopes) -> f64 {
    let stride = (slopes.value.len() / 1024) | 1;
    let pairs = slopes.value.iter().zip(&slopes.error).step_by(stride);
    let moving: Vec<f64> = pairs
        .filter(|(value, _)| **value != 0.0)
        .map(|(_, error)| *error)
        .collect();
    typical(if moving.is_empty() {
        &slopes.error
    } else {
        &moving
    })
}

/// Random weights for one output or all. They are drawn after the differences, so that an element
/// that is noisy, or has a kink within reach, weighs less and cannot hide the others.
pub(super) fn weights(
    site: &Site<'_>,
    slopes: &[Slopes],
    only: Option<usize>,
    rng: &mut Rng,
) -> Parts {
    /// Redraws of signs under which the slopes happen to cancel.
    const DRAWS: usize = 4;
    let chosen = |part: usize| only.is_none_or(|only| only == part);
    let usual: Vec<f64> = slopes.iter().map(usual_error).collect();
    let moving =
        (0..slopes.len()).filter(|&part| chosen(part) && slopes[part].moves && usual[part] > 0.0);
    let finest = moving.map(|part| usual[part]).fold(f64::INFINITY, f64::min);
    let least = if is_half(site.judged.format()) {
        1.0 / 16.0
    } else {
        1e-6
    };
    let mut draw = || {
        let mut signal = Sum::default();
        let of_output = |(part, slopes): (usize, &Slopes)| {
            let dtype = site.judged.outputs[site.judged.varying[part]].dtype();
            let share = (finest / usual[part]).max(least).min(1.0);
            let weight = |(&value, &error): (&f64, &f64)| {
                let damping = if error > 4.0 * usual[part] {
                    4.0 * usual[part] / error
                } else {
                    1.0
                };
                let weight = dtype.round(rng.signed() * share * damping);
                signal.add(weight * value);
                weight
            };
            let elements = slopes.value.iter().zip(&slopes.error);
            if chosen(part) {
                elements.map(weight).collect()
            } else {
                Vec::new()
            }
        };
        let weights: Parts = slopes.iter().enumerate().map(of_output).collect();
        (weights, signal.total.abs() >= 0.25 * signal.norm())
    };
    let mut drawn = draw();
    for _ in 1..DRAWS {
        if !drawn.1 {
            drawn = draw();
        }
    }
    drawn.0
}

/// In forward mode every element can be compared: the one that is furthest out, if it is suspect.
pub(super) fn worst_tangent(
    site: &Site<'_>,
    direction: &Parts,
    tangents: &[crate::Array],
    slopes: &[Slopes],
) -> Option<(Projection, f64)> {
    let mut worst = (MARGIN, None);
    let slack = site.slack();
    for (part, (tangent, slopes)) in tangents.iter().zip(slopes).enumerate() {
        let (usual, size) = (usual_error(slopes), typical(&slopes.value));
        let elements = slopes.value.iter().zip(&slopes.error);
        for (at, (got, (value, error))) in tangent.values().iter().zip(elements).enumerate() {
            let gap = (got - value).abs();
            let excess = gap / (error.max(usual) + 0.5 * slack * (value.abs() + size));
            if excess > worst.0 && got.is_finite() {
                worst = (excess, Some((part, at, gap)));
            }
        }
    }
    let (part, at, gap) = worst.1?;
    Some((
        Projection {
            direction: direction.clone(),
            weights: site.unit_weights(part, at),
        },
        gap,
    ))
}

impl Site<'_> {
    /// A weight of 1 on one real number of one output.
    pub(super) fn unit_weights(&self, part: usize, place: usize) -> Parts {
        let of_output = |(other, output): (usize, &crate::Array)| {
            let count = if other == part { output.reals() } else { 0 };
            (0..count).map(|at| f64::from(at == place)).collect()
        };
        self.center().enumerate().map(of_output).collect()
    }
}
