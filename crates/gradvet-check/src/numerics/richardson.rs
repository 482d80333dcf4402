//! The Richardson tableau: the slopes of many sampled rows at once, each with an error bar.
//!
//! Each level is a central difference at a longer step, and two neighbouring levels extrapolate
//! to a fourth-order estimate. As in Ridders' method, the change from one estimate to the next
//! bounds the truncation error, and a row keeps the estimate with the smallest bar. Unlike there,
//! the steps grow: a row stops where an estimate contradicts those of the shorter steps, so that
//! a long step never averages a narrow feature away.

/// A bar allows this many times the noise, which is measured from only two residuals.
const NOISE_MARGIN: f64 = 3.0;
/// No step is longer than this share of the direction.
const LAST_STEP: f64 = 0.5;

/// The slope of one row.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Estimate {
    pub slope: f64,
    /// At a kink it spans both one-sided slopes. A row that could not be sampled has no bound.
    pub error: f64,
    /// Whether the row changed at any step.
    pub moves: bool,
}

impl Estimate {
    fn misses(&self, goal: f64) -> bool {
        self.error > goal * self.slope.abs()
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Levels {
    pub first_step: f64,
    pub ratio: f64,
    /// The relative rounding error of a step.
    pub epsilon: f64,
    /// Levels are added until the bars are this share of the slopes, or stop shrinking.
    pub goal: f64,
}

/// What a row keeps from one level to the next.
struct Row {
    best: Estimate,
    /// The last central difference, and the last second difference over twice the squared step.
    slope: f64,
    curvature: f64,
    /// From the last two levels: the extrapolated slope, and half the gap of the one-sided slopes.
    extrapolated: f64,
    kink: f64,
    noise: f64,
    stopped: bool,
}

impl Row {
    /// Takes in the rises at `±step`, and says whether the bar shrank enough to try another level.
    #[inline]
    fn add(&mut self, levels: &Levels, level: usize, step: f64, above: f64, below: f64) -> bool {
        let (ratio, before) = (levels.ratio, step / levels.ratio);
        let slope = (above - below) * (0.5 / step);
        let curvature = (above + below) * (0.5 / (step * step));
        let extrapolated = self.slope + (self.slope - slope) / (ratio * ratio - 1.0);
        let bend = (self.curvature - curvature).abs();
        let mut gained = false;
        match level {
            0 => self.noise += 0.5 * levels.epsilon * slope.abs(),
            // At steps this short, what a parabola leaves unexplained is noise.
            1 => {
                let unexplained = (self.slope - slope).abs().max(bend * before);
                self.noise = self.noise.max(before * unexplained);
            }
            _ if self.stopped => {}
            _ => {
                let truncation = (extrapolated - self.extrapolated).abs();
                let error = truncation + NOISE_MARGIN * self.noise / before + self.kink;
                let agrees = (extrapolated - self.best.slope).abs() <= self.best.error + error;
                self.stopped = !agrees;
                if agrees && error < self.best.error {
                    gained = error < 0.75 * self.best.error;
                    (self.best.slope, self.best.error) = (extrapolated, error);
                }
            }
        }
        self.best.moves |= above != 0.0 || below != 0.0;
        self.kink = bend * step / (ratio - 1.0);
        (self.slope, self.curvature, self.extrapolated) = (slope, curvature, extrapolated);
        gained
    }
}

/// The central differences of the first level alone, with bars for rounding and nothing else. They can
/// confirm a slope and never refute one. `None` where even those bars are too wide for the goal.
pub(crate) fn first_slopes(
    rises: impl Fn(f64) -> Option<Vec<f64>>,
    rounding: &[f64],
    levels: Levels,
) -> Option<Vec<Estimate>> {
    let step = levels.first_step;
    let pairs = rises(step)?.into_iter().zip(rises(-step)?);
    let estimate = |((above, below), noise): ((f64, f64), &f64)| Estimate {
        slope: (above - below) * (0.5 / step),
        error: NOISE_MARGIN * noise / step,
        moves: above != 0.0 || below != 0.0,
    };
    let rows: Vec<Estimate> = pairs.zip(rounding).map(estimate).collect();
    let moving = || rows.iter().filter(|it| it.moves);
    let wanting = moving().filter(|it| it.misses(levels.goal)).count();
    let is_finite = rows.iter().all(|it| it.slope.is_finite());
    (is_finite && is_enough(wanting, moving().count())).then_some(rows)
}

/// Whether so few of the `moving` rows are `wanting` a narrower bar that no further level is taken.
fn is_enough(wanting: usize, moving: usize) -> bool {
    4 * wanting <= moving
}

/// The slope at step 0 of each row of `rises`, which gives the rows' changes from step 0.
/// `rounding` is the least noise that each row can have.
pub(crate) fn slopes(
    rises: impl Fn(f64) -> Option<Vec<f64>>,
    rounding: &[f64],
    levels: Levels,
) -> Vec<Estimate> {
    let start = |&noise: &f64| Row {
        best: Estimate {
            slope: 0.0,
            error: f64::INFINITY,
            moves: false,
        },
        slope: 0.0,
        curvature: 0.0,
        extrapolated: 0.0,
        kink: 0.0,
        noise,
        stopped: false,
    };
    let mut rows: Vec<Row> = rounding.iter().map(start).collect();
    let steps = std::iter::successors(Some(levels.first_step), |step| Some(step * levels.ratio));
    for (level, step) in steps.take_while(|&step| step <= LAST_STEP).enumerate() {
        let Some((above, below)) = rises(step).and_then(|above| Some((above, rises(-step)?)))
        else {
            break;
        };
        let (mut moving, mut wanting) = (0, 0);
        for (row, (above, below)) in rows.iter_mut().zip(above.into_iter().zip(below)) {
            let gained = row.add(&levels, level, step, above, below);
            moving += usize::from(row.best.moves);
            wanting += usize::from(row.best.moves && gained && row.best.misses(levels.goal));
        }
        if level >= 2 && is_enough(wanting, moving) {
            break;
        }
    }
    rows.into_iter().map(|row| row.best).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn estimate(f: impl Fn(f64) -> f64) -> Estimate {
        let epsilon = f64::EPSILON;
        let levels = Levels {
            first_step: 2f64.powi(-20),
            ratio: 4.0,
            epsilon,
            goal: 1e-12,
        };
        let rounding = [epsilon * f(0.0).abs()];
        slopes(|step| Some(vec![f(step) - f(0.0)]), &rounding, levels)[0]
    }

    proptest! {
        #![proptest_config(crate::numerics::seeded::config())]

        #[test]
        fn the_bar_is_narrow_and_holds_the_slope(x in -3.0f64..3.0, rate in 0.5f64..20.0) {
            let Estimate { slope, error, .. } = estimate(|t| f64::exp(x + rate * t));
            let right = rate * f64::exp(x);
            prop_assert!((slope - right).abs() <= 2.0 * error && error < 1e-9 * right);
        }

        #[test]
        fn at_a_kink_the_bar_spans_both_slopes(left in -2.0f64..2.0, right in -2.0f64..2.0) {
            let Estimate { slope, error, .. } = estimate(|t| t * if t < 0.0 { left } else { right });
            prop_assert!([left, right].iter().all(|side: &f64| (side - slope).abs() <= error));
        }
    }
}
