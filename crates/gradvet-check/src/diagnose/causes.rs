//! The experiments that tell one cause from another.

use super::patterns::{self, Block, Diagnosis};
use super::{circumstances, intent, relevance, sizes};
use crate::checks::{Effort, Fault, Judgement, Plan, Recipe, Step, request_of};
use crate::eval::{Call, Request, Session, View};
use crate::model::{
    Array, Buffer, Cause, Claim, DType, Function, Input, Mode, Rng, Transform, Verdict, arrays,
    element_count,
};
use crate::oracle::Profile;

/// The calls that one diagnosis may take.
pub(super) const CALLS: u64 = 1_500;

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
    let part = match mode {
        Mode::Reverse => call.wrt.binary_search(&fault.input?.0).ok()?,
        Mode::Forward => call.varying.binary_search(&fault.output?.0).ok()?,
    };
    let (own, seeds) = request.inputs.split_at(call.inputs.len());
    // The result for fresh seeds, whose first element is `first` if there is one.
    let mut result = |first: Option<f64>| {
        let mut fresh = |at, _| first.filter(|_| at == 0).unwrap_or_else(|| rng.signed());
        let seeds = seeds.iter().map(|seed| seed.mapped(&mut fresh).array);
        let point = [arrays(own), seeds.collect()].concat();
        let got = request.view.eval(&point).ok()?.into_iter().nth(part);
        got.filter(|it| it.values().iter().any(|&value| value != 0.0))
    };
    let seed = mode.pick("cotangent", "tangent");
    let mut stays = |first| Some(result(first)?.same_values(&result(first)?));
    let is_spread = |it: &Array| it.values().iter().filter(|it| **it != 0.0).count() > 1;
    let text = if stays(None)? {
        format!("The result is the same for every {seed}: multiply by the incoming {seed}.")
    } else if seeds.iter().any(|it| it.array.len() > 1)
        && stays(Some(1.0))?
        && is_spread(&result(None)?)
    {
        format!(
            "Only the first element of the {seed} is used: it is not one number, as that of a sum is."
        )
    } else {
        return None;
    };
    Some((Cause::IgnoredCotangent, text))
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
fn pattern(
    profile: &Profile<'_>,
    call: &Call<'_>,
    mode: Mode,
    fault: &mut Fault,
    rng: &mut Rng,
) -> Diagnosis {
    /// Beyond this many elements, a hundred more calls would be felt.
    const MOST_ELEMENTS: usize = 100_000;
    let (input, output) = fault
        .input
        .zip(fault.output)
        .filter(|_| element_count(&call.inputs) <= MOST_ELEMENTS)?;
    let block = Block::around(profile, call, mode, input, output, rng)?;
    let label = format!(
        "d {} / d {}",
        call.output_name(output.0),
        call.inputs[input.0].name
    );
    fault.finding.comparison = Some(block.comparison(label));
    block.cause(|| {
        // A small move keeps the order of well-separated elements, and so the same branches.
        let moved = |input: &Input| match input.is_elementwise() {
            true => input.mapped(|_, x| x * rng.uniform(0.875, 0.95)).array,
            false => {
                input
                    .mapped(|_, x| x * if input.differentiable { 0.9 } else { 1.0 })
                    .array
            }
        };
        let moved = call
            .at(&call.inputs.iter().map(moved).collect::<Vec<_>>())
            .filter(|it| it.inputs != call.inputs)?;
        Block::around(profile, &moved, mode, input, output, rng)?.factor()
    })
}

/// Whether `control`, which is right, fails the same recipe.
fn fails_too(
    control: &dyn Function,
    recipe: &Recipe,
    verdict: Verdict,
    dtype: DType,
    rng: &mut Rng,
) -> bool {
    let input = Input::new("x", Array::dense(dtype, &[2], vec![0.75, 1.25]));
    let session = Session::new(control, 1);
    let Ok(base) = (Request {
        view: View::new(&session, Vec::new()),
        inputs: vec![input],
    })
    .call() else {
        return false;
    };
    let general = |step: &Step| match step {
        Step::Share { .. } | Step::Hold(_) | Step::OnlyOutput(_) => None,
        Step::Reuse(_) => Some(Step::Reuse(0)),
        Step::Again(_) => Some(Step::Again(0)),
        Step::Arrange(_, layout) => Some(Step::Arrange(vec![0], *layout)),
        &Step::Map { size, .. } => Some(Step::Map {
            axes: vec![Some(0)],
            size,
        }),
        other => Some(other.clone()),
    };
    let recipe = Recipe::new(
        recipe.claim,
        recipe.steps.iter().filter_map(general).collect::<Vec<_>>(),
    );
    !recipe.steps.is_empty()
        && matches!(recipe.judge(&Profile::of(&base), &base, Effort::QUICK, rng), Judgement::Fault(fault) if fault.finding.verdict == verdict)
}

fn library(session: &Session<'_>, recipe: &Recipe, fault: &Fault, rng: &mut Rng) -> Diagnosis {
    let mut dtypes = fault.finding.inputs.iter().map(|input| input.array.dtype());
    let dtype = dtypes.find(|dtype| dtype.is_differentiable())?.real();
    let controls = session.function.controls();
    controls.iter().any(|control| fails_too(control.as_ref(), recipe, fault.finding.verdict, dtype, rng)).then(|| {
        let text = "This is the library's fault, not yours: it fails in the same way on a function that is known to be right. Avoid this mode, or report it to the library.";
        (Cause::Library, text.to_owned())
    })
}

fn cause(plan: &Plan<'_>, recipe: &Recipe, fault: &mut Fault, rng: &mut Rng) -> Diagnosis {
    let session = plan.given.view.session;
    if let Some(found) = library(session, recipe, fault, rng) {
        return Some(found);
    }
    let request = request_of(session, &fault.finding);
    let entry = fault.finding.entry.clone()?;
    if !entry.got.is_finite() && fault.finding.claim != Claim::Contiguous {
        return overflow(&request, session.arity, rng);
    }
    match fault.finding.claim {
        Claim::Contiguous => ignored_strides(&request),
        Claim::Accumulated if (2.0 * entry.got - entry.expected).abs() <= entry.uncertainty => {
            Some((Cause::Overwriting, patterns::OVERWRITING.to_owned()))
        }
        Claim::Differences | Claim::Wider => {
            let (call, mode) = request.differentiated()?;
            let shared = |transform: &Transform| {
                matches!(
                    transform,
                    Transform::Shared { .. } | Transform::Reused { .. }
                )
            };
            let seen = pattern(&plan.profile, &call, mode, fault, rng);
            if fault.finding.cause == Some(Cause::InvalidSubgradient) {
                let text = "Any choice between the slopes on either side is right here, but tied elements must share the gradient and not each get all of it.";
                Some((Cause::InvalidSubgradient, text.to_owned()))
            } else if recipe.steps.iter().any(|it| matches!(it, Step::Again(_))) {
                let text = "The gradient is right until the function is called again before the backward pass: look for state that the calls share, such as a global or a reused buffer.";
                Some((Cause::SharedState, text.to_owned()))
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

/// Adds the likely cause of `fault`, which `recipe` showed, and advice on it.
pub(crate) fn diagnose(
    plan: &Plan<'_>,
    recipe: &Recipe,
    fault: &mut Fault,
    through_gradcheck: bool,
    rng: &mut Rng,
) {
    let (session, elements) = (
        plan.given.view.session,
        element_count(&fault.finding.inputs),
    );
    let found = session
        .within(CALLS, elements, || cause(plan, recipe, fault, rng))
        .flatten();
    if recipe.claim != Claim::Additive {
        fault.finding.cause = found.as_ref().map(|(cause, _)| *cause);
    }
    // Only shrinking shows that a size matters.
    let has_shrunk = plan.explores_kernels() && plan.options.shrinks();
    let sizes = || has_shrunk.then(|| sizes::advice(plan, recipe, fault, rng))?;
    let sizes = session.within(CALLS, elements, sizes).flatten();
    fault.finding.advice.extend(sizes);
    fault.finding.advice.extend(found.map(|(_, text)| text));
    let more = circumstances::advice(plan, recipe, fault, through_gradcheck, rng);
    fault.finding.advice.extend(more);
    if !through_gradcheck {
        let more = intent::advice(plan, fault);
        fault.finding.advice.extend(more);
    }
    let idle = session.within(CALLS, elements, || relevance::idle_inputs(plan, fault, rng));
    fault.finding.idle_inputs = idle.flatten().unwrap_or_default();
}
