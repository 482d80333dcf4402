//! A finding of the suite, and what makes two of them the same fault.

use gradvet_catalog::{Catalog, Library, Program, Sample, Variant};
use gradvet_check::{Cause, Claim, DType, Finding, Input, Verdict};
use serde::{Deserialize, Serialize};

/// How much of an error's message tells it from other errors.
const TELLING_WORDS: usize = 12;

/// A finding, with the call of the operator in which it was found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Fault {
    /// What is wrong, and on which inputs. With no inputs of its own, it is on the sample's.
    #[serde(flatten)]
    pub finding: Finding,
    /// The implementation and form that were called.
    #[serde(default)]
    pub variant: Variant,
    /// The sample that exploring started from. Its other arguments belong to the finding.
    #[serde(default)]
    pub sample: Sample,
    /// The seed of the round that found it.
    #[serde(default)]
    pub seed: u64,
    /// A Python script that shows it, and needs the library alone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub script: Option<String>,
}

/// Findings of one operator with equal kinds are taken for one fault.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Kind {
    pub implementation: Option<String>,
    pub nature: Nature,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Nature {
    /// An error, or a wrong answer that only its message describes.
    Said(Verdict, String),
    /// An infinity or a NaN in place of a number.
    NotFinite,
    /// A number in place of an infinity or a NaN.
    Finite,
    /// A cause that no other evidence is mistaken for.
    Caused(Cause),
    /// A wrong derivative with respect to this input.
    Derivative(String),
    /// A broken claim of another sort.
    Broken(Claim),
}

impl Fault {
    /// `finding`, as found on `sample`.
    pub fn new(finding: Finding, variant: Variant, sample: Sample, seed: u64) -> Self {
        Self {
            finding,
            variant,
            sample,
            seed,
            script: None,
        }
    }

    /// Asks `library` for the script. One that has no engine to compare with cannot show every claim.
    pub(crate) fn write_script(
        &mut self,
        library: &dyn Library,
        catalog: &Catalog,
        program: &Program,
    ) {
        if self.finding.claim != Claim::Reference && !self.finding.inputs.is_empty() {
            self.script = library.script(catalog, program, &self.finding);
        }
    }

    /// The inputs on which it shows: the operator's, then any cotangents and tangents.
    pub fn inputs(&self) -> Vec<Input> {
        match &self.finding.inputs[..] {
            [] => self.sample.inputs(),
            inputs => inputs.to_vec(),
        }
    }

    /// The call, without its tensors: `Tensor::max_pool2d with kernel_size=2`.
    pub fn call(&self) -> String {
        let Variant {
            implementation,
            form,
            program,
            ..
        } = &self.variant;
        let options = self.sample.options();
        let parts = [
            program.as_ref().map(ToString::to_string),
            implementation.clone(),
            form.as_ref().map(|form| format!("as {form}")),
            (!options.is_empty()).then(|| format!("with {options}")),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }

    /// Everything below a heading, a line each, not indented.
    pub fn lines(&self) -> Vec<String> {
        let mut finding = self.finding.clone();
        finding.inputs = self.inputs();
        let lines = [self.call()].into_iter().chain(finding.lines());
        let lines = lines.filter(|line| !line.is_empty());
        lines.map(|line| crate::printable(&line)).collect()
    }

    /// What is wrong, in one line.
    pub fn summary(&self) -> String {
        let message = self.finding.message.lines().next().unwrap_or_default();
        let entry = self.finding.entry.iter();
        let entry: String = entry.map(|entry| format!(" {entry}")).collect();
        let words: Vec<_> = [message, &entry].map(str::split_whitespace).into();
        crate::printable(&words.into_iter().flatten().collect::<Vec<_>>().join(" "))
    }

    /// The number of elements in the operator's inputs. Empty inputs make poor examples, and
    /// count as large.
    pub(crate) fn size(&self) -> usize {
        let own = self.sample.inputs().len();
        let sizes = self.inputs().into_iter().take(own);
        sizes
            .map(|input| match input.array.len() {
                0 => 1000,
                len => len,
            })
            .sum()
    }

    pub(crate) fn kind(&self) -> Kind {
        Kind {
            implementation: self.variant.implementation.clone(),
            nature: self.nature(),
        }
    }

    /// The name of the input in which a derivative is wrong.
    fn wrong_input(&self) -> Option<&str> {
        let (_, input) = self.finding.entry.as_ref()?.label.rsplit_once("/ d ")?;
        input.split(['[', ' ']).next()
    }

    fn nature(&self) -> Nature {
        let Finding {
            verdict,
            message,
            claim,
            entry,
            cause,
            ..
        } = &self.finding;
        let Some(entry) = entry.as_ref().filter(|_| *verdict == Verdict::Fail) else {
            return Nature::Said(*verdict, gist(message));
        };
        match (cause, self.wrong_input()) {
            _ if !entry.got.is_finite() => Nature::NotFinite,
            _ if !entry.expected.is_finite() => Nature::Finite,
            (Some(cause @ (Cause::InvalidSubgradient | Cause::CutGraph | Cause::Library)), _) => {
                Nature::Caused(*cause)
            }
            (_, Some(name)) => Nature::Derivative(name.to_owned()),
            _ => Nature::Broken(*claim),
        }
    }
}

/// The start of `message`, without the numbers and dtypes that vary from sample to sample.
fn gist(message: &str) -> String {
    // One error is the same in whichever mode it is raised.
    let message = message.split_once(" raised: ").map_or(message, |it| it.1);
    let words = message.split(|c: char| !c.is_alphanumeric());
    let varies = |word: &str| word.contains(char::is_numeric) || word.parse::<DType>().is_ok();
    let telling = words.filter(|word| !word.is_empty() && !varies(word));
    telling.take(TELLING_WORDS).collect::<Vec<_>>().join(" ")
}
