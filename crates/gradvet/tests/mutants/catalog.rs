//! Mutants of the programs that `gradvet fuzz` draws, which reach every operator of the catalog.

use crate::draw::{fault, pick};
use crate::run::on_every_core;
use crate::score::{Score, score_pass};
use crate::truth::{BlockError, ROUNDINGS, norm, relative_error};
use gradvet::catalog::{
    Catalog, Library, Operand, Program, ProgramGenerator, Sample, Step, Validator, Variant,
};
use gradvet::checking::{
    Array, Backward, CheckResult, Checker, DType, Input, Rng, Structure, Transform,
};
use gradvet::{Check, Engine, Options, Verdict};
use std::ops::Range;

/// The seeds that share a generator, which keeps the samples that it has made.
const SEEDS_A_GENERATOR: u64 = 100;

struct Subject<'a> {
    catalog: &'a Catalog,
    program: Program,
    inputs: Vec<Input>,
}

/// The scores of each seed's program and of its mutant. Mistakes are printed.
pub fn run(seeds: Range<u64>) -> Vec<[Score; 2]> {
    let groups = (seeds.end - seeds.start).div_ceil(SEEDS_A_GENERATOR);
    let scores = on_every_core(0..groups, |group| {
        let catalog = &Catalog::builtin();
        let generator = ProgramGenerator::new(Validator::new(catalog, &Engine), &Engine);
        let first = seeds.start + group * SEEDS_A_GENERATOR;
        let own = first..seeds.end.min(first + SEEDS_A_GENERATOR);
        Ok(Vec::from_iter(
            own.filter_map(|seed| score(catalog, &generator, seed)),
        ))
    });
    scores.concat()
}

fn score(catalog: &Catalog, generator: &ProgramGenerator<'_>, seed: u64) -> Option<[Score; 2]> {
    let rng = &mut Rng::new(seed, "catalog");
    let dtype = pick(rng, &[DType::F64, DType::F32]);
    // The mutation makes a copy, which would cut an in-place step off from what it overwrites.
    let accepts = |it: &Program, _: &[Array], _: &[Array]| !it.steps.iter().any(Step::is_in_place);
    let (program, inputs) = generator.draw(dtype, rng, &accepts)?;
    let right = Subject {
        catalog,
        program,
        inputs,
    };
    let (mutant, mutation) = right.mutated(rng)?;
    let [of_right, of_mutant] = [&right, &mutant].map(|it| it.check(seed));
    let scores = [
        match of_right.verdict {
            Verdict::Pass => Score::Passed,
            verdict if verdict.is_fault() => Score::FalseAlarm,
            _ => Score::Inconclusive,
        },
        match of_mutant.verdict {
            Verdict::Pass => score_pass(&of_mutant, &mutant.errors(&right)),
            verdict if verdict.is_fault() => Score::Caught,
            _ => Score::Inconclusive,
        },
    ];
    for (score, result) in scores.iter().zip([of_right, of_mutant]) {
        if score.is_mistake() {
            let (program, errors) = (&right.program, mutant.errors(&right));
            println!("{score:?} seed {seed} {dtype} | {program} | {mutation}");
            println!("{errors:?} at a resolution of {:?}", result.resolution);
            result.findings.iter().for_each(|it| println!("{it}"));
        }
    }
    Some(scores)
}

impl Subject<'_> {
    fn arrays(&self) -> Vec<Array> {
        self.inputs.iter().map(|it| it.array.clone()).collect()
    }

    fn check(&self, seed: u64) -> CheckResult {
        let function = Engine.program(self.catalog, &self.program).unwrap();
        let options = Options::new().checks([Check::Reverse]).seed(seed);
        let checker = Checker::new(&*function, self.inputs.clone());
        let report = checker.options(options.shrink(false).explore(false)).run();
        report.unwrap().results.remove(0)
    }

    /// The program with `lerp(detach(t), t, factors)` for one real result `t`. That is `t` itself,
    /// with its derivative scaled by the factors.
    fn mutated(&self, rng: &mut Rng) -> Option<(Self, String)> {
        let validator = Validator::new(self.catalog, &Engine);
        let results = validator.results(&self.program, &self.arrays())?;
        let at = rng.below(results.len());
        let value = results[at].first().filter(|it| it.dtype().is_float())?;
        let fault = fault(rng, &value.values(), value.dtype().epsilon(), false);
        let factors = fault.factors(&value.values(), 0);
        let factors = Array::from_f64(value.dtype(), value.shape(), factors).unwrap();

        let (mut program, mut inputs) = (self.program.clone(), self.inputs.clone());
        let read = program.steps.iter_mut().flat_map(|it| &mut it.operands);
        for operand in read.chain(&mut program.outputs) {
            match operand {
                Operand::Result(step, output) if (*step, *output) == (at, 0) || *step > at => {
                    *step += 2;
                }
                _ => {}
            }
        }
        let step = |op: &str, operands: &[(&str, Operand)]| {
            let with =
                |all: Sample, it: &(&str, _)| all.with(it.0, Input::new(it.0, value.clone()));
            let (op, sample) = (
                self.catalog.get(op),
                operands.iter().fold(Sample::new(), with),
            );
            let operands = operands.iter().map(|it| it.1).collect();
            Step::new(op.unwrap(), Variant::default(), sample, operands)
        };
        let [result, detached] = [at, at + 1].map(|it| Operand::Result(it, 0));
        let weight = ("weight", Operand::Input(inputs.len()));
        let added = [
            step("detach", &[("input", result)]),
            step("lerp", &[("input", detached), ("end", result), weight]),
        ];
        program.steps.splice(at + 1..at + 1, added);
        inputs.push(Input::new("factors", factors).constant());
        let mutant = Self {
            program,
            inputs,
            ..*self
        };
        Some((mutant, format!("t{at}: {fault:?}")))
    }

    /// The largest output, and the Jacobian with respect to each of the inputs `wrt`.
    fn jacobians(&self, wrt: &[usize]) -> (f64, Vec<Vec<f64>>) {
        let function = Engine.program(self.catalog, &self.program).unwrap();
        let outputs = function.call(&[], &self.arrays()).unwrap().arrays;
        let mut blocks = vec![Vec::new(); wrt.len()];
        for (output, y) in outputs.iter().enumerate() {
            let reverse = [Transform::Reverse {
                wrt: wrt.to_vec(),
                outputs: vec![output],
                backward: Backward::Once,
            }];
            for place in 0..y.values().len() {
                let unit = (0..y.values().len()).map(|it| f64::from(it == place));
                let mut point = self.arrays();
                point.extend(Array::from_f64(y.dtype(), y.shape(), unit.collect()));
                let rows = function.call(&reverse, &point).unwrap().arrays;
                for (block, row) in blocks.iter_mut().zip(rows) {
                    block.extend_from_slice(&row.values());
                }
            }
        }
        let sizes = outputs.iter().map(|y| norm(y.values().iter().copied()));
        (sizes.fold(0.0, f64::max), blocks)
    }

    /// How far its derivative is from the `right` one, in each input whose elements move freely.
    fn errors(&self, right: &Self) -> Vec<BlockError> {
        let is_free = |&at: &usize| {
            let Input {
                structure,
                differentiable,
                ..
            } = &right.inputs[at];
            *differentiable
                && matches!(
                    structure,
                    Structure::Free | Structure::Within { .. } | Structure::Scalable
                )
        };
        let wrt = Vec::from_iter((0..right.inputs.len()).filter(is_free));
        let ((size, truth), (_, actual)) = (right.jacobians(&wrt), self.jacobians(&wrt));
        let epsilons = right.inputs.iter().map(|it| it.array.dtype().epsilon());
        let rounding = ROUNDINGS * epsilons.fold(0.0, f64::max) * size.max(1.0);
        let error = |(truth, actual): (&Vec<f64>, &Vec<f64>)| {
            let (size, shared) = relative_error(truth, actual);
            let negligible = norm(truth.iter().chain(actual).copied()) <= rounding;
            BlockError {
                size,
                shared,
                negligible,
            }
        };
        truth.iter().zip(&actual).map(error).collect()
    }
}
