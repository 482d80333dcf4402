//! A Python object as a [`Library`]. `python/gradvet/_libraries/catalog.py` is the other half.

mod describe;
mod supplied;

use crate::array::value_error;
use crate::function::{Interruption, PythonFunction};
use crate::report::{self, describe_inputs};
use crate::suite::parse_all;
use describe::{describe_call, describe_form, describe_op, describe_program, describe_sample};
use gradvet_catalog::{
    Catalog, Form, FormKind, Implementation, Library, Op, OwnResult, Program, Sample, Settings,
    Variant,
};
use gradvet_check::{CallError, Check, DType, Finding, Function};
use pyo3::prelude::*;
use serde_json::Value;

/// An instance of `gradvet._libraries.catalog.Library`.
pub struct PythonLibrary {
    object: Py<PyAny>,
    name: String,
    version: String,
    interruption: Interruption,
}

impl PythonLibrary {
    /// Imports a library and its operators, by its name or as a `gradvet.catalog.Catalog`.
    pub fn open(wanted: &Bound<'_, PyAny>, interruption: &Interruption) -> Result<Self, String> {
        let opened = interruption.attempt(|py| {
            let libraries = py.import("gradvet._libraries")?;
            let object = libraries.call_method1("open_library", (wanted,))?;
            Ok(Self {
                name: object.getattr("name")?.extract()?,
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
        let function = self.interruption.attempt(|py| {
            let call = describe_call(op, variant, sample);
            self.object.call_method1(py, "function_json", call)
        })?;
        Ok(Box::new(PythonFunction::new(function, &self.interruption)))
    }

    fn own_reference<'a>(&'a self, op: &Op, sample: &Sample) -> Option<Box<dyn Function + 'a>> {
        let function: Option<Py<PyAny>> = self.interruption.ask(|py| {
            let call = describe_call(op, &Variant::default(), sample);
            let found = self.object.call_method1(py, "reference_json", call)?;
            Ok(Some(found).filter(|it| !it.is_none(py)))
        });
        Some(Box::new(PythonFunction::new(function?, &self.interruption)))
    }

    fn program<'a>(
        &'a self,
        catalog: &Catalog,
        program: &Program,
    ) -> Result<Box<dyn Function + 'a>, CallError> {
        let program = (describe_program(program, catalog)?.to_string(),);
        let function = self
            .interruption
            .attempt(|py| self.object.call_method1(py, "program_json", program))?;
        Ok(Box::new(PythonFunction::new(function, &self.interruption)))
    }

    fn script(&self, catalog: &Catalog, program: &Program, finding: &Finding) -> Option<String> {
        let program = describe_program(program, catalog).ok()?.to_string();
        let script = self.interruption.attempt(|py| {
            let arguments = (program, report::finding(py, finding)?);
            self.object
                .call_method1(py, "script_json", arguments)?
                .extract(py)
        });
        script.ok().flatten()
    }

    fn configure(&mut self, settings: &Settings) -> Result<Option<Catalog>, String> {
        let configured = self.interruption.attempt(|py| {
            let arguments = (&settings.catalog, &settings.device, &settings.compiler);
            let library = self.object.bind(py).call_method1("configured", arguments)?;
            Ok((
                supplied::catalog(&library, &self.interruption)?,
                library.unbind(),
            ))
        });
        let (catalog, library) = configured.map_err(|error| error.to_string())?;
        self.object = library;
        Ok(catalog)
    }

    fn exemption(&self, op: &Op, dtype: DType, check: Check) -> Option<String> {
        let arguments = (op.name(), dtype.name(), check.name());
        self.interruption.ask(|py| {
            self.object
                .call_method1(py, "exemption", arguments)?
                .extract(py)
        })
    }

    fn own_checks(&self) -> Vec<Check> {
        self.interruption.ask(|py| {
            let names: Vec<String> = self.object.call_method0(py, "own_checks")?.extract(py)?;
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
