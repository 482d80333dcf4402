//! The claims that need no differences: a call gives what another call gives.

mod compare;
mod excuses;
mod looped;
mod purity;

use crate::call::{Call, Request, arrays, entry_name};
use crate::diagnose::describe;
use crate::outcome::{COARSEST_RESOLUTION, Fault, Outcome};
use crate::precision::{coarsest, is_half, typical, widened};
use crate::session::View;
use crate::{Array, Backward, CallError, Claim, Comparison, DType, Entry, Rng, Transform, Verdict};
use compare::{Difference, Pair, Side, relative_gap, same_shapes};

/// Results up to this many numbers are stored with a finding.
const MOST_STORED: usize = 1024;

type Evaluate<'s> = Box<dyn Fn(&[Array]) -> Result<Vec<Array>, CallError> + 's>;

/// `view`, called in the dtypes that the inputs of `like` have.
fn in_dtypes_of<'s>(like: &Call<'s>) -> Evaluate<'s> {
    let (view, dtypes) = (
        like.view.clone(),
        like.inputs
            .iter()
            .map(|input| input.array.dtype())
            .collect::<Vec<_>>(),
    );
    Box::new(move |point| {
        view.eval(
            &point
                .iter()
                .zip(&dtypes)
                .map(|(array, &dtype)| array.cast(dtype))
                .collect::<Vec<_>>(),
        )
    })
}

/// What `request` should give under `claim`, as a function of its inputs.
fn expectation<'s>(request: &Request<'s>, claim: Claim) -> Result<Evaluate<'s>, CallError> {
    let view = request.view.clone();
    let lacking = |what: &str| CallError::Unsupported(format!("there is no {what}"));
    let plain = |view: View<'s>| -> Evaluate<'s> { Box::new(move |point| view.eval(point)) };
    Ok(match (claim, view.transforms.last().cloned()) {
        (Claim::Wider, _) => {
            in_dtypes_of(&request.call_wider().ok_or_else(|| lacking("wider dtype"))?)
        }
        (Claim::Reference, _) => {
            let view = view.of_reference().ok_or_else(|| lacking("reference"))?;
            in_dtypes_of(
                &Request {
                    view,
                    inputs: request.inputs.clone(),
                }
                .call_widest()?,
            )
        }
        (Claim::Counterpart, _) => {
            plain(view.of_reference().ok_or_else(|| lacking("counterpart"))?)
        }
        (Claim::Untracked, _) => plain(view.inner()),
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
            let doubled = |array: Array| {
                array.with_values(array.values().iter().map(|value| 2.0 * value).collect())
            };
            Box::new(move |point| Ok(once.eval(point)?.into_iter().map(doubled).collect()))
        }
        _ => return Err(lacking("such comparison")),
    })
}

/// How a finding says that a call breaks `claim`.
fn complaint(claim: Claim) -> &'static str {
    match claim {
        Claim::Wider => "differs from what it is in a wider dtype",
        Claim::Reference => "differs from the reference",
        Claim::Counterpart => "differs from that of its counterpart",
        Claim::Untracked => "differs from the one without gradient tracking",
        Claim::Contiguous => "changes with the layout of the inputs",
        Claim::Loop => "differs from a loop over the batch",
        Claim::Accumulated => "is not twice that of one backward pass",
        _ => "differs from one run to the next",
    }
}

fn pair<'s>(request: &'s Request<'s>, got: Side<'s>, expected: Side<'s>) -> Pair<'s> {
    Pair {
        session: request.view.session,
        inputs: &request.inputs,
        got,
        expected,
        derivatives: request.view.order() > 0,
        least_slack: 0.0,
        scatter_is_noise: true,
        poles_are_noise: false,
    }
}

/// What is wrong with the count, shapes or dtypes of `got`, if anything.
fn signature_gap(
    request: &Request<'_>,
    claim: Claim,
    got: &[Array],
    expected: &[Array],
) -> Option<String> {
    if got.len() != expected.len() {
        return Some(format!(
            "{} outputs, expected {}",
            got.len(),
            expected.len()
        ));
    }
    let across_dtypes = matches!(claim, Claim::Wider | Claim::Reference);
    got.iter()
        .zip(expected)
        .enumerate()
        .find_map(|(at, (got, expected))| {
            let name = || request.view.output_name(&request.inputs, at);
            if got.shape() != expected.shape() {
                Some(format!(
                    "{} has shape {:?}, expected {:?}",
                    name(),
                    got.shape(),
                    expected.shape()
                ))
            } else if got.reals() != expected.reals()
                || (got.dtype() != expected.dtype() && !across_dtypes)
            {
                Some(format!(
                    "{} has dtype {}, expected {}",
                    name(),
                    got.dtype(),
                    expected.dtype()
                ))
            } else {
                None
            }
        })
}

fn fault(
    request: &Request<'_>,
    claim: Claim,
    difference: &Difference,
    got: &[Array],
    expected: &[Array],
) -> Outcome {
    let message = format!(
        "{} {}.",
        describe(&request.view.transforms),
        complaint(claim)
    );
    let mut fault = Fault::new(request, claim, Verdict::Fail, message);
    let (got, expected) = (&got[difference.output], &expected[difference.output]);
    let name = request.view.output_name(&request.inputs, difference.output);
    fault.finding.entry = Some(Entry {
        label: entry_name(&name, got, difference.at),
        got: difference.got,
        expected: difference.expected,
        uncertainty: difference.allowed,
    });
    let reals = |array: &Array| {
        let shape = [
            array.shape(),
            if array.dtype().is_complex() {
                &[2]
            } else {
                &[]
            },
        ]
        .concat();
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
    Outcome::Fault(fault)
}

fn settle(
    request: &Request<'_>,
    claim: Claim,
    pair: &Pair<'_>,
    got: &[Array],
    expected: &[Array],
    rng: &mut Rng,
) -> Outcome {
    if let Some(gap) = signature_gap(request, claim, got, expected) {
        let message = format!(
            "{} {}: {gap}.",
            describe(&request.view.transforms),
            complaint(claim)
        );
        return Outcome::Fault(Fault::new(request, claim, Verdict::Fail, message));
    }
    match pair.disagreements(got, expected, rng).first() {
        Some(difference) => fault(request, claim, difference, got, expected),
        None => Outcome::agreed(),
    }
}

/// Judges whether the call of `request` keeps `claim`.
pub(crate) fn judge(request: &Request<'_>, claim: Claim, rng: &mut Rng) -> Outcome {
    match claim {
        Claim::Unchanged => return purity::unchanged(request),
        Claim::Repeatable => return purity::repeatable(request, rng),
        _ => {}
    }
    let point = arrays(&request.inputs);
    let sides =
        expectation(request, claim).and_then(|expectation| Ok((expectation(&point)?, expectation)));
    let (expected, expectation) = match sides {
        Ok(sides) => sides,
        Err(error) => return Outcome::of_refusal(error),
    };
    let call = |point: &[Array]| request.view.eval(point);
    match call(&point) {
        Ok(got) => settle(
            request,
            claim,
            &Pair {
                poles_are_noise: claim == Claim::Contiguous,
                ..pair(request, &call, &expectation)
            },
            &got,
            &expected,
            rng,
        ),
        // A forward pass may refuse a layout, and `reverse` reports one that fails when tracked.
        Err(CallError::Raised(reason))
            if claim == Claim::Contiguous && request.view.order() == 0 =>
        {
            Outcome::Unsupported(reason)
        }
        Err(error) if claim == Claim::Untracked => Outcome::of_refusal(error),
        Err(error) => Outcome::of_error(request, claim, error),
    }
}

/// The relative error, if any, to which a derivative in `format` is held in place of its slack.
/// Each order cancels once more, and half precision has no digits to spare.
pub(crate) fn roughness(order: usize, format: DType) -> f64 {
    match order > 1 && is_half(format) {
        true => COARSEST_RESOLUTION,
        false => 0.0,
    }
}

/// Holds `got`, the derivative that `request` gave, to the same in a wider dtype.
///
/// A function may differ a little between dtypes on purpose, by an epsilon that follows the
/// dtype for instance. Its derivative may then differ by some multiple of `value_gap`.
pub(crate) fn with_wider(
    request: &Request<'_>,
    got: Vec<Array>,
    value_gap: f64,
    rng: &mut Rng,
) -> Outcome {
    const AMPLIFICATION: f64 = 4.0;
    let Some(wide) = request.call_wider() else {
        return Outcome::Outside;
    };
    let (call, expectation) = (
        |point: &[Array]| request.view.eval(point),
        in_dtypes_of(&wide),
    );
    let rough = roughness(request.view.order(), coarsest(&arrays(&request.inputs)));
    let pair = Pair {
        least_slack: (AMPLIFICATION * value_gap).max(rough),
        ..pair(request, &call, &expectation)
    };
    settle(request, Claim::Wider, &pair, &got, &wide.outputs, rng)
}

/// If `other` computes what `call` does, the largest relative gap between their outputs.
pub(crate) fn stands_in(call: &Call<'_>, other: &Call<'_>, rng: &mut Rng) -> Option<f64> {
    let (request, expectation) = (call.request(), in_dtypes_of(other));
    let own = |point: &[Array]| call.view.eval(point);
    let overflowed = call.non_finite_share() != other.non_finite_share();
    let pair = Pair {
        derivatives: false,
        ..pair(&request, &own, &expectation)
    };
    (same_shapes(&call.outputs, &other.outputs)
        && !overflowed
        && pair
            .disagreements(&call.outputs, &other.outputs, rng)
            .is_empty())
    .then(|| relative_gap(&call.outputs, &other.outputs))
}

/// In half precision, holds the values of `request` to be no further from the counterpart's f64
/// result than the counterpart itself is, plus one rounding.
pub(crate) fn as_accurate(request: &Request<'_>) -> Outcome {
    let point = arrays(&request.inputs);
    let Some(counterpart) = request
        .view
        .of_reference()
        .filter(|_| is_half(coarsest(&point)))
    else {
        return Outcome::Outside;
    };
    let wide: Vec<Array> = point
        .iter()
        .map(|array| widened(array, DType::F64))
        .collect();
    let (Ok(got), Ok(own), Ok(exact)) = (
        request.view.eval(&point),
        counterpart.eval(&point),
        counterpart.eval(&wide),
    ) else {
        return Outcome::Outside;
    };
    if !same_shapes(&got, &exact) || !same_shapes(&own, &exact) {
        return Outcome::Outside;
    }
    for output in (0..got.len()).filter(|&output| got[output].dtype().is_differentiable()) {
        let dtype = got[output].dtype();
        let (values, own, right) = (
            got[output].values(),
            own[output].values(),
            exact[output].values(),
        );
        let own_error = own
            .iter()
            .zip(right.iter())
            .map(|(a, b)| (a - b).abs())
            .fold(0.0, f64::max);
        let usual = typical(&right);
        let difference = |(at, (&got, &expected)): (usize, (&f64, &f64))| {
            let rounding = dtype.epsilon() * (expected.abs() + usual).max(dtype.min_positive());
            Difference::new(output, at, got, expected, own_error + rounding)
        };
        let mut differences = values.iter().zip(right.iter()).enumerate().map(difference);
        if let Some(difference) = differences.find(|it| (it.got - it.expected).abs() > it.allowed) {
            let mut outcome = fault(request, Claim::Counterpart, &difference, &got, &exact);
            if let Outcome::Fault(fault) = &mut outcome {
                fault.finding.message = format!(
                    "The result is further from the f64 result than its counterpart's is. \
                     Compute in f32, and round to {dtype} once at the end."
                );
            }
            return outcome;
        }
    }
    Outcome::agreed()
}
