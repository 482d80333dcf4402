//! The error budget: how far a right result may be from a trusted one.
//!
//! ```text
//! |got − expected|  ≤  error of expected  +  max(ε^⅔ · size, measured terms)
//! ```
//!
//! The terms are measured only when a gap needs them. What is measured on the side under test is
//! capped, so that a wrong result cannot set its own tolerance.

use super::ordinary::{is_round, movable, ordinary, rounded_anew, shaken, way_to_ordinary};
use super::tolerance::{self, repeatable_noise};
use crate::eval::Request;
use crate::model::{Array, DType, Input, Rng, arrays};
use crate::numerics::{jumps, largest};

/// Results that rounding puts this far apart may be this many times as far from the truth.
pub(crate) const SPREAD: f64 = 3.0;
/// How often a result is rounded anew before its gap is believed.
const ROUNDS: usize = 16;
/// A rounding moves a number by up to this many ulps.
const ULPS: f64 = 2.0;
/// A derivative that changes faster than this power of its inputs' scale is saturating.
pub(super) const SATURATING: f64 = 3.5;

/// One number whose gap is beyond the terms that need no measuring.
#[derive(Clone, Copy, Debug, Default)]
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
    /// The largest number of its kind there, or of the terms that it is made of.
    pub largest: f64,
}

/// Both sides of the suspects, at other inputs of the call under test.
pub(super) trait Sides {
    fn got(&self, inputs: &[Array], suspects: &[Suspect]) -> Option<Vec<f64>>;
    fn expected(&self, inputs: &[Array], suspects: &[Suspect]) -> Option<Vec<Trusted>>;
}

pub(super) struct Budget<'s, 'a> {
    /// The call under test, and the format that it works in.
    request: &'s Request<'a>,
    pub format: DType,
    sides: &'s dyn Sides,
    pub suspects: Vec<Suspect>,
}

impl<'s, 'a> Budget<'s, 'a> {
    pub fn new(
        request: &'s Request<'a>,
        format: DType,
        sides: &'s dyn Sides,
        suspects: Vec<Suspect>,
    ) -> Self {
        Self {
            request,
            format,
            sides,
            suspects,
        }
    }

    /// The suspects on the side under test, at other inputs; none if it refuses them.
    pub fn got(&self, inputs: &[Array]) -> Vec<f64> {
        self.sides.got(inputs, &self.suspects).unwrap_or_default()
    }

    pub fn expected(&self, inputs: &[Array]) -> Vec<Trusted> {
        let expected = self.sides.expected(inputs, &self.suspects);
        expected.unwrap_or_default()
    }

    pub fn is_met(&self) -> bool {
        !self.suspects.iter().any(Suspect::stands)
    }

    /// Whether measuring again is of no use: the budget is met, or stays far from it.
    fn is_decided(&self, round: usize) -> bool {
        const FAR: f64 = 256.0;
        let is_far = |it: &Suspect| it.gap().is_finite() && it.gap() > FAR * it.tolerance();
        let is_hopeless = round >= 3 * ROUNDS / 4 && self.suspects.iter().any(is_far);
        is_hopeless || self.is_met() || self.request.view.session.is_spent()
    }

    /// Conditioning: how far the trusted side moves when `nudge` moves the inputs by a rounding.
    pub fn conditioning(&mut self, mut nudge: impl FnMut(&[Input], f64) -> Vec<Array>) {
        for round in 0..ROUNDS {
            if self.is_decided(round) {
                return;
            }
            let moved = self.expected(&nudge(&self.request.inputs, ULPS * self.format.epsilon()));
            for (suspect, moved) in self.suspects.iter_mut().zip(moved) {
                suspect.allow(SPREAD * distance(moved.value, suspect.expected));
            }
        }
    }

    /// The size of each suspect's trusted side where the function does not saturate. `visit` sees
    /// each point on the way there, with the trusted numbers.
    pub fn unsaturated_sizes(
        &self,
        mut visit: impl FnMut(&[Array], &[Trusted]),
        rng: &mut Rng,
    ) -> Vec<f64> {
        let mut sizes = vec![0f64; self.suspects.len()];
        // A derivative is linear in its cotangents and tangents, and so is its error: they stay.
        let (own, seeds) = self
            .request
            .inputs
            .split_at(self.request.view.session.arity);
        let mut size_at = |mut point: Vec<Array>| {
            point.extend(arrays(seeds));
            let expected = self.expected(&point);
            visit(&point, &expected);
            for (size, it) in sizes.iter_mut().zip(&expected) {
                *size = size.max(it.largest);
            }
            largest(expected.iter().map(|it| &it.value))
        };
        let own = &movable(own, &self.request.view.session.differentiated);
        let goes_on = || !self.request.view.session.is_spent();
        let way = way_to_ordinary(own, rng).take_while(|_| goes_on());
        let mut before = way.fold(0.0, |_, point| size_at(point));
        // `tanh(50 x)` still saturates at 1.
        for magnitude in [0.25, 0.0625, 0.015_625].into_iter().filter(|_| goes_on()) {
            let after = size_at(ordinary(own, |_| magnitude, rng));
            if after > 0.0 && after < 4f64.powf(SATURATING) * before {
                break;
            }
            before = after;
        }
        sizes
    }

    /// How much larger the terms of a higher derivative may be here than at an ordinary point. Each
    /// further derivative multiplies them by another of the inputs. In a network, each one does so by
    /// the weights on both sides of a saturated unit, which may cost up to ε^⅓ of the ordinary size.
    pub fn growth(&self) -> f64 {
        let Request { view, inputs } = self.request;
        let own = inputs[..view.session.arity]
            .iter()
            .filter(|it| it.differentiable);
        let largest = own.map(|it| it.array.largest()).fold(1.0, f64::max);
        let further = view.order().saturating_sub(1) as i32;
        let most = repeatable_noise(self.format) / tolerance::cancellation(self.format);
        let in_network = f64::from(further > 0) * largest.powi(2 * (further + 1)).min(most);
        largest.powi(further).max(in_network)
    }

    /// The most that a suspect may change from one run to the next.
    pub fn reordering(&self, suspect: &Suspect) -> f64 {
        tolerance::reordering(self.format) * suspect.size
            + tolerance::cancellation(self.format) * suspect.terms
    }

    /// The inputs with the cotangents or tangents scaled, in a `format` that may be wider. A
    /// derivative is linear in them, so only its rounding changes.
    fn with_scaled_seeds(&self, factor: f64, format: DType) -> Vec<Array> {
        let mut point = arrays(&self.request.inputs);
        for seed in point.iter_mut().rev().take(self.request.view.seed_count()) {
            *seed = seed.widened(format).map(|value| factor * value);
        }
        point
    }

    fn rescaled(&self, factor: f64) -> Vec<f64> {
        let got = self.got(&self.with_scaled_seeds(factor, self.format));
        got.iter().map(|got| got / factor).collect()
    }

    /// Large terms that cancel within the derivative, as those of `x / x` do, absorb small ones. The
    /// same function in a `wide` format shows them, as rounding noise of its own. Noise from the
    /// inputs counts only where it is all there is: elsewhere it marks an unstable formula.
    pub fn hidden_terms(&mut self, wide: DType, rng: &mut Rng) {
        let ratio = SPREAD * self.format.epsilon() / wide.epsilon();
        let inputs = self.request.widened(wide).inputs;
        for round in 0..2 * ROUNDS {
            let (by_inputs, factor) = (round % 2 == 1, rng.uniform(0.5, 1.0));
            let (factor, point) = match by_inputs {
                _ if self.is_decided(round) => return,
                true => (
                    1.0,
                    rounded_anew(&inputs, 8.0 * wide.epsilon(), |_| false, rng),
                ),
                false => (factor, self.with_scaled_seeds(factor, wide)),
            };
            let again = self.expected(&point);
            for (it, again) in self.suspects.iter_mut().zip(again) {
                let noise = distance(again.value / factor, it.expected);
                it.allow(f64::from(!by_inputs || 2.0 * noise >= it.expected.abs()) * ratio * noise);
            }
        }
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
        let again = [1.0, 1.0, 1.0 + f64::from(is_derivative)].map(|it| self.rescaled(it));
        let (inputs, epsilon) = (&self.request.inputs, self.format.epsilon());
        let caps = |(at, it): (usize, &Suspect)| {
            let least = self.reordering(it);
            let is_exact =
                |got: &Vec<f64>| got.get(at).is_some_and(|&x| distance(x, it.got) <= least);
            let repeatable = repeatable_noise(self.format) * it.size + 16.0 * epsilon * it.terms;
            let cap = repeatable.max(if aliased { f64::MAX } else { least });
            match again.each_ref().map(is_exact) {
                [true, true, true] => [cap, f64::MAX],
                [true, true, false] => [cap; 2],
                _ => [least; 2],
            }
        };
        let caps: Vec<[f64; 2]> = self.suspects.iter().enumerate().map(caps).collect();
        for round in 0..2 * ROUNDS {
            let by_seeds = round % 2 == 0 && is_derivative;
            let got = match by_seeds {
                _ if self.is_decided(round) => return,
                true => self.rescaled(rng.uniform(0.5, 1.0)),
                false => self.got(&rounded_anew(inputs, ULPS * epsilon, |_| false, rng)),
            };
            for ((suspect, got), caps) in self.suspects.iter_mut().zip(got).zip(&caps) {
                let term = Some(SPREAD * (got - suspect.got).abs()).filter(|it| it.is_finite());
                suspect.allow(term.unwrap_or(0.0).min(caps[usize::from(by_seeds)]));
            }
        }
    }

    /// Roundings that a move of two ulps leaves as they are. Those of a running total of n terms take
    /// n ulps to be drawn anew, which moves a term by one of the total. A saturated sigmoid, whose
    /// rounding puts its derivative off by a share δ, takes a move of about δ. The gap then changes
    /// by that noise, whereas the gap of a fault stays. Half precision has no digits to spare for this.
    pub fn sticky_rounding(&mut self, rng: &mut Rng) {
        let (inputs, format) = (&self.request.inputs, self.format);
        let cap = repeatable_noise(format);
        let standing = self.suspects.iter().filter(|it| it.stands());
        let shares = standing.map(|it| (it.gap() - it.error) / it.size);
        let widest = shares.fold(0.0, f64::max);
        if format.is_half() || widest > cap {
            return;
        }
        let sizes = inputs.iter().flat_map(|it| it.array.shape());
        let length = sizes.max().map_or(1.0, |&it| it as f64);
        let moves = [length * format.epsilon(), widest].map(|it| ULPS * it.min(cap));
        for round in 0..2 * ROUNDS {
            if self.is_decided(round) {
                return;
            }
            let point = rounded_anew(inputs, moves[round % 2], is_round, rng);
            let sides = self.got(&point).into_iter().zip(self.expected(&point));
            for (it, (got, trusted)) in self.suspects.iter_mut().zip(sides) {
                let change = distance(got - trusted.value, it.got - it.expected);
                it.allow((SPREAD * change).min(cap * it.size));
            }
        }
    }

    /// Rounding to a narrower format in the side under test alone, as when a backward pass saves
    /// its activations in bf16. It shows as dense jumps, and gets that format's tolerance.
    pub fn narrower_rounding(&mut self, rng: &mut Rng) {
        for format in self.format.narrower() {
            let term = |it: &Suspect| tolerance::relative(format) * it.size;
            let fits = |it: &Suspect| !it.stands() || it.gap() <= it.error + term(it);
            if let Some(&worst) = self.suspects.iter().find(|it| it.stands())
                && self.suspects.iter().all(fits)
                && self.jumps_within(format, worst, rng)
            {
                self.suspects.iter_mut().for_each(|it| it.allow(term(it)));
            }
        }
    }

    /// Whether one suspect has dense jumps of a few ulps of `format`. Where it is flat, as `cos` is
    /// near 0, they lie far apart.
    fn jumps_within(&self, format: DType, suspect: Suspect, rng: &Rng) -> bool {
        let (own, seeds) = self
            .request
            .inputs
            .split_at(self.request.view.session.arity);
        let at = |share| [shaken(own, share, 1.0, &mut rng.clone()), arrays(seeds)].concat();
        let sample = |share: f64| Some(self.sides.got(&at(share), &[suspect])?[0]);
        let ulps = 4.0 * ULPS * format.epsilon();
        let least = tolerance::cancellation(self.format) * suspect.size;
        [ulps, ulps.sqrt() / 4.0].into_iter().any(|length| {
            let tiny = (length / 4096.0).max(16.0 * self.format.epsilon());
            // Noise at every step has jumps too, but no smooth stretch between them. Kinks have larger ones.
            jumps::slope_between(&sample, 0.0, length, tiny)
                .filter(|slope| (slope * tiny).abs() < suspect.gap().max(least) / 4.0)
                .and_then(|slope| jumps::dense(&sample, slope, length, least))
                .is_some_and(|jump| jump <= ulps * suspect.size && suspect.gap() <= 16.0 * jump)
        })
    }
}
