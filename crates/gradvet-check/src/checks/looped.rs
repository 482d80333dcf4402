//! What a batched call should give: a loop over its batch, on the host.

use crate::eval::View;
use crate::model::{Array, Backward, CallError, Transform, same_shapes};

/// The view that one turn of the loop calls, and the axis of the batch in each input.
fn unbatched<'a>(view: &View<'a>, inputs: usize) -> Option<(View<'a>, Vec<Option<usize>>)> {
    match view.transforms.last()? {
        Transform::Vmap { axes } => Some((view.inner(), axes.clone())),
        Transform::Reverse {
            wrt,
            outputs,
            backward: Backward::Stacked,
        } => {
            let axes = (0..inputs)
                .map(|at| (at + outputs.len() >= inputs).then_some(0))
                .collect();
            let once = Transform::Reverse {
                wrt: wrt.clone(),
                outputs: outputs.clone(),
                backward: Backward::Once,
            };
            Some((view.inner().then(once), axes))
        }
        _ => None,
    }
}

/// Calls the unbatched form of `view` on each slice of `inputs`, and stacks the results.
pub(super) fn eval(view: &View<'_>, inputs: &[Array]) -> Result<Vec<Array>, CallError> {
    let no_loop =
        || CallError::Raised("the inputs are no batch that a loop can be run over".to_owned());
    let (single, axes) = unbatched(view, inputs.len()).ok_or_else(no_loop)?;
    let size_of =
        |(input, axis): (&Array, &Option<usize>)| axis.map(|axis| input.shape().get(axis).copied());
    let sizes: Vec<Option<usize>> = inputs.iter().zip(&axes).filter_map(size_of).collect();
    let size = sizes
        .first()
        .copied()
        .flatten()
        .filter(|&size| size > 0 && sizes.iter().all(|other| *other == Some(size)));
    let turn = |index| {
        let slice = |(input, axis): (&Array, &Option<usize>)| {
            axis.map_or_else(|| input.clone(), |axis| input.select(axis, index))
        };
        single.eval(&inputs.iter().zip(&axes).map(slice).collect::<Vec<_>>())
    };
    let turns = (0..size.ok_or_else(no_loop)?)
        .map(turn)
        .collect::<Result<Vec<_>, _>>()?;
    if !turns.iter().all(|turn| same_shapes(turn, &turns[0])) {
        return Err(CallError::Unsupported(
            "the shapes of the outputs depend on the values".to_owned(),
        ));
    }
    let parts = |output: usize| turns.iter().map(move |turn| turn[output].clone());
    let stack = |output: usize| Array::stack(&parts(output).collect::<Vec<_>>(), 0);
    Ok((0..turns[0].len()).map(stack).collect())
}
