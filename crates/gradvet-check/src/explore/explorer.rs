//! Makes the explored points from the given one, and calls the function on them.

use super::masks;
use super::moves::Move;
use super::sizes::{self, Axis, resized};
use super::values;
use crate::eval::{Call, Request, Session, View};
use crate::model::{DType, Input, Rng, arrays, element_count};
use crate::oracle::Scaling;

/// Inputs with more elements than this are cut down before exploring, if the function allows.
const SMALL: usize = 200;
/// The most elements that are explored, over all points, where it does not.
const MOST_EXPLORED: usize = 4_000_000;
/// Passing an input to a library costs about as much as this many of its elements.
const ELEMENTS_AN_INPUT: usize = 4_000;

/// An explored point that the function takes.
pub(crate) struct Explored<'a> {
    pub call: Call<'a>,
    pub scaling: Scaling,
    /// An input and what it has there, if its user may know that it never has that.
    pub circumstance: Option<(String, String)>,
}

impl<'a> Explored<'a> {
    pub(super) fn at(call: Call<'a>) -> Self {
        Self {
            call,
            scaling: Scaling::Typical,
            circumstance: None,
        }
    }
}

/// Explores around one given call.
pub(crate) struct Explorer<'a> {
    session: &'a Session<'a>,
    /// Outputs that are not finite are allowed only if the given input has some, as masks give.
    non_finite_share: f64,
}

impl<'a> Explorer<'a> {
    pub fn new(given: &Call<'a>) -> Self {
        Self {
            session: given.view.session,
            non_finite_share: given.non_finite_share(),
        }
    }

    /// The call at `point`, unless that is outside the function's domain.
    pub fn visit(&self, point: Vec<Input>) -> Option<Call<'a>> {
        self.call(point)
            .filter(|call| call.non_finite_share() <= self.non_finite_share)
    }

    /// The call at `point`, finite or not, unless it is refused.
    pub fn call(&self, point: Vec<Input>) -> Option<Call<'a>> {
        if self
            .session
            .admit
            .is_some_and(|admit| !admit(&arrays(&point)))
        {
            return None;
        }
        let call = Request {
            view: View::new(self.session, Vec::new()),
            inputs: point,
        }
        .call()
        .ok()?;
        (call.outputs.len() == self.session.output_count.get()).then_some(call)
    }

    /// Whether `axes` may be cut to 1 while other axes of their size stay. Broadcasting makes a
    /// function take that even where they are paired wrongly, so it must take another size too.
    pub fn may_be_one(&self, point: &[Input], axes: &[Axis]) -> bool {
        let old = axes[0].size(point);
        let alike = sizes::axes(point).into_iter();
        let takes = |size| {
            let rng = &mut Rng::new(0, "another size");
            resized(point, axes, size, 0, true, rng).is_some_and(|point| self.call(point).is_some())
        };
        self.session.admit.is_some()
            || alike.filter(|axis| axis.size(point) == old).count() == axes.len()
            || [old - 1, 2 * old]
                .into_iter()
                .filter(|&size| size > 1)
                .any(takes)
    }

    /// `given`, with its sizes cut down as far as exploring needs and the function allows. An
    /// additive mask is a constant there, so that it stays a mask.
    pub fn small(&self, given: &Call<'a>, rng: &mut Rng) -> Call<'a> {
        let held = masks::held(&given.inputs).and_then(|point| self.visit(point));
        let mut small = held.unwrap_or_else(|| given.clone());
        for (axes, size) in sizes::cuts(&given.inputs) {
            if element_count(&small.inputs) > SMALL {
                let cut = |size| {
                    resized(&small.inputs, &axes, size, 0, false, rng)
                        .and_then(|point| self.visit(point))
                };
                // Kernels often take only multiples of a vector width or a block.
                small = [size, 8, 16, 32, 64, 128]
                    .into_iter()
                    .filter(|&size| size < axes[0].size(&given.inputs))
                    .find_map(cut)
                    .unwrap_or(small);
            }
        }
        small
    }

    /// A point of ordinary magnitude, where derivatives can be resolved whatever was given.
    pub fn ordinary(&self, base: &Call<'a>, rng: &mut Rng) -> Option<Explored<'a>> {
        self.make(&values::ordinary(&base.inputs), rng)
    }

    /// This share of the points around `base`, whose values keep to the range of `format`.
    pub fn points(
        &self,
        base: &Call<'a>,
        format: DType,
        thorough: bool,
        share: Share,
        seed: u64,
    ) -> Vec<Explored<'a>> {
        let rounds = if thorough { 4 } else { 1 };
        let moves = (0..rounds).flat_map(|round| {
            values::moves(&base.inputs, format, round == 1)
                .into_iter()
                .chain(sizes::moves(&base.inputs, &|axes| {
                    self.may_be_one(&base.inputs, axes)
                }))
        });
        let moves: Vec<Move> = moves.collect();
        let size = element_count(&base.inputs) + ELEMENTS_AN_INPUT * base.inputs.len();
        let most = (rounds * MOST_EXPLORED / size.max(1)).max(4);
        let stride = moves.len().div_ceil(most).max(1);
        let chosen = share.of(moves.iter().enumerate().step_by(stride));
        chosen
            .filter_map(|(number, step)| {
                self.make(step, &mut Rng::new(seed, &format!("move {number}")))
            })
            .collect()
    }

    pub(super) fn make(&self, step: &Move, rng: &mut Rng) -> Option<Explored<'a>> {
        let call = step
            .candidates
            .iter()
            .find_map(|candidate| self.visit(candidate(rng)?))?;
        Some(Explored {
            scaling: step.scaling,
            ..Explored::at(call)
        })
    }
}

/// One of several parts of a list of things to try.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Share {
    pub index: usize,
    pub count: usize,
}

impl Share {
    /// The items of this part. Where there are fewer items than parts, parts take turns, so that
    /// each has one.
    pub fn of<T>(self, items: impl IntoIterator<Item = T>) -> impl Iterator<Item = T> {
        let items: Vec<T> = items.into_iter().collect();
        let count = self.count.min(items.len()).max(1);
        items.into_iter().skip(self.index % count).step_by(count)
    }
}
