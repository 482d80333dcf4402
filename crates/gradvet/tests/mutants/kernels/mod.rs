//! Mutants with the faults of fused kernels, which the given input does not show.
//!
//! A kernel reads its input, through indices or a mask or as it is, and a short program follows. The
//! fault lies in the reading. Each mutant comes with an input at which its gradient is wrong, so
//! one that passes is a fault that exploring did not reach.

mod draw;
mod flaw;
mod reading;

use crate::case::Twin;
use crate::program::Program;
use crate::run::on_every_core;
use flaw::Flaw;
use gradvet::checking::adapter::Adapter;
use gradvet::{Check, DType, Engine, Finding, Options, Report, Result, Tensor, vjp};
use reading::Reading;
use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;

struct Kernel {
    seed: u64,
    reading: Reading,
    program: Program,
    /// The input, and then the indices or the mask if the reading has any.
    inputs: Vec<Tensor>,
    /// The one dtype that it takes, if it refuses the others.
    only: Option<DType>,
    flaw: Flaw,
}

impl Kernel {
    fn function(&self, twin: Twin) -> impl Fn(Vec<Tensor>) -> Result<Vec<Tensor>> {
        let identity = (twin == Twin::Mutant).then(|| self.flaw.identity());
        move |inputs| {
            let read = self.reading.read(&inputs, self.only, identity.as_deref())?;
            Ok(self.program.outputs(&self.program.plain_results(&[read])?))
        }
    }

    fn check(&self, twin: Twin) -> Report {
        let options = Options::new().checks([Check::Reverse]).shrink(false);
        let setup = gradvet::checker(self.function(twin), &self.inputs);
        let report = setup.options(options.seed(self.seed)).run();
        report.unwrap_or_else(|error| panic!("{self}: {error}"))
    }

    /// Whether a finding is right that the unmutated gradient is NaN at a logit of −∞, as `0 · ∞`
    /// makes it. A very low logit must give the same values, and a finite gradient.
    fn is_really_nan(&self, finding: &Finding) -> Result<bool> {
        let inputs = finding.inputs.iter().take(self.inputs.len());
        let mut point: Vec<_> = inputs.flat_map(|it| Engine.tensor(&it.array)).collect();
        let rest = point.split_off(1);
        let function = self.function(Twin::Unmutated);
        let at = |x: &Tensor| -> Result<(Vec<f64>, bool)> {
            let whole = |x: &Tensor| function([std::slice::from_ref(x), &rest].concat());
            let (outputs, pullback) = vjp(whole, x)?;
            let gradient = pullback
                .call(&vec![outputs[0].ones_like()?])?
                .to_vec::<f64>()?;
            Ok((
                outputs[0].to_vec()?,
                gradient.iter().all(|it| it.is_finite()),
            ))
        };
        let (hidden, low) = (at(&point[0])?, at(&point[0].maximum(-1e4)?)?);
        let says_so = finding.entry.as_ref().is_some_and(|it| it.got.is_nan());
        Ok(says_so && hidden.0 == low.0 && !hidden.1 && low.1)
    }
}

impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (x, only) = (&self.inputs[0], self.only.map_or("", |_| " only"));
        write!(f, "seed {} {}{only} {:?} ", self.seed, x.dtype(), x.shape())?;
        write!(f, "{:?} | {} | {:?}", self.reading, self.program, self.flaw)
    }
}

#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub mutants: usize,
    pub caught: usize,
    pub false_alarms: usize,
}

/// The counts for each kind of flaw.
pub struct Table(BTreeMap<&'static str, Counts>);

impl Table {
    pub fn total(&self) -> Counts {
        self.0.values().fold(Counts::default(), |sum, it| Counts {
            mutants: sum.mutants + it.mutants,
            caught: sum.caught + it.caught,
            false_alarms: sum.false_alarms + it.false_alarms,
        })
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:24} mutants  caught   ALARM", "")?;
        let rows = self.0.iter().map(|(kind, it)| (*kind, *it));
        rows.chain([("all", self.total())])
            .try_for_each(|(kind, it)| {
                let (mutants, caught, alarms) = (it.mutants, it.caught, it.false_alarms);
                writeln!(f, "{kind:24}{mutants:8}{caught:8}{alarms:8}")
            })
    }
}

/// Checks the kernel of each seed with and without its flaw, and prints what went wrong.
pub fn run(seeds: Range<u64>) -> Table {
    let records = on_every_core(seeds, |seed| {
        let kernel = draw::kernel(seed)?;
        let [right, mutant] = [Twin::Unmutated, Twin::Mutant].map(|it| kernel.check(it));
        let alarm = right
            .findings()
            .any(|it| !kernel.is_really_nan(it).unwrap_or(false));
        let caught = mutant.findings().next().is_some();
        if alarm {
            println!("FalseAlarm {kernel}\n{right}");
        }
        if !caught {
            println!("Miss {kernel}");
        }
        Ok((kernel.flaw.kind(), caught, alarm))
    });
    let mut table = BTreeMap::<_, Counts>::new();
    for (kind, caught, alarm) in records {
        let counts = table.entry(kind).or_default();
        counts.mutants += 1;
        counts.caught += usize::from(caught);
        counts.false_alarms += usize::from(alarm);
    }
    Table(table)
}
