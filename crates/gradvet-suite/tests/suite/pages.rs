//! The web page and the JUnit file.

use crate::REPORT;
use gradvet_check::Verdict;
use gradvet_suite::Report;

const HOSTILE: &str = "</script><img src=x onerror=\"alert(1)\">]]>&\x1b[31m\0\u{ffff}/../";

fn hostile_report() -> Report {
    let mut report = Report::from_json(REPORT.as_bytes()).unwrap();
    report.library.version = HOSTILE.into();
    report.decompositions.missing.insert(HOSTILE.into());
    for outcome in &mut report.results {
        outcome.test.op += HOSTILE;
        outcome.family += HOSTILE;
        outcome.notes.push(HOSTILE.into());
        for fault in &mut outcome.findings {
            fault.finding.message = HOSTILE.into();
            fault.finding.advice.push(HOSTILE.into());
            fault.variant.implementation = Some(HOSTILE.into());
        }
    }
    report
}

#[test]
fn text_from_a_library_stays_text() {
    let report = hostile_report();
    let (html, xml) = (report.to_html(), report.to_junit());
    assert_eq!(html.matches("</script>").count(), 1);
    for page in [&html, &xml] {
        assert!(page.contains("alert(1)"));
        for markup in ["<img", "onerror=\"", "]]>", "\x1b", "\0", "\u{ffff}"] {
            assert!(!page.contains(markup), "{markup:?}");
        }
    }
    let stem = report.distinct()[0].case(&report).file_stem();
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    assert!(stem.chars().all(is_plain), "{stem}");
}

#[test]
fn junit_has_a_case_for_each_result() {
    let mut report = Report::from_json(REPORT.as_bytes()).unwrap();
    let xml = report.to_junit();
    assert_eq!(
        xml.matches("<testcase ").count(),
        report.results.len() + report.skipped.len()
    );
    assert_eq!(
        xml.matches("<failure ").count(),
        report.count(Verdict::Fail)
    );
    assert_eq!(xml.matches("<error ").count(), report.count(Verdict::Error));
    let root = xml
        .lines()
        .find(|it| it.starts_with("<testsuites"))
        .unwrap();
    assert!(
        root.contains(" time=") && !root.contains("skipped="),
        "{root}"
    );

    let faults = report.results.iter_mut().filter(|it| it.verdict.is_fault());
    faults.for_each(|it| it.expected = Some("reported upstream".into()));
    let xml = report.to_junit();
    assert!(!xml.contains("<failure ") && xml.contains("known failure: reported upstream"));
    report.partial = true;
    assert!(report.to_junit().contains("This report is partial"));
}

#[test]
fn the_page_needs_no_other_file_and_marks_the_wrong_entry() {
    let html = Report::from_json(REPORT.as_bytes()).unwrap().to_html();
    for fetch in ["src=", "url(", "@import", "<link", "http:", "https:"] {
        assert!(!html.contains(fetch), "{fetch}");
    }
    assert!(html.contains("<mark>0.25</mark>") && html.contains("<mark>1</mark>"));
}
