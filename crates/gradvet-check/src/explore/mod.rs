//! Exploring: the inputs that nobody types, made from the one that was given.

mod sizes;
mod triangles;
mod values;

pub(crate) use sizes::{Axis, axes, companions, resized};
pub(crate) use triangles::recognise_triangles;

use crate::call::{Call, Request, arrays};
use crate::derivative::{Scaling, passes_through_f16};
use crate::precision::{coarsest, largest};
use crate::session::Session;
use crate::{Array, DType, Input, Rng};

/// Inputs with more elements than this are cut down before exploring, if the function allows.
const SMALL: usize = 200;
/// The most elements that are explored, over all points, where it does not.
const MOST_EXPLORED: usize = 4_000_000;

pub(crate) type Point = Vec<Input>;

/// Draws a point, if it applies.
type Candidate = Box<dyn Fn(&mut Rng) -> Option<Point>>;

/// One thing to try: the first of its candidates that the function takes.
struct Move {
    candidates: Vec<Candidate>,
    scaling: Scaling,
}

/// An explored point that the function takes.
pub(crate) struct Explored<'a> {
    pub call: Call<'a>,
    pub scaling: Scaling,
}

pub(crate) fn element_count(point: &[Input]) -> usize {
    point.iter().map(|input| input.array.len()).sum()
}

/// The arrays of `inputs`, with random elements of the given magnitude and their old signs.
pub(crate) fn ordinary(
    inputs: &[Input],
    magnitude: impl Fn(usize) -> f64,
    rng: &mut Rng,
) -> Vec<Array> {
    let redraw = |(at, input): (usize, &Input)| match input.is_elementwise() {
        true => {
            input
                .mapped(|_, x| (magnitude(at) * rng.uniform(0.25, 1.0)).copysign(x + 0.0))
                .array
        }
        false => input.array.clone(),
    };
    inputs.iter().enumerate().map(redraw).collect()
}

/// For each of the first few of the function's own `arity` inputs, the point at which it alone is
/// small. If one input saturates the function, this shows the terms that the large others make.
pub(crate) fn unsaturated(inputs: &[Input], arity: usize, rng: &mut Rng) -> Vec<Vec<Array>> {
    const MOST_INPUTS: usize = 4;
    const LARGE: f64 = 2.0;
    let size = |at: usize| largest(inputs[at].array.values().iter());
    let own =
        || (0..arity.min(inputs.len())).filter(|&at| inputs[at].array.dtype().is_differentiable());
    let others = |at: usize| {
        own()
            .filter(|&other| other != at)
            .map(size)
            .fold(0.0, f64::max)
    };
    let chosen = own().filter(|&at| inputs[at].is_elementwise() && others(at) > LARGE);
    let point = |at: usize| {
        // A product with the largest of the others is then near 1.
        let mut point = arrays(inputs);
        point[at] = ordinary(&inputs[at..=at], |_| others(at).recip(), rng).remove(0);
        point
    };
    chosen.take(MOST_INPUTS).map(point).collect()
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
    pub fn visit(&self, point: Point) -> Option<Call<'a>> {
        self.call(point)
            .filter(|call| call.non_finite_share() <= self.non_finite_share)
    }

    /// The call at `point`, finite or not, unless it is refused.
    pub fn call(&self, point: Point) -> Option<Call<'a>> {
        if self
            .session
            .admit
            .is_some_and(|admit| !admit(&arrays(&point)))
        {
            return None;
        }
        let call = Request {
            view: self.session.view(),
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

    /// `given`, with its sizes cut down as far as exploring needs and the function allows.
    pub fn small(&self, given: &Call<'a>, rng: &mut Rng) -> Call<'a> {
        let mut small = given.clone();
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

    /// This share of the points around `base`.
    pub fn points(
        &self,
        base: &Call<'a>,
        thorough: bool,
        share: Share,
        seed: u64,
    ) -> Vec<Explored<'a>> {
        let format = if passes_through_f16(base) {
            DType::F16
        } else {
            coarsest(base.inputs.iter().map(|input| &input.array))
        };
        let rounds = if thorough { 4 } else { 1 };
        let moves = (0..rounds).flat_map(|round| {
            values::moves(&base.inputs, format, round == 1)
                .into_iter()
                .chain(sizes::moves(&base.inputs, &|axes| {
                    self.may_be_one(&base.inputs, axes)
                }))
        });
        let moves: Vec<Move> = moves.collect();
        let most = (rounds * MOST_EXPLORED / element_count(&base.inputs).max(1)).max(4);
        let stride = moves.len().div_ceil(most).max(1);
        let chosen = share.of(moves.iter().enumerate().step_by(stride));
        chosen
            .filter_map(|(number, step)| {
                self.make(step, &mut Rng::new(seed, &format!("move {number}")))
            })
            .collect()
    }

    fn make(&self, step: &Move, rng: &mut Rng) -> Option<Explored<'a>> {
        let call = step
            .candidates
            .iter()
            .find_map(|candidate| self.visit(candidate(rng)?))?;
        Some(Explored {
            call,
            scaling: step.scaling,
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
