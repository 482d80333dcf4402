//! The checks of batching: `batched` and `vmap`.

use super::judgement::Judgement;
use super::plan::Plan;
use super::recipe::{FORWARD, REVERSE, Recipe, Step};
use super::tally::{Checked, Tally};
use crate::eval::Call;
use crate::explore::axes;
use crate::model::{Check, Claim, Verdict, element_count};

/// Up to this many inputs are mapped in every subset; more, one at a time and all together.
const EVERY_SUBSET: usize = 3;
/// The most inputs that are mapped alone.
const MOST_ALONE: usize = 6;
/// The most elements of a batch whose size is chosen to equal another size.
const MOST_ELEMENTS: usize = 1 << 18;

/// A batch size that no axis has, then the sizes that some have, then 1.
fn batch_sizes(base: &Call<'_>) -> Vec<usize> {
    let outputs = base
        .outputs
        .iter()
        .flat_map(|output| output.shape().iter().copied());
    let mut taken: Vec<usize> = axes(&base.inputs)
        .iter()
        .map(|axis| axis.size(&base.inputs))
        .chain(outputs)
        .collect();
    taken.sort_unstable();
    taken.dedup();
    let unequal = (2..).find(|size| !taken.contains(size));
    let affordable =
        |&size: &usize| size > 1 && size * element_count(&base.inputs) <= MOST_ELEMENTS;
    unequal
        .into_iter()
        .chain(taken.into_iter().filter(affordable).take(3))
        .chain([1])
        .collect()
}

fn subsets(count: usize) -> Vec<Vec<bool>> {
    if count <= EVERY_SUBSET {
        return (1..1usize << count)
            .rev()
            .map(|bits| (0..count).map(|at| bits >> at & 1 == 1).collect())
            .collect();
    }
    let alone = (0..count)
        .step_by(count.div_ceil(MOST_ALONE))
        .map(|only| (0..count).map(|at| at == only).collect());
    [vec![true; count], (0..count).map(|at| at > 0).collect()]
        .into_iter()
        .chain(alone)
        .collect()
}

/// Judges the derivative of a batched call, if the same derivative is right without batching.
fn differentiate_batched<'a>(
    plan: &Plan<'a>,
    tally: &mut Tally<'a>,
    batched: Vec<Step>,
    plain: &[Step],
    base: &Call<'a>,
) {
    let recipe = |steps: &[Step]| Recipe::new(Claim::Differences, [steps, &[REVERSE]].concat());
    if plan.judge(&recipe(plain), base).held() {
        plan.test(tally, &recipe(&batched), base);
    }
}

/// Tests `recipe` if its call runs. A backward pass that cannot be batched is for `batched`
/// to report, which its user can turn off.
fn test_unless_raising<'a>(
    plan: &Plan<'a>,
    tally: &mut Tally<'a>,
    recipe: &Recipe,
    base: &Call<'a>,
) {
    match plan.judge(recipe, base) {
        Judgement::Fault(fault) if fault.finding.verdict == Verdict::Fail => {
            tally.file(fault, recipe, base)
        }
        other => tally.record(other),
    }
}

/// Names the operators that were looped over since the last call, and says if there were any.
fn note_loops<'a>(plan: &Plan<'a>, tally: &mut Tally<'a>) -> bool {
    let loops = plan.given.view.session.take_fallback_loops();
    if !loops.is_empty() {
        tally.note(format!(
            "A fallback loop ran, for want of a batching rule: {}.",
            loops.join(", ")
        ));
    }
    !loops.is_empty()
}

pub(crate) fn batched<'a>(plan: &Plan<'a>) -> Option<Checked<'a>> {
    let (mut tally, base) = (Tally::new(Check::Batched), plan.small());
    let sizes = batch_sizes(base);
    let second_order = plan.options.batched_gradgrad && plan.options.order >= 2;
    plan.given.view.session.take_fallback_loops();
    for (turn, size) in plan.share().of(sizes).enumerate() {
        let ways = [
            vec![Step::Stacked(size)],
            vec![REVERSE, Step::MapSeeds(size)],
            vec![FORWARD, Step::MapSeeds(size)],
        ];
        for way in ways.iter().filter(|_| plan.options.batched_grad) {
            plan.test(&mut tally, &Recipe::new(Claim::Loop, way.clone()), base);
        }
        for way in ways.iter().filter(|_| second_order && turn < 2) {
            if tally.is_clean() {
                plan.test(
                    &mut tally,
                    &Recipe::new(Claim::Loop, [&[REVERSE], &way[..]].concat()),
                    base,
                );
            }
            if tally.is_clean() && turn == 0 {
                let plain = if way[0] == FORWARD { FORWARD } else { REVERSE };
                differentiate_batched(plan, &mut tally, way.clone(), &[plain], base);
            }
        }
    }
    note_loops(plan, &mut tally);
    tally.finish_if_tested()
}

pub(crate) fn vmap<'a>(plan: &Plan<'a>) -> Option<Checked<'a>> {
    let (mut tally, base) = (Tally::new(Check::Vmap), plan.small());
    let (sizes, count) = (batch_sizes(base), base.inputs.len());
    let rank = |at: usize| base.inputs[at].array.shape().len();
    let mut maps = Vec::new();
    for (number, subset) in subsets(count).into_iter().enumerate() {
        let highest = (0..count)
            .filter(|&at| subset[at])
            .map(rank)
            .max()
            .unwrap_or(0);
        for axis in 0..=highest {
            let axes: Vec<Option<usize>> =
                subset.iter().map(|mapped| mapped.then_some(axis)).collect();
            // All inputs together get every size; each other subset one, in turn.
            let own = if number == 0 {
                &sizes[..]
            } else {
                &sizes[(number + axis) % sizes.len()..][..1]
            };
            maps.extend(own.iter().map(|&size| Step::Map {
                axes: axes.clone(),
                size,
            }));
        }
    }
    if count > 1 {
        let staggered = |shift: usize| {
            (0..count)
                .map(|at| Some((at + shift) % (rank(at) + 1)))
                .collect()
        };
        maps.extend([0, 1].map(|shift| Step::Map {
            axes: staggered(shift),
            size: sizes[shift % sizes.len()],
        }));
    }
    plan.given.view.session.take_fallback_loops();
    for (number, map) in plan.share().of(maps).enumerate() {
        let held = plan.test(&mut tally, &Recipe::new(Claim::Loop, [map.clone()]), base);
        if tally.is_unsupported() {
            break;
        }
        // Per-sample gradients, and the gradient of a mapped function.
        if held && number % sizes.len() == 0 && tally.is_clean() {
            let per_sample = Recipe::new(Claim::Loop, [REVERSE, map.clone()]);
            test_unless_raising(plan, &mut tally, &per_sample, base);
            if number == 0 {
                differentiate_batched(plan, &mut tally, vec![map], &[], base);
            }
        }
    }
    let looped = note_loops(plan, &mut tally);
    let mut checked = tally.finish_if_tested()?;
    if looped && checked.result.verdict == Verdict::Pass {
        checked.result.verdict = Verdict::Unsupported;
        checked.result.note("Its values are right.");
    }
    Some(checked)
}
