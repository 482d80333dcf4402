//! Shrinks a fault to a small input with simple numbers.

use crate::array::unravel;
use crate::call::Call;
use crate::derivative::{Depth, Scaling};
use crate::explore::{Axis, Explorer, Point, axes, companions, element_count, resized};
use crate::outcome::{Fault, Outcome};
use crate::plan::{Fill, Trial};
use crate::{Array, Input, Rng};
use std::mem::replace;

/// The work that shrinking may take, in elements evaluated: some 30,000 calls on small inputs,
/// or a few dozen on a million elements.
const BUDGET: u64 = 60_000_000;
/// Pairs of axes are cut together only while there are no more axes than this.
const MOST_PAIRED: usize = 12;
/// Numbers are simplified only in inputs that are small enough to be read.
const READABLE: usize = 64;

struct Shrinker<'s, 'a> {
    explorer: &'s Explorer<'a>,
    trial: Trial,
    base: Call<'a>,
    fault: Box<Fault>,
    /// The states since the last one that was confirmed, that one first.
    earlier: Vec<(Call<'a>, Trial, Box<Fault>)>,
    deadline: u64,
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
    crate::array::Number::short(value, digits).0
}

impl<'a> Shrinker<'_, 'a> {
    fn spent(&self) -> bool {
        let session = self.base.view.session;
        session.work() > self.deadline || session.interrupted()
    }

    /// The fault that `trial` shows at `base`, if it is of the same kind.
    fn fault_at(&mut self, base: &Call<'a>, trial: &Trial, hasty: bool) -> Option<Box<Fault>> {
        let depth = Depth {
            apart: true,
            kinks: true,
            ..Depth::explored(2, Scaling::Blended)
        };
        // A fault too faint for the ladder was found by a careful look, and needs one again.
        let entry = self.fault.finding.entry.as_ref();
        let faint = entry
            .is_some_and(|entry| (entry.got - entry.expected).abs() < 100.0 * entry.uncertainty);
        let zero_seeds = self.fault.output.is_none();
        base.view.session.hasty.set(hasty);
        let outcome = trial.attempt(
            base,
            Depth {
                resolve: faint,
                zero_seeds,
                ..depth
            },
            self.rng,
        );
        base.view.session.hasty.set(false);
        match outcome {
            Outcome::Fault(fault) if kind(&fault) == kind(&self.fault) => Some(fault),
            _ => None,
        }
    }

    /// Moves to `point` and `trial` if the fault seems to show there too.
    fn accept(&mut self, point: Point, trial: Trial) -> bool {
        let within_domain =
            |base: &Call<'_>| base.non_finite_share() == 0.0 || self.base.non_finite_share() > 0.0;
        let base = (!self.spent())
            .then(|| self.explorer.call(point))
            .flatten()
            .filter(within_domain);
        let Some((fault, base)) =
            base.and_then(|base| Some((self.fault_at(&base, &trial, true)?, base)))
        else {
            return false;
        };
        self.earlier.push((
            replace(&mut self.base, base),
            replace(&mut self.trial, trial),
            replace(&mut self.fault, fault),
        ));
        true
    }

    /// Steps back to the last point at which a careful look confirms the fault.
    fn confirm(&mut self) {
        while let Some(earlier) = self.earlier.pop() {
            match self.fault_at(&self.base.clone(), &self.trial.clone(), false) {
                Some(fault) => (self.fault, self.earlier) = (fault, Vec::new()),
                None => (self.base, self.trial, self.fault) = earlier,
            }
        }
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
            if moving(&self.fault) > 1
                && let Some(fault) = self.fault_at(&self.base.clone(), &self.trial.clone(), false)
                && moving(&fault) < moving(&self.fault)
            {
                self.fault = fault;
            }
        }
    }

    fn try_point(&mut self, point: Option<Point>) -> bool {
        point.is_some_and(|point| {
            point != self.base.inputs && self.accept(point, self.trial.clone())
        })
    }

    /// The index along `axes` at which the fault lies, where that is known.
    fn focus(&self, axes: &[Axis]) -> Option<usize> {
        let (input, at) = self.fault.input?;
        let array = &self.base.inputs.get(input)?.array;
        let axis = axes.iter().find(|axis| axis.input == input)?;
        Some(unravel(at / array.dtype().parts(), array.shape())[axis.axis])
    }

    /// Cuts `axes`, which have one size, as far as the fault allows.
    fn cut(&mut self, axes: &[Axis]) -> bool {
        let old = axes[0].size(&self.base.inputs);
        let mut sizes = vec![
            1,
            2,
            3,
            old / 2,
            old * 3 / 4,
            old.saturating_sub(2),
            old.saturating_sub(1),
        ];
        let least = if self.explorer.may_be_one(&self.base.inputs, axes) {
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
                    .then(|| resized(&self.base.inputs, axes, size, start, true, self.rng));
                self.try_point(point.flatten())
            })
        })
    }

    /// Halves two axes of different sizes, such as channels and channels in a group.
    fn halve(&mut self, pair: [Axis; 2]) -> bool {
        let mut point = Some(self.base.inputs.clone());
        for axis in pair {
            let half = axis.size(&self.base.inputs) / 2;
            point = point.and_then(|point| resized(&point, &[axis], half, 0, true, self.rng));
        }
        self.try_point(point)
    }

    /// One cut. Axes of equal size go together, unless the session can tell valid shapes from others.
    fn cut_any(&mut self) -> bool {
        let point = self.base.inputs.clone();
        let mut long: Vec<Axis> = axes(&point)
            .into_iter()
            .filter(|axis| axis.size(&point) > 1)
            .collect();
        long.sort_by_key(|axis| std::cmp::Reverse(axis.size(&point)));
        let classes = long
            .chunk_by(|a, b| a.size(&point) == b.size(&point))
            .map(<[Axis]>::to_vec);
        let loose = if self.base.view.session.admit.is_some() && long.len() <= MOST_PAIRED {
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
            let point: Point = self.base.inputs.iter().enumerate().map(simpler).collect();
            point == self.base.inputs || self.try_point(Some(point))
        })
    }
}

/// The smallest form of `fault` that `trial` shows, starting from `base`. Without `freely`, the
/// function is not shown any other input, and only cotangents and tangents are simplified.
pub(crate) fn shrink<'a>(
    explorer: &Explorer<'a>,
    trial: &Trial,
    base: &Call<'a>,
    fault: Box<Fault>,
    freely: bool,
    rng: &mut Rng,
) -> Box<Fault> {
    let deadline = base.view.session.work() + BUDGET;
    let mut shrinker = Shrinker {
        explorer,
        trial: trial.clone(),
        base: base.clone(),
        fault,
        earlier: Vec::new(),
        deadline,
        rng,
    };
    while freely && !shrinker.spent() && shrinker.cut_any() {}
    shrinker.confirm();
    let inputs = &shrinker.base.inputs;
    if element_count(inputs) > READABLE {
        return shrinker.fault;
    }
    let free: Vec<usize> = (0..inputs.len())
        .filter(|&at| freely && inputs[at].is_elementwise())
        .collect();
    if free.len() < 2 || !shrinker.simplify(&free) {
        for at in free {
            shrinker.simplify(&[at]);
        }
    }
    let seeded = shrinker.fault.finding.inputs.len() > shrinker.base.inputs.len();
    if seeded && shrinker.trial.fill == Fill::Random {
        for fill in [Fill::Ones, Fill::Counting] {
            if shrinker.accept(
                shrinker.base.inputs.clone(),
                Trial {
                    fill,
                    ..shrinker.trial.clone()
                },
            ) {
                break;
            }
        }
    }
    shrinker.confirm();
    shrinker.isolate();
    shrinker.fault
}
