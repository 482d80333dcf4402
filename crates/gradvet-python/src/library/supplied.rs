//! A catalog whose entries and samples a Python library supplies.

use crate::array::{HostArray, value_error};
use crate::function::Interruption;
use gradvet_catalog::{Arg, Catalog, DTypes, Op, Sample};
use gradvet_check::{DType, Input};
use pyo3::prelude::*;
use serde_json::Value;
use std::sync::{Arc, Mutex, PoisonError};

/// An instance of `gradvet._libraries.catalog.Supplied`: its arguments in JSON, and its tensors.
#[derive(FromPyObject)]
struct Supplied<'py>(String, Vec<Tensor<'py>>);

/// The values, whether they are differentiated, and a `Structure` in JSON.
#[derive(FromPyObject)]
struct Tensor<'py>(Bound<'py, HostArray>, bool, String);

/// Asks the library for samples, and keeps the last: the tests of a dtype run one after another.
struct Source {
    library: Py<PyAny>,
    interruption: Interruption,
    last: Mutex<Option<((String, DType, u64), Vec<Sample>)>>,
}

/// The entries of `library`, if it has its own.
pub fn catalog(
    library: &Bound<'_, PyAny>,
    interruption: &Interruption,
) -> PyResult<Option<Catalog>> {
    let Some(names): Option<Vec<String>> = library.getattr("entries")?.extract()? else {
        return Ok(None);
    };
    let source = Arc::new(Source {
        library: library.clone().unbind(),
        interruption: interruption.clone(),
        last: Mutex::default(),
    });
    let mut catalog = Catalog::new();
    for name in names {
        let (op, source) = (Op::new(&name).dtypes(DTypes::INEXACT), Arc::clone(&source));
        let op = op.supplied_by(move |dtype, seed| source.samples(&name, dtype, seed));
        catalog.add(op).map_err(value_error)?;
    }
    Ok(Some(catalog))
}

impl Source {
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
