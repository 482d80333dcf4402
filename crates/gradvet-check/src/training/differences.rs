//! Holds a gradient to differences of the loss, for many tensors at once.
//!
//! Each tensor moves so far that all contribute about equally to the slope. An error `e` in one of
//! them then shows in the gap as `‖e‖·z`, with `z` standard normal whatever the noise, so a few
//! small gaps bound it. Only a large gap needs an error bar, which takes two more passes.

use super::gradient::{Gradient, SIDE, Summary, TINY, typical_sensitivity};
use super::runs::{Outcome, Runs, optional};
use super::step::{Form, Move, Run};
use crate::model::{DType, Rng};
use crate::numerics::{Sum, largest, median};
use crate::oracle::tolerance::{cancellation, margin, meant_resolution, relative};

/// The most lines in one test, and how many are assumed for the stated resolution.
const MOST_LINES: usize = 7;
const USUAL_LINES: usize = 4;
/// The far samples of a line lie this many steps out.
const FAR: f64 = 2.3;
/// A gap counts against the gradient only at this many error bars. Kinks at the origin make a gap
/// and a bar that are independent and alike, so that happens to a right gradient once in 100 lines.
const BARS: f64 = 64.0;
/// A loss carries this many roundings at the least.
const ROUNDINGS: f64 = 4.0;

/// A step of this power of two survives a cast to f32, with half of its digits.
const PAST_CASTS: i32 = -12;

/// The usual steps suit a loss that is up to this many times what a tensor contributes.
const LOSS_TO_SHARE: f64 = 256.0;

/// What depends on the precision of the loss.
#[derive(Clone, Copy)]
struct Method {
    /// Whether tensors move along their own gradients, which is the only signal that a narrow
    /// format shows. That tests an error which a tensor's entries share.
    aligned: bool,
    /// The steps to try, as powers of two of a tensor's magnitude. Short ones cross fewer kinks.
    exponents: [i32; 4],
    /// No element moves by more than this share of its tensor's magnitude.
    longest: f64,
    /// A tensor of little effect moves up to this many times as far as a typical one.
    most_gain: f64,
    /// The relative error that a right gradient may have, and the one that is worth resolving.
    tolerance: f64,
    goal: f64,
    bars: f64,
    /// Whether a cast inside the loss may round a short move away.
    keeps_casts: bool,
}

impl Method {
    fn of(form: Form, format: DType) -> Self {
        let wide = Self {
            aligned: false,
            exponents: [-22, -28, -33, -16],
            longest: 1.0 / 128.0,
            most_gain: 256.0,
            tolerance: cancellation(DType::F32),
            goal: 1e-3,
            bars: BARS,
            keeps_casts: false,
        };
        let narrow = |exponents, tolerance, goal| Self {
            aligned: true,
            exponents,
            longest: 8.0,
            most_gain: 16.0,
            tolerance,
            goal,
            bars: BARS / 8.0,
            keeps_casts: false,
        };
        match format {
            _ if form == Form::Wide => wide,
            DType::F64 => wide,
            DType::F32 => narrow([-4, -7, -1, -10], 8.0 * relative(format), 0.02),
            _ => narrow([-1, 1, -3, 3], relative(format) / 4.0, 0.1),
        }
    }
}

/// One line on which the gradient missed the differences.
#[derive(Clone, Copy)]
pub(super) struct Miss {
    pub analytic: f64,
    pub expected: f64,
    pub error: f64,
    /// The length by which the first target moved.
    pub length: f64,
    /// The slope that a typical target contributed.
    pub share: f64,
}

pub(super) enum Test {
    Wrong(Vec<Miss>),
    /// For each target, the norm of the smallest error that would have been caught.
    Bounded(Vec<f64>),
}

/// Targets that move together.
struct Group<'g> {
    parts: Vec<&'g Summary>,
    lengths: Vec<f64>,
    /// The slope that a typical one contributes, and the norm of all contributions.
    share: f64,
    shares: f64,
    first_step: f64,
    longest_step: f64,
}

/// The slope between two samples, less the analytic one.
struct Secant {
    analytic: f64,
    gap: f64,
    /// Half the gap between the one-sided slopes.
    bend: f64,
    /// What one rounding of the loss does to them, and the share of the move that survived rounding.
    rounding: f64,
    reach: f64,
}

pub(super) struct Differences<'r> {
    runs: &'r Runs<'r>,
    pub run: Run,
    pub gradient: Gradient,
    method: Method,
    /// The least noise that each step has shown, relative to a typical tensor's share.
    noise: [Option<f64>; 4],
    rng: Rng,
}

impl<'r> Differences<'r> {
    /// Differences around `run`, whose gradient this is, and which works in `format`.
    pub fn new(runs: &'r Runs<'r>, run: Run, gradient: Gradient, format: DType, rng: Rng) -> Self {
        let mut method = Method::of(run.form, format);
        method.goal = method.goal.max(meant_resolution(runs.rtol));
        Self {
            runs,
            method,
            run,
            gradient,
            noise: [None; 4],
            rng,
        }
    }

    /// The same around another run of the same form.
    pub fn around(&mut self, run: Run) -> Outcome<Self> {
        Ok(Self {
            gradient: self.runs.gradient(&run)?,
            run,
            rng: Rng::new(self.rng.bits(), "around"),
            ..*self
        })
    }

    /// The same at a point nearby, off any kink that many entries share. Residual branches that
    /// start at zero put half of a ReLU's inputs exactly on its kink.
    pub fn nearby(&mut self) -> Outcome<Self> {
        const SHARE: f64 = 1.0 / 64.0;
        let mut shift = jitter(&self.gradient, self.runs, SHARE, &mut self.rng);
        // A parameter that starts tiny, as a layer scale does, gets the size of the others.
        let parameters = self
            .gradient
            .parts
            .iter()
            .filter(|it| self.runs.is_parameter(it.target));
        let magnitudes: Vec<f64> = parameters.map(|it| it.magnitude).collect();
        let (usual, large) = (median(magnitudes.clone()), largest(&magnitudes) / 4.0);
        for ((_, length), magnitude) in shift.lengths.iter_mut().zip(magnitudes) {
            if magnitude <= 2.0 * TINY * usual {
                *length *= large / magnitude / SHARE;
            }
        }
        let mut nearby = self.around(self.run.with(|it| it.moves.push(shift)))?;
        nearby.noise = [None; 4];
        Ok(nearby)
    }

    /// Prepares for a loss that rounds to a narrower format on some of its paths.
    pub fn expect_casts(&mut self) {
        self.method.keeps_casts = true;
        self.method.exponents = [-22, PAST_CASTS, PAST_CASTS + 2, PAST_CASTS - 2];
    }

    pub fn is_aligned(&self) -> bool {
        self.method.aligned
    }

    /// The relative error that the tests aim to resolve.
    pub fn goal(&self) -> f64 {
        self.method.goal
    }

    /// The relative error that a right gradient may have.
    pub fn tolerance(&self) -> f64 {
        self.method.tolerance
    }

    /// From now on a gradient may have this relative error.
    pub fn allow(&mut self, error: f64) {
        self.method.tolerance = error.max(self.method.tolerance);
    }

    /// Tests `targets` together. They are wrong after this many `misses`, each on a fresh line.
    pub fn test(&mut self, targets: &[usize], misses: usize) -> Outcome<Test> {
        self.test_down_to(f64::INFINITY, targets, misses)
    }

    /// The same, with none contributing more than this `share`, so that none hides a weaker one.
    pub fn test_down_to(&mut self, share: f64, targets: &[usize], misses: usize) -> Outcome<Test> {
        let (mut rng, mut noise) = (Rng::new(self.rng.bits(), "lines"), self.noise);
        let (group, method) = (self.group(targets, share), self.method);
        let (mut gaps, mut found, mut bars) = (Vec::new(), Vec::new(), Vec::new());
        let (mut least, mut known) = (f64::INFINITY, self.noise);
        // Noise of a sixteenth of the goal lets three lines reach it.
        let is_good = |noise: f64| noise <= method.goal / 16.0;
        while !targets.is_empty() && gaps.len() < MOST_LINES {
            let usable = (0..4).find(|&at| noise[at].is_none_or(is_good));
            let quietest = (0..4).min_by(|&a, &b| noise[a].partial_cmp(&noise[b]).unwrap());
            let at = usable.or(quietest).unwrap_or(0);
            let step = group.first_step * 2f64.powi(method.exponents[at] - method.exponents[0]);
            let step = step.min(group.longest_step);
            let line = self.line(&group, &mut rng);
            let near = self.secant(&group, &line, step)?;
            let rounding = method.tolerance * group.shares + ROUNDINGS * near.rounding;
            let usual = noise[at].filter(|&it| is_good(it)).unwrap_or(0.0) * group.share;
            let mut seen = near.gap.abs();
            if seen > rounding + usual && !self.is_rounded_away(&group, &line, step, &near)? {
                let far = self.secant(&group, &line, FAR * step)?;
                let kink = (FAR * near.bend - far.bend).abs() / (FAR - 1.0);
                let bar = ((near.gap - far.gap).abs() + kink).min(f64::MAX);
                if seen > rounding + method.bars * bar {
                    found.push(Miss {
                        analytic: near.analytic,
                        expected: near.analytic + near.gap,
                        error: bar + near.rounding,
                        share: group.share,
                        length: line
                            .iter()
                            .flat_map(|it| &it.lengths)
                            .map(|it| it.1)
                            .next()
                            .unwrap_or(1.0),
                    });
                }
                seen = bar;
                bars.push((at, bar / group.share));
            }
            least = least.min((rounding + seen.min(usual)) / near.reach);
            noise[at] = Some(seen / group.share);
            known[at] = known[at].map_or(noise[at], |it| Some(it.min(seen / group.share)));
            gaps.push((near.gap.abs() / near.reach).min(f64::MAX));
            // A kink at the origin, unlike those beside it, does not shrink with the step.
            let stays = |it: &[(usize, f64)]| {
                let (before, now) = (it[0].1, it[1].1);
                (it[0].0, it[1].0) == (0, 1) && now > 16.0 * method.goal && now > before / 8.0
            };
            let is_kinked = !(method.aligned || method.keeps_casts) && bars.windows(2).any(stays);
            let is_settled = found.is_empty() && self.bound(&gaps) <= method.goal * group.share;
            if found.len() >= misses || is_settled || (found.is_empty() && is_kinked) {
                break;
            }
        }
        let bound = self
            .bound(&gaps)
            .max(2.0 * self.margin(USUAL_LINES) * least);
        let bounds = group.lengths.iter().map(|it| bound / it).collect();
        self.noise = known;
        Ok(match found.len() >= misses {
            true => Test::Wrong(found),
            false => Test::Bounded(bounds),
        })
    }

    /// A path through a cast adds nothing to the slope over a short `step`, however smooth the
    /// rest is. That gap closes over a longer one, and a wrong gradient's does not.
    fn is_rounded_away(
        &self,
        group: &Group<'_>,
        line: &[Move; 2],
        step: f64,
        near: &Secant,
    ) -> Outcome<bool> {
        let past_f32 = group.first_step * 2f64.powi(PAST_CASTS - self.method.exponents[0]);
        for longer in [past_f32.min(group.longest_step), group.longest_step] {
            if self.method.keeps_casts
                && longer > step
                && self.secant(group, line, longer)?.gap.abs() < near.gap.abs() / 4.0
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether the loss changes at all when `target` does.
    pub fn depends_on(&mut self, target: usize) -> Outcome<bool> {
        let mut shift = jitter(&self.gradient, self.runs, 1.0 / 16.0, &mut self.rng);
        shift.lengths.retain(|it| it.0 == target);
        let moved = optional(self.runs.loss(&self.run.with(|it| it.moves.push(shift))))?;
        let least = ROUNDINGS * f64::EPSILON * self.gradient.loss.abs();
        Ok(moved.is_none_or(|it| (it.value - self.gradient.loss).abs() > least))
    }

    /// The `m` of `lines` gaps. Along its gradient, one tensor's error cannot hide by chance.
    fn margin(&self, lines: usize) -> f64 {
        match self.method.aligned && lines > 1 {
            true => 2.0,
            false => margin(lines),
        }
    }

    /// What no error can exceed, given the smallest `gaps`. Choosing those multiplies the risk.
    fn bound(&self, gaps: &[f64]) -> f64 {
        let mut gaps = gaps.to_vec();
        gaps.sort_by(f64::total_cmp);
        let (mut sum, mut choices, mut bound) = (Sum::default(), 1.0, f64::INFINITY);
        for (count, gap) in (1..).zip(&gaps) {
            sum.add(*gap);
            choices *= (gaps.len() + 1 - count) as f64 / count as f64;
            let margin = self.margin(count) * choices.powf(1.0 / count as f64);
            bound = bound.min(margin * sum.norm());
        }
        bound
    }

    fn group(&self, targets: &[usize], most: f64) -> Group<'_> {
        let by_target: std::collections::HashMap<_, _> = self
            .gradient
            .parts
            .iter()
            .map(|it| (it.target, it))
            .collect();
        let parts: Vec<&Summary> = targets.iter().map(|it| by_target[it]).collect();
        let overall = Some(self.gradient.typical_sensitivity()).filter(|&it| it > 0.0);
        let overall = overall.unwrap_or(self.gradient.loss.abs().max(1.0));
        let share = Some(typical_sensitivity(parts.iter().copied())).filter(|&it| it > 0.0);
        let share = share.unwrap_or(overall / self.method.most_gain).min(most);
        let gain = |it: &&Summary| match it.norm() * it.magnitude {
            0.0 => 1.0,
            size => (share / size).min(self.method.most_gain),
        };
        let lengths: Vec<f64> = parts.iter().map(|it| it.magnitude * gain(it)).collect();
        let shares = parts.iter().zip(&lengths).map(|(it, by)| it.norm() * by);
        // Steps grow as the share falls, so that it stays as far above the rounding of the loss.
        let stretch = overall.max(self.gradient.loss.abs() / LOSS_TO_SHARE) / share;
        let longest_step = self.method.longest / parts.iter().map(gain).fold(1.0, f64::max);
        let first_step = 2f64.powi(self.method.exponents[0]) * stretch.max(1.0);
        Group {
            share,
            shares: shares.collect::<Sum>().norm(),
            first_step: first_step.min(longest_step / 8.0),
            longest_step,
            parts,
            lengths,
        }
    }

    /// A random direction: its random part, and its part along the gradients.
    fn line(&self, group: &Group<'_>, rng: &mut Rng) -> [Move; 2] {
        /// A random direction is far longer than one along a gradient with the same slope.
        const SHORTER: f64 = 1.0 / 256.0;
        let mut moves = [mix(rng), Vec::new()].map(|mix| Move {
            mix,
            lengths: Vec::new(),
        });
        for (part, &length) in group.parts.iter().zip(&group.lengths) {
            // Neighbouring taps hold the same tensor, and equal lengths would cancel their errors.
            let length = 1.5 * rng.signed() * length;
            let (which, length) = match (self.method.aligned, part.norm() > 0.0) {
                (false, _) => (0, length),
                (true, false) => (0, SHORTER * length),
                (true, true) => (1, length),
            };
            moves[which].lengths.push((part.target, length));
        }
        moves
    }

    fn secant(&self, group: &Group<'_>, line: &[Move; 2], step: f64) -> Outcome<Secant> {
        let sample = |step: f64| {
            let mut moves = line.clone();
            let lengths = moves.iter_mut().flat_map(|it| &mut it.lengths);
            lengths.for_each(|it| it.1 *= step);
            let moves = moves.into_iter().filter(|it| !it.lengths.is_empty());
            optional(self.runs.loss(&self.run.with(|it| it.moves.extend(moves))))
        };
        let (center, format) = (self.gradient.loss, self.gradient.format);
        let is_exact = format.round(center) == center && self.run.form != Form::Wide;
        let epsilon = match self.method.aligned {
            true if is_exact => format.epsilon(),
            true => DType::F32.epsilon(),
            false => f64::EPSILON,
        };
        let mut secant = Secant {
            analytic: 0.0,
            gap: f64::MAX,
            bend: f64::MAX / 4.0,
            rounding: epsilon * center.abs() / step,
            reach: 1.0,
        };
        let ends = sample(step)?.zip(sample(-step)?);
        let Some((above, below)) = ends.filter(|it| (it.0.value - it.1.value).is_finite()) else {
            return Ok(secant);
        };
        if self.method.aligned {
            let taken = above.taken.iter().zip(&below.taken);
            let taken: Vec<f64> = taken.map(|(a, b)| (a - b) / (2.0 * step)).collect();
            secant.analytic = taken.iter().sum();
            let taken = taken.into_iter().collect::<Sum>().norm();
            if group.shares > 0.0 {
                secant.reach = (taken / group.shares).clamp(f64::EPSILON, 1.0);
            }
            // A narrow format may round the whole move away.
            if above.value == below.value && group.shares > 0.0 {
                return Ok(secant);
            }
        } else {
            let terms = group.parts.iter().zip(&line[0].lengths);
            secant.analytic = terms.map(|(it, by)| by.1 * it.slope(&line[0].mix)).sum();
        }
        secant.gap = (above.value - below.value) / (2.0 * step) - secant.analytic;
        secant.bend = ((above.value - center) + (below.value - center)) / (2.0 * step);
        Ok(secant)
    }
}

/// The `C` of a random direction whose elements have a variance of 1.
fn mix(rng: &mut Rng) -> Vec<f64> {
    let edge = 3f64.sqrt();
    (0..SIDE * SIDE).map(|_| rng.uniform(-edge, edge)).collect()
}

/// A random move of every parameter, by this `share` of its magnitude.
pub(super) fn jitter(at: &Gradient, runs: &Runs<'_>, share: f64, rng: &mut Rng) -> Move {
    let mix = mix(rng);
    let parameters = at.parts.iter().filter(|it| runs.is_parameter(it.target));
    let length = |it: &Summary| (it.target, 1.5 * rng.signed() * share * it.magnitude);
    Move {
        mix,
        lengths: parameters.map(length).collect(),
    }
}
