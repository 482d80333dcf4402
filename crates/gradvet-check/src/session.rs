//! The state of one run, and the one place where a function is called.

use crate::derivative::InnerPrecision;
use crate::precision::{narrowed, typical, widened};
use crate::{Array, Audience, CallError, DType, Function, Input, Transform, catch_panic};
use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap};

/// Says whether the function may be shown these inputs.
pub(crate) type Admit<'a> = dyn Fn(&[Array]) -> bool + 'a;

/// What a call costs beyond its elements, in elements.
const CALL_OVERHEAD: u64 = 2_000;

/// What `gradcheck`'s caller chose in place of the checker's own judgement.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Allowance {
    pub absolute: f64,
    pub relative: f64,
    pub first_step: Option<f64>,
    pub nondeterminism: Option<f64>,
    pub any_gradient_dtype: bool,
}

pub(crate) struct Session<'a> {
    pub function: &'a dyn Function,
    /// The reference, or the counterpart in a comparison.
    pub reference: Option<&'a dyn Function>,
    pub admit: Option<&'a Admit<'a>>,
    pub audience: Audience,
    pub allowance: Allowance,
    /// The typical magnitude of each given input.
    pub scales: Vec<f64>,
    /// The precision found inside each derivative, by its transforms and format.
    pub inner: RefCell<HashMap<(Vec<Transform>, DType), InnerPrecision>>,
    /// Whether each derivative works in f32 when it is given f64, by its transforms.
    pub single: RefCell<HashMap<Vec<Transform>, bool>>,
    /// The half format that the function casts to, by the format that it is given.
    pub half: RefCell<HashMap<DType, Option<DType>>>,
    /// The operators that were batched by a loop since this was last emptied.
    pub fallback_loops: RefCell<BTreeSet<String>>,
    /// How many outputs the function itself has, from its first call on.
    pub output_count: Cell<usize>,
    /// While this is set, a gap counts as a fault without the search for innocent explanations.
    pub hasty: Cell<bool>,
    work: Cell<u64>,
    interrupted: Cell<bool>,
}

impl<'a> Session<'a> {
    pub fn new(function: &'a dyn Function, given: &[Input]) -> Self {
        Self {
            function,
            reference: None,
            admit: None,
            audience: Audience::default(),
            allowance: Allowance::default(),
            scales: given
                .iter()
                .map(|input| typical(&input.array.values()))
                .collect(),
            inner: RefCell::default(),
            single: RefCell::default(),
            half: RefCell::default(),
            fallback_loops: RefCell::default(),
            output_count: Cell::new(0),
            hasty: Cell::new(false),
            work: Cell::new(0),
            interrupted: Cell::new(false),
        }
    }

    /// How many inputs the function itself has.
    pub fn arity(&self) -> usize {
        self.scales.len()
    }

    /// The typical magnitude of the given input at this place; 1 for zeros, cotangents and tangents.
    pub fn scale(&self, input: usize) -> f64 {
        self.scales
            .get(input)
            .copied()
            .filter(|&scale| scale > 0.0)
            .unwrap_or(1.0)
    }

    /// The cost of all calls so far. Budgets count this and not time, so that runs repeat.
    pub fn work(&self) -> u64 {
        self.work.get()
    }

    pub fn interrupted(&self) -> bool {
        self.interrupted.get()
    }

    /// The function under check, untransformed.
    pub fn view(&self) -> View<'_> {
        View {
            session: self,
            function: self.function,
            transforms: Vec::new(),
            cast: None,
        }
    }
}

/// A function under a stack of transforms, which is a function too.
#[derive(Clone)]
pub(crate) struct View<'a> {
    pub session: &'a Session<'a>,
    pub function: &'a dyn Function,
    pub transforms: Vec<Transform>,
    pub cast: Option<Cast>,
}

/// Inputs in the `working` format reach the function in the `given` one, and its results are
/// rounded back.
#[derive(Clone, Copy)]
pub(crate) struct Cast {
    pub working: DType,
    pub given: DType,
}

impl<'a> View<'a> {
    /// This view under one more transform.
    pub fn then(&self, transform: Transform) -> Self {
        let mut view = self.clone();
        view.transforms.push(transform);
        view
    }

    /// This view without its last transform.
    pub fn inner(&self) -> Self {
        let mut view = self.clone();
        view.transforms.pop();
        view
    }

    /// The same transforms over the reference.
    pub fn of_reference(&self) -> Option<Self> {
        Some(Self {
            function: self.session.reference?,
            ..self.clone()
        })
    }

    /// How many times the function is differentiated.
    pub fn order(&self) -> usize {
        self.transforms
            .iter()
            .filter(|transform| transform.differentiates())
            .count()
    }

    pub fn eval(&self, inputs: &[Array]) -> Result<Vec<Array>, CallError> {
        let Some(Cast { working, given }) = self.cast else {
            return self.call(inputs);
        };
        let wide: Vec<Array> = inputs.iter().map(|x| widened(x, given)).collect();
        let outputs = self.call(&wide)?;
        Ok(outputs.iter().map(|y| narrowed(y, working)).collect())
    }

    fn call(&self, inputs: &[Array]) -> Result<Vec<Array>, CallError> {
        let session = self.session;
        if session.interrupted() {
            return Err(CallError::Interrupted);
        }
        let elements: usize = inputs.iter().map(Array::len).sum();
        session
            .work
            .set(session.work() + CALL_OVERHEAD + elements as u64);
        let outputs = catch_panic(|| self.function.call(&self.transforms, inputs))
            .inspect_err(|error| session.interrupted.set(*error == CallError::Interrupted))?;
        session
            .fallback_loops
            .borrow_mut()
            .extend(outputs.fallback_loops);
        Ok(outputs.arrays)
    }

    /// What findings call the output at `index`.
    pub fn output_name(&self, inputs: &[Input], index: usize) -> String {
        let own = self.session.output_count.get();
        match self.transforms.last() {
            None => self
                .function
                .output_name(index)
                .unwrap_or_else(|| match own {
                    1 => "output".to_owned(),
                    _ => format!("output.{index}"),
                }),
            Some(Transform::Reverse { wrt, .. }) if index < wrt.len() => {
                format!("grad({})", inputs[wrt[index]].name)
            }
            Some(Transform::Forward { outputs, .. }) if index < outputs.len() => {
                format!("jvp({})", self.inner().output_name(inputs, outputs[index]))
            }
            Some(&Transform::Reused { input }) if index >= own => {
                let when = if index == own { "before" } else { "after" };
                format!("({0}*{0} {when})", inputs[input].name)
            }
            Some(_) => self.inner().output_name(inputs, index),
        }
    }
}
