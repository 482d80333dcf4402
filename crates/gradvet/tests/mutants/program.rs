//! A straight-line program of operators, and the way in which it takes dtypes.

use crate::operators::{Kernel, Operator};
use crate::tensors::cast;
use gradvet::{DType, ErrorKind, Result, Tensor};
use std::fmt;

/// Where an operand comes from.
#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    Input(usize),
    Step(usize),
}

#[derive(Clone)]
pub struct Step {
    pub operator: Operator,
    pub operands: Vec<Source>,
    pub axis: i64,
}

impl Step {
    /// The operands, from the program's inputs and the results of the steps before this one.
    pub fn read(&self, inputs: &[Tensor], results: &[Tensor]) -> Vec<Tensor> {
        let read = |source: &Source| match *source {
            Source::Input(index) => inputs[index].clone(),
            Source::Step(index) => results[index].clone(),
        };
        self.operands.iter().map(read).collect()
    }

    pub fn apply(&self, operands: &[Tensor]) -> Result<Tensor> {
        self.call(self.operator.apply, operands)
    }

    /// Calls one of the operator's kernels.
    pub fn call(&self, kernel: Kernel, operands: &[Tensor]) -> Result<Tensor> {
        kernel(&operands[0], &operands[operands.len() - 1], self.axis)
    }
}

/// Its outputs are the results that no step reads.
#[derive(Clone, Default)]
pub struct Program {
    pub steps: Vec<Step>,
}

impl Program {
    /// The result of every step. `apply` gets each step's index, the step and its operands.
    pub fn results(
        &self,
        inputs: &[Tensor],
        mut apply: impl FnMut(usize, &Step, Vec<Tensor>) -> Result<Tensor>,
    ) -> Result<Vec<Tensor>> {
        let mut results = Vec::new();
        for (index, step) in self.steps.iter().enumerate() {
            results.push(apply(index, step, step.read(inputs, &results))?);
        }
        Ok(results)
    }

    /// The result of every step, with no mutation.
    pub fn plain_results(&self, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        self.results(inputs, |_, step, operands| step.apply(&operands))
    }

    /// Picks the outputs from the results of all steps.
    pub fn outputs(&self, results: &[Tensor]) -> Vec<Tensor> {
        let read = |index| {
            let reads = |step: &Step| step.operands.contains(&Source::Step(index));
            self.steps.iter().any(reads)
        };
        let unread = (0..results.len()).filter(|&index| !read(index));
        unread.map(|index| results[index].clone()).collect()
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = |source: &Source| match source {
            Source::Input(index) => format!("x{index}"),
            Source::Step(index) => format!("t{index}"),
        };
        for (index, step) in self.steps.iter().enumerate() {
            let mut formula = step.operator.formula.replace('D', &step.axis.to_string());
            for (letter, source) in ['A', 'B'].into_iter().zip(&step.operands) {
                formula = formula.replace(letter, &name(source));
            }
            let separator = if index == 0 { "" } else { "; " };
            write!(f, "{separator}t{index}={formula}")?;
        }
        Ok(())
    }
}

/// How a program takes dtypes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Takes {
    /// It computes in whatever dtype it is given.
    Any,
    /// It refuses all but its working dtype.
    Only,
    /// It casts its inputs to its working dtype, and its outputs back.
    Casts,
}

impl Takes {
    pub const ALL: [Self; 3] = [Self::Any, Self::Only, Self::Casts];

    /// Runs `body` as a function with this working dtype would.
    pub fn run(
        self,
        working: DType,
        inputs: &[Tensor],
        body: impl FnOnce(&[Tensor]) -> Result<Vec<Tensor>>,
    ) -> Result<Vec<Tensor>> {
        match self {
            Self::Only if inputs.iter().any(|input| input.dtype() != working) => {
                Err(ErrorKind::DType(format!("the kernel takes only {working}")).into())
            }
            Self::Any | Self::Only => body(inputs),
            Self::Casts => cast(&body(&cast(inputs, working)?)?, inputs[0].dtype()),
        }
    }
}
