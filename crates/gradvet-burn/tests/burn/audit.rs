//! The suite finds burn's faults from the catalog's general samples.

use gradvet_burn::{Burn, Cause, Check, Verdict};
use gradvet_catalog::{Catalog, Library};
use gradvet_check::{DType, Entry};
use gradvet_suite::{Case, Fault, Suite, Test};

/// The wrong gradient that `reverse` finds in `f32`. It is small, and its case file replays.
fn found(op: &str) -> (Fault, Entry) {
    let (catalog, burn) = (Catalog::builtin(), Burn::default());
    let suite = Suite::new(&catalog, &burn);
    let test = Test::new(op, DType::F32, Check::Reverse);
    let outcome = suite.run(&test).unwrap();
    let [fault] = &outcome.findings[..] else {
        panic!("expected one fault: {outcome}");
    };
    let case = Case::new(suite.library_info(), test, fault.clone());
    let case = Case::from_json(case.to_json().as_bytes()).unwrap();
    assert_eq!(suite.replay(&case).unwrap().verdict, Verdict::Fail);
    assert!(fault.inputs()[0].array.len() <= 16, "{outcome}");
    (fault.clone(), fault.finding.entry.clone().unwrap())
}

#[test]
fn a_grouped_convolution_has_a_wrong_weight_gradient() {
    let (fault, entry) = found("conv1d");
    let numbers = entry.label.split(|c: char| !c.is_ascii_digit());
    let numbers: Vec<usize> = numbers.filter_map(|it| it.parse().ok()).collect();
    let ([batch, channel, at, filter, within, tap], true) = (
        <[usize; 6]>::try_from(numbers).unwrap(),
        entry.label.contains("d weight"),
    ) else {
        panic!("{entry}");
    };
    let option = |name| fault.sample.uniform::<usize>(name).unwrap_or(0);
    let inputs = fault.inputs();
    let (x, weight) = (&inputs[0].array, inputs[1].array.shape());
    let source = filter / (weight[0] / option("groups")) * weight[1] + within;
    let place = (at * option("stride") + tap * option("dilation")).checked_sub(option("padding"));
    let right = match place.filter(|&place| channel == filter && place < x.shape()[2]) {
        Some(place) => x.values()[(batch * x.shape()[1] + source) * x.shape()[2] + place],
        None => 0.0,
    };
    assert!(option("groups") > 1);
    assert!(
        (entry.expected - right).abs() < 1e-2 && (entry.got - right).abs() > 0.1,
        "{entry}"
    );
}

#[test]
fn elu_overflows_in_the_branch_not_taken() {
    let (fault, entry) = found("elu");
    assert_eq!(fault.finding.cause, Some(Cause::Overflow));
    assert!(
        entry.got.is_nan() && (entry.expected - 1.0).abs() < 1e-4,
        "{entry}"
    );
}

#[test]
fn right_operators_raise_no_alarm() {
    let (catalog, burn) = (Catalog::builtin(), Burn::default());
    let suite = Suite::new(&catalog, &burn);
    for op in [
        "atan2",
        "sum",
        "narrow",
        "roll",
        "gather",
        "mm",
        "layer_norm",
    ] {
        for check in [Check::Value, Check::Reverse, Check::Layout] {
            let outcome = suite.run(&Test::new(op, DType::F32, check)).unwrap();
            assert_eq!(outcome.verdict, Verdict::Pass, "{outcome}");
        }
    }
    let covered = |op: &&gradvet_catalog::Op| burn.implementations(op).is_ok();
    assert!(catalog.ops().iter().filter(covered).count() >= 150);
}
