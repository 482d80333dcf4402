//! The `dynamic-shapes` check: a graph that is traced once with symbolic sizes is right at other
//! sizes, or refuses them by a guard.

use std::collections::BTreeSet;

use super::judge::{BackwardPass, Body, Judge, tensors_of};
use gradvet_check::{Array, CallError, Input, Verdict, catch_panic};
use gradvet_tensor::{ErrorKind, Tensor, trace_symbolic};

/// A shape for each input.
type Shapes = Vec<Vec<usize>>;

/// What to try in place of `size`: the two that code treats apart, and two ordinary ones, of which
/// one keeps every divisor and the other, as a rule, none.
fn replacements(size: usize) -> [usize; 4] {
    [0, 1, size + 1, 2 * size.max(1)]
}

/// Other shapes. Sizes that are equal may have to stay so, so they change together; they may also
/// be equal by chance, so those at one place from the end change together, and each changes alone.
fn other_shapes(given: &Shapes) -> BTreeSet<Shapes> {
    let changed = |new: &dyn Fn(usize, usize, usize) -> Option<usize>| -> Shapes {
        let shape = |(input, shape): (usize, &Vec<usize>)| {
            shape
                .iter()
                .enumerate()
                .map(|(axis, &size)| new(input, shape.len() - axis, size).unwrap_or(size))
                .collect()
        };
        given.iter().enumerate().map(shape).collect()
    };
    let mut tried = BTreeSet::from([
        changed(&|_, _, size| Some(size + 2)),
        changed(&|_, _, size| Some(3 * size)),
    ]);
    for (input, shape) in given.iter().enumerate() {
        for (place, &old) in (1..).zip(shape.iter().rev()) {
            for new in replacements(old) {
                tried.insert(changed(&|_, _, size| (size == old).then_some(new)));
                tried.insert(changed(&|_, own, size| {
                    (own == place && size == old).then_some(new)
                }));
                tried.insert(changed(&|which, own, _| {
                    (which == input && own == place).then_some(new)
                }));
            }
        }
    }
    tried.remove(given);
    tried
}

/// `input` in another shape, with its elements repeated as often as needed, so that they stay in
/// its domain. Only values are compared on it.
fn resized(input: &Input, shape: &[usize]) -> Result<Input, CallError> {
    let (array, count) = (&input.array, shape.iter().product::<usize>());
    let array = match array.dtype() {
        dtype if dtype.is_differentiable() => {
            let (values, reals) = (
                array.values(),
                count * if dtype.is_complex() { 2 } else { 1 },
            );
            let fresh = (1..).map(|position| 1.0 / f64::from(1 + position % 7));
            Array::from_f64(
                dtype,
                shape,
                values
                    .iter()
                    .copied()
                    .cycle()
                    .chain(fresh)
                    .take(reals)
                    .collect(),
            )?
        }
        dtype => Array::from_i64(
            dtype,
            shape,
            array
                .integers()
                .iter()
                .copied()
                .cycle()
                .chain([0].into_iter().cycle())
                .take(count)
                .collect(),
        )?,
    };
    Ok(Input::new(input.name.clone(), array).constant())
}

/// Traces `body` once, and holds the graph to `expected` at every other size that both take.
pub(super) fn vary(
    judge: &mut Judge,
    name: &str,
    body: Body<'_>,
    expected: Body<'_>,
    inputs: &[Input],
) -> Result<(), CallError> {
    let example = tensors_of(inputs)?;
    let tracing = || trace_symbolic(|tensors: &Vec<Tensor>| body(tensors), &example);
    let Some(graph) = judge.demand(
        &format!("Tracing {name} with symbolic sizes fails"),
        inputs,
        tracing,
    ) else {
        return Ok(());
    };
    judge.count(Verdict::Pass);
    let (given, before): (Shapes, _) = (
        inputs
            .iter()
            .map(|input| input.array.shape().to_vec())
            .collect(),
        judge.findings(),
    );
    for shapes in other_shapes(&given) {
        let inputs = inputs
            .iter()
            .zip(&shapes)
            .map(|(input, shape)| resized(input, shape))
            .collect::<Result<Vec<_>, _>>()?;
        let tensors = tensors_of(&inputs)?;
        let refused = catch_panic(|| {
            Ok(graph
                .call(&tensors)
                .is_err_and(|error| matches!(error.kind(), ErrorKind::Guard(_))))
        });
        if refused == Ok(true) || catch_panic(|| Ok(expected(&tensors).is_ok())) != Ok(true) {
            continue;
        }
        let title = format!(
            "The graph of {name}, traced for shapes {given:?} and replayed for {shapes:?}:"
        );
        judge.compare(
            &title,
            &|tensors| graph.call(&tensors.to_vec()),
            expected,
            &inputs,
        )?;
        if judge.findings() > before {
            break;
        }
    }
    Ok(())
}

/// Varies the sizes of a function's graph and of its backward graph.
pub(super) fn of_function(
    judge: &mut Judge,
    name: &str,
    body: Body<'_>,
    inputs: &[Input],
) -> Result<(), CallError> {
    vary(judge, name, body, body, inputs)?;
    let Some(pass) = BackwardPass::new(judge, body, inputs)? else {
        return Ok(());
    };
    let backward: Body<'_> = &|tensors| pass.call(tensors);
    vary(
        judge,
        &format!("the backward pass of {name}"),
        backward,
        backward,
        &pass.inputs,
    )
}
