//! Decides whether two ways of computing the same arrays agree.
//!
//! A gap beyond the [slack](crate::precision::slack) is excused only by what can be measured:
//! how far the expected side moves when the inputs are rounded anew, how much the gap itself
//! scatters when they are, and the size that the result has at ordinary points.

use crate::call::arrays;
use crate::explore::ordinary;
use crate::precision::{FORMATS, coarser, coarsest, deviation, largest, median, slack, typical};
use crate::rng::{mix, signed};
use crate::session::Session;
use crate::{Array, CallError, DType, Input, Rng};

/// Standard deviations of a gap's own scatter that it may be.
const DEVIATIONS: f64 = 6.0;
/// How many times the inputs are rounded anew, at first and for what is still suspect then.
const ROUNDS: [usize; 2] = [6, 18];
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
    size: f64,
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

    fn gap(&self) -> f64 {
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
fn gap(a: f64, b: f64) -> f64 {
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

/// Whether `value` is one that people choose, and that a function may treat specially.
fn is_round(value: f64) -> bool {
    (value * 2.0).fract() == 0.0 && value.abs() <= 32.0
}

impl Pair<'_> {
    fn format(&self, output: &Array) -> DType {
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

    /// The inputs, each moved by up to two ulps of `format`. Round numbers stay, and equal
    /// numbers stay equal, so that a fault at a special point stays in view.
    fn rounded_anew(&self, format: DType, rng: &mut Rng) -> Vec<Array> {
        let salt = rng.bits();
        let nudge = |_, x: f64| match is_round(x) {
            true => x,
            false => {
                x * (1.0
                    + 2.0
                        * format.epsilon()
                        * (2.0 * signed(mix(x.abs().to_bits() ^ salt))).fract())
            }
        };
        let floating = |input: &Input| input.array.dtype().is_differentiable();
        self.inputs.iter().map(|input| if floating(input) { input.mapped(nudge) } else { input.clone() }.array).collect()
    }

    /// The inputs, moved off every tie and round number by an ulp or so of `format`.
    fn off_kinks(&self, format: DType, rng: &mut Rng) -> Vec<Array> {
        let shake = |input: &Input| {
            if !input.is_elementwise() {
                return input.array.clone();
            }
            let usual = Some(typical(&input.array.values()))
                .filter(|&usual| usual > 0.0)
                .unwrap_or(1.0);
            let nudge = |_, x: f64| {
                x + 1.5 * format.epsilon() * rng.signed() * if x == 0.0 { usual } else { x }
            };
            input.mapped(nudge).array
        };
        self.inputs.iter().map(shake).collect()
    }

    /// The values of `side` at the suspects' places.
    fn read(
        side: Side<'_>,
        point: &[Array],
        like: &[Array],
        suspects: &[Difference],
    ) -> Option<Vec<f64>> {
        let outputs = side(point)
            .ok()
            .filter(|outputs| same_shapes(outputs, like))?;
        let values: Vec<_> = outputs.iter().map(Array::values).collect();
        Some(
            suspects
                .iter()
                .map(|suspect| values[suspect.output][suspect.at])
                .collect(),
        )
    }

    /// Excuses what cancellation explains: where a function saturates, it keeps the absolute
    /// error that it has at ordinary points.
    fn excuse_cancellation(&self, suspects: &mut [Difference], got: &[Array], rng: &mut Rng) {
        let given = |at| self.session.scale(at);
        // Where nothing is differentiated, the constants are all that can be moved.
        let mut inputs = self.inputs.to_vec();
        if !inputs.iter().any(|input| input.differentiable) {
            inputs
                .iter_mut()
                .for_each(|input| input.differentiable = input.array.dtype().is_differentiable());
        }
        let points = [
            ordinary(&inputs, |_| 1.0, rng),
            ordinary(&inputs, given, rng),
        ];
        let results = points
            .iter()
            .filter_map(|point| (self.expected)(point).ok());
        let results: Vec<_> = results
            .filter(|outputs| same_shapes(outputs, got))
            .collect();
        let usual = |output: usize| {
            results
                .iter()
                .map(|result| {
                    largest(
                        result[output]
                            .values()
                            .iter()
                            .filter(|value| value.is_finite()),
                    )
                })
                .fold(0.0, f64::max)
        };
        // Integers cannot be moved to an ordinary point, but they have a scale of their own.
        let integers = !self
            .inputs
            .iter()
            .any(|input| input.array.dtype().is_differentiable());
        let usual: Vec<f64> = (0..got.len())
            .map(|output| usual(output).max(f64::from(integers)))
            .collect();
        for suspect in suspects
            .iter_mut()
            .filter(|suspect| got[suspect.output].dtype().is_differentiable())
        {
            let format = self.format(&got[suspect.output]);
            let relative = if self.derivatives {
                slack(format)
            } else {
                4.0 * format.epsilon()
            };
            suspect.allowed += relative * usual[suspect.output];
            suspect.size += usual[suspect.output];
        }
    }

    /// Excuses what one rounding of the inputs does to the expected side.
    fn excuse_conditioning(
        &self,
        suspects: &mut [Difference],
        got: &[Array],
        format: DType,
        rng: &mut Rng,
    ) {
        // Which of several equal elements an index points to is each side's own choice.
        let is_index = |suspect: &Difference| {
            !matches!(got[suspect.output].dtype(), DType::Bool)
                && !got[suspect.output].dtype().is_differentiable()
        };
        let chooses = |suspect: &Difference| self.derivatives || is_index(suspect);
        let mut moves = vec![0f64; suspects.len()];
        for round in 0..2 * ROUNDS[0] {
            let off_kinks = round % 2 == 1;
            if off_kinks && !suspects.iter().any(chooses) {
                continue;
            }
            let point = if off_kinks {
                self.off_kinks(format, rng)
            } else {
                self.rounded_anew(format, rng)
            };
            let Some(values) = Self::read(self.expected, &point, got, suspects) else {
                continue;
            };
            for ((most, suspect), value) in moves.iter_mut().zip(&*suspects).zip(values) {
                let moved = gap(value, suspect.expected);
                if !off_kinks || chooses(suspect) {
                    // A jump excuses any choice: its other side may be further than was seen.
                    let jumps = chooses(suspect) && moved > 0.25 * suspect.size;
                    *most = most.max(if jumps || (is_index(suspect) && moved > 0.0) {
                        f64::INFINITY
                    } else {
                        moved
                    });
                }
            }
        }
        suspects
            .iter_mut()
            .zip(moves)
            .for_each(|(suspect, moved)| suspect.allowed += moved);
    }

    /// Excuses a derivative that is the expected one at a point nearby. A sum such as `x + 1`
    /// rounds a small element by far more than its own ulp, which may take it across a kink.
    fn excuse_other_side(
        &self,
        suspects: &mut [Difference],
        got: &[Array],
        format: DType,
        rng: &mut Rng,
    ) {
        for _ in 0..ROUNDS[1] {
            let shake = |(at, input): (usize, &Input)| match input.is_elementwise() {
                true => {
                    let reach = format.epsilon() * self.session.scale(at);
                    input.mapped(|_, x| x + reach * rng.signed()).array
                }
                false => input.array.clone(),
            };
            let point: Vec<Array> = self.inputs.iter().enumerate().map(shake).collect();
            let values = Self::read(self.expected, &point, got, suspects).unwrap_or_default();
            for (suspect, value) in suspects.iter_mut().zip(values) {
                let jumps = gap(value, suspect.expected) > 4.0 * suspect.allowed;
                if jumps
                    && suspect.got.is_finite()
                    && gap(value, suspect.got) <= suspect.allowed / 2.0
                {
                    suspect.allowed = f64::INFINITY;
                }
            }
        }
    }

    /// Excuses gaps that scatter as much as they are large: a fault repeats, and noise does not.
    /// Noise from a format coarser than the dtype must also be no larger than that format allows.
    fn excuse_scatter(
        &self,
        suspects: &mut [Difference],
        got: &[Array],
        format: DType,
        inner: bool,
        rounds: usize,
        rng: &mut Rng,
    ) {
        let mut gaps = vec![Vec::new(); suspects.len()];
        for _ in 0..rounds {
            let point = self.rounded_anew(format, rng);
            let read = |side| Self::read(side, &point, got, suspects);
            let Some((got, expected)) = read(self.got).zip(read(self.expected)) else {
                continue;
            };
            for (gaps, gap) in gaps
                .iter_mut()
                .zip(got.iter().zip(expected).map(|(a, b)| a - b))
            {
                gaps.extend(gap.is_finite().then_some(gap));
            }
        }
        let scatters: Vec<f64> = gaps.iter().map(|gaps| deviation(gaps)).collect();
        let of_output = |output| {
            let own = suspects
                .iter()
                .zip(&scatters)
                .filter(|(suspect, _)| suspect.output == output);
            median(own.map(|(_, scatter)| *scatter).collect())
        };
        let pooled: Vec<f64> = (0..got.len()).map(of_output).collect();
        for (suspect, scatter) in suspects.iter_mut().zip(scatters) {
            let most = if inner {
                slack(format) * suspect.size
            } else {
                f64::INFINITY
            };
            let excused = (DEVIATIONS * scatter.max(pooled[suspect.output])).min(most);
            if suspect.gap() <= suspect.allowed + excused {
                suspect.allowed += excused;
            }
        }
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
