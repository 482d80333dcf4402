//! The [`Library`] trait: how the suite reaches a tensor library's operators.

use crate::{Catalog, Form, Op, Program, Sample, Settings};
use gradvet_check::{CallError, Check, CheckResult, DType, Finding, Function, Verdict};
use serde::{Deserialize, Serialize};

/// A tensor library under audit. It converts and calls; it never judges.
pub trait Library {
    /// The name in reports, such as `candle`.
    fn name(&self) -> String;

    /// The version in reports.
    fn version(&self) -> String;

    /// The library's implementations of `op`, the main one first, or why it is not covered.
    fn implementations(&self, op: &Op) -> Result<Vec<Implementation>, String>;

    /// The call `sample` as a function of [`Sample::inputs`], with PyTorch's outputs in order.
    ///
    /// Options that the library lacks are [`CallError::Unsupported`], here or from the function.
    /// An invalid call goes through to the library, which is the one to refuse it. See
    /// [`FormKind`](crate::FormKind) for what each form returns, and [`Op::free_phase`],
    /// [`Op::is_random`] and [`Op::is_constant_output`] for what some operators need.
    fn function<'a>(
        &'a self,
        op: &Op,
        variant: &Variant,
        sample: &Sample,
    ) -> Result<Box<dyn Function + 'a>, CallError>;

    /// `program` as a function of its inputs, for `gradvet fuzz`. See [`Program::adapted`].
    fn program<'a>(
        &'a self,
        _catalog: &Catalog,
        _program: &Program,
    ) -> Result<Box<dyn Function + 'a>, CallError> {
        Err(CallError::Unsupported(format!(
            "the adapter of {} runs no programs",
            self.name()
        )))
    }

    /// A Python script that shows `finding` on `program`, and needs the library alone.
    #[doc(hidden)]
    fn script(&self, _catalog: &Catalog, _program: &Program, _finding: &Finding) -> Option<String> {
        None
    }

    /// The trusted function for an entry that the library has supplied, if there is one.
    #[doc(hidden)]
    fn own_reference<'a>(&'a self, _op: &Op, _sample: &Sample) -> Option<Box<dyn Function + 'a>> {
        None
    }

    /// Takes on `settings`, before any other call. Gives the library's own catalog if they name one.
    /// The error says what is missing, and how to get it.
    fn configure(&mut self, settings: &Settings) -> Result<Option<Catalog>, String> {
        settings.require_plain(&self.name()).map(|()| None)
    }

    /// The flag or the skip by which the library's own tests leave this one out, if they do.
    fn exemption(&self, _op: &Op, _dtype: DType, _check: Check) -> Option<String> {
        None
    }

    /// The checks that only the library can run, such as `trace` and `decomposition`. With `compiled`
    /// among them, that check runs on the library's functions.
    fn own_checks(&self) -> Vec<Check> {
        Vec::new()
    }

    /// Runs one of [`Library::own_checks`] on one sample.
    fn run_check(
        &self,
        check: Check,
        _op: &Op,
        _sample: &Sample,
        _seed: u64,
    ) -> Result<OwnResult, CallError> {
        Ok(CheckResult::new(check, Verdict::Unsupported).into())
    }

    /// The name of every decomposition that the library has, so that a report can list those
    /// that never ran.
    fn decompositions(&self) -> Vec<String> {
        Vec::new()
    }
}

/// What [`Library::run_check`] found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct OwnResult {
    /// The verdict and the findings.
    pub result: CheckResult,
    /// Those of [`Library::decompositions`] that ran.
    #[serde(default)]
    pub decompositions_run: Vec<String>,
    /// The operators that were dispatched and have no decomposition.
    #[serde(default)]
    pub without_decomposition: Vec<String>,
}

impl From<CheckResult> for OwnResult {
    fn from(result: CheckResult) -> Self {
        Self {
            result,
            decompositions_run: Vec::new(),
            without_decomposition: Vec::new(),
        }
    }
}

/// One way in which a library computes an operator, such as a fused kernel.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Implementation {
    /// What the library calls it, such as `candle_nn::ops::softmax_last_dim`.
    pub name: String,
    /// The dtypes in which it claims to run.
    pub dtypes: Vec<DType>,
    /// The dtypes in which it claims a gradient.
    pub backward_dtypes: Vec<DType>,
    /// The other ways to call it, which `variants` compares with the plain call.
    #[serde(default)]
    pub forms: Vec<Form>,
}

impl Implementation {
    /// One that claims to run in `dtypes`, with a gradient in the floating and complex ones.
    pub fn new(name: impl Into<String>, dtypes: impl IntoIterator<Item = DType>) -> Self {
        let dtypes: Vec<_> = dtypes.into_iter().collect();
        let mut backward_dtypes = dtypes.clone();
        backward_dtypes.retain(|dtype| dtype.is_differentiable());
        Self {
            name: name.into(),
            dtypes,
            backward_dtypes,
            forms: Vec::new(),
        }
    }

    /// Claims a gradient in exactly these dtypes.
    pub fn backward(mut self, dtypes: impl IntoIterator<Item = DType>) -> Self {
        self.backward_dtypes = dtypes.into_iter().collect();
        self
    }

    /// Offers these forms: some of [`Op::forms`], or the library's own.
    pub fn forms(mut self, forms: impl IntoIterator<Item = Form>) -> Self {
        self.forms.extend(forms);
        self
    }
}

/// Which implementation to call, and how. The default is the plain call of the main one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Variant {
    /// The [`Implementation::name`]; `None` is the main one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub implementation: Option<String>,
    /// One of [`Implementation::forms`]; `None` is the plain call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub form: Option<Form>,
    /// For an `out` form, the dtype of the first `out` tensor; `None` is the result's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub out_dtype: Option<DType>,
    /// What is called in place of one operator. The sample then holds its inputs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub program: Option<Box<Program>>,
}

impl Variant {
    /// The plain call of `implementation`.
    pub fn of(implementation: &Implementation) -> Self {
        Self {
            implementation: Some(implementation.name.clone()),
            ..Self::default()
        }
    }

    /// Calls through `form`.
    pub fn form(mut self, form: Form) -> Self {
        self.form = Some(form);
        self
    }

    /// Gives an `out` form a tensor of this dtype to write to.
    pub fn out_dtype(mut self, dtype: DType) -> Self {
        self.out_dtype = Some(dtype);
        self
    }
}
