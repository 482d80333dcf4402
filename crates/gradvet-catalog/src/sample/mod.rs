//! A [`Sample`]: one call of an operator, as data.

mod arg;
mod read;

pub use arg::Arg;
pub use read::{Args, FromArg};

use gradvet_check::{Array, Input};
use serde::{Deserialize, Serialize};
use std::fmt;

/// One call, in PyTorch's names and argument order. It holds every parameter of its operator.
///
/// Its tensors, in order and with lists flattened, are the inputs of the function under check.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    args: Vec<(String, Arg)>,
}

impl Sample {
    /// A call with no arguments.
    pub fn new() -> Self {
        Self::default()
    }

    /// Replaces the argument called `name`, or adds it at the end.
    pub fn with(mut self, name: &str, value: impl Into<Arg>) -> Self {
        let mut value = value.into();
        value.name_tensors(name);
        match self.args.iter_mut().find(|(known, _)| known == name) {
            Some((_, old)) => *old = value,
            None => self.args.push((name.to_owned(), value)),
        }
        self
    }

    /// Every argument with its name, in order.
    pub fn args(&self) -> impl Iterator<Item = (&str, &Arg)> {
        self.args.iter().map(|(name, arg)| (name.as_str(), arg))
    }

    /// The argument called `name`.
    pub fn arg(&self, name: &str) -> Option<&Arg> {
        self.args()
            .find_map(|(known, arg)| (known == name).then_some(arg))
    }

    /// The tensors, as the checker takes them.
    pub fn inputs(&self) -> Vec<Input> {
        self.tensors().cloned().collect()
    }

    /// The tensors, as [`Function::call`](gradvet_check::Function::call) takes them.
    pub fn arrays(&self) -> Vec<Array> {
        self.tensors().map(|input| input.array.clone()).collect()
    }

    /// The same call on other arrays, one for each tensor. Further arrays, such as cotangents,
    /// are ignored.
    pub fn with_arrays(&self, arrays: &[Array]) -> Self {
        let mut sample = self.clone();
        for (input, array) in sample.tensors_mut().zip(arrays) {
            input.differentiable &= array.dtype().is_differentiable();
            input.array = array.clone();
        }
        sample
    }

    /// The arguments that are not tensors, for a finding: `stride=[2, 1], groups=2`.
    pub fn options(&self) -> String {
        let is_tensor = |arg: &Arg| matches!(arg, Arg::Tensor(_));
        self.listed(|arg| match arg {
            Arg::List(items) => items.is_empty() || !items.iter().all(is_tensor),
            _ => !is_tensor(arg),
        })
    }

    /// The number of elements in all the tensors.
    pub(crate) fn size(&self) -> usize {
        self.tensors().map(|input| input.array.len()).sum()
    }

    pub(crate) fn tensors(&self) -> impl Iterator<Item = &Input> {
        self.args.iter().flat_map(|(_, arg)| arg.tensors())
    }

    pub(crate) fn tensors_mut(&mut self) -> impl Iterator<Item = &mut Input> {
        self.args.iter_mut().flat_map(|(_, arg)| arg.tensors_mut())
    }

    fn listed(&self, keep: impl Fn(&Arg) -> bool) -> String {
        let kept = self.args().filter(|(_, arg)| keep(arg));
        let texts: Vec<_> = kept.map(|(name, arg)| format!("{name}={arg}")).collect();
        texts.join(", ")
    }
}

/// Every argument, with tensors as dtype and shape: `input=f32[2, 3], dim=-1`.
impl fmt::Display for Sample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.listed(|_| true))
    }
}
