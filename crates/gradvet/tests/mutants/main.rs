//! Measures the checker on faults that it was not tuned on.
//!
//! A seed draws a random program and one mutation of one derivative rule. The engine in f64 gives
//! the true size of the error, so a pass above the stated resolution is found by machine, and so is
//! a finding on the unmutated program. `scripts/mutants` makes the long run.

mod case;
mod draw;
mod kernels;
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

fn assert_kernels_are_caught(seeds: Range<u64>) {
    let table = kernels::run(seeds);
    println!("{table}");
    let total = table.total();
    assert_eq!(total.false_alarms, 0, "right kernels have findings");
    assert!(
        100 * total.caught >= 99 * total.mutants,
        "fewer than 99% of the mutants are caught"
    );
}

fn wanted_seeds(default: &str) -> Range<u64> {
    let text = env::var("MUTANT_SEEDS").unwrap_or_else(|_| default.to_owned());
    let seeds = text
        .split_once("..")
        .and_then(|(first, end)| Some(first.parse().ok()?..end.parse().ok()?))
        .filter(|seeds: &Range<u64>| !seeds.is_empty());
    seeds.unwrap_or_else(|| {
        panic!("MUTANT_SEEDS is `{text}`, but must be first..end with first < end, such as 0..1000")
    })
}

#[test]
fn no_mistake_on_a_slice_of_seeds() {
    assert_sound(0..400);
}

#[test]
fn a_few_wrong_elements_in_half_precision_do_not_pass() {
    for seed in [201301, 205325, 206556, 207753, 208739] {
        assert_sound(seed..seed + 1);
    }
}

#[test]
fn chance_in_half_precision_makes_no_zero_and_no_kink() {
    for seed in [15457, 7797] {
        assert_sound(seed..seed + 1);
    }
}

#[test]
fn a_slice_of_kernels_is_caught() {
    assert_kernels_are_caught(0..48);
}

#[test]
fn kernels_at_the_edges_of_the_error_model() {
    let sums_that_cancel_or_underflow = [10148, 10240, 14600];
    let infinities_that_are_no_logits = [11735, 13926];
    let long_sums_in_f32 = [14216, 14543];
    let zeros_within_a_sum_in_bf16 = [1372, 1492];
    let first_and_last_size = [12051, 13705];
    let groups: [&[u64]; 5] = [
        &sums_that_cancel_or_underflow,
        &infinities_that_are_no_logits,
        &long_sums_in_f32,
        &zeros_within_a_sum_in_bf16,
        &first_and_last_size,
    ];
    for seed in groups.concat() {
        assert_kernels_are_caught(seed..seed + 1);
    }
}

#[test]
#[ignore = "takes minutes: run scripts/mutants"]
fn long_run() {
    assert_sound(wanted_seeds("0..20000"));
}

#[test]
#[ignore = "takes minutes: run scripts/mutants --kernels"]
fn long_run_of_kernels() {
    assert_kernels_are_caught(wanted_seeds("0..5000"));
}
