//! Drawing an entry's samples: ordinary, extreme and invalid ones.

use super::Op;
use crate::draw::{self, Generator, Setting};
use crate::{Arg, Sample};
use gradvet_check::{DType, Rng};

/// A call that a library must refuse.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ErrorInput {
    /// What is wrong with it.
    pub what: String,
    /// The call.
    pub sample: Sample,
}

impl Op {
    /// Valid calls in `dtype`, which may be any dtype. The smallest come first, and empty ones
    /// last. They depend on nothing but the operator, the dtype and the seed.
    pub fn samples(&self, dtype: DType, seed: u64) -> Vec<Sample> {
        self.try_samples(dtype, seed).unwrap_or_default()
    }

    /// [`samples`](Self::samples), or why a library could not supply them.
    #[doc(hidden)]
    pub fn try_samples(&self, dtype: DType, seed: u64) -> Result<Vec<Sample>, String> {
        let mut samples = match &self.supplier {
            Some(supplier) => supplier(dtype, seed)?,
            None => self.drawn(&self.generators, dtype, seed),
        };
        let is_empty = |sample: &Sample| sample.tensors().any(|input| input.array.is_empty());
        samples.sort_by_cached_key(|sample| (is_empty(sample), sample.size()));
        Ok(samples)
    }

    /// Calls for `value` alone: with small, large and non-finite values, and outside the domain.
    pub fn extreme_samples(&self, dtype: DType, seed: u64) -> Vec<Sample> {
        let mut rng = Rng::new(seed, &format!("{} extremes", self.name));
        let ordinary = self.samples(dtype, seed);
        let mut samples = draw::extremes(&ordinary, &self.domain, self.reach, &mut rng);
        samples.retain(|sample| self.admits(sample));
        samples.extend(self.drawn(&self.extremes, dtype, seed));
        samples
    }

    /// Invalid calls in `dtype`.
    pub fn error_inputs(&self, dtype: DType, seed: u64) -> Vec<ErrorInput> {
        self.try_error_inputs(dtype, seed).unwrap_or_default()
    }

    /// [`error_inputs`](Self::error_inputs), or why a library could not supply them.
    #[doc(hidden)]
    pub fn try_error_inputs(&self, dtype: DType, seed: u64) -> Result<Vec<ErrorInput>, String> {
        if let Some(supplier) = &self.refusals {
            let supplied = supplier(dtype, seed)?.into_iter();
            return Ok(supplied
                .map(|(what, sample)| ErrorInput { what, sample })
                .collect());
        }
        let drawn = |(what, generator): &(String, Generator)| {
            let calls = draw::cover(generator, &self.setting(dtype, seed, what));
            let error_input = |call| ErrorInput {
                what: what.clone(),
                sample: self.named(call),
            };
            calls.into_iter().map(error_input).collect::<Vec<_>>()
        };
        Ok(self.errors.iter().flat_map(drawn).collect())
    }

    /// What is wrong with the entry, as the end of a sentence about it.
    pub(crate) fn validate(&self) -> Result<(), String> {
        if self.name.is_empty() {
            return Err("has no name".into());
        }
        if self.batching_exemptions().any(|why| why.trim().is_empty()) {
            return Err("turns a batched check off without a reason".into());
        }
        for form in &self.forms {
            let mut names = form
                .leading
                .iter()
                .chain(form.implied.iter().map(|(name, _)| name));
            if let Some(name) = names.find(|&name| self.parameters.iter().all(|p| &p.name != name))
            {
                return Err(format!("has no parameter `{name}`, which its {form} names"));
            }
        }
        let dtype = self.dtypes.iter().next().unwrap_or(DType::F64);
        let invalid = self.errors.iter().map(|(_, generator)| generator);
        for generator in self.generators.iter().chain(&self.extremes).chain(invalid) {
            let calls = draw::cover(generator, &self.setting(dtype, 0, ""));
            if let Some(call) = calls
                .iter()
                .find(|call| call.len() != self.parameters.len())
            {
                return Err(format!("draws {} arguments for {self}", call.len()));
            }
        }
        match !self.is_supplied() && self.samples(dtype, 0).is_empty() {
            true => Err("draws no sample: describe some with `calls`".into()),
            false => Ok(()),
        }
    }

    fn drawn(&self, generators: &[Generator], dtype: DType, seed: u64) -> Vec<Sample> {
        let calls = generators
            .iter()
            .enumerate()
            .flat_map(|(index, generator)| {
                draw::cover(generator, &self.setting(dtype, seed, &index.to_string()))
            });
        let samples = calls.map(|call| self.named(call));
        samples.filter(|sample| self.admits(sample)).collect()
    }

    fn setting(&self, dtype: DType, seed: u64, part: &str) -> Setting<'_> {
        Setting {
            dtype,
            domain: &self.domain,
            seed,
            label: format!("{} {part}", self.name),
        }
    }

    fn named(&self, call: Vec<Arg>) -> Sample {
        let named = self.parameters.iter().zip(call);
        named.fold(Sample::new(), |sample, (parameter, arg)| {
            sample.with(&parameter.name, arg)
        })
    }
}
