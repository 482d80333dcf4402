//! Other values of the inputs that are not differentiated: indices, labels, lengths and masks.
//!
//! A kernel does not check its indices. Unless a crash can be survived, an integer therefore takes
//! only values from 0 to the largest that was given.

use super::masks;
use crate::eval::Call;
use crate::model::{Array, DType, Input, Number, Structure, arrays};
use crate::numerics::typical;

/// The label that losses leave out, by a convention that PyTorch began.
const IGNORED: f64 = -100.0;
/// No more inputs than this get other values.
const MOST_INPUTS: usize = 4;

/// What the values of an input suggest that it is.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    /// It has these two values.
    Mask([f64; 2]),
    /// Where the sequences of a packed batch begin and end.
    Offsets,
    /// The lengths of the parts that an axis is split into.
    Counts,
    /// Indices, labels or lengths, which do not constrain each other.
    Indices,
}

/// The sizes of the axes of the floating inputs.
fn floating_sizes(point: &[Input]) -> impl Iterator<Item = f64> {
    let floating = point
        .iter()
        .filter(|it| it.array.dtype().is_differentiable());
    floating
        .flat_map(|it| it.array.shape())
        .map(|&it| it as f64)
}

pub(super) fn role(point: &[Input], at: usize) -> Option<Role> {
    let (input, values) = (&point[at], point[at].array.values());
    if input.differentiable || input.structure == Structure::Fixed || values.is_empty() {
        return None;
    }
    let is_size = |size: f64| floating_sizes(point).any(|it| it == size);
    let is_list = input.array.shape().len() == 1 && values.len() > 1;
    match (masks::levels(&input.array), &values[..]) {
        (Some(levels), _) => Some(Role::Mask(levels)),
        _ if input.array.dtype().is_differentiable() => None,
        (_, &[0.0, .., end]) if is_list && values.is_sorted() && is_size(end) => {
            Some(Role::Offsets)
        }
        _ if is_list && values.iter().all(|it| *it > 0.0) && is_size(values.iter().sum()) => {
            Some(Role::Counts)
        }
        _ => Some(Role::Indices),
    }
}

/// What the function must do at a changed point, for that to be one that it is meant for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Condition {
    None,
    /// Nothing is overwritten, as it is when `scatter` gets an index twice.
    NothingLost,
    /// The first row is left out.
    FirstIgnored,
}

/// Another value of one input.
pub(super) struct Change {
    pub point: Vec<Input>,
    pub input: usize,
    pub condition: Condition,
    /// What the input has now, such as "repeated values".
    pub words: String,
}

/// Whether any output changes with the real number at `place` of one input.
fn matters(call: &Call<'_>, input: usize, place: usize) -> bool {
    let (mut point, array) = (arrays(&call.inputs), &call.inputs[input].array);
    let step = typical(&array.values()).max(0.25);
    let moved = |at, x: f64| x + f64::from(at == place) * step.max(x.abs() / 2.0);
    point[input] = call.inputs[input].mapped(moved).array;
    call.at(&point).is_none_or(|moved| {
        let mut pairs = moved.outputs.iter().zip(&call.outputs);
        pairs.any(|(a, b)| !a.same_values(b))
    })
}

impl Condition {
    /// Whether it holds at `changed`, whose integer input `at` differs from that of `base`.
    pub fn holds(self, base: &Call<'_>, changed: &Call<'_>, at: usize) -> bool {
        let indices = &changed.inputs[at].array;
        let sizes = [indices.len(), *indices.shape().first().unwrap_or(&1)];
        // These have a slice for each index, as the source of a scatter and the logits of a loss do.
        let has_slices = |&input: &usize| {
            let array = &changed.inputs[input].array;
            !array.is_empty() && sizes.iter().any(|it| *it > 1 && array.shape().contains(it))
        };
        let is_lost = |input: usize, is_last: bool| {
            let place = |it: &Call<'_>| usize::from(is_last) * (it.inputs[input].array.reals() - 1);
            !matters(changed, input, place(changed)) && matters(base, input, place(base))
        };
        let mut paired = changed.wrt.iter().copied().filter(has_slices);
        match self {
            Self::None => true,
            Self::NothingLost => !paired.any(|it| is_lost(it, false) || is_lost(it, true)),
            Self::FirstIgnored => paired.any(|it| is_lost(it, false)),
        }
    }
}

/// Makes the changes of one input.
struct Changer<'c> {
    base: &'c [Input],
    at: usize,
    changes: &'c mut Vec<Change>,
}

impl Changer<'_> {
    fn add(&mut self, words: &str, condition: Condition, value: impl Fn(usize, f64) -> f64) {
        let input = &self.base[self.at];
        let old = input.array.values();
        let new = old
            .iter()
            .enumerate()
            .map(|(at, &x)| value(at, x))
            .collect();
        let mut point = self.base.to_vec();
        point[self.at] = input.holding(Array::dense(input.array.dtype(), input.array.shape(), new));
        if point != self.base && !self.changes.iter().any(|it| it.point == point) {
            self.changes.push(Change {
                point,
                input: self.at,
                condition,
                words: words.to_owned(),
            });
        }
    }

    fn mask(&mut self, levels: [f64; 2]) {
        let array = &self.base[self.at].array;
        let (width, count) = (*array.shape().last().unwrap_or(&1), array.len());
        for (level, truth) in levels.into_iter().zip([false, true]) {
            let name = match array.dtype() {
                DType::Bool => truth.to_string(),
                _ => Number::short(level, 3).to_string(),
            };
            let mut fill = |line: &str, is_in: &dyn Fn(usize) -> bool| {
                let words = format!("{line} that is all {name}");
                self.add(
                    &words,
                    Condition::None,
                    |at, x| if is_in(at) { level } else { x },
                );
            };
            fill("a value", &|_| true);
            fill("a row", &|at| at + width >= count);
            fill("a column", &|at| count > width && at % width == 0);
        }
    }

    fn indices(&mut self, survives_crashes: bool) {
        let array = &self.base[self.at].array;
        let (values, count) = (array.values(), array.len());
        let largest = values.iter().copied().fold(0.0, f64::max);
        let kept = Condition::NothingLost;
        let one = |place: usize, new: f64| move |at, x| if at == place { new } else { x };
        self.add("repeated values", kept, one(count - 1, values[0]));
        self.add("values that are all equal", kept, |_, _| largest);
        // A length of 0 or 1 leaves most of its row out, so these may lose elements.
        let is_new = |value: f64| !values.contains(&value);
        for value in [0.0, 1.0]
            .into_iter()
            .filter(|&it| it <= largest && is_new(it))
        {
            self.add(
                &format!("the value {value}"),
                Condition::None,
                one(0, value),
            );
        }
        if !survives_crashes {
            return;
        }
        let mut sizes: Vec<f64> = floating_sizes(self.base).collect();
        sizes.sort_by(f64::total_cmp);
        sizes.dedup();
        for last in sizes
            .into_iter()
            .map(|it| it - 1.0)
            .filter(|&it| it > largest)
            .take(2)
        {
            self.add("the last index", Condition::None, one(count - 1, last));
        }
        if matches!(array.dtype(), DType::I32 | DType::I64) {
            // A language model never reads its first label.
            let ignored = |at, x| if at < 2 && at + 1 < count { IGNORED } else { x };
            self.add("the ignored label -100", Condition::FirstIgnored, ignored);
        }
    }

    /// The first part gets a length of 0 or 1, and the second takes the rest.
    fn parts(&mut self, role: Role) {
        let values = self.base[self.at].array.values();
        for length in [0.0, 1.0] {
            let value = |at: usize, x: f64| match (role, at) {
                (Role::Offsets, 1) if values.len() > 2 => x.min(length),
                (Role::Counts, 0) => length,
                (Role::Counts, 1) => x + values[0] - length,
                _ => x,
            };
            self.add(
                &format!("a part of length {length}"),
                Condition::None,
                value,
            );
        }
    }
}

/// Whether the integers at `at`, none of which is 0, only happen to add up to a size. Counts cover
/// the first slice of that axis, and indices leave it out.
fn are_indices(call: &Call<'_>, at: usize) -> bool {
    let size = call.inputs[at].array.values().iter().sum::<f64>() as usize;
    let is_split = |&&input: &&usize| {
        let array = &call.inputs[input].array;
        !array.is_empty() && array.shape().contains(&size)
    };
    let mut split = call.wrt.iter().filter(is_split);
    split.any(|&input| !matters(call, input, 0))
}

pub(super) fn changes(call: &Call<'_>, survives_crashes: bool) -> Vec<Change> {
    let (base, mut changes) = (&call.inputs, Vec::new());
    let roles = (0..base.len()).filter_map(|at| Some((at, role(base, at)?)));
    for (at, role) in roles.take(MOST_INPUTS) {
        let changes = &mut changes;
        let mut changer = Changer { base, at, changes };
        match role {
            Role::Mask(levels) => changer.mask(levels),
            Role::Indices => changer.indices(survives_crashes),
            Role::Counts if are_indices(call, at) => changer.indices(survives_crashes),
            // They may still be indices, and one of the parts' lengths would then be too large.
            Role::Counts if !survives_crashes => {}
            Role::Offsets | Role::Counts => changer.parts(role),
        }
    }
    changes
}
