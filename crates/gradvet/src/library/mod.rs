//! The engine as a [`Library`].
//!
//! The engine and the catalog both use PyTorch's names, so there is no table here: an operator is
//! covered as soon as the engine has one of its name, with parameters of the same names.

mod arguments;

use crate::adapter::{Engine, call_error, to_engine};
use crate::tracing;
use arguments::Keywords;
use gradvet_catalog::{
    Args, Catalog, Form, FormKind, FreePhase, Implementation, Library, Op, OwnResult, Program,
    Sample, Variant,
};
use gradvet_check::{CallError, Check, DType, Function};
use gradvet_tensor::dispatch::{self, Arg, Operator};
use gradvet_tensor::{Decompositions, ErrorKind, Operand, Result, Tensor};

/// The operator signs that Rust lets a tensor have.
const SIGNS: [&str; 5] = ["+", "-", "*", "/", "%"];

/// What an `out` tensor holds before the call.
const STALE: i64 = 77;

impl Library for Engine {
    fn name(&self) -> String {
        "engine".into()
    }

    fn version(&self) -> String {
        env!("CARGO_PKG_VERSION").into()
    }

    fn implementations(&self, op: &Op) -> Result<Vec<Implementation>, String> {
        operator(op)?;
        // There is no complex dtype with parts in half precision.
        let lacks = |dtype| op.name() == "complex" && matches!(dtype, DType::F16 | DType::BF16);
        let dtypes = op
            .defined_dtypes()
            .iter()
            .filter(|&dtype| to_engine(dtype).is_ok() && !lacks(dtype));
        let forms = op.forms().iter().filter(|form| has(form)).cloned();
        let name = format!("gradvet::{}", op.name().replace('.', "::"));
        Ok(vec![Implementation::new(name, dtypes).forms(forms)])
    }

    fn function<'a>(
        &'a self,
        op: &Op,
        variant: &Variant,
        sample: &Sample,
    ) -> Result<Box<dyn Function + 'a>, CallError> {
        let call = Call::new(op, variant)?;
        Ok(op.adapted(Self, sample, move |args| call.run(&args)))
    }

    fn program<'a>(
        &'a self,
        catalog: &Catalog,
        program: &Program,
    ) -> Result<Box<dyn Function + 'a>, CallError> {
        program.adapted(Self, catalog, |op, variant| {
            let call = Call::new(op, variant)?;
            Ok(Box::new(move |args| call.run(&args)))
        })
    }

    fn own_checks(&self) -> Vec<Check> {
        tracing::CHECKS.into()
    }

    fn run_check(
        &self,
        check: Check,
        op: &Op,
        sample: &Sample,
        seed: u64,
    ) -> Result<OwnResult, CallError> {
        tracing::run_check(&Decompositions::standard(), check, op, sample, seed)
    }

    fn decompositions(&self) -> Vec<String> {
        tracing::decomposition_names(&Decompositions::standard())
    }
}

fn operator(op: &Op) -> Result<&'static Operator, String> {
    dispatch::find(op.name()).ok_or_else(|| "the engine has no such operator".into())
}

/// The engine's name and form for `form`. An operator sign has none.
fn spelling(form: &Form) -> Option<(&str, dispatch::Form)> {
    let name = form.name.as_str();
    match form.kind {
        FormKind::Function => Some((name, dispatch::Form::Function)),
        FormKind::Method => Some((name, dispatch::Form::Method)),
        FormKind::InPlace => Some((name.strip_suffix('_')?, dispatch::Form::InPlace)),
        FormKind::Out => Some((name, dispatch::Form::Out)),
        _ => None,
    }
}

fn has(form: &Form) -> bool {
    match spelling(form) {
        Some((name, kind)) => {
            dispatch::find(name).is_some_and(|it| it.forms().any(|own| own == kind))
        }
        None => SIGNS.contains(&form.name.as_str()),
    }
}

/// One way to call one operator.
pub(crate) struct Call {
    name: String,
    operator: &'static Operator,
    form: Form,
    out_dtype: Option<DType>,
    free_phase: Option<FreePhase>,
}

impl Call {
    pub(crate) fn new(op: &Op, variant: &Variant) -> Result<Self, CallError> {
        let plain = || Form::new(FormKind::Function, op.name());
        let form = variant.form.clone().unwrap_or_else(plain);
        let canonical = operator(op).map_err(CallError::Unsupported)?;
        if !has(&form) {
            return Err(CallError::Unsupported(format!("the engine has no {form}")));
        }
        let named = spelling(&form).and_then(|(name, _)| dispatch::find(name));
        Ok(Self {
            name: op.name().to_owned(),
            operator: named.unwrap_or(canonical),
            form,
            out_dtype: variant.out_dtype,
            free_phase: op.free_phase(),
        })
    }

    /// The engine's own operator for an alias may lack what the form implies.
    fn keywords<'a>(&self, args: &'a Args<Tensor>) -> Result<Keywords<'a>, CallError> {
        if self.name == "index" {
            let input = args.input()?.into();
            return Ok(vec![
                ("input", input),
                ("indices", arguments::indices(args)?),
            ]);
        }
        let mut keywords = arguments::keywords(self.operator, args)?;
        let implied = |name: &str| self.form.implied.iter().any(|(implied, _)| implied == name);
        let takes = |name: &str| self.operator.parameters().any(|known| known == name);
        keywords.retain(|(name, _)| takes(name) || !implied(name));
        Ok(keywords)
    }

    /// Leaves the signs and phases of a factorisation as they come.
    pub(crate) fn with_free_phases(self) -> Self {
        Self {
            free_phase: None,
            ..self
        }
    }

    pub(crate) fn run(&self, args: &Args<Tensor>) -> Result<Vec<Tensor>, CallError> {
        let keywords = self.keywords(args)?;
        let out_dtype = self.out_dtype.map(to_engine).transpose()?;
        let outputs = match spelling(&self.form) {
            Some((name, dispatch::Form::Out)) => into_out(name, keywords, out_dtype),
            Some((name, dispatch::Form::InPlace)) => in_place(name, keywords),
            Some((name, form)) => dispatch::call(name, form, &[], &keywords),
            None => by_sign(&self.form.name, keywords).map(|result| vec![result]),
        };
        let unique = |outputs| match self.free_phase {
            Some(free) => fix_phases(outputs, free),
            None => Ok(outputs),
        };
        outputs.and_then(unique).map_err(call_error)
    }
}

/// A leaf may not be changed, so the receiver is a view of the input.
fn in_place(name: &str, mut keywords: Keywords) -> Result<Vec<Tensor>> {
    if let Some((_, Arg::Tensor(input))) = keywords.iter_mut().find(|(name, _)| *name == "input") {
        *input = input.view(input.shape())?;
    }
    dispatch::call(name, dispatch::Form::InPlace, &[], &keywords)
}

/// The function is called first, for the shape of `out`.
fn into_out(
    name: &str,
    mut keywords: Keywords,
    dtype: Option<gradvet_tensor::DType>,
) -> Result<Vec<Tensor>> {
    let stale = |result: &Tensor| {
        gradvet_tensor::full(result.shape(), STALE, dtype.unwrap_or(result.dtype()))
    };
    let out = match &dispatch::call(name, dispatch::Form::Function, &[], &keywords)?[..] {
        [result] => stale(result)?.into(),
        results => results
            .iter()
            .map(stale)
            .collect::<Result<Vec<_>>>()?
            .into(),
    };
    keywords.push(("out", out));
    dispatch::call(name, dispatch::Form::Out, &[], &keywords)
}

fn by_sign(sign: &str, keywords: Keywords) -> Result<Tensor> {
    let lacks = || ErrorKind::Unsupported(format!("`{sign}` takes no such operands")).into();
    let mut args = keywords.into_iter().map(|(_, arg)| arg);
    let Some(Arg::Tensor(left)) = args.next() else {
        return Err(lacks());
    };
    let right: Operand = match args.next() {
        Some(Arg::Tensor(tensor)) => tensor.into(),
        Some(Arg::Scalar(scalar)) => scalar.into(),
        None if sign == "-" => return Ok(-left),
        _ => return Err(lacks()),
    };
    match sign {
        "+" => Ok(left + right),
        "-" => Ok(left - right),
        "*" => Ok(left * right),
        "/" => Ok(left / right),
        "%" => Ok(left % right),
        _ => Err(lacks()),
    }
}

/// Takes the free signs or phases out of a decomposition, as [`FreePhase`] describes.
fn fix_phases(mut outputs: Vec<Tensor>, free: FreePhase) -> Result<Vec<Tensor>> {
    let columns = outputs[free.columns].clone();
    if columns.sizes()?.contains(&0) {
        return Ok(outputs);
    }
    let first_row = columns.narrow(-2, 0, 1)?;
    outputs[free.columns] = columns.mul(first_row.conj()?)?;
    if let Some(rows) = free.rows {
        outputs[rows] = outputs[rows].mul(first_row.transpose(-1, -2)?)?;
    }
    Ok(outputs)
}
