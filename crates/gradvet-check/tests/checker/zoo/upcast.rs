//! The entries that are given f64, each inside a kernel that casts to a narrower format and back.

use super::Limit::{Changed, Faint, MayBeUnresolved, SaturatedFrom, Unresolved, Unseen};
use super::{Entry, Limit};
use gradvet_check::DType;

/// A cast gives the kernel a dense copy of its own, in its own dtype, and so mends these faults.
const MENDED_BY_A_COPY: [&str; 11] = [
    "backward-ignores-cotangent-strides",
    "backward-ignores-input-offset",
    "backward-ignores-input-strides",
    "backward-mutates-its-cotangent",
    "broadcast-cotangent-read-as-dense",
    "forward-ignores-strides",
    "forward-mutates-its-input",
    "gradient-assigned-not-added",
    "real-input-gets-a-complex-gradient",
    "same-tensor-twice",
    "second-input-ignores-strides",
];

/// What f32 does not allow to be seen. The same holds in bf16.
fn limit_in_f32(name: &str, is_right: bool) -> Option<Limit> {
    Some(match (name, is_right) {
        ("factor-1.00001-f64" | "jvp-factor-1.00001", _) => Faint(1e-5),
        ("in-fast-oscillation", _) => Faint(0.01),
        ("one-entry-in-a-million", _) => Faint(4e-5),
        // The values overflow, or the inputs round to one number.
        ("exp-near-overflow" | "huge-output" | "huge-input-offset", _) => Unresolved,
        // The feature is a few ulps from the input, or the slope is below an ulp of the output.
        ("kink-a-hair-from-one" | "pole-a-hair-from-one" | "one-minus-cos", _)
        | ("fast-oscillation" | "layer-norm-of-offset-rows", _)
        | ("small-input-beside-a-large-one" | "cancellation-in-backward", true) => MayBeUnresolved,
        // From there on, the slope is below the 8 ε that `1 − tanh²` may lose, times the margin of a pass.
        ("saturated-tanh", _) => SaturatedFrom(6.5),
        // The function becomes a constant or a coarse staircase, and keeps its smooth gradient.
        ("cancellation-in-forward" | "huge-offset-inside" | "huge-output-offset", _) => Changed,
        // At explored magnitudes its steps are as fine as rounding, and their slope is missing.
        ("fine-staircase-beside-a-slope", _) => Changed,
        _ => return None,
    })
}

fn limit_in_bf16(name: &str, is_right: bool) -> Option<Limit> {
    Some(match (name, is_right) {
        ("constant-cut-to-four-digits" | "epsilon-only-in-backward", _) => Faint(2e-4),
        ("factor-1.01-f32-inside-f64" | "behind-a-huge-offset", _)
        | ("tiny-gradient" | "tiny-input" | "small-output-beside-a-large-one", false) => {
            Faint(0.01)
        }
        ("small-input-beside-a-large-one", false) => Faint(0.05),
        ("neither-branch-at-minus-one" | "small-inputs-clamped", _) => Unseen,
        // The values are those of `x`, and the gradient scatters; or the gradient cancels to noise.
        ("faint-fast-ripple" | "cancellation-in-backward", _) => Changed,
        ("asin-near-its-edge" | "fast-oscillation" | "tan-near-its-pole", _)
        | ("layer-norm-of-offset-rows" | "naive-variance" | "many-kinks", _)
        | ("pole-a-hair-from-one", _)
        | ("small-input-beside-a-large-one", true) => Unresolved,
        ("saturated-tanh", _) => MayBeUnresolved,
        // With eight bits, whether a quarter can be resolved depends on the draw.
        _ => return limit_in_f32(name, is_right).or(is_right.then_some(MayBeUnresolved)),
    })
}

pub fn through(format: DType, mut entries: Vec<Entry>) -> Vec<Entry> {
    entries.retain(|entry| entry.draws[0].dtype == DType::F64 && entry.subject.only.is_none());
    let narrow = |mut entry: Entry| {
        if MENDED_BY_A_COPY.contains(&&*entry.name) {
            entry.caught_by.clear();
        }
        let limit = if format == DType::BF16 {
            limit_in_bf16
        } else {
            limit_in_f32
        };
        entry.limit = limit(&entry.name, entry.is_right());
        entry.with(|subject| subject.inside = Some(format))
    };
    entries.into_iter().map(narrow).collect()
}
