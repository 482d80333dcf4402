//! A Python object as a [`Library`]. `python/gradvet/_libraries/catalog.py` is the other half.

use crate::array::value_error;
use crate::function::{Interruption, PythonFunction};
use crate::report::describe_inputs;
use crate::suite::parse_all;
use gradvet_catalog::{
    Arg, Form, FormKind, Implementation, Library, Op, OwnResult, Sample, Variant,
};
use gradvet_check::{CallError, Check, Function};
use pyo3::prelude::*;
use serde_json::{Value, json};

/// An instance of `gradvet._libraries.catalog.Library`.
pub struct PythonLibrary {
    object: Py<PyAny>,
    name: String,
    version: String,
    interruption: Interruption,
}

impl PythonLibrary {
    /// Imports `torch` or `jax`, and gradvet's table of its operators.
    pub fn open(name: &str, interruption: &Interruption) -> Result<Self, String> {
        let opened = interruption.attempt(|py| {
            let libraries = py.import("gradvet._libraries")?;
            let object = libraries.call_method1("open_library", (name,))?;
            Ok(Self {
                name: name.to_owned(),
                version: object.getattr("version")?.extract()?,
                object: object.unbind(),
                interruption: interruption.clone(),
            })
        });
        opened.map_err(|error| error.to_string())
    }
}

impl Library for PythonLibrary {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn version(&self) -> String {
        self.version.clone()
    }

    fn implementations(&self, op: &Op) -> Result<Vec<Implementation>, String> {
        let found = self.interruption.attempt(|py| {
            let arguments = (describe_op(op).to_string(),);
            let found = self
                .object
                .call_method1(py, "implementations_json", arguments)?;
            serde_json::from_str(found.extract(py)?).map_err(value_error)
        });
        found.map_err(|error| error.to_string())
    }

    fn function<'a>(
        &'a self,
        op: &Op,
        variant: &Variant,
        sample: &Sample,
    ) -> Result<Box<dyn Function + 'a>, CallError> {
        let variant = json!({
            "implementation": variant.implementation,
            "form": variant.form.as_ref().map(|form| describe_form(form, op)),
            "out_dtype": variant.out_dtype,
        });
        let [op, variant, sample] =
            [describe_op(op), variant, describe_sample(sample)].map(|json| json.to_string());
        let function = self.interruption.attempt(|py| {
            self.object
                .call_method1(py, "function_json", (op, variant, sample))
        })?;
        Ok(Box::new(PythonFunction::new(function, &self.interruption)))
    }

    fn own_checks(&self) -> Vec<Check> {
        self.interruption.ask(|py| {
            let names: Vec<String> = self.object.getattr(py, "own_checks")?.extract(py)?;
            parse_all(&names)
        })
    }

    fn run_check(
        &self,
        check: Check,
        op: &Op,
        sample: &Sample,
        seed: u64,
    ) -> Result<OwnResult, CallError> {
        let is_alias = |form: &&Form| form.kind == FormKind::Function && form.name != op.name();
        let aliases = op.forms().iter().filter(is_alias);
        let aliases = aliases.filter(|form| form.accepts(sample));
        let aliases: Value = aliases.map(|form| describe_form(form, op)).collect();
        let [op, described, aliases] =
            [describe_op(op), describe_sample(sample), aliases].map(|json| json.to_string());
        let inputs = describe_inputs(&sample.inputs());
        self.interruption.attempt(|py| {
            let arguments = (check.name(), op, described, inputs, aliases, seed);
            let result = self.object.call_method1(py, "run_check_json", arguments)?;
            serde_json::from_str(result.extract(py)?).map_err(value_error)
        })
    }

    fn decompositions(&self) -> Vec<String> {
        self.interruption
            .ask(|py| self.object.call_method0(py, "decompositions")?.extract(py))
    }
}

/// No operator declares a constant output past this many.
const MOST_OUTPUTS: usize = 8;

fn describe_op(op: &Op) -> Value {
    let parameters = |keyword_only: bool| -> Vec<&str> {
        let chosen = op.parameters().iter();
        let chosen = chosen.filter(|parameter| parameter.keyword_only == keyword_only);
        chosen.map(|parameter| parameter.name.as_str()).collect()
    };
    let forms = op.forms().iter().map(|form| describe_form(form, op));
    let constant = (0..MOST_OUTPUTS).filter(|&index| op.is_constant_output(index));
    json!({
        "name": op.name(),
        "positional": parameters(false),
        "keywords": parameters(true),
        "forms": forms.collect::<Vec<_>>(),
        "dtypes": op.defined_dtypes().iter().collect::<Vec<_>>(),
        "is_differentiable": op.is_differentiable(),
        "is_random": op.is_random(),
        "constant_outputs": constant.collect::<Vec<_>>(),
        "free_phase": op.free_phase().map(|phase| (phase.columns, phase.rows)),
    })
}

fn describe_form(form: &Form, op: &Op) -> Value {
    let arguments = form.arguments(op);
    json!({ "stored": form, "positional": arguments.positional, "keywords": arguments.keywords })
}

/// The arguments by name, with each tensor as its place among the inputs.
fn describe_sample(sample: &Sample) -> Value {
    fn describe(arg: &Arg, tensors: &mut usize) -> Value {
        match arg {
            Arg::Tensor(_) => {
                *tensors += 1;
                json!({ "tensor": *tensors - 1 })
            }
            Arg::List(items) => {
                let items: Vec<_> = items.iter().map(|item| describe(item, tensors)).collect();
                json!({ "list": items })
            }
            other => json!(other),
        }
    }
    let mut tensors = 0;
    let args = sample.args();
    args.map(|(name, arg)| json!([name, describe(arg, &mut tensors)]))
        .collect()
}
