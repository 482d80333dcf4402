//! Measures the checker on faults that it was not tuned on.
//!
//! A seed draws a random program and one mutation of one derivative rule. The engine in f64 gives
//! the true size of the error, so a pass above the stated resolution is found by machine, and so is
//! a finding on the unmutated program. `scripts/mutants` makes the long run.

mod case;
mod catalog;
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

use score::Score;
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

/// For a seed on which `inconclusive` is a right answer.
fn assert_no_mistake(seed: u64) {
    assert_eq!(run::run(seed..seed + 1, false).mistakes(), 0);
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

fn assert_sound_on_the_catalog(seeds: Range<u64>) {
    let scores = catalog::run(seeds);
    let count = |is: fn(Score) -> bool| scores.iter().flatten().filter(|&&it| is(it)).count();
    let (caught, mistakes) = (count(|it| it == Score::Caught), count(Score::is_mistake));
    let (programs, open) = (scores.len(), count(|it| it == Score::Inconclusive));
    println!(
        "{programs} programs: {caught} mutants caught, {open} checks inconclusive, {mistakes} mistakes"
    );
    assert_eq!(mistakes, 0, "the checker made mistakes");
    assert!(2 * caught > programs, "most mutants are not caught");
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
    for seed in [15457, 7797, 503741] {
        assert_sound(seed..seed + 1);
    }
}

#[test]
fn rounding_in_the_forward_pass_is_no_fault_of_the_gradient() {
    let lost_digits = [5540, 13480];
    let absorbed_terms = [12460, 13190];
    let rounded_flat = [10846, 11560, 17971, 503820];
    let ties_and_narrow_features = [17710, 13880];
    for seed in [
        &lost_digits[..],
        &absorbed_terms,
        &rounded_flat,
        &ties_and_narrow_features,
    ]
    .concat()
    {
        assert_no_mistake(seed);
    }
}

#[test]
fn a_gap_that_was_seen_counts_in_the_resolution() {
    for seed in [417, 6824, 8077, 11203, 14107] {
        assert_no_mistake(seed);
    }
}

#[test]
fn a_slope_that_rounding_hides_is_not_zero() {
    for seed in [2327, 10139, 15349] {
        assert_no_mistake(seed);
    }
}

#[test]
fn a_branch_that_is_cast_to_f32_keeps_its_slope() {
    for seed in [644, 780] {
        assert_sound_on_the_catalog(seed..seed + 1);
    }
}

#[test]
fn no_mistake_on_a_slice_of_the_catalog() {
    assert_sound_on_the_catalog(0..100);
}

#[test]
fn a_slice_of_kernels_is_caught() {
    assert_kernels_are_caught(0..48);
}

#[test]
fn kernels_at_the_edges_of_the_error_model() {
    let sums_that_cancel_or_underflow = [10148, 10240, 14600];
    let infinities_that_are_no_logits = [11735, 13926];
    let a_gradient_that_really_is_nan = [3326];
    let long_sums_in_f32 = [945, 14216, 14543];
    let zeros_within_a_sum_in_bf16 = [1372, 1492];
    let first_and_last_size = [12051, 13705];
    let groups: [&[u64]; 6] = [
        &a_gradient_that_really_is_nan,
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

#[test]
#[ignore = "takes minutes: run scripts/mutants --catalog"]
fn long_run_of_the_catalog() {
    assert_sound_on_the_catalog(wanted_seeds("0..2000"));
}
