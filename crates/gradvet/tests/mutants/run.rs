//! Scores a range of seeds on every core, and prints what went wrong.

use crate::case::{Case, Twin};
use crate::draw;
use crate::score::{Score, Scored, score};
use crate::table::{Record, Table, must_conclude};
use crate::truth::errors;
use gradvet::Result;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;

/// With `verbose`, each line is followed by the inputs and the whole report. A run of one seed
/// then prints both of its checks, whatever their scores.
pub fn run(seeds: Range<u64>, verbose: bool) -> Table {
    let print_all = verbose && seeds.end - seeds.start == 1;
    let one = |seed| -> Result<Record> {
        let case = draw::case(seed)?;
        let pair = score(&case)?;
        for (twin, scored) in [
            (Twin::Unmutated, &pair.unmutated),
            (Twin::Mutant, &pair.mutant),
        ] {
            let unjudged = scored.score == Score::Inconclusive && must_conclude(case.working);
            if scored.score.is_mistake() || unjudged || print_all {
                println!("{}", describe(&case, twin, scored, verbose)?);
            }
        }
        Ok(Record::new(&case, &pair))
    };
    Table(on_every_core(seeds, one))
}

/// The result of `one` for each of `seeds`, in any order.
pub fn on_every_core<T: Send>(seeds: Range<u64>, one: impl Fn(u64) -> Result<T> + Sync) -> Vec<T> {
    let next = AtomicU64::new(seeds.start);
    let work = || -> Vec<_> {
        std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed))
            .take_while(|seed| seeds.contains(seed))
            .map(|seed| one(seed).unwrap_or_else(|error| panic!("seed {seed}: {error}")))
            .collect()
    };
    // Plain threads: a rayon worker that waits inside the engine would start a second seed in the
    // middle of the first one's transforms, whose state belongs to the thread.
    thread::scope(|scope| {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let workers: Vec<_> = (0..cores).map(|_| scope.spawn(work)).collect();
        let records = workers.into_iter().map(|worker| worker.join().unwrap());
        records.flatten().collect()
    })
}

fn describe(case: &Case, twin: Twin, scored: &Scored, verbose: bool) -> Result<String> {
    let size = |twin| -> Result<f64> {
        let errors = errors(case, twin, &case.inputs)?.into_iter();
        let sizes = errors
            .filter(|error| !error.negligible)
            .map(|error| error.size);
        Ok(sizes.fold(0.0, f64::max))
    };
    let rounding = size(Twin::Unmutated)?;
    let subject = match twin {
        Twin::Unmutated => format!("unmutated | size {rounding:.1e}"),
        Twin::Mutant => {
            let (mutation, size) = (&case.mutation, size(twin)?);
            format!("{mutation} | size {size:.2e} (unmutated {rounding:.1e})")
        }
    };
    let resolution = scored
        .resolution
        .map_or("none".to_owned(), |r| format!("{r:.2e}"));
    let mut lines = vec![format!(
        "{:?} {case} | {subject}, resolution {resolution}",
        scored.score
    )];
    if verbose {
        let errors = errors(case, twin, &case.inputs)?;
        for (index, (input, error)) in case.inputs.iter().zip(errors).enumerate() {
            lines.push(format!(
                "x{index} = {:?}\n  {error:?}",
                input.to_vec::<f64>()?
            ));
        }
    }
    match &scored.report {
        Ok(report) if verbose => lines.push(format!("{report}\n")),
        Ok(_) => {}
        Err(error) => lines.push(error.clone()),
    }
    Ok(lines.join("\n"))
}
