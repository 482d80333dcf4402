//! Decides whether two ways of computing the same arrays agree, element by element.

use super::budget::{Budget, SPREAD, Sides, Suspect, Trusted, distance};
use super::ordinary::{is_round, rounded_anew, shaken};
use super::profile::Profile;
use super::tolerance;
use crate::eval::{Call, Request};
use crate::model::{Array, CallError, DType, Rng, coarsest, same_shapes};
use crate::numerics::{Sum, largest, median, typical};
use std::cell::LazyCell;

/// The most elements whose error terms are measured; the worst ones are kept.
const MOST_SUSPECTS: usize = 4096;
/// A derivative differs between dtypes by up to this many times as much as the values do.
const AMPLIFICATION: f64 = 8.0;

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
    /// The format that the trusted side works in, if it is that function in a wider dtype.
    pub wide: Option<DType>,
    /// The relative error of the values that a derivative is taken of. Its terms share that.
    pub value_error: f64,
}

/// How closely two results agree.
pub(crate) struct Agreement {
    /// For each output, its gaps and its expected values.
    pub norms: Vec<[Sum; 2]>,
    /// Whether gaps were left out of those norms, as other valid choices at a kink or a tie.
    pub other_choices: bool,
}

/// The largest gap between two lists of arrays, relative to their size.
pub(crate) fn relative_gap(got: &[Array], expected: &[Array]) -> f64 {
    let of_array = |(got, expected): (&Array, &Array)| {
        let (got, expected) = (got.values(), expected.values());
        let usual = typical(&expected);
        let relative = |(&a, &b): (&f64, &f64)| distance(a, b) / (b.abs() + usual);
        let gaps = got.iter().zip(expected.iter()).map(relative);
        gaps.filter(|gap| gap.is_finite()).fold(0.0, f64::max)
    };
    let pairs = got.iter().zip(expected);
    let floating = pairs.filter(|(got, _)| got.dtype().is_differentiable());
    floating.map(of_array).fold(0.0, f64::max)
}

/// The largest relative gap between the values of `call` and those in a wider dtype, at points
/// nearby. It is zero unless the forward pass loses more digits than any result in its `format` may.
pub(crate) fn lost_digits(call: &Call<'_>, format: DType, rng: &mut Rng) -> f64 {
    /// A flat step, as `cos` is near 0, needs a move of this share to be rounded anew.
    const SHARE: f64 = 1.0 / 16.0;
    const MOVES: i32 = 12;
    let Some(wide) = call.request().call_wider() else {
        return 0.0;
    };
    let gap = |number: i32| {
        let point = rounded_anew(&call.inputs, SHARE / 2f64.powi(number), is_round, rng);
        let (narrow, wide) = (call.at(&point)?, wide.at(&point)?);
        Some(relative_gap(&narrow.outputs, &wide.outputs))
    };
    // A gap that would excuse any derivative comes from a jump of the function between the two.
    let telling = tolerance::relative(format)..1.0 / AMPLIFICATION;
    let gaps = (0..MOVES).filter_map(gap).filter(|it| telling.contains(it));
    gaps.fold(0.0, f64::max)
}

/// A pair with the results that it gave.
struct Results<'s, 'a> {
    pair: &'s Pair<'s, 'a>,
    like: &'s [Array],
}

impl Sides for Results<'_, '_> {
    fn got(&self, inputs: &[Array], suspects: &[Suspect]) -> Option<Vec<f64>> {
        let outputs = self.pair.request.view.eval(inputs).ok()?;
        let values: Vec<_> = outputs.iter().map(Array::values).collect();
        let picked = suspects.iter().map(|it| values[it.output][it.at]);
        same_shapes(&outputs, self.like).then(|| picked.collect())
    }

    fn expected(&self, inputs: &[Array], suspects: &[Suspect]) -> Option<Vec<Trusted>> {
        let outputs = (self.pair.trusted)(inputs).ok()?;
        let values: Vec<_> = outputs.iter().map(Array::values).collect();
        let sizes: Vec<f64> = outputs.iter().map(Array::largest).collect();
        let trusted = |it: &Suspect| Trusted {
            value: values[it.output][it.at],
            largest: sizes[it.output],
        };
        same_shapes(&outputs, self.like).then(|| suspects.iter().map(trusted).collect())
    }
}

impl<'s, 'a> Pair<'s, 'a> {
    pub fn new(profile: &'s Profile<'s>, request: &'s Request<'a>, trusted: Side<'s>) -> Self {
        Self {
            profile,
            request,
            trusted,
            relative: request.view.session.rtol,
            same_function: false,
            wide: None,
            value_error: 0.0,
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
        let inputs = self.request.inputs.iter().map(|it| it.array.largest());
        let terms = LazyCell::new(|| match self.is_derivative() {
            true => {
                let seeds = inputs.skip(self.request.view.session.arity);
                // A wide side measures the terms, so no other output need stand in for them.
                let others = expected.iter().filter(|_| self.wide.is_none());
                seeds.chain(others.map(Array::largest)).fold(0.0, f64::max)
            }
            false => inputs.fold(0.0, f64::max).min(1.0),
        });
        let pairs = got.iter().zip(expected).enumerate();
        for (output, (got, expected)) in pairs.filter(|(_, (a, b))| !a.same_values(b)) {
            let format = working.coarser(got.dtype());
            let inexact = f64::from(got.dtype().is_differentiable());
            let (error, terms) = (inexact * format.min_positive(), inexact * *terms);
            let relative = tolerance::relative(format).max(self.relative);
            let relative = relative.max(AMPLIFICATION * self.value_error);
            let is_huge = |it: f64| inexact * it.abs() > tolerance::near_overflow(format);
            let (got, expected) = (got.values(), expected.values());
            let usual = typical(&expected);
            for (at, (&got, &expected)) in got.iter().zip(expected.iter()).enumerate() {
                let size = inexact * (largest([&expected]) + usual);
                // Where the trusted side has no derivative, any answer is as good.
                let undefined = self.is_derivative() && !expected.is_finite();
                let saturates = got == format.max_value().copysign(expected);
                let overflows = is_huge(largest([&expected])) && (saturates || !got.is_finite());
                let rounding = relative * size;
                if !undefined && !overflows {
                    visit(Suspect {
                        output,
                        at,
                        got,
                        expected,
                        error,
                        rounding,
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

    /// The worst number on which the results disagree, if there is one. Their shapes must agree.
    pub fn compare(
        &self,
        got: &[Array],
        expected: &[Array],
        rng: &mut Rng,
    ) -> Result<Agreement, Suspect> {
        let (pair, like) = (self, got);
        let sides = Results { pair, like };
        let (mut budget, working) = self.budget(&sides, expected, rng);
        budget.conditioning(|inputs, share| rounded_anew(inputs, share, is_round, rng));
        let other_choices = self.allow_choices(&mut budget, got, rng);
        budget.noise(false, rng);
        budget.sticky_rounding(rng);
        budget.narrower_rounding(rng);
        if let Some(&suspect) = budget.suspects.iter().find(|it| it.stands()) {
            return Err(suspect);
        }
        let mut norms = vec![[Sum::default(); 2]; got.len()];
        // The suspects that were choices have no gap left.
        self.each_gap(got, expected, working, |it| {
            let is_choice = other_choices && it.stands();
            norms[it.output][0].add(if is_choice { 0.0 } else { it.gap() });
        });
        for it in budget.suspects.iter().filter(|_| other_choices) {
            norms[it.output][0].add(it.gap());
        }
        for (norms, expected) in norms.iter_mut().zip(expected) {
            norms[1] = expected.values().iter().map(|it| largest([it])).collect();
        }
        Ok(Agreement {
            norms,
            other_choices,
        })
    }

    /// The number in which two runs of one call differ by more than reordered sums do, if any.
    pub fn compare_runs(&self, again: &[Array], first: &[Array], rng: &mut Rng) -> Option<Suspect> {
        let (pair, like) = (self, again);
        let sides = Results { pair, like };
        let (budget, _) = self.budget(&sides, first, rng);
        let beyond = |it: &Suspect| it.stands() && it.gap() > budget.reordering(it);
        budget.suspects.iter().copied().find(beyond)
    }

    /// The budget with its cancellation term, and the format that the function works in. The
    /// trusted side vouches for the formula, so noise is capped relative to the result's size
    /// where it does not saturate.
    fn budget<'b>(
        &'b self,
        sides: &'b Results<'b, 'a>,
        expected: &[Array],
        rng: &mut Rng,
    ) -> (Budget<'b, 'a>, DType) {
        let (got, mut working) = (sides.like, self.request.input_format());
        let mut suspects = self.suspects(got, expected, working);
        if !suspects.is_empty() && self.profile.working().epsilon() > working.epsilon() {
            working = self.profile.working();
            suspects = self.suspects(got, expected, working);
        }
        let format = working.coarser(coarsest(suspects.iter().map(|it| &got[it.output])));
        let mut budget = Budget::new(self.request, format, sides, suspects);
        if let Some(wide) = self.wide {
            budget.hidden_terms(wide, rng);
        }
        if budget.is_met() {
            return (budget, working);
        }
        // A rounding error stays as small on the way to an ordinary point, whereas a fault grows
        // with the result.
        let mut gaps = vec![Vec::new(); budget.suspects.len()];
        let visit = |point: &[Array], expected: &[Trusted]| {
            for ((got, it), gaps) in budget.got(point).iter().zip(expected).zip(&mut gaps) {
                gaps.push(((got - it.value).abs() - format.epsilon().sqrt() * it.largest).max(0.0));
            }
        };
        let (sizes, mut is_local) = (budget.unsaturated_sizes(visit, rng), true);
        // Only another dtype rounds those terms differently.
        let growth = self.wide.map_or(1.0, |_| budget.growth());
        for ((suspect, size), gaps) in budget.suspects.iter_mut().zip(sizes).zip(gaps) {
            let size = size * f64::from(got[suspect.output].dtype().is_differentiable());
            let of_terms = (SPREAD * self.value_error).min(tolerance::relative(format));
            let term = suspect
                .cancellation(growth * size, format)
                .max(of_terms * size);
            let stays_small = median(gaps) <= term;
            suspect.allow(f64::from(stays_small) * term);
            suspect.size += size;
            is_local &= stays_small;
        }
        // `1 + x` rounds a tiny `x` by an ulp of 1, and the derivative is that of the point it lands on.
        if (is_local || self.wide.is_some()) && self.same_function && self.is_derivative() {
            budget.conditioning(|inputs, share| shaken(inputs, share, 1.0, rng));
        }
        (budget, working)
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
        let (epsilon, inputs, mut chose) = (budget.format.epsilon(), &self.request.inputs, false);
        for round in 0..ROUNDS {
            if !budget.suspects.iter().any(may_choose) || self.request.view.session.is_spent() {
                break;
            }
            // A sum such as `x + 1` rounds a small element by far more than its own ulp. A long
            // move would turn a wave, though.
            let finest = epsilon
                .cbrt()
                .max(32.0 * epsilon * self.profile.magnitude());
            let share = 2.0 * epsilon / finest.min(1.0).powf(round as f64 / ROUNDS as f64);
            let along = rng.clone();
            let point = shaken(inputs, share, 0.0, rng);
            let (got, near) = (budget.got(&point), budget.expected(&point));
            if !jumps {
                let outer = |it: f64| shaken(inputs, it * share, 0.0, &mut along.clone());
                let [far, farthest] = [3.0, 5.0].map(|it| budget.expected(&outer(it)));
                let mut lines = budget.suspects.iter().zip(&near).zip(far).zip(farthest);
                jumps = lines.any(|(((it, near), far), farthest)| {
                    is_jump(it, [near.value, far.value, farthest.value])
                });
            }
            for (at, (got, near)) in got.into_iter().zip(near).enumerate() {
                let (it, gap) = (&mut budget.suspects[at], distance(got, near.value));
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
        let format = self.request.input_format();
        let sizes = expected.iter().map(Array::largest);
        let least = (sizes.fold(0.0, f64::max) / 4.0).max(tolerance::repeatable_noise(format));
        let differs = |(a, b): (&Array, &Array)| {
            let (a, b) = (a.values(), b.values());
            a.iter().zip(&*b).any(|(&a, &b)| distance(a, b) > least)
        };
        (0..TRIES).any(|_| {
            let point = shaken(&self.request.inputs, 4.0 * format.epsilon(), 0.0, rng);
            let unstable = |other: Vec<Array>| other.iter().zip(expected).any(differs);
            (self.trusted)(&point).is_ok_and(unstable) && self.request.view.eval(&point).is_ok()
        })
    }
}

/// Whether the trusted side of `suspect` jumps by about its gap, given its values one, three and
/// five steps away. A smooth result goes on changing further out, and a jump does not. It may lie
/// on a slope, which the outer two show.
fn is_jump(suspect: &Suspect, [near, far, farthest]: [f64; 3]) -> bool {
    let least = suspect.gap().min(suspect.size).max(16.0 * suspect.error) / 4.0;
    let slopes = [0.0, (farthest - far) / 2.0].into_iter();
    slopes.filter(|it| it.is_finite()).any(|slope| {
        let moved = distance(near - slope, suspect.expected);
        let onward = distance(far - 2.0 * slope, near).min(f64::MAX / 4.0);
        moved > least.max(2.0 * onward) && moved <= 4.0 * suspect.gap()
    })
}
