//! What the projections that agreed say about a block of the Jacobian.
//!
//! An error that all entries share shows in a projection in full. An error `E` of any other pattern
//! shows as about `‖E‖·z`, with `z` standard normal, so one projection may hide it by chance. That
//! `k` independent ones all have `|z| < 1/m` has a chance of about `(0.8/m)^k`.

use crate::checks::judgement::{Bound, Resolution};
use crate::numerics::Sum;
use crate::oracle::tolerance::{COARSEST_RESOLUTION, margin};
use crate::oracle::{Residual, Scaling, Unresolved};
use std::collections::BTreeMap;

/// The most directions of one kind that are drawn.
pub(super) const MOST_DRAWS: usize = 8;
/// A shared error of this many tolerances cannot hide, whichever way the noise falls.
pub(super) const TOLERANCES: f64 = 2.25;

/// How the differences of a projection were taken.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Method {
    Tableau(Scaling),
    Careful(Scaling),
}

impl Method {
    pub fn scaling(self) -> Scaling {
        let (Self::Tableau(scaling) | Self::Careful(scaling)) = self;
        scaling
    }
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

    /// The relative bound that all draws would give.
    fn attainable(&self) -> f64 {
        // The minimum turns the NaN of 0 / 0 into no bound.
        (self.allowed() / self.norms.norm()).min(f64::INFINITY)
    }
}

#[derive(Default)]
pub(super) struct Coverage {
    shared: Option<f64>,
    /// The largest relative gap that the differences did not explain.
    excused: f64,
    pools: BTreeMap<Method, Pool>,
    /// Why the block is unresolved, if it stays so.
    obstacle: Unresolved,
}

impl Coverage {
    /// Counts a projection to which the block contributes `contribution`.
    pub fn add_shared(&mut self, residual: &Residual, contribution: f64) {
        let shared = TOLERANCES * residual.tolerance() / contribution.abs();
        self.shared = Some(self.shared.unwrap_or(f64::INFINITY).min(shared));
        self.excused = self.excused.max(residual.unexplained() / residual.size());
    }

    /// Counts a projection of this block alone.
    pub fn add_whole(&mut self, tested: Result<Residual, Unresolved>) {
        if let Ok(it) = &tested {
            self.add_shared(it, it.expected);
        }
        let kink = |it: Residual| it.at_kink.then_some(Unresolved::Kink);
        // A kink that was measured well is no jump, whatever a coarser test made of it.
        if self.obstacle != Unresolved::Kink {
            let reason = tested.map_or_else(Some, kink);
            self.obstacle = reason
                .filter(|it| *it != Unresolved::Noisy)
                .unwrap_or(self.obstacle);
        }
    }

    /// Counts a random projection, whose direction's shortest element in the block is `shortest`.
    /// One that was not resolved may hide anything.
    pub fn add_random(&mut self, method: Method, it: Option<Residual>, norm: f64, shortest: f64) {
        let pool = self.pools.entry(method).or_default();
        let scaled = |of: fn(Residual) -> f64| it.map_or(f64::MAX, of) / shortest;
        pool.draws += 1;
        pool.observed.add(scaled(|it| it.gap() + it.error));
        pool.tolerances.add(scaled(|it| it.tolerance()));
        pool.norms.add(norm);
    }

    fn best(&self) -> Option<(&Method, &Pool)> {
        let pools = self.pools.iter();
        pools.min_by(|a, b| a.1.attainable().total_cmp(&b.1.attainable()))
    }

    pub fn best_method(&self) -> Method {
        let first = Method::Tableau(Scaling::Typical);
        self.best().map_or(first, |it| *it.0)
    }

    /// Whether further draws by the best method can still bring the bound nearer to `goal`.
    pub fn gains(&self, goal: f64) -> bool {
        let gains = |it: &Pool| it.observed() > it.allowed().max(goal * it.norms.norm());
        // The few bits of one direction cancel two equal errors far more often than chance would.
        self.best().is_none_or(|it| it.1.draws < 2 || gains(it.1))
    }

    pub fn attainable(&self) -> f64 {
        self.best().map_or(f64::INFINITY, |it| it.1.attainable())
    }

    fn bound(&self) -> Option<Bound> {
        let bounds = self.pools.values().filter_map(Pool::bound);
        bounds.min_by(|a, b| a.relative.total_cmp(&b.relative))
    }

    /// The relative size at which an error of any pattern would have been caught.
    pub fn any(&self) -> f64 {
        self.bound().map_or(f64::INFINITY, |it| it.relative)
    }

    /// The same for an error that the entries share.
    pub fn shared(&self) -> f64 {
        let least = self.shared.unwrap_or(f64::INFINITY);
        least.max(TOLERANCES * self.excused).min(self.any())
    }

    /// A kink is no obstacle to a pass, so it counts only where one `is_likely`, and not beside a
    /// gross gap of another kind.
    pub fn obstacle(&self, is_likely: bool) -> Unresolved {
        match self.obstacle {
            Unresolved::Kink if !is_likely || self.excused > COARSEST_RESOLUTION => {
                Unresolved::Noisy
            }
            other => other,
        }
    }

    pub fn resolution(&self) -> Resolution {
        let (shared, any) = (self.shared(), self.bound());
        Resolution { shared, any }
    }
}
