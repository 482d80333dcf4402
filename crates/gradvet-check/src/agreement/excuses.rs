//! The innocent reasons for which two results may differ. Each is measured, never assumed.

use super::compare::{Difference, Pair, Side, gap, same_shapes};
use crate::call::arrays;
use crate::explore::{ordinary, unsaturated};
use crate::precision::{deviation, largest, leftover, median, slack, typical};
use crate::rng::{mix, signed};
use crate::{Array, DType, Input, Rng};

/// Standard deviations of a gap's own scatter that it may be.
const DEVIATIONS: f64 = 6.0;
/// How many times the inputs are rounded anew, at first and for what is still suspect then.
pub(super) const ROUNDS: [usize; 2] = [6, 18];

/// Whether `value` is one that people choose, and that a function may treat specially.
fn is_round(value: f64) -> bool {
    (value * 2.0).fract() == 0.0 && value.abs() <= 32.0
}

impl Pair<'_> {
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

    /// The largest finite magnitude that each expected array has at any of `points`.
    fn sizes_at(&self, points: &[Vec<Array>], like: &[Array]) -> Vec<f64> {
        let mut sizes = vec![0f64; like.len()];
        let results = points
            .iter()
            .filter_map(|point| (self.expected)(point).ok());
        for result in results.filter(|outputs| same_shapes(outputs, like)) {
            for (size, array) in sizes.iter_mut().zip(result) {
                *size = size.max(largest(
                    array.values().iter().filter(|value| value.is_finite()),
                ));
            }
        }
        sizes
    }

    /// Excuses what cancellation explains: where a function saturates, it keeps the absolute
    /// error that it has at ordinary points.
    pub(super) fn excuse_cancellation(
        &self,
        suspects: &mut [Difference],
        got: &[Array],
        rng: &mut Rng,
    ) {
        let given = |at| self.session.scale(at);
        // Where nothing is differentiated, the constants are all that can be moved.
        let mut inputs = self.inputs.to_vec();
        if !inputs.iter().any(|input| input.differentiable) {
            inputs
                .iter_mut()
                .for_each(|input| input.differentiable = input.array.dtype().is_differentiable());
        }
        // A derivative is linear in its cotangents and tangents, and so is its error: they stay.
        let (own, seeds) = inputs.split_at(self.session.arity().min(inputs.len()));
        let points = [ordinary(own, |_| 1.0, rng), ordinary(own, given, rng)]
            .map(|point| [point, arrays(seeds)].concat());
        let usual = self.sizes_at(&points, got);
        // Integers cannot be moved to an ordinary point, but they have a scale of their own.
        let integers = !self
            .inputs
            .iter()
            .any(|input| input.array.dtype().is_differentiable());
        let usual: Vec<f64> = usual
            .iter()
            .map(|size| size.max(f64::from(integers)))
            .collect();
        let arity = if self.derivatives {
            self.session.arity()
        } else {
            0
        };
        let mut terms = self.sizes_at(&unsaturated(self.inputs, arity, rng), got);
        // A derivative that is zero everywhere may be so by cancellation, of terms as large as its
        // seeds or as the other derivatives.
        let of_seed = |seed: &Input| largest(seed.array.values().iter());
        let around = seeds.iter().map(of_seed).fold(largest(&usual), f64::max);
        for (terms, &usual) in terms.iter_mut().zip(&usual) {
            if self.derivatives && usual == 0.0 {
                *terms = terms.max(around);
            }
        }
        for suspect in suspects
            .iter_mut()
            .filter(|suspect| got[suspect.output].dtype().is_differentiable())
        {
            let format = self.format(&got[suspect.output]);
            let relative = if self.derivatives {
                slack(format).max(self.least_slack)
            } else {
                4.0 * format.epsilon()
            };
            suspect.allowed +=
                (relative * usual[suspect.output]).max(leftover(format) * terms[suspect.output]);
            suspect.size += usual[suspect.output];
        }
    }

    /// Excuses what one rounding of the inputs does to the expected side.
    pub(super) fn excuse_conditioning(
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
        let at_pole = |suspect: &Difference| {
            self.poles_are_noise && !self.derivatives && suspect.gap().is_infinite()
        };
        let chooses =
            |suspect: &Difference| self.derivatives || is_index(suspect) || at_pole(suspect);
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
                    let least = if at_pole(suspect) {
                        suspect.allowed
                    } else {
                        0.25 * suspect.size
                    };
                    let jumps = chooses(suspect) && moved > least;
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
    pub(super) fn excuse_other_side(
        &self,
        suspects: &mut [Difference],
        got: &[Array],
        format: DType,
        rng: &mut Rng,
    ) {
        for round in 0..ROUNDS[1] {
            // From one rounding to as many as the values may have suffered.
            let share = round as f64 / (ROUNDS[1] - 1) as f64;
            let reach = format.epsilon().powf(1.0 - share) * slack(format).powf(share);
            let shake = |(at, input): (usize, &Input)| match input.is_elementwise() {
                true => {
                    let scale = self.session.scale(at);
                    input
                        .mapped(|_, x| x + reach * scale.max(x.abs()) * rng.signed())
                        .array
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
    pub(super) fn excuse_scatter(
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
}
