//! The claims that need no differences: a call gives what another call gives.

use super::judgement::{Fault, Judgement};
use super::looped;
use crate::eval::{Call, Request, View};
use crate::model::{
    Array, Backward, CallError, Claim, Comparison, DType, Entry, Rng, Transform, Verdict, arrays,
    describe, entry_name, same_shapes,
};
use crate::numerics::typical;
use crate::oracle::{Agreement, Pair, Profile, SPREAD, relative_gap, tolerance};

/// Results up to this many numbers are stored with a finding.
const MOST_STORED: usize = 1024;

type Evaluate<'s> = Box<dyn Fn(&[Array]) -> Result<Vec<Array>, CallError> + 's>;

/// The function of `like`, called in the dtypes that its inputs have.
fn in_dtypes_of(like: Call<'_>) -> Evaluate<'_> {
    Box::new(move |point| like.view.eval(&like.in_own_dtypes(point)))
}

/// What `request` should give under `claim`, as a function of its inputs.
fn expectation<'s>(request: &Request<'s>, claim: Claim) -> Result<Evaluate<'s>, CallError> {
    let view = request.view.clone();
    let lacking = |what: &str| CallError::Unsupported(format!("there is no {what}"));
    let plain = |view: View<'s>| -> Evaluate<'s> { Box::new(move |point| view.eval(point)) };
    Ok(match (claim, view.transforms.last().cloned()) {
        (Claim::Wider, _) => {
            in_dtypes_of(request.call_wider().ok_or_else(|| lacking("wider dtype"))?)
        }
        (Claim::Reference, _) => in_dtypes_of(request.call_reference()?),
        (Claim::Counterpart, _) => {
            plain(view.of_reference().ok_or_else(|| lacking("counterpart"))?)
        }
        (Claim::Untracked, _) => plain(view.inner()),
        (Claim::Eager, _) => plain(view.uncompiled()),
        (Claim::Contiguous, _) => Box::new(move |point| {
            view.eval(&point.iter().map(Array::contiguous).collect::<Vec<_>>())
        }),
        (Claim::Loop, _) => Box::new(move |point| looped::eval(&view, point)),
        (Claim::Accumulated, Some(Transform::Reverse { wrt, outputs, .. })) => {
            let once = view.inner().then(Transform::Reverse {
                wrt,
                outputs,
                backward: Backward::Once,
            });
            let doubled = |array: Array| array.map(|value| 2.0 * value);
            Box::new(move |point| Ok(once.eval(point)?.into_iter().map(doubled).collect()))
        }
        _ => return Err(lacking("such comparison")),
    })
}

/// How a finding says that a call breaks `claim`.
fn complaint(request: &Request<'_>, claim: Claim) -> String {
    let complaint = match claim {
        Claim::Wider => "differs from what it is in a wider dtype",
        Claim::Reference => "differs from the reference",
        Claim::Counterpart => "differs from that of its counterpart",
        Claim::Untracked => "differs from the one without gradient tracking",
        Claim::Eager => "differs from the eager one",
        Claim::Contiguous => "changes with the layout of the inputs",
        Claim::Loop => "differs from a loop over the batch",
        Claim::Additive => "is less than the sum of the gradients for the parts of its cotangent",
        Claim::Accumulated => "is not twice that of one backward pass",
        _ => "differs from one run to the next",
    };
    format!("{} {complaint}", describe(&request.view.transforms))
}

/// What is wrong with the count, shapes or dtypes of `got`, if anything.
fn signature_gap(
    request: &Request<'_>,
    claim: Claim,
    got: &[Array],
    expected: &[Array],
) -> Option<String> {
    let (came, asked) = (got.len(), expected.len());
    if came != asked {
        return Some(format!("{came} outputs, expected {asked}"));
    }
    let across_dtypes = matches!(claim, Claim::Wider | Claim::Reference);
    (0..came).find_map(|at| {
        let (a, b) = (&got[at], &expected[at]);
        let name = || request.view.output_name(&request.inputs, at);
        let (what, [has, should]) = if a.shape() != b.shape() {
            ("shape", [a, b].map(|it| format!("{:?}", it.shape())))
        } else if a.reals() != b.reals() || (a.dtype() != b.dtype() && !across_dtypes) {
            ("dtype", [a, b].map(|it| it.dtype().to_string()))
        } else {
            return None;
        };
        Some(format!("{} has {what} {has}, expected {should}", name()))
    })
}

/// One real number on which two results differ, by more than `allowed`.
pub(super) struct Difference {
    pub output: usize,
    pub at: usize,
    pub allowed: f64,
}

pub(super) fn fault(
    request: &Request<'_>,
    claim: Claim,
    difference: &Difference,
    got: &[Array],
    expected: &[Array],
) -> Box<Fault> {
    let message = format!("{}.", complaint(request, claim));
    let mut fault = Fault::new(request, claim, Verdict::Fail, message);
    let (got, expected) = (&got[difference.output], &expected[difference.output]);
    let name = request.view.output_name(&request.inputs, difference.output);
    fault.finding.entry = Some(Entry {
        label: entry_name(&name, got, difference.at),
        got: got.values()[difference.at],
        expected: expected.values()[difference.at],
        uncertainty: difference.allowed,
    });
    let reals = |array: &Array| {
        let mut shape = array.shape().to_vec();
        shape.extend(array.dtype().is_complex().then_some(2));
        Array::dense(DType::F64, &shape, array.values().into_owned())
    };
    fault.finding.comparison = (got.reals() <= MOST_STORED).then(|| Comparison {
        label: name,
        got: reals(got),
        expected: reals(expected),
    });
    fault.output = Some((difference.output, difference.at));
    if let Some(Transform::Reverse {
        wrt,
        backward: Backward::Once,
        ..
    }) = request.view.transforms.last()
    {
        fault.input = wrt
            .get(difference.output)
            .map(|&input| (input, difference.at));
    }
    fault
}

/// A fault, unless `got` has the count, shapes and dtypes of `expected`.
pub(super) fn require_signature(
    request: &Request<'_>,
    claim: Claim,
    got: &[Array],
    expected: &[Array],
) -> Result<(), Judgement> {
    signature_gap(request, claim, got, expected).map_or(Ok(()), |gap| {
        let message = format!("{}: {gap}.", complaint(request, claim));
        let fault = Fault::new(request, claim, Verdict::Fail, message);
        Err(Judgement::Fault(fault))
    })
}

/// The call of `request` beside the function that `claim` trusts.
fn pair<'s, 'a>(
    profile: &'s Profile<'s>,
    request: &'s Request<'a>,
    claim: Claim,
    trusted: &'s Evaluate<'_>,
) -> Pair<'s, 'a> {
    let mut pair = Pair::new(profile, request, trusted);
    pair.same_function = matches!(claim, Claim::Contiguous | Claim::Wider | Claim::Eager);
    if claim == Claim::Wider && request.view.order() > 0 {
        pair.wide = profile.widening().map(|it| it.working);
    }
    pair
}

fn settle(
    request: &Request<'_>,
    claim: Claim,
    pair: &Pair<'_, '_>,
    [got, expected]: [&[Array]; 2],
    rng: &mut Rng,
) -> Result<Agreement, Judgement> {
    require_signature(request, claim, got, expected)?;
    pair.compare(got, expected, rng).map_err(|it| {
        let difference = Difference {
            output: it.output,
            at: it.at,
            allowed: it.tolerance(),
        };
        Judgement::Fault(fault(request, claim, &difference, got, expected))
    })
}

/// Fused code rounds in other places. It may be a few times as far from the `eager` result as that
/// is from the one in a wider dtype.
fn fusion(request: &Request<'_>, eager: &[Array]) -> f64 {
    let (view, inputs) = (request.view.uncompiled(), request.inputs.clone());
    let wide = Request { view, inputs }.call_wider();
    let error = wide.map_or(0.0, |it| relative_gap(eager, &it.outputs));
    (SPREAD * error).min(tolerance::COARSEST_RESOLUTION)
}

/// How closely the call of `request` gives what `claim` says, or why there is no agreement.
pub(super) fn compare(
    profile: &Profile<'_>,
    request: &Request<'_>,
    claim: Claim,
    rng: &mut Rng,
) -> Result<Agreement, Judgement> {
    let trusted = expectation(request, claim).map_err(Judgement::of_refusal)?;
    let expected = trusted(&arrays(&request.inputs)).map_err(Judgement::of_refusal)?;
    let mut pair = pair(profile, request, claim, &trusted);
    if claim == Claim::Eager {
        pair.relative = pair.relative.max(fusion(request, &expected));
    }
    let got = request.eval().map_err(|error| match error {
        // A forward pass may refuse a layout, and `reverse` reports one that fails when tracked.
        CallError::Raised(reason) if claim == Claim::Contiguous && request.view.order() == 0 => {
            Judgement::Unsupported(reason)
        }
        error if claim == Claim::Untracked => Judgement::of_refusal(error),
        CallError::Raised(_) if pair.is_singular(&expected, rng) => Judgement::Outside,
        error => Judgement::of_error(request, claim, error),
    })?;
    settle(request, claim, &pair, [&got, &expected], rng)
}

/// Holds `got`, the derivative that `request` gave, to the same in a wider dtype, where the values
/// differ by `value_error`.
pub(super) fn with_wider(
    profile: &Profile<'_>,
    request: &Request<'_>,
    got: &[Array],
    value_error: f64,
    rng: &mut Rng,
) -> Result<Agreement, Judgement> {
    let wide = request.call_wider().ok_or(Judgement::Outside)?;
    let (expected, trusted) = (wide.outputs.clone(), in_dtypes_of(wide));
    let mut pair = pair(profile, request, Claim::Wider, &trusted);
    pair.value_error = value_error;
    settle(request, Claim::Wider, &pair, [got, &expected], rng)
}

/// In half precision, holds the values of `request` to be no further from the counterpart's f64
/// result than the counterpart itself is, plus one rounding.
pub(super) fn as_accurate(request: &Request<'_>) -> Judgement {
    let point = arrays(&request.inputs);
    let Some(counterpart) = request
        .view
        .of_reference()
        .filter(|_| request.input_format().is_half())
    else {
        return Judgement::Outside;
    };
    let wide = arrays(&request.widened(DType::F64).inputs);
    let (Ok(got), Ok(own), Ok(exact)) = (
        request.view.eval(&point),
        counterpart.eval(&point),
        counterpart.eval(&wide),
    ) else {
        return Judgement::Outside;
    };
    if !same_shapes(&got, &exact) || !same_shapes(&own, &exact) {
        return Judgement::Outside;
    }
    for output in (0..got.len()).filter(|&output| got[output].dtype().is_differentiable()) {
        let dtype = got[output].dtype();
        let (values, own, right) = (
            got[output].values(),
            own[output].values(),
            exact[output].values(),
        );
        let errors = own.iter().zip(&*right).map(|(a, b)| (a - b).abs());
        let own_error = errors.fold(0.0, f64::max);
        let usual = typical(&right);
        let allowed = |at: usize| {
            own_error + dtype.epsilon() * (right[at].abs() + usual).max(dtype.min_positive())
        };
        if let Some(at) = (0..right.len()).find(|&at| (values[at] - right[at]).abs() > allowed(at))
        {
            let difference = Difference {
                output,
                at,
                allowed: allowed(at),
            };
            let mut fault = fault(request, Claim::Counterpart, &difference, &got, &exact);
            fault.finding.message = format!(
                "The result is further from the f64 result than its counterpart's is. \
                 Compute in f32, and round to {dtype} once at the end."
            );
            return Judgement::Fault(fault);
        }
    }
    Judgement::agreed()
}
