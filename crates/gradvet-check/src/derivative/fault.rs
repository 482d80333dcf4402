//! Writes a refuted projection up as a fault.

use super::confirm::Refutation;
use super::site::{Mode, Parts, Projection, Site, array_like, support};
use crate::call::entry_name;
use crate::outcome::Fault;
use crate::precision::largest;
use crate::{Array, Cause, Claim, DType, Entry, Probe, Verdict};

fn as_arrays<'x>(parts: &Parts, like: impl Iterator<Item = &'x Array>) -> Vec<Array> {
    like.zip(parts)
        .map(|(like, part)| array_like(&crate::precision::widened(like, DType::F64), part))
        .collect()
}

pub(super) fn of(
    site: &Site<'_>,
    mode: Mode,
    projection: &Projection,
    refutation: &Refutation,
) -> Box<Fault> {
    let Refutation {
        got,
        window,
        at_kink,
    } = *refutation;
    let judged = &site.judged;
    let (moving, weighted) = (support(&projection.direction), support(&projection.weights));
    let input = moving.first().map(|&(part, at)| (judged.wrt[part], at));
    let output = weighted
        .first()
        .map(|&(part, at)| (judged.varying[part], at));
    let input_name = |&(part, at): &(usize, usize)| {
        let input = &judged.inputs[judged.wrt[part]];
        entry_name(&input.name, &input.array, at)
    };

    // A lone entry is shown without its factor; several are shown with theirs.
    let (what, weight) = match (output, &weighted[..]) {
        (Some((index, at)), &[(part, _)]) => (
            entry_name(&judged.output_name(index), &judged.outputs[index], at),
            projection.weights[part][at],
        ),
        _ if mode == Mode::Reverse => ("(cotangent · output)".to_owned(), 1.0),
        _ => ("(weighted sum of outputs)".to_owned(), 1.0),
    };
    let longest = largest(projection.direction.iter().flatten());
    let alike = moving
        .iter()
        .all(|&(part, at)| projection.direction[part][at] == longest);
    let (label, length) = match &moving[..] {
        [lone] => (
            format!("d {what} / d {}", input_name(lone)),
            projection.direction[lone.0][lone.1],
        ),
        several if alike && several.len() <= 4 => {
            let names: Vec<String> = several.iter().map(input_name).collect();
            (
                format!("slope of {what} when {} move together", names.join(" and ")),
                longest,
            )
        }
        several => (
            format!(
                "slope of {what} along a direction in {} elements",
                several.len()
            ),
            1.0,
        ),
    };
    let factor = weight * length;

    let request = site.request(mode, &site.point(), projection.seed_and_other(mode).0);
    let what = crate::diagnose::describe(&request.view.transforms);
    let message = match (got.is_finite(), at_kink) {
        (false, _) => format!("{what} is not finite at a point where the function is smooth."),
        (true, true) => format!("{what} is no valid subgradient at this kink."),
        (true, false) => format!("{what} does not match differences."),
    };
    let mut fault = Fault::new(&request, Claim::Differences, Verdict::Fail, message);
    fault.finding.entry = Some(Entry {
        label,
        got: got / factor + 0.0,
        expected: window.slope / factor + 0.0,
        uncertainty: window.radius() / factor.abs(),
    });
    // A central difference has a larger truncation error than the window's fit.
    let step = window.width.min(
        site.value_format()
            .epsilon()
            .cbrt()
            .max(window.width / 64.0),
    );
    fault.finding.probe = Some(Probe {
        direction: as_arrays(
            &projection.direction,
            site.inputs().map(|input| &input.array),
        ),
        weights: as_arrays(&projection.weights, site.center()),
        step,
        dtype: site.valued.format(),
    });
    fault.finding.cause = at_kink.then_some(Cause::InvalidSubgradient);
    (fault.input, fault.output) = (input, output);
    fault
}
