//! Writes a refuted projection, or a derivative that gave no result, up as a fault.

use crate::checks::judgement::{Fault, Judgement};
use crate::eval::Call;
use crate::model::{Array, Cause, Claim, DType, Entry, Mode, Probe, Verdict, describe, entry_name};
use crate::numerics::largest;
use crate::oracle::{Failure, Parts, Point, Projection, Refutation, support};

pub(crate) fn failed(point: &Point<'_>, mode: Mode, seed: &Parts, failure: Failure) -> Judgement {
    let request = point.request(mode, seed);
    match failure {
        Failure::Call(error) => Judgement::of_error(&request, Claim::Differences, error),
        Failure::Signature(what) => {
            let fault = Fault::new(&request, Claim::Differences, Verdict::Fail, what);
            Judgement::Fault(fault)
        }
    }
}

fn as_arrays(parts: &Parts, like: Vec<&Array>) -> Vec<Array> {
    let array = |(like, part): (&Array, &Vec<f64>)| {
        let dtype = [DType::F64, DType::C128][usize::from(like.dtype().is_complex())];
        match part.is_empty() {
            true => Array::zeros(dtype, like.shape()),
            false => Array::dense(dtype, like.shape(), part.clone()),
        }
    };
    like.into_iter().zip(parts).map(array).collect()
}

/// What a projection is called, and the factor to leave out of it: a lone entry is shown without.
fn label(call: &Call<'_>, projection: Projection<'_>) -> (String, f64) {
    /// Up to this many elements that move together are named.
    const MOST_NAMED: usize = 4;
    let (mode, direction, weights) = (projection.mode, projection.direction, projection.weights);
    let (what, weight) = match support(weights).take(2).collect::<Vec<_>>()[..] {
        [(part, at)] => {
            let output = call.varying[part];
            let name = entry_name(&call.output_name(output), &call.outputs[output], at);
            (name, weights[part][at])
        }
        _ if mode == Mode::Reverse => ("(cotangent · output)".to_owned(), 1.0),
        _ => ("(weighted sum of outputs)".to_owned(), 1.0),
    };
    let name = |&(part, at): &(usize, usize)| {
        let input = &call.inputs[call.wrt[part]];
        entry_name(&input.name, &input.array, at)
    };
    let moving: Vec<_> = support(direction).take(MOST_NAMED + 1).collect();
    let longest = largest(direction.iter().flatten());
    let is_level = moving.iter().all(|&(it, at)| direction[it][at] == longest);
    let (label, length) = match moving[..] {
        [one] => (
            format!("d {what} / d {}", name(&one)),
            direction[one.0][one.1],
        ),
        _ if moving.len() <= MOST_NAMED && is_level => {
            let names = Vec::from_iter(moving.iter().map(name)).join(" and ");
            (
                format!("slope of {what} when {names} move together"),
                longest,
            )
        }
        _ => {
            let count = support(direction).count();
            let label = format!("slope of {what} along a direction in {count} elements");
            (label, 1.0)
        }
    };
    (label, weight * length)
}

/// The fault that `refutation` shows, in the dtypes of `point`.
pub(crate) fn refuted(
    point: &Point<'_>,
    projection: Projection<'_>,
    refutation: &Refutation,
) -> Box<Fault> {
    let (got, window, at_kink) = (refutation.got, refutation.window, refutation.at_kink);
    let judged = &point.judged;
    let request = point.request(projection.mode, projection.seed());
    let what = describe(&request.view.transforms);
    let message = match (got.is_finite(), at_kink) {
        (false, _) => format!("{what} is not finite at a point where the function is smooth."),
        (true, true) => format!("{what} is no valid subgradient at this kink."),
        (true, false) => format!("{what} does not match differences."),
    };
    let mut fault = Fault::new(&request, Claim::Differences, Verdict::Fail, message);
    let (label, factor) = label(judged, projection);
    fault.finding.entry = Some(Entry {
        label,
        got: got / factor + 0.0,
        expected: window.slope / factor + 0.0,
        uncertainty: window.radius() / factor.abs(),
    });
    // A central difference has a larger truncation error than the window's fit.
    let usual = point.value_format.epsilon().cbrt();
    let step = usual.clamp(window.width / 64.0, window.width);
    fault.finding.probe = Some(Probe {
        direction: as_arrays(projection.direction, judged.seed_templates(Mode::Forward)),
        weights: as_arrays(projection.weights, judged.seed_templates(Mode::Reverse)),
        step,
        dtype: point.valued.format(),
    });
    fault.finding.cause = at_kink.then_some(Cause::InvalidSubgradient);
    fault.input = support(projection.direction)
        .next()
        .map(|(part, at)| (judged.wrt[part], at));
    fault.output = support(projection.weights)
        .next()
        .map(|(part, at)| (judged.varying[part], at));
    fault
}

/// Puts a fault that was found in a wider dtype back in the dtypes of `call`.
pub(crate) fn in_dtypes_of(call: &Call<'_>, mode: Mode, mut fault: Box<Fault>) -> Judgement {
    let own = call.inputs.iter().map(|input| &input.array);
    let own = own.chain(call.seed_templates(mode));
    for (input, own) in fault.finding.inputs.iter_mut().zip(own) {
        input.array = input.array.cast(own.dtype());
    }
    Judgement::Fault(fault)
}
