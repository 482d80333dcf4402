//! The entries that are given f64, each inside a kernel that casts to a narrower format and back.

use super::Entry;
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

/// These are about digits or a range that f32 does not have, at their given or explored inputs.
const BEYOND_F32: [&str; 12] = [
    "cancellation-in-forward",
    "exp-near-overflow",
    "factor-1.00001-f64",
    "fine-staircase-beside-a-slope",
    "huge-offset-inside",
    "huge-output",
    "huge-output-offset",
    "in-fast-oscillation",
    "jvp-factor-1.00001",
    "layer-norm-of-offset-rows",
    "one-entry-in-a-million",
    "tiny-input",
];

/// Likewise for bf16. The faults here are below its resolution of a fifth, or at one point only; the
/// right functions cancel, underflow or turn within a few of its ulps.
const BEYOND_BF16: [&str; 18] = [
    "asin-near-its-edge",
    "behind-a-huge-offset",
    "cancellation-in-backward",
    "constant-cut-to-four-digits",
    "epsilon-only-in-backward",
    "factor-1.01-f32-inside-f64",
    "fast-oscillation",
    "huge-input",
    "logit-within-bounds",
    "many-kinks",
    "naive-variance",
    "neither-branch-at-minus-one",
    "pole-a-hair-from-one",
    "small-input-beside-a-large-one",
    "small-inputs-clamped",
    "small-output-beside-a-large-one",
    "tan-near-its-pole",
    "tiny-gradient",
];

pub fn through(format: DType, mut entries: Vec<Entry>) -> Vec<Entry> {
    let beyond: &[&str] = if format == DType::BF16 {
        &BEYOND_BF16
    } else {
        &[]
    };
    entries.retain(|entry| {
        let mut changed = MENDED_BY_A_COPY.iter().chain(&BEYOND_F32).chain(beyond);
        entry.draws[0].dtype == DType::F64
            && entry.subject.only.is_none()
            && !changed.any(|name| *name == entry.name)
    });
    let narrow = |entry: Entry| entry.with(|subject| subject.inside = Some(format));
    entries.into_iter().map(narrow).collect()
}
