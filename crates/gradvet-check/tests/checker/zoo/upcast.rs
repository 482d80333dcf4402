//! The entries that are given f64, each inside a kernel that casts to f32 and back.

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
const BEYOND_F32: [&str; 10] = [
    "cancellation-in-forward",
    "factor-1.00001-f64",
    "fine-staircase-beside-a-slope",
    "huge-offset-inside",
    "huge-output-offset",
    "in-fast-oscillation",
    "jvp-factor-1.00001",
    "layer-norm-of-offset-rows",
    "one-entry-in-a-million",
    "tiny-input",
];

pub fn of(mut entries: Vec<Entry>) -> Vec<Entry> {
    entries.retain(|entry| {
        let mut changed = MENDED_BY_A_COPY.iter().chain(&BEYOND_F32);
        entry.draws[0].dtype == DType::F64
            && entry.subject.only.is_none()
            && !changed.any(|name| *name == entry.name)
    });
    let narrow = |entry: Entry| entry.with(|subject| subject.inside = Some(DType::F32));
    entries.into_iter().map(narrow).collect()
}
