//! Shrinks a fault to a small input with simple numbers. It never changes a verdict.

use crate::checks::{Effort, Fault, Fill, Found, Judgement, Plan, Recipe};
use crate::eval::Call;
use crate::explore::{Axis, axes, companions, resized};
use crate::model::{Array, Input, Number, Rng, element_count, unravel};
use crate::oracle::Scaling;

/// The calls that shrinking may take on small inputs. A million elements get a fiftieth of them.
const CALLS: u64 = 6_000;
/// Pairs of axes are cut together only while there are no more axes than this.
const MOST_PAIRED: usize = 12;
/// Numbers are simplified only in inputs that are small enough to be read.
const READABLE: usize = 64;

struct Shrinker<'s, 'a> {
    plan: &'s Plan<'a>,
    found: Found<'a>,
    /// The least effort that shows the fault.
    effort: Effort,
    rng: &'s mut Rng,
}

/// What makes two faults the same one: shrinking must not wander from one to another.
fn kind(fault: &Fault) -> impl PartialEq + use<> {
    let finding = &fault.finding;
    let finite = finding.entry.as_ref().map(|entry| entry.got.is_finite());
    // Above first order, one fault shows in the derivatives with respect to the seeds too.
    let input = fault.input.filter(|_| finding.order() == 1);
    (
        finding.verdict,
        finding.claim,
        finite,
        finding.cause,
        input.map(|(input, _)| input),
    )
}

/// `value` to this many significant digits.
fn to_digits(value: f64, digits: usize) -> f64 {
    Number::short(value, digits).0
}

/// Whether a call has numbers so small that they have lost digits, or that a processor may flush.
fn has_subnormals(call: &Call<'_>) -> bool {
    let mut arrays = call
        .inputs
        .iter()
        .map(|input| &input.array)
        .chain(&call.outputs);
    arrays.any(|it| {
        it.values()
            .iter()
            .any(|&value| value != 0.0 && value.abs() < it.dtype().min_positive())
    })
}

impl<'a> Shrinker<'_, 'a> {
    fn spent(&self) -> bool {
        self.found.base.view.session.is_spent()
    }

    /// The fault that `recipe` shows at `base`, if it is of the same kind.
    fn fault_at(&mut self, base: &Call<'a>, recipe: &Recipe) -> Option<Box<Fault>> {
        match recipe.judge(&self.plan.profile, base, self.effort, self.rng) {
            Judgement::Fault(fault) if kind(&fault) == kind(&self.found.fault) => Some(fault),
            _ => None,
        }
    }

    fn fault_here(&mut self) -> Option<Box<Fault>> {
        self.fault_at(&self.found.base.clone(), &self.found.recipe.clone())
    }

    /// Moves to `point` and `recipe` if the fault shows there too, and the point is no stranger.
    fn accept(&mut self, point: Vec<Input>, recipe: Recipe) -> bool {
        let old = &self.found.base;
        let is_plain = |new: &Call<'_>| {
            (new.non_finite_share() == 0.0 || old.non_finite_share() > 0.0)
                && (!has_subnormals(new) || has_subnormals(old))
        };
        let Some(base) = self.plan.explorer.call(point).filter(is_plain) else {
            return false;
        };
        let fault = self.fault_at(&base, &recipe);
        fault
            .map(|fault| {
                self.found = Found {
                    fault,
                    recipe,
                    base,
                }
            })
            .is_some()
    }

    /// Looks again a few times, if the fault was put down to several elements together: two wrong
    /// entries may have hidden each other from the bisection.
    fn isolate(&mut self) {
        const LOOKS: usize = 4;
        let moving = |fault: &Fault| {
            let direction = fault.finding.probe.iter().flat_map(|it| &it.direction);
            let count = |part: &Array| part.values().iter().filter(|u| **u != 0.0).count();
            direction.map(count).sum::<usize>()
        };
        for _ in 0..LOOKS {
            if moving(&self.found.fault) > 1
                && let Some(fault) = self.fault_here()
                && moving(&fault) < moving(&self.found.fault)
            {
                self.found.fault = fault;
            }
        }
    }

    fn try_point(&mut self, point: Option<Vec<Input>>) -> bool {
        point.is_some_and(|point| {
            point != self.found.base.inputs && self.accept(point, self.found.recipe.clone())
        })
    }

    /// The index along `axes` at which the fault lies, where that is known.
    fn focus(&self, axes: &[Axis]) -> Option<usize> {
        let (input, at) = self.found.fault.input?;
        let array = &self.found.base.inputs.get(input)?.array;
        let axis = axes.iter().find(|axis| axis.input == input)?;
        Some(unravel(at / array.dtype().parts(), array.shape())[axis.axis])
    }

    /// Cuts `axes`, which have one size, as far as the fault allows.
    fn cut(&mut self, axes: &[Axis]) -> bool {
        let old = axes[0].size(&self.found.base.inputs);
        let mut sizes = vec![
            1,
            2,
            3,
            old / 2,
            old * 3 / 4,
            old.saturating_sub(2),
            old.saturating_sub(1),
        ];
        let least = if self.plan.explorer.may_be_one(&self.found.base.inputs, axes) {
            1
        } else {
            2
        };
        sizes.retain(|size| (least..old).contains(size));
        sizes.sort_unstable();
        sizes.dedup();
        sizes.into_iter().any(|size| {
            let around = self.focus(axes).map_or(0, |at| at.saturating_sub(size / 2));
            let mut starts = vec![around.min(old - size), 0, old - size];
            starts.truncate(if starts[0] == old - size { 2 } else { 3 });
            starts.dedup();
            starts.into_iter().any(|start| {
                let point = (!self.spent())
                    .then(|| resized(&self.found.base.inputs, axes, size, start, true, self.rng));
                self.try_point(point.flatten())
            })
        })
    }

    /// Halves two axes of different sizes, such as channels and channels in a group.
    fn halve(&mut self, pair: [Axis; 2]) -> bool {
        let mut point = Some(self.found.base.inputs.clone());
        for axis in pair {
            let half = axis.size(&self.found.base.inputs) / 2;
            point = point.and_then(|point| resized(&point, &[axis], half, 0, true, self.rng));
        }
        self.try_point(point)
    }

    /// One cut. Axes of equal size go together, unless the session can tell valid shapes from others.
    fn cut_any(&mut self) -> bool {
        let point = self.found.base.inputs.clone();
        let mut long: Vec<Axis> = axes(&point)
            .into_iter()
            .filter(|axis| axis.size(&point) > 1)
            .collect();
        long.sort_by_key(|axis| std::cmp::Reverse(axis.size(&point)));
        let classes = long
            .chunk_by(|a, b| a.size(&point) == b.size(&point))
            .map(<[Axis]>::to_vec);
        let loose = if self.found.base.view.session.admit.is_some() && long.len() <= MOST_PAIRED {
            &long[..]
        } else {
            &[]
        };
        let pairs = || {
            (0..loose.len()).flat_map(|first| {
                loose[first + 1..]
                    .iter()
                    .map(move |&second| [loose[first], second])
            })
        };
        let equal = |pair: &[Axis; 2]| pair[0].size(&point) == pair[1].size(&point);
        let candidates = classes
            .chain(long.iter().flat_map(|&axis| companions(&point, axis)))
            .chain(loose.iter().map(|&axis| vec![axis]))
            .chain(pairs().filter(equal).map(Vec::from));
        let mut sets: Vec<Vec<Axis>> = Vec::new();
        for set in candidates {
            if !sets.contains(&set) {
                sets.push(set);
            }
        }
        sets.iter().any(|set| self.cut(set))
            || pairs()
                .filter(|pair| !equal(pair))
                .any(|pair| self.halve(pair))
    }

    /// Replaces the numbers of the inputs at `places` by the simplest that keep the fault.
    fn simplify(&mut self, places: &[usize]) -> bool {
        let rules: [fn(usize, f64) -> f64; 5] = [
            |at, _| (at + 1) as f64,
            |at, x| ((at + 1) as f64).copysign(x),
            |_, x| x.round() + 0.0,
            |_, x| to_digits(x, 1),
            |_, x| to_digits(x, 2),
        ];
        rules.into_iter().any(|rule| {
            let simpler = |(at, input): (usize, &Input)| {
                if places.contains(&at) {
                    input.mapped(rule)
                } else {
                    input.clone()
                }
            };
            let point: Vec<Input> = self
                .found
                .base
                .inputs
                .iter()
                .enumerate()
                .map(simpler)
                .collect();
            point == self.found.base.inputs || self.try_point(Some(point))
        })
    }

    fn run(&mut self, freely: bool) {
        // A fault that is too faint for one quick look was found by many, and needs them again.
        if (0..2).all(|_| self.fault_here().is_none()) {
            self.effort = Effort::Given;
        }
        while freely && !self.spent() && self.cut_any() {}
        let inputs = &self.found.base.inputs;
        if element_count(inputs) > READABLE {
            return;
        }
        let free: Vec<usize> = (0..inputs.len())
            .filter(|&at| freely && inputs[at].is_elementwise())
            .collect();
        if free.len() < 2 || !self.simplify(&free) {
            for at in free {
                self.simplify(&[at]);
            }
        }
        let seeded = self.found.fault.finding.inputs.len() > self.found.base.inputs.len();
        for fill in [Fill::Ones, Fill::Counting] {
            if seeded && self.found.recipe.fill == Fill::Random {
                self.accept(
                    self.found.base.inputs.clone(),
                    Recipe {
                        fill,
                        ..self.found.recipe.clone()
                    },
                );
            }
        }
        self.isolate();
    }
}

/// The smallest form of a fault. Without `freely`, the function is not shown any other input, and
/// only cotangents and tangents are simplified.
pub(crate) fn shrink<'a>(
    plan: &Plan<'a>,
    found: Found<'a>,
    freely: bool,
    rng: &mut Rng,
) -> Found<'a> {
    let input = found
        .fault
        .input
        .filter(|_| found.fault.finding.order() == 1);
    let effort = Effort::Explored(Scaling::Typical, input.map(|(input, _)| input));
    let mut shrinker = Shrinker {
        plan,
        found,
        effort,
        rng,
    };
    plan.given
        .view
        .session
        .within(CALLS, 0, || shrinker.run(freely));
    shrinker.found
}
