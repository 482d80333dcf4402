//! Draws a case from a seed.

use crate::case::Case;
use crate::mutation::{Fault, Keyed, Mutation};
use crate::operators::{ALONG, BINARY, KINKED, LOSSES, MATMUL, SMOOTH};
use crate::program::{Program, Source, Step, Takes};
use crate::tensors::{FLOATS, cast, format_of};
use crate::validity::{in_range, is_valid};
use gradvet::checking::Rng;
use gradvet::{Check, DType, Result, Tensor};

/// How often a step is drawn again before its whole program is.
const TRIES_FOR_A_STEP: usize = 20;

/// The dtype, magnitude, mode and length are drawn once, so that redrawing does not thin out the
/// hard ones.
pub fn case(seed: u64) -> Result<Case> {
    let rng = &mut Rng::new(seed, "mutants");
    let working = pick(rng, &FLOATS).0;
    let (takes, given) = match (rng.below(6), working) {
        (0 | 1, _) => (Takes::Only, working),
        (2, DType::F32) => (Takes::Casts, DType::F64),
        (2, DType::F16 | DType::BF16) => (Takes::Casts, pick(rng, &[DType::F32, DType::F64])),
        _ => (Takes::Any, working),
    };
    let mode = if rng.chance(0.8) {
        Check::Reverse
    } else {
        Check::Forward
    };
    let most_inputs = if rng.chance(0.1) { 6 } else { 3 };
    let inputs = 1 + rng.below(most_inputs);
    let plan = Plan {
        working,
        given,
        magnitude: magnitude(rng, working),
        large: rng.chance(0.06),
        inputs,
        steps: (1 + rng.below(6)).max(inputs - 1),
        loss: rng.chance(0.3),
    };
    let (program, inputs) = loop {
        if let Some((program, inputs)) = plan.program(rng)?
            && is_valid(&program, &inputs, working, mode)?
        {
            break (program, inputs);
        }
    };
    let narrow_only = takes == Takes::Any && working != DType::F64 && rng.chance(0.3);
    let mutation = mutation(rng, &program, &cast(&inputs, working)?, narrow_only)?;
    Ok(Case {
        seed,
        program,
        inputs,
        working,
        takes,
        mode,
        explore: seed.is_multiple_of(10),
        mutation,
    })
}

/// What is settled before a program is drawn.
struct Plan {
    working: DType,
    /// The dtype of the inputs.
    given: DType,
    magnitude: f64,
    /// Whether the first input has hundreds of elements.
    large: bool,
    inputs: usize,
    steps: usize,
    /// Whether the last step reduces to one number, if it need not take in an input.
    loss: bool,
}

impl Plan {
    /// A program whose values are in range, and its inputs.
    fn program(&self, rng: &mut Rng) -> Result<Option<(Program, Vec<Tensor>)>> {
        let shape = self.first_shape(rng);
        let mut inputs = vec![self.input(rng, &shape, self.magnitude)?];
        let mut program = Program::default();
        let mut results = Vec::new();
        'steps: for _ in 0..self.steps {
            for _ in 0..TRIES_FOR_A_STEP {
                let mut extended = inputs.clone();
                let step = self.step(rng, &mut extended, &results)?;
                // An error means that the shapes do not fit.
                if let Ok(result) = step.apply(&cast(&step.read(&extended, &results), DType::F64)?)
                    && in_range(&result, self.working)?
                {
                    inputs = extended;
                    results.push(result);
                    program.steps.push(step);
                    continue 'steps;
                }
            }
            return Ok(None);
        }
        Ok(Some((program, inputs)))
    }

    /// The next step, which may add an input.
    fn step(&self, rng: &mut Rng, inputs: &mut Vec<Tensor>, results: &[Tensor]) -> Result<Step> {
        // Mostly a chain. A step that starts from an earlier value leaves a second output.
        let first = match results.len() {
            count if count > 0 && rng.chance(0.85) => Source::Step(count - 1),
            count => any_source(rng, inputs.len(), count),
        };
        let shape = match first {
            Source::Input(index) => inputs[index].sizes()?,
            Source::Step(index) => results[index].sizes()?,
        };
        let steps_left = self.steps - results.len();
        let loss = usize::from(self.loss);
        let inputs_left = self.inputs - inputs.len();
        let adds_input = rng.below(steps_left.saturating_sub(loss)) < inputs_left;
        let mut operands = vec![first];
        let operator = if !adds_input && self.loss && steps_left == 1 {
            pick(rng, LOSSES)
        } else if adds_input || rng.chance(0.15) {
            let product = !shape.is_empty() && rng.chance(0.25);
            if adds_input {
                let magnitude = match rng.chance(0.25) {
                    true => magnitude(rng, self.working),
                    false => self.magnitude,
                };
                let shape = partner_shape(rng, &shape, product);
                operands.push(Source::Input(inputs.len()));
                inputs.push(self.input(rng, &shape, magnitude)?);
            } else {
                operands.push(any_source(rng, inputs.len(), results.len()));
            }
            if product { MATMUL } else { pick(rng, BINARY) }
        } else {
            match rng.below(10) {
                0 => pick(rng, KINKED),
                1..=3 if !shape.is_empty() => pick(rng, ALONG),
                _ => pick(rng, SMOOTH),
            }
        };
        Ok(Step {
            operator,
            operands,
            axis: rng.below(shape.len()) as i64,
        })
    }

    fn first_shape(&self, rng: &mut Rng) -> Vec<usize> {
        let (rank, sizes) = match (self.large, rng.below(10)) {
            (true, 0..=3) => (1, 50..400),
            (true, _) => (2, 7..24),
            (false, 0) => (0, 1..2),
            (false, 1..=4) => (1, 1..17),
            (false, 5..=8) => (2, 1..7),
            (false, _) => (3, 1..4),
        };
        (0..rank)
            .map(|_| sizes.start + rng.below(sizes.len()))
            .collect()
    }

    /// Some inputs are positive, so that `log` and `sqrt` have something to take.
    fn input(&self, rng: &mut Rng, shape: &[usize], magnitude: f64) -> Result<Tensor> {
        let positive = rng.chance(0.4);
        let smallest = format_of(self.working).min_positive();
        let entry = |_| {
            let size = rng.uniform(smallest, 2.0 * magnitude);
            if positive || rng.chance(0.5) {
                size
            } else {
                -size
            }
        };
        let entries: Vec<_> = (0..shape.iter().product::<usize>()).map(entry).collect();
        Tensor::from_slice(&entries, shape)?.to(self.given)
    }
}

fn magnitude(rng: &mut Rng, dtype: DType) -> f64 {
    let format = format_of(dtype);
    // The margins leave room for the spread of the entries.
    let low = f64::max(1e-5, 8.0 * format.min_positive());
    let high = f64::min(1e5, format.max_value() / 4.0);
    match rng.chance(0.5) {
        true => log_uniform(rng, 0.5, 2.0),
        false => log_uniform(rng, low, high),
    }
}

fn any_source(rng: &mut Rng, inputs: usize, steps: usize) -> Source {
    match rng.below(inputs + steps) {
        index if index < inputs => Source::Input(index),
        index => Source::Step(index - inputs),
    }
}

/// A shape that broadcasts with `shape`, or that can stand to its right in a matrix product.
fn partner_shape(rng: &mut Rng, shape: &[usize], product: bool) -> Vec<usize> {
    match (product, rng.below(4)) {
        (true, 0) => vec![shape[shape.len() - 1]],
        (true, _) => vec![shape[shape.len() - 1], 1 + rng.below(4)],
        (false, 0) => shape[rng.below(shape.len() + 1)..].to_vec(),
        (false, 1) => {
            let other = |&size: &usize| match size {
                1 => 1 + rng.below(3),
                _ => pick(rng, &[1, size]),
            };
            shape.iter().map(other).collect()
        }
        (false, _) => shape.to_vec(),
    }
}

/// `inputs` are in the working dtype.
fn mutation(
    rng: &mut Rng,
    program: &Program,
    inputs: &[Tensor],
    narrow_only: bool,
) -> Result<Mutation> {
    let working = inputs[0].dtype();
    let index = rng.below(program.steps.len());
    let step = &program.steps[index];
    let operand = rng.below(step.operands.len());
    let values: Vec<f64> = step.read(inputs, &program.plain_results(inputs)?)[operand].to_vec()?;
    let has_terms = step.operands.len() > 1 || step.operator.without_a_term.is_some();
    let fault = fault(rng, &values, format_of(working).epsilon(), has_terms);
    let only_in = narrow_only.then_some(working);
    Ok(Mutation::new(index, operand, fault, only_in))
}

/// A fault in the derivative at these `values`. An error below `epsilon` would be rounded away.
pub fn fault(rng: &mut Rng, values: &[f64], epsilon: f64, has_terms: bool) -> Fault {
    let error = log_uniform(rng, epsilon.max(1e-6), 3.0);
    let factor = pick(rng, &[1.0 + error, 1.0 / (1.0 + error)]);
    let local_factor = pick(rng, &[factor, factor, 0.0, -1.0]);
    match rng.below(12) {
        0 => Fault::Factor(-1.0),
        1 => Fault::Zeroed,
        2 | 3 if has_terms => Fault::DroppedTerm,
        4 | 5 => {
            let (one, other) = (pick(rng, values), pick(rng, values));
            let margin = 0.05 * one.abs().max(other.abs());
            Fault::Band {
                low: one.min(other) - margin,
                high: one.max(other) + margin,
                factor: local_factor,
            }
        }
        6 | 7 => {
            let start = rng.below(values.len());
            let longest = pick(rng, &[1, values.len() - start]);
            Fault::Slice {
                start,
                end: start + 1 + rng.below(longest),
                factor: local_factor,
            }
        }
        8 | 9 => Fault::Noise {
            amplitude: error,
            keyed: pick(rng, &[Keyed::Position, Keyed::Value, Keyed::Call]),
        },
        _ => Fault::Factor(factor),
    }
}

pub fn pick<T: Copy>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.below(items.len())]
}

pub fn log_uniform(rng: &mut Rng, low: f64, high: f64) -> f64 {
    rng.uniform(low.ln(), high.ln()).exp()
}
