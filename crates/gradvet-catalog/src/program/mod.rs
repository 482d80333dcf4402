//! A [`Program`]: several operators of the catalog, each on inputs and earlier results.

mod generator;
mod operands;
mod validator;

pub use generator::Generator;
pub use validator::Validator;

use crate::{Args, Catalog, FormKind, Op, Sample, Variant};
use gradvet_check::adapter::{Adapted, Adapter};
use gradvet_check::{CallError, Function};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::fmt;

/// A straight-line program. Its inputs are kept apart from it, as an operator's are.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Program {
    /// The calls, in order.
    pub steps: Vec<Step>,
    /// What it returns.
    pub outputs: Vec<Operand>,
}

/// One call in a program.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Step {
    /// The operator's name in the catalog.
    pub op: String,
    /// How it is called. An in-place form overwrites its receiver, and not a copy.
    #[serde(default)]
    pub variant: Variant,
    /// The arguments. Its tensors only hold the places of the `operands`.
    pub sample: Sample,
    /// One for each of the sample's tensors.
    pub operands: Vec<Operand>,
}

/// A tensor in a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Operand {
    /// The input at this place.
    Input(usize),
    /// Of the step at the first place, the output at the second.
    Result(usize, usize),
}

/// One operator of a library whose tensors are `T`.
pub type Callee<'a, T> = Box<dyn Fn(Args<T>) -> Result<Vec<T>, CallError> + 'a>;

impl Step {
    /// The call `sample` of `op`, on `operands`.
    pub fn new(op: &Op, variant: Variant, sample: Sample, operands: Vec<Operand>) -> Self {
        Self {
            op: op.name().to_owned(),
            variant,
            sample,
            operands,
        }
    }

    /// Whether it overwrites its first operand.
    pub fn is_in_place(&self) -> bool {
        let form = self.variant.form.as_ref();
        form.is_some_and(|it| it.kind == FormKind::InPlace)
    }

    /// Its operator in `catalog`.
    pub fn op<'c>(&self, catalog: &'c Catalog) -> Result<&'c Op, CallError> {
        let found = catalog.get(&self.op);
        found.map_err(|unknown| CallError::Unsupported(unknown.to_string()))
    }
}

impl Program {
    /// What stands between operators in [`name`](Self::name).
    pub const JOINT: &str = " + ";

    /// One call, on the sample's own tensors. With no outputs named, it returns those of the call.
    pub fn of(op: &Op, variant: &Variant, sample: &Sample) -> Self {
        let operands = (0..sample.tensors().count()).map(Operand::Input).collect();
        Self {
            steps: vec![Step::new(op, variant.clone(), sample.clone(), operands)],
            outputs: Vec::new(),
        }
    }

    /// Its distinct operators in alphabetical order, such as `exp + sum`.
    pub fn name(&self) -> String {
        let names: BTreeSet<&str> = self.steps.iter().map(|step| &*step.op).collect();
        Vec::from_iter(names).join(Self::JOINT)
    }

    /// Runs it on `inputs`. `call` gets the place of each step, and its operands.
    pub fn run<T: Clone>(
        &self,
        inputs: &[T],
        mut call: impl FnMut(usize, &[T]) -> Result<Vec<T>, CallError>,
    ) -> Result<Vec<T>, CallError> {
        let mut results: Vec<Vec<T>> = Vec::new();
        let gather = |operands: &[Operand], results: &[Vec<T>]| {
            let each = operands.iter().map(|&operand| {
                let found = match operand {
                    Operand::Input(at) => inputs.get(at),
                    Operand::Result(step, at) => results.get(step).and_then(|it| it.get(at)),
                };
                let missing = || CallError::Raised(format!("the program has no {operand}"));
                found.cloned().ok_or_else(missing)
            });
            each.collect::<Result<Vec<T>, _>>()
        };
        for (at, step) in self.steps.iter().enumerate() {
            results.push(call(at, &gather(&step.operands, &results)?)?);
        }
        match self.outputs.is_empty() {
            true => Ok(results.pop().unwrap_or_default()),
            false => gather(&self.outputs, &results),
        }
    }

    /// Answers [`Library::program`](crate::Library::program). `callee` gives what
    /// [`Op::adapted`] takes for each operator.
    pub fn adapted<'a, A: Adapter + 'a>(
        &self,
        adapter: A,
        catalog: &Catalog,
        callee: impl Fn(&Op, &Variant) -> Result<Callee<'a, A::Tensor>, CallError>,
    ) -> Result<Box<dyn Function + 'a>, CallError> {
        let steps = self.steps.iter();
        let callees = steps.map(|step| callee(step.op(catalog)?, &step.variant));
        let (callees, program) = (callees.collect::<Result<Vec<_>, _>>()?, self.clone());
        let body = move |inputs: &[A::Tensor]| {
            program.run(inputs, |at, operands| {
                callees[at](program.steps[at].sample.bind(operands))
            })
        };
        Ok(Box::new(Adapted::new(adapter, Box::new(body))))
    }
}

/// `x0` for an input, `t1` for a step's first output, and `t1.1` for its second.
impl fmt::Display for Operand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Input(at) => write!(f, "x{at}"),
            Self::Result(step, 0) => write!(f, "t{step}"),
            Self::Result(step, at) => write!(f, "t{step}.{at}"),
        }
    }
}

/// `t0 = exp(x0); t1 = sum(t0, dim=0); return t1`.
impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let listed = |operands: &[Operand]| -> Vec<String> {
            operands.iter().map(Operand::to_string).collect()
        };
        for (at, step) in self.steps.iter().enumerate() {
            let name = step.variant.form.as_ref().map_or(&step.op, |it| &it.name);
            let mut arguments = listed(&step.operands);
            arguments.extend(Some(step.sample.options()).filter(|it| !it.is_empty()));
            write!(f, "t{at} = {name}({}); ", arguments.join(", "))?;
        }
        write!(f, "return {}", listed(&self.outputs).join(", "))
    }
}
