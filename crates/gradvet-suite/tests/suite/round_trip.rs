//! Every file format gives back exactly what was written.

use crate::CATALOG;
use gradvet_catalog::{Arg, Sample, Variant};
use gradvet_check::{Array, Check, DType, Finding, Input, Layout, Verdict};
use gradvet_suite::{Case, Expectations, Fault, LibraryInfo, Outcome, Report, Test};
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

fn number() -> impl Strategy<Value = f64> {
    let special = select(vec![
        f64::NAN,
        f64::INFINITY,
        f64::NEG_INFINITY,
        -0.0,
        5e-324,
    ]);
    prop_oneof![special, any::<u64>().prop_map(f64::from_bits), -4.0..4.0]
}

fn text() -> impl Strategy<Value = String> {
    let hostile = select(vec![
        "</script>",
        "\"\"\"",
        "'''",
        "\\",
        "\n",
        "\x1b[31m",
        "\0",
        "]]>",
    ]);
    let piece = prop_oneof![
        hostile.prop_map(String::from),
        any::<char>().prop_map(String::from)
    ];
    vec(piece, 0..6).prop_map(|pieces| pieces.concat())
}

fn array() -> impl Strategy<Value = Array> {
    let dtype = select(DType::all().collect::<Vec<_>>());
    let layout = proptest::option::of(select(vec![
        Layout::Transposed,
        Layout::Offset,
        Layout::Spaced,
        Layout::Broadcast(0),
    ]));
    (dtype, vec(0..4usize, 0..3), vec(number(), 18), layout).prop_map(
        |(dtype, shape, mut values, layout)| {
            values
                .truncate(shape.iter().product::<usize>() * (1 + usize::from(dtype.is_complex())));
            let array = Array::from_f64(dtype, &shape, values).unwrap();
            layout
                .and_then(|layout| array.arranged(layout))
                .unwrap_or(array)
        },
    )
}

fn test() -> impl Strategy<Value = Test> {
    let op = select(vec!["sin", "linalg.svd", "max_pool2d"]);
    let dtype = select(vec![DType::F64, DType::BF16, DType::C64, DType::Bool]);
    let check = select(Check::all().collect::<Vec<_>>());
    (op, dtype, check).prop_map(|(op, dtype, check)| Test::new(op, dtype, check))
}

fn fault() -> impl Strategy<Value = Fault> {
    (text(), vec(array(), 1..3), number(), any::<u64>()).prop_map(
        |(message, arrays, alpha, seed)| {
            let alpha = Arg::Float(if alpha.is_nan() { 1.0 } else { alpha });
            let sample = Sample::new()
                .with("input", arrays[0].clone())
                .with("Alpha", alpha);
            let mut finding = Finding::new(Check::Value, Verdict::Fail, &message);
            finding.inputs = arrays
                .into_iter()
                .map(|it| Input::new(&message, it))
                .collect();
            Fault::new(finding, Variant::default(), sample, seed)
        },
    )
}

fn report() -> impl Strategy<Value = Report> {
    let verdict = select(Verdict::all().collect::<Vec<_>>());
    let result = (
        verdict,
        vec(fault(), 0..2),
        vec(text(), 0..2),
        proptest::option::of(0.0..1.0),
    );
    (
        btree_map(test(), result, 0..12),
        any::<u64>(),
        any::<bool>(),
    )
        .prop_map(|(results, seed, partial)| {
            let mut report = Report::new(LibraryInfo::new("candle", "0.11.1"), seed);
            report.partial = partial;
            for (test, (verdict, findings, notes, resolution)) in results {
                let mut outcome = Outcome::new(test, verdict);
                (outcome.findings, outcome.notes, outcome.resolution) =
                    (findings, notes, resolution);
                report.results.push(outcome);
            }
            report
        })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200,
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn cases(test in test(), mut fault in fault()) {
        fault.finding.check = test.check;
        let case = Case::new(LibraryInfo::new("burn", "0.22.1"), test, fault);
        prop_assert_eq!(Case::from_json(case.to_json().as_bytes()).unwrap(), case);
    }

    #[test]
    fn reports(report in report()) {
        prop_assert_eq!(Report::from_json(report.to_json().as_bytes()).unwrap(), report);
    }

    #[test]
    fn expectations_match_exactly_the_failures_that_they_were_written_from(report in report()) {
        let text = Expectations::default().extended_to(&report);
        let read = Expectations::from_toml(text.as_bytes(), &CATALOG).unwrap();
        for outcome in &report.results {
            let failed = Outcome::new(outcome.test.clone(), Verdict::Fail);
            prop_assert_eq!(read.failure_reason(outcome).is_some(), outcome.verdict.is_fault());
            prop_assert_eq!(read.failure_reason(&failed).is_some(), outcome.verdict == Verdict::Fail);
        }
        prop_assert_eq!(read.extended_to(&report), text);
    }
}
