//! A catalog whose entries and samples a Python library supplies.

use crate::array::{HostArray, value_error};
use crate::function::Interruption;
use gradvet_catalog::{Arg, Catalog, DTypes, Op, Sample};
use gradvet_check::{DType, Input};
use pyo3::prelude::*;
use serde::Deserialize;
use serde_json::Value;
use std::sync::{Arc, Mutex, PoisonError};

/// An instance of `gradvet._libraries.supplying.Supplied`: its arguments in JSON, and its tensors.
#[derive(FromPyObject)]
struct Supplied<'py>(String, Vec<Tensor<'py>>);

/// The values, whether they are differentiated, and a `Structure` in JSON.
#[derive(FromPyObject)]
struct Tensor<'py>(Bound<'py, HostArray>, bool, String);

/// An instance of `gradvet._libraries.supplying.Entry`.
#[derive(Deserialize)]
struct Entry {
    name: String,
    is_builtin: bool,
    is_rationed: bool,
    without_batched_grad: Option<String>,
    without_batched_gradgrad: Option<String>,
}

/// An operator, a dtype and a seed.
type Key = (String, DType, u64);

/// Asks the library for samples, and keeps the last: the tests of a dtype run one after another.
struct Source {
    library: Py<PyAny>,
    interruption: Interruption,
    last: Mutex<Option<(Key, Vec<Sample>)>>,
}

/// The entries of `library`, if it has its own.
pub fn catalog(
    library: &Bound<'_, PyAny>,
    interruption: &Interruption,
) -> PyResult<Option<Catalog>> {
    let entries = library.call_method0("entries_json")?;
    let entries: Option<Vec<Entry>> =
        serde_json::from_str(entries.extract()?).map_err(value_error)?;
    let Some(entries) = entries else {
        return Ok(None);
    };
    let source = Arc::new(Source {
        library: library.clone().unbind(),
        interruption: interruption.clone(),
        last: Mutex::default(),
    });
    let (mut catalog, builtin) = (Catalog::new(), Catalog::builtin());
    for entry in entries {
        let op = match entry.is_builtin {
            true => builtin.get(&entry.name).map_err(value_error)?.clone(),
            false => entry.op(&source),
        };
        catalog.add(op).map_err(value_error)?;
    }
    Ok(Some(catalog))
}

impl Entry {
    fn op(&self, source: &Arc<Source>) -> Op {
        let [valid, invalid] = [(); 2].map(|()| (Arc::clone(source), self.name.clone()));
        let op = Op::new(&self.name)
            .dtypes(DTypes::ALL)
            .supplied_by(move |dtype, seed| valid.0.samples(&valid.1, dtype, seed))
            .refusals_supplied_by(move |dtype, seed| invalid.0.refusals(&invalid.1, dtype, seed));
        let op = if self.is_rationed { op.rationed() } else { op };
        let op =
            (self.without_batched_grad.iter()).fold(op, |op, why| op.without_batched_grad(why));
        (self.without_batched_gradgrad.iter()).fold(op, |op, why| op.without_batched_gradgrad(why))
    }
}

impl Source {
    fn refusals(
        &self,
        name: &str,
        dtype: DType,
        seed: u64,
    ) -> Result<Vec<(String, Sample)>, String> {
        let refusals = self.interruption.attempt(|py| {
            let arguments = (name, dtype.name(), seed);
            let supplied = self.library.bind(py).call_method1("refusals", arguments)?;
            let supplied: Vec<(String, Supplied<'_>)> = supplied.extract()?;
            let each = supplied.into_iter();
            each.map(|(what, it)| Ok((what, it.sample().map_err(value_error)?)))
                .collect()
        });
        refusals.map_err(|error| error.to_string())
    }

    fn samples(&self, name: &str, dtype: DType, seed: u64) -> Result<Vec<Sample>, String> {
        let key = (name.to_owned(), dtype, seed);
        let mut last = self.last.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, samples)) = last.as_ref().filter(|it| it.0 == key) {
            return Ok(samples.clone());
        }
        let samples = self.interruption.attempt(|py| {
            let supplied = self
                .library
                .bind(py)
                .call_method1("samples", (name, dtype.name(), seed))?;
            let supplied: Vec<Supplied<'_>> = supplied.extract()?;
            supplied
                .iter()
                .map(|it| it.sample().map_err(value_error))
                .collect()
        });
        let samples: Vec<Sample> = samples.map_err(|error| error.to_string())?;
        *last = Some((key, samples.clone()));
        Ok(samples)
    }
}

impl Supplied<'_> {
    fn sample(&self) -> serde_json::Result<Sample> {
        let args: Vec<(String, Value)> = serde_json::from_str(&self.0)?;
        let with =
            |sample: Sample, (name, arg): &(String, Value)| Ok(sample.with(name, self.arg(arg)?));
        args.iter().try_fold(Sample::new(), with)
    }

    fn arg(&self, arg: &Value) -> serde_json::Result<Arg> {
        if let Some(items) = arg["list"].as_array() {
            return items
                .iter()
                .map(|it| self.arg(it))
                .collect::<Result<_, _>>()
                .map(Arg::List);
        }
        let tensor = arg["tensor"]
            .as_u64()
            .and_then(|at| self.1.get(at as usize));
        let Some(Tensor(array, differentiable, structure)) = tensor else {
            return serde_json::from_value(arg.clone());
        };
        let mut input = Input::new("", array.get().0.clone());
        input.differentiable &= differentiable;
        Ok(input.structured(serde_json::from_str(structure)?).into())
    }
}
