//! Case files: one finding with its exact inputs, to be replayed.

use crate::file::{self, FORMAT, json};
use crate::{Error, Fault, LibraryInfo, Test};
use gradvet_catalog::Program;
use serde::{Deserialize, Serialize};
use std::path::Path;

/// File systems allow 255 bytes; the rest of the name needs some.
const LONGEST_OP_NAME: usize = 100;

/// One finding, with all that a replay needs. It does not depend on the catalog's generators.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Case {
    format: u64,
    /// The library in which it was found.
    pub library: LibraryInfo,
    /// The test that found it.
    #[serde(flatten)]
    pub test: Test,
    /// The finding.
    pub finding: Fault,
}

impl Case {
    /// The case of `finding`.
    pub fn new(library: LibraryInfo, test: Test, finding: Fault) -> Self {
        Self {
            format: FORMAT,
            library,
            test,
            finding,
        }
    }

    /// Reads a case file.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Error> {
        file::read(path.as_ref(), json::MOST_BYTES, Self::from_json)
    }

    /// Reads the contents of a case file.
    pub fn from_json(bytes: &[u8]) -> Result<Self, Error> {
        let case: Self = json::parse(bytes, json::CASE)?;
        let (test, finding) = (&case.test, &case.finding);
        let (given, needed) = (finding.inputs().len(), finding.sample.inputs().len());
        if test.check != finding.finding.check {
            return Err(Error::invalid(format_args!(
                "the case is of the check `{}`, but its finding is of `{}`",
                test.check, finding.finding.check
            )));
        }
        if test.check.applies_to_functions() && given < needed {
            return Err(Error::invalid(format_args!(
                "the sample has {needed} tensors, but the finding has only {given} inputs"
            )));
        }
        Ok(case)
    }

    /// The case as JSON.
    pub fn to_json(&self) -> String {
        json::to_text(self)
    }

    /// A name for its file, without `.json`: `max_pool2d-reverse-f64`. Whatever the operator is
    /// called, this is a plain name that neither a path nor a shell reads a meaning into.
    pub fn file_stem(&self) -> String {
        let Test { op, dtype, check } = &self.test;
        let plain = |(at, c): (usize, char)| match c {
            '.' if at > 0 => c,
            _ if c.is_ascii_alphanumeric() => c,
            _ => '_',
        };
        let op = op.replace(Program::JOINT, "_");
        let op = op.chars().take(LONGEST_OP_NAME).enumerate().map(plain);
        format!("{}-{check}-{dtype}", op.collect::<String>())
    }
}
