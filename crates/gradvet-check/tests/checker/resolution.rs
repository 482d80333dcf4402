//! A pass says what it would have caught, and that is true.

use crate::toy::Tensor;
use crate::zoo::layers::{silu, softmax};
use crate::zoo::{Entry, ordinary, unary};
use gradvet_check::{Check, Checker, DType, Options, Verdict};
use std::cell::Cell;

thread_local! {
    static FACTOR: Cell<f64> = const { Cell::new(1.0) };
}

/// The identity, with its gradient multiplied by [`FACTOR`].
fn scaled(x: Tensor) -> Tensor {
    (x * 1.0).vjp(x, |g| g * FACTOR.get())
}

fn reverse(entry: &Entry, seed: u64, factor: f64) -> (Verdict, Option<f64>) {
    FACTOR.set(factor);
    let options = Options::new()
        .checks([Check::Reverse])
        .explore(false)
        .shrink(false)
        .seed(seed);
    let result = entry.check_with(seed, options).unwrap().results.remove(0);
    (result.verdict, result.resolution)
}

#[test]
fn an_error_as_large_as_the_resolution_is_caught() {
    let functions = [
        unary("sine", |x| scaled(x).sin()),
        unary("softmax", |x| softmax(scaled(x))),
        unary("loss", |x| silu(scaled(x)).mean()).at([ordinary(&[20, 20])]),
    ];
    for function in functions {
        let forms = [
            (function.clone(), 1e-6),
            (function.clone().dtype(DType::F32), 1e-3),
            (function.clone().only(DType::F32), 2e-3),
            (function.clone().only(DType::F16), 0.1),
            (function.clone().only(DType::BF16), 0.25),
        ];
        for (form, (entry, promised)) in forms.iter().enumerate() {
            for seed in 0..8 {
                let case = format!("{}, form {form}, seed {seed}", entry.name);
                let (verdict, resolution) = reverse(entry, seed, 1.0);
                assert_eq!(verdict, Verdict::Pass, "{case}");
                let resolution = resolution.unwrap();
                assert!(resolution <= *promised, "{case}: {resolution}");
                assert_eq!(
                    reverse(entry, seed, 1.0 + resolution).0,
                    Verdict::Fail,
                    "{case}: {resolution}"
                );
            }
        }
    }
}

#[test]
fn noise_that_hides_the_slope_is_inconclusive_and_not_ok() {
    let drowned = unary("drowned", |x| x.sin() + 1e30);
    let report = drowned
        .check_with(0, Options::new().checks([Check::Reverse]))
        .unwrap();
    assert!(
        report.verdict(Check::Reverse) == Some(Verdict::Inconclusive) && !report.ok(),
        "{report}"
    );
}

#[test]
fn a_reference_judges_values_and_supplies_differences() {
    let reference = unary("reference", |x| x.sin() + 40.0);
    let verdicts = |entry: Entry| {
        let entry = entry.only(DType::BF16);
        let options = Options::new().checks([Check::Value, Check::Reverse]);
        let checker = Checker::new(&entry.subject, entry.inputs(0)).options(options);
        let report = checker.reference(&reference.subject).run().unwrap();
        [Check::Value, Check::Reverse].map(|check| report.verdict(check).unwrap())
    };
    FACTOR.set(1.25);
    assert_eq!(
        verdicts(unary("right", |x| x.sin() + 40.0)),
        [Verdict::Pass; 2]
    );
    assert_eq!(
        verdicts(unary("wrong slope", |x| scaled(x).sin() + 40.0)),
        [Verdict::Pass, Verdict::Fail]
    );
    assert_eq!(
        verdicts(unary("wrong value", |x| x.sin() + 50.0))[0],
        Verdict::Fail
    );
}
