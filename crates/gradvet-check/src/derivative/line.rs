//! One projection of the function along one line, as a scalar function of the step.

use super::site::{Projection, Site, support};
use crate::Array;
use crate::precision::{FORMATS, Sum, largest, median};

pub(super) struct Line<'s, 'a> {
    pub site: &'s Site<'a>,
    pub projection: &'s Projection,
    pub origin: Vec<Array>,
    /// The step that moves some element by its own size: steps are rounded relative to this.
    pub unit: f64,
    /// The step that moves a typical element by its own size, or by 1 if that is more.
    pub reach: f64,
    /// The longest step that keeps every input within its bounds.
    pub limit: f64,
    /// The size of the weighted outputs at the origin.
    pub height: f64,
    /// The projection of the identity function, in size: what a slope of 1 would give.
    pub length: f64,
    /// The epsilon of the coarsest format that holds all of those outputs exactly.
    pub grid: f64,
    /// The noise of outputs so small that they are subnormal.
    pub underflow: f64,
    moving: Vec<(usize, usize)>,
}

impl<'s, 'a> Line<'s, 'a> {
    pub fn new(site: &'s Site<'a>, projection: &'s Projection) -> Self {
        let inputs: Vec<_> = site
            .inputs()
            .map(|input| (input.array.values(), input.structure.bounds()))
            .collect();
        let moving = support(&projection.direction);
        let (mut unit, mut limit, mut reaches) = (1f64, f64::INFINITY, Vec::new());
        for &(part, at) in &moving {
            let (values, (low, high)) = &inputs[part];
            let (x, u) = (values[at], projection.direction[part][at].abs());
            unit = unit.max(x.abs() / u);
            limit = limit.min((x - low).min(high - x) / u);
            reaches.push(x.abs().max(1.0) / u);
        }
        let (mut height, mut underflow, mut holding) =
            (Sum::default(), Sum::default(), FORMATS.to_vec());
        for (weights, output) in projection.weights.iter().zip(site.center()) {
            let smallest = output.dtype().min_positive() * output.dtype().epsilon();
            for (&weight, &y) in weights
                .iter()
                .zip(output.values().iter())
                .filter(|(w, _)| **w != 0.0)
            {
                height.add(weight * y);
                underflow.add(weight.abs().max(1.0) * smallest);
                holding.retain(|format| format.round(y) == y);
            }
        }
        Self {
            site,
            projection,
            origin: site.point(),
            unit,
            reach: median(reaches).max(unit),
            limit,
            height: height.norm(),
            length: largest(projection.direction.iter().flatten())
                * largest(projection.weights.iter().flatten()),
            grid: holding.last().map_or(0.0, |format| format.epsilon()),
            underflow: underflow.norm(),
            moving,
        }
    }

    /// How many real numbers move.
    pub fn moving_count(&self) -> usize {
        self.moving.len()
    }

    pub fn point(&self, step: f64) -> Vec<Array> {
        self.site
            .moved(&self.origin, &self.projection.direction, step)
    }

    /// The change of the projection from the site to `point`, subtracted element by element.
    pub fn rise(&self, point: &[Array]) -> Option<f64> {
        let outputs = self.site.values(point)?;
        let mut rise = 0.0;
        for ((weights, output), center) in self
            .projection
            .weights
            .iter()
            .zip(&outputs)
            .zip(self.site.center())
        {
            let (output, center) = (output.values(), center.values());
            let terms = weights
                .iter()
                .zip(output.iter().zip(center.iter()))
                .filter(|(w, _)| **w != 0.0);
            rise += terms
                .map(|(weight, (y, y0))| weight * (y - y0))
                .sum::<f64>();
        }
        rise.is_finite().then_some(rise)
    }

    /// The step that was really taken after rounding, and the rise there.
    pub fn sample(&self, step: f64) -> Option<(f64, f64)> {
        let point = self.point(step);
        let wrt = &self.site.judged.wrt;
        let ends: Vec<_> = wrt
            .iter()
            .map(|&at| (self.origin[at].values(), point[at].values()))
            .collect();
        let taken = |&(part, at): &(usize, usize)| {
            (ends[part].1[at] - ends[part].0[at]) / self.projection.direction[part][at]
        };
        let taken = self.moving.iter().map(taken).sum::<f64>() / self.moving.len() as f64;
        Some((taken, self.rise(&point)?)).filter(|_| taken.is_finite())
    }
}
