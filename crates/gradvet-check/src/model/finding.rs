//! A finding: what is wrong, where, and what to try.

use super::array::Array;
use super::dtype::DType;
use super::function::Transform;
use super::input::Input;
use super::print::Number;
use super::stored::exact;
use super::verdict::{Check, Verdict};
use serde::{Deserialize, Serialize};
use std::fmt;

/// One fault, with all that is needed to show it again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    /// The check that found it.
    pub check: Check,
    /// `fail` or `error`.
    pub verdict: Verdict,
    /// What is wrong, in a sentence.
    pub message: String,
    /// What should have held.
    #[serde(default)]
    pub claim: Claim,
    /// The transforms of the call that went wrong.
    #[serde(default)]
    pub transforms: Vec<Transform>,
    /// The inputs of that call: the function's own, then its cotangents and tangents.
    #[serde(default)]
    pub inputs: Vec<Input>,
    /// One number that is wrong.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub entry: Option<Entry>,
    /// The other half of a comparison with differences.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub probe: Option<Probe>,
    /// A small Jacobian or result, as it came and as it should be.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub comparison: Option<Comparison>,
    /// The likely cause, where the evidence fits one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
    /// What the evidence suggests, and what to try: a sentence or two each.
    #[serde(default)]
    pub advice: Vec<String>,
    /// The module's path and the custom function with its file and line, or the library's operator.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub location: Option<String>,
    /// Whether it shows at the input that the user gave. Its own inputs may be smaller ones.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub at_given_input: bool,
    /// The inputs on which the wrong number does not depend. They are not printed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) idle_inputs: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) map: Option<ErrorMap>,
}

/// Where an input's gradient is wrong. The last axis gives the columns, and the others the rows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ErrorMap {
    pub input: String,
    pub shape: Vec<usize>,
    /// The rows and columns that one mark stands for.
    pub cell: [usize; 2],
    /// A line for each row of cells, with `x` where the gradient is wrong and `.` elsewhere.
    pub marks: Vec<String>,
}

/// What a finding's call should have given.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Claim {
    /// What differences give. The last transform is the derivative that is judged.
    Differences,
    /// What the same call gives in a wider dtype.
    Wider,
    /// What the same call on the reference gives.
    Reference,
    /// What the same call on another form of the function gives.
    Counterpart,
    /// What the call gives without its last transform, [`Transform::Tracked`].
    Untracked,
    /// What the call gives on contiguous copies of its inputs.
    Contiguous,
    /// What a loop over the batch gives.
    Loop,
    /// Its inputs, unchanged. The last transform is [`Transform::Echoed`].
    Unchanged,
    /// What it gave the first time.
    Repeatable,
    /// Twice what one backward pass gives.
    Accumulated,
    /// The sum of what the parts of its cotangents give.
    Additive,
    /// What the call gives with the stage `eager` in its [`Transform::Compiled`].
    Eager,
    /// Something that only the message describes.
    #[default]
    #[serde(other)]
    Other,
}

/// One wrong number.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Entry {
    /// Which number, such as `d output[0] / d x[1,1]`.
    pub label: String,
    /// What the library gave.
    #[serde(with = "exact")]
    pub got: f64,
    /// What it should be.
    #[serde(with = "exact")]
    pub expected: f64,
    /// How far the right value may be from `expected`.
    #[serde(with = "exact")]
    pub uncertainty: f64,
}

/// A derivative is judged as one number, `Σ weights · (f(x + step·direction) − f(x −
/// step·direction)) / (2 step)`, where `f` is the function before the last transform.
/// In reverse mode the weights are the cotangents; in forward mode the direction is the tangent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Probe {
    /// One array for each of the last transform's `wrt`.
    pub direction: Vec<Array>,
    /// One array for each of the last transform's `outputs`.
    pub weights: Vec<Array>,
    /// A step at which the plain central difference shows the fault.
    #[serde(with = "exact")]
    pub step: f64,
    /// The format in which differences were taken. Narrower inputs must be widened to it first.
    pub dtype: DType,
}

/// Two f64 arrays of one shape. A Jacobian has a row for each output and a column for each input.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Comparison {
    /// What the arrays hold, such as `d output / d x`.
    pub label: String,
    /// What the library gave.
    pub got: Array,
    /// What it should be; NaN where that could not be measured.
    pub expected: Array,
}

/// The likely cause of a fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Cause {
    /// Every wrong entry is off by one factor.
    ConstantFactor,
    /// Every wrong entry has the opposite sign.
    FlippedSign,
    /// The Jacobian or the gradient is transposed.
    Transpose,
    /// A complex conjugate is missing, or is one too many.
    MissingConjugate,
    /// The result does not depend on the cotangent or tangent.
    IgnoredCotangent,
    /// The derivative is zero or missing where the function varies.
    CutGraph,
    /// One contribution replaces another in place of being added to it.
    Overwriting,
    /// Memory is read as if it were contiguous.
    IgnoredStrides,
    /// An intermediate value leaves the range of its dtype.
    Overflow,
    /// At a kink, the derivative is no subgradient.
    InvalidSubgradient,
    /// The library fails in the same way on a function that is known to be right.
    Library,
    /// The backward pass draws other random numbers than the forward pass did.
    OtherRandomNumbers,
    /// One call's backward pass reads what a later call's forward pass left behind.
    SharedState,
    /// A long sum is kept in half precision, and stops growing.
    NarrowAccumulator,
}

impl Finding {
    /// How many times the function is differentiated in the failing call.
    pub(crate) fn order(&self) -> usize {
        let transforms = self.transforms.iter();
        transforms.filter(|it| it.differentiates()).count()
    }

    /// A finding that the message alone describes.
    pub fn new(check: Check, verdict: Verdict, message: impl Into<String>) -> Self {
        Self {
            check,
            verdict,
            message: message.into(),
            claim: Claim::Other,
            transforms: Vec::new(),
            inputs: Vec::new(),
            entry: None,
            probe: None,
            comparison: None,
            cause: None,
            advice: Vec::new(),
            location: None,
            at_given_input: false,
            idle_inputs: Vec::new(),
            map: None,
        }
    }

    pub(crate) fn is_librarys(&self) -> bool {
        self.cause == Some(Cause::Library)
    }

    /// It with at `most` so many inputs, and none that takes more than a line.
    pub(super) fn in_brief(&self, most: usize) -> Self {
        const WIDTH: usize = 100;
        let fits = |input: &&Input| input.array.to_string().len() <= WIDTH;
        Self {
            inputs: self
                .inputs
                .iter()
                .filter(fits)
                .take(most)
                .cloned()
                .collect(),
            ..self.clone()
        }
    }

    /// Everything below the heading, a line each, not indented.
    pub fn lines(&self) -> Vec<String> {
        let matters = |it: &&Input| !self.idle_inputs.contains(&it.name);
        let shown = || self.inputs.iter().filter(matters);
        let width = shown().map(|it| it.name.chars().count()).max().unwrap_or(0);
        let mut lines: Vec<String> = self.message.lines().map(str::to_owned).collect();
        for Input { name, array, .. } in shown() {
            lines.push(format!("{name:width$}  {array}"));
        }
        lines.extend(self.entry.iter().map(Entry::to_string));
        lines.extend(self.advice.iter().cloned());
        lines
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}  {}", self.verdict.name().to_uppercase(), self.check)?;
        let mut dtypes = self.inputs.iter().map(|input| input.array.dtype());
        if let Some(dtype) = dtypes.find(|dtype| dtype.is_differentiable()) {
            write!(f, "  {dtype}")?;
        }
        if let Some(location) = &self.location {
            write!(f, "  in {location}")?;
        }
        if self.at_given_input {
            write!(f, "  (shows at the given input)")?;
        }
        self.lines()
            .iter()
            .try_for_each(|line| write!(f, "\n  {line}"))
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            label,
            got,
            expected,
            uncertainty,
        } = self;
        let digits_to = |gap: f64| (expected.abs() / gap).log10().clamp(0.0, 17.0) as usize + 1;
        // Enough digits to tell the two apart, and none that the uncertainty makes meaningless.
        let digits = (digits_to((got - expected).abs()) + 2).max(6);
        let known = if expected.abs() <= *uncertainty && expected.is_finite() {
            0.0
        } else {
            *expected
        };
        let expected = Number::short(known, digits.min(digits_to(*uncertainty) + 1));
        write!(
            f,
            "{label}   got {}   expected {expected}",
            Number::short(*got, digits)
        )?;
        if uncertainty.is_normal() && *uncertainty > f64::MIN_POSITIVE {
            write!(f, " ± {}", Number::short(*uncertainty, 1))?;
        }
        let error = ((got - known) / known).abs();
        let error = if error.is_nan() { f64::INFINITY } else { error };
        write!(f, "   relative error {}", Number::short(error, 2))
    }
}
