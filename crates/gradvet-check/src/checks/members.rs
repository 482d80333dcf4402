//! Makes a batch for `vmap` from one point.

use crate::eval::Session;
use crate::model::{Array, Input, Rng, Structure, arrays};

/// Stacks `size` variations of each input that has one of the `axes`.
pub(super) fn stack(
    session: &Session<'_>,
    inputs: &mut [Input],
    axes: &[Option<usize>],
    size: usize,
    rng: &mut Rng,
) {
    let mut members = vec![arrays(inputs); size];
    for at in (0..inputs.len()).filter(|&at| axes[at].is_some()) {
        for (index, member) in members.iter_mut().enumerate() {
            member[at] = variation(&inputs[at], index, rng);
        }
    }
    let admits = |member: &[Array]| session.admit.is_none_or(|it| it(&member[..session.arity]));
    for (index, member) in members.iter_mut().enumerate().skip(1) {
        if !admits(member) {
            let near = Some(nearby(inputs, axes, index)).filter(|it| admits(it));
            *member = near.unwrap_or_else(|| arrays(inputs));
        }
    }
    for (at, (input, axis)) in inputs.iter_mut().zip(axes).enumerate() {
        if let &Some(axis) = axis {
            let parts: Vec<Array> = members.iter().map(|it| it[at].clone()).collect();
            *input = stacked(input, &parts, axis);
        }
    }
}

/// A member that is so close to the point that it is as valid, and can still be told from it.
fn nearby(inputs: &[Input], axes: &[Option<usize>], index: usize) -> Vec<Array> {
    let factor = 1.0 - index as f64 / 1024.0;
    let moved = |(input, axis): (&Input, &Option<usize>)| {
        let is_free =
            input.array.dtype().is_differentiable() && input.structure != Structure::Fixed;
        match axis.is_some() && is_free {
            true => input.mapped(|_, x| x * factor).array,
            false => input.array.clone(),
        }
    };
    inputs.iter().zip(axes).map(moved).collect()
}

/// Another value that is likely to be valid where `input` is, for member `index` of a batch.
fn variation(input: &Input, index: usize, rng: &mut Rng) -> Array {
    let (array, factor) = (&input.array, rng.uniform(0.6, 1.0));
    let last = array
        .shape()
        .len()
        .checked_sub(1)
        .filter(|_| !array.is_empty());
    let rotated = || {
        last.map_or_else(
            || array.clone(),
            |axis| {
                let size = array.shape()[axis];
                array.take(
                    axis,
                    &(0..size).map(|at| (at + index) % size).collect::<Vec<_>>(),
                )
            },
        )
    };
    match input.structure {
        _ if index == 0 => array.clone(),
        Structure::Fixed => array.clone(),
        // Sorted integers may be offsets, which must stay sorted.
        _ if !array.dtype().is_differentiable() => {
            if array.integers().is_sorted() {
                array.clone()
            } else {
                rotated()
            }
        }
        Structure::Free | Structure::Within { .. } if input.differentiable && index % 2 == 1 => {
            input
                .holding(rotated())
                .mapped(|_, x| x * rng.uniform(0.6, 1.0))
                .array
        }
        _ => input.mapped(|_, x| x * factor).array,
    }
}

fn stacked(input: &Input, members: &[Array], axis: usize) -> Input {
    // The batch axis may now lie inside what was a matrix.
    let keeps_structure =
        axis == 0 || matches!(input.structure, Structure::Free | Structure::Within { .. });
    let input = input.holding(Array::stack(members, axis));
    if keeps_structure {
        input
    } else {
        input.constant().structured(Structure::Fixed)
    }
}
