//! The step ladder: the slope of every output element along one direction, with an error bar.
//!
//! Rungs are central differences at growing steps. Two neighbouring rungs give a Richardson
//! estimate. Each element keeps the estimate with the smallest bar, and stops climbing where an
//! estimate leaves the bars of the smaller steps.

use super::site::{Parts, Site};
use crate::array::binade;
use crate::precision::is_half;
use crate::{Array, DType};

/// A bar allows this many times the noise, which is measured from only two residuals.
const NOISE_MARGIN: f64 = 3.0;
/// No step is longer than this share of an element's scale.
const LAST_STEP: f64 = 0.5;

/// The slopes of one output.
pub(super) struct Slopes {
    pub value: Vec<f64>,
    /// Infinite where there is nothing to judge. At a kink it spans both one-sided slopes.
    pub error: Vec<f64>,
    /// Whether any element changed at the first rungs.
    pub moves: bool,
}

/// The first step, and the ratio of one step to the one before.
fn rungs(format: DType) -> (f64, f64) {
    // Eight f32 ulps in f64, so that single precision inside shows as noise and not as flatness.
    // The other formats start as low as leaves room for exact steps.
    let exponent = match format {
        DType::F64 => -20,
        DType::F32 => -13,
        DType::F16 => -7,
        _ => -5,
    };
    (2f64.powi(exponent), if is_half(format) { 2.0 } else { 4.0 })
}

/// One element's climb.
#[derive(Clone, Copy)]
struct Climber {
    /// The last rung's central difference, and its second difference over the squared step.
    slope: f64,
    curvature: f64,
    /// From the last two rungs: the Richardson estimate, and half the gap of one-sided slopes.
    estimate: f64,
    kink: f64,
    /// Infinite once the climb is over.
    noise: f64,
    best: f64,
    error: f64,
}

struct Rung {
    number: usize,
    step: f64,
    ratio: f64,
    epsilon: f64,
    /// The spacing of the output's subnormal numbers.
    smallest: f64,
}

impl Climber {
    const START: Self = Self {
        slope: 0.0,
        curvature: 0.0,
        estimate: 0.0,
        kink: 0.0,
        noise: 0.0,
        best: 0.0,
        error: f64::INFINITY,
    };

    /// Takes one rung, and says whether the bar shrank enough to be worth another.
    #[inline]
    fn climb(&mut self, rung: &Rung, below: f64, center: f64, above: f64) -> bool {
        let Rung { step, ratio, .. } = *rung;
        let before = step / ratio;
        let slope = (above - below) * (0.5 / step);
        let curvature = ((above - center) + (below - center)) * (0.5 / (step * step));
        let estimate = self.slope + (self.slope - slope) * (1.0 / (ratio * ratio - 1.0));
        let bend = (self.curvature - curvature).abs();
        let mut gained = rung.number < 2;
        match rung.number {
            // At least one rounding of the output, and one of the input.
            0 => self.noise = 0.5 * rung.epsilon * (center.abs() + slope.abs()) + rung.smallest,
            // At steps this small, what a parabola leaves unexplained is noise.
            1 => {
                self.noise = self
                    .noise
                    .max(before * (self.slope - slope).abs().max(bend * before))
            }
            _ => {
                let error = (estimate - self.estimate).abs()
                    + NOISE_MARGIN / before * self.noise
                    + self.kink;
                let agrees = (estimate - self.best).abs() <= self.error + error;
                if !agrees {
                    self.noise = f64::INFINITY;
                } else if error < self.error {
                    gained = error < 0.75 * self.error;
                    (self.best, self.error) = (estimate, error);
                }
            }
        }
        self.kink = bend * (step / (ratio - 1.0));
        (self.slope, self.curvature, self.estimate) = (slope, curvature, estimate);
        gained
    }
}

/// Climbs along `direction` until the bars stop shrinking, or are within `goal` of the slopes.
pub(super) fn climb(site: &Site<'_>, direction: &Parts, goal: f64) -> Vec<Slopes> {
    let format = site.value_format();
    let (usual, ratio) = rungs(format);
    let chosen = site.judged.view.session.allowance.first_step.map(binade);
    let first =
        chosen.filter(|step| (usual / 1024.0..=1e-3).contains(step) && format == DType::F64);
    let point = site.point();
    let center: Vec<&Array> = site.center().collect();
    let mut climbers: Vec<_> = center
        .iter()
        .map(|y| vec![Climber::START; y.reals()])
        .collect();
    let mut moves = vec![false; center.len()];
    let mut step = first.unwrap_or(usual);
    for number in 0.. {
        let at = |step| site.values(&site.moved(&point, direction, step));
        let Some((above, below)) = at(step).zip(at(-step)) else {
            break;
        };
        let mut worth_another = number < 2;
        for (part, y) in center.iter().enumerate() {
            let smallest = y.dtype().min_positive() * y.dtype().epsilon();
            let rung = Rung {
                number,
                step,
                ratio,
                epsilon: format.epsilon(),
                smallest,
            };
            let (below, center, above) = (below[part].values(), y.values(), above[part].values());
            let (mut moving, mut wanting) = (0, 0);
            let values = below.iter().zip(center.iter()).zip(above.iter());
            for (climber, ((&below, &center), &above)) in climbers[part].iter_mut().zip(values) {
                let gained = climber.climb(&rung, below, center, above);
                let moved = above != center || below != center;
                moving += usize::from(moved);
                wanting +=
                    usize::from(moved & gained & (climber.error > goal * climber.best.abs()));
            }
            moves[part] |= moving > 0 && number <= 2;
            worth_another |= 4 * wanting > moving;
        }
        step *= ratio;
        if !worth_another || step > LAST_STEP {
            break;
        }
    }
    let slopes = |(climbers, moves): (Vec<Climber>, bool)| {
        let (value, error) = climbers
            .iter()
            .map(|climber| (climber.best, climber.error))
            .unzip();
        Slopes {
            value,
            error,
            moves,
        }
    };
    climbers.into_iter().zip(moves).map(slopes).collect()
}
