//! The checks that nothing incidental changes a result: `value`, `layout`, `purity`, and the
//! comparison with a counterpart.

use super::agreement;
use super::judgement::Judgement;
use super::plan::Plan;
use super::recipe::{FORWARD, REVERSE, Recipe, Step};
use super::tally::{Checked, Tally};
use crate::eval::Call;
use crate::model::{Audience, Check, Claim, Layout};

/// Up to this many inputs each get every layout alone, so that one refusal hides nothing.
const MOST_ALONE: usize = 4;

/// A user's reference is a plain formula, which may overflow where the function does not.
/// The catalog's is trusted at poles too.
fn trusts_reference(plan: &Plan<'_>, call: &Call<'_>) -> bool {
    let reference = || call.request().call_reference().ok();
    plan.options.audience == Audience::Catalog
        || reference()
            .is_some_and(|reference| reference.non_finite_share() <= call.non_finite_share())
}

pub(crate) fn value<'a>(plan: &Plan<'a>) -> Option<Checked<'a>> {
    let mut tally = Tally::new(Check::Value);
    plan.test(
        &mut tally,
        &Recipe::new(Claim::Untracked, [Step::Track]),
        &plan.given,
    );
    let session = plan.given.view.session;
    if session.reference.is_some() && !session.follows_reference {
        let recipe = Recipe::new(Claim::Reference, []);
        plan.test(&mut tally, &recipe, &plan.given);
        let sizes = plan.ladders().iter().flatten().map(|it| &it.call);
        let points = plan.explored().iter().map(|it| &it.call).chain(sizes);
        for point in points.filter(|it| trusts_reference(plan, it)) {
            plan.test(&mut tally, &recipe, point);
        }
    }
    tally.finish_if_tested()
}

pub(crate) fn layout<'a>(plan: &Plan<'a>) -> Option<Checked<'a>> {
    let (mut tally, base) = (Tally::new(Check::Layout), plan.small());
    let arrays = base
        .inputs
        .iter()
        .map(|input| &input.array)
        .chain(&base.outputs);
    let rank = arrays.map(|array| array.shape().len()).max().unwrap_or(0);
    let fixed = [
        Layout::Transposed,
        Layout::Spaced,
        Layout::Offset,
        Layout::ChannelsLast,
    ];
    let layouts: Vec<Layout> = fixed
        .into_iter()
        .chain((0..rank).map(Layout::Broadcast))
        .collect();
    let every: Vec<usize> = (0..base.inputs.len()).collect();
    let alone = every
        .iter()
        .filter(|_| (2..=MOST_ALONE).contains(&every.len()))
        .map(|&at| vec![at]);
    let groups: Vec<Vec<usize>> = alone.chain([every.clone()]).collect();

    let of_inputs = layouts.iter().flat_map(|&layout| {
        groups
            .iter()
            .map(move |group| Step::Arrange(group.clone(), layout))
    });
    for arrange in plan.share().of(of_inputs) {
        if plan.test(
            &mut tally,
            &Recipe::new(Claim::Contiguous, [arrange.clone()]),
            base,
        ) {
            for derive in [REVERSE, FORWARD] {
                plan.test(
                    &mut tally,
                    &Recipe::new(Claim::Contiguous, [arrange.clone(), derive]),
                    base,
                );
            }
        }
    }
    for layout in plan.share().of(layouts.into_iter().map(Some).chain([None])) {
        for derive in [REVERSE, FORWARD] {
            plan.test(
                &mut tally,
                &Recipe::new(Claim::Contiguous, [derive, Step::ArrangeSeeds(layout)]),
                base,
            );
        }
    }
    if plan
        .given
        .inputs
        .iter()
        .any(|input| !input.array.is_contiguous())
    {
        for steps in [vec![], vec![REVERSE], vec![FORWARD]] {
            plan.test(
                &mut tally,
                &Recipe::new(Claim::Contiguous, steps),
                &plan.given,
            );
        }
    }
    tally.finish_if_tested()
}

pub(crate) fn purity<'a>(plan: &Plan<'a>) -> Option<Checked<'a>> {
    let mut tally = Tally::new(Check::Purity);
    let recipes = [
        Recipe::new(Claim::Unchanged, [Step::Echo]),
        Recipe::new(Claim::Unchanged, [REVERSE, Step::Echo]),
        Recipe::new(Claim::Unchanged, [FORWARD, Step::Echo]),
        Recipe::new(Claim::Repeatable, []),
        Recipe::new(Claim::Repeatable, [REVERSE]),
        Recipe::new(Claim::Accumulated, [Step::Twice]),
    ];
    // An in-place clamp or mask shows only where it has something to change.
    let ordinary = plan.ordinary().map(|point| &point.call);
    for base in [&plan.given].into_iter().chain(ordinary) {
        for recipe in &recipes {
            // State that one pass spoils also spoils a second, which is no fault of its own.
            if tally.is_clean() {
                plan.test(&mut tally, recipe, base);
            }
        }
    }
    tally.finish_if_tested()
}

/// Compares the function with the session's counterpart.
pub(crate) fn compare<'a>(plan: &Plan<'a>, check: Check) -> Checked<'a> {
    let mut tally = Tally::new(check);
    for base in [&plan.given]
        .into_iter()
        .chain(plan.explored().iter().map(|point| &point.call))
    {
        for steps in [vec![], vec![REVERSE]] {
            plan.test(&mut tally, &Recipe::new(Claim::Counterpart, steps), base);
        }
    }
    if check == Check::Decomposition
        && tally.is_clean()
        && let Judgement::Fault(fault) = agreement::as_accurate(&plan.given.request())
    {
        tally.file(fault, &Recipe::new(Claim::Other, []), &plan.given);
    }
    tally.finish()
}
