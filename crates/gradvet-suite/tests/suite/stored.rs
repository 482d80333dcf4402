//! Stored files: those of every format still open, however they were saved, and bad ones are
//! refused with their cause.

use crate::{CASE, CATALOG, EXPECTATIONS, REPORT};
use gradvet_check::{Check, DType, Verdict};
use gradvet_suite::{Case, Destination, Expectations, Outcome, Report, Test};
use serde_json::Value;
use std::fs;

fn expectations(text: impl AsRef<[u8]>) -> Result<Expectations, String> {
    Expectations::from_toml(text.as_ref(), &CATALOG).map_err(|error| error.to_string())
}

/// The ways in which editors and shells save one text.
fn saved(text: &str) -> Vec<Vec<u8>> {
    let with_bom = format!("\u{feff}{text}");
    let respelled = text
        .replace("\"f64\"", "\" Float64\"")
        .replace("\"max_pool2d\"", "\"MAX_POOL2D \"")
        .replace("\"reverse\"", "\"Reverse\"")
        .replace("\"candle\"", "\"Candle\"")
        .replace("\"fail\"", "\"FAIL\"")
        .replace("dtype", "DType")
        .replace("\"shape\"", "\" Shape \"")
        .replace("[1, 1, 2, 2]", "[1.0, 1.0, 2.0, 2.0]")
        .replace("[[fail]]", "[[ Fail ]]");
    vec![
        with_bom.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        with_bom.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        with_bom.into(),
        text.replace('\n', "\r\n").into(),
        text.replace('\n', "\r").into(),
        text.trim_end().into(),
        respelled.into(),
    ]
}

#[test]
fn a_format_1_case_opens_however_it_was_saved() {
    let case = Case::from_json(CASE.as_bytes()).unwrap();
    assert_eq!(
        case.test,
        Test::new("max_pool2d", DType::F64, Check::Reverse)
    );
    let entry = case.finding.finding.entry.as_ref().unwrap();
    assert!((entry.got / entry.expected - 0.25).abs() < 1e-9, "{entry}");
    assert_eq!(case.finding.inputs()[0].array.shape(), [1, 1, 2, 2]);
    for bytes in saved(CASE) {
        assert_eq!(Case::from_json(&bytes).unwrap(), case);
    }
}

#[test]
fn a_format_1_report_opens_however_it_was_saved() {
    let report = Report::from_json(REPORT.as_bytes()).unwrap();
    assert_eq!(report.library.to_string(), "candle 0.11.1");
    assert_eq!(report.distinct()[0].outcome.test.op, "max_pool2d");
    assert!(report.count(Verdict::Pass) > 0 && !report.ok());
    for bytes in saved(REPORT) {
        assert_eq!(Report::from_json(&bytes).unwrap(), report);
    }
}

/// Asserts that all of `stored` is in `written`, which may have further fields.
fn assert_kept(stored: &Value, written: &Value, path: &str) {
    match stored {
        Value::Object(fields) => {
            for (key, field) in fields {
                assert_kept(field, &written[key], &format!("{path}.{key}"));
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                assert_kept(item, &written[index], &format!("{path}[{index}]"));
            }
        }
        _ => assert_eq!(stored, written, "{path}"),
    }
}

#[test]
fn a_released_report_of_one_function_opens_and_loses_nothing() {
    let text = include_str!("../fixtures/format-1/check-report.json");
    let report: gradvet_check::Report = serde_json::from_str(text).unwrap();
    assert_eq!(report.verdict(Check::Value), Some(Verdict::Pass));
    assert_eq!(report.verdict(Check::Reverse), Some(Verdict::Fail));
    // A renamed optional field would be dropped without an error.
    let written = serde_json::to_value(report).unwrap();
    assert_kept(&serde_json::from_str(text).unwrap(), &written, "report");
}

#[test]
fn a_report_needs_only_its_essential_fields() {
    let text = r#"{"format": 1, "library": {"name": "x", "version": "1"}, "seed": 0, "new": 1,
        "results": [{"op": "sin", "dtype": "f64", "check": "reverse", "verdict": "pass"}]}"#;
    assert!(Report::from_json(text.as_bytes()).unwrap().ok());
}

#[test]
fn format_1_expectations_open_however_they_were_saved() {
    for bytes in saved(EXPECTATIONS).into_iter().chain([EXPECTATIONS.into()]) {
        let read = expectations(bytes).unwrap();
        let excused = |op, dtype, verdict| {
            let outcome = Outcome::new(Test::new(op, dtype, Check::Reverse), verdict);
            read.failure_reason(&outcome).is_some()
        };
        assert!(excused("max_pool2d", DType::F64, Verdict::Fail));
        assert!(!excused("max_pool2d", DType::F16, Verdict::Fail));
        assert!(!excused("max_pool2d", DType::F64, Verdict::Error));
        assert!(excused("amin", DType::F16, Verdict::Error));
        let skipped = |check| read.skip_reason(&Test::new("conv1d", DType::BF16, check));
        assert_eq!(
            skipped(Check::ThirdOrder),
            Some("Too slow\non this machine.")
        );
        assert_eq!(skipped(Check::Reverse), None);
        assert!(read.check_library("candle").is_ok() && read.check_library("burn").is_err());
    }
}

#[test]
fn bad_expectations_are_refused_with_their_line() {
    let reason = "reason = \"Every tied entry gets the whole gradient.\"";
    for (from, to, cause) in [
        (
            "\"amin\"",
            "\"amim\"",
            "line 13: unknown operator `amim`; did you mean `amin`?",
        ),
        (
            "\"bf16\"",
            "\"bf61\"",
            "line 18: unknown dtype `bf61`; did you mean `bf16`?",
        ),
        (
            "\"reverse\"",
            "\"revers\"",
            "line 8: unknown check `revers`; did you mean `reverse`?",
        ),
        (
            "[[skip]]",
            "[[skpi]]",
            "line 16: unknown key `skpi`; did you mean `skip`?",
        ),
        (
            "check = \"",
            "chekc = \"",
            "line 8: unknown key `chekc`; did you mean `check`?",
        ),
        ("verdict = \"fail\"", "OP = \"sin\"", "`op` is given twice"),
        (
            "verdict = \"fail\"",
            "verdict = \"pass\"",
            "line 9: an expected verdict is",
        ),
        (
            "[\"f64\", \"f32\"]",
            "[]",
            "line 7: an empty list matches nothing",
        ),
        ("\"bf16\"", "16", "line 18: a text in quotes is needed"),
        (
            "op = [\"amax\", \"amin\"]",
            "",
            "line 12: this entry needs an `op`",
        ),
        (reason, "", "line 12: this entry needs a `reason`"),
        ("format = 1", "flaky = 3\nformat = 2", "format 2 is newer"),
        ("machine.\"\"\"\n", "mach", "truncated"),
    ] {
        let message = expectations(EXPECTATIONS.replace(from, to)).unwrap_err();
        assert!(message.contains(cause), "{to}: {message}");
    }
}

#[test]
fn bad_cases_are_refused_with_their_cause() {
    let shape = "\"shape\": [1, 1, 2, 2]";
    let reshaped = |to: &str| CASE.replacen(shape, to, 1);
    for (text, cause) in [
        (String::new(), "empty"),
        (CASE[..CASE.find(shape).unwrap()].to_owned(), "truncated"),
        (
            CASE.replace("\"format\": 1", "\"format\": 2"),
            "format 2 is newer",
        ),
        (CASE.replace("\"format\": 1,", ""), "no `format`"),
        (
            REPORT.to_owned(),
            "this is a report, where a case is needed",
        ),
        (
            reshaped("\"shape\": [1, 1, 2, 3]"),
            "needs 6 values, but 4 were given at line",
        ),
        (
            reshaped("\"shape\": [2, 2], \"Strides\": [3, 1]"),
            "reaches past the 4 elements",
        ),
        (
            reshaped("\"shape\": [9000, 9000], \"strides\": [0, 0]"),
            "more than the limit",
        ),
        (reshaped("\"shape\": [4], \"SHAPE\": [4]"), "given twice"),
        (CASE.replace("0.25,", "NaN,"), "in quotes"),
        ("[".repeat(100_000), "deeper than the limit"),
    ] {
        let message = Case::from_json(text.as_bytes()).unwrap_err().to_string();
        assert!(message.contains(cause), "{cause}: {message}");
    }
}

#[test]
fn a_file_past_the_size_limit_is_refused_unread() {
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len(257 << 20).unwrap();
    let message = Report::read(file.path()).unwrap_err().to_string();
    assert!(
        message.ends_with("larger than the limit of 256 MiB"),
        "{message}"
    );
    let message = expectations("#".repeat(5 << 20)).unwrap_err();
    assert!(message.ends_with("limit of 4 MiB"), "{message}");
}

#[test]
fn extending_expectations_keeps_comments_and_inline_entries() {
    let report = Report::from_json(REPORT.as_bytes()).unwrap();
    let extended = expectations(EXPECTATIONS).unwrap().extended_to(&report);
    assert!(extended.starts_with(EXPECTATIONS));

    let inline = expectations("fail = [{ op = 'cos', reason = 'mine' }]").unwrap();
    let extended = expectations(inline.extended_to(&report)).unwrap();
    let cos = Outcome::new(Test::new("cos", DType::F32, Check::Value), Verdict::Fail);
    assert_eq!(extended.failure_reason(&cos), Some("mine"));
    assert!(
        report
            .unexpected()
            .all(|it| extended.failure_reason(it).is_some())
    );
}

#[test]
fn a_write_replaces_the_file_and_never_edits_it() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("new/report.json");
    let destination = Destination::new(&path).unwrap();
    destination.write("old").unwrap();
    let reader_of_old = folder.path().join("old");
    fs::hard_link(&path, &reader_of_old).unwrap();
    destination.write("new").unwrap();
    assert_eq!(fs::read(&path).unwrap(), b"new");
    assert_eq!(fs::read(reader_of_old).unwrap(), b"old");
    assert_eq!(fs::read_dir(path.parent().unwrap()).unwrap().count(), 1);
    assert!(Destination::new(folder.path()).is_err());
}
