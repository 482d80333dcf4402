//! The catalog's types as JSON, for `python/gradvet/_libraries/catalog.py` to read.

use gradvet_catalog::{Arg, Catalog, Form, Op, Program, Sample, Variant};
use gradvet_check::CallError;
use serde_json::{Value, json};

/// No operator declares a constant output past this many.
const MOST_OUTPUTS: usize = 8;

pub fn describe_op(op: &Op) -> Value {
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

pub fn describe_form(form: &Form, op: &Op) -> Value {
    let arguments = form.arguments(op);
    json!({ "stored": form, "positional": arguments.positional, "keywords": arguments.keywords })
}

/// The arguments by name, with each tensor as its place among the inputs.
pub fn describe_sample(sample: &Sample) -> Value {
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
    let args: Value = args
        .map(|(name, arg)| json!([name, describe(arg, &mut tensors)]))
        .collect();
    let differentiable: Value = sample.inputs().iter().map(|it| it.differentiable).collect();
    json!({ "args": args, "differentiable": differentiable })
}

fn describe_variant(variant: &Variant, op: &Op) -> Value {
    json!({
        "implementation": variant.implementation,
        "form": variant.form.as_ref().map(|form| describe_form(form, op)),
        "out_dtype": variant.out_dtype,
    })
}

/// The operator, the variant and the sample, each as text.
pub fn describe_call(op: &Op, variant: &Variant, sample: &Sample) -> (String, String, String) {
    let parts = [
        describe_op(op),
        describe_variant(variant, op),
        describe_sample(sample),
    ];
    parts.map(|it| it.to_string()).into()
}

/// Each step has its operator, variant and sample as text, as a single call does.
pub fn describe_program(program: &Program, catalog: &Catalog) -> Result<Value, CallError> {
    let steps = program.steps.iter().map(|step| {
        let call = describe_call(step.op(catalog)?, &step.variant, &step.sample);
        Ok(json!({ "call": call, "operands": step.operands }))
    });
    let steps = steps.collect::<Result<Value, CallError>>()?;
    Ok(json!({ "steps": steps, "outputs": program.outputs }))
}
