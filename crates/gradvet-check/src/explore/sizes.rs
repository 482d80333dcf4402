//! Other sizes. Nothing says which axes must match, so axes of equal size are changed
//! together, and the function is left to refuse what it cannot take.

use super::moves::{Candidate, Move};
use crate::model::{Array, DType, Input, Rng, Structure, element_count};
use crate::oracle::Scaling;
use std::collections::BTreeMap;
use std::rc::Rc;

/// Sizes just past the usual vector widths and blocks.
const PAST_BLOCKS: [usize; 3] = [17, 33, 65];
/// The most elements that a point is grown to.
const MOST_GROWN: usize = 20_000;
/// About the most changes of size that are tried.
const MOST_MOVES: usize = 24;

/// One axis of one input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Axis {
    pub input: usize,
    pub axis: usize,
}

impl Axis {
    pub fn size(self, point: &[Input]) -> usize {
        point[self.input].array.shape()[self.axis]
    }

    pub fn places_after(self, point: &[Input]) -> usize {
        point[self.input].array.shape().len() - 1 - self.axis
    }
}

pub(crate) fn axes(point: &[Input]) -> Vec<Axis> {
    let of_input = |(input, it): (usize, &Input)| {
        (0..it.array.shape().len()).map(move |axis| Axis { input, axis })
    };
    point.iter().enumerate().flat_map(of_input).collect()
}

/// The axes of each size, smallest size first.
pub(super) fn classes(point: &[Input]) -> Vec<Vec<Axis>> {
    let mut classes: BTreeMap<usize, Vec<Axis>> = BTreeMap::new();
    for axis in axes(point) {
        classes.entry(axis.size(point)).or_default().push(axis);
    }
    classes.into_values().collect()
}

/// A small size for each class, largest class first. Sizes that differ stay different.
pub(super) fn cuts(point: &[Input]) -> Vec<(Vec<Axis>, usize)> {
    let classes = classes(point)
        .into_iter()
        .filter(|class| class[0].size(point) > 2);
    let mut cuts: Vec<_> = classes.zip(3..).collect();
    cuts.reverse();
    cuts
}

fn is_integer(array: &Array) -> bool {
    !array.dtype().is_differentiable() && array.dtype() != DType::Bool
}

/// Integers that could be indices into an axis of size `old`, brought within `new`.
///
/// That can turn distinct indices into duplicates, for which some operators are undefined, so
/// it is done only if there are duplicates already or `freely` allows it.
fn reindexed(input: &Input, old: usize, new: usize, freely: bool) -> Option<Input> {
    let (values, old, new) = (input.array.integers(), old as i64, new as i64);
    // A larger negative number is a marker, as `ignore_index` is.
    let is_index = |value: i64| value >= -old;
    if values.iter().any(|&value| value > old)
        || values
            .iter()
            .all(|&value| !is_index(value) || (-new..new).contains(&value))
    {
        return Some(input.clone());
    }
    let mut distinct = values.to_vec();
    distinct.sort_unstable();
    distinct.dedup();
    let rank = |value: i64| {
        distinct
            .iter()
            .filter(|&&other| is_index(other) && other < value)
            .count() as i64
    };
    let ranked = distinct.len() as i64 <= new;
    // The size itself is no index but an end, as in offsets into a packed batch.
    let is_locked = input.structure == Structure::Fixed || values.contains(&old);
    if new == 0 || is_locked || !(freely || ranked || distinct.len() < values.len()) {
        return None;
    }
    let within = |&value: &i64| {
        if !is_index(value) {
            value
        } else if ranked {
            rank(value)
        } else {
            value.rem_euclid(new)
        }
    };
    Array::from_i64(
        input.array.dtype(),
        input.array.shape(),
        values.iter().map(within).collect(),
    )
    .ok()
    .map(|array| input.holding(array))
}

/// `point` with `size` slices along each of `axes`, from `start` on. Growth repeats slices with
/// other values. `None` if an input's structure or indices would not survive.
///
/// `shrinking` allows what may change the function's meaning, since the fault is known already.
pub(crate) fn resized(
    point: &[Input],
    axes: &[Axis],
    size: usize,
    start: usize,
    shrinking: bool,
    rng: &mut Rng,
) -> Option<Vec<Input>> {
    let mut result = point.to_vec();
    let (mut grown, mut cut_from) = (Vec::new(), Vec::new());
    for &axis in axes {
        let (input, old) = (&result[axis.input], axis.size(point));
        let in_matrix = axis.places_after(point) < 2
            && !matches!(input.structure, Structure::Free | Structure::Within { .. });
        let locked =
            input.structure == Structure::Fixed || (in_matrix && (size > old || !shrinking));
        if old == 0
            || (size != old && locked)
            || (size > old && is_integer(&input.array) && old > 1)
        {
            return None;
        }
        let first = if in_matrix {
            0
        } else {
            start.min(old.saturating_sub(size))
        };
        let indices: Vec<usize> = (0..size).map(|index| (first + index) % old).collect();
        result[axis.input] = input.holding(input.array.take(axis.axis, &indices));
        if size > old {
            grown.push(axis.input)
        } else if !is_integer(&result[axis.input].array) {
            cut_from.push(old)
        }
    }
    for (at, input) in result.iter_mut().enumerate() {
        if grown.contains(&at) && input.is_elementwise() {
            *input = input.mapped(|_, x| x * rng.uniform(0.7, 1.0));
        }
        for &old in cut_from.iter().filter(|_| is_integer(&point[at].array)) {
            *input = reindexed(input, old, size, shrinking)?;
        }
    }
    (result != point).then_some(result)
}

/// The first of `choices`, each some axes and their new size, that the function takes.
fn step(base: &Rc<Vec<Input>>, choices: Vec<(Vec<Axis>, usize)>) -> Move {
    let candidate = |(axes, size): (Vec<Axis>, usize)| -> Candidate {
        let base = base.clone();
        Box::new(move |rng| {
            let growth = |input: usize| {
                let own = axes.iter().filter(|axis| axis.input == input);
                own.map(|axis| size as f64 / axis.size(&base).max(1) as f64)
                    .product::<f64>()
            };
            let elements: f64 = (0..base.len())
                .map(|input| base[input].array.len() as f64 * growth(input))
                .sum();
            (elements <= MOST_GROWN.max(2 * element_count(&base)) as f64)
                .then(|| resized(&base, &axes, size, 0, false, rng))?
        })
    };
    Move {
        candidates: choices.into_iter().map(candidate).collect(),
        scaling: Scaling::Typical,
    }
}

/// The sets of axes that may have to change with `axis`, the likeliest first.
///
/// Sizes that match across inputs are a contract, which a forward pass may fail to enforce and a
/// kernel may crash on. So a set has an axis of every input that has this size. Where an input has
/// several, as a square matrix does, each choice is offered.
pub(crate) fn companions(point: &[Input], axis: Axis) -> Vec<Vec<Axis>> {
    /// The most choices that are offered.
    const MOST_SETS: usize = 8;
    let class: Vec<Axis> = axes(point)
        .into_iter()
        .filter(|other| other.size(point) == axis.size(point))
        .collect();
    let mut sets = vec![vec![axis]];
    for own in class
        .chunk_by(|a, b| a.input == b.input)
        .filter(|own| own[0].input != axis.input)
    {
        let mut own = own.to_vec();
        own.sort_by_key(|other| {
            (
                other.places_after(point) != axis.places_after(point),
                other.axis != axis.axis,
            )
        });
        let extended = sets
            .iter()
            .flat_map(|set| own.iter().map(move |&other| [&set[..], &[other]].concat()));
        sets = extended.take(MOST_SETS).collect();
    }
    sets.iter_mut()
        .for_each(|set| set.sort_by_key(|axis| axis.input));
    sets.push(class);
    sets.dedup();
    sets
}

/// The sets to grow with `axis`. Where its size may be a coincidence, because it is 1 or its input
/// has it twice, the floating inputs are also grown without the others.
pub(super) fn growing(point: &[Input], axis: Axis) -> Vec<Vec<Axis>> {
    let mut sets = companions(point, axis);
    let class = sets[sets.len() - 1].clone();
    let twice = class
        .iter()
        .filter(|other| other.input == axis.input)
        .count()
        > 1;
    // Integers along the same axis, as targets beside logits, surely belong to it.
    let labelled = class
        .iter()
        .any(|other| is_integer(&point[other.input].array) && other.axis == axis.axis);
    if (twice || axis.size(point) == 1) && !labelled {
        let aligned = class
            .iter()
            .copied()
            .filter(|other| other.axis == axis.axis)
            .collect();
        let before_class = sets.len() - usize::from(twice);
        sets.splice(before_class..before_class, [aligned, vec![axis]]);
    }
    sets
}

pub(super) fn moves(point: &[Input], may_be_one: &dyn Fn(&[Axis]) -> bool) -> Vec<Move> {
    let base = Rc::new(point.to_vec());
    let mut moves = Vec::new();
    let with = |sets: &[Vec<Axis>], sizes: &[usize]| {
        let choices = sizes
            .iter()
            .flat_map(|&size| sets.iter().map(move |set| (set.clone(), size)));
        step(&base, choices.collect())
    };
    let mut seen: Vec<Axis> = Vec::new();
    let largest = axes(point)
        .iter()
        .map(|axis| axis.size(point))
        .max()
        .unwrap_or(0);
    // A size of 1 in a later input is there to be broadcast.
    for axis in axes(point)
        .into_iter()
        .filter(|axis| axis.input == 0 || axis.size(point) > 1)
    {
        if seen.contains(&axis) || moves.len() >= MOST_MOVES {
            continue;
        }
        let (size, sets, grown) = (
            axis.size(point),
            companions(point, axis),
            growing(point, axis),
        );
        if size > 1 {
            let set = sets.iter().find(|set| may_be_one(set));
            let choices: Vec<_> = set.into_iter().chain(sets.last()).cloned().collect();
            moves.push(with(&choices, &[1]));
        }
        // Unequal to every other size, or twice as much where it must stay a multiple.
        if size == 1 || sets.len() > 1 {
            moves.push(with(
                &grown,
                &[if largest < 16 { largest + 1 } else { size + 1 }, 2 * size],
            ));
        }
        let innermost = axis.places_after(point) == 0 && axis.input == 0;
        for past in PAST_BLOCKS
            .into_iter()
            .filter(|&past| innermost || past == 65)
        {
            moves.push(with(
                if past > size { &grown } else { &sets },
                &[past, (past - 1) * 3 / 2],
            ));
        }
        seen.extend(&sets[0]);
    }
    let long: Vec<Axis> = axes(point)
        .into_iter()
        .filter(|axis| axis.size(point) > 1)
        .collect();
    let smallest = long.iter().map(|axis| axis.size(point)).min().unwrap_or(1);
    moves.push(with(&[long], &[smallest.max(3), smallest, 4]));
    moves.push(with(&[axes(point)], &[1]));
    moves
}
