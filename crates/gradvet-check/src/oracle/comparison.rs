//! Decides whether two ways of computing the same arrays agree, element by element.

use super::budget::{Budget, Sides, Suspect, Trusted, distance};
use super::ordinary::{is_round, rounded_anew, shaken};
use super::profile::Profile;
use super::tolerance;
use crate::eval::Request;
use crate::model::{Array, CallError, DType, Rng, coarsest, same_shapes};
use crate::numerics::{Sum, largest, median, typical};

/// The most elements whose error terms are measured; the worst ones are kept.
const MOST_SUSPECTS: usize = 4096;

type Side<'s> = &'s dyn Fn(&[Array]) -> Result<Vec<Array>, CallError>;

/// A call under test beside a trusted function of the same inputs.
pub(crate) struct Pair<'s, 'a> {
    profile: &'s Profile<'s>,
    request: &'s Request<'a>,
    trusted: Side<'s>,
    /// A relative gap that is known to be innocent.
    pub relative: f64,
    /// Whether both sides are one function that is only rounded in other ways. At a pole, one may
    /// then land on it and the other beside it.
    pub same_function: bool,
}

/// How closely two results agree.
pub(crate) struct Agreement {
    /// For each output, the norms of its gaps and of its expected values.
    pub norms: Vec<(f64, f64)>,
    /// Whether gaps were left out of those norms, as other valid choices at a kink or a tie.
    pub other_choices: bool,
}

/// The largest gap between two lists of arrays, relative to their size.
pub(crate) fn relative_gap(got: &[Array], expected: &[Array]) -> f64 {
    let of_array = |(got, expected): (&Array, &Array)| {
        let (got, expected) = (got.values(), expected.values());
        let usual = typical(&expected);
        let relative = got
            .iter()
            .zip(expected.iter())
            .map(|(&a, &b)| distance(a, b) / (b.abs() + usual));
        relative.filter(|gap| gap.is_finite()).fold(0.0, f64::max)
    };
    let pairs = got
        .iter()
        .zip(expected)
        .filter(|(got, _)| got.dtype().is_differentiable());
    pairs.map(of_array).fold(0.0, f64::max)
}

/// A pair with the results that it gave.
struct Results<'s, 'a> {
    pair: &'s Pair<'s, 'a>,
    like: &'s [Array],
}

impl Sides for Results<'_, '_> {
    fn got(&self, inputs: &[Array], suspects: &[Suspect]) -> Option<Vec<f64>> {
        let outputs = self
            .pair
            .request
            .view
            .eval(inputs)
            .ok()
            .filter(|it| same_shapes(it, self.like))?;
        let values: Vec<_> = outputs.iter().map(Array::values).collect();
        Some(suspects.iter().map(|it| values[it.output][it.at]).collect())
    }

    fn expected(&self, inputs: &[Array], suspects: &[Suspect]) -> Option<Vec<Trusted>> {
        let outputs = (self.pair.trusted)(inputs)
            .ok()
            .filter(|it| same_shapes(it, self.like))?;
        let values: Vec<_> = outputs.iter().map(Array::values).collect();
        let sizes: Vec<f64> = values.iter().map(|it| largest(it.iter())).collect();
        let trusted = |it: &Suspect| Trusted {
            value: values[it.output][it.at],
            error: 0.0,
            largest: sizes[it.output],
        };
        Some(suspects.iter().map(trusted).collect())
    }
}

impl<'s, 'a> Pair<'s, 'a> {
    pub fn new(profile: &'s Profile<'s>, request: &'s Request<'a>, trusted: Side<'s>) -> Self {
        Self {
            profile,
            request,
            trusted,
            relative: 0.0,
            same_function: false,
        }
    }

    fn is_derivative(&self) -> bool {
        self.request.view.order() > 0
    }

    /// Calls `visit` on each number on which the results differ, with the terms that need no measuring.
    fn each_gap(
        &self,
        got: &[Array],
        expected: &[Array],
        working: DType,
        mut visit: impl FnMut(Suspect),
    ) {
        let seeds = &self.request.inputs[self
            .request
            .view
            .session
            .arity
            .min(self.request.inputs.len())..];
        let around = || expected.iter().chain(seeds.iter().map(|seed| &seed.array));
        let mut terms = None;
        for (output, (got, expected)) in got
            .iter()
            .zip(expected)
            .enumerate()
            .filter(|(_, (a, b))| !a.same_values(b))
        {
            let (format, exact) = (
                working.coarser(got.dtype()),
                !got.dtype().is_differentiable(),
            );
            let relative = if exact {
                0.0
            } else {
                tolerance::relative(format).max(self.relative)
            };
            let underflow = if exact { 0.0 } else { format.min_positive() };
            let terms = *terms.get_or_insert_with(|| match self.is_derivative() {
                true => around()
                    .map(|it| largest(it.values().iter()))
                    .fold(0.0, f64::max),
                false => 0.0,
            });
            let (got, expected) = (got.values(), expected.values());
            let usual = typical(&expected);
            for (at, (&got, &expected)) in got.iter().zip(expected.iter()).enumerate() {
                // Where the trusted side has no derivative, any answer is as good.
                let undefined = self.is_derivative() && !expected.is_finite();
                let overflows = !exact
                    && !got.is_finite()
                    && expected.is_finite()
                    && expected.abs() > tolerance::near_overflow(format);
                let size = if expected.is_finite() {
                    expected.abs() + usual
                } else {
                    0.0
                };
                if !undefined && !overflows {
                    visit(Suspect {
                        output,
                        at,
                        got,
                        expected,
                        error: underflow,
                        rounding: relative * size,
                        size,
                        terms,
                    });
                }
            }
        }
    }

    /// The numbers whose gaps are beyond those terms, the worst first.
    fn suspects(&self, got: &[Array], expected: &[Array], working: DType) -> Vec<Suspect> {
        let keep_worst = |suspects: &mut Vec<Suspect>| {
            let excess = |it: &Suspect| it.gap() / it.tolerance().max(f64::MIN_POSITIVE);
            suspects.sort_by(|a, b| excess(b).total_cmp(&excess(a)));
            suspects.truncate(MOST_SUSPECTS);
        };
        let mut suspects = Vec::new();
        self.each_gap(got, expected, working, |it| {
            suspects.extend(it.stands().then_some(it));
            if suspects.len() == 4 * MOST_SUSPECTS {
                keep_worst(&mut suspects);
            }
        });
        keep_worst(&mut suspects);
        suspects
    }

    /// The suspects in the format that the function works in, and that format.
    fn working_suspects(&self, got: &[Array], expected: &[Array]) -> (Vec<Suspect>, DType) {
        let declared = self.request.input_format();
        let mut suspects = self.suspects(got, expected, declared);
        let mut working = declared;
        if !suspects.is_empty() && self.profile.working().epsilon() > declared.epsilon() {
            working = self.profile.working();
            suspects = self.suspects(got, expected, working);
        }
        (suspects, working)
    }

    /// The worst number on which the results disagree, if there is one. Their shapes must agree.
    pub fn compare(
        &self,
        got: &[Array],
        expected: &[Array],
        rng: &mut Rng,
    ) -> Result<Agreement, Suspect> {
        let (suspects, working) = self.working_suspects(got, expected);
        let sides = Results {
            pair: self,
            like: got,
        };
        let mut budget = self.budget(&sides, suspects, working, rng);
        let other_choices = self.allow_choices(&mut budget, got, rng);
        budget.noise(false, rng);
        budget.narrower_rounding(rng);
        if let Some(&suspect) = budget.suspects.iter().find(|it| it.stands()) {
            return Err(suspect);
        }
        let mut gaps = vec![Sum::default(); got.len()];
        self.each_gap(got, expected, working, |it| {
            if !(other_choices && it.stands()) {
                gaps[it.output].add(it.gap());
            }
        });
        for it in budget.suspects.iter().filter(|_| other_choices) {
            gaps[it.output].add(it.gap());
        }
        let size = |it: &Array| {
            it.values()
                .iter()
                .copied()
                .filter(|it| it.is_finite())
                .collect::<Sum>()
                .norm()
        };
        let norms = gaps
            .iter()
            .map(Sum::norm)
            .zip(expected.iter().map(size))
            .collect();
        Ok(Agreement {
            norms,
            other_choices,
        })
    }

    /// The same for two runs of one call, which may differ only as reordered sums do.
    pub fn compare_runs(
        &self,
        again: &[Array],
        first: &[Array],
        rng: &mut Rng,
    ) -> Result<(), Suspect> {
        let (suspects, working) = self.working_suspects(again, first);
        let sides = Results {
            pair: self,
            like: first,
        };
        let budget = self.budget(&sides, suspects, working, rng);
        let beyond = |it: &&Suspect| it.stands() && it.gap() > budget.reordering(it);
        budget
            .suspects
            .iter()
            .find(beyond)
            .map_or(Ok(()), |it| Err(*it))
    }

    /// The budget with the terms of the trusted side. The trusted side vouches for the formula, so noise
    /// is capped relative to the result's size where it does not saturate.
    fn budget<'b>(
        &'b self,
        sides: &'b Results<'b, 'a>,
        suspects: Vec<Suspect>,
        working: DType,
        rng: &mut Rng,
    ) -> Budget<'b, 'a> {
        let format = working.coarser(coarsest(suspects.iter().map(|it| &sides.like[it.output])));
        let mut budget = Budget {
            request: self.request,
            format,
            sides,
            suspects,
        };
        if budget.is_met() {
            return budget;
        }
        // A rounding error stays as small on the way to an ordinary point, whereas a fault grows
        // with the result.
        let mut gaps = vec![Vec::new(); budget.suspects.len()];
        let visit = |point: &[Array], expected: &[Trusted]| {
            let got = sides.got(point, &budget.suspects).unwrap_or_default();
            for ((got, it), gaps) in got.iter().zip(expected).zip(&mut gaps) {
                gaps.push(((got - it.value).abs() - format.epsilon().sqrt() * it.largest).max(0.0));
            }
        };
        let (sizes, mut is_local) = (budget.unsaturated_sizes(visit, rng), true);
        for ((suspect, size), gaps) in budget.suspects.iter_mut().zip(sizes).zip(gaps) {
            let is_exact = !sides.like[suspect.output].dtype().is_differentiable();
            let term = suspect.cancellation(size, format);
            let stays_small = !is_exact && median(gaps) <= term;
            suspect.allow(if stays_small { term } else { 0.0 });
            suspect.size = if is_exact { 0.0 } else { suspect.size + size };
            is_local &= stays_small;
        }
        budget.conditioning(|inputs, share, rng| rounded_anew(inputs, share, is_round, rng), rng);
        // `1 + x` rounds a tiny `x` by an ulp of 1, and the derivative is that of the point it lands on.
        if is_local && self.same_function && self.is_derivative() {
            budget.conditioning(|inputs, share, rng| shaken(inputs, share, 1.0, rng), rng);
        }
        budget
    }

    /// At a tie or a kink each side may choose its own index or subgradient. A gap is such a choice
    /// if it closes nearby, and the trusted side jumps there. Says whether there was one.
    fn allow_choices(&self, budget: &mut Budget<'_, '_>, got: &[Array], rng: &mut Rng) -> bool {
        const ROUNDS: usize = 24;
        let may_choose = |it: &Suspect| match got[it.output].dtype() {
            _ if !it.stands() => false,
            dtype if !dtype.is_differentiable() => dtype != DType::Bool,
            _ if self.is_derivative() => it.got.is_finite(),
            _ => self.same_function && it.gap().is_infinite(),
        };
        let (mut jumps, mut closes) = (false, vec![false; budget.suspects.len()]);
        let (epsilon, sides, mut chose) = (budget.format.epsilon(), budget.sides, false);
        for round in 0..ROUNDS {
            let suspects = &mut budget.suspects;
            if !suspects.iter().any(may_choose) {
                break;
            }
            // A sum such as `x + 1` rounds a small element by far more than its own ulp.
            let share = 2.0 * epsilon.powf(1.0 - round as f64 / (3 * ROUNDS) as f64);
            let further = shaken(&self.request.inputs, 3.0 * share, 0.0, &mut rng.clone());
            let point = shaken(&self.request.inputs, share, 0.0, rng);
            let near = sides.expected(&point, suspects).unwrap_or_default();
            // A smooth result goes on changing further out, and a jump does not.
            let is_jump = |((it, near), far): ((&Suspect, &Trusted), Trusted)| {
                let moved = distance(near.value, it.expected);
                moved > 2.0 * distance(far.value, near.value).min(f64::MAX / 4.0)
                    && 4.0 * moved > it.gap().min(it.size).max(16.0 * it.error)
                    && moved <= 4.0 * it.gap()
            };
            let far = || sides.expected(&further, suspects).unwrap_or_default();
            jumps = jumps || suspects.iter().zip(&near).zip(far()).any(is_jump);
            let got = sides.got(&point, suspects).unwrap_or_default();
            for (at, (got, near)) in got.into_iter().zip(near).enumerate() {
                let (it, gap) = (&mut suspects[at], distance(got, near.value));
                closes[at] |= gap <= it.tolerance().max(it.gap().min(near.largest) / 16.0);
                if jumps && closes[at] && may_choose(it) {
                    (it.got, chose) = (it.expected, true);
                }
            }
        }
        chose
    }

    /// Whether the call's `error` is a refusal of a singular point, as a solver's is: the call
    /// works a rounding away, where the trusted result is quite another.
    pub fn is_singular(&self, expected: &[Array], rng: &mut Rng) -> bool {
        const TRIES: usize = 4;
        let epsilon = self.request.input_format().epsilon();
        let size = |arrays: &[Array]| {
            arrays
                .iter()
                .map(|it| largest(it.values().iter()))
                .fold(0.0, f64::max)
        };
        (0..TRIES).any(|_| {
            let point = shaken(&self.request.inputs, 4.0 * epsilon, 0.0, rng);
            let moved = |(a, b): (&Array, &Array)| {
                let (a, b) = (a.values(), b.values());
                a.iter()
                    .zip(b.iter())
                    .map(|(&a, &b)| distance(a, b))
                    .fold(0.0, f64::max)
            };
            let unstable = |other: Vec<Array>| {
                let moved = other.iter().zip(expected).map(moved).fold(0.0, f64::max);
                moved > 0.25 * size(expected)
                    && moved > tolerance::repeatable_noise(self.request.input_format())
            };
            (self.trusted)(&point).is_ok_and(unstable) && self.request.view.eval(&point).is_ok()
        })
    }
}
