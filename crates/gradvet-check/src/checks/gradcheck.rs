//! PyTorch's `gradcheck` and `gradgradcheck`. An entry of the Jacobian may be off by
//! `atol + rtol·|expected|`, and no more.
//!
//! A few projections show that of most right functions at once. Otherwise the entries are compared
//! one by one, and a call that is too close to decide is inconclusive.

use super::derivative::{Effort, refuted};
use super::jacobian::Jacobian;
use super::judgement::{Fault, Judgement};
use super::plan::Plan;
use super::purity::repeatable_within;
use super::recipe::{FORWARD, Fill, REVERSE, Recipe, Step};
use super::tally::{Checked, Tally, merge};
use crate::eval::Call;
use crate::model::{
    Array, CallError, Check, Claim, DType, Error, Function, GradcheckOptions, Layout, Mode,
    Outputs, Rng, Transform,
};
use crate::oracle::{Point, Projection, Ruling, axis_direction, test};

/// The batch size of batched gradients.
const BATCH: usize = 2;
/// The largest Jacobian that is compared entry by entry to decide a gap, and to rule one out. In a
/// dtype narrower than f64 the differences are no finer that way, and only few are worth it.
const MOST_ENTRIES: usize = 1 << 24;
const MOST_TO_RULE_OUT: usize = 1 << 20;
const MOST_NARROW: usize = 1 << 12;
/// Fast mode is asked for where calls are dear.
const MOST_IF_FAST: usize = 1 << 16;
/// The most entries beyond the tolerance that get a careful test.
const MOST_TESTED: usize = 8;

/// A function whose gradients are cast to their inputs' dtypes, so that a wrong dtype is no fault.
pub(crate) struct AnyGradientDtype<'a>(pub &'a dyn Function);

impl Function for AnyGradientDtype<'_> {
    fn call(&self, transforms: &[Transform], inputs: &[Array]) -> Result<Outputs, CallError> {
        let mut outputs = self.0.call(transforms, inputs)?;
        if let Some(Transform::Reverse { wrt, .. }) = transforms.last() {
            for (gradient, &at) in outputs.arrays.iter_mut().zip(wrt) {
                if gradient.dtype().is_complex() == inputs[at].dtype().is_complex() {
                    *gradient = gradient.cast(inputs[at].dtype());
                }
            }
        }
        Ok(outputs)
    }

    fn output_name(&self, index: usize) -> Option<String> {
        self.0.output_name(index)
    }

    fn is_constant_output(&self, index: usize) -> bool {
        self.0.is_constant_output(index)
    }

    fn controls(&self) -> Vec<Box<dyn Function + '_>> {
        self.0.controls()
    }
}

struct Gradcheck<'p, 'a> {
    plan: &'p Plan<'a>,
    options: &'p GradcheckOptions,
    fill: Fill,
}

impl<'a> Gradcheck<'_, 'a> {
    fn recipe(&self, claim: Claim, steps: &[Step]) -> Recipe {
        Recipe {
            fill: self.fill.clone(),
            ..Recipe::new(claim, steps)
        }
    }

    fn allowed(&self, expected: f64) -> f64 {
        self.options.atol + self.options.rtol * expected.abs()
    }

    /// Whether `fault` is one at any tolerance, or is one entry that is surely beyond this one.
    fn is_beyond(&self, fault: &Fault) -> bool {
        let Some(entry) = fault.finding.entry.as_ref().filter(|it| it.got.is_finite()) else {
            return true;
        };
        let count = |arrays: &[Array]| {
            arrays
                .iter()
                .map(|it| it.values().iter().filter(|it| **it != 0.0).count())
                .sum()
        };
        match fault
            .finding
            .probe
            .as_ref()
            .map(|it| (count(&it.direction), count(&it.weights)))
        {
            Some((_, 0usize)) => true,
            Some((1usize, 1)) => {
                (entry.got - entry.expected).abs() - entry.uncertainty
                    > self.allowed(entry.expected)
            }
            _ => false,
        }
    }

    /// Judges the derivative in `mode` of what `inner` makes.
    fn derivative(&self, inner: &[Step], mode: Mode, effort: Effort) -> Judgement {
        let (plan, label) = (self.plan, (inner, mode));
        let recipe = self.recipe(Claim::Differences, &[inner, &[Step::Derive(mode)]].concat());
        let judgement = recipe.judge(&plan.profile, &plan.given, effort, &mut plan.rng(label));
        // The same stream gives the same cotangents again.
        let call = || {
            self.recipe(Claim::Differences, inner)
                .call(&plan.given, &mut plan.rng(label))
                .ok()
        };
        let entries = |call: &Call<'_>| {
            let reals = |mode| {
                call.seed_templates(mode)
                    .into_iter()
                    .map(Array::reals)
                    .sum::<usize>()
            };
            reals(Mode::Reverse).saturating_mul(reals(Mode::Forward))
        };
        let is_double = plan.given.format() == DType::F64;
        let is_fast = is_double && self.options.fast_mode;
        match judgement {
            Judgement::Fault(fault) if !self.is_beyond(&fault) => {
                let most = if is_fast { MOST_IF_FAST } else { MOST_ENTRIES };
                match call().filter(|it| entries(it) <= most) {
                    Some(call) => self.entry_by_entry(&call, mode, &mut plan.rng("entries")),
                    None => too_close(),
                }
            }
            Judgement::Agreed(evidence) if effort == Effort::Given => {
                let certain = evidence
                    .resolution
                    .is_none_or(|it| it.any.is_some_and(|any| any.absolute <= self.options.atol));
                let most = match is_double {
                    true => MOST_TO_RULE_OUT,
                    false => MOST_NARROW,
                };
                let is_fine = evidence
                    .resolution
                    .is_some_and(|it| it.shared <= self.options.rtol);
                let is_settled = certain || (is_fast && is_fine);
                match (!is_settled)
                    .then(call)
                    .flatten()
                    .filter(|it| entries(it) <= most)
                {
                    Some(call) => self.entry_by_entry(&call, mode, &mut plan.rng("entries")),
                    None => Judgement::Agreed(evidence),
                }
            }
            other => other,
        }
    }

    fn entry_by_entry(&self, call: &Call<'_>, mode: Mode, rng: &mut Rng) -> Judgement {
        let precise = Point::precise(&self.plan.profile, call, mode, rng);
        let point = Point::as_given(&self.plan.profile, call).with_values_of(&precise);
        let (mut doubtful, mut tested) = (false, 0);
        for (from, input) in call.moving().enumerate() {
            for (to, output) in call.results().enumerate() {
                let Some(block) = Jacobian::measure(
                    &precise,
                    &point,
                    mode,
                    (from, 0..input.array.reals()),
                    (to, 0..output.reals()),
                ) else {
                    return too_close();
                };
                let gap = |at: usize| (block.got[at] - block.expected[at]).abs();
                let rounding = |at: usize| point.relative_tolerance() * block.expected[at].abs();
                // An entry is right if it is within the tolerance, or within what can be measured.
                let is_open = |&at: &usize| {
                    gap(at) + block.error[at] > self.allowed(block.expected[at])
                        && gap(at) > block.error[at] + rounding(at)
                };
                let mut open: Vec<usize> = (0..block.got.len()).filter(is_open).collect();
                let excess =
                    |at: usize| gap(at) / (self.allowed(block.expected[at]) + block.error[at]);
                open.sort_by(|&a, &b| excess(b).total_cmp(&excess(a)));
                for at in open {
                    tested += 1;
                    if tested > MOST_TESTED {
                        doubtful |= call.format() == DType::F64;
                        break;
                    }
                    let (row, column) = (at / block.columns.len(), at % block.columns.len());
                    let (direction, weights) = (
                        axis_direction(&point, from, column),
                        point.unit_weights(to, row),
                    );
                    let projection = Projection::new(mode, &direction, &weights);
                    if let Ruling::Disagree(refutation) = test(&point, projection, rng) {
                        let fault = refuted(&point, projection, &refutation);
                        if self.is_beyond(&fault) {
                            return Judgement::Fault(fault);
                        }
                        doubtful = true;
                    } else {
                        doubtful |= call.format() == DType::F64;
                    }
                }
            }
        }
        if doubtful {
            too_close()
        } else {
            Judgement::agreed()
        }
    }

    /// The result for the derivative in `mode` of what `inner` makes, also with cotangents left out.
    fn judge_derivative(&self, check: Check, inner: &[Step], mode: Mode) -> Checked<'a> {
        let (given, mut tally) = (&self.plan.given, Tally::new(check));
        let undefined = self.options.check_undefined_grad
            && (inner, mode) == (&[], Mode::Reverse)
            && given.varying.len() > 1;
        let alone = given
            .varying
            .iter()
            .filter(|_| undefined)
            .map(|&output| (vec![Step::OnlyOutput(output)], Effort::QUICK));
        for (steps, effort) in [(inner.to_vec(), Effort::Given)].into_iter().chain(alone) {
            match self.derivative(&steps, mode, effort) {
                Judgement::Fault(fault) => {
                    tally.file(
                        fault,
                        &self.recipe(
                            Claim::Differences,
                            &[steps, vec![Step::Derive(mode)]].concat(),
                        ),
                        given,
                    );
                    break;
                }
                other if effort == Effort::Given => tally.record(other),
                _ => {}
            }
        }
        tally.finish()
    }

    fn batched(&self, ways: &[(bool, Vec<Step>)]) -> Option<Checked<'a>> {
        let mut tally = Tally::new(Check::Batched);
        for (_, steps) in ways.iter().filter(|(wanted, _)| *wanted) {
            self.plan.test(
                &mut tally,
                &self.recipe(Claim::Loop, steps),
                &self.plan.given,
            );
        }
        tally.finish_if_tested()
    }

    fn repeatable(&self, steps: &[Step]) -> Option<Checked<'a>> {
        let (given, recipe) = (&self.plan.given, self.recipe(Claim::Repeatable, steps));
        let request = recipe
            .request(given, &mut self.plan.rng("repeatable"))
            .ok()?;
        let mut tally = Tally::new(Check::Purity);
        match repeatable_within(&request, self.options.nondet_tol) {
            Judgement::Fault(fault) => tally.file(fault, &recipe, given),
            other => tally.record(other),
        }
        tally.finish_if_tested()
    }
}

fn too_close() -> Judgement {
    Judgement::Unresolved(
        "The derivative could not be shown to be within the tolerance, nor beyond it.".to_owned(),
    )
}

fn needs<T>(option: &str, other: &str) -> Result<T, Error> {
    Err(Error::BadOption(format!("{option} needs {other}")))
}

pub(crate) fn gradcheck<'a>(
    plan: &Plan<'a>,
    options: &GradcheckOptions,
) -> Result<Vec<Checked<'a>>, Error> {
    let (backward, forward) = (options.check_backward_ad, options.check_forward_ad);
    if !backward && !forward {
        return needs("gradcheck", "check_forward_ad or check_backward_ad");
    } else if options.check_batched_grad && !backward {
        return needs("check_batched_grad", "check_backward_ad");
    } else if options.check_batched_forward_grad && !forward {
        return needs("check_batched_forward_grad", "check_forward_ad");
    }
    let run = Gradcheck {
        plan,
        options,
        fill: Fill::Random,
    };
    let results = [
        backward.then(|| run.judge_derivative(Check::Reverse, &[], Mode::Reverse)),
        forward.then(|| run.judge_derivative(Check::Forward, &[], Mode::Forward)),
        run.batched(&[
            (options.check_batched_grad, vec![Step::Stacked(BATCH)]),
            (
                options.check_batched_forward_grad,
                vec![FORWARD, Step::MapSeeds(BATCH)],
            ),
        ]),
        backward.then(|| run.repeatable(&[REVERSE])).flatten(),
    ];
    Ok(results.into_iter().flatten().collect())
}

/// The cotangents that the caller gave, if they fit the outputs.
fn given_fill(given: &Call<'_>, options: &GradcheckOptions) -> Result<Fill, Error> {
    let Some(cotangents) = &options.grad_outputs else {
        return Ok(Fill::Random);
    };
    let has: Vec<_> = cotangents.iter().map(Array::shape).collect();
    let needs: Vec<_> = given.results().map(Array::shape).collect();
    if has != needs {
        return Err(Error::BadOption(format!(
            "grad_outputs has shapes {has:?}, but the differentiable outputs have {needs:?}"
        )));
    }
    Ok(Fill::Given(cotangents.clone()))
}

pub(crate) fn gradgradcheck<'a>(
    plan: &Plan<'a>,
    options: &GradcheckOptions,
) -> Result<Vec<Checked<'a>>, Error> {
    let (backward, forward) = (options.check_rev_over_rev, options.check_fwd_over_rev);
    if !backward && !forward {
        return needs("gradgradcheck", "check_fwd_over_rev or check_rev_over_rev");
    } else if options.check_batched_grad && !backward {
        return needs("check_batched_grad", "check_rev_over_rev");
    }
    let run = Gradcheck {
        plan,
        options,
        fill: given_fill(&plan.given, options)?,
    };
    let spaced = options.gen_non_contig_grad_outputs
        && run.fill == Fill::Random
        && plan.given.results().any(|y| y.len() > 1);
    let inner: Vec<Step> = [REVERSE]
        .into_iter()
        .chain(spaced.then_some(Step::ArrangeSeeds(Some(Layout::Spaced))))
        .collect();
    let over = |step| [&inner[..], &[step]].concat();
    let modes = [(backward, Mode::Reverse), (forward, Mode::Forward)]
        .into_iter()
        .filter(|(wanted, _)| *wanted);
    let modes = modes.map(|(_, mode)| run.judge_derivative(Check::SecondOrder, &inner, mode));
    let results = [
        Some(merge(Check::SecondOrder, modes.collect())),
        run.batched(&[(options.check_batched_grad, over(Step::Stacked(BATCH)))]),
        backward.then(|| run.repeatable(&over(REVERSE))).flatten(),
    ];
    Ok(results.into_iter().flatten().collect())
}
