//! A finding is small, holds the right value, and shows its fault again after being stored.

use crate::zoo::{self, entries, entry};
use gradvet_check::{Check, Checker, Error, Finding, Options, Verdict};

#[test]
fn a_finding_is_shrunk_and_holds_the_right_value() {
    let halved =
        zoo::unary("halved", |x| (x * x).vjp(x, move |g| g * x)).at([zoo::ordinary(&[40, 50])]);
    let report = halved
        .check_with(0, Options::new().checks([Check::Reverse]))
        .unwrap();
    let finding = report.findings().next().unwrap();
    let values: Vec<_> = finding
        .inputs
        .iter()
        .map(|input| input.array.values().into_owned())
        .collect();
    assert_eq!(values, [[1.0], [1.0]], "{finding}");
    let entry = finding.entry.as_ref().unwrap();
    assert_eq!(
        (entry.label.as_str(), entry.got),
        ("d output[0,0] / d x0[0,0]", 1.0)
    );
    assert!(
        (entry.expected - 2.0).abs() <= entry.uncertainty && entry.uncertainty < 1e-9,
        "{finding}"
    );
}

#[test]
fn one_wrong_entry_is_located() {
    let report = entry("fault/last-entry-of-ten-thousand-f32-only")
        .check_with(0, Options::new().explore(false))
        .unwrap();
    let entry = report.findings().next().unwrap().entry.as_ref().unwrap();
    assert_eq!(entry.label, "d output[99,99] / d x0[99,99]");
}

#[test]
fn every_stored_finding_replays() {
    let small = entries()
        .into_iter()
        .filter(|entry| entry.inputs(0).iter().all(|input| input.array.len() < 1000));
    for entry in small.filter(|entry| !entry.is_right()) {
        let report = entry
            .check_with(1, Options::new().checks(entry.caught_by.clone()))
            .unwrap();
        for finding in report.findings() {
            let stored: Finding =
                serde_json::from_str(&serde_json::to_string(finding).unwrap()).unwrap();
            assert_eq!(stored.inputs, finding.inputs);
            let again = Checker::new(&entry.subject, entry.inputs(2))
                .replay(&stored)
                .unwrap();
            assert_eq!(again.verdict, finding.verdict, "{}:\n{finding}", entry.name);
        }
    }
}

fn flipped_sine() -> (zoo::Entry, Finding) {
    let wrong = zoo::unary("wrong", |x| x.sin().vjp(x, move |g| g * x.cos() * -1.0));
    let finding = wrong.check(0).unwrap().findings().next().unwrap().clone();
    (zoo::unary("mended", |x| x.sin()), finding)
}

#[test]
fn a_mended_function_passes_its_replay() {
    let (mended, finding) = flipped_sine();
    let again = Checker::new(&mended.subject, mended.inputs(0))
        .replay(&finding)
        .unwrap();
    assert_eq!(again.verdict, Verdict::Pass);
}

#[test]
fn a_damaged_finding_is_refused_by_name() {
    let (mended, finding) = flipped_sine();
    let refusal = |damage: fn(&mut Finding)| {
        let mut damaged = finding.clone();
        damage(&mut damaged);
        match Checker::new(&mended.subject, mended.inputs(0)).replay(&damaged) {
            Err(Error::BadInput(message)) => message,
            other => panic!("{other:?}"),
        }
    };
    assert!(
        refusal(|finding| drop(finding.inputs.pop())).contains("takes 2 inputs, but it holds 1")
    );
    assert!(refusal(|finding| finding.inputs.clear()).contains("missing"));
    assert!(
        refusal(|finding| finding.probe.as_mut().unwrap().weights.clear()).contains("do not fit")
    );
}

#[test]
fn the_same_seed_gives_the_same_result_whichever_other_checks_run() {
    let entry = entry("mode-fault/jvp-factor-1.00001");
    let alone = entry
        .check_with(0, Options::new().checks([Check::Forward]))
        .unwrap();
    assert_eq!(
        alone.result(Check::Forward),
        entry.check(0).unwrap().result(Check::Forward)
    );
}

#[test]
fn a_higher_order_finding_is_found_again_among_fewer_nestings() {
    let entry = entry("mode-fault/backward-uses-a-detached-output");
    let options = || Options::new().checks([Check::ThirdOrder]);
    let whole = entry.check_with(0, options()).unwrap();
    let first = whole.findings().next().unwrap();
    let again = entry.check_with(0, options().nested_as(first)).unwrap();
    assert_eq!(again.findings().next(), Some(first));
    assert!(again.findings().count() < whole.findings().count());
}
