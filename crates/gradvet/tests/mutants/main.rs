//! Measures the checker on faults that it was not tuned on.
//!
//! A seed draws a random program and one mutation of one derivative rule. The engine in f64 gives
//! the true size of the error, so a pass above the stated resolution is found by machine, and so is
//! a finding on the unmutated program. `scripts/mutants` makes the long run.

mod case;
mod draw;
mod known_errors;
mod mutation;
mod operators;
mod program;
mod run;
mod score;
mod table;
mod tensors;
mod truth;
mod validity;

use std::env;
use std::ops::Range;

/// Small tensors make the run mostly allocation.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The largest share of the checks in f32 and f64 that may be inconclusive.
const MOST_INCONCLUSIVE: f64 = 0.02;

fn assert_sound(seeds: Range<u64>) {
    let verbose = env::var("MUTANT_VERBOSE").is_ok_and(|value| value == "1");
    let table = run::run(seeds, verbose);
    println!("{table}");
    assert_eq!(table.mistakes(), 0, "the checker made mistakes");
    assert!(
        table.inconclusive_share() <= MOST_INCONCLUSIVE,
        "too many checks are inconclusive"
    );
}

#[test]
fn no_mistake_on_a_slice_of_seeds() {
    assert_sound(0..400);
}

#[test]
#[ignore = "takes minutes: run scripts/mutants"]
fn long_run() {
    let text = env::var("MUTANT_SEEDS").unwrap_or_else(|_| "0..20000".to_owned());
    let seeds = text
        .split_once("..")
        .and_then(|(first, end)| Some(first.parse().ok()?..end.parse().ok()?))
        .filter(|seeds: &Range<u64>| !seeds.is_empty());
    assert_sound(seeds.unwrap_or_else(|| {
        panic!("MUTANT_SEEDS is `{text}`, but must be first..end with first < end, such as 0..1000")
    }));
}
