//! Tells at which sizes a fault shows, if shrinking could not make an axis short.

use crate::checks::{Effort, Fault, Judgement, Plan, Recipe};
use crate::explore::{axes, companions, stretched};
use crate::model::{Claim, Rng};

/// An axis that stays shorter than this says nothing about blocks.
const SHORTEST: usize = 7;

pub(super) fn advice(
    plan: &Plan<'_>,
    recipe: &Recipe,
    fault: &Fault,
    rng: &mut Rng,
) -> Option<String> {
    let point = &fault.finding.inputs[..plan.given.inputs.len()];
    let axis = axes(point)
        .into_iter()
        .rev()
        .max_by_key(|it| it.size(point))?;
    let size = axis.size(point);
    if size < SHORTEST || recipe.claim == Claim::Additive {
        return None;
    }
    let sets = companions(point, axis);
    let mut is_right = |size: usize| {
        let resized = |set: &Vec<_>| plan.explorer.visit(stretched(point, set, size, rng)?);
        let base = sets.iter().find_map(resized)?;
        match recipe.judge(&plan.profile, &base, Effort::QUICK, rng) {
            Judgement::Fault(_) => Some(false),
            Judgement::Agreed(_) => Some(true),
            _ => None,
        }
    };
    let name = format!("axis {} of {}", axis.axis, point[axis.input].name);
    let block = 1 << (size - 1).ilog2();
    if size.is_power_of_two() && is_right(size - 1)? && is_right(size + 1)? {
        return Some(format!(
            "It is wrong where {name} has {size} elements, and right with one more or one less: \
             look at the case in which the last block is full."
        ));
    }
    is_right(block)?.then_some(())?;
    Some(match is_right(2 * block)? && is_right(3 * block)? {
        true => format!(
            "It is right where {block} divides the size of {name}, and wrong at {size}: look at \
             the last block, which is not full."
        ),
        false => format!(
            "It is right where {name} has {block} elements, and wrong at {size} and beyond: look \
             at what happens past the first block."
        ),
    })
}
