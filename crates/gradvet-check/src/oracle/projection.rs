//! The careful test of one projection. Only this can call a finite derivative wrong.

use super::budget::{Budget, SATURATING, Sides, Suspect, Trusted};
use super::kinks::{self, Smoothness, has_special_values};
use super::line::Line;
use super::point::{Parts, Point, Projection, dot};
use super::residual::{Refutation, Residual, Ruling, Unresolved};
use super::slope::Slope;
use super::tolerance::repeatable_noise;
use crate::eval::Request;
use crate::model::{Array, Input, Rng, same_shapes};
use crate::numerics::window::Window;
use crate::numerics::{Sum, largest};

/// A difference is made this much more precise than its gap, for the finding's sake.
const DIGITS: f64 = 1e-9;

/// Compares one projection of the derivative with differences.
pub(crate) fn test(point: &Point<'_>, projection: Projection<'_>, rng: &mut Rng) -> Ruling {
    let line = Line::of(point, projection);
    let got = point.derivative(projection.mode, projection.seed()).ok();
    let analytic = got.as_ref().map(|got| dot(projection.other(), got));
    let (Some(got), Some(analytic)) = (got, analytic.filter(|it| it.total.is_finite())) else {
        return Ruling::Unresolved(Unresolved::Singular);
    };
    let (relative, underflow) = (point.relative_tolerance(), point.underflow(projection));
    let residual = |window: &Window| {
        let rounding = relative * analytic.norm().max(window.slope.abs()) + underflow;
        Residual { analytic, rounding, ..Residual::default() }.beside(window)
    };
    let precision =
        |it: &Window| (0.25 * relative * it.slope.abs()).max(DIGITS * residual(it).gap());
    let misses =
        |it: &Window| Some(residual(it).gap()).filter(|&gap| gap > residual(it).tolerance());
    let slope = Slope::of(&line, &precision, rng)
        .and_then(|it| it.over_staircase(&line, &precision, &misses, rng));
    let Some(slope) = slope else {
        return Ruling::Unresolved(Unresolved::Singular);
    };
    point.judged.view.session.trace(format_args!("careful n={} got {:e} jump {:e} best {:?} first {:?}", line.moving, analytic.total, slope.jump, slope.best, slope.first.width)); // TRACE
    let window = slope.best;
    if misses(&window).is_none() {
        return Ruling::Agree(residual(&window));
    }
    // A gap must show in fresh samples too.
    match line.window(window.width, slope.jump, 0.0, rng) {
        Some(again) if misses(&again).is_some() => {}
        Some(again) => {
            return Ruling::Agree(residual(&again));
        }
        None => return Ruling::Unresolved(Unresolved::Noisy),
    }
    let gap = Gap {
        line: &line,
        projection,
        request: point.request(projection.mode, projection.seed()),
        like: got,
    };
    gap.settle(residual(&window), &slope, rng)
}

/// A projection whose analytic value misses its difference.
struct Gap<'p, 'a> {
    line: &'p Line<'p, 'a>,
    projection: Projection<'p>,
    request: Request<'a>,
    /// The derivative at the point.
    like: Vec<Array>,
}

impl Sides for Gap<'_, '_> {
    fn got(&self, inputs: &[Array], _: &[Suspect]) -> Option<Vec<f64>> {
        let got = self
            .request
            .view
            .eval(inputs)
            .ok()
            .filter(|it| same_shapes(it, &self.like))?;
        Some(vec![dot(self.projection.other(), &got).total])
    }

    /// A plain central difference, at the usual step for the point's own magnitude.
    fn expected(&self, inputs: &[Array], _: &[Suspect]) -> Option<Vec<Trusted>> {
        let point = self.line.point;
        let (own, seeds) = inputs.split_at(point.judged.inputs.len());
        let (seeds, other): (Parts, _) = (
            seeds.iter().map(|it| it.values().into_owned()).collect(),
            self.projection.other(),
        );
        let (direction, weights) = self.projection.mode.pick((other, &seeds), (&seeds, other));
        let there = Point {
            valued: point.valued.at(own)?,
            ..point.clone()
        };
        let (line, epsilon) = (
            Line::new(&there, direction, weights),
            point.value_format.epsilon(),
        );
        let step = (epsilon.cbrt() * line.unit).min(line.limit / 2.0);
        let central = |step: f64| {
            let ((above, up), (below, down)) = (line.sample(step)?, line.sample(-step)?);
            Some((up - down) / (above - below))
        };
        let value = central(step / 2.0)?;
        let error = 2.0 * (central(step)? - value).abs()
            + 8.0 * epsilon * (line.height + line.unit * value.abs()) / step;
        value.is_finite().then(|| {
            vec![Trusted {
                value,
                error,
                largest: value.abs(),
            }]
        })
    }
}

impl Gap<'_, '_> {
    fn settle(&self, mut residual: Residual, slope: &Slope, rng: &mut Rng) -> Ruling {
        let (line, point, window) = (self.line, self.line.point, slope.best);
        let got = residual.analytic.total;
        // The other entries of the derivative, and the values themselves, show how large its terms are.
        let entries = self
            .like
            .iter()
            .map(|it| largest(it.values().iter()))
            .fold(0.0, f64::max);
        let factors: Sum = self.projection.other().iter().flatten().copied().collect();
        let terms =
            (entries * factors.norm())
                .max(line.height / line.unit)
                .max(if window.is_level() {
                    line.identity()
                } else {
                    0.0
                });
        let suspect = Suspect {
            output: 0,
            at: 0,
            got,
            expected: window.slope,
            error: residual.error,
            rounding: residual.rounding,
            size: residual.analytic.norm().max(window.slope.abs()),
            terms,
        };
        let mut budget = Budget {
            request: &self.request,
            format: point.format,
            sides: self,
            suspects: vec![suspect],
        };
        // A feature one unit wide, such as a step of `floor`, fits between the samples.
        let spacing = point.value_format.epsilon() * line.unit * line.longest;
        let is_coarse = 16.0 * spacing > 0.5;
        let is_far = line.unit * line.longest > 8.0 * point.given_magnitude.max(1.0);
        let is_rough = slope.first.is_rough();
        let is_faint = residual.gap() < repeatable_noise(point.format) * suspect.size;
        if window.is_level() {
            budget.suspects[0].allow(suspect.cancellation(terms, point.format));
        }
        budget.noise(is_coarse || is_far || is_rough, rng);
        // A sum of entries may hold some that saturate, and is taken apart if that excuses much.
        let may_cancel = || is_faint || line.moving > 1 || window.is_level() || self.saturates(&window);
        if !budget.is_met() && may_cancel() {
            let size = budget.unsaturated_sizes(|_, _| {}, rng)[0];
            budget.suspects[0].allow(suspect.cancellation(size, point.format));
        }
        budget.narrower_rounding(rng);
        residual.rounding = budget.suspects[0].rounding;
        if budget.is_met() {
            return Ruling::Agree(residual);
        }
        let outruns = (got * spacing / line.longest).abs() > slope.first.rise;
        let is_lost = is_far && (got == 0.0 || window.is_level());
        // Values that scatter by this share of themselves, and of 1, are a sawtooth or a wave.
        let weight = line.identity() / line.longest;
        let is_wild = 16.0 * window.scatter > line.height.max(window.rise).max(weight);
        if is_wild || (is_coarse && (is_lost || (outruns && slope.first.rise > 0.0))) {
            return Ruling::Unresolved(Unresolved::Aliased);
        }
        // A fault at a round number alone looks like a narrow feature too.
        let aliased = is_coarse || is_far || (is_rough && !has_special_values(point));
        let least = residual.gap() / 4.0;
        
        let is_steady = kinks::is_steady(point, self.projection, got, least, rng);
        if is_steady || (aliased && self.repeats(got)) {
            match self.narrow(residual, slope, rng) {
                Ruling::Disagree(_) if !is_steady => {}
                ruling => return ruling,
            }
        }
        self.at_kink(got, window, rng)
    }

    /// A window that holds a kink, a pole or a wave shows a mean of the slopes in it, and not the
    /// slope at its origin. This narrows it until the analytic side shows no such feature.
    fn narrow(&self, residual: Residual, slope: &Slope, rng: &mut Rng) -> Ruling {
        let (got, mut window) = (residual.analytic.total, slope.best);
        loop {
            let residual = residual.beside(&window);
            if residual.gap() <= residual.tolerance() {
                return Ruling::Agree(residual);
            }
            if kinks::is_straight(self.line, self.projection, window.width, got, residual.gap() / 3.0) {
return Ruling::Disagree(Refutation { got, window, at_kink: false });
            }
            let width = (window.width / 4.0).max(slope.first.width);
            let narrower = || self.line.window(width, slope.jump, slope.first.scatter, rng);
            match (width < window.width).then(narrower).flatten() {
                Some(narrower) => window = narrower,
                None => return Ruling::Unresolved(Unresolved::Noisy),
            }
        }
    }

    fn repeats(&self, got: f64) -> bool {
        let point = self.line.point;
        let again = point.analytic_at(self.projection, &point.origin());
        again.is_some_and(|it| it.total == got)
    }

    /// Whether the slope changes faster than a low power of the inputs, as that of `tanh` does at
    /// 20. That of `1/x` never does, and has no larger terms that could cancel.
    fn saturates(&self, window: &Window) -> bool {
        const SMALLER: f64 = 0.875;
        let arity = self.request.view.session.arity;
        let scaled = |(at, input): (usize, &Input)| match at < arity && input.differentiable {
            true => input.mapped(|_, x| SMALLER * x).array,
            false => input.array.clone(),
        };
        let point: Vec<Array> = self.request.inputs.iter().enumerate().map(scaled).collect();
        let steady = SMALLER.powf(SATURATING)..=SMALLER.powf(-SATURATING);
        self.expected(&point, &[])
            .is_none_or(|there| !steady.contains(&(there[0].value / window.slope)))
    }

    /// The ruling on a gap where the analytic side changes within a few ulps.
    fn at_kink(&self, got: f64, window: Window, rng: &mut Rng) -> Ruling {
        const SAMPLES: usize = 40;
        /// Along more elements than this, there may be a kink within a few ulps of every point.
        const FEW: usize = 8;
        let (line, point, of) = (self.line, self.line.point, self.projection);
        let nearby = kinks::analytic_nearby(point, of, 1.0, rng).take(SAMPLES);
        let nearby: Vec<f64> = nearby.filter(|it| it.is_finite()).collect();
        let shape = kinks::smoothness(point, of.weights, rng);
        let gap = (got - window.slope).abs();
        let is_scatter = kinks::scatters(point, of, gap / 8.0, rng);
        if is_scatter && line.moving > FEW && self.repeats(got) {
            return Ruling::Unresolved(Unresolved::Noisy);
        }
        // A slope may grow without bound, as that of x·ln|x| does at 0. No polynomial fits that.
        let misfits = window.is_rough() && 24.0 * window.error > gap;
        let diverges = !is_scatter && (misfits || kinks::has_no_limit(point, of, gap / 4.0, rng));
        if nearby.is_empty() || shape == Smoothness::Jump || diverges {
            return Ruling::Unresolved(Unresolved::Singular);
        }
        // A median is smooth along every line through a tie, so the lack of a kink proves nothing.
        let at_kink = window.kink > 0.0 || shape == Smoothness::Kink;
        // Nothing binds a higher derivative at a kink.
        let is_free = window.kink > 0.0 && point.judged.view.order() > 0;
        let is_valid = is_free || kinks::may_be_subgradient(line, of, got, &window, nearby, rng);
        match is_valid && (at_kink || !is_scatter) {
            true if at_kink || has_special_values(point) => Ruling::Unresolved(Unresolved::Kink),
            true => Ruling::Unresolved(Unresolved::Noisy),
            false => Ruling::Disagree(Refutation { got, window, at_kink }),
        }
    }
}
