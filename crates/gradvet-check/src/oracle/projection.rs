//! The careful test of one projection. Only this can call a finite derivative wrong.

use super::budget::{Budget, SATURATING, SPREAD, Sides, Suspect, Trusted};
use super::kinks::has_special_values;
use super::line::Line;
use super::nearby::Nearby;
use super::ordinary::shaken;
use super::point::{Parts, Point, Projection, dot, norm, support};
use super::residual::{Residual, Ruling, Unresolved};
use super::slope::Slope;
use super::tolerance::{cancellation, repeatable_noise};
use crate::eval::Request;
use crate::model::{Array, Rng, arrays};
use crate::numerics::largest;
use crate::numerics::window::Window;

/// A difference is made this much more precise than its gap, for the finding's sake.
const DIGITS: f64 = 1e-9;
/// Values that scatter by one part in this many are a sawtooth or a wave.
const WAVE: f64 = 16.0;

/// Compares one projection of the derivative with differences.
pub(crate) fn test(point: &Point<'_>, of: Projection<'_>, rng: &mut Rng) -> Ruling {
    let (line, like) = (&Line::of(point, of), point.derivative(of.mode, of.seed()));
    let finite = |it: &Vec<Array>| dot(of.other(), it).total.is_finite();
    let Some(like) = like.ok().filter(finite) else {
        return Ruling::Unresolved(Unresolved::Singular);
    };
    let (analytic, underflow) = (dot(of.other(), &like), point.underflow(of));
    let relative = point.relative_tolerance();
    let residual = |it: &Window| Residual::new(analytic, it.slope, relative, underflow).beside(it);
    let precision =
        |it: &Window| (relative * it.slope.abs() / 4.0).max(DIGITS * residual(it).gap());
    let misses = |it: &Window| Some(residual(it).gap()).filter(|&x| x > residual(it).tolerance());
    let slope = Slope::of(line, &precision, rng);
    let Some(slope) = slope.and_then(|it| it.over_staircase(line, &precision, &misses, rng)) else {
        return Ruling::Unresolved(Unresolved::Singular);
    };
    if misses(&slope.best).is_none() {
        return Ruling::Agree(residual(&slope.best));
    }
    // A gap must show in fresh samples too.
    match line.window(slope.best.width, slope.jump, 0.0, rng) {
        None => return Ruling::Unresolved(Unresolved::Noisy),
        Some(again) if misses(&again).is_none() => return Ruling::Agree(residual(&again)),
        Some(_) => {}
    }
    let request = point.request(of.mode, of.seed());
    // The other entries of the derivative, and the values themselves, show how large its terms are.
    let entry = like.iter().map(Array::largest).fold(0.0, f64::max);
    drop(like);
    Gap { line, of, request }.settle(residual(&slope.best), entry, &slope, rng)
}

/// A projection whose analytic value misses its difference.
struct Gap<'p, 'a> {
    line: &'p Line<'p, 'a>,
    of: Projection<'p>,
    request: Request<'a>,
}

impl Sides for Gap<'_, '_> {
    fn got(&self, inputs: &[Array], _: &[Suspect]) -> Option<Vec<f64>> {
        let got = self.request.view.eval(inputs).ok()?;
        Some(vec![dot(self.of.other(), &got).total])
    }

    /// A plain central difference, at the usual step for the point's own magnitude.
    fn expected(&self, inputs: &[Array], _: &[Suspect]) -> Option<Vec<Trusted>> {
        let (mut there, other) = (self.line.point.clone(), self.of.other());
        let (own, seeds) = inputs.split_at(there.judged.inputs.len());
        let seeds: Parts = seeds.iter().map(|it| it.values().into_owned()).collect();
        let (direction, weights) = self.of.mode.pick((other, &seeds), (&seeds, other));
        there.valued = there.valued.at(own)?;
        let line = Line::new(&there, direction, weights);
        let step = (there.value_format.epsilon().cbrt() * line.unit).min(line.limit) / 2.0;
        let ((above, up), (below, down)) = (line.sample(step)?, line.sample(-step)?);
        let value = Some((up - down) / (above - below)).filter(|it| it.is_finite())?;
        let largest = value.abs().max(line.height / line.unit);
        Some(vec![Trusted { value, largest }])
    }
}

impl Gap<'_, '_> {
    fn settle(&self, mut residual: Residual, entry: f64, slope: &Slope, rng: &mut Rng) -> Ruling {
        let (line, point, window) = (self.line, self.line.point, slope.best);
        let (got, gap, is_level) = (residual.analytic.total, residual.gap(), window.is_level());
        let mut suspect = Suspect {
            got,
            expected: window.slope,
            error: residual.error,
            rounding: residual.rounding,
            size: residual.size(),
            terms: (entry * norm(self.of.other()))
                .max(line.height / line.unit)
                .max(f64::from(is_level) * line.identity()),
            ..Suspect::default()
        };
        suspect.allow(f64::from(is_level) * suspect.cancellation(suspect.terms, point.format));
        suspect.allow(f64::from(got == 0.0) * line.residue());
        // A solver's error is a share of the whole derivative, and not of each entry.
        let longest = largest(self.of.other().iter().flatten());
        suspect.allow(self.request.view.session.rtol * entry * longest);
        suspect.allow(SPREAD * point.error_of_reference(self.of).unwrap_or(0.0));
        let mut budget = Budget::new(&self.request, point.format, self, vec![suspect]);
        // A feature one unit wide, such as a step of `floor`, fits between the samples.
        let is_coarse = 32.0 * point.value_format.epsilon() * line.unit * line.longest > 1.0;
        let is_far = line.unit * line.longest > 8.0 * point.given_magnitude.max(1.0);
        let is_generic = !has_special_values(point);
        let is_unseen = is_coarse || is_far || (is_level && is_generic);
        budget.noise(is_unseen || slope.first.is_rough(), rng);
        // A sum of entries may hold some that saturate, and is taken apart if that excuses much.
        let is_sum = line.moving > 1 || support(self.of.weights).nth(1).is_some();
        let may_cancel = is_level || is_sum || gap < repeatable_noise(point.format) * suspect.size;
        if !budget.is_met() && (may_cancel || self.saturates(&window)) {
            let size = self.growth() * budget.unsaturated_sizes(|_, _| {}, rng)[0];
            budget.suspects[0].allow(suspect.cancellation(size, point.format));
        }
        budget.narrower_rounding(rng);
        residual.rounding = budget.suspects[0].rounding;
        if budget.is_met() {
            return Ruling::Agree(residual);
        }
        let rises = slope.first.rise;
        let outruns = 0.0 < rises && rises < (got * point.value_format.epsilon() * line.unit).abs();
        let is_lost = is_far && (got == 0.0 || is_level);
        // Tiny values may be the rounding of larger terms, unless the slope would cross them all
        // within an ulp.
        let height = [line.least_terms(), line.height][usize::from(outruns)];
        let is_wave = WAVE * window.scatter > height.max(window.rise);
        // Level values may be one step of a staircase, which the slope is too small to leave.
        let step = 2.0 * line.epsilon() * line.least_terms();
        let is_one_step = is_level && got.abs() * window.width <= step;
        let is_aliased = is_wave || is_one_step || (is_coarse && (is_lost || outruns));
        if is_aliased || (outruns && self.scatters_elsewhere(rng)) {
            return Ruling::Unresolved(Unresolved::Aliased);
        }
        if self.lands_beyond_kink(got, gap, rng) {
            return Ruling::Unresolved(Unresolved::Noisy);
        }
        // A fault at a round number alone looks like a narrow feature too.
        let is_rough = slope.first.is_rough() && is_generic;
        let of = self.of;
        let mut nearby = Nearby {
            line,
            of,
            got,
            gap,
            rng,
        };
        nearby.rule(residual, slope, is_coarse || is_far || is_rough)
    }

    /// `1 + x` rounds a small `x` by an ulp of 1, which may take it across a kink that the more
    /// precise values stay short of. The derivative is then the right one of a point that near.
    fn lands_beyond_kink(&self, got: f64, gap: f64, rng: &mut Rng) -> bool {
        const TRIES: usize = 8;
        let (point, arity) = (self.line.point, self.request.view.session.arity);
        let (own, seeds) = self.request.inputs.split_at(arity);
        let is_same = |other: f64| (other - got).abs() < gap / 8.0;
        let fits = |_| {
            let there = [
                shaken(own, 2.0 * point.format.epsilon(), 1.0, rng),
                arrays(seeds),
            ]
            .concat();
            self.got(&there, &[]).is_some_and(|it| is_same(it[0]))
                && self
                    .expected(&there, &[])
                    .is_some_and(|it| is_same(it[0].value))
        };
        point.value_format != point.format && (0..TRIES).any(fits)
    }

    /// A wave whose period nearly divides the spacing of the inputs looks slow and smooth. In other
    /// binades the spacing differs, and there it scatters.
    fn scatters_elsewhere(&self, rng: &mut Rng) -> bool {
        let mut scatters = |share: f64| {
            let there = self.line.point.at(&self.line.at(share * self.line.unit))?;
            let line = Line::of(&there, self.of);
            let window = line.window(line.narrowest(), 0.0, 0.0, rng)?;
            Some(WAVE * window.scatter > window.rise.max(self.line.least_terms()))
        };
        let shares = [-0.6, 1.5, 4.0, 13.0].into_iter();
        shares.filter(|&it| scatters(it) == Some(true)).count() > 1
    }

    /// How much larger the terms of a higher derivative may be here than at an ordinary point. Each
    /// further derivative multiplies them by another of the inputs. In a network, each one does so by
    /// the weights on both sides of a saturated unit, which may cost up to ε^⅓ of the ordinary size.
    fn growth(&self) -> f64 {
        let Point { judged, format, .. } = self.line.point;
        let inputs = judged.moving().map(|it| it.array.largest());
        let (largest, order) = (inputs.fold(1.0, f64::max), judged.view.order() as i32);
        let most = repeatable_noise(*format) / cancellation(*format);
        let in_network = f64::from(order > 0) * largest.powi(2 * (order + 1)).min(most);
        largest.powi(order).max(in_network)
    }

    /// Whether the slope changes faster than a low power of the inputs, as that of `tanh` does at
    /// 20. That of `1/x` never does, and has no larger terms that could cancel.
    fn saturates(&self, window: &Window) -> bool {
        const SMALLER: f64 = 0.875;
        let (line, arity) = (self.line, self.request.view.session.arity);
        let smaller = line.point.judged.mapped(|_, x| SMALLER * x);
        let steady = SMALLER.powf(SATURATING)..=SMALLER.powf(-SATURATING);
        [smaller, line.at((1.0 - SMALLER) * line.unit)]
            .iter()
            .any(|own| {
                let point = [&own[..arity], &arrays(&self.request.inputs[arity..])].concat();
                let there = self.expected(&point, &[]);
                there.is_none_or(|there| !steady.contains(&(there[0].value / window.slope)))
            })
    }
}
