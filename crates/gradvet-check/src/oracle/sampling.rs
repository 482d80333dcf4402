//! What the samples of a line can miss. A gap is no fault where the values are too coarse to follow
//! the function, or where finer differences side with the analytic derivative.

use super::kinks::has_special_values;
use super::line::Line;
use super::ordinary::shaken;
use super::point::{Projection, support};
use super::slope::Slope;
use crate::model::Rng;
use crate::numerics::window::Window;

/// Values that scatter by one part in this many are a sawtooth or a wave.
const WAVE: f64 = 16.0;

/// The samples of a line, whose slope misses the analytic one.
pub(super) struct Sampling<'p, 'a> {
    pub line: &'p Line<'p, 'a>,
    pub of: Projection<'p>,
    pub slope: &'p Slope,
    pub got: f64,
}

impl Sampling<'_, '_> {
    /// Whether a feature one unit wide, such as a step of `floor`, fits between the samples.
    fn is_coarse(&self) -> bool {
        let line = self.line;
        32.0 * line.point.value_format.epsilon() * line.unit * line.longest > 1.0
    }

    /// Whether the point is far larger than the given one.
    fn is_far(&self) -> bool {
        self.line.unit * self.line.longest > 8.0 * self.line.point.given_magnitude.max(1.0)
    }

    /// Whether the values may fail to show a narrow feature. A fault at a round number alone looks
    /// like one too, so level or rough values count only elsewhere.
    pub fn may_hide_a_feature(&self) -> bool {
        let is_blurred = self.slope.best.is_level() || self.slope.first.is_rough();
        self.is_coarse() || self.is_far() || (is_blurred && !has_special_values(self.line.point))
    }

    /// Whether the values are a wave or a staircase, whose slope is not that of the function.
    pub fn is_aliased(&self, rng: &mut Rng) -> bool {
        let (line, window, got) = (self.line, self.slope.best, self.got);
        let in_an_ulp = (got * line.point.value_format.epsilon() * line.unit).abs();
        let outruns = 0.0 < self.slope.first.rise && self.slope.first.rise < in_an_ulp;
        // Tiny values may be the rounding of larger terms, unless the slope would cross them all
        // within an ulp.
        let height = [line.least_terms(), line.height][usize::from(outruns)];
        // Level values may be one step of a staircase, which the slope is too small to leave.
        let step = 2.0 * line.epsilon() * line.least_terms();
        let is_one_step = (window.is_level() && got.abs() * window.width <= step)
            || (window.rise == 0.0 && self.slope.jump > 0.0);
        let is_lost = self.is_far() && (got == 0.0 || window.is_level());
        is_wave(&window, height)
            || is_one_step
            || (self.is_coarse() && (is_lost || outruns))
            || (outruns && self.is_beating_wave(rng))
    }

    /// A wave whose period nearly divides the spacing of the inputs looks slow and smooth. It scatters
    /// in a window that holds many of its slow beats, and in other binades, where the spacing differs.
    fn is_beating_wave(&self, rng: &mut Rng) -> bool {
        let line = self.line;
        let mut scatters = |along: &Line<'_, '_>, width: f64, height: f64| {
            let window = along.window(width, 0.0, 0.0, rng);
            window.is_some_and(|it| is_wave(&it, height))
        };
        let width = line.point.value_format.epsilon().cbrt() * line.unit / 4.0;
        if width > line.narrowest() && scatters(line, width, line.height) {
            return true;
        }
        let binades = [-0.6, 1.5, 4.0, 13.0].into_iter();
        let points = binades.filter_map(|share| line.point.at(&line.at(share * line.unit)));
        let waves = points.filter(|there| {
            let there = Line::of(there, self.of);
            scatters(&there, there.narrowest(), line.least_terms())
        });
        waves.count() > 1
    }

    /// Whether differences that see more than these samples do give the analytic slope.
    pub fn is_overruled(&self, rng: &mut Rng) -> bool {
        self.turns_near_zero() || self.is_rounded_flat() || self.lands_beyond_kink(rng)
    }

    /// Whether `other` is the analytic slope, as far as the gap is concerned.
    fn confirms(&self, other: f64) -> bool {
        (other - self.got).abs() < (self.slope.best.slope - self.got).abs() / 8.0
    }

    /// Zeros can take steps of any size, and `tanh(500 x)` has turned within the usual ones.
    fn turns_near_zero(&self) -> bool {
        let line = self.line;
        let values: Vec<_> = line.point.valued.moving().collect();
        let values: Vec<_> = values.iter().map(|it| it.array.values()).collect();
        let rounding = line.point.value_format.epsilon() * line.least_terms();
        let steps = (1..=6).map(|it| line.narrowest() / 8f64.powi(it));
        let mut steps = steps.take_while(|step| (self.got * step).abs() > 4.0 * rounding);
        support(line.direction).all(|(part, at)| values[part][at] == 0.0)
            && steps.any(|step| line.secant(step).is_some_and(|it| self.confirms(it)))
    }

    /// Level values may have been rounded so on their way, as `hypot(1e5, x)` is in f32. The same
    /// function in a wider dtype then has the slope.
    fn is_rounded_flat(&self) -> bool {
        let is_level = self.slope.best.is_level();
        let wider = is_level.then(|| self.line.point.widened()).flatten();
        let slope = wider.and_then(|it| Line::of(&it, self.of).plain_slope());
        slope.is_some_and(|it| (it - self.got).abs() < it.abs())
    }

    /// `1 + x` rounds a small `x` by an ulp of 1, which may take it across a kink that the more
    /// precise values stay short of. The derivative is then the right one of a point that near.
    fn lands_beyond_kink(&self, rng: &mut Rng) -> bool {
        const TRIES: usize = 8;
        let point = self.line.point;
        let fits = |_| {
            let there = shaken(&point.judged.inputs, 2.0 * point.format.epsilon(), 1.0, rng);
            let slope = || Line::of(&point.at(&there)?, self.of).plain_slope();
            self.confirms(point.analytic_at(self.of, &there))
                && slope().is_some_and(|it| self.confirms(it))
        };
        point.value_format != point.format && (0..TRIES).any(fits)
    }
}

fn is_wave(window: &Window, height: f64) -> bool {
    WAVE * window.scatter > height.max(window.rise)
}
