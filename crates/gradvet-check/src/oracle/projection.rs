//! The careful test of one projection. Only this can call a finite derivative wrong.

use super::budget::{Budget, SATURATING, SPREAD, Sides, Suspect, Trusted};
use super::line::Line;
use super::nearby::Nearby;
use super::point::{Parts, Point, Projection, dot, norm, support};
use super::residual::{Residual, Ruling, Unresolved};
use super::sampling::Sampling;
use super::slope::Slope;
use super::tolerance::repeatable_noise;
use crate::eval::Request;
use crate::model::{Array, Rng, arrays};
use crate::numerics::largest;
use crate::numerics::window::Window;

/// A difference is made this much more precise than its gap, for the finding's sake.
const DIGITS: f64 = 1e-9;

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

    fn expected(&self, inputs: &[Array], _: &[Suspect]) -> Option<Vec<Trusted>> {
        let (mut there, other) = (self.line.point.clone(), self.of.other());
        let (own, seeds) = inputs.split_at(there.judged.inputs.len());
        let seeds: Parts = seeds.iter().map(|it| it.values().into_owned()).collect();
        let (direction, weights) = self.of.mode.pick((other, &seeds), (&seeds, other));
        there.valued = there.valued.at(own)?;
        let line = Line::new(&there, direction, weights);
        let value = line.plain_slope()?;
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
        suspect.allow(line.residue());
        // A solver's error is a share of the whole derivative, and not of each entry.
        let longest = largest(self.of.other().iter().flatten());
        suspect.allow(self.request.view.session.rtol * entry * longest);
        suspect.allow(SPREAD * point.error_of_reference(self.of).unwrap_or(0.0));
        let mut budget = Budget::new(&self.request, point.format, self, vec![suspect]);
        let of = self.of;
        let sampling = Sampling {
            line,
            of,
            slope,
            got,
        };
        let may_hide = sampling.may_hide_a_feature();
        budget.noise(may_hide || slope.first.is_rough(), rng);
        // A sum of entries may hold some that saturate, and is taken apart if that excuses much.
        let is_sum = line.moving > 1 || support(self.of.weights).nth(1).is_some();
        let may_cancel = is_level || is_sum || gap < repeatable_noise(point.format) * suspect.size;
        if !budget.is_met() && (may_cancel || self.saturates(&window)) {
            let size = budget.growth() * budget.unsaturated_sizes(|_, _| {}, rng)[0];
            budget.suspects[0].allow(suspect.cancellation(size, point.format));
        }
        budget.narrower_rounding(rng);
        residual.rounding = budget.suspects[0].rounding;
        if budget.is_met() {
            residual.confirmed = gap;
            return Ruling::Agree(residual);
        }
        if sampling.is_aliased(rng) {
            return Ruling::Unresolved(Unresolved::Aliased);
        }
        if sampling.is_overruled(rng) {
            return Ruling::Unresolved(Unresolved::Noisy);
        }
        let mut nearby = Nearby {
            line,
            of,
            got,
            gap,
            rng,
        };
        nearby.rule(residual, slope, may_hide)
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
