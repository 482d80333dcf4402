//! Whether a program is a fair test: each step is defined, smooth and moderate where it is called.
//!
//! Where kinks meet, the chain rule owes no right answer: `sqrt(relu(x))` has a gradient of NaN for
//! a negative `x`. The suite tries kinks and extremes one operator at a time.

use super::{Operand, Program, Step};
use crate::{Catalog, Library, Sample, Variant};
use gradvet_check::{Array, CallError, DType, Input, Rng, Structure, catch_panic};

const MOST_ELEMENTS: usize = 256;
const LARGEST: f64 = 1e3;

/// No kink or jump may be this close to an operand.
const CLEARANCE: f64 = 1e-3;
/// Over the clearance, a slope may change by this share of itself, or by what this curvature gives.
const BEND: f64 = 0.05;
const CURVATURE: f64 = 20.0;

/// A slope below this share of its value has saturated. Its rule cancels, as `1 − tanh²` does, and
/// the other steps magnify what is left. A tiny value counts as a small one, since a later sum
/// swallows its slope.
const FAINTEST: f64 = 1e-5;
/// A slope above this magnifies the rounding of the steps before it.
const STEEPEST: f64 = 100.0;

/// Defined only for some strides, and those of a result are each library's own choice.
const NEEDS_STRIDES: &str = "view";
/// Makes a tensor that an in-place step may overwrite: no backward pass reads its result.
pub(super) const COPY: &str = "neg";
/// These give a view without overlap, in a library that has views.
pub(super) const VIEWS: [&str; 8] = [
    "squeeze",
    "unsqueeze",
    "permute",
    "transpose",
    "movedim",
    "narrow",
    "select",
    "diagonal",
];

/// Judges programs by a trusted library.
#[derive(Clone, Copy)]
pub struct Validator<'a> {
    pub(super) catalog: &'a Catalog,
    reference: &'a dyn Library,
}

impl<'a> Validator<'a> {
    /// One for programs of the operators in `catalog`.
    pub fn new(catalog: &'a Catalog, reference: &'a dyn Library) -> Self {
        Self { catalog, reference }
    }

    /// The outputs of each step, if `program` is fair at `inputs`.
    pub fn results(&self, program: &Program, inputs: &[Array]) -> Option<Vec<Vec<Array>>> {
        let mut results = Vec::new();
        let ran = program.run(inputs, |at, operands| {
            let step = &program.steps[at];
            let is_allowed = !step.is_in_place() || overwrites_a_copy(program, at);
            let outputs = self.outputs(step, operands).filter(|_| is_allowed);
            results.push(outputs.ok_or(CallError::Interrupted)?);
            Ok(results[at].clone())
        });
        ran.ok().map(|_| results)
    }

    /// The outputs of `step`, if it is fair at `operands`.
    pub(super) fn outputs(&self, step: &Step, operands: &[Array]) -> Option<Vec<Array>> {
        let op = step.op(self.catalog).ok()?;
        let sample = step.sample.with_arrays(operands);
        if op.name() == NEEDS_STRIDES || meets_its_cast(operands) {
            return None;
        }
        if !(sample.tensors().all(is_within) && op.admits(&sample) && op.is_determined(&sample)) {
            return None;
        }
        if !sample.tensors().all(|it| self.is_well_conditioned(it)) {
            return None;
        }
        let function = self.reference.function(op, &Variant::default(), &sample);
        let function = function.ok()?;
        let call = |at: &[Array]| {
            catch_panic(|| function.call(&[], at))
                .ok()
                .map(|it| it.arrays)
        };
        let outputs = call(operands).filter(|all| all.iter().all(is_moderate))?;
        let (first, receiver) = (outputs.first()?, operands.first()?);
        let fits = (first.dtype(), first.shape()) == (receiver.dtype(), receiver.shape());
        let is_smooth = |seed| {
            let at = |sign| call(&moved(sample.tensors(), seed, sign));
            let (down, middle, up) = (at(-1.0)?, at(0.0)?, at(1.0)?);
            let mut lines = down.iter().zip(&middle).zip(&up);
            let is_even =
                |((down, middle), up)| is_straight(down, middle, up) && is_gentle(down, up);
            // On a staircase, a steep step before this one brings the next jump as close as it likes.
            Some(down != up && lines.all(is_even))
        };
        let is_fair = (fits || !step.is_in_place()) && is_smooth(0)? && is_smooth(1)?;
        is_fair.then_some(outputs)
    }

    /// A matrix that must be valid as a whole has full rank, or its factors have no derivative.
    /// QR and LU take their factors from the leading square of a wide one, so that has full rank too.
    fn is_well_conditioned(&self, input: &Input) -> bool {
        let (Structure::Scalable, &[.., rows, columns]) = (input.structure, input.array.shape())
        else {
            return true;
        };
        self.has_full_rank(&input.array)
            && (!(1..columns).contains(&rows) || self.has_full_rank(&leading_square(&input.array)))
    }

    fn has_full_rank(&self, matrices: &Array) -> bool {
        let sample = Sample::new()
            .with("input", Input::new("input", matrices.clone()))
            .with("full_matrices", false);
        let svd = self.catalog.get("linalg.svd").ok();
        let svd = svd.and_then(|op| {
            self.reference
                .function(op, &Variant::default(), &sample)
                .ok()
        });
        let factors = svd.and_then(|it| it.call(&[], &sample.arrays()).ok());
        factors.is_none_or(|it| {
            let values = it.arrays[1].values();
            let largest = values.iter().copied().fold(0.0, f64::max);
            values.iter().all(|&it| it * LARGEST > largest)
        })
    }
}

fn leading_square(wide: &Array) -> Array {
    let (mut shape, parts) = (
        wide.shape().to_vec(),
        1 + usize::from(wide.dtype().is_complex()),
    );
    let last = shape.len() - 1;
    let (values, width, side) = (wide.values(), parts * shape[last], shape[last - 1]);
    let square = values.chunks(width).flat_map(|row| &row[..parts * side]);
    shape[last] = side;
    Array::from_f64(wide.dtype(), &shape, square.copied().collect()).expect("the shape fits")
}

/// Whether the step at `at` overwrites a [`COPY`] or a view of one, which nothing else reads.
fn overwrites_a_copy(program: &Program, at: usize) -> bool {
    let Some(&receiver @ Operand::Result(maker, _)) = program.steps[at].operands.first() else {
        return false;
    };
    let operands = program.steps.iter().flat_map(|it| &it.operands);
    let name = program.steps[maker].op.as_str();
    operands.filter(|&&it| it == receiver).count() == 1
        && (name == COPY || (VIEWS.contains(&name) && overwrites_a_copy(program, maker)))
}

/// Whether two operands hold one value, rounded in two ways. What they differ by is rounding, which
/// a derivative passes straight through.
fn meets_its_cast(operands: &[Array]) -> bool {
    let rounding = 8.0 * DType::F32.epsilon();
    let is_near = |a: f64, b: f64| a != b && (a - b).abs() < rounding * b.abs();
    let meet = |first: &Array, second: &Array| {
        let (first, second) = (first.values(), second.values());
        first.iter().any(|&a| second.iter().any(|&b| is_near(a, b)))
    };
    (1..operands.len()).any(|at| operands[..at].iter().any(|it| meet(it, &operands[at])))
}

/// Whether each element is flat, or has a slope between the faintest and the steepest.
fn is_gentle(down: &Array, up: &Array) -> bool {
    let parts = 1 + usize::from(up.dtype().is_complex());
    let (down, up) = (down.values(), up.values());
    down.chunks(parts).zip(up.chunks(parts)).all(|(down, up)| {
        let rise: f64 = down.iter().zip(up).map(|(a, b)| (b - a).abs()).sum();
        let size: f64 = up.iter().map(|it| it.abs()).sum();
        rise == 0.0
            || (FAINTEST * size.max(1.0 / LARGEST)..=STEEPEST).contains(&(rise / (2.0 * CLEARANCE)))
    })
}

fn is_within(input: &Input) -> bool {
    let Structure::Within { low, high } = input.structure else {
        return true;
    };
    input.array.values().iter().all(|&x| low < x && x < high)
}

fn is_moderate(array: &Array) -> bool {
    (1..=MOST_ELEMENTS).contains(&array.len())
        && !matches!(array.dtype(), DType::F16 | DType::BF16)
        && array.values().iter().all(|x| x.abs() <= LARGEST)
}

/// The `inputs` in the widest dtypes, moved by `sign` times the clearance in a random direction.
fn moved<'i>(inputs: impl Iterator<Item = &'i Input>, seed: u64, sign: f64) -> Vec<Array> {
    let mut rng = Rng::new(seed, "clearance");
    let each = inputs.map(
        |Input {
             array,
             differentiable,
             structure,
             ..
         }| {
            let dtype = match array.dtype() {
                it if it.is_complex() => DType::C128,
                it if it.is_float() => DType::F64,
                _ => return array.clone(),
            };
            let is_loose = *differentiable
                && matches!(
                    structure,
                    Structure::Free | Structure::Within { .. } | Structure::Scalable
                );
            let step = f64::from(is_loose) * sign * CLEARANCE;
            let values = array.values();
            let values = values.iter().map(|x| x + step * rng.signed()).collect();
            Array::from_f64(dtype, array.shape(), values).expect("the shape is the same")
        },
    );
    each.collect()
}

fn is_straight(down: &Array, middle: &Array, up: &Array) -> bool {
    let rounding = 4.0 * middle.dtype().epsilon();
    let alike = down.shape() == middle.shape() && up.shape() == middle.shape();
    let (down, middle, up) = (down.values(), middle.values(), up.values());
    let mut points = down.iter().zip(&*middle).zip(&*up);
    alike
        && points.all(|((down, middle), up)| {
            let allowed = BEND * (up - down).abs() + CURVATURE * CLEARANCE * CLEARANCE;
            (up + down - 2.0 * middle).abs() <= allowed + rounding * middle.abs()
        })
}
