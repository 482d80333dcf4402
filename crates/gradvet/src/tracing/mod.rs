//! The checks on graphs: `trace`, `decomposition` and `dynamic-shapes`.

mod decomposition;
mod dispatched;
mod dynamic_shapes;
mod judge;
mod library;
mod replay;

pub use library::EngineWith;
pub(crate) use library::{CHECKS, decomposition_names, run_check};

use crate::Engine;
use decomposition::Subject;
use gradvet_check::adapter::{Adapter, Tensors};
use gradvet_check::{Check, Error, Options, Report};
use gradvet_tensor::dispatch::Arg;
use gradvet_tensor::{Decomposition, Result, Tensor};
use judge::{Body, Judge, inputs_of};

/// Checks a decomposition against its operator, starting from the call with `args`. The report has
/// `decomposition` and `dynamic-shapes`.
///
/// ```
/// use gradvet::{Decomposition, Tensor};
///
/// let silu = Decomposition::new("silu", |args| {
///     let x = args.tensor("input")?;
///     x.mul(x.sigmoid()?.detach()?)
/// })?;
/// let report = gradvet::check_decomposition(&silu, &[Tensor::new([0.5, -1.0])?.into()])?;
/// assert!(!report.ok(), "the values agree, and the gradients do not");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn check_decomposition(decomposition: &Decomposition, args: &[Arg]) -> Result<Report, Error> {
    let Some(operator) = decomposition.operator() else {
        let name = decomposition.name();
        return Err(Error::BadOption(format!(
            "`{name}` is no operator of the engine: use `check_custom_decomposition`"
        )));
    };
    let args = operator
        .arguments(args, &[])
        .map_err(|error| Error::BadInput(error.to_string()))?;
    check_subject(&Subject {
        decomposition,
        args: &args,
        original: &|args| operator.call(args),
    })
}

/// [`check_decomposition`] for a user's own operator, which `original` calls on `inputs`.
pub fn check_custom_decomposition<O: Tensors<Engine>>(
    decomposition: &Decomposition,
    original: impl Fn(&[Tensor]) -> Result<O>,
    inputs: &[Tensor],
) -> Result<Report, Error> {
    let args: Vec<Arg> = inputs.iter().map(Arg::from).collect();
    check_subject(&Subject {
        decomposition,
        args: &args,
        original: &|args| Ok(flattened(&original(&Arg::tensors(args))?)),
    })
}

fn check_subject(subject: &Subject<'_>) -> Result<Report, Error> {
    Engine::returned((subject.original)(subject.args)).map_err(Error::Call)?;
    let (mut values, mut sizes) = (
        Judge::new(Check::Decomposition, Options::new()),
        Judge::quick(Check::DynamicShapes, 0),
    );
    subject.compare(&mut values).map_err(Error::Call)?;
    subject.vary_sizes(&mut sizes).map_err(Error::Call)?;
    Ok(Report::from_iter([values.finish(), sizes.finish()]))
}

/// Checks that `function` can be traced, that its graph and its backward graph replay to the eager
/// results, and that they name no alias (`trace`); and that with symbolic sizes they are right at
/// other sizes, or refuse them (`dynamic-shapes`). The arguments are those of [`check`](crate::check).
pub fn check_trace<I: Tensors<Engine>, O: Tensors<Engine>>(
    function: impl Fn(I::Owned) -> Result<O>,
    inputs: I,
) -> Result<Report, Error> {
    let body: Body<'_> = &|tensors| {
        let inputs = inputs
            .refill(&mut tensors.iter().cloned())
            .map_err(judge::engine_error)?;
        Ok(flattened(&function(inputs)?))
    };
    let tensors = flattened(&inputs);
    Engine::returned(body(&tensors)).map_err(Error::Call)?;
    let inputs = inputs_of(&tensors, &|position| format!("x{position}")).map_err(Error::Call)?;
    let (mut replay, mut sizes) = (
        Judge::new(Check::Trace, Options::new()),
        Judge::quick(Check::DynamicShapes, 0),
    );
    replay::check(&mut replay, "the function", body, &inputs).map_err(Error::Call)?;
    dynamic_shapes::of_function(&mut sizes, "the function", body, &inputs).map_err(Error::Call)?;
    Ok(Report::from_iter([replay.finish(), sizes.finish()]))
}

fn flattened(tensors: &impl Tensors<Engine>) -> Vec<Tensor> {
    let mut list = Vec::new();
    tensors.flatten(&mut list);
    list
}

#[cfg(doctest)]
#[doc = include_str!("../../../../docs/tracing.md")]
struct Manual;
