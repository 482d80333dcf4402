//! [`Draw`]: the options and values from which a generator builds one call.

mod cover;
mod elementwise;
mod extremes;
mod matrices;
mod values;

pub(crate) use cover::cover;
pub(crate) use extremes::{Reach, extremes};

use crate::{Arg, Domain};
use gradvet_check::{DType, Rng};
use std::{panic::Location, sync::Arc};

pub(crate) type Generator = Arc<dyn Fn(&mut Draw) -> Vec<Arg> + Send + Sync>;

/// What all the runs of one generator share.
pub(crate) struct Setting<'a> {
    pub dtype: DType,
    pub domain: &'a Domain,
    pub seed: u64,
    pub label: String,
}

/// One choice that a run made. An option is known by the line that offers it.
struct Pick {
    site: (u32, u32),
    visit: usize,
    taken: usize,
    count: usize,
}

/// The source of a generator's options and tensors.
///
/// Options come from [`pick`](Self::pick), and the samples cover every pair of them at any seed.
/// Which options a generator offers may depend on earlier picks, but not on random values.
pub struct Draw {
    dtype: DType,
    domain: Domain,
    script: Vec<usize>,
    picks: Vec<Pick>,
    valid: bool,
    /// `None` while only the options are explored, when tensors hold no useful values.
    rng: Option<Rng>,
}

impl Draw {
    fn new(setting: &Setting, script: Vec<usize>, rng: Option<Rng>) -> Self {
        Self {
            dtype: setting.dtype,
            domain: setting.domain.clone(),
            script,
            picks: Vec::new(),
            valid: true,
            rng,
        }
    }

    /// The dtype that the samples are drawn for.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// One of `options`, to be tried with each option of every other pick.
    ///
    /// # Panics
    /// If there are no options.
    #[track_caller]
    pub fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.pick_index(options.len())].clone()
    }

    /// A [`pick`](Self::pick) of one of these shapes.
    #[track_caller]
    pub fn shape(&mut self, shapes: &[&[usize]]) -> Vec<usize> {
        self.pick(shapes).to_vec()
    }

    /// A [`pick`](Self::pick) of false or true.
    #[track_caller]
    pub fn flag(&mut self) -> bool {
        self.pick_index(2) == 1
    }

    /// One of `options` at random, for a choice that need not be covered.
    ///
    /// # Panics
    /// If there are no options.
    pub fn any<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.below(options.len())].clone()
    }

    /// Drops this combination of options unless it `holds`.
    pub fn require(&mut self, holds: bool) {
        self.valid &= holds;
    }

    #[track_caller]
    fn pick_index(&mut self, count: usize) -> usize {
        assert!(count > 0, "a pick needs at least one option");
        let caller = Location::caller();
        let site = (caller.line(), caller.column());
        let taken = self.script.get(self.picks.len()).map_or(0, |at| at % count);
        let visit = self.picks.iter().filter(|pick| pick.site == site).count();
        self.picks.push(Pick {
            site,
            visit,
            taken,
            count,
        });
        taken
    }

    pub(crate) fn below(&mut self, count: usize) -> usize {
        self.rng.as_mut().map_or(0, |rng| rng.below(count))
    }

    pub(crate) fn shuffle<T>(&mut self, items: &mut [T]) {
        if let Some(rng) = &mut self.rng {
            rng.shuffle(items);
        }
    }

    pub(crate) fn uniform(&mut self, low: f64, high: f64) -> f64 {
        self.rng.as_mut().map_or(high, |rng| rng.uniform(low, high))
    }
}
