//! Names the likely cause of a fault, where an experiment supports it.

mod circumstances;
mod patterns;
mod wording;

pub(crate) use wording::{describe, nesting_name};

use crate::call::{Call, Request, arrays};
use crate::derivative::{Depth, Jacobian, Mode, Scaling};
use crate::explore::ordinary;
use crate::outcome::{Fault, Outcome};
use crate::plan::{Step, Trial, differentiated, request_of};
use crate::session::Session;
use crate::{Array, Buffer, Cause, Check, Claim, DType, Function, Input, Rng, Transform, Verdict};
use patterns::Block;

type Diagnosis = Option<(Cause, String)>;

fn same_results(request: &Request<'_>, first: &[Array], second: &[Array]) -> Option<Vec<Array>> {
    let (first, second) = (
        request.view.eval(first).ok()?,
        request.view.eval(second).ok()?,
    );
    (first.len() == second.len() && first.iter().zip(&second).all(|(a, b)| a.same_values(b)))
        .then_some(first)
}

/// The result is not zero, and stays the same under another cotangent or tangent.
fn ignored_seed(
    request: &Request<'_>,
    call: &Call<'_>,
    mode: Mode,
    fault: &Fault,
    rng: &mut Rng,
) -> Diagnosis {
    let (input, output) = fault.input.zip(fault.output)?;
    let part = match mode {
        Mode::Reverse => call.wrt.iter().position(|&at| at == input.0)?,
        Mode::Forward => call.varying.iter().position(|&at| at == output.0)?,
    };
    let mut result = || {
        let reseed = |(at, input): (usize, &Input)| if at < call.inputs.len() { input.clone() } else { input.mapped(|_, _| rng.signed()) }.array;
        request
            .view
            .eval(
                &request
                    .inputs
                    .iter()
                    .enumerate()
                    .map(reseed)
                    .collect::<Vec<_>>(),
            )
            .ok()?
            .into_iter()
            .nth(part)
    };
    let (first, second) = (result()?, result()?);
    let seed = if mode == Mode::Reverse {
        "cotangent"
    } else {
        "tangent"
    };
    (first.same_values(&second) && first.values().iter().any(|&value| value != 0.0)).then(|| {
        (
            Cause::IgnoredCotangent,
            format!("The result is the same for every {seed}: multiply by the incoming {seed}."),
        )
    })
}

/// The result is what the inputs' memory gives when it is read in order.
fn ignored_strides(request: &Request<'_>) -> Diagnosis {
    let misread = |array: &Array, start: usize| match array.buffer() {
        Buffer::Floats(memory) if !array.is_contiguous() => {
            let values = memory
                .iter()
                .cycle()
                .skip(start * array.dtype().parts())
                .take(array.reals());
            Array::dense(array.dtype(), array.shape(), values.copied().collect())
        }
        _ => array.contiguous(),
    };
    let given = arrays(&request.inputs);
    let from = |start: fn(&Array) -> usize| {
        given
            .iter()
            .map(|array| misread(array, start(array)))
            .collect::<Vec<_>>()
    };
    [from(Array::offset), from(|_| 0)]
        .iter()
        .find_map(|misread| same_results(request, &given, misread))?;
    Some((Cause::IgnoredStrides, "The result is what the memory gives when read in order: honour strides and offset, or make the tensor contiguous first.".to_owned()))
}

/// The result is not finite at large or tiny inputs, and is finite at ordinary ones.
fn overflow(request: &Request<'_>, arity: usize, rng: &mut Rng) -> Diagnosis {
    let extreme = |x: &f64| *x != 0.0 && !(0.125..=8.0).contains(&x.abs());
    let tame = |input: &Input| {
        input
            .mapped(|_, x| {
                if extreme(&x) {
                    rng.uniform(0.5, 1.0).copysign(x)
                } else {
                    x
                }
            })
            .array
    };
    let tamed: Vec<Array> = request.inputs[..arity]
        .iter()
        .map(tame)
        .chain(arrays(&request.inputs[arity..]))
        .collect();
    let finite = request
        .view
        .eval(&tamed)
        .ok()?
        .iter()
        .all(|output| output.values().iter().all(|value| value.is_finite()));
    finite.then(|| (Cause::Overflow, "It is finite at moderate inputs: look for an intermediate that overflows or underflows, also in a branch that is not taken (0 · ∞ is NaN).".to_owned()))
}

/// Measures the block of the Jacobian that holds the fault, and looks for a pattern in it.
fn pattern(call: &Call<'_>, mode: Mode, fault: &mut Fault, rng: &mut Rng) -> Diagnosis {
    /// Beyond this many elements, a hundred more calls would be felt.
    const MOST_ELEMENTS: usize = 100_000;
    let (input, output) = fault
        .input
        .zip(fault.output)
        .filter(|_| crate::explore::element_count(&call.inputs) <= MOST_ELEMENTS)?;
    let jacobian = Jacobian::measure(call, mode, input, output, rng)?;
    let (of_input, of_output) = (&call.inputs[input.0], &call.outputs[output.0]);
    fault.finding.comparison = Some(jacobian.comparison(format!(
        "d {} / d {}",
        call.output_name(output.0),
        of_input.name
    )));
    let block = |jacobian| Block {
        jacobian,
        input: &of_input.array,
        output: of_output,
    };
    let elsewhere = || {
        let moved = ordinary(&call.inputs, |_| 1.0, rng)
            .into_iter()
            .zip(&call.inputs)
            .map(|(array, input)| {
                // A small move keeps the order of well-separated elements, and so the same branches.
                let target = array.values();
                input.mapped(|at, x| x * (0.85 + 0.1 * target[at].abs()))
            });
        let moved = Request {
            view: call.view.clone(),
            inputs: moved.collect(),
        }
        .call()
        .ok()?;
        let moved = Call {
            wrt: call.wrt.clone(),
            varying: call.varying.clone(),
            ..moved
        };
        let same_shape = moved.outputs.get(output.0)?.shape() == of_output.shape();
        let jacobian = Jacobian::measure(&moved, mode, input, output, rng)
            .filter(|_| same_shape && moved.inputs != call.inputs)?;
        Block {
            jacobian: &jacobian,
            input: &of_input.array,
            output: of_output,
        }
        .factor()
    };
    block(&jacobian).cause(elsewhere)
}

/// Whether `control`, which is right, fails the same trial.
fn fails_too(
    control: &dyn Function,
    trial: &Trial,
    verdict: Verdict,
    dtype: DType,
    rng: &mut Rng,
) -> bool {
    let input = Input::new("x", Array::dense(dtype, &[2], vec![0.75, 1.25]));
    let session = Session::new(control, std::slice::from_ref(&input));
    let Ok(base) = (Request {
        view: session.view(),
        inputs: vec![input],
    })
    .call() else {
        return false;
    };
    let general = |step: &Step| match step {
        Step::Share { .. } | Step::Hold(_) | Step::OnlyOutput(_) => None,
        Step::Reuse(_) => Some(Step::Reuse(0)),
        Step::Arrange(_, layout) => Some(Step::Arrange(vec![0], *layout)),
        &Step::Map { size, .. } => Some(Step::Map {
            axes: vec![Some(0)],
            size,
        }),
        other => Some(other.clone()),
    };
    let trial = Trial::new(
        trial.claim,
        trial.steps.iter().filter_map(general).collect::<Vec<_>>(),
    );
    !trial.steps.is_empty()
        && matches!(trial.attempt(&base, Depth::explored(2, Scaling::Blended), rng), Outcome::Fault(fault) if fault.finding.verdict == verdict)
}

fn library(session: &Session<'_>, trial: &Trial, fault: &Fault, rng: &mut Rng) -> Diagnosis {
    let mut dtypes = fault.finding.inputs.iter().map(|input| input.array.dtype());
    let dtype = dtypes.find(|dtype| dtype.is_differentiable())?.real();
    let controls = session.function.controls();
    controls.iter().any(|control| fails_too(control.as_ref(), trial, fault.finding.verdict, dtype, rng)).then(|| {
        let text = "This is the library's fault, not yours: it fails in the same way on a function that is known to be right. Avoid this mode, or report it to the library.";
        (Cause::Library, text.to_owned())
    })
}

fn cause(session: &Session<'_>, trial: &Trial, fault: &mut Fault, rng: &mut Rng) -> Diagnosis {
    if let Some(found) = library(session, trial, fault, rng) {
        return Some(found);
    }
    let request = request_of(session, &fault.finding);
    let entry = fault.finding.entry.clone()?;
    if !entry.got.is_finite() && fault.finding.claim != Claim::Contiguous {
        return overflow(&request, session.arity(), rng);
    }
    match fault.finding.claim {
        Claim::Contiguous => ignored_strides(&request),
        Claim::Accumulated if (2.0 * entry.got - entry.expected).abs() <= entry.uncertainty => {
            Some((Cause::Overwriting, patterns::OVERWRITING.to_owned()))
        }
        Claim::Differences | Claim::Wider => {
            let (call, mode) = differentiated(&request)?;
            let shared = |transform: &Transform| {
                matches!(
                    transform,
                    Transform::Shared { .. } | Transform::Reused { .. }
                )
            };
            let seen = pattern(&call, mode, fault, rng);
            if fault.finding.cause == Some(Cause::InvalidSubgradient) {
                let text = "Any choice between the slopes on either side is right here, but tied elements must share the gradient and not each get all of it.";
                Some((Cause::InvalidSubgradient, text.to_owned()))
            } else if request.view.transforms.iter().any(shared) {
                let text = "The gradient is right until a tensor is used twice: look for an assignment that should add.";
                Some((Cause::Overwriting, text.to_owned()))
            } else {
                ignored_seed(&request, &call, mode, fault, rng).or(seen)
            }
        }
        _ => None,
    }
}

/// Adds the likely cause of `fault`, which `trial` showed, and advice on it.
pub(crate) fn diagnose(
    session: &Session<'_>,
    trial: &Trial,
    fault: &mut Fault,
    check: Check,
    rng: &mut Rng,
) {
    let found = cause(session, trial, fault, rng);
    fault.finding.cause = found.as_ref().map(|(cause, _)| *cause);
    fault.finding.advice.extend(found.map(|(_, text)| text));
    let more = circumstances::advice(session, trial, fault, check, rng);
    fault.finding.advice.extend(more);
}
