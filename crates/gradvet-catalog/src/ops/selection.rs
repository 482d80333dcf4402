//! What is asked of operators that return the positions of values, where ties leave a choice.

use super::sizes::{all_differ, lanes};
use crate::{Op, Sample};
use gradvet_check::Array;

/// The values that an operator selects from one lane, given that lane in ascending order.
pub(super) type Select = fn(&Sample, Vec<f64>) -> Vec<f64>;

/// Describes an operator that returns selected values and then their positions, or, if it is
/// not differentiable, only the positions.
///
/// Without ties its result is determined. With them, any positions will do that differ from each
/// other and hold the selected values.
pub(super) fn selecting(op: Op, select: Select) -> Op {
    let positions_at = usize::from(op.is_differentiable());
    op.determined_if(has_no_ties).law(move |sample, outputs| {
        let (input, dim) = input_and_dim(sample).ok_or("the call has no `input` and `dim`")?;
        let given = lanes(input, dim);
        for (index, output) in outputs.iter().enumerate() {
            let results = match output.is_empty() {
                true => vec![Vec::new(); given.len()],
                false => result_lanes(output, input, dim),
            };
            if results.len() != given.len() {
                return Err(format!(
                    "output {index} has the wrong shape, {:?}",
                    output.shape()
                ));
            }
            for (lane, result) in given.iter().zip(results) {
                let got = if index == positions_at {
                    at_positions(lane, &result)?
                } else {
                    result
                };
                let expected = select(sample, ascending(lane));
                let same = |(a, b): (&f64, &f64)| a == b || (a.is_nan() && b.is_nan());
                if got.len() != expected.len() || !got.iter().zip(&expected).all(same) {
                    return Err(format!(
                        "output {index} selects {got:?} from {lane:?}, not {expected:?}"
                    ));
                }
            }
        }
        Ok(())
    })
}

pub(super) fn has_no_ties(sample: &Sample) -> bool {
    input_and_dim(sample)
        .is_some_and(|(input, dim)| lanes(input, dim).iter().all(|lane| all_differ(lane)))
}

/// The value at `rank` in an ascending lane, or NaN if the lane holds one.
pub(super) fn unless_nan(lane: &[f64], rank: usize) -> Vec<f64> {
    let nan = lane.last().filter(|last| last.is_nan());
    nan.or(lane.get(rank)).copied().into_iter().collect()
}

fn input_and_dim(sample: &Sample) -> Option<(&Array, Option<i64>)> {
    Some((sample.get("input").ok()?, sample.get("dim").ok()?))
}

/// NaN is the greatest.
fn ascending(lane: &[f64]) -> Vec<f64> {
    let mut lane = lane.to_vec();
    lane.sort_by(|a, b| a.partial_cmp(b).unwrap_or(a.is_nan().cmp(&b.is_nan())));
    lane
}

fn result_lanes(output: &Array, input: &Array, dim: Option<i64>) -> Vec<Vec<f64>> {
    match output.shape().len() == input.shape().len() {
        true => lanes(output, dim),
        false => output.values().iter().map(|&value| vec![value]).collect(),
    }
}

fn at_positions(lane: &[f64], positions: &[f64]) -> Result<Vec<f64>, String> {
    let at = |&position: &f64| {
        lane.get(position as usize)
            .filter(|_| position >= 0.0)
            .copied()
    };
    let values: Option<_> = positions.iter().map(at).collect();
    let invalid = || format!("{positions:?} are not distinct positions in {lane:?}");
    values.filter(|_| all_differ(positions)).ok_or_else(invalid)
}
