//! Decides whether two ways of computing the same arrays agree.
//!
//! A gap beyond the [slack](crate::precision::slack) is excused only by what can be measured:
//! how far the expected side moves when the inputs are rounded anew, how much the gap itself
//! scatters when they are, and the size that the result has at ordinary points.

use super::excuses::ROUNDS;
use crate::call::arrays;
use crate::precision::{FORMATS, coarser, coarsest, slack, typical};
use crate::session::Session;
use crate::{Array, CallError, DType, Input, Rng};

/// The most elements whose scatter is followed; the worst ones are kept.
const MOST_SUSPECTS: usize = 4096;

pub(super) type Side<'s> = &'s dyn Fn(&[Array]) -> Result<Vec<Array>, CallError>;

pub(super) struct Pair<'s> {
    pub session: &'s Session<'s>,
    pub inputs: &'s [Input],
    pub got: Side<'s>,
    pub expected: Side<'s>,
    /// The arrays are derivatives. At a kink, each side may then choose its own.
    pub derivatives: bool,
    /// A relative gap that is known to be innocent.
    pub least_slack: f64,
    /// Whether a gap that scatters is noise. Between two runs of one call it is the fault itself.
    pub scatter_is_noise: bool,
    /// Whether the sides may round differently at a pole, where one then lands on it and the other
    /// beside it. A broadcast matrix, for instance, is singular.
    pub poles_are_noise: bool,
}

/// One real number on which the sides differ.
#[derive(Clone, Copy)]
pub(super) struct Difference {
    pub output: usize,
    pub at: usize,
    pub got: f64,
    pub expected: f64,
    /// The gap that is excused so far.
    pub allowed: f64,
    /// The size that relative errors are taken of.
    pub size: f64,
}

impl Difference {
    pub fn new(output: usize, at: usize, got: f64, expected: f64, allowed: f64) -> Self {
        Self {
            output,
            at,
            got,
            expected,
            allowed,
            size: expected.abs(),
        }
    }

    pub fn gap(&self) -> f64 {
        gap(self.got, self.expected)
    }

    fn stands(&self) -> bool {
        self.gap() > self.allowed
    }

    fn excess(&self) -> f64 {
        self.gap() / self.allowed.max(f64::MIN_POSITIVE)
    }
}

/// The distance between two numbers: 0 between equal infinities or two NaNs, infinite between
/// one of them and anything else.
pub(super) fn gap(a: f64, b: f64) -> f64 {
    match (a - b).abs() {
        _ if a == b || (a.is_nan() && b.is_nan()) => 0.0,
        gap if gap.is_nan() => f64::INFINITY,
        gap => gap,
    }
}

/// The largest gap between two lists of arrays, relative to their size.
pub(super) fn relative_gap(got: &[Array], expected: &[Array]) -> f64 {
    let of_array = |(got, expected): (&Array, &Array)| {
        let (got, expected) = (got.values(), expected.values());
        let usual = typical(&expected);
        let relative = got
            .iter()
            .zip(expected.iter())
            .map(|(&a, &b)| gap(a, b) / (b.abs() + usual));
        relative.filter(|gap| gap.is_finite()).fold(0.0, f64::max)
    };
    got.iter().zip(expected).map(of_array).fold(0.0, f64::max)
}

pub(super) fn same_shapes(a: &[Array], b: &[Array]) -> bool {
    a.len() == b.len()
        && a.iter()
            .zip(b)
            .all(|(a, b)| a.shape() == b.shape() && a.reals() == b.reals())
}

impl Pair<'_> {
    pub(super) fn format(&self, output: &Array) -> DType {
        coarser(
            coarsest(self.inputs.iter().map(|input| &input.array)),
            output.dtype(),
        )
    }

    fn differences(&self, got: &[Array], expected: &[Array]) -> Vec<Difference> {
        let mut found = Vec::new();
        for (output, (got, expected)) in got.iter().zip(expected).enumerate() {
            if got.same_values(expected) {
                continue;
            }
            let dtype = got.dtype();
            let exact = !dtype.is_differentiable();
            let slack = if exact {
                0.0
            } else {
                slack(self.format(got)).max(self.least_slack)
            };
            let least = if exact {
                0.0
            } else {
                dtype.min_positive() + self.session.allowance.absolute
            };
            let (got, expected) = (got.values(), expected.values());
            let usual = typical(&expected);
            for (at, (&got, &expected)) in got.iter().zip(expected.iter()).enumerate() {
                let size = if expected.is_finite() {
                    expected.abs() + usual
                } else {
                    0.0
                };
                // Sums on the way to a result this large may overflow where the result does not.
                let overflows =
                    !got.is_finite() && !exact && expected.abs() > dtype.max_value() / 16.0;
                let allowed = slack.max(self.session.allowance.relative) * size + least;
                let difference = Difference {
                    output,
                    at,
                    got,
                    expected,
                    allowed,
                    size,
                };
                // Where the expected side has no derivative, any answer is as good.
                let undefined = self.derivatives && !expected.is_finite() && self.scatter_is_noise;
                if difference.stands()
                    && !undefined
                    && !(overflows && (expected.is_finite() || self.derivatives))
                {
                    found.push(difference);
                }
            }
        }
        found.sort_by(|a, b| b.excess().total_cmp(&a.excess()));
        found.truncate(MOST_SUSPECTS);
        found
    }

    /// The differences that nothing excuses, the worst first. The shapes must be the same.
    pub fn disagreements(
        &self,
        got: &[Array],
        expected: &[Array],
        rng: &mut Rng,
    ) -> Vec<Difference> {
        let mut suspects = self.differences(got, expected);
        let own = coarser(coarsest(got), coarsest(&arrays(self.inputs)));
        let mut apply = |excuse: &mut dyn FnMut(&mut [Difference])| {
            if !suspects.is_empty() {
                excuse(&mut suspects);
                suspects.retain(Difference::stands);
            }
        };
        apply(&mut |suspects| self.excuse_cancellation(suspects, got, rng));
        if self.scatter_is_noise {
            apply(&mut |suspects| self.excuse_conditioning(suspects, got, own, rng));
            for rounds in ROUNDS {
                apply(&mut |suspects| self.excuse_scatter(suspects, got, own, false, rounds, rng));
            }
            if self.derivatives {
                apply(&mut |suspects| self.excuse_other_side(suspects, got, own, rng));
            }
            for format in FORMATS
                .into_iter()
                .filter(|format| format.epsilon() > own.epsilon())
            {
                apply(&mut |suspects| {
                    if suspects.iter().all(|suspect| {
                        suspect.gap() <= suspect.allowed + slack(format) * suspect.size
                    }) {
                        self.excuse_scatter(suspects, got, format, true, ROUNDS[1], rng);
                    }
                });
            }
        }
        suspects
    }
}
