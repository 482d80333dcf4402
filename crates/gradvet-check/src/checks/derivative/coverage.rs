//! What the projections that agreed say about a block of the Jacobian.
//!
//! An error that all entries share shows in a projection in full. An error `E` of any other pattern
//! shows as about `‖E‖·z`, with `z` standard normal, so one projection may hide it by chance. That
//! `k` independent ones all have `|z| < 1/m` has a chance of about `(0.8/m)^k`.

use crate::checks::judgement::{Bound, Resolution};
use crate::numerics::Sum;
use crate::oracle::{Residual, Scaling};

/// The most directions of one kind that are drawn.
pub(super) const MOST_DRAWS: usize = 8;
/// The chance that an error just at the stated resolution hides in all of them.
const RISK: f64 = 1e-4;
/// A shared error of this many tolerances cannot hide, whichever way the noise falls.
const TOLERANCES: f64 = 2.25;

/// The `m` at which `draws` projections leave [`RISK`].
fn margin(draws: usize) -> f64 {
    0.8 * RISK.powf(-1.0 / draws as f64)
}

/// How the differences of a projection were taken.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Method {
    pub scaling: Scaling,
    pub careful: bool,
}

/// Random projections by one method. Each term is divided by the shortest element of its direction,
/// because an error may lie wholly in that column.
#[derive(Default)]
struct Pool {
    draws: usize,
    /// The gaps with their error bars, the tolerances, and the norms of the block.
    observed: Sum,
    tolerances: Sum,
    norms: Sum,
}

impl Pool {
    /// What no error can exceed, given the gaps seen.
    fn observed(&self) -> f64 {
        margin(self.draws) * self.observed.norm()
    }

    /// What an error must exceed to be caught, once all draws are made.
    fn allowed(&self) -> f64 {
        margin(MOST_DRAWS) * self.tolerances.norm()
    }

    fn bound(&self) -> Option<Bound> {
        let relative = self.observed().max(self.allowed()) / self.norms.norm();
        relative.is_finite().then(|| Bound {
            relative,
            absolute: self.observed() / (self.draws as f64).sqrt(),
        })
    }

    /// The tolerance of one draw, relative to the block.
    fn coarseness(&self) -> f64 {
        Some(self.tolerances.norm() / self.norms.norm())
            .filter(|it| !it.is_nan())
            .unwrap_or(f64::INFINITY)
    }
}

#[derive(Default)]
pub(super) struct Coverage {
    shared: Option<f64>,
    pools: Vec<(Method, Pool)>,
}

impl Coverage {
    /// Counts a projection to which the block contributes `contribution`.
    pub fn add_shared(&mut self, residual: &Residual, contribution: f64) {
        let shared = TOLERANCES * residual.tolerance() / contribution.abs();
        if shared.is_finite() {
            self.shared = Some(self.shared.map_or(shared, |old| old.min(shared)));
        }
    }

    /// Counts a random projection, whose direction's shortest element in the block is `shortest`.
    pub fn add_random(&mut self, method: Method, residual: &Residual, norm: f64, shortest: f64) {
        let at = self
            .pools
            .iter()
            .position(|(it, _)| *it == method)
            .unwrap_or_else(|| {
                self.pools.push((method, Pool::default()));
                self.pools.len() - 1
            });
        let pool = &mut self.pools[at].1;
        pool.draws += 1;
        pool.observed
            .add((residual.gap() + residual.error) / shortest);
        pool.tolerances.add(residual.tolerance() / shortest);
        pool.norms.add(norm);
    }

    fn best(&self) -> Option<&(Method, Pool)> {
        self.pools
            .iter()
            .min_by(|a, b| a.1.coarseness().total_cmp(&b.1.coarseness()))
    }

    /// The method that resolves the block best.
    pub fn best_method(&self) -> Option<Method> {
        self.best().map(|(method, _)| *method)
    }

    /// Whether further draws by the best method can still bring the bound down to any use.
    pub fn gains_by_draws(&self, goal: f64) -> bool {
        self.best()
            .is_none_or(|(_, pool)| pool.observed() > pool.allowed().max(goal * pool.norms.norm()))
    }

    /// The bound that all draws by the best method would give.
    pub fn attainable(&self) -> f64 {
        self.best().map_or(f64::INFINITY, |(_, pool)| {
            margin(MOST_DRAWS) * pool.coarseness()
        })
    }

    pub fn resolution(&self) -> Option<Resolution> {
        let bounds = self.pools.iter().filter_map(|(_, pool)| pool.bound());
        let any = bounds.min_by(|a, b| a.relative.total_cmp(&b.relative));
        let shared = self
            .shared
            .into_iter()
            .chain(any.map(|it| it.relative))
            .reduce(f64::min)?;
        Some(Resolution { shared, any })
    }

    /// Whether an error of any pattern and this relative size would have been caught.
    pub fn bounds(&self, relative: f64) -> bool {
        self.resolution()
            .and_then(|it| it.any)
            .is_some_and(|it| it.relative <= relative)
    }

    /// Whether a shared error of this relative size would have been caught.
    pub fn bounds_shared(&self, relative: f64) -> bool {
        self.resolution().is_some_and(|it| it.shared <= relative)
    }
}
