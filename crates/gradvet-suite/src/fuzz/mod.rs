//! Random programs of several operators: a worker draws a batch, judges it and shrinks what fails.

mod judge;
mod shrink;
mod simpler;

pub(crate) use judge::Judge;

use crate::checks::Watch;
use crate::{Error, Outcome, Suite, Test};
use gradvet_catalog::{Program, ProgramGenerator};
use gradvet_check::{Array, Check, Input, Rng, Verdict};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// In a report, the operator's name in the results that count the programs without a fault.
pub(crate) const PROGRAMS: &str = "programs";

/// Some programs, all for one check in one dtype.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Batch {
    pub test: Test,
    pub seed: u64,
    /// The numbers of its programs within the run.
    pub numbers: std::ops::Range<u64>,
    /// The [names](Program::name) of known faults. No program has all the operators of one.
    pub avoided: Vec<String>,
}

/// How many programs got each verdict.
pub(crate) type Counts = BTreeMap<Verdict, u64>;

/// A program with its inputs.
#[derive(Clone)]
struct Subject {
    program: Program,
    inputs: Vec<Input>,
}

impl Subject {
    fn arrays(&self) -> Vec<Array> {
        self.inputs.iter().map(|it| it.array.clone()).collect()
    }
}

impl Batch {
    /// Its findings, each on its smallest program, and its counts.
    pub fn run(
        &self,
        suite: &Suite<'_>,
        generator: &ProgramGenerator<'_>,
        watch: &dyn Watch,
    ) -> Result<(Outcome, Counts), Error> {
        let Test { dtype, check, .. } = self.test;
        let judge = Judge::new(suite, watch, self.seed);
        let mut outcome = Outcome::new(self.test.clone(), Verdict::Unsupported);
        let (mut counts, mut avoided) = (Counts::new(), self.avoided.clone());
        for number in self.numbers.clone() {
            let accepts = |program: &Program, operands: &[Array], outputs: &[Array]| {
                !avoided.iter().any(|name| has_all(program, name))
                    && suits(suite, program, check)
                    && judge.runs_last_step(program, operands, outputs)
            };
            let rng = &mut Rng::new(self.seed, &format!("program {number}"));
            let Some((program, inputs)) = generator.draw(dtype, rng, &accepts) else {
                *counts.entry(Verdict::Unsupported).or_default() += 1;
                continue;
            };
            let subject = Subject { program, inputs };
            let result = judge.result(&subject, check)?;
            *counts.entry(result.verdict).or_default() += 1;
            if let Some(finding) = result.findings.into_iter().next() {
                let fault = shrink::shrunk(&judge, subject, finding)?;
                avoided.extend(fault.variant.program.as_ref().map(|it| it.name()));
                watch.found(&fault);
                outcome.findings.push(fault);
            }
        }
        Ok((outcome, counts))
    }
}

fn has_all(program: &Program, name: &str) -> bool {
    let has = |op| program.steps.iter().any(|step| step.op == op);
    name.split(Program::JOINT).all(has)
}

/// Whether the catalog lets `check` be tried on the last step of `program`.
fn suits(suite: &Suite<'_>, program: &Program, check: Check) -> bool {
    let op = program
        .steps
        .last()
        .and_then(|it| it.op(suite.catalog).ok());
    op.is_some_and(|op| match check {
        Check::Vmap => !op.has_data_dependent_shape(),
        Check::Batched => op.batching_exemptions().next().is_none(),
        _ => true,
    })
}
