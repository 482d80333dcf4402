//! Runs the checker over the zoo, and counts its mistakes.

use super::{Entry, Limit, entries};
use gradvet_check::{Check, Error, Options, Report, Verdict};
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;
use std::time::Instant;
use std::{env, thread};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Mistake {
    /// No check caught the fault.
    Miss,
    /// The wrong check caught the fault, or a check failed that the fault does not touch.
    WrongCheck,
    FalseAlarm,
    Inconclusive,
    /// Inconclusive, as the entry's limit allows now and then.
    Unlucky,
    /// A pass where the values do not show the slope.
    BlindPass,
    /// The checker gave no report.
    Refused,
}

/// The checks that must not blame a function whose fault shows only in `check`.
fn spared_by(check: Check) -> &'static [Check] {
    match check {
        Check::Forward | Check::Batched | Check::Vmap => &[Check::Reverse],
        Check::SecondOrder => &[Check::Reverse, Check::Forward],
        Check::ThirdOrder => &[Check::Reverse, Check::Forward, Check::SecondOrder],
        _ => &[],
    }
}

fn mistake(entry: &Entry, seed: u64, report: &Report) -> Option<Mistake> {
    let blames = |check: &Check| report.verdict(*check).is_some_and(Verdict::is_fault);
    let alarm = report
        .results
        .iter()
        .any(|result| result.verdict.is_fault());
    let passed = report.ok() && report.verdict(Check::Reverse) == Some(Verdict::Pass);
    let resolution = |check: &Check| report.result(*check).and_then(|it| it.resolution);
    let finest = entry
        .caught_by
        .iter()
        .filter_map(resolution)
        .reduce(f64::min);
    match (entry.caught_by.first(), alarm) {
        _ if entry.limit == Some(Limit::Changed) => passed.then_some(Mistake::BlindPass),
        (None, true) => Some(Mistake::FalseAlarm),
        (None, false) => match entry.limit {
            Some(Limit::Unresolved) => passed.then_some(Mistake::BlindPass),
            Some(Limit::MayBeUnresolved) => (!passed).then_some(Mistake::Unlucky),
            Some(Limit::SaturatedFrom(least))
                if entry.inputs(seed)[0]
                    .array
                    .values()
                    .iter()
                    .all(|x| x.abs() >= least) =>
            {
                None
            }
            _ => (!passed).then_some(Mistake::Inconclusive),
        },
        (Some(_), false) => match entry.limit {
            Some(Limit::Faint(size)) if finest.is_none_or(|it| it > size) => None,
            Some(Limit::Unresolved | Limit::MayBeUnresolved) if !report.ok() => None,
            Some(Limit::Unseen) => (!passed).then_some(Mistake::Inconclusive),
            _ => Some(Mistake::Miss),
        },
        (Some(&check), true) => {
            let placed = entry.caught_by.iter().any(blames) && !spared_by(check).iter().any(blames);
            (!placed).then_some(Mistake::WrongCheck)
        }
    }
}

/// A right function gets every check. So does a plain fault at seed 0; others get those that
/// [`mistake`] looks at.
fn check(entry: &Entry, seed: u64) -> Result<Report, Error> {
    match entry.caught_by.first() {
        Some(&check) if seed > 0 || entry.limit.is_some() => {
            let checks = [&entry.caught_by[..], spared_by(check)].concat();
            entry.check_with(seed, Options::new().seed(seed).checks(checks).shrink(false))
        }
        _ => entry.check(seed),
    }
}

/// Checks one entry at each seed, and prints its mistakes and its time.
fn run_entry(entry: &Entry, seeds: Range<u64>) -> Vec<(Mistake, u64)> {
    let start = Instant::now();
    let mut mistakes = Vec::new();
    for seed in seeds.clone() {
        let (found, text) = match check(entry, seed) {
            Ok(report) => (mistake(entry, seed, &report), report.to_string()),
            Err(error) => (Some(Mistake::Refused), error.to_string()),
        };
        if let Some(found) = found {
            println!(
                "=== {found:?}: {} at seed {seed}, to be caught by {:?}\n{text}\n",
                entry.name, entry.caught_by
            );
            mistakes.push((found, seed));
        }
    }
    let each = start.elapsed().as_secs_f64() * 1e3 / seeds.count() as f64;
    println!("time {each:9.1} ms a seed  {}", entry.name);
    mistakes
}

/// Checks the entries whose names are `wanted`, on every core, and fails on any mistake.
fn run(wanted: impl Fn(&str) -> bool, seeds: Range<u64>) {
    let entries: Vec<Entry> = entries()
        .into_iter()
        .filter(|entry| wanted(&entry.name))
        .collect();
    assert!(
        !entries.is_empty() && !seeds.is_empty(),
        "no entry or no seed is selected"
    );
    let (count, rights) = (
        entries.len(),
        entries.iter().filter(|entry| entry.is_right()).count(),
    );
    let may = |entry: &&Entry| entry.limit == Some(Limit::MayBeUnresolved);
    let chances = entries.iter().filter(may).count() * seeds.clone().count();
    let (start, queue) = (Instant::now(), Mutex::new(entries.into_iter()));
    let next = || queue.lock().unwrap().next();
    let tally = Mutex::new(BTreeMap::<(Mistake, String), Vec<u64>>::new());
    let work = || {
        while let Some(entry) = next() {
            for (mistake, seed) in run_entry(&entry, seeds.clone()) {
                tally
                    .lock()
                    .unwrap()
                    .entry((mistake, entry.name.clone()))
                    .or_default()
                    .push(seed);
            }
        }
    };
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(work);
        }
    });
    let mut totals = BTreeMap::<Mistake, usize>::new();
    for ((mistake, name), seeds) in tally.into_inner().unwrap() {
        println!("{mistake:?}: {name} at seeds {seeds:?}");
        *totals.entry(mistake).or_default() += seeds.len();
    }
    let unlucky = totals.remove(&Mistake::Unlucky).unwrap_or(0);
    println!("{unlucky} of the {chances} checks that may be inconclusive are");
    println!(
        "{} faults and {rights} right functions at seeds {seeds:?} in {:.1?}; mistakes: {totals:?}",
        count - rights,
        start.elapsed()
    );
    assert!(totals.is_empty(), "the checker made mistakes: {totals:?}");
    // A few such entries may all be unlucky, but not a large share of many.
    assert!(
        unlucky <= (chances / 4).max(5 * seeds.count()),
        "too many checks are inconclusive"
    );
}

#[test]
fn faults_are_caught() {
    run(|name| name.starts_with("fault/"), 0..1);
}

#[test]
fn right_functions_pass() {
    run(|name| name.starts_with("right/"), 0..1);
}

#[test]
fn faults_of_other_modes_are_caught() {
    run(|name| name.starts_with("mode-fault/"), 0..1);
}

#[test]
fn right_functions_pass_in_other_modes() {
    run(|name| name.starts_with("mode-right/"), 0..1);
}

#[test]
fn a_kernel_that_casts_to_f32_gets_the_same_verdict() {
    run(|name| name.starts_with("upcast-"), 0..1);
}

#[test]
fn so_does_one_that_casts_to_bf16() {
    run(|name| name.starts_with("bf16cast-"), 0..1);
}

#[test]
#[ignore = "takes many minutes; see the module `zoo` for its settings"]
fn long_run() {
    let seeds = env::var("ZOO_SEEDS").unwrap_or_else(|_| "200".into());
    let (first, end) = seeds.split_once("..").unwrap_or(("0", &seeds));
    let number = |text: &str| text.parse().expect("ZOO_SEEDS is a count or `first..end`");
    let filter = env::var("ZOO_FILTER").unwrap_or_default();
    run(
        |name| match filter.strip_prefix('!') {
            Some(parts) => !parts.split(',').any(|part| name.contains(part)),
            None => filter.split(',').any(|part| name.contains(part)),
        },
        number(first)..number(end),
    );
}
