//! One projection of the function along one line, as a scalar function of the step.

use super::ordinary::is_round;
use super::point::{Parts, Point, Projection, dot, norm, support};
use super::tolerance;
use crate::model::{Array, DType, Input, Rng};
use crate::numerics::window::Window;
use crate::numerics::{largest, median};

/// Samples on each side of a window.
const SIDE: usize = 8;

pub(super) struct Line<'p, 'a> {
    pub point: &'p Point<'a>,
    pub direction: &'p Parts,
    weights: &'p Parts,
    origin: Vec<Array>,
    /// The step that moves the largest element by its own size: steps are rounded relative to this.
    pub unit: f64,
    /// The step that moves a typical element by its own size, or by 1 if that is more.
    pub reach: f64,
    /// The longest step that keeps every input within its bounds.
    pub limit: f64,
    /// The size of the weighted outputs at the origin.
    pub height: f64,
    /// The largest element of the direction, and how many are not zero.
    pub longest: f64,
    pub moving: usize,
}

impl<'p, 'a> Line<'p, 'a> {
    pub fn new(point: &'p Point<'a>, direction: &'p Parts, weights: &'p Parts) -> Self {
        /// A median needs no more elements than this.
        const ENOUGH: usize = 1024;
        let of_input = |it: &'p Input| (it.array.values(), it.structure.bounds());
        let inputs: Vec<_> = point.valued.moving().map(of_input).collect();
        let (mut unit, mut limit, mut moving, mut reaches) = (0f64, f64::INFINITY, 0, Vec::new());
        for (part, at) in support(direction) {
            let (values, (low, high)) = &inputs[part];
            let (x, u) = (values[at], direction[part][at].abs());
            let size = x.abs().max(point.value_format.min_positive());
            unit = unit.max(if x == 0.0 { 1.0 } else { size / u });
            limit = limit.min((x - low).min(high - x) / u);
            moving += 1;
            reaches.extend((moving <= ENOUGH).then(|| x.abs().max(1.0) / u));
        }
        let center: Vec<Array> = point.valued.results().cloned().collect();
        Self {
            point,
            direction,
            weights,
            origin: point.origin(),
            unit,
            reach: median(reaches).max(unit),
            limit,
            height: dot(weights, &center).norm(),
            longest: largest(direction.iter().flatten()),
            moving,
        }
    }

    pub fn of(point: &'p Point<'a>, projection: Projection<'p>) -> Self {
        Self::new(point, projection.direction, projection.weights)
    }

    /// The narrowest window whose samples are distinct.
    pub fn narrowest(&self) -> f64 {
        2.0 * SIDE as f64 * self.point.value_format.epsilon() * self.unit
    }

    /// The projection of the identity function, in size: what a slope of 1 would give.
    pub fn identity(&self) -> f64 {
        self.longest * largest(self.weights.iter().flatten())
    }

    /// The size of the weighted outputs, or of weighted ones if that is more. A small result may
    /// have been through a sum such as `1 + x`.
    pub fn least_terms(&self) -> f64 {
        self.height.max(largest(self.weights.iter().flatten()))
    }

    /// The slope that an element which should be zero can get from rounded constants, as those of an
    /// FFT are. It is a few roundings of the elements that move with it, and may be quite smooth.
    /// Elements that are larger than that get none.
    pub fn residue(&self) -> f64 {
        /// An element that is constant but for rounding may stay the same at a few steps.
        const STEPS: [f64; 6] = [0.31, -0.43, 0.59, -0.67, 0.83, -0.97];
        let (point, center, mut terms) = (self.point, self.point.center(), 0f64);
        let format = [DType::F32, DType::F64][usize::from(point.value_format == DType::F64)];
        let longest = (format.epsilon().cbrt() * self.unit).min(self.limit);
        for step in STEPS.map(|it| it * longest) {
            let outputs = point.values(&self.at(step)).unwrap_or_default();
            for ((there, here), weights) in outputs.iter().zip(&center).zip(self.weights) {
                let there = there.values();
                let moving = there.iter().zip(&**here).filter(|(a, b)| a != b);
                let sizes = moving.map(|(a, b)| largest([b, &((a - b) / step * self.reach)]));
                terms = terms.max(sizes.fold(0.0, f64::max) * largest(weights));
            }
        }
        let residue = tolerance::cancellation(format) * terms;
        f64::from(self.height <= residue) * residue / self.reach
    }

    /// The spacing of the weighted outputs at 1. Numbers that are not round, and yet fit a narrower
    /// format, have been through it.
    pub fn epsilon(&self) -> f64 {
        let (center, own) = (self.point.center(), self.point.value_format);
        let values = || support(self.weights).map(|(part, at)| center[part][at]);
        let holds = |it: &DType| values().all(|y| it.round(y) == y) && !values().all(is_round);
        own.narrower()
            .filter(holds)
            .fold(own, DType::coarser)
            .epsilon()
    }

    /// The step that moves an element as far as a sum of all inputs can be large.
    pub fn largest_sum(&self) -> f64 {
        let sum = |it: &Array| it.values().iter().map(|x| largest([x])).sum::<f64>();
        let floating = self
            .origin
            .iter()
            .filter(|it| it.dtype().is_differentiable());
        floating.map(sum).sum::<f64>() / self.longest
    }

    pub fn at(&self, step: f64) -> Vec<Array> {
        self.point.moved(&self.origin, self.direction, step)
    }

    /// The change of the projection from the origin to `point`, subtracted element by element.
    pub fn rise(&self, point: &[Array]) -> Option<f64> {
        let (outputs, center) = (self.point.values(point)?, self.point.center());
        let outputs: Vec<_> = outputs.iter().map(Array::values).collect();
        let change = |part: usize, at: usize| outputs[part][at] - center[part][at];
        let terms = support(self.weights).map(|(it, at)| self.weights[it][at] * change(it, at));
        Some(terms.sum()).filter(|it: &f64| it.is_finite())
    }

    /// The largest of the rises at these steps, in size.
    pub fn largest_rise<const N: usize>(&self, steps: [f64; N]) -> f64 {
        largest(steps.map(|it| self.rise(&self.at(it))).iter().flatten())
    }

    /// The step that was really taken after rounding, and the rise there.
    pub fn sample(&self, step: f64) -> Option<(f64, f64)> {
        let point = self.at(step);
        let ends = |&at: &usize| (self.origin[at].values(), point[at].values());
        let ends: Vec<_> = self.point.valued.wrt.iter().map(ends).collect();
        let taken = |(part, at): (usize, usize)| {
            (ends[part].1[at] - ends[part].0[at]) / self.direction[part][at]
        };
        let taken = support(self.direction).map(taken).sum::<f64>() / self.moving as f64;
        Some((taken, self.rise(&point)?)).filter(|_| taken.is_finite())
    }

    /// The central difference at `±step`.
    pub fn secant(&self, step: f64) -> Option<f64> {
        let ((above, up), (below, down)) = (self.sample(step)?, self.sample(-step)?);
        Some((up - down) / (above - below)).filter(|it| it.is_finite())
    }

    /// A central difference with no error bar, at the usual step for the point's own magnitude.
    pub fn plain_slope(&self) -> Option<f64> {
        self.secant((self.point.value_format.epsilon().cbrt() * self.unit).min(self.limit) / 2.0)
    }

    /// The steeper of the secants out to an eighth of the reach: the scale of the function's slopes.
    pub fn far_slope(&self) -> Option<f64> {
        let step = (self.reach / 8.0).min(self.limit / 2.0);
        let secant = |step: f64| Some((self.rise(&self.at(step))? / step).abs());
        [step, -step].into_iter().flat_map(secant).reduce(f64::max)
    }

    /// The fit of fresh samples across `[-width, width]`. The values are known to have `jump`s of
    /// this size, and believed to have this `noise`.
    pub fn window(&self, width: f64, jump: f64, noise: f64, rng: &mut Rng) -> Option<Window> {
        // The steps are spread evenly, but lie on no lattice.
        let sample = |number: usize| {
            let position = ((number / 2) as f64 + rng.uniform(0.4, 1.0)) / SIDE as f64;
            let (taken, rise) = self.sample(width * [position, -position][number % 2])?;
            Some((taken / width, rise))
        };
        let samples: Vec<_> =
            (width < self.limit).then(|| (0..2 * SIDE).map(sample).collect::<Option<_>>())??;
        // At least one rounding of the outputs and one of the inputs, each uniform within an ulp.
        let format = self.point.value_format;
        let rise = largest(samples.iter().map(|(_, rise)| rise));
        let of_inputs = rise / width * self.unit / (self.moving as f64).sqrt();
        let underflow = tolerance::underflow(format) * norm(self.weights).max(1.0);
        let rounding = 0.25 * format.epsilon() * (self.height + rise + of_inputs) + underflow;
        Window::fit(width, &samples, rounding + 0.5 * jump, noise)
    }
}
