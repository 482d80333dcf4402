//! Other values in the same shapes: zeros, ones, ties, signs and magnitudes.

use super::moves::{Candidate, Move};
use crate::model::{DType, Input, Rng, Structure, binade, mix, signed};
use crate::oracle::Scaling;
use std::rc::Rc;

/// Each input also gets the sharper moves alone, if there are no more than this many.
const MOST_SINGLED_OUT: usize = 6;
/// An input with fewer elements cannot be counted on to have both signs.
const FEW: usize = 8;

/// What a rule knows of the element that it replaces.
#[derive(Clone, Copy)]
struct Element {
    /// Its value, with the sign that this candidate gives it.
    value: f64,
    /// Random bits of its own, and those of the same place in every input.
    bits: u64,
    shared_bits: u64,
    /// Whether it is the one element of its input that was picked at random.
    picked: bool,
    /// Whether it is in the picked element's row.
    in_picked_row: bool,
    /// Whether it is in the picked element's column.
    in_picked_column: bool,
}

impl Element {
    /// Between 0.5 and 2, with the element's sign.
    fn around(self, magnitude: f64) -> f64 {
        (magnitude * (3.0 * signed(self.bits).abs() - 1.0)).copysign(self.value)
    }

    /// `special` for the picked element and about a third of the others.
    fn sometimes(self, special: f64) -> f64 {
        if self.picked || mix(self.bits).is_multiple_of(3) {
            special
        } else {
            self.value
        }
    }
}

type Rule = Rc<dyn Fn(Element) -> f64>;

/// The signs that a candidate gives its elements. A function that is defined on one side of zero
/// only refuses some of them, and the next is tried.
#[derive(Clone, Copy)]
enum Signs {
    Random,
    Kept,
    Flipped,
    Positive,
    Negative,
}

const ANY: &[Signs] = &[Signs::Random, Signs::Kept];

fn apply(input: &Input, rule: &Rule, signs: Signs, salt: u64, rng: &mut Rng) -> Input {
    let parts = input.array.dtype().parts();
    let row = input.array.shape().last().map_or(1, |&size| size.max(1));
    let picked = rng.below(input.array.len());
    input.mapped(|at, value| {
        let (element, bits) = (at / parts, rng.bits());
        let value = match signs {
            Signs::Random => value.copysign(signed(mix(bits ^ salt))),
            Signs::Kept => value,
            Signs::Flipped => -value,
            Signs::Positive => value.abs(),
            Signs::Negative => -value.abs(),
        };
        let in_picked_column = element % row == picked % row;
        let (picked, in_picked_row) = (element == picked, element / row == picked / row);
        // Adding zero turns −0 into the 0 that people mean.
        rule(Element {
            value,
            bits,
            shared_bits: mix(salt ^ at as u64),
            picked,
            in_picked_row,
            in_picked_column,
        }) + 0.0
    })
}

/// Makes moves from one base point.
struct Mover {
    base: Rc<Vec<Input>>,
    /// The inputs whose elements can be chosen.
    free: Vec<usize>,
    moves: Vec<Move>,
}

impl Mover {
    fn new(base: &[Input]) -> Self {
        let free = (0..base.len())
            .filter(|&at| base[at].is_elementwise() && !base[at].array.is_empty())
            .collect();
        Self {
            base: Rc::new(base.to_vec()),
            free,
            moves: Vec::new(),
        }
    }

    /// Applies `rule` to the first of `groups` of inputs that the function takes, with the first signs.
    fn add(
        &mut self,
        groups: &[Vec<usize>],
        signs: &[Signs],
        scaling: Scaling,
        rule: impl Fn(Element) -> f64 + 'static,
    ) {
        let rule: Rule = Rc::new(rule);
        let mut candidates: Vec<Candidate> = Vec::new();
        for (group, &signs) in groups
            .iter()
            .flat_map(|group| signs.iter().map(move |signs| (group, signs)))
        {
            let (base, group, rule) = (self.base.clone(), group.clone(), rule.clone());
            candidates.push(Box::new(move |rng| {
                let (mut point, salt) = (base.to_vec(), rng.bits());
                group
                    .iter()
                    .for_each(|&at| point[at] = apply(&base[at], &rule, signs, salt, rng));
                (point != *base).then_some(point)
            }));
        }
        self.moves.push(Move {
            candidates,
            scaling,
        });
    }

    /// Applies `rule` to all inputs, or else to the first one for which the function takes that.
    fn all(&mut self, signs: &[Signs], rule: impl Fn(Element) -> f64 + 'static) {
        let singles = self
            .free
            .iter()
            .take(MOST_SINGLED_OUT)
            .filter(|_| self.free.len() > 1)
            .map(|&at| vec![at]);
        let groups: Vec<Vec<usize>> = std::iter::once(self.free.clone()).chain(singles).collect();
        self.add(&groups, signs, Scaling::Typical, rule);
    }

    /// Applies `rule` to each input alone, a move each.
    fn each(&mut self, signs: &[Signs], rule: impl Fn(Element) -> f64 + Clone + 'static) {
        let spread = self.free.len().div_ceil(MOST_SINGLED_OUT).max(1);
        for at in self.free.clone().into_iter().step_by(spread) {
            self.add(&[vec![at]], signs, Scaling::Typical, rule.clone());
        }
    }

    fn special_values(&mut self) {
        let several = self.free.len() > 1;
        self.all(&[Signs::Kept], |it| it.sometimes(0.0));
        self.all(&[Signs::Kept], |it| if it.picked { 0.0 } else { it.value });
        self.all(&[Signs::Kept], |it| {
            if it.in_picked_row { 0.0 } else { it.value }
        });
        self.each(&[Signs::Kept], |_| 0.0);
        if several {
            self.all(&[Signs::Kept], |_| 0.0);
            self.each(&[Signs::Positive], |it| it.sometimes(1.0));
        }
        self.all(&[Signs::Kept], |it| it.sometimes(1.0));
        self.all(&[Signs::Kept], |it| it.sometimes(-1.0));
        // Ties within an input, and between the same places of different inputs.
        let level = |it: Element| [0.625f64, 1.375][(it.shared_bits % 2) as usize];
        self.all(&[Signs::Positive, Signs::Kept], move |it| {
            level(it).copysign(it.value)
        });
        self.all(&[Signs::Positive, Signs::Kept], |it| {
            0.8125f64.copysign(it.value)
        });
        self.all(ANY, move |it| level(it).copysign(it.value));
        // Small integers and halves: where thresholds, margins and poles are put.
        self.all(ANY, |it| ((it.bits % 6 + 1) as f64).copysign(it.value));
        self.all(ANY, |it| ((it.bits % 3) as f64 + 0.5).copysign(it.value));
    }

    fn magnitudes(&mut self, magnitudes: &[f64]) {
        let few = self.free.iter().any(|&at| self.base[at].array.len() < FEW);
        for &magnitude in magnitudes {
            let rule = move |it: Element| it.around(magnitude);
            if few {
                self.all(&[Signs::Positive], rule);
                self.all(&[Signs::Negative], rule);
            }
            if !few
                || self.free.len() > 1
                || self.free.iter().any(|&at| self.base[at].array.len() > 1)
            {
                self.all(
                    &[Signs::Random, Signs::Kept, Signs::Positive, Signs::Negative],
                    rule,
                );
            }
        }
        let (least, most) = (magnitudes[0], magnitudes[magnitudes.len() - 1]);
        if self.free.len() > 1 {
            self.each(ANY, move |it| it.around(least));
            self.each(ANY, move |it| it.around(most));
        }
        let mixed = move |it: Element| {
            let share = 2.0 * signed(mix(it.bits)).abs() - 1.0;
            (least.powf(1.0 - share) * most.powf(share)).copysign(it.value)
        };
        let everything = [self.free.clone()];
        self.add(&everything, ANY, Scaling::Relative, mixed);
    }

    /// Inputs that are valid only as a whole are rescaled as a whole, by powers of two.
    fn rescalings(&mut self, magnitudes: &[f64]) {
        let scalable = |input: &Input| {
            input.differentiable && !input.is_elementwise() && input.structure != Structure::Fixed
        };
        for &magnitude in magnitudes.iter().filter(|_| self.base.iter().any(scalable)) {
            let (base, factor) = (self.base.clone(), binade(magnitude));
            let rescale = move |input: &Input| {
                if scalable(input) {
                    input.mapped(|_, x| factor * x)
                } else {
                    input.clone()
                }
            };
            let candidate = move |_: &mut Rng| Some(base.iter().map(rescale).collect());
            self.moves.push(Move {
                candidates: vec![Box::new(candidate)],
                scaling: Scaling::Typical,
            });
        }
    }
}

/// The magnitudes to try, ascending.
fn magnitudes(format: DType, whole_range: bool) -> Vec<f64> {
    if whole_range {
        let most = format.max_value() / 4.0;
        return [-0.98, -0.55, -0.3, -0.1, -0.03, 0.03, 0.1, 0.3, 0.55, 1.0]
            .map(|power| most.powf(power))
            .into();
    }
    // Derivatives take a few powers of their input, which f16 has no room for beyond this.
    let most = format.max_value().powf(0.25);
    let mut magnitudes: Vec<f64> = [1e-3, 0.03, 4.0, 16.0, 100.0, 1e3]
        .map(|size: f64| size.clamp(2.0 / most, most / 2.0))
        .into();
    magnitudes.dedup();
    magnitudes
}

/// The move to a random point of magnitude about 1.
pub(super) fn ordinary(base: &[Input]) -> Move {
    let mut mover = Mover::new(base);
    let everything = [mover.free.clone()];
    mover.add(&everything, ANY, Scaling::Typical, |it| it.around(1.0));
    mover.add(&everything, ANY, Scaling::Typical, |it| it.around(0.4));
    mover.add(&everything, &[Signs::Kept], Scaling::Typical, |it| {
        it.value * (0.75 + 0.25 * it.around(1.0).abs())
    });
    Move {
        candidates: mover
            .moves
            .into_iter()
            .flat_map(|step| step.candidates)
            .collect(),
        scaling: Scaling::Typical,
    }
}

pub(super) fn moves(base: &[Input], format: DType, whole_range: bool) -> Vec<Move> {
    let mut mover = Mover::new(base);
    let magnitudes = magnitudes(format, whole_range);
    if !mover.free.is_empty() {
        mover.special_values();
        for signs in [Signs::Flipped, Signs::Negative, Signs::Positive] {
            mover.all(&[signs], |it| it.value);
        }
        mover.magnitudes(&magnitudes);
    }
    mover.rescalings(&magnitudes);
    mover.moves
}

/// Columns of zeros, vectors along an axis, and the magnitudes between those of [`moves`], so that
/// both sides of any threshold are seen.
pub(super) fn corners(base: &[Input], format: DType) -> Vec<Move> {
    let (mut mover, usual) = (Mover::new(base), magnitudes(format, false));
    let only = |keeps: fn(Element) -> bool| move |it: Element| f64::from(keeps(it)) * it.value;
    mover.each(&[Signs::Kept], only(|it| !it.in_picked_column));
    mover.each(&[Signs::Kept], only(|it| it.in_picked_column));
    for pair in usual.windows(2) {
        let count = ((pair[1] / pair[0]).log(4.0).ceil() as i32).max(1);
        for step in 1..count {
            let between = pair[0] * (pair[1] / pair[0]).powf(f64::from(step) / f64::from(count));
            mover.all(ANY, move |it| it.around(between));
        }
    }
    mover.moves
}

/// Values that are all far below zero, and large ones of either sign.
pub(super) fn extremes(base: &[Input], format: DType) -> Vec<Move> {
    let (mut mover, usual) = (Mover::new(base), magnitudes(format, false));
    let most = usual[usual.len() - 1];
    let first = [Vec::from_iter(mover.free.first().copied())];
    for (signs, size) in [(&[Signs::Negative][..], most), (ANY, most.min(100.0))] {
        mover.add(&first, signs, Scaling::Typical, move |it| it.around(size));
    }
    mover.moves
}
