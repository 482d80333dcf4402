//! The careful judgement of one projection. Only this can call a finite derivative wrong, and
//! it does so only after every innocent explanation of a gap has been measured and ruled out.

use super::cancellation::{floor, usual_size};
use super::fit::{Fit, POWERS, fit};
use super::grain::coarsest_grain;
use super::line::Line;
use super::site::{Extent, Mode, Projection, Site};
use super::subgradient;
use super::window::{self, Noise, Window};
use crate::precision::{Sum, deviation, is_half, largest, leftover, median, slack};
use crate::{Array, DType, Rng};

/// How many times the claim is asked for again to measure its noise.
const REPEATS: usize = 10;
/// Standard deviations of the claim's noise that a gap may be.
const DEVIATIONS: f64 = 5.0;

pub(super) enum Ruling {
    /// Right to this resolution: 0 if it is zero and should be, infinite if nothing could be seen.
    Holds(f64),
    Refuted(Refutation),
}

#[derive(Clone, Copy)]
pub(super) struct Refutation {
    pub got: f64,
    pub window: Window,
    /// The claim is wrong at this very point, and the function has a kink here.
    pub at_kink: bool,
}

pub(super) const UNJUDGED: Ruling = Ruling::Holds(f64::INFINITY);

/// The resolution of a comparison that allows `tolerance` around `slope`: an error of twice the
/// tolerance cannot hide, whichever way the noise falls.
pub(super) fn resolution(tolerance: f64, slope: f64) -> f64 {
    Some(2.0 * tolerance / slope.abs())
        .filter(|ratio| !ratio.is_nan())
        .unwrap_or(f64::INFINITY)
}

/// What is known of a gap between a claim and differences, before explanations are sought.
struct Gap {
    noise: Noise,
    best: Window,
    witness: Window,
    /// The claims a few ulps away, and whether they are all much the same as the one here.
    nearby: Vec<f64>,
    steady: bool,
}

/// One projection before the judge.
pub(super) struct Hearing<'s, 'a> {
    pub line: Line<'s, 'a>,
    pub mode: Mode,
    pub claim: Sum,
    extent: Extent,
}

impl<'s, 'a> Hearing<'s, 'a> {
    pub fn new(
        site: &'s Site<'a>,
        mode: Mode,
        projection: &'s Projection,
        extent: Extent,
    ) -> Option<Self> {
        let claim = site
            .claim(mode, &site.point(), projection)
            .filter(|claim| claim.total.is_finite())?;
        Some(Self {
            line: Line::new(site, projection),
            mode,
            claim,
            extent,
        })
    }

    fn gap(&self, window: &Window) -> f64 {
        (self.claim.total - window.slope).abs()
    }

    fn tolerance(&self, window: &Window) -> f64 {
        let site = self.line.site;
        // Even the narrowest window is wide in half precision. What scatters in it beyond rounding
        // is jumps, which throw a slope further off than noise of that size would.
        let jumpy = window.rough && is_half(site.valued.format());
        window.radius() * if jumpy { 2.0 } else { 1.0 }
            + site.rounding(&self.claim, window.slope, self.extent)
    }

    fn windows(&self, noise: Noise, rng: &mut Rng) -> Vec<Window> {
        let enough = |window: &Window| {
            window.error < 0.25 * self.line.site.slack() * window.slope.abs()
                || window.error < 1e-9 * self.gap(window)
        };
        window::widen(&self.line, noise, enough, rng)
    }

    /// The claim at `point`.
    pub fn claim_at(&self, point: &[Array]) -> Option<f64> {
        let claim = self
            .line
            .site
            .claim(self.mode, point, self.line.projection)?;
        claim.total.is_finite().then_some(claim.total)
    }

    /// The claim at `point`, with its cotangent or tangent scaled by `factor` so that it rounds anew.
    fn rescaled_claim(&self, point: &[Array], factor: f64) -> Option<f64> {
        let mut scaled = self.line.projection.clone();
        let seed = if self.mode == Mode::Reverse {
            &mut scaled.weights
        } else {
            &mut scaled.direction
        };
        seed.iter_mut().flatten().for_each(|value| *value *= factor);
        let claim = self.line.site.claim(self.mode, point, &scaled)?;
        Some(claim.total / factor).filter(|claim| claim.is_finite())
    }

    /// The claim a few ulps away.
    fn claims_nearby(&self, rng: &mut Rng) -> Vec<f64> {
        let site = self.line.site;
        let format = site.judged.format();
        let size = format.epsilon() * if is_half(format) { 1.5 } else { 8.0 };
        let repeat =
            |_| self.rescaled_claim(&site.nearby(size, rng), 1.0 + size * rng.uniform(-2.0, 2.0));
        (0..REPEATS).filter_map(repeat).collect()
    }

    /// How much the claim varies within the window in a way that a fit across it cannot see.
    /// A ripple too small to show in the values can still have a large slope.
    ///
    /// The claim at the origin may be wrong at that point alone, so the fit may also match
    /// `beside`, the claim next to it.
    fn ripple(&self, window: &Window, beside: f64, rng: &mut Rng) -> f64 {
        let sample = |step| self.claim_at(&self.line.point(step));
        cubic_across(&sample, window.width, rng).map_or(f64::INFINITY, |fit| {
            let misses = |claim: f64| (fit.coefficients[0] - claim).abs();
            2.0 * misses(beside).min(misses(self.claim.total)) + DEVIATIONS * fit.scatter
        })
    }

    /// The noise of a backward pass that works in a coarser format than its dtype, if that could
    /// be as much as `wanted`.
    fn claim_grain(&self, noise: f64, wanted: f64, rng: &mut Rng) -> Option<f64> {
        let site = self.line.site;
        let every = site.random_direction(None, super::Scaling::Relative, rng);
        let jointly = Projection {
            direction: every,
            weights: self.line.projection.weights.clone(),
        };
        let line = Line::new(site, &jointly);
        let sample =
            |step: f64| self.rescaled_claim(&line.point(step), 1.0 + 0.7 * step / line.reach);
        // Many roundings add up to more than one jump, and the scatter has their sum.
        let mut scatter =
            |width| cubic_across(&sample, width, rng).map_or(f64::INFINITY, |fit| fit.scatter);
        if is_half(site.judged.format()) || 4.0 * DEVIATIONS * scatter(line.reach / 16.0) < wanted {
            return None;
        }
        let least = noise.max(site.claim_format().epsilon() * self.claim.norm());
        let (jump, length) = coarsest_grain(&line, &sample, site.judged.format(), least)?;
        let noise = DEVIATIONS * scatter(length).max(jump);
        // The gradient of a function with many kinks has dense jumps too, but they are not rounding.
        let size = self
            .claim
            .norm()
            .max(usual_size(site, self.mode, self.line.projection, rng));
        Some(noise.min(slack(DType::BF16) * size))
    }

    /// What rounding leaves of a derivative that cancels to zero everywhere, as that of
    /// `sin² + cos²` does. Its terms are as large as the value, or as the step.
    fn residue(&self, window: &Window) -> f64 {
        let line = &self.line;
        let terms = line.height / line.reach + line.length;
        let residue =
            leftover(line.site.claim_format()) * terms * (line.moving_count() as f64).sqrt();
        if window.slope.abs() <= window.error {
            residue
        } else {
            0.0
        }
    }

    /// Whether even the `narrowest` window that refutes may step over whole treads of `floor` or
    /// teeth of `remainder`, because the point is far larger than both 1 and the given one.
    fn steps_over_treads(&self, narrowest: &Window, best: &Window) -> bool {
        let session = self.line.site.judged.view.session;
        let step = narrowest.width * largest(self.line.projection.direction.iter().flatten());
        step > 0.5 * largest(&session.scales).max(1.0)
            && (!narrowest.flat || is_half(self.line.site.valued.format()))
            && (self.claim.total == 0.0 || best.slope.abs() <= best.error)
    }

    /// The ruling when the gap is within `tolerance`.
    fn holds(&self, window: &Window, tolerance: f64, rng: &mut Rng) -> Ruling {
        /// A slope is zero if it is known to be below this share of the value, or of the step.
        const LEVEL: f64 = 0.05;
        let level = window.radius() <= LEVEL * self.line.height.max(self.line.length);
        let got = self.claim.total.abs();
        let zero = level
            && window.slope.abs() <= window.error
            && (got == 0.0 || got <= DEVIATIONS * deviation(&self.claims_nearby(rng)));
        Ruling::Holds(if zero {
            0.0
        } else {
            resolution(tolerance, window.slope)
        })
    }

    pub fn rule(&self, rng: &mut Rng) -> Ruling {
        let site = self.line.site;
        let surely_rounded = site.inner().is_some_and(|inner| inner.floating);
        let noise = Noise::of(if surely_rounded {
            site.value_format()
        } else {
            site.valued.format()
        });
        let windows = self.windows(noise, rng);
        let Some(best) = window::best(&windows) else {
            return UNJUDGED;
        };
        let (gap, tolerance) = (self.gap(&best), self.tolerance(&best));
        let allowed = site.judged.view.session.allowance.absolute * self.line.length;

        if gap <= tolerance + allowed + self.residue(&best) {
            return self.holds(&best, tolerance, rng);
        }
        let nearby = self.claims_nearby(rng);
        // The narrowest window that clearly refutes the claim assumes least about the function.
        let refutes = |window: &&Window| self.gap(window) > 2.0 * self.tolerance(window);
        let witness = windows.iter().find(refutes).copied().unwrap_or(best);
        if nearby.len() < REPEATS / 2 || self.steps_over_treads(&witness, &best) {
            return UNJUDGED;
        }
        let steady = nearby
            .iter()
            .all(|near| (near - self.claim.total).abs() <= gap / 4.0);
        let gap = Gap {
            noise,
            best,
            witness,
            nearby,
            steady,
        };
        if let Some(ruling) = (!site.judged.view.session.hasty.get())
            .then(|| self.explain(&gap, rng))
            .flatten()
        {
            return ruling;
        }
        let at_kink =
            !steady && (best.kink > 0.0 || subgradient::has_kink(site, self.line.projection, rng));
        Ruling::Refuted(Refutation {
            got: self.claim.total,
            window: best,
            at_kink,
        })
    }

    /// The ruling, if anything innocent explains the gap. The cheaper explanations come first.
    fn explain(&self, found: &Gap, rng: &mut Rng) -> Option<Ruling> {
        let (
            site,
            Gap {
                noise,
                best,
                witness,
                nearby,
                steady,
            },
        ) = (self.line.site, found);
        let gap = self.gap(best);
        let excused = |by: f64| {
            let tolerance = self.tolerance(best) + by;
            (gap <= tolerance).then(|| Ruling::Holds(resolution(tolerance, best.slope)))
        };
        let again = window::measure(&self.line, *noise, witness.width, rng);
        if again.is_none_or(|again| self.gap(&again) <= self.tolerance(&again)) {
            return excused(gap);
        }

        // On either side of a kink the claim differs for a reason other than noise.
        let claim_noise = if best.kink > 0.0 && !steady {
            0.0
        } else {
            deviation(nearby)
        };
        // Values that do not move may be rounded more coarsely than their dtype says.
        let unmoved = if best.flat {
            self.line.grid * self.line.height / best.width
        } else {
            0.0
        };
        // The floor takes the place of the slack where it is the larger.
        let cancellation = |rng: &mut Rng| {
            let floor = floor(site, self.mode, self.line.projection, self.extent, rng);
            (floor - site.rounding(&self.claim, best.slope, self.extent)).max(0.0)
        };
        let mut excuse = DEVIATIONS * claim_noise + unmoved + cancellation(rng);
        if best.kink == 0.0 && excused(excuse).is_none() {
            excuse += self.ripple(witness, median(nearby.clone()), rng);
        }
        if let Some(ruling) = excused(excuse) {
            return Some(ruling);
        }
        if !steady && subgradient::may_be_valid(self, best, nearby, rng) {
            return Some(UNJUDGED);
        }

        if site.inner().is_none() && site.measure_inner(rng).format != site.valued.format() {
            excuse += cancellation(rng);
        }
        let wanted = gap - self.tolerance(best) - excuse;
        excuse += self.claim_grain(claim_noise, wanted, rng).unwrap_or(0.0);
        excused(excuse).or_else(|| self.rule_as_staircase(*noise, witness, excuse, rng))
    }

    /// If the values are a staircase, the ruling that its overall slope gives, unless that
    /// refutes the claim too.
    fn rule_as_staircase(
        &self,
        noise: Noise,
        seen: &Window,
        excuse: f64,
        rng: &mut Rng,
    ) -> Option<Ruling> {
        let line = &self.line;
        // A window that spans many treads of any staircase, and refutes the claim too, settles it.
        // But one far wider than 1 may average whole waves away.
        let moderate = line.reach * largest(line.projection.direction.iter().flatten()) <= 4.0;
        let wide = moderate.then(|| window::measure(line, noise, line.reach / 2.0, rng));
        let wide = wide.flatten().filter(|wide| !wide.flat);
        if wide.is_some_and(|wide| {
            (wide.slope - seen.slope).abs() + wide.radius() < self.gap(seen) / 2.0
        }) {
            return None;
        }
        let rounding =
            noise.format.epsilon() * (line.height + line.unit * seen.slope.abs()) + line.underflow;
        // What is left beyond the slope within a tread is the jumps.
        let sample = |step| {
            line.sample(step)
                .map(|(taken, rise)| rise - seen.slope * taken)
        };
        let (jump, tread) = coarsest_grain(line, &sample, noise.format, rounding)?;
        let windows = self.windows(
            Noise {
                jump,
                tread,
                ..noise
            },
            rng,
        );
        let Some(best) = window::best(&windows) else {
            return Some(UNJUDGED);
        };
        let mut tolerance = self.tolerance(&best) + excuse;
        if self.gap(&best) > tolerance {
            tolerance += self.ripple(&best, self.claim.total, rng);
        }
        (self.gap(&best) <= tolerance).then(|| Ruling::Holds(resolution(tolerance, best.slope)))
    }
}

/// A cubic through samples across `[-width, width]`.
fn cubic_across(sample: &impl Fn(f64) -> Option<f64>, width: f64, rng: &mut Rng) -> Option<Fit> {
    let steps = window::steps(width, 5, rng).into_iter();
    let samples: Vec<_> = steps
        .filter_map(|step| Some((step / width, sample(step)?)))
        .collect();
    fit(&POWERS[..4], &samples)
}

/// Judges one projection with all care.
pub(super) fn judge(
    site: &Site<'_>,
    mode: Mode,
    projection: &Projection,
    extent: Extent,
    rng: &mut Rng,
) -> Ruling {
    Hearing::new(site, mode, projection, extent).map_or(UNJUDGED, |hearing| hearing.rule(rng))
}
