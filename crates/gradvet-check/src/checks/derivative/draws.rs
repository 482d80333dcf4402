//! The random directions at one point, with their differences. Both modes share them.

use crate::model::{Rng, element_count};
use crate::oracle::{Differences, Parts, Point, Scaling, random_direction, tie_keeping_direction};
use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

/// Differences are kept for the other mode only up to this many input elements, over all draws.
const MOST_KEPT: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    Random(Scaling),
    /// Keeps zeros and ties. Every second one keeps round numbers too.
    TieKeeping,
}

pub(super) struct Draws<'a> {
    pub point: Point<'a>,
    /// The relative error that the differences aim at.
    pub goal: f64,
    salt: u64,
    kept: RefCell<HashMap<String, Rc<Differences>>>,
    first_step: OnceCell<Option<Differences>>,
}

impl<'a> Draws<'a> {
    /// Where no resolution is to be `stated`, fine bars would only cost calls.
    pub fn new(mut point: Point<'a>, stated: bool, salt: u64) -> Self {
        let finest = point.relative_tolerance();
        let goal = if stated {
            finest
        } else {
            point.measure_terms(&mut Rng::new(salt, "terms"));
            (8.0 * finest).clamp(1e-7, 0.08)
        };
        Self {
            point,
            goal,
            salt,
            kept: RefCell::default(),
            first_step: OnceCell::new(),
        }
    }

    /// Every differentiated input that has elements, by its part.
    pub fn inputs(&self) -> Vec<usize> {
        let parts = self.point.judged.moving().enumerate();
        parts
            .filter(|(_, input)| !input.array.is_empty())
            .map(|(part, _)| part)
            .collect()
    }

    /// Direction `number` of this kind in these inputs, which are in order. It is the same whatever
    /// else was drawn.
    pub fn get(&self, inputs: &[usize], kind: Kind, number: usize) -> Rc<Differences> {
        let label = label(inputs, kind, number);
        if let Some(kept) = self.kept.borrow().get(&label) {
            return Rc::clone(kept);
        }
        let direction = self.direction(inputs, kind, number);
        let differences = Rc::new(Differences::along(&self.point, direction, self.goal));
        let mut kept = self.kept.borrow_mut();
        if (kept.len() + 1) * element_count(&self.point.judged.inputs) <= MOST_KEPT {
            kept.insert(label, Rc::clone(&differences));
        }
        differences
    }

    /// The differences [at the first step](Differences::at_first_step) of the first direction, until
    /// that has its tableau. One point is asked for them in only one kind and one set of inputs.
    pub fn first_step(&self, inputs: &[usize], kind: Kind) -> Option<&Differences> {
        let take =
            || Differences::at_first_step(&self.point, self.direction(inputs, kind, 0), self.goal);
        let has_tableau = self.kept.borrow().contains_key(&label(inputs, kind, 0));
        (!has_tableau).then(|| self.first_step.get_or_init(take).as_ref())?
    }

    fn direction(&self, inputs: &[usize], kind: Kind, number: usize) -> Parts {
        let (point, rng) = (
            &self.point,
            &mut Rng::new(self.salt, &label(inputs, kind, number)),
        );
        let chosen = |part| inputs.binary_search(&part).is_ok();
        match kind {
            Kind::Random(scaling) => random_direction(point, scaling, chosen, rng),
            Kind::TieKeeping => tie_keeping_direction(point, chosen, number % 2 == 1, rng),
        }
    }
}

fn label(inputs: &[usize], kind: Kind, number: usize) -> String {
    format!("{inputs:?} {kind:?} {number}")
}
