//! `compiled`: under its library's compiler, a function gives the eager values and gradients.
//!
//! Each shape and dtype costs a compilation, so the points keep those of the given input.

use super::derivative::Effort;
use super::judgement::Judgement;
use super::plan::Plan;
use super::recipe::{REVERSE, Recipe, Step};
use super::tally::{Checked, Tally, merge};
use crate::eval::Call;
use crate::model::{Check, Claim, Compiler, EAGER, arrays, element_count, same_shapes};

/// Other values are tried only in inputs of up to this many elements, as they cannot be cut down.
const MOST_EXPLORED: usize = 4096;
/// A compiler that takes any size gets so many others. A size of 1 is still compiled apart.
const OTHER_SIZES: usize = 2;

const EAGER_IS_WRONG: &str = "Where the eager gradient is wrong, the compiled one is not judged.";

/// Judges each compiler in turn, up to the first that goes wrong.
pub(crate) fn compiled<'a>(plan: &Plan<'a>) -> Option<Checked<'a>> {
    let mut compilers = plan.given.view.session.function.compilers();
    compilers.retain(|it| it.is_own || plan.options.checks.is_some());
    let explored = if compilers.is_empty() {
        Vec::new()
    } else {
        explored(plan)
    };
    let (mut parts, mut right) = (Vec::new(), Vec::new());
    for compiler in &compilers {
        let points = points_of(plan, compiler, &explored);
        let judge = |stage| judge_stage(plan, compiler, stage, &points);
        let (last, earlier) = compiler.stages.split_last()?;
        let mut tally = judge(last);
        if tally.is_clean() {
            right.extend((!tally.is_unsupported()).then_some(last.as_str()));
            parts.extend(tally.finish_if_tested());
            continue;
        }
        for stage in earlier {
            let sooner = judge(stage);
            if !sooner.is_clean() {
                tally = sooner;
                break;
            }
            right.push(stage);
        }
        let mut checked = tally.finish();
        let is_right = right.last().map(|it| format!("It is right under {it}."));
        is_right.into_iter().for_each(|it| checked.result.note(it));
        return Some(checked);
    }
    (!parts.is_empty()).then(|| merge(Check::Compiled, parts))
}

fn explored<'a>(plan: &Plan<'a>) -> Vec<Call<'a>> {
    let (given, options) = (&plan.given, &plan.options);
    if !options.explore || element_count(&given.inputs) > MOST_EXPLORED {
        return plan.explored().iter().map(|it| it.call.clone()).collect();
    }
    let points = (plan.explorer).points(given, plan.range(), false, plan.share(), options.seed);
    points.into_iter().map(|it| it.call).collect()
}

/// The given point, then those of `explored` that need no further compilation.
fn points_of<'p, 'a>(
    plan: &'p Plan<'a>,
    compiler: &Compiler,
    explored: &'p [Call<'a>],
) -> Vec<&'p Call<'a>> {
    let given = arrays(&plan.given.inputs);
    let is_alike = |it: &&Call<'_>| same_shapes(&arrays(&it.inputs), &given);
    let (alike, resized): (Vec<_>, Vec<_>) = explored.iter().partition(is_alike);
    let others = OTHER_SIZES * usize::from(compiler.takes_any_size);
    let resized = resized.into_iter().rev().take(others);
    [&plan.given]
        .into_iter()
        .chain(alike)
        .chain(resized)
        .collect()
}

/// Tests one stage at `points`, up to its first fault.
fn judge_stage<'a>(
    plan: &Plan<'a>,
    compiler: &Compiler,
    stage: &str,
    points: &[&Call<'a>],
) -> Tally<'a> {
    let compile = || Step::Compile(stage.to_owned());
    let mut recipes = vec![
        Recipe::new(Claim::Eager, [compile()]),
        Recipe::new(Claim::Eager, [compile(), REVERSE]),
        Recipe::new(Claim::Differences, [compile(), REVERSE]),
    ];
    if compiler.takes_gradients {
        recipes.push(Recipe::new(Claim::Eager, [REVERSE, compile()]));
    }
    let (mut tally, profile) = (Tally::new(Check::Compiled), plan.profile.unwidened());
    let eager = Recipe::new(Claim::Differences, [Step::Compile(EAGER.into()), REVERSE]);
    for (number, base) in points.iter().enumerate() {
        let applies = |it: &&Recipe| it.claim == Claim::Eager || number == 0;
        for recipe in recipes.iter().filter(applies) {
            let rng = &mut plan.rng(&recipe.steps);
            match recipe.judge(&profile, base, Effort::QUICK, rng) {
                Judgement::Fault(it) if it.finding.order() > 0 && is_wrong(plan, &eager, base) => {
                    tally.note(EAGER_IS_WRONG);
                }
                Judgement::Fault(fault) => {
                    tally.file(fault, recipe, base);
                    return tally;
                }
                Judgement::Agreed(_) => tally.record(Judgement::agreed()),
                other => tally.record(other),
            }
        }
    }
    tally
}

fn is_wrong<'a>(plan: &Plan<'a>, recipe: &Recipe, base: &Call<'a>) -> bool {
    let judgement = recipe.judge(&plan.profile, base, Effort::Given, &mut plan.rng("eager"));
    matches!(judgement, Judgement::Fault(_))
}
