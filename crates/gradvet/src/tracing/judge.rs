//! Gathers the comparisons of one check into its result.

use crate::Engine;
use gradvet_check::adapter::{Adapted, Adapter};
use gradvet_check::{
    Array, CallError, Check, CheckResult, Checker, Error, Finding, Input, Options, Rng, Verdict,
    catch_panic,
};
use gradvet_tensor::{ErrorKind, Result, Tensor, vjp};

/// A function between lists of the engine's tensors.
pub(super) type Body<'a> = &'a dyn Fn(&[Tensor]) -> Result<Vec<Tensor>>;

/// One check in progress. It is `unsupported` until something has been judged.
pub(super) struct Judge {
    result: CheckResult,
    options: Options,
    pub(super) rng: Rng,
}

impl Judge {
    pub(super) fn new(check: Check, options: Options) -> Self {
        Self {
            result: CheckResult::new(check, Verdict::Unsupported),
            options,
            rng: Rng::new(0, check.name()),
        }
    }

    /// One that compares at the given inputs only.
    pub(super) fn quick(check: Check, seed: u64) -> Self {
        let options = Options::new()
            .seed(seed)
            .explore(false)
            .shrink(check != Check::DynamicShapes);
        Self {
            rng: Rng::new(seed, check.name()),
            ..Self::new(check, options)
        }
    }

    pub(super) fn finish(self) -> CheckResult {
        self.result
    }

    pub(super) fn findings(&self) -> usize {
        self.result.findings.len()
    }

    pub(super) fn note(&mut self, note: String) {
        self.result.note(note);
    }

    pub(super) fn count(&mut self, verdict: Verdict) {
        // One comparison that could not be made is not made good by the others.
        let rank = |verdict: &Verdict| {
            (
                verdict.is_fault(),
                *verdict == Verdict::Inconclusive,
                *verdict,
            )
        };
        self.result.verdict = std::cmp::max_by_key(self.result.verdict, verdict, rank);
    }

    pub(super) fn find(&mut self, verdict: Verdict, message: String, inputs: &[Input]) {
        let mut finding = Finding::new(self.result.check, verdict, message);
        finding.inputs = inputs.to_vec();
        self.count(verdict);
        self.result.findings.push(finding);
    }

    /// The value of `attempt`. If it fails or panics, a finding says that `what` went wrong.
    pub(super) fn demand<T>(
        &mut self,
        what: &str,
        inputs: &[Input],
        attempt: impl FnOnce() -> Result<T>,
    ) -> Option<T> {
        let (verdict, cause) = match catch_panic(|| Ok(attempt())) {
            Ok(Ok(value)) => return Some(value),
            // A baked size would give wrong numbers where nothing enforces the rule.
            Ok(Err(error)) if matches!(error.kind(), ErrorKind::ConcreteSize { .. }) => {
                (Verdict::Fail, error.to_string())
            }
            Ok(Err(error)) => (Verdict::Error, error.to_string()),
            Err(panic) => (Verdict::Error, panic.to_string()),
        };
        self.find(verdict, format!("{what}: {cause}"), inputs);
        None
    }

    /// Holds `got` to `expected` in value, dtype, shape and gradients. `title` heads each finding.
    pub(super) fn compare(
        &mut self,
        title: &str,
        got: Body<'_>,
        expected: Body<'_>,
        inputs: &[Input],
    ) -> Result<(), CallError> {
        let (got, expected) = (function(got), function(expected));
        let checker = Checker::new(&got, inputs.to_vec()).options(self.options.clone());
        match checker.compare(&expected, self.result.check) {
            Ok(result) => {
                self.count(result.verdict);
                result.notes.into_iter().for_each(|note| self.note(note));
                let titled = result.findings.into_iter().map(|mut finding| {
                    finding.message = format!("{title}\n{}", finding.message);
                    finding
                });
                self.result.findings.extend(titled);
            }
            Err(Error::Interrupted) => return Err(CallError::Interrupted),
            Err(error) => self.find(Verdict::Error, format!("{title}\n{error}"), inputs),
        }
        Ok(())
    }

    /// A random cotangent for each output that can carry a derivative.
    pub(super) fn cotangents(&mut self, outputs: &[Tensor]) -> Result<Vec<Input>, CallError> {
        let mut cotangent = |(position, output): (usize, &Tensor)| {
            let like = Engine.array(output)?;
            let values = like.values().iter().map(|_| self.rng.signed()).collect();
            Ok(Input::new(
                format!("cotangent {position}"),
                Array::from_f64(like.dtype(), like.shape(), values)?,
            ))
        };
        outputs
            .iter()
            .enumerate()
            .filter(|(_, output)| output.dtype().is_differentiable())
            .map(&mut cotangent)
            .collect()
    }
}

fn function(body: Body<'_>) -> Adapted<'_, Engine> {
    Adapted::new(
        Engine,
        Box::new(move |tensors| Engine::returned(body(tensors))),
    )
}

/// A refusal of the adapter, as an error that can pass through the engine's transforms.
pub(super) fn engine_error(error: CallError) -> gradvet_tensor::Error {
    match error {
        CallError::Unsupported(reason) => ErrorKind::Unsupported(reason).into(),
        other => ErrorKind::Argument(other.to_string()).into(),
    }
}

pub(super) fn inputs_of(
    tensors: &[Tensor],
    name: &dyn Fn(usize) -> String,
) -> Result<Vec<Input>, CallError> {
    tensors
        .iter()
        .enumerate()
        .map(|(position, tensor)| Ok(Input::new(name(position), Engine.array(tensor)?)))
        .collect()
}

pub(super) fn tensors_of(inputs: &[Input]) -> Result<Vec<Tensor>, CallError> {
    inputs
        .iter()
        .map(|input| Engine.tensor(&input.array))
        .collect()
}

/// The backward pass of a function, itself a function of the inputs and then the cotangents.
pub(super) struct BackwardPass<'a> {
    forward: Body<'a>,
    /// For each input of `forward`, whether it gets a gradient.
    wanted: Vec<bool>,
    /// The inputs and the cotangents. A comparison takes no further derivative in them.
    pub(super) inputs: Vec<Input>,
}

impl<'a> BackwardPass<'a> {
    /// `None` if there is nothing to differentiate, or the engine refuses to.
    pub(super) fn new(
        judge: &mut Judge,
        forward: Body<'a>,
        inputs: &[Input],
    ) -> Result<Option<Self>, CallError> {
        let wanted: Vec<bool> = inputs
            .iter()
            .map(|input| input.differentiable && input.array.dtype().is_differentiable())
            .collect();
        let cotangents = judge.cotangents(&Engine::returned(forward(&tensors_of(inputs)?))?)?;
        if cotangents.is_empty() || !wanted.contains(&true) {
            return Ok(None);
        }
        let inputs = inputs
            .iter()
            .cloned()
            .chain(cotangents)
            .map(Input::constant)
            .collect();
        let pass = Self {
            forward,
            wanted,
            inputs,
        };
        match Engine::returned(pass.call(&tensors_of(&pass.inputs)?)) {
            Err(CallError::Unsupported(_)) => Ok(None),
            result => result.map(|_| Some(pass)),
        }
    }

    pub(super) fn call(&self, tensors: &[Tensor]) -> Result<Vec<Tensor>> {
        let (inputs, cotangents) = tensors.split_at(self.wanted.len());
        let chosen = inputs
            .iter()
            .zip(&self.wanted)
            .filter(|(_, wanted)| **wanted)
            .map(|(input, _)| input.clone());
        let forward = |chosen: &Vec<Tensor>| {
            let mut chosen = chosen.iter();
            let pick = |(input, &wanted)| {
                Tensor::clone(if wanted {
                    chosen.next().unwrap_or(input)
                } else {
                    input
                })
            };
            let mut outputs = (self.forward)(
                &inputs
                    .iter()
                    .zip(&self.wanted)
                    .map(pick)
                    .collect::<Vec<_>>(),
            )?;
            outputs.retain(|output| output.dtype().is_differentiable());
            Ok(outputs)
        };
        vjp(forward, &chosen.collect())?
            .1
            .call(&cotangents.to_vec())
    }
}
