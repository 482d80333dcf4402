//! The counts of a run, by dtype and by how dtypes are taken.

use crate::case::Case;
use crate::program::Takes;
use crate::score::{Pair, Score};
use crate::tensors::FLOATS;
use gradvet::DType;
use std::fmt;

/// What the table keeps of one seed. Each array holds the unmutated program, then its mutant.
pub struct Record {
    working: DType,
    takes: Takes,
    scores: [Score; 2],
    calls: [usize; 2],
    /// That of the unmutated program.
    resolution: Option<f64>,
    above_twin: bool,
}

impl Record {
    pub fn new(case: &Case, pair: &Pair) -> Self {
        Self {
            working: case.working,
            takes: case.takes,
            scores: [pair.unmutated.score, pair.mutant.score],
            calls: [pair.unmutated.calls, pair.mutant.calls],
            resolution: pair.unmutated.resolution,
            above_twin: pair.above_twin,
        }
    }
}

/// Whether checks in this dtype are expected to reach a verdict.
pub fn must_conclude(dtype: DType) -> bool {
    matches!(dtype, DType::F32 | DType::F64)
}

pub struct Table(pub Vec<Record>);

impl Table {
    pub fn mistakes(&self) -> usize {
        let scores = self.0.iter().flat_map(|record| record.scores);
        scores.filter(|score| score.is_mistake()).count()
    }

    /// The share of the checks in f32 and f64 that are inconclusive.
    pub fn inconclusive_share(&self) -> f64 {
        let records = self.0.iter().filter(|record| must_conclude(record.working));
        let scores = records.flat_map(|record| record.scores);
        let inconclusive = scores.clone().filter(|&score| score == Score::Inconclusive);
        inconclusive.count() as f64 / scores.count().max(1) as f64
    }
}

type Column = (&'static str, fn(&Record) -> bool);

const COUNTS: [Column; 12] = [
    ("seeds", |_| true),
    ("caught", |r| r.scores[1] == Score::Caught),
    ("below", |r| r.scores[1] == Score::Passed),
    ("shared", |r| r.scores[1] == Score::PassedShared),
    ("negligible", |r| r.scores[1] == Score::PassedNegligible),
    ("inconcl", |r| r.scores[0] == Score::Inconclusive),
    ("inconcl'", |r| r.scores[1] == Score::Inconclusive),
    ("above-twin", |r| r.above_twin),
    ("wrong", |r| r.scores[0] == Score::ReallyWrong),
    ("MISS", |r| r.scores[1] == Score::Miss),
    ("ALARM", |r| r.scores[0] == Score::FalseAlarm),
    ("NO-REPORT", |r| r.scores.contains(&Score::NoReport)),
];

const LEGEND: &str = "\
' marks the mutants' column of a pair. The resolution is the median of the unmutated programs.
below: passed with an error within the resolution; shared, negligible: passed by that exception
above-twin: not caught, with an error above the resolution of the unmutated program
wrong: unmutated, with a finding at a point where the derivative is really wrong";

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let titles = COUNTS.map(|(title, _)| title).join(" ");
        writeln!(f, "{:11}{titles} resolution  calls calls'", "")?;
        for (dtype, _) in FLOATS {
            for takes in Takes::ALL {
                let chosen = |record: &&Record| (record.working, record.takes) == (dtype, takes);
                let records: Vec<_> = self.0.iter().filter(chosen).collect();
                row(f, &format!("{dtype} {takes:?}"), &records)?;
            }
        }
        row(f, "all", &self.0.iter().collect::<Vec<_>>())?;
        writeln!(f, "{LEGEND}")?;
        let (mistakes, percent) = (self.mistakes(), 100.0 * self.inconclusive_share());
        write!(
            f,
            "{mistakes} mistakes; {percent:.2}% of the checks in f32 and f64 are inconclusive"
        )
    }
}

fn row(f: &mut fmt::Formatter<'_>, label: &str, records: &[&Record]) -> fmt::Result {
    if records.is_empty() {
        return Ok(());
    }
    write!(f, "{label:11}")?;
    for (title, counts) in COUNTS {
        let count = records.iter().filter(|record| counts(record)).count();
        write!(f, "{count:width$} ", width = title.len())?;
    }
    let mut resolutions: Vec<_> = records
        .iter()
        .filter_map(|record| record.resolution)
        .collect();
    resolutions.sort_by(f64::total_cmp);
    let median = resolutions.get(resolutions.len() / 2).unwrap_or(&f64::NAN);
    let calls = |twin: usize| {
        records
            .iter()
            .map(|record| record.calls[twin])
            .sum::<usize>()
            / records.len()
    };
    writeln!(f, "{median:10.1e} {:6} {:6}", calls(0), calls(1))
}
