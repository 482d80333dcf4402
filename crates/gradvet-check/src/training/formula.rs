//! Holds parameters' gradients to differences, and enters what that shows in the ledger.

use super::audit::Audit;
use super::differences::{Differences, Miss, Test};
use super::faults::error_norm;
use super::gradient::Summary;
use super::ledger::Status;
use super::runs::Outcome;
use super::step::Traits;
use crate::model::DType;
use crate::oracle::tolerance::{COARSEST_RESOLUTION, relative};

/// A fault must show on this many lines. While one is being searched for, a single line will do.
pub(super) const MISSES: usize = 2;
/// A gradient of this many roundings of a typical one is zero by symmetry.
const NOISE: f64 = 1024.0;

pub(super) struct Formula<'f, 'r> {
    pub audit: &'f mut Audit<'r>,
    pub traits: &'f Traits,
    pub differences: Differences<'r>,
}

impl Formula<'_, '_> {
    /// Whether a gradient is what rounding leaves of one that is zero by symmetry.
    pub fn is_noise(&self, target: usize) -> bool {
        let (part, gradient) = (self.part(target), &self.differences.gradient);
        let size = part.norm() * part.magnitude;
        0.0 < size && size <= NOISE * f64::EPSILON * gradient.typical_sensitivity()
    }

    pub fn part(&self, target: usize) -> &Summary {
        let gradient = &self.differences.gradient;
        &gradient.parts[gradient
            .position(target)
            .expect("a target of this gradient")]
    }

    /// The parameters and taps that differences can judge, in order.
    pub fn targets(&self) -> Vec<usize> {
        let (parts, pinned) = (
            &self.differences.gradient.parts,
            &self.differences.run.pinned,
        );
        let is_open = |it: &&Summary| {
            let is_narrow = self.traits.narrow_calls.contains(&it.call);
            it.norm().is_finite() && !is_narrow && !pinned.contains(&it.target)
        };
        parts.iter().filter(is_open).map(|it| it.target).collect()
    }

    pub fn is_rough(&self, targets: &[usize], test: &Test) -> bool {
        let Test::Bounded(bounds) = test else {
            return false;
        };
        let pairs = targets.iter().zip(bounds);
        let resolutions = pairs.map(|(&it, bound)| bound / self.part(it).norm());
        let finest = resolutions.reduce(f64::min).unwrap_or(0.0);
        finest > 16.0 * self.differences.goal()
            && self.differences.gradient.typical_sensitivity() > 0.0
    }

    /// Enters what a `test` of `targets` showed, unless it is a fault. Those that contributed too
    /// little are tested again without the others.
    pub fn settle(
        &mut self,
        mut targets: Vec<usize>,
        mut test: Test,
    ) -> Outcome<Option<Vec<Miss>>> {
        const MOST_ROUNDS: usize = 3;
        let (goal, is_aligned) = (self.differences.goal(), self.differences.is_aligned());
        let typical = self.differences.gradient.typical_sensitivity();
        let epsilon = [f64::EPSILON, DType::F32.epsilon()][usize::from(is_aligned)];
        let mut finest = vec![f64::INFINITY; targets.len()];
        for round in 1.. {
            let bounds = match test {
                Test::Wrong(misses) => return Ok(Some(misses)),
                Test::Bounded(bounds) => bounds,
            };
            let (count, mut rest) = (targets.len(), (Vec::new(), Vec::new()));
            for ((target, bound), before) in targets.into_iter().zip(bounds).zip(finest) {
                let part = self.part(target);
                let (resolution, size) = (
                    before.min(bound / part.norm()),
                    part.norm() * part.magnitude,
                );
                let is_bounded =
                    bound * part.magnitude <= COARSEST_RESOLUTION * typical || typical == 0.0;
                let is_last = round == MOST_ROUNDS || !self.audit.runs.is_parameter(target);
                let status = match () {
                    _ if resolution <= (4.0 * goal).min(COARSEST_RESOLUTION) => {
                        Status::Resolved(resolution)
                    }
                    _ if part.sketch.is_empty() && is_bounded => Status::Unused,
                    // It is rounding noise, or else so small that the loss cannot show it.
                    _ if size <= NOISE * epsilon * typical && is_bounded => Status::Zero,
                    _ if !is_last && (round == 1 || count > 1) => {
                        rest.0.push(target);
                        rest.1.push(resolution);
                        continue;
                    }
                    _ if resolution <= COARSEST_RESOLUTION => Status::Resolved(resolution),
                    _ if size <= epsilon.sqrt() * typical && is_bounded => Status::Zero,
                    _ => Status::Unresolved,
                };
                self.audit.ledger.enter(target, status);
            }
            (targets, finest) = rest;
            if targets.is_empty() {
                break;
            }
            test = self.differences.test(&targets, MISSES)?;
        }
        Ok(None)
    }

    /// The relative error that rounded constants may give a right formula.
    pub fn tolerance(&self) -> f64 {
        relative(self.traits.constants.unwrap_or(DType::F32)).max(self.audit.runs.rtol)
    }

    /// Tests one target alone, and gives the norm of its error if it is wrong.
    pub fn measure(&mut self, target: usize) -> Outcome<Option<(f64, Vec<Miss>)>> {
        let norm = self.part(target).norm();
        let Test::Wrong(misses) = self.differences.test(&[target], MISSES)? else {
            return Ok(None);
        };
        Ok(self
            .beyond_constants(&misses, norm)
            .map(|error| (error, misses)))
    }

    /// The norm of the error that `misses` show, unless rounded constants explain it. Every later
    /// test then allows for those.
    pub fn beyond_constants(&mut self, misses: &[Miss], norm: f64) -> Option<f64> {
        let error = error_norm(misses, norm);
        if error > self.tolerance() * norm {
            return Some(error);
        }
        let more = 2.0 * self.differences.tolerance();
        self.differences.allow(more.max(4.0 * error / norm));
        None
    }
}
