//! An entry of the zoo: a function, how its input is drawn, and what the checker must say.

use crate::toy::{Body, Subject, Tensor};
use gradvet_check::{
    Array, Check, Checker, DType, Error, Input, Options, Report, Rng, Structure, Transform,
};

/// How one input is drawn.
#[derive(Clone)]
pub struct Draw {
    pub dtype: DType,
    shape: Vec<usize>,
    range: (f64, f64),
    signed: bool,
    finish: fn(f64) -> f64,
    structure: Structure,
    constant: bool,
}

/// Uniform in `[low, high)`.
pub fn between(low: f64, high: f64, shape: &[usize]) -> Draw {
    Draw {
        dtype: DType::F64,
        shape: shape.to_vec(),
        range: (low, high),
        signed: false,
        finish: |x| x,
        structure: Structure::Free,
        constant: false,
    }
}

/// Either sign, and a magnitude in `[0.2, 1.8)`.
pub fn ordinary(shape: &[usize]) -> Draw {
    Draw {
        signed: true,
        ..between(0.2, 1.8, shape)
    }
}

/// Whole numbers from -2 to 2, so that kinks and ties are in the given input.
pub fn whole(shape: &[usize]) -> Draw {
    ordinary(shape).map(|x| x.round() + 0.0)
}

/// Integers in `0..count`.
pub fn indices(count: u32, shape: &[usize]) -> Draw {
    between(0.0, count.into(), shape).dtype(DType::I64)
}

impl Draw {
    pub fn dtype(self, dtype: DType) -> Self {
        Self { dtype, ..self }
    }

    pub fn map(self, finish: fn(f64) -> f64) -> Self {
        Self { finish, ..self }
    }

    pub fn within(self, low: f64, high: f64) -> Self {
        Self {
            structure: Structure::Within { low, high },
            ..self
        }
    }

    pub fn constant(self) -> Self {
        Self {
            constant: true,
            ..self
        }
    }

    fn input(&self, name: String, rng: &mut Rng) -> Input {
        let parts = if self.dtype.is_complex() { 2 } else { 1 };
        let count = self.shape.iter().product::<usize>() * parts;
        let draw = |_| {
            let value = rng.uniform(self.range.0, self.range.1);
            (self.finish)(if self.signed && rng.chance(0.5) {
                -value
            } else {
                value
            })
        };
        let array = Array::from_f64(self.dtype, &self.shape, (0..count).map(draw).collect());
        let input =
            Input::new(name, array.expect("a value for each element")).structured(self.structure);
        if self.constant {
            input.constant()
        } else {
            input
        }
    }
}

#[derive(Clone)]
pub struct Entry {
    pub name: String,
    pub subject: Subject,
    pub draws: Vec<Draw>,
    pub order: usize,
    /// One of these checks must catch the fault. A right function has none.
    pub caught_by: Vec<Check>,
    pub limit: Option<Limit>,
}

/// What the entry's format does not allow the checker to see.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Limit {
    /// At some seeds the values do not show the slope, so `inconclusive` is right too.
    MayBeUnresolved,
    /// The same, but only where every element is at least this large. Elsewhere it must pass.
    SaturatedFrom(f64),
    /// They never do, and nothing is wrong elsewhere, so the verdict is `inconclusive`.
    Unresolved,
    /// The fault has this relative size at the given input. It may pass with a coarser resolution.
    Faint(f64),
    /// Rounding makes it another function, which its gradient does not fit, so it is not ok.
    Changed,
    /// The fault is at explored points only, and too narrow to see there. The given input passes.
    Unseen,
}

/// A function of one ordinary 3×4 matrix.
pub fn unary(name: &str, f: fn(Tensor) -> Tensor) -> Entry {
    Entry::new(name, Body::Unary(f), vec![ordinary(&[3, 4])])
}

/// A function of two ordinary 3×4 matrices.
pub fn binary(name: &str, f: fn(Tensor, Tensor) -> Tensor) -> Entry {
    Entry::new(name, Body::Binary(f), vec![ordinary(&[3, 4]); 2])
}

/// A function with several outputs or inputs; by default, of one ordinary 3×4 matrix.
pub fn general(name: &str, f: fn(&[Tensor]) -> Vec<Tensor>) -> Entry {
    Entry::new(name, Body::General(f), vec![ordinary(&[3, 4])])
}

/// Marks `entries` as faults that one of `checks` must catch.
pub fn caught_by(checks: &[Check], entries: Vec<Entry>) -> Vec<Entry> {
    entries
        .into_iter()
        .map(|entry| Entry {
            caught_by: checks.to_vec(),
            ..entry
        })
        .collect()
}

/// How many derivatives `transforms` take.
pub fn order_of(transforms: &[Transform]) -> usize {
    let is_derivative =
        |t: &&Transform| matches!(t, Transform::Reverse { .. } | Transform::Forward { .. });
    transforms.iter().filter(is_derivative).count()
}

impl Entry {
    fn new(name: &str, body: Body, draws: Vec<Draw>) -> Self {
        Self {
            name: name.into(),
            subject: Subject::new(body),
            draws,
            order: 2,
            caught_by: Vec::new(),
            limit: None,
        }
    }

    pub fn at(self, draws: impl Into<Vec<Draw>>) -> Self {
        Self {
            draws: draws.into(),
            ..self
        }
    }

    /// Draws the f64 inputs in `dtype`.
    pub fn dtype(mut self, dtype: DType) -> Self {
        let floats = self
            .draws
            .iter_mut()
            .filter(|draw| draw.dtype == DType::F64);
        floats.for_each(|draw| draw.dtype = dtype);
        self
    }

    /// As [`Entry::dtype`], and the function refuses every other.
    pub fn only(self, dtype: DType) -> Self {
        self.dtype(dtype).with(|subject| subject.only = Some(dtype))
    }

    pub fn third_order(self) -> Self {
        Self { order: 3, ..self }
    }

    /// A kernel with a backward pass and nothing else: no forward mode, second order or `vmap`.
    pub fn reverse_only(self) -> Self {
        self.with(|subject| {
            subject.supports = |transforms| {
                let lacks =
                    |t: &Transform| matches!(t, Transform::Forward { .. } | Transform::Vmap { .. });
                order_of(transforms) <= 1 && !transforms.iter().any(lacks)
            };
        })
    }

    pub fn with(mut self, change: impl FnOnce(&mut Subject)) -> Self {
        change(&mut self.subject);
        self
    }

    pub fn is_right(&self) -> bool {
        self.caught_by.is_empty()
    }

    pub fn inputs(&self, seed: u64) -> Vec<Input> {
        let mut rng = Rng::new(seed, &self.name);
        self.draws
            .iter()
            .enumerate()
            .map(|(i, draw)| draw.input(format!("x{i}"), &mut rng))
            .collect()
    }

    /// Checks the function as a user would, with the default options.
    pub fn check(&self, seed: u64) -> Result<Report, Error> {
        // Shrinking changes no verdict, so one seed of it is enough.
        let options = Options::new()
            .seed(seed)
            .order(self.order)
            .shrink(seed == 0);
        self.check_with(seed, options)
    }

    /// Checks the function at the input that `seed` draws.
    pub fn check_with(&self, seed: u64, options: Options) -> Result<Report, Error> {
        Checker::new(&self.subject.clone(), self.inputs(seed))
            .options(options)
            .run()
    }
}
