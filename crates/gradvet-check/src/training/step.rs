//! What an adapter does for the checker. It runs the model and keeps the tensors; it never judges.
//!
//! A *tap* is a tensor that enters or leaves one call of a module or of a custom function. An
//! adapter that cannot see those gives no taps, and its faults are located among the parameters.

use super::gradient::Gradient;
use crate::model::{CallError, DType, Report};
use serde::{Deserialize, Serialize};

/// One training step of a model: a forward pass to a scalar loss, and its backward pass.
pub trait Step {
    /// The names of the parameters, and of the inputs that require a gradient.
    fn names(&self) -> Vec<String>;

    /// A forward and a backward pass. A run that it cannot make is [`CallError::Unsupported`].
    fn gradient(&self, run: &Run) -> Result<Gradient, CallError>;

    /// A forward pass.
    fn loss(&self, run: &Run) -> Result<Loss, CallError>;

    /// What the runs so far have shown.
    fn traits(&self) -> Result<Traits, CallError> {
        Ok(Traits::default())
    }

    /// Where each of `spots` is, as far as the adapter knows.
    fn places(&self, spots: &[Spot]) -> Result<Vec<Place>, CallError> {
        Ok(vec![Place::default(); spots.len()])
    }

    /// The function checker's report on one call, at the inputs that it gets in the model.
    /// With `shrink`, it looks for a small input that shows a fault.
    fn alone(&self, _call: usize, _shrink: bool) -> Result<Report, CallError> {
        Err(CallError::Unsupported("no part can be run alone".into()))
    }
}

/// The ways to run a step.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Form {
    /// Exactly as the user does.
    #[default]
    Given,
    /// In the same dtypes, but with no compiler and no checkpointing.
    Plain,
    /// The plain form in f64, with the model's own casts to narrower floats left out.
    Wide,
}

/// One run of a step. The default is the user's own.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Run {
    /// Which form.
    pub form: Form,
    /// Whether it has taps.
    pub tapped: bool,
    /// Whether its taps' values and gradients become the *record*.
    pub records: bool,
    /// What is added to parameters and taps.
    pub moves: Vec<Move>,
    /// Taps that pass on their recorded value, and pass back their recorded gradient.
    pub pinned: Vec<usize>,
    /// Pins every tap, so that each gradient shows the error of one module's own code. The
    /// parameters are those of the record's run, rounded as they were there.
    pub follows: bool,
    /// Taps that get their recorded gradient once more, or a random one if they had none.
    pub doubled: Vec<usize>,
    /// The [shortcuts](Traits::shortcuts) or [rules](Traits::rules) that are replaced by their plain meaning.
    pub bypassed: Vec<usize>,
    /// The gradient of the loss, if it is not 1. Results are divided by it again.
    pub scale: Option<f64>,
    /// Rounds the result of each operator.
    pub rounding: Option<Rounding>,
}

impl Run {
    pub(super) fn of(form: Form) -> Self {
        Self {
            form,
            ..Self::default()
        }
    }

    pub(super) fn with(&self, change: impl FnOnce(&mut Self)) -> Self {
        let mut run = self.clone();
        change(&mut run);
        run
    }
}

/// A move of some targets along one direction.
#[derive(Clone, Debug, Serialize)]
pub struct Move {
    /// The `C` of the direction `A C Bᵀ / SIDE`, row by row. If it is empty, each parameter moves
    /// along its own gradient in the given form, scaled to a norm of 1.
    pub mix: Vec<f64>,
    /// Each target, and the multiple of the direction that it moves by.
    pub lengths: Vec<(usize, f64)>,
}

/// How a wide run imitates a narrow format.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Rounding {
    /// The bits of the fraction that are kept.
    pub bits: u32,
    /// This share of the last bit is added before the rest is cut off.
    pub offset: f64,
}

/// The result of a forward pass.
#[derive(Clone, Debug, Default)]
pub struct Loss {
    /// The value of the loss.
    pub value: f64,
    /// For each parameter that moved along its gradient, the product of the two after rounding.
    pub taken: Vec<f64>,
}

/// What sets one step apart from another.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Traits {
    /// The format that the wide form's constants were rounded to, if it is coarser than f32.
    pub constants: Option<DType>,
    /// Whether the wide form may still round to a narrower format, where the adapter cannot see it.
    pub keeps_casts: bool,
    /// How many places in the given form can be bypassed: checkpoints and the compiler.
    pub shortcuts: usize,
    /// How many can be in the wide form: custom derivative rules, and stopped gradients.
    pub rules: usize,
    /// Whether the given form rounds otherwise than the plain one.
    pub compiled: bool,
    /// Whether the two may also draw other random numbers.
    pub other_draws: bool,
    /// The calls that cannot run wide. The wide form takes their results and gradients from the record.
    pub narrow_calls: Vec<usize>,
    /// Those among them whose gradient is intended, whatever it is.
    pub intended_calls: Vec<usize>,
}

/// Something that has a place in the model's code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Spot {
    /// The code that takes a parameter or a tap.
    Target(usize),
    /// A call of a module or of a custom function.
    Call(usize),
    /// A shortcut or a rule.
    Site(usize),
    /// Where the given form's backward pass raised.
    Failure,
}

/// Where a [`Spot`] is.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Place {
    /// The module's path, the custom function, and its file and line; empty if that is not known.
    pub location: String,
    /// The call that shows it when it is checked alone.
    pub call: Option<usize>,
    /// What takes the tensor out of the graph there, such as `detach`.
    pub cut: Option<String>,
    /// Whether the backward pass draws random numbers of its own there.
    pub draws: bool,
}
