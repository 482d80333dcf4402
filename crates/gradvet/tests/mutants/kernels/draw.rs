//! Draws a kernel from a seed, with sizes and thresholds at random.

use super::Kernel;
use super::flaw::{Flaw, Place};
use super::reading::Reading;
use crate::case::Twin;
use crate::draw::{log_uniform, pick};
use crate::operators::{ALONG, LOSSES, SMOOTH};
use crate::program::{Program, Source, Step};
use gradvet::checking::Rng;
use gradvet::{DType, Result, Tensor, vjp};

/// These have a pole, an edge of their domain or a kink, or overflow. On an input that exploring
/// makes, a program of them may really have a wrong gradient.
const UNRULY: [&str; 11] = [
    "exp(",
    "expm1(",
    "log(",
    "log1p(",
    "sqrt(",
    "rsqrt(",
    "1/",
    "A^1.5",
    "amax(",
    "norm(",
    "normalize(",
];
const KINDS: usize = 12;
/// The least error that counts, relative to the largest element of the gradient.
const VISIBLE: f64 = 0.05;

/// The kind of flaw is settled by the seed, so that redrawing does not thin out the hard ones.
pub fn kernel(seed: u64) -> Result<Kernel> {
    let rng = &mut Rng::new(seed, "kernels");
    loop {
        let mut shape: Vec<_> = (0..2 + rng.below(2)).map(|_| 3 + rng.below(5)).collect();
        let (place, reading) = place(seed as usize % KINDS, &mut shape, rng);
        let is_half = matches!(place, Place::Few { .. });
        let factor = match place {
            Place::Few { .. } | Place::Repeated | Place::FirstIndex => 0.0,
            // A mean over no elements is 0/0.
            Place::Keeping(0) => f64::NAN,
            _ => pick(rng, &[0.0, 0.0, -1.0, 0.5, 1.25, 2.0]),
        };
        let dtype = match is_half {
            true => pick(rng, &[DType::F16, DType::BF16]),
            false => pick(rng, &[DType::F32, DType::F32, DType::F64]),
        };
        let given = Sample::ordinary(shape, reading, rng);
        let kernel = Kernel {
            seed,
            reading,
            program: program(given.shape.len(), rng),
            inputs: given.tensors(reading, dtype)?,
            only: (is_half || rng.chance(0.5)).then_some(dtype),
            flaw: Flaw { place, factor },
        };
        let shown = given.showing(place, reading, rng).tensors(reading, dtype)?;
        // An error means that an axis of the program has been summed away.
        let is_hidden = || is_half || shows(&kernel, &kernel.inputs, false) == Some(false);
        if shows(&kernel, &shown, matches!(place, Place::Stale)) == Some(true) && is_hidden() {
            return Ok(kernel);
        }
    }
}

fn place(kind: usize, shape: &mut Vec<usize>, rng: &mut Rng) -> (Place, Reading) {
    let (axis, block) = (rng.below(shape.len()), 8 << rng.below(10));
    let masking = pick(rng, &[Reading::Masked, Reading::Lengths]);
    let place = match kind {
        0 | 1 => Place::LastBlock(axis, block),
        2 => Place::PastBlock(axis, block),
        3 => Place::AtSize(axis, pick(rng, &[1, block - 1, block, block + 1])),
        4 => {
            *shape = vec![2 + rng.below(30), 33 + rng.below(100)];
            let count = pick(rng, &[1, 2, 16, 64]);
            let end = count + rng.below(shape[0] * shape[1] - count + 1);
            Place::Few { count, end }
        }
        5 => Place::Beyond(log_uniform(rng, 3.0, 500.0).copysign(rng.signed())),
        6 => Place::ZeroLine(shape.len() - 1 - rng.below(2)),
        7 => return (Place::Repeated, Reading::Rows),
        8 => return (Place::FirstIndex, Reading::Rows),
        9 => return (Place::Keeping(0), masking),
        10 if masking == Reading::Lengths => return (Place::Keeping(1), masking),
        10 => return (Place::AllKept, masking),
        _ => Place::Stale,
    };
    (place, Reading::Plain)
}

fn program(rank: usize, rng: &mut Rng) -> Program {
    let step = |index: usize| {
        let mut operators = pick(rng, &[SMOOTH, SMOOTH, SMOOTH, ALONG, ALONG, LOSSES]).to_vec();
        operators.retain(|it| !UNRULY.iter().any(|start| it.formula.starts_with(start)));
        Step {
            operator: pick(rng, &operators),
            operands: vec![index.checked_sub(1).map_or(Source::Input(0), Source::Step)],
            axis: rng.below(rank) as i64,
        }
    };
    let mut steps: Vec<_> = (0..3).map(step).collect();
    steps.truncate(1 + rng.below(3));
    Program { steps }
}

/// A kernel's inputs, as plain numbers.
#[derive(Clone)]
struct Sample {
    shape: Vec<usize>,
    values: Vec<f64>,
    /// The indices, the mask or the lengths.
    guide: Vec<i64>,
}

impl Sample {
    /// What an author would type: distinct indices, and rows that a mask neither empties nor fills.
    fn ordinary(shape: Vec<usize>, reading: Reading, rng: &mut Rng) -> Self {
        let (count, width) = (shape.iter().product::<usize>(), shape[shape.len() - 1]);
        let mut guide = |at: usize| match reading {
            Reading::Rows => shape[0] - 1 - at,
            Reading::Lengths => 2 + rng.below(width - 1),
            _ => usize::from(at % width < 2 || (at % width > 2 && rng.chance(0.5))),
        };
        let guides = match reading {
            Reading::Plain => 0,
            Reading::Rows => shape[0] - 1,
            Reading::Masked => count,
            Reading::Lengths => count / width,
        };
        Self {
            guide: (0..guides).map(|at| guide(at) as i64).collect(),
            values: (0..count).map(|_| rng.uniform(-2.0, 2.0)).collect(),
            shape,
        }
    }

    /// It, changed so that a flaw at `place` comes into play.
    fn showing(&self, place: Place, reading: Reading, rng: &mut Rng) -> Self {
        let (mut new, width) = (self.clone(), self.shape[self.shape.len() - 1]);
        let mut resized = |axis: usize, size| {
            let mut shape = vec![3; self.shape.len()];
            shape[axis] = size;
            Self::ordinary(shape, reading, rng)
        };
        match place {
            Place::LastBlock(axis, block) | Place::PastBlock(axis, block) => {
                new = resized(axis, block + 1);
            }
            Place::AtSize(axis, size) => new = resized(axis, size),
            Place::Beyond(threshold) => new.values[0] = 2.0 * threshold,
            Place::ZeroLine(axis) => {
                let stride: usize = self.shape[axis + 1..].iter().product();
                (0..self.shape[axis]).for_each(|at| new.values[at * stride] = 0.0);
            }
            Place::Repeated => new.guide[0] = new.guide[1],
            Place::FirstIndex => new.guide[0] = 0,
            Place::Keeping(count) if reading == Reading::Lengths => new.guide[0] = count as i64,
            Place::Keeping(_) => new.guide[..width].fill(0),
            Place::AllKept => new.guide.fill(1),
            Place::Few { .. } | Place::Stale => {}
        }
        new
    }

    fn tensors(&self, reading: Reading, dtype: DType) -> Result<Vec<Tensor>> {
        let x = Tensor::from_slice(&self.values, &self.shape[..])?.to(dtype)?;
        let guide = |shape: &[usize]| Tensor::from_slice(&self.guide, shape);
        Ok(match reading {
            Reading::Plain => vec![x],
            Reading::Rows => vec![x, guide(&[self.guide.len()])?],
            Reading::Masked => vec![x, guide(&self.shape)?.to(DType::Bool)?],
            Reading::Lengths => vec![x, guide(&self.shape[..self.shape.len() - 1])?],
        })
    }
}

/// Whether the mutant's gradient is visibly wrong at `inputs`, perhaps after it is called `again`.
/// There is no answer if the program does not run, or has next to no gradient.
fn shows(kernel: &Kernel, inputs: &[Tensor], again: bool) -> Option<bool> {
    let gradient = |twin| -> Result<Vec<f64>> {
        let function = kernel.function(twin);
        let at =
            |x: &Tensor| Ok(function([std::slice::from_ref(x), &inputs[1..]].concat())?.remove(0));
        let (y, pullback) = vjp(at, &inputs[0])?;
        if again {
            at(&inputs[0].square()?)?;
        }
        let rng = &mut Rng::new(0, "cotangent");
        let cotangent: Vec<_> = (0..y.numel().concrete()?).map(|_| rng.signed()).collect();
        let cotangent = Tensor::from_slice(&cotangent, y.shape())?.to(y.dtype())?;
        pullback.call(&cotangent)?.to_vec()
    };
    let (right, mutant) = (gradient(Twin::Unmutated), gradient(Twin::Mutant));
    let (right, mutant) = (right.ok()?, mutant.ok()?);
    let largest = right.iter().fold(0.0, |largest, it| it.abs().max(largest));
    let is_close = |(a, b): (&f64, &f64)| (a - b).abs() <= VISIBLE * largest;
    let has_gradient = largest > 1e-4 && right.iter().all(|it| it.is_finite());
    has_gradient.then(|| !right.iter().zip(&mutant).all(is_close))
}
