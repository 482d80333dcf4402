//! The reasons to draw a program again. None of them asks the checker.

use crate::program::Program;
use crate::tensors::{cast, format_of, with_entries, zeros_like};
use gradvet::checking::Rng;
use gradvet::{Check, DType, Result, Tensor, jvp, vjp};

/// Whether every entry is zero or a normal number of `dtype`.
pub fn in_range(tensor: &Tensor, dtype: DType) -> Result<bool> {
    let format = format_of(dtype);
    let normal = format.min_positive()..=format.max_value();
    let values = tensor.to_vec::<f64>()?;
    Ok(values
        .iter()
        .all(|x| *x == 0.0 || normal.contains(&x.abs())))
}

/// Whether every value and derivative stays in the range of `working`, both as the program runs
/// and in f64, where an underflow does not hide as a zero; and whether no two kinks meet.
pub fn is_valid(program: &Program, inputs: &[Tensor], working: DType, mode: Check) -> Result<bool> {
    for dtype in [DType::F64, working] {
        let inputs = cast(inputs, dtype)?;
        let results = program.plain_results(&inputs)?;
        // One input or output at a time, or a large derivative would hide a subnormal one.
        let mut derivatives = Vec::new();
        if mode == Check::Forward {
            for input in 0..inputs.len() {
                let tangents = direction(&inputs, input)?;
                derivatives.extend(jvp(|x| program.plain_results(x), &inputs, &tangents)?.1);
            }
        } else {
            for output in 0..program.outputs(&results).len() {
                let pairs = cotangents(program, &inputs, output)?.into_iter();
                derivatives.extend(pairs.map(|(_, cotangent)| cotangent));
            }
        }
        for tensor in results.iter().chain(&derivatives) {
            if !in_range(tensor, working)? {
                return Ok(false);
            }
        }
        if kinks_meet(program, &inputs)? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Whether two steps are exactly on a kink. The chain rule may then give no subgradient at all:
/// it gives 0 for `relu(x) - relu(-x)` at 0.
pub fn kinks_meet(program: &Program, inputs: &[Tensor]) -> Result<bool> {
    let mut kinks = 0;
    program.results(inputs, |_, step, operands| {
        if let Some(on_kink) = step.operator.on_kink {
            let entries = step.call(on_kink, &operands)?.to_vec::<bool>()?;
            kinks += usize::from(entries.contains(&true));
        }
        step.apply(&operands)
    })?;
    Ok(kinks > 1)
}

/// Each input and each operand of each step, with its cotangent when that of `output` is about 1.
pub fn cotangents(
    program: &Program,
    inputs: &[Tensor],
    output: usize,
) -> Result<Vec<(Tensor, Tensor)>> {
    let results = program.plain_results(inputs)?;
    let operands = program
        .steps
        .iter()
        .flat_map(|step| step.read(inputs, &results));
    let values: Vec<_> = inputs.iter().cloned().chain(operands).collect();
    // The gradient of a zero that is added to a value is that value's cotangent.
    let zeros = zeros_like(&values)?;
    let shifted = |zeros: &Vec<Tensor>| {
        let mut zeros = zeros.iter();
        let mut shift = |tensors: &[Tensor]| -> Result<Vec<_>> {
            tensors
                .iter()
                .zip(&mut zeros)
                .map(|(x, zero)| x.add(zero))
                .collect()
        };
        let inputs = shift(inputs)?;
        let results =
            program.results(&inputs, |_, step, operands| step.apply(&shift(&operands)?))?;
        Ok(program.outputs(&results))
    };
    let (outputs, pullback) = vjp(shifted, &zeros)?;
    let cotangents = pullback.call(&direction(&outputs, output)?)?;
    Ok(values.into_iter().zip(cotangents).collect())
}

/// Tensors like these: zeros, but for fixed entries of about ±1 in the one at `chosen`.
fn direction(like: &[Tensor], chosen: usize) -> Result<Vec<Tensor>> {
    let mut rng = Rng::new(0, "direction");
    let entries: Vec<_> = (0..like[chosen].numel().concrete()?)
        .map(|_| rng.signed())
        .collect();
    with_entries(like, chosen, &entries)
}
