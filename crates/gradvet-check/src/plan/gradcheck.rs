//! PyTorch's `gradcheck` and `gradgradcheck`, as a choice of the checker's own trials.

use super::tally::{Tally, merge};
use super::{FORWARD, Fill, Plan, REVERSE, Step, Trial};
use crate::call::Call;
use crate::derivative::{Depth, Mode};
use crate::outcome::Outcome;
use crate::{Check, CheckResult, Claim, Error, GradcheckOptions, Layout, Options};

/// The batch size of batched gradients.
const BATCH: usize = 2;

fn plan(given: Call<'_>) -> Plan<'_> {
    Plan::new(given, Options::new().explore(false).shrink(false))
}

impl Plan<'_> {
    /// Judges the derivative that `steps` end in, once or twice, and with cotangents left out.
    fn judge_derivative(
        &self,
        check: Check,
        steps: &[Step],
        fill: &Fill,
        options: &GradcheckOptions,
    ) -> CheckResult {
        let mut tally = Tally::new(check).allowing(self.given.view.session.allowance.relative);
        let mut recipes = vec![steps.to_vec(); if options.fast_mode { 1 } else { 2 }];
        if options.check_undefined_grad && steps == [REVERSE] && self.given.varying.len() > 1 {
            recipes.extend(
                self.given
                    .varying
                    .iter()
                    .map(|&output| vec![Step::OnlyOutput(output), REVERSE]),
            );
        }
        for (number, steps) in recipes.into_iter().enumerate() {
            let principal = !matches!(steps[0], Step::OnlyOutput(_));
            let trial = Trial {
                fill: fill.clone(),
                ..Trial::new(Claim::Differences, steps)
            };
            let depth = Depth {
                zero_seeds: options.check_undefined_grad,
                ..Depth::principal(1)
            };
            match trial.attempt(&self.given, depth, &mut self.rng(number)) {
                Outcome::Fault(fault) => {
                    self.file(&mut tally, &trial, &self.given, fault);
                    break;
                }
                other => tally.record(other, principal),
            }
        }
        tally.finish(&self.given.inputs)
    }

    fn judge_all(
        &self,
        check: Check,
        claim: Claim,
        recipes: &[(bool, Vec<Step>)],
        fill: &Fill,
    ) -> Option<CheckResult> {
        let mut tally = Tally::new(check);
        for (_, steps) in recipes.iter().filter(|(wanted, _)| *wanted) {
            self.attempt(
                &mut tally,
                &Trial {
                    fill: fill.clone(),
                    ..Trial::new(claim, steps.clone())
                },
                &self.given,
            );
        }
        self.finish(tally)
    }
}

pub(crate) fn gradcheck(
    given: Call<'_>,
    options: &GradcheckOptions,
) -> Result<Vec<CheckResult>, Error> {
    let needs =
        |option: &str, other: &str| Err(Error::BadOption(format!("{option} needs {other}")));
    let (backward, forward) = (options.check_backward_ad, options.check_forward_ad);
    if !backward && !forward {
        return needs("gradcheck", "check_forward_ad or check_backward_ad");
    } else if options.check_batched_grad && !backward {
        return needs("check_batched_grad", "check_backward_ad");
    } else if options.check_batched_forward_grad && !forward {
        return needs("check_batched_forward_grad", "check_forward_ad");
    }
    let (plan, fill) = (plan(given), &Fill::Random);
    let mut results = Vec::new();
    results
        .extend(backward.then(|| plan.judge_derivative(Check::Reverse, &[REVERSE], fill, options)));
    results
        .extend(forward.then(|| plan.judge_derivative(Check::Forward, &[FORWARD], fill, options)));
    let batched = [
        (options.check_batched_grad, vec![Step::Stacked(BATCH)]),
        (
            options.check_batched_forward_grad,
            vec![FORWARD, Step::MapSeeds(BATCH)],
        ),
    ];
    results.extend(plan.judge_all(Check::Batched, Claim::Loop, &batched, fill));
    results.extend(plan.judge_all(
        Check::Purity,
        Claim::Repeatable,
        &[(backward, vec![REVERSE])],
        fill,
    ));
    Ok(results)
}

/// The cotangents that the caller gave, if they fit the outputs.
fn given_fill(given: &Call<'_>, options: &GradcheckOptions) -> Result<Fill, Error> {
    let Some(cotangents) = &options.grad_outputs else {
        return Ok(Fill::Random);
    };
    let shapes = |arrays: Vec<&crate::Array>| {
        arrays
            .iter()
            .map(|array| array.shape().to_vec())
            .collect::<Vec<_>>()
    };
    let (has, needs) = (
        shapes(cotangents.iter().collect()),
        shapes(given.varying.iter().map(|&at| &given.outputs[at]).collect()),
    );
    if has != needs {
        return Err(Error::BadOption(format!(
            "grad_outputs has shapes {has:?}, but the differentiable outputs have {needs:?}"
        )));
    }
    Ok(Fill::Given(cotangents.clone()))
}

pub(crate) fn gradgradcheck(
    given: Call<'_>,
    options: &GradcheckOptions,
) -> Result<Vec<CheckResult>, Error> {
    if !options.check_rev_over_rev && !options.check_fwd_over_rev {
        return Err(Error::BadOption(
            "gradgradcheck needs check_fwd_over_rev or check_rev_over_rev".to_owned(),
        ));
    } else if options.check_batched_grad && !options.check_rev_over_rev {
        return Err(Error::BadOption(
            "check_batched_grad needs check_rev_over_rev".to_owned(),
        ));
    }
    let fill = given_fill(&given, options)?;
    let spaced = options.gen_non_contig_grad_outputs
        && fill == Fill::Random
        && given.varying.iter().any(|&at| given.outputs[at].len() > 1);
    let inner: Vec<Step> = [REVERSE]
        .into_iter()
        .chain(spaced.then_some(Step::ArrangeSeeds(Some(Layout::Spaced))))
        .collect();
    let over = |step| [&inner[..], &[step]].concat();
    let plan = plan(given);
    let modes = [
        (options.check_rev_over_rev, Mode::Reverse),
        (options.check_fwd_over_rev, Mode::Forward),
    ];
    let judge = |&(_, mode): &(bool, Mode)| {
        plan.judge_derivative(
            Check::SecondOrder,
            &over(Step::Derive(mode)),
            &fill,
            options,
        )
    };
    let mut results = vec![merge(
        Check::SecondOrder,
        modes
            .iter()
            .filter(|(wanted, _)| *wanted)
            .map(judge)
            .collect(),
    )];
    results.extend(plan.judge_all(
        Check::Batched,
        Claim::Loop,
        &[(options.check_batched_grad, over(Step::Stacked(BATCH)))],
        &fill,
    ));
    results.extend(plan.judge_all(
        Check::Purity,
        Claim::Repeatable,
        &[(options.check_rev_over_rev, over(REVERSE))],
        &fill,
    ));
    Ok(results)
}
