//! Draws programs. Each step is a sample of the catalog, with earlier values put into it.

use super::operands::{is_open, partner, redrawn};
use super::validator::{COPY, VIEWS};
use super::{Operand, Program, Step, Validator};
use crate::{FormKind, Implementation, Library, Op, Sample, Variant};
use gradvet_check::{Array, DType, Input, Rng, Structure};
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

const FEWEST_STEPS: usize = 2;
const MOST_STEPS: usize = 12;
/// How often a step is drawn before the program ends without it.
const TRIES: usize = 40;
/// How often an operator is tried on a value before another is.
const TRIES_OF_AN_OPERATOR: usize = 3;

const CAST: &str = "to";

/// The samples of each operator, by its position, in each dtype.
type Samples = HashMap<(usize, DType), Rc<[Sample]>>;

/// Draws programs of the operators that a library differentiates.
pub struct Generator<'a> {
    validator: Validator<'a>,
    ops: Vec<(&'a Op, Vec<Implementation>)>,
    samples: RefCell<Samples>,
}

/// A program as far as it is drawn.
#[derive(Clone, Default)]
struct Draft {
    program: Program,
    inputs: Vec<Input>,
    /// What a further step may read.
    values: Vec<(Operand, Array)>,
    /// The results that no step has read, or that have been overwritten since.
    unread: Vec<Operand>,
}

/// Whether the library takes a program, whose last step gives these outputs on these operands.
type Accepts<'a> = dyn Fn(&Program, &[Array], &[Array]) -> bool + 'a;

/// The drawing of one program.
struct Drawing<'g, 'a> {
    generator: &'g Generator<'a>,
    dtype: DType,
    accepts: &'g Accepts<'g>,
    rng: &'g mut Rng,
}

impl<'a> Generator<'a> {
    /// One for `library`.
    pub fn new(validator: Validator<'a>, library: &dyn Library) -> Self {
        let ops = validator.catalog.ops().iter();
        let ops = ops.filter(|op| op.is_differentiable() && !op.is_random() && !op.is_supplied());
        let ops = ops.filter_map(|op| Some((op, library.implementations(op).ok()?)));
        Self {
            validator,
            ops: ops.collect(),
            samples: RefCell::default(),
        }
    }

    /// A program on inputs of `dtype`, and those inputs. Each step must please `accepts`, which gets
    /// the program up to it, and the step's operands and outputs.
    pub fn draw(
        &self,
        dtype: DType,
        rng: &mut Rng,
        accepts: &Accepts<'_>,
    ) -> Option<(Program, Vec<Input>)> {
        let length = FEWEST_STEPS + rng.below(MOST_STEPS - FEWEST_STEPS + 1);
        let mut drawing = Drawing {
            generator: self,
            dtype,
            accepts,
            rng,
        };
        let mut draft = Draft::default();
        while let room @ 1.. = length - draft.program.steps.len()
            && let Some(longer) = (0..TRIES).find_map(|_| drawing.extended(&draft, room))
        {
            draft = longer;
        }
        draft.program.outputs = draft.unread;
        (draft.program.steps.len() >= FEWEST_STEPS).then_some((draft.program, draft.inputs))
    }

    /// The samples of the operator at `at`, without those that are empty.
    fn samples(&self, at: usize, dtype: DType) -> Rc<[Sample]> {
        let draw = || {
            let all = self.ops[at].0.samples(dtype, 0).into_iter();
            all.filter(|it| it.tensors().all(|input| !input.array.is_empty()))
                .collect()
        };
        let mut known = self.samples.borrow_mut();
        known.entry((at, dtype)).or_insert_with(draw).clone()
    }
}

impl Drawing<'_, '_> {
    /// `draft` with up to `room` more steps.
    fn extended(&mut self, draft: &Draft, room: usize) -> Option<Draft> {
        // Mostly a chain. Starting from an earlier value uses it twice, and from none, makes a branch.
        let value = match self.rng.below(20) {
            0 => None,
            1..=5 => pick(self.rng, &draft.values),
            _ => draft.values.last(),
        };
        match (self.rng.below(20), value) {
            (0..=2, Some(value)) if room >= 3 => self.overwritten(draft, value),
            (3, Some(_)) => self.applied(draft, value, |op| op.name() == CAST, false),
            (4..=6, Some(_)) => self.applied(draft, value, takes_two, false),
            _ => self.applied(draft, value, |_| true, false),
        }
    }

    /// Copies `value`, and overwrites a view of the copy. The copy is then an output.
    fn overwritten(&mut self, draft: &Draft, value: &(Operand, Array)) -> Option<Draft> {
        let mut draft = self.applied(draft, Some(value), |op| op.name() == COPY, false)?;
        let copy = draft.values.pop()?;
        let is_view = |op: &Op| VIEWS.contains(&op.name());
        let mut draft = self.applied(&draft, Some(&copy), is_view, false)?;
        let view = draft.values.pop()?;
        let mut draft = self.applied(&draft, Some(&view), |_| true, true)?;
        draft.unread.push(copy.0);
        Some(draft)
    }

    /// Appends one of the `wanted` operators, on `value` if there is one.
    fn applied(
        &mut self,
        draft: &Draft,
        value: Option<&(Operand, Array)>,
        wanted: impl Fn(&Op) -> bool,
        in_place: bool,
    ) -> Option<Draft> {
        let dtype = value.map_or(self.dtype, |it| it.1.dtype());
        let ops = self.generator.ops.iter().enumerate();
        let ops = ops.filter(|(_, (op, _))| wanted(op) && op.defined_dtypes().contains(dtype));
        let ways = ops.flat_map(|(at, (_, all))| all.iter().map(move |it| (at, it)));
        let ways = ways.filter(|(_, it)| it.backward_dtypes.contains(&dtype));
        let ways = ways.filter_map(|(at, it)| {
            let form = it.forms.iter().find(|it| it.kind == FormKind::InPlace);
            (!in_place || form.is_some()).then_some((at, it, form.filter(|_| in_place)))
        });
        let &(at, implementation, form) = pick(self.rng, &ways.collect::<Vec<_>>())?;
        let mut variant = Variant::of(implementation);
        variant.form = form.cloned();
        let (op, samples) = (self.generator.ops[at].0, self.generator.samples(at, dtype));
        (0..TRIES_OF_AN_OPERATOR).find_map(|_| {
            let (sample, slot) = self.slot(&samples, &variant, value.map(|it| &it.1))?;
            let mut draft = draft.clone();
            let (operands, arrays) = self.filled(&mut draft, sample, slot.zip(value));
            let step = Step::new(op, variant.clone(), sample.with_arrays(&arrays), operands);
            self.appended(draft, op, step, &arrays)
        })
    }

    /// A sample, and the place of a tensor in it that `value` is likely to fit.
    fn slot<'s>(
        &mut self,
        samples: &'s [Sample],
        variant: &Variant,
        value: Option<&Array>,
    ) -> Option<(&'s Sample, Option<usize>)> {
        let Some(value) = value else {
            return Some((pick(self.rng, samples)?, None));
        };
        let is_strict = self.rng.chance(0.7);
        let mut slots = Vec::new();
        for sample in samples {
            for (at, input) in sample.tensors().enumerate() {
                let takes = is_open(input)
                    || (input.differentiable && input.structure == Structure::Scalable);
                let form = variant.form.as_ref();
                if takes && form.is_none_or(|it| it.accepts(sample) && at == 0) {
                    let fits = input.array.shape().len() == value.shape().len();
                    slots.push((is_strict && fits, sample, at));
                }
            }
        }
        let any_fits = slots.iter().any(|it| it.0);
        slots.retain(|it| it.0 == any_fits);
        pick(self.rng, &slots).map(|&(_, sample, at)| (sample, Some(at)))
    }

    /// The operands of `sample`: the `given` one, earlier values, and new inputs of `draft`.
    fn filled(
        &mut self,
        draft: &mut Draft,
        sample: &Sample,
        given: Option<(usize, &(Operand, Array))>,
    ) -> (Vec<Operand>, Vec<Array>) {
        let inputs = sample.inputs();
        let earlier = draft.values.clone();
        let each = inputs.iter().enumerate().map(|(at, input)| {
            let mut shape = input.array.shape().to_vec();
            match given {
                Some((slot, value)) if slot == at => return value.clone(),
                Some(_) if is_open(input) && self.rng.chance(0.4) && !earlier.is_empty() => {
                    return earlier[self.rng.below(earlier.len())].clone();
                }
                Some((slot, (_, value))) if inputs[slot].array.shape() == shape => {
                    shape = partner(value.shape(), self.rng);
                }
                _ => {}
            }
            let mut new = redrawn(input, &shape, self.rng);
            let value = (Operand::Input(draft.inputs.len()), new.array.clone());
            new.name = value.0.to_string();
            draft.values.extend(is_open(&new).then(|| value.clone()));
            draft.inputs.push(new);
            value
        });
        each.unzip()
    }

    fn appended(&self, mut draft: Draft, op: &Op, step: Step, arrays: &[Array]) -> Option<Draft> {
        let outputs = self.generator.validator.outputs(&step, arrays)?;
        let at = draft.program.steps.len();
        draft.unread.retain(|it| !step.operands.contains(it));
        draft.program.steps.push(step);
        let results = outputs.iter().enumerate();
        let varying =
            results.filter(|(k, y)| y.dtype().is_differentiable() && !op.is_constant_output(*k));
        let new: Vec<_> = varying
            .map(|(k, y)| (Operand::Result(at, k), y.clone()))
            .collect();
        if new.is_empty() || !(self.accepts)(&draft.program, arrays, &outputs) {
            return None;
        }
        draft.unread.extend(new.iter().map(|it| it.0));
        draft.values.extend(new);
        Some(draft)
    }
}

/// Whether it can join two values.
fn takes_two(op: &Op) -> bool {
    op.parameters().iter().any(|it| it.name == "other")
}

fn pick<'t, T>(rng: &mut Rng, items: &'t [T]) -> Option<&'t T> {
    items.get(rng.below(items.len()))
}
