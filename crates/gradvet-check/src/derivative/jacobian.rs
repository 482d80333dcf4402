//! A small block of the Jacobian, as the library gives it and as differences do.

use super::site::{Mode, Site};
use super::{own_site, step_ladder, wide_site};
use crate::call::Call;
use crate::{Array, Comparison, DType, Rng};
use std::ops::Range;

/// The most rows and the most columns that are measured.
const MOST: usize = 32;

/// One input's derivatives of one output, a row for each real number of the output.
pub(crate) struct Jacobian {
    pub rows: Range<usize>,
    pub columns: Range<usize>,
    pub got: Vec<f64>,
    pub expected: Vec<f64>,
    /// How far `got` may be from `expected`.
    pub tolerance: Vec<f64>,
}

/// At most [`MOST`] places, `focus` among them, starting at an even one so that complex pairs stay whole.
fn around(focus: usize, count: usize) -> Range<usize> {
    let start = focus
        .saturating_sub(MOST / 2)
        .min(count.saturating_sub(MOST))
        .next_multiple_of(2);
    start..count.min(start + MOST)
}

impl Jacobian {
    /// The block of `call` around one real number of an input and one of an output.
    pub fn measure(
        call: &Call<'_>,
        mode: Mode,
        input: (usize, usize),
        output: (usize, usize),
        rng: &mut Rng,
    ) -> Option<Self> {
        let wide = wide_site(call, rng).and_then(|(site, _)| Self::at(&site, mode, input, output));
        wide.or_else(|| Self::at(&own_site(call, rng), mode, input, output))
    }

    fn at(
        site: &Site<'_>,
        mode: Mode,
        input: (usize, usize),
        output: (usize, usize),
    ) -> Option<Self> {
        let judged = &site.judged;
        let from = judged.wrt.iter().position(|&at| at == input.0)?;
        let to = judged.varying.iter().position(|&at| at == output.0)?;
        let rows = around(output.1, judged.outputs[output.0].reals());
        let columns = around(input.1, judged.inputs[input.0].array.reals());
        let point = site.point();
        let gradient = |row| {
            site.derivative(mode, &point, &site.unit_weights(to, row))
                .ok()
        };
        let gradients: Vec<Vec<Array>> = match mode {
            Mode::Reverse => rows.clone().map(gradient).collect::<Option<_>>()?,
            Mode::Forward => Vec::new(),
        };
        let size = rows.len() * columns.len();
        let (mut got, mut expected, mut tolerance) =
            (vec![0.0; size], vec![0.0; size], vec![0.0; size]);
        for (across, column) in columns.clone().enumerate() {
            let direction = site.axis_direction(from, column);
            let length = direction[from][column];
            let slopes = step_ladder::climb(site, &direction, site.slack()).swap_remove(to);
            let tangent =
                (mode == Mode::Forward).then(|| site.derivative(mode, &point, &direction).ok());
            for (down, row) in rows.clone().enumerate() {
                let at = down * columns.len() + across;
                got[at] = match &tangent {
                    Some(tangent) => tangent.as_ref()?[to].values()[row] / length,
                    None => super::site::dot(&direction, &gradients[down]).total / length,
                };
                let measured = slopes.error[row].is_finite();
                expected[at] = if measured {
                    slopes.value[row] / length
                } else {
                    f64::NAN
                };
                tolerance[at] =
                    2.0 * slopes.error[row] / length + site.slack() * expected[at].abs();
            }
        }
        let size = crate::precision::typical(&expected);
        tolerance
            .iter_mut()
            .for_each(|tolerance| *tolerance += site.slack() * size);
        Some(Self {
            rows,
            columns,
            got,
            expected,
            tolerance,
        })
    }

    /// Whether the entry at `at` is `value`, as far as can be told.
    pub fn is(&self, at: usize, value: f64, tolerance: f64) -> bool {
        value.is_nan() || tolerance.is_nan() || (self.got[at] - value).abs() <= tolerance
    }

    /// The places of the entries that are wrong.
    pub fn wrong(&self) -> Vec<usize> {
        (0..self.got.len())
            .filter(|&at| !self.is(at, self.expected[at], self.tolerance[at]))
            .collect()
    }

    pub fn comparison(&self, label: String) -> Comparison {
        let matrix = |values: &[f64]| {
            Array::dense(
                DType::F64,
                &[self.rows.len(), self.columns.len()],
                values.to_vec(),
            )
        };
        Comparison {
            label,
            got: matrix(&self.got),
            expected: matrix(&self.expected),
        }
    }
}
