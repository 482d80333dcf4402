//! The error budget: how far a right result may be from a trusted one.
//!
//! ```text
//! |got − expected|  ≤  error of expected  +  max(ε^⅔ · size, measured terms)
//! ```
//!
//! The terms are measured only when a gap needs them. What is measured on the side under test is
//! capped, so that a wrong result cannot set its own tolerance.

use super::ordinary::{ordinary, rounded_anew};
use super::tolerance;
use crate::eval::Request;
use crate::model::{Array, DType, Input, Rng, arrays};
use crate::numerics::{jumps, largest};

/// Results that rounding puts this far apart may be this many times as far from the truth.
const SPREAD: f64 = 3.0;
/// How often a result is rounded anew before its gap is believed.
const ROUNDS: usize = 16;
/// A rounding moves a number by up to this many ulps.
const ULPS: f64 = 2.0;
/// A derivative that changes faster than this power of its inputs' scale is saturating.
pub(super) const SATURATING: f64 = 3.5;

/// One number whose gap is beyond the terms that need no measuring.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Suspect {
    pub output: usize,
    pub at: usize,
    pub got: f64,
    pub expected: f64,
    /// The error of `expected`.
    pub error: f64,
    /// The error that `got` may have.
    pub rounding: f64,
    /// The size that relative errors are taken of.
    pub size: f64,
    /// The size of the terms that may have cancelled at this point.
    pub terms: f64,
}

/// The distance between two numbers: 0 between equal infinities or two NaNs, and infinite between
/// one of them and anything else.
pub(super) fn distance(a: f64, b: f64) -> f64 {
    match (a - b).abs() {
        _ if a == b || (a.is_nan() && b.is_nan()) => 0.0,
        gap if gap.is_nan() => f64::INFINITY,
        gap => gap,
    }
}

impl Suspect {
    pub fn gap(&self) -> f64 {
        distance(self.got, self.expected)
    }

    pub fn tolerance(&self) -> f64 {
        self.error + self.rounding
    }

    pub fn stands(&self) -> bool {
        self.gap() > self.tolerance()
    }

    pub(super) fn allow(&mut self, term: f64) {
        self.rounding = self.rounding.max(term);
    }

    /// Cancellation: `1 − y²` keeps the absolute error that it has where the function does not
    /// saturate, which is a few roundings of its `size` there.
    pub(super) fn cancellation(&self, size: f64, format: DType) -> f64 {
        // A derivative that is zero everywhere has no size of its own.
        let is_zero = 1024.0 * size <= self.gap();
        tolerance::cancellation(format) * if is_zero { self.terms } else { size }
    }
}

/// A trusted number at another point.
#[derive(Clone, Copy)]
pub(super) struct Trusted {
    pub value: f64,
    pub error: f64,
    /// The largest number of its kind there.
    pub largest: f64,
}

/// Both sides of the suspects, at other inputs of the call under test.
pub(super) trait Sides {
    fn got(&self, inputs: &[Array], suspects: &[Suspect]) -> Option<Vec<f64>>;
    fn expected(&self, inputs: &[Array], suspects: &[Suspect]) -> Option<Vec<Trusted>>;
}

pub(super) struct Budget<'s, 'a> {
    /// The call under test, and the format that it works in.
    pub request: &'s Request<'a>,
    pub format: DType,
    pub sides: &'s dyn Sides,
    pub suspects: Vec<Suspect>,
}

impl Budget<'_, '_> {
    pub fn is_met(&self) -> bool {
        !self.suspects.iter().any(Suspect::stands)
    }

    /// Whether measuring again is of no use: the budget is met, or stays far from it.
    fn is_decided(&self, round: usize) -> bool {
        const FAR: f64 = 256.0;
        let is_far = |it: &Suspect| it.gap().is_finite() && it.gap() > FAR * it.tolerance();
        self.is_met() || (round >= 3 * ROUNDS / 4 && self.suspects.iter().any(is_far))
    }

    /// Conditioning: how far the trusted side moves when `nudge` moves the inputs by a rounding.
    pub fn conditioning(&mut self, nudge: fn(&[Input], f64, &mut Rng) -> Vec<Array>, rng: &mut Rng) {
        for round in 0..ROUNDS {
            if self.is_decided(round) {
                return;
            }
            let point = nudge(&self.request.inputs, ULPS * self.format.epsilon(), rng);
            let moved = self
                .sides
                .expected(&point, &self.suspects)
                .unwrap_or_default();
            for (suspect, moved) in self.suspects.iter_mut().zip(moved) {
                suspect.allow(SPREAD * distance(moved.value, suspect.expected));
            }
        }
    }

    /// The size of each suspect's trusted side where the function does not saturate. `visit` sees
    /// each point on the way there, with the trusted numbers.
    pub fn unsaturated_sizes(&self, mut visit: impl FnMut(&[Array], &[Trusted]), rng: &mut Rng) -> Vec<f64> {
        let mut sizes = vec![0f64; self.suspects.len()];
        let mut size_at = |point: Vec<Array>| {
            let expected = self.sides.expected(&point, &self.suspects).unwrap_or_default();
            visit(&point, &expected);
            for (size, it) in sizes.iter_mut().zip(&expected) {
                *size = size.max(it.largest);
            }
            largest(expected.iter().map(|it| &it.largest))
        };
        let path = Path::new(self.request);
        let mut before = path.points(rng).fold(0.0, |_, point| size_at(point));
        // `tanh(50 x)` still saturates at 1.
        for magnitude in [0.25, 0.0625, 0.015_625] {
            let after = size_at(path.ordinary(magnitude, rng));
            if after > 0.0 && after < 4f64.powf(SATURATING) * before {
                break;
            }
            before = after;
        }
        sizes
    }

    /// The most that a suspect may change from one run to the next.
    pub fn reordering(&self, suspect: &Suspect) -> f64 {
        tolerance::reordering(self.format) * suspect.size
            + tolerance::cancellation(self.format) * suspect.terms
    }

    /// The side under test, with its cotangents or tangents scaled by `factor` and the result
    /// scaled back. A derivative is linear in them, so only its rounding changes.
    fn rescaled(&self, factor: f64) -> Option<Vec<f64>> {
        let mut point = arrays(&self.request.inputs);
        let seeds = point.len() - self.request.view.seed_count();
        point[seeds..]
            .iter_mut()
            .for_each(|seed| *seed = seed.map(|value| factor * value));
        let got = self.sides.got(&point, &self.suspects)?;
        Some(got.into_iter().map(|got| got / factor).collect())
    }

    /// Rounding noise: how far the side under test moves when it is rounded anew.
    ///
    /// If it moves from one run to the next, it gets no more than reordered sums do. Otherwise it
    /// gets two thirds of its digits, unless it is `aliased`. There is no cap on what scaling the
    /// seeds shows, if doubling them is exact: nothing but floating-point rounding behaves so.
    pub fn noise(&mut self, aliased: bool, rng: &mut Rng) {
        if self.is_met() {
            return;
        }
        let is_derivative = self.request.view.order() > 0;
        let again =
            [1.0, 1.0, if is_derivative { 2.0 } else { 1.0 }].map(|factor| self.rescaled(factor));
        let epsilon = self.format.epsilon();
        let caps = |(at, suspect): (usize, &Suspect)| {
            let least = self.reordering(suspect);
            let is_exact = |got: &Option<Vec<f64>>| {
                got.as_ref()
                    .is_some_and(|got| distance(got[at], suspect.got) <= least)
            };
            let repeatable = tolerance::repeatable_noise(self.format) * suspect.size
                + 16.0 * epsilon * suspect.terms;
            let cap = match again[..2].iter().all(is_exact) {
                true if aliased => f64::MAX,
                true => repeatable.max(least),
                false => least,
            };
            [
                cap,
                if again.iter().all(is_exact) {
                    f64::MAX
                } else {
                    cap
                },
            ]
        };
        let caps: Vec<[f64; 2]> = self.suspects.iter().enumerate().map(caps).collect();
        for round in 0..2 * ROUNDS {
            let by_seeds = round % 2 == 0 && is_derivative;
 if self.is_decided(round) {
                return;
            }
            let got = match by_seeds {
                true => self.rescaled(rng.uniform(0.5, 1.0)),
                false => self.sides.got(
                    &rounded_anew(&self.request.inputs, ULPS * epsilon, |_| false, rng),
                    &self.suspects,
                ),
            };
            for ((suspect, got), caps) in self
                .suspects
                .iter_mut()
                .zip(got.unwrap_or_default())
                .zip(&caps)
            {
                let term = SPREAD * (got - suspect.got).abs();
                if term.is_finite() {
                    suspect.allow(term.min(caps[usize::from(by_seeds)]));
                }
            }
        }
    }

    /// Rounding to a narrower format in the side under test alone, as when a backward pass saves
    /// its activations in bf16. The gap then changes from one number of that format to the next,
    /// by jumps that stand out from the side's own noise.
    pub fn narrower_rounding(&mut self, rng: &mut Rng) {
        for format in self.format.narrower() {
            let cap = |suspect: &Suspect| 2.0 * tolerance::relative(format) * suspect.size;
            let mut standing = self.suspects.iter().filter(|it| it.stands());
            let Some(worst) = self.suspects.iter().position(Suspect::stands) else {
                return;
            };
            if standing.any(|it| it.gap() > it.error + cap(it))
                || !self.jumps_within(format, worst, rng)
            {
                continue;
            }
            for _ in 0..ROUNDS / 2 {
                let point = rounded_anew(
                    &self.request.inputs,
                    ULPS * format.epsilon(),
                    |_| false,
                    rng,
                );
                let sides = self
                    .sides
                    .got(&point, &self.suspects)
                    .zip(self.sides.expected(&point, &self.suspects));
                let (got, expected) = sides.unwrap_or_default();
                for ((suspect, got), expected) in self.suspects.iter_mut().zip(got).zip(expected) {
                    let change = ((got - expected.value) - (suspect.got - suspect.expected)).abs()
                        - expected.error;
                    suspect.allow((SPREAD * change.max(0.0)).min(cap(suspect)));
                }
            }
        }
    }

    /// Whether one suspect has dense jumps within a few ulps of `format`.
    fn jumps_within(&self, format: DType, suspect: usize, rng: &mut Rng) -> bool {
        let (inputs, suspect) = (&self.request.inputs, &self.suspects[suspect..=suspect]);
        let (length, salt) = (2.0 * ULPS * format.epsilon(), rng.clone());
        let sample = |share: f64| {
            Some(
                self.sides.got(
                    &rounded_anew(inputs, share, |_| false, &mut salt.clone()),
                    suspect,
                )?[0],
            )
        };
        let tiny = (length / 4096.0).max(16.0 * self.format.epsilon());
        let Some(slope) = jumps::slope_between(&sample, 0.0, length, tiny) else {
            return false;
        };
        // Noise at every step has jumps too, but no smooth stretch between them.
        let smooth_between = (slope * tiny).abs() < suspect[0].gap() / 16.0;
        let least = tolerance::cancellation(self.format) * suspect[0].size;
        smooth_between && jumps::dense(&sample, slope, length, least).is_some()
    }
}

/// The way from a call's inputs to where its function does not saturate. A derivative is linear
/// in its cotangents and tangents, and so is its error: they stay.
struct Path {
    own: Vec<Input>,
    seeds: Vec<Array>,
}

impl Path {
    fn new(request: &Request<'_>) -> Self {
        let (own, seeds) = request
            .inputs
            .split_at(request.view.session.arity.min(request.inputs.len()));
        let mut own = own.to_vec();
        // Where nothing is differentiated, the constants are all that can be moved.
        if !own.iter().any(|input| input.differentiable) {
            own.iter_mut()
                .for_each(|it| it.differentiable = it.array.dtype().is_differentiable());
        }
        Self {
            own,
            seeds: arrays(seeds),
        }
    }

    fn ordinary(&self, magnitude: f64, rng: &mut Rng) -> Vec<Array> {
        [ordinary(&self.own, |_| magnitude, rng), self.seeds.clone()].concat()
    }

    /// First each input alone is small beside the large others, whose terms then show. Then all go
    /// towards magnitude 1 in equal ratios. The last point is ordinary.
    fn points(&self, rng: &mut Rng) -> impl Iterator<Item = Vec<Array>> {
        const MOST_ALONE: usize = 4;
        const LARGE: f64 = 2.0;
        let end = self.ordinary(1.0, rng);
        let sizes: Vec<f64> = self
            .own
            .iter()
            .map(|it| {
                if it.array.dtype().is_differentiable() {
                    largest(it.array.values().iter())
                } else {
                    0.0
                }
            })
            .collect();
        let others = move |at: usize| largest(sizes[..at].iter().chain(&sizes[at + 1..]));
        let alone = (0..self.own.len()).map(move |at| (at, others(at)));
        let alone = alone
            .filter(|&(at, others)| self.own[at].is_elementwise() && others > LARGE)
            .take(MOST_ALONE);
        let smaller = end.clone();
        let alone = alone.map(move |(at, others)| {
            let mut point = [arrays(&self.own), self.seeds.clone()].concat();
            let values = smaller[at].values();
            point[at] = self.own[at].mapped(|place, _| values[place] / others).array;
            point
        });
        let last = self.ordinary(1.0, rng);
        let between = [0.3, 0.6, 1.0].into_iter().map(move |share: f64| {
            let towards = |(input, end): (&Input, &Array)| {
                let end = end.values();
                let blend = |at: usize, x: f64| {
                    if x == 0.0 {
                        share * end[at]
                    } else {
                        x * (end[at] / x).powf(share)
                    }
                };
                if input.is_elementwise() {
                    input.mapped(blend).array
                } else {
                    input.array.clone()
                }
            };
            self.own
                .iter()
                .zip(&end)
                .map(towards)
                .chain(self.seeds.clone())
                .collect()
        });
        alone.chain(between).chain([last])
    }
}
