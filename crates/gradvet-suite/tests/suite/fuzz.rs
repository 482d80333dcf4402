//! A seeded mutation fuzzer for each reader. What a reader accepts is also printed, rendered and
//! written again, and none of that may panic.
//!
//! `GRADVET_FUZZ_SECONDS=600 cargo test -p gradvet-suite fuzz -- --nocapture` runs each for longer.

use crate::{CASE, CATALOG, EXPECTATIONS, REPORT};
use gradvet_check::Rng;
use gradvet_suite::{Case, Diff, Expectations, Report};
use std::ops::Range;
use std::time::Instant;
use std::{env, panic};

const QUICK_RUNS: u64 = 1500;

/// Accepted mutants are mutated further, which reaches files far from the fixture.
const CORPUS_SIZE: usize = 64;

#[rustfmt::skip]
const TOKENS: &[&str] = &[
    "0", "1", "2", "-1", "-0", "0.5", "64", "65537", "4294967296", "9223372036854775807",
    "18446744073709551615", "1e308", "1e999", "5e-324", "NaN", "\"NaN\"", "\"inf\"", "\"-inf\"",
    "null", "true", "\"\"", "[]", "{}", "[[", "]]", ",", "\n", "\r", "\"", "\\", "'''", "#", "=",
    "\u{feff}", "\\u0000", "\\ud800", "é", "</script>", "f16", "complex64", "bool", "u8", "pass",
    "error", "strides", "offset", "0, 0", "1, 1, 1",
];

/// The run of letters, digits and signs around `at`.
fn word_at(bytes: &[u8], at: usize) -> Range<usize> {
    let ends = |byte: &u8| !byte.is_ascii_alphanumeric() && !b"-._".contains(byte);
    let start = bytes[..at].iter().rposition(ends).map_or(0, |end| end + 1);
    start
        ..bytes[at..]
            .iter()
            .position(ends)
            .map_or(bytes.len(), |n| at + n)
}

fn line_at(bytes: &[u8], at: usize) -> Range<usize> {
    let ends = |&byte: &u8| byte == b'\n';
    let start = bytes[..at].iter().rposition(ends).map_or(0, |end| end + 1);
    start
        ..bytes[at..]
            .iter()
            .position(ends)
            .map_or(bytes.len(), |n| at + n + 1)
}

fn mutate(bytes: &mut Vec<u8>, rng: &mut Rng) {
    let (at, from) = (rng.below(bytes.len()), rng.below(bytes.len()));
    let digit = bytes[at..].iter().position(u8::is_ascii_digit);
    let token = TOKENS[rng.below(TOKENS.len())].as_bytes().to_vec();
    let (range, new) = match rng.below(12) {
        0 => (at..bytes.len().min(at + 1), vec![rng.bits() as u8]),
        1 => (at..bytes.len(), Vec::new()),
        2 => (at..at, token),
        3 => (line_at(bytes, at), Vec::new()),
        4 => (line_at(bytes, at), bytes[line_at(bytes, from)].to_vec()),
        5 => (word_at(bytes, at), bytes[word_at(bytes, from)].to_vec()),
        6 => (
            word_at(bytes, at),
            bytes[word_at(bytes, at)].to_ascii_uppercase(),
        ),
        7 => (word_at(bytes, at), token),
        _ => (word_at(bytes, at + digit.unwrap_or(0)), token),
    };
    bytes.splice(range, new);
}

/// `exercise` says whether the reader accepted its input.
fn fuzz(name: &str, fixture: &str, exercise: impl Fn(&[u8]) -> bool + panic::RefUnwindSafe) {
    let seconds = env::var("GRADVET_FUZZ_SECONDS").map(|text| text.parse::<u64>().unwrap());
    let mut rng = Rng::new(0, name);
    let mut corpus = vec![fixture.as_bytes().to_vec(); CORPUS_SIZE];
    let (started, mut runs, mut accepted) = (Instant::now(), 0, 0);
    while seconds
        .as_ref()
        .map_or(runs < QUICK_RUNS, |&it| started.elapsed().as_secs() < it)
    {
        let mut bytes = corpus[rng.below(CORPUS_SIZE)].clone();
        (0..=rng.below(2)).for_each(|_| mutate(&mut bytes, &mut rng));
        runs += 1;
        match panic::catch_unwind(|| exercise(&bytes)) {
            Ok(false) => {}
            Ok(true) => {
                accepted += 1;
                let fresh = rng.chance(0.05).then(|| fixture.as_bytes().to_vec());
                corpus[rng.below(CORPUS_SIZE)] = fresh.unwrap_or(bytes);
            }
            Err(_) => panic!(
                "run {runs} panicked on:\n{}",
                String::from_utf8_lossy(&bytes)
            ),
        }
    }
    println!("{name}: {runs} runs, {accepted} accepted");
    assert!(
        accepted > runs / 50 && accepted < runs,
        "{accepted} of {runs}"
    );
}

#[test]
fn cases() {
    fuzz("cases", CASE, |bytes| {
        let Ok(case) = Case::from_json(bytes) else {
            return false;
        };
        assert!(!case.file_stem().contains(['/', '\\']));
        assert!(!case.finding.lines().concat().contains('\x1b'));
        let text = case.to_json();
        assert_eq!(Case::from_json(text.as_bytes()).unwrap().to_json(), text);
        true
    });
}

#[test]
fn reports() {
    let original = Report::from_json(REPORT.as_bytes()).unwrap();
    fuzz("reports", REPORT, |bytes| {
        let Ok(report) = Report::from_json(bytes) else {
            return false;
        };
        assert_eq!(report.to_html().matches("</script>").count(), 1);
        assert!(report.to_junit().trim_end().ends_with('>'));
        assert!(Diff::new(&original, &report).broke.len() <= report.results.len());
        let text = report.to_json();
        assert_eq!(Report::from_json(text.as_bytes()).unwrap().to_json(), text);
        if let Ok(whole) = Report::merge(vec![("only".into(), report)]) {
            assert!(whole.shard.is_none());
        }
        true
    });
}

#[test]
fn expectations() {
    let report = Report::from_json(REPORT.as_bytes()).unwrap();
    fuzz("expectations", EXPECTATIONS, |bytes| {
        let Ok(read) = Expectations::from_toml(bytes, &CATALOG) else {
            return false;
        };
        let extended = read.extended_to(&report);
        let extended = Expectations::from_toml(extended.as_bytes(), &CATALOG).unwrap();
        let mut failures = report.results.iter().filter(|it| it.verdict.is_fault());
        assert!(failures.all(|it| extended.failure_reason(it).is_some()));
        true
    });
}
