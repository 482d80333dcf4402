//! Exact signs that a function casts to half precision, which no staircase of its own can give.

use super::site::Site;
use crate::explore::ordinary;
use crate::{Array, DType, Rng};
use std::collections::BTreeSet;

/// The points that are looked at have these magnitudes: a function may be flat at some of them.
const MAGNITUDES: [f64; 8] = [1.0, 1.0, 0.25, 4.0, 1.0, 0.25, 4.0, 1.0];

impl Site<'_> {
    /// The half format to which the function casts all its inputs, or all its outputs, when it is
    /// `given` a wider one.
    pub(super) fn half_cast(&self, given: DType) -> Option<DType> {
        let session = self.judged.view.session;
        if let Some(&known) = session.half.borrow().get(&given) {
            return known;
        }
        let rng = &mut Rng::new(0, "half cast");
        let mut point = |magnitude: f64| {
            let scaled = |at| magnitude * session.scale(at).clamp(0.25, 1.0);
            ordinary(&self.valued.inputs, scaled, rng)
        };
        let half = [DType::BF16, DType::F16].into_iter().find(|&format| {
            self.casts_outputs(format, MAGNITUDES.into_iter().map(&mut point))
                || self.casts_inputs(format, MAGNITUDES.into_iter().map(&mut point))
        });
        session.half.borrow_mut().insert(given, half);
        half
    }

    /// Whether every output is a number of `format`, and some need its last digit. They must do so
    /// in several binades: multiples of a fixed step need it in one at most.
    fn casts_outputs(&self, format: DType, points: impl Iterator<Item = Vec<Array>>) -> bool {
        let mut binades = BTreeSet::new();
        let mut fits = |output: &Array| {
            let values = output.values();
            values.iter().filter(|y| y.is_finite()).all(|&y| {
                if (y / format.ulp(y)).abs() % 2.0 == 1.0 {
                    binades.insert(format.ulp(y).to_bits());
                }
                format.round(y) == y
            })
        };
        let all_fit = self.center().all(&mut fits)
            && (points.filter_map(|point| self.values(&point))).all(|ys| ys.iter().all(&mut fits));
        all_fit && binades.len() > 1
    }

    /// Whether the outputs stay the same up to halfway to the next number of `format`, and change
    /// right there.
    fn casts_inputs(&self, format: DType, points: impl Iterator<Item = Vec<Array>>) -> bool {
        let same = |a: &[Array], b: &[Array]| a.iter().zip(b).all(|(a, b)| a.same_values(b));
        let mut changes = 0;
        for point in points {
            let at = |ulps: f64| {
                let mut point = point.clone();
                for &at in &self.judged.wrt {
                    let values = point[at].values();
                    let on_grid = values.iter().map(|&x| format.round(x));
                    let moved = on_grid.map(|x| x + (ulps * format.ulp(x)).copysign(x));
                    point[at] = point[at].with_values(moved.collect());
                }
                self.values(&point)
            };
            let Some((start, before)) = at(0.0).zip(at(0.499)) else {
                continue;
            };
            if !same(&start, &before) {
                return false;
            }
            changes += usize::from(at(0.501).is_some_and(|after| !same(&before, &after)));
        }
        changes > 1
    }
}
