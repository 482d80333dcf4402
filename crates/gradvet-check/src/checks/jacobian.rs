//! A block of the Jacobian, entry by entry, as the library gives it and as differences do.

use crate::model::{Array, Mode};
use crate::oracle::{Differences, Point, axis_direction};
use std::ops::Range;

/// One input's derivatives of one output, a row for each real number of the output.
pub(crate) struct Jacobian {
    pub rows: Range<usize>,
    pub columns: Range<usize>,
    pub got: Vec<f64>,
    /// NaN where it could not be measured.
    pub expected: Vec<f64>,
    /// How far the right value may be from `expected`.
    pub error: Vec<f64>,
}

impl Jacobian {
    /// These `rows` of output `to`, and these `columns` of input `from`, both given by their parts.
    /// The derivative is that of `judged`, which is `point` or the same in a narrower dtype.
    pub fn measure(
        point: &Point<'_>,
        judged: &Point<'_>,
        mode: Mode,
        (from, columns): (usize, Range<usize>),
        (to, rows): (usize, Range<usize>),
    ) -> Option<Self> {
        let gradient = |row| {
            Some(
                judged
                    .derivative(mode, &judged.unit_weights(to, row))
                    .ok()?
                    .swap_remove(from),
            )
        };
        let gradients: Vec<Array> = mode
            .pick(rows.clone(), 0..0)
            .map(gradient)
            .collect::<Option<_>>()?;
        let [mut got, mut expected, mut error] =
            [0.0, f64::NAN, 0.0].map(|it| vec![it; rows.len() * columns.len()]);
        for (across, column) in columns.clone().enumerate() {
            let direction = axis_direction(point, from, column);
            let length = direction[from][column];
            let tangent = match mode {
                Mode::Reverse => None,
                Mode::Forward => Some(judged.derivative(mode, &direction).ok()?.swap_remove(to)),
            };
            let each_row = rows.clone().map(|row| (to, row..row + 1));
            let differences =
                Differences::within(point, direction, each_row, point.relative_tolerance());
            let (tangent, along) = (
                tangent.as_ref().map(Array::values),
                &differences.direction[from],
            );
            let moving: Vec<usize> = (0..along.len()).filter(|&at| along[at] != 0.0).collect();
            for (down, estimate) in differences
                .slopes
                .iter()
                .enumerate()
                .filter(|_| length != 0.0)
            {
                let at = down * columns.len() + across;
                got[at] = match &tangent {
                    Some(tangent) => tangent[rows.start + down],
                    None => {
                        let gradient = gradients[down].values();
                        moving.iter().map(|&at| along[at] * gradient[at]).sum()
                    }
                } / length;
                if estimate.error.is_finite() {
                    (expected[at], error[at]) =
                        (estimate.slope / length, 2.0 * estimate.error / length);
                }
            }
        }
        Some(Self {
            rows,
            columns,
            got,
            expected,
            error,
        })
    }
}
