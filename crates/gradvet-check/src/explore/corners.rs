//! The corner cases of kernels, in the shapes of a small call. They are tried at first order only.

use super::discrete;
use super::explorer::{Explored, Explorer};
use super::values;
use crate::eval::Call;
use crate::model::{Array, DType, Input, Rng, Structure, arrays};
use crate::oracle::relative_gap;
use crate::oracle::tolerance::repeatable_noise;

/// The corners around `small`, whose values must keep to the range of `format`.
pub(crate) fn corners<'a>(
    explorer: &Explorer<'a>,
    small: &Call<'a>,
    format: DType,
    survives_crashes: bool,
    rng: &mut Rng,
) -> Vec<Explored<'a>> {
    let changed = |change: discrete::Change| {
        let call = explorer.visit(change.point)?;
        let name = &small.inputs[change.input].name;
        let circumstance = Some((name.clone(), change.words));
        let is_meant = change.condition.holds(small, &call, change.input);
        is_meant.then(|| Explored {
            circumstance,
            ..Explored::at(call)
        })
    };
    let changes = discrete::changes(small, survives_crashes);
    let mut points: Vec<_> = changes.into_iter().filter_map(changed).collect();
    let moves = values::corners(&small.inputs, format);
    points.extend(moves.iter().filter_map(|it| explorer.make(it, rng)));
    points.extend(hidden_logits(explorer, small, format));
    points
}

/// The first input with some elements at −∞, if it holds logits: numbers to which a constant can be
/// added with no effect. The others are held, since their gradients may rightly be `0 · ∞` there.
fn hidden_logits<'a>(
    explorer: &Explorer<'a>,
    small: &Call<'a>,
    format: DType,
) -> Option<Explored<'a>> {
    let &at = small.wrt.first()?;
    let input = &small.inputs[at];
    let width = *input.array.shape().last().filter(|it| **it > 2)?;
    let is_free = input.structure == Structure::Free;
    let mut shifted = arrays(&small.inputs);
    shifted[at] = input.mapped(|_, x| x + 1.0).array;
    let shifted = (is_free && input.array.dtype().is_float()).then(|| small.at(&shifted))??;
    let effect = |call: &Call<'_>| relative_gap(&call.outputs, &small.outputs);
    if effect(&shifted) > repeatable_noise(format) {
        return None;
    }
    // One of them may be the label's, and then the loss is infinite.
    (0..width.min(4)).find_map(|column| {
        let values = input.array.values();
        let hidden = |(place, &x): (usize, &f64)| match place == column {
            true => f64::NEG_INFINITY,
            false => x,
        };
        let values = values.iter().enumerate().map(hidden).collect();
        let mut point: Vec<Input> = small.inputs.iter().cloned().map(Input::constant).collect();
        point[at] = input.holding(Array::dense(
            input.array.dtype(),
            input.array.shape(),
            values,
        ));
        // An element that is never read, or a function that saturates, ignores the constant too.
        let matters = |call: &Call<'_>| effect(call) > 4.0 * effect(&shifted).max(format.epsilon());
        explorer.visit(point).filter(matters).map(|call| Explored {
            circumstance: Some((input.name.clone(), "an element of -inf".to_owned())),
            ..Explored::at(call)
        })
    })
}
