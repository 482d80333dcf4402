//! What the analytic derivative does around a point where it misses its difference.
//!
//! A valid subgradient lies among the gradients at the smooth points all around, which is Clarke's
//! generalised gradient. That can be more than the two one-sided slopes: the median of equal
//! numbers has slope 0 on both sides along each, and yet any one may get the whole gradient.

use super::direction::parted;
use super::kinks::{
    Smoothness, has_special_values, moves_special_value, smoothness, suggests_kink,
};
use super::line::Line;
use super::point::{Point, Projection, support};
use super::residual::{Refutation, Residual, Ruling, Unresolved};
use super::slope::Slope;
use crate::model::{Array, Rng};
use crate::numerics::window::Window;

/// How many points nearby show that the derivative is steady, and how many show its pieces.
const FEW_POINTS: usize = 12;
const MANY_POINTS: usize = 40;
/// With so many points for each place in a tie, the chance that one is never taken is e⁻¹⁰.
const POINTS_A_PLACE: usize = 10;
const MOST_POINTS: usize = 640;
/// Along more elements than this, there may be a kink within a few ulps of every point.
const FEW_ELEMENTS: usize = 8;

pub(super) struct Nearby<'p, 'a> {
    pub line: &'p Line<'p, 'a>,
    pub of: Projection<'p>,
    /// The analytic projection at the point, and how far it is from the difference.
    pub got: f64,
    pub gap: f64,
    pub rng: &'p mut Rng,
}

impl<'a> Nearby<'_, 'a> {
    /// The ruling on a gap that rounding does not explain, but a kink or a narrow feature may.
    /// The values may be `aliased`: too coarse to show such a feature.
    pub fn rule(&mut self, residual: Residual, slope: &Slope, aliased: bool) -> Ruling {
        let (point, got, least) = (self.line.point, self.got, self.gap / 4.0);
        // A function may turn very close to zero, as a norm does at its epsilon.
        let stays = |zeros| (0..FEW_POINTS).all(|_| (self.near(point, zeros) - got).abs() <= least);
        let is_steady = [1.0, point.format.epsilon().powi(2)].into_iter().any(stays);
        let repeats = self.at(&point.origin()) == got;
        if is_steady || (aliased && repeats) {
            let ruling = self.narrow(residual, slope);
            let is_open = match ruling {
                Ruling::Disagree(_) => !is_steady,
                Ruling::Unresolved(_) => has_special_values(point),
                Ruling::Agree(_) => false,
            };
            if !is_open {
                return ruling;
            }
        }
        self.at_kink(slope.best, repeats, is_steady)
    }

    fn at(&self, point: &[Array]) -> f64 {
        self.line.point.analytic_at(self.of, point)
    }

    /// The projection a few ulps from `point`, off its ties. Zeros move by `zeros` of the usual.
    fn near(&mut self, point: &Point<'_>, zeros: f64) -> f64 {
        let ulps = if point.format.is_half() { 1.5 } else { 8.0 };
        let near = |()| parted(point, ulps * point.format.epsilon(), zeros, self.rng);
        let near = point.judged.view.session.ensure_calls().map(near);
        near.map_or(f64::NAN, |it| self.at(&it))
    }

    /// A window that holds a kink, a pole or a wave shows a mean of the slopes in it, and not the
    /// slope at its origin. This narrows it until the analytic side is straight across it.
    fn narrow(&mut self, mut residual: Residual, slope: &Slope) -> Ruling {
        /// A fast wave is near its trough at one in four positions by chance. These are the roots of
        /// primes, since on a lattice it could be so at all of them at once.
        const SQUARES: [f64; 10] = [97.0, 79.0, 61.0, 47.0, 31.0, 23.0, 17.0, 11.0, 5.0, 2.0];
        let positions = SQUARES.map(|it| (it / 101.0).sqrt());
        let (line, mut window, first) = (self.line, slope.best, slope.first);
        while residual.gap() > residual.tolerance() {
            let gap = residual.analytic.total - window.slope;
            // The analytic side on both sides of the point, as 1 where it is the same as there and
            // 0 where it is the window's slope.
            let share = |t: f64| (self.at(&line.at(t * window.width)) - window.slope) / gap;
            let sides = |t: f64| [share(t), share(-t)];
            let is_straight = |[a, b]: [f64; 2]| (a + b - 2.0).abs() <= 1.0 / 1.5;
            let is_narrowest = window.width <= first.width;
            if positions.into_iter().map(sides).all(is_straight)
                || (is_narrowest && stays_beside(positions.map(sides).as_flattened()))
            {
                return Ruling::Disagree(Refutation::new(self.got, window, false));
            }
            let width = (window.width / 4.0).max(first.width);
            let narrower = || line.window(width, slope.jump, first.scatter, self.rng);
            let Some(narrower) = (!is_narrowest).then(narrower).flatten() else {
                return Ruling::Unresolved(Unresolved::Noisy);
            };
            (window, residual) = (narrower, residual.beside(&narrower));
        }
        // Bars that only grew until they held the gap have not cleared it. In half precision every
        // narrow window has such bars.
        if 2.0 * window.error > self.gap && !line.point.format.is_half() {
            residual.confirmed = self.gap;
        }
        Ruling::Agree(residual)
    }

    /// The ruling where the analytic side changes within a few ulps, or `is_steady` there and changes
    /// within the narrowest window.
    fn at_kink(&mut self, window: Window, repeats: bool, is_steady: bool) -> Ruling {
        let (point, scatters) = (self.line.point, self.scatters());
        if scatters && repeats && self.line.moving > FEW_ELEMENTS {
            return Ruling::Unresolved(Unresolved::Noisy);
        }
        let shape = smoothness(point, self.of.weights, self.rng);
        // The few bits of a direction leave some of many ties unbroken.
        let (line, epsilon) = (self.line, point.format.epsilon());
        let rise = line.rise(&parted(point, epsilon, 1.0, self.rng));
        let jumps =
            rise.is_some_and(|it| it.abs() > epsilon.cbrt() * (line.height + line.identity()));
        if jumps || shape == Smoothness::Jump || (!scatters && self.diverges(&window)) {
            return Ruling::Unresolved(Unresolved::Singular);
        }
        // A median is smooth along every line through a tie, so the lack of a kink proves nothing.
        let at_kink = window.kink > 0.0 || shape == Smoothness::Kink;
        // Nothing binds a higher derivative at a kink. A zero cotangent hides a jump of the function
        // from every line, and then only the slope along one element is sure to exist.
        let is_special = at_kink || moves_special_value(point, line.direction);
        let is_likely = at_kink || (is_special && !is_steady && suggests_kink(point));
        let may_hide = line.moving > 1 && is_special;
        let is_free = (at_kink || may_hide) && point.judged.view.order() > 0;
        match is_free || ((at_kink || !scatters) && self.may_be_subgradient(&window)) {
            true if is_likely => Ruling::Unresolved(Unresolved::Kink),
            true => Ruling::Unresolved(Unresolved::Noisy),
            false => Ruling::Disagree(Refutation::new(self.got, window, at_kink)),
        }
    }

    /// Whether it changes within a few ulps also at points well away from this one's kinks.
    fn scatters(&mut self) -> bool {
        const PLACES: usize = 6;
        let (point, least) = (self.line.point, self.gap / 8.0);
        (0..PLACES).all(|_| {
            // One move has few bits, and leaves some of many ties in place.
            let share = point.format.epsilon().sqrt();
            let away = |from: Point<'a>, _| from.at(&parted(&from, share, 1.0, self.rng));
            (0..3).try_fold(point.clone(), away).is_some_and(|there| {
                let first = self.near(&there, 1.0);
                (0..FEW_POINTS).any(|_| (self.near(&there, 1.0) - first).abs() > least)
            })
        })
    }

    /// Whether the slope grows without bound, as that of x·ln|x| does at 0. No polynomial fits the
    /// values then. Half precision hides that, but the analytic side has no limit either.
    fn diverges(&mut self, window: &Window) -> bool {
        let (point, salt) = (self.line.point, self.rng.clone());
        let far = self.near(point, 1.0);
        *self.rng = salt;
        let drift = (self.near(point, point.format.epsilon()) - far).abs();
        let is_half = point.format.is_half();
        (24.0 * window.error > self.gap && (!is_half || window.is_rough()))
            || (is_half && (drift.is_nan() || drift > self.gap / 4.0))
    }

    /// The most elements that are within a few ulps of a moving one. A point nearby puts it at one
    /// place of their order.
    fn crowd(&self) -> usize {
        let point = self.line.point;
        let values: Vec<_> = point.judged.moving().map(|it| it.array.values()).collect();
        let beside = |(part, at): (usize, usize)| {
            let (x, others) = (values[part][at], values[part].iter());
            let reach = 4.0 * point.format.epsilon() * x.abs();
            others.filter(|it| (*it - x).abs() <= reach).count()
        };
        let moving = support(self.line.direction).take(FEW_ELEMENTS);
        moving.map(beside).max().unwrap_or(0)
    }

    /// Whether it may be a subgradient, though it lies outside the one-sided slopes of `window`.
    fn may_be_subgradient(&mut self, window: &Window) -> bool {
        /// How many smooth points a search starts from, and how often it halves the line through each.
        const STARTS: usize = 6;
        const HALVINGS: usize = 12;
        let (line, point, got) = (self.line, self.line.point, self.got);
        let side = (got - window.slope).signum();
        let close = (self.gap - window.kink) / 8.0;
        let reaches = |other: f64| side * (got - other) <= close;
        let mut pieces: Vec<f64> = (0..MANY_POINTS).map(|_| self.near(point, 1.0)).collect();
        pieces.retain(|it| it.is_finite());
        // Pieces that lack even the slopes along the line are too few to rule anything out.
        let sides = [window.slope - window.kink, window.slope + window.kink];
        let room = close + window.error;
        let lacks = |side: &f64| pieces.iter().all(|it| (it - side).abs() > room);
        // The values of an order statistic stay level along an element in the middle of a tie.
        let is_level = window.kink == 0.0 && window.slope.abs() <= window.error;
        let wanted = POINTS_A_PLACE * self.crowd();
        let is_unsampled = sides.iter().any(lacks) || (is_level && wanted > MANY_POINTS);
        let mut more = MANY_POINTS..wanted.min(MOST_POINTS) * usize::from(line.moving == 1);
        let is_reached = is_unsampled
            || pieces.iter().copied().any(reaches)
            || more.any(|_| reaches(self.near(point, 1.0)));
        pieces.sort_by(f64::total_cmp);
        pieces.dedup_by(|high, low| *high - *low <= close);
        // Among many ties few points reach it. The half that climbs more holds the steepest piece.
        let mut search = || {
            let spread = point.format.epsilon().cbrt();
            let start = parted(point, spread, 1.0, self.rng);
            let at = |step| point.moved(&start, line.direction, step);
            let sample = |step| Some((step, side * line.rise(&at(step))?));
            let end = 8.0 * spread * line.unit;
            let mut ends = [sample(-end)?, sample(end)?];
            for _ in 0..HALVINGS {
                let middle = sample((ends[0].0 + ends[1].0) / 2.0)?;
                if reaches(self.at(&at(middle.0))) {
                    return Some(());
                }
                ends[usize::from(2.0 * middle.1 > ends[0].1 + ends[1].1)] = middle;
            }
            None
        };
        // Where several kinks meet, the chain rule may combine their valid choices into a gradient
        // that no smooth point has.
        is_reached || pieces.len() > 2 || (0..STARTS).any(|_| search().is_some())
    }
}

/// A window's slope is a mean of the true slopes in it, so some of those lie beyond it. These
/// `shares` of the gap do not: most stay near the derivative at the point, and none passes the slope.
fn stays_beside(shares: &[f64]) -> bool {
    let near = shares.iter().filter(|&&it| it > 0.75).count();
    2 * near > shares.len() && shares.iter().all(|&it| it > -0.125)
}
