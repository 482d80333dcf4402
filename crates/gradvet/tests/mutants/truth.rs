//! The true size of an error, from whole Jacobians: `J` of the unmutated program in f64, and `J'`
//! of a function as it runs.

use crate::case::{Case, Twin};
use crate::tensors::{cast, format_of, with_entries};
use crate::validity::cotangents;
use gradvet::checking::Rng;
use gradvet::{Check, DType, Result, Tensor, jvp, vjp};

/// A relative error that is a fault whatever the precision.
pub const GROSS: f64 = 0.25;

/// A change of the outputs by fewer epsilons than this is lost in their rounding.
pub const ROUNDINGS: f64 = 16.0;

/// The error in the derivative of all outputs with respect to one input.
#[derive(Clone, Copy, Debug)]
pub struct BlockError {
    /// `‖J' − J‖ / ‖J‖`, in the Frobenius norm. Infinite if either Jacobian is not finite.
    pub size: f64,
    /// `|⟨J' − J, J⟩| / ⟨J, J⟩`: the part of the error that all entries share, as a factor.
    pub shared: f64,
    /// Whether both `J` and `J'` are zero or lost in rounding, so that a relative error means nothing.
    pub negligible: bool,
}

/// The error of `twin` at `inputs`, for each input. Of noise that each call draws anew, the median.
pub fn errors(case: &Case, twin: Twin, inputs: &[Tensor]) -> Result<Vec<BlockError>> {
    let count = if twin == Twin::Mutant && case.mutation.is_random() {
        9
    } else {
        1
    };
    let draws = (0..count).map(|_| errors_of_one_draw(case, twin, inputs));
    let mut draws = draws.collect::<Result<Vec<_>>>()?;
    let median = |input: usize| {
        draws.sort_by(|a, b| a[input].size.total_cmp(&b[input].size));
        draws[count / 2][input]
    };
    Ok((0..inputs.len()).map(median).collect())
}

fn errors_of_one_draw(case: &Case, twin: Twin, inputs: &[Tensor]) -> Result<Vec<BlockError>> {
    let wide = cast(inputs, DType::F64)?;
    let exact = |x: &[Tensor]| Ok(case.program.outputs(&case.program.plain_results(x)?));
    let truth = jacobian(exact, &wide, case.mode)?;
    let actual = jacobian(|x| case.call(twin, x), inputs, case.mode)?;

    // For each output: its norm, and that of the largest term that goes into it.
    let mut scales = Vec::new();
    for (index, output) in exact(&wide)?.iter().enumerate() {
        let value = tensor_norm(output)?;
        let mut terms = value;
        for (operand, cotangent) in cotangents(&case.program, &wide, index)? {
            terms = terms.max(tensor_norm(&operand.mul(cotangent)?)?);
        }
        scales.push((value, terms));
    }
    let rounding = ROUNDINGS * format_of(case.working).epsilon();

    // The rounding noise that a true zero leaves is quite another when the inputs move by a hair.
    let nudged = [1e-13, 1e-12, 1e-11].map(|share| {
        let point = wide.iter().map(|x| x.mul(1.0 + share));
        jacobian(exact, &point.collect::<Result<Vec<_>>>()?, case.mode)
    });
    let nudged = nudged.into_iter().collect::<Result<Vec<_>>>()?;
    let unmutated = jacobian(|x| case.call(Twin::Unmutated, x), inputs, case.mode)?;

    let block = |input: usize| {
        let x = wide[input].to_vec::<f64>()?;
        // How far each output moves when each entry of the input changes by its own size. Entry
        // by entry, since the product `J x` vanishes for any function that ignores scale.
        let reach = |part: &[f64]| norm(part.iter().zip(x.iter().cycle()).map(|(j, x)| j * x));
        let negligible = scales.iter().enumerate().all(|(output, (value, terms))| {
            let [truth, actual, unmutated] =
                [&truth, &actual, &unmutated].map(|it| &it[input][output]);
            // Where a derivative cancels to zero, as in `sum(x - mean(x))`, the output may too.
            // What is rounded then is the terms.
            let is_zero = reach(truth) <= ROUNDINGS * f64::EPSILON * terms;
            let bound = rounding * if is_zero { terms } else { value };
            let is_noise = nudged
                .iter()
                .any(|it| relative_error(truth, &it[input][output]).0 > GROSS);
            (reach(truth) <= bound && reach(actual) <= bound)
                || (is_noise && reach(actual) <= (4.0 * reach(unmutated)).max(1024.0 * reach(truth)))
                // A column that overflows with or without the mutation has no size.
                || !reach(unmutated).is_finite()
        });
        let (size, shared) = relative_error(&truth[input].concat(), &actual[input].concat());
        Ok(BlockError {
            size,
            shared,
            negligible,
        })
    };
    (0..inputs.len()).map(block).collect()
}

/// Whether an entry of the unmutated Jacobian lies outside all its values nearby, as it can where
/// two entries of one step are on a kink.
pub fn is_no_subgradient(case: &Case, inputs: &[Tensor]) -> Result<bool> {
    let exact = |x: &[Tensor]| Ok(case.program.outputs(&case.program.plain_results(x)?));
    let entries = |x: &[Tensor]| jacobian(exact, x, case.mode).map(|it| it.concat().concat());
    let (wide, rng) = (cast(inputs, DType::F64)?, &mut Rng::new(0, "nearby"));
    let here = entries(&wide)?;
    let mut sides = vec![[false; 2]; here.len()];
    for _ in 0..64 {
        let mut shaken = |x: &Tensor| {
            let values = x.to_vec::<f64>()?.into_iter();
            let values: Vec<_> = values.map(|x| x + 1e-9 * rng.signed()).collect();
            Tensor::from_slice(&values, x.shape())
        };
        let near = entries(&wide.iter().map(&mut shaken).collect::<Result<Vec<_>>>()?)?;
        for ((here, near), [above, below]) in here.iter().zip(near).zip(&mut sides) {
            let room = GROSS * here.abs() + 1e-6;
            (*above, *below) = (*above || near >= here - room, *below || near <= here + room);
        }
    }
    Ok(sides.iter().any(|sides| sides.contains(&false)))
}

/// Whether the program has a finite Jacobian at `inputs`, in f64.
pub fn is_finite(case: &Case, inputs: &[Tensor]) -> Result<bool> {
    let exact = |x: &[Tensor]| Ok(case.program.outputs(&case.program.plain_results(x)?));
    let blocks = jacobian(exact, &cast(inputs, DType::F64)?, case.mode)?;
    Ok(blocks.concat().concat().iter().all(|it| it.is_finite()))
}

/// The whole relative error, and its shared part.
pub fn relative_error(truth: &[f64], actual: &[f64]) -> (f64, f64) {
    let gaps = || {
        actual
            .iter()
            .zip(truth)
            .map(|(actual, truth)| actual - truth)
    };
    let (gap, scale) = (norm(gaps()), norm(truth.iter().copied()));
    if gap == 0.0 {
        (0.0, 0.0)
    } else if scale == 0.0 || !gap.is_finite() {
        (f64::INFINITY, f64::INFINITY)
    } else {
        let along: f64 = gaps()
            .zip(truth)
            .map(|(gap, truth)| gap * (truth / scale))
            .sum();
        (gap / scale, along.abs() / scale)
    }
}

/// For one input: the derivative of each output, as a matrix with a row for each of its entries.
type Block = Vec<Vec<f64>>;

/// One pass for each row or column, as the checker would call the function. Under `vmap` a rule
/// that is noisy from call to call would be drawn only once.
fn jacobian(
    function: impl Fn(&[Tensor]) -> Result<Vec<Tensor>>,
    inputs: &[Tensor],
    mode: Check,
) -> Result<Vec<Block>> {
    let inputs = inputs.to_vec();
    let (outputs, pullback) = vjp(|x: &Vec<Tensor>| function(x), &inputs)?;
    let mut blocks = vec![vec![Vec::new(); outputs.len()]; inputs.len()];
    if mode == Check::Reverse {
        for_each_unit(&outputs, |output, _, cotangents| {
            for (block, row) in blocks.iter_mut().zip(pullback.call(cotangents)?) {
                block[output].extend(row.to_vec::<f64>()?);
            }
            Ok(())
        })?;
    } else {
        for_each_unit(&inputs, |input, position, tangents| {
            let width = inputs[input].numel().concrete()?;
            let (_, columns) = jvp(|x: &Vec<Tensor>| function(x), &inputs, tangents)?;
            for (matrix, column) in blocks[input].iter_mut().zip(columns) {
                let column = column.to_vec::<f64>()?;
                matrix.resize(column.len() * width, 0.0);
                for (row, entry) in column.into_iter().enumerate() {
                    matrix[row * width + position] = entry;
                }
            }
            Ok(())
        })?;
    }
    Ok(blocks)
}

/// Visits each unit vector of `like`, with the index of the tensor and the position of its 1.
fn for_each_unit(
    like: &[Tensor],
    mut visit: impl FnMut(usize, usize, &Vec<Tensor>) -> Result<()>,
) -> Result<()> {
    for (index, tensor) in like.iter().enumerate() {
        let count = tensor.numel().concrete()?;
        for position in 0..count {
            let mut entries = vec![0.0; count];
            entries[position] = 1.0;
            visit(index, position, &with_entries(like, index, &entries)?)?;
        }
    }
    Ok(())
}

/// By `hypot`, since squares would leave the range of f64.
pub fn norm(entries: impl Iterator<Item = f64>) -> f64 {
    entries.filter(|&entry| entry != 0.0).fold(0.0, f64::hypot)
}

fn tensor_norm(tensor: &Tensor) -> Result<f64> {
    Ok(norm(tensor.to_vec()?.into_iter()))
}
