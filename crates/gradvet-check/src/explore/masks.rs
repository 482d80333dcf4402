//! Masks: booleans, integers that are 0 or 1, and the numbers that are added to logits to hide some.

use crate::model::{Array, Input, hides};

/// The two values of a mask, if `array` is one.
pub(super) fn levels(array: &Array) -> Option<[f64; 2]> {
    let (values, dtype) = (array.values(), array.dtype());
    let other = match dtype.is_differentiable() {
        true => *values.iter().find(|x| **x != 0.0).filter(|x| hides(**x))?,
        false => 1.0,
    };
    let has_both = !dtype.is_differentiable() || (dtype.is_float() && values.contains(&0.0));
    let is_mask = has_both && values.iter().all(|&x| x == 0.0 || x == other);
    (is_mask && !array.is_empty()).then_some([0.0, other])
}

/// `inputs` with their additive masks held constant, unless nothing else is differentiated.
pub(super) fn held(inputs: &[Input]) -> Option<Vec<Input>> {
    let hold = |input: &Input| match levels(&input.array) {
        Some(_) => input.clone().constant(),
        None => input.clone(),
    };
    let held: Vec<Input> = inputs.iter().map(hold).collect();
    (held != inputs && held.iter().any(|it| it.differentiable)).then_some(held)
}

/// Whether a mask among `inputs` has a row or a column that is all alike, and so may hide all of it.
pub(crate) fn has_uniform_line(inputs: &[Input]) -> bool {
    let has_line = |array: &Array| {
        let (values, shape) = (array.values(), array.shape());
        let width = shape.last().copied().unwrap_or(1);
        let is_uniform = |mut line: Vec<f64>| {
            line.dedup();
            line.len() == 1
        };
        let column = |at: usize| values[at..].iter().step_by(width).copied().collect();
        let columns = (0..width).filter(|_| values.len() > width).map(column);
        let mut lines = values.chunks(width).map(<[f64]>::to_vec).chain(columns);
        lines.any(is_uniform)
    };
    let may_mask =
        |array: &&Array| levels(array).is_some() || array.values().iter().copied().any(hides);
    inputs
        .iter()
        .map(|it| &it.array)
        .filter(may_mask)
        .any(has_line)
}
