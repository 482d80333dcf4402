//! Causes that show as a pattern in the Jacobian.

use crate::checks::Jacobian;
use crate::eval::Call;
use crate::model::{Array, Cause, Comparison, DType, Mode, Number, Rng};
use crate::numerics::typical;
use crate::oracle::{Point, Profile};
use std::ops::Range;

/// A cause, and what to tell the reader of it.
pub(super) type Diagnosis = Option<(Cause, String)>;

/// The most rows and the most columns that are measured.
const MOST: usize = 32;

/// A block of the Jacobian, with the arrays that its columns and rows belong to.
pub(super) struct Block<'j> {
    jacobian: Jacobian,
    /// How far each entry may be from the expected one.
    tolerance: Vec<f64>,
    input: &'j Array,
    output: &'j Array,
}

/// At most [`MOST`] places, `focus` among them, starting at an even one so that complex pairs stay whole.
fn places_around(focus: usize, count: usize) -> Range<usize> {
    let start = focus
        .saturating_sub(MOST / 2)
        .min(count.saturating_sub(MOST))
        .next_multiple_of(2);
    start..count.min(start + MOST)
}

/// Where element `at` of an array comes from if its last two axes are swapped in memory.
fn transposed(at: usize, array: &Array) -> Option<usize> {
    let (&[.., rows, columns], 1) = (array.shape(), array.dtype().parts()) else {
        return None;
    };
    let (matrix, within) = (at / (rows * columns), at % (rows * columns));
    Some(matrix * rows * columns + within % rows * columns + within / rows)
}

impl<'j> Block<'j> {
    /// The block of `call` around one real number of an input and one of an output.
    pub fn around(
        profile: &Profile<'_>,
        call: &'j Call<'_>,
        mode: Mode,
        input: (usize, usize),
        output: (usize, usize),
        rng: &mut Rng,
    ) -> Option<Self> {
        let from = call.wrt.iter().position(|&at| at == input.0)?;
        let to = call.varying.iter().position(|&at| at == output.0)?;
        let (x, y) = (&call.inputs[input.0].array, &call.outputs[output.0]);
        let (columns, rows) = (
            places_around(input.1, x.reals()),
            places_around(output.1, y.reals()),
        );
        let point = Point::precise(profile, call, mode, rng);
        let jacobian = Jacobian::measure(&point, &point, mode, (from, columns), (to, rows))?;
        let usual = typical(&jacobian.expected);
        let tolerance = |(error, expected): (&f64, &f64)| {
            error + point.relative_tolerance() * (expected.abs() + usual)
        };
        let tolerance = jacobian
            .error
            .iter()
            .zip(&jacobian.expected)
            .map(tolerance)
            .collect();
        Some(Self {
            jacobian,
            tolerance,
            input: x,
            output: y,
        })
    }

    pub fn comparison(&self, label: String) -> Comparison {
        let Jacobian {
            rows,
            columns,
            got,
            expected,
            ..
        } = &self.jacobian;
        let [got, expected] = [got, expected]
            .map(|it| Array::dense(DType::F64, &[rows.len(), columns.len()], it.clone()));
        Comparison {
            label,
            got,
            expected,
        }
    }

    /// Whether the entry at `at` is `value`, as far as can be told.
    fn is(&self, at: usize, value: f64, tolerance: f64) -> bool {
        value.is_nan() || tolerance.is_nan() || (self.jacobian.got[at] - value).abs() <= tolerance
    }

    /// The places of the entries that are wrong.
    fn wrong(&self) -> Vec<usize> {
        let is_wrong = |&at: &usize| !self.is(at, self.jacobian.expected[at], self.tolerance[at]);
        (0..self.tolerance.len()).filter(is_wrong).collect()
    }

    fn width(&self) -> usize {
        self.jacobian.columns.len()
    }

    /// Whether every entry is the expected one at `source(row, column)`, times the factor given there.
    fn follows(&self, source: impl Fn(usize, usize) -> Option<(usize, usize, f64)>) -> bool {
        let (jacobian, width) = (&self.jacobian, self.width());
        (0..jacobian.got.len()).all(|at| {
            source(at / width, at % width).is_some_and(|(row, column, factor)| {
                let from = row * width + column;
                column < width
                    && jacobian
                        .expected
                        .get(from)
                        .is_some_and(|value| self.is(at, factor * value, self.tolerance[from]))
            })
        })
    }

    /// Only what a skip connection passes around the rest comes through.
    fn is_identity(&self) -> bool {
        let Jacobian {
            rows, columns, got, ..
        } = &self.jacobian;
        let on_diagonal =
            |at: usize| rows.start + at / self.width() == columns.start + at % self.width();
        got.iter()
            .enumerate()
            .all(|(at, &value)| value == f64::from(on_diagonal(at)))
    }

    fn is_conjugated(&self) -> bool {
        let sign = |array: &Array, at: usize| {
            if array.dtype().is_complex() && at % 2 == 1 {
                -1.0
            } else {
                1.0
            }
        };
        let signs = |row, column| (sign(self.output, row), sign(self.input, column));
        let patterns: [fn((f64, f64)) -> f64; 3] = [|(a, b)| a * b, |(a, _)| a, |(_, b)| b];
        patterns.iter().any(|pattern| {
            self.follows(|row, column| Some((row, column, pattern(signs(row, column)))))
        })
    }

    fn is_transposed(&self) -> bool {
        let real = !self.input.dtype().is_complex();
        (real && self.follows(|row, column| Some((column, row, 1.0))))
            || self.follows(|row, column| Some((row, transposed(column, self.input)?, 1.0)))
            || self.follows(|row, column| Some((transposed(row, self.output)?, column, 1.0)))
    }

    /// The one factor by which all wrong entries are off, with its uncertainty.
    pub fn factor(&self) -> Option<(f64, f64)> {
        let (jacobian, wrong) = (&self.jacobian, self.wrong());
        let sharpness = |&at: &usize| jacobian.expected[at].abs() / self.tolerance[at];
        let best = wrong
            .iter()
            .copied()
            .filter(|at| sharpness(at) > 8.0)
            .max_by(|a, b| sharpness(a).total_cmp(&sharpness(b)))?;
        let factor = jacobian.got[best] / jacobian.expected[best];
        let fits = |&at: &usize| {
            self.is(
                at,
                factor * jacobian.expected[at],
                2.0 * self.tolerance[at] * factor.abs(),
            )
        };
        (factor != 0.0 && wrong.iter().all(fits)).then(|| (factor, factor.abs() / sharpness(&best)))
    }

    /// Of the outputs that copy one input element, one gets through and the others not at all.
    fn is_overwritten(&self) -> bool {
        let jacobian = &self.jacobian;
        self.wrong().into_iter().all(|lost| {
            let column = (lost % self.width()..jacobian.got.len()).step_by(self.width());
            let survivors: Vec<usize> = column.filter(|&at| jacobian.got[at] != 0.0).collect();
            let is_copy = |at| self.is(at, jacobian.expected[lost], self.tolerance[lost]);
            jacobian.got[lost] == 0.0 && matches!(survivors[..], [at] if is_copy(at))
        })
    }

    /// A single point cannot tell a constant factor from any other error, so it needs the same
    /// factor `elsewhere`.
    fn constant_factor(&self, elsewhere: impl FnOnce() -> Option<(f64, f64)>) -> Diagnosis {
        let ((factor, error), (other, other_error)) = (self.factor()?, elsewhere()?);
        if (factor - other).abs() > 2.0 * (error + other_error) {
            return None;
        } else if (factor + 1.0).abs() <= 2.0 * error {
            return Some((Cause::FlippedSign, FLIPPED.to_owned()));
        }
        let digits = (3.0 - (factor - 1.0).abs().log10()).clamp(4.0, 15.0) as usize;
        let factor = Number::short(factor, digits);
        let text = format!(
            "Every wrong entry is {factor} times the expected one: look for a wrong constant factor."
        );
        Some((Cause::ConstantFactor, text))
    }

    /// The cause that the pattern shows, in words.
    pub fn cause(&self, elsewhere: impl FnOnce() -> Option<(f64, f64)>) -> Diagnosis {
        let found = |cause, text: &str| Some((cause, text.to_owned()));
        if self.wrong().is_empty() {
            None
        } else if self.jacobian.got.iter().all(|&value| value == 0.0) {
            found(
                Cause::CutGraph,
                &format!("No derivative comes through where the function varies: {CUT}"),
            )
        } else if self.is_conjugated() {
            found(Cause::MissingConjugate, CONJUGATE)
        } else if self.is_transposed() {
            found(Cause::Transpose, TRANSPOSE)
        } else if self.is_overwritten() {
            found(Cause::Overwriting, OVERWRITING)
        } else {
            let skipped =
                format!("Only the identity comes through, as from a skip connection: {CUT}");
            self.constant_factor(elsewhere)
                .or_else(|| found(Cause::CutGraph, &skipped).filter(|_| self.is_identity()))
        }
    }
}

const CUT: &str = "look for a cut graph, such as a detach, a conversion to plain data, or a kernel \
    with no derivative rule.";
const CONJUGATE: &str =
    "The signs of the imaginary parts are flipped: look for a missing or an extra conjugate.";
const TRANSPOSE: &str =
    "The entries are right but in transposed places: look for a missing or an extra transpose.";
const FLIPPED: &str = "Every wrong entry has the opposite sign: look for a flipped sign.";
pub(super) const OVERWRITING: &str =
    "Where several contributions meet, only one survives: look for an assignment that should add.";
