//! An [`Op`]: the description of one operator, from which every check follows.

mod describe;
mod domain;
mod dtypes;
mod form;
mod samples;

pub use domain::{Domain, Poles};
pub use dtypes::DTypes;
pub use form::{Arguments, Form, FormKind};
pub use samples::ErrorInput;

use crate::Sample;
use crate::draw::{Generator, Reach};
use gradvet_check::{Array, DType};
use std::{fmt, sync::Arc};

type Predicate = Arc<dyn Fn(&Sample) -> bool + Send + Sync>;
type Supplier<T> = Arc<dyn Fn(DType, u64) -> Result<Vec<T>, String> + Send + Sync>;
type Law = Arc<dyn Fn(&Sample, &[Array]) -> Result<(), String> + Send + Sync>;

/// One operator. Names, arguments and semantics are PyTorch's.
#[derive(Clone)]
pub struct Op {
    name: String,
    family: Family,
    parameters: Vec<Parameter>,
    aliases: Vec<String>,
    forms: Vec<Form>,
    domain: Domain,
    dtypes: DTypes,
    promotes_integers: bool,
    differentiable: bool,
    constant_outputs: Vec<usize>,
    data_dependent_shape: bool,
    free_phase: Option<FreePhase>,
    random: bool,
    no_batched_grad: Option<String>,
    no_batched_gradgrad: Option<String>,
    admits: Option<Predicate>,
    determined: Option<Predicate>,
    law: Option<Law>,
    generators: Vec<Generator>,
    supplier: Option<Supplier<Sample>>,
    refusals: Option<Supplier<(String, Sample)>>,
    rationed: bool,
    extremes: Vec<Generator>,
    reach: Reach,
    errors: Vec<(String, Generator)>,
}

/// A group of related operators.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Family {
    Unary,
    Binary,
    Comparison,
    Reduction,
    Sorting,
    Shape,
    Indexing,
    Creation,
    Product,
    Linalg,
    Activation,
    Layer,
    Loss,
    Special,
    Fft,
    Backward,
    Custom,
}

impl fmt::Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// One parameter of an operator.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Parameter {
    /// PyTorch's name for it.
    pub name: String,
    /// Whether it is passed by keyword.
    pub keyword_only: bool,
}

/// Outputs whose vectors are each unique only up to a sign or a phase.
///
/// The adapter takes the freedom out with its library's own operators, so that the outputs are a
/// smooth function that every library agrees on. With `p = outputs[columns][..., :1, :]`, it
/// returns `outputs[columns] * conj(p)` and `outputs[rows] * p.transpose(-1, -2)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FreePhase {
    /// The output whose columns are free.
    pub columns: usize,
    /// The output whose rows take the opposite phases.
    pub rows: Option<usize>,
}

impl Op {
    /// The canonical name, which results carry.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The canonical name, then the aliases.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        std::iter::once(&self.name)
            .chain(&self.aliases)
            .map(String::as_str)
    }

    /// The group that it belongs to.
    pub fn family(&self) -> Family {
        self.family
    }

    /// The parameters, in order. Every sample has each of them.
    pub fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }

    /// Every way to call it in PyTorch but the plain one, aliases included.
    pub fn forms(&self) -> &[Form] {
        &self.forms
    }

    /// The dtypes in which the operator has a meaning. A library may claim fewer, or more.
    pub fn defined_dtypes(&self) -> DTypes {
        self.dtypes
    }

    /// Whether integer inputs give a floating result, which an in-place form must refuse.
    pub fn gives_floats(&self) -> bool {
        self.promotes_integers
    }

    /// Whether its samples come from a library's own catalog, and follow no signature.
    #[doc(hidden)]
    pub fn is_supplied(&self) -> bool {
        self.supplier.is_some()
    }

    /// Whether it has more samples than a test can take.
    #[doc(hidden)]
    pub fn is_rationed(&self) -> bool {
        self.rationed
    }

    /// Whether any output carries a derivative.
    pub fn is_differentiable(&self) -> bool {
        self.differentiable
    }

    /// Whether the output at `index` carries no derivative, even if it is floating.
    pub fn is_constant_output(&self, index: usize) -> bool {
        !self.differentiable || self.constant_outputs.contains(&index)
    }

    /// Whether an output's shape depends on the values, so that `vmap` cannot apply.
    pub fn has_data_dependent_shape(&self) -> bool {
        self.data_dependent_shape
    }

    /// The outputs that the adapter must make unique.
    pub fn free_phase(&self) -> Option<FreePhase> {
        self.free_phase
    }

    /// Whether it draws random numbers. The adapter then gives every call the same random state,
    /// and every member of a batch the same draws, or answers that it cannot.
    pub fn is_random(&self) -> bool {
        self.random
    }

    /// Whether `batched` tries first derivatives.
    pub fn check_batched_grad(&self) -> bool {
        self.no_batched_grad.is_none()
    }

    /// Whether `batched` tries second derivatives.
    pub fn check_batched_gradgrad(&self) -> bool {
        self.no_batched_gradgrad.is_none()
    }

    /// Why batched checks are turned off, for each that is.
    pub fn batching_exemptions(&self) -> impl Iterator<Item = &str> {
        let reasons = self.no_batched_grad.iter().chain(&self.no_batched_gradgrad);
        reasons.map(String::as_str)
    }

    /// Whether the operator is defined for this call. Exploring must stay where it is: give
    /// `|arrays| op.admits(&sample.with_arrays(arrays))` to `Checker::admit`.
    pub fn admits(&self, sample: &Sample) -> bool {
        self.admits.as_ref().is_none_or(|admits| admits(sample))
    }

    /// Whether this call has only one right result, so that `value` can compare it with a
    /// reference. It has several when it is random, or returns the index of a tie.
    pub fn is_determined(&self, sample: &Sample) -> bool {
        self.determined.as_ref().is_none_or(|holds| holds(sample))
    }

    /// Judges `outputs` without a reference, as `value` must where the call is not determined.
    /// `None` if the entry states no law; the error says how the outputs break it.
    pub fn check_law(&self, sample: &Sample, outputs: &[Array]) -> Option<Result<(), String>> {
        self.law.as_ref().map(|law| law(sample, outputs))
    }
}

/// The signature: `add(input, other, *, alpha)`.
impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut names: Vec<_> = self.parameters.iter().map(|p| p.name.as_str()).collect();
        if let Some(at) = self.parameters.iter().position(|p| p.keyword_only) {
            names.insert(at, "*");
        }
        write!(f, "{}({})", self.name, names.join(", "))
    }
}

impl fmt::Debug for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Op({self})")
    }
}
