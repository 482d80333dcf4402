//! What one seed stands for: a program, its inputs, and one mutation of it.

use crate::mutation::Mutation;
use crate::program::{Program, Takes};
use gradvet::{Check, DType, Result, Tensor};
use std::fmt;

pub struct Case {
    pub seed: u64,
    pub program: Program,
    pub inputs: Vec<Tensor>,
    /// The dtype in which the operators run at `inputs`.
    pub working: DType,
    pub takes: Takes,
    /// [`Check::Reverse`] or [`Check::Forward`].
    pub mode: Check,
    pub explore: bool,
    pub mutation: Mutation,
}

/// The two functions of a case.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Twin {
    Unmutated,
    Mutant,
}

impl Case {
    /// The function that the checker is given.
    pub fn call(&self, twin: Twin, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        self.takes.run(self.working, inputs, |inputs| {
            let results = self
                .program
                .results(inputs, |index, step, operands| match twin {
                    Twin::Unmutated => step.apply(&operands),
                    Twin::Mutant => self.mutation.apply(index, step, operands),
                })?;
            Ok(self.program.outputs(&results))
        })
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "seed {} {} {:?}", self.seed, self.working, self.takes)?;
        if self.takes == Takes::Casts {
            write!(f, " from {}", self.inputs[0].dtype())?;
        }
        let exploring = if self.explore { " exploring" } else { "" };
        write!(f, " {}{exploring} |", self.mode)?;
        for (index, input) in self.inputs.iter().enumerate() {
            let values = input.to_vec::<f64>().map_err(|_| fmt::Error)?;
            let largest = values.iter().fold(0.0, |largest, x| x.abs().max(largest));
            write!(f, " x{index}{:?}~{largest:.0e}", input.shape())?;
        }
        write!(f, " | {}", self.program)
    }
}
