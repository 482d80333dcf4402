//! JUnit XML: a test suite for each operator, and a test case for each dtype and check.

use super::printable;
use crate::{Outcome, Report, Test};
use gradvet_check::Verdict;
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};
use std::collections::BTreeMap;

impl Report {
    /// The report as JUnit XML. What is unsupported, inconclusive or expected counts as skipped.
    pub fn to_junit(&self) -> String {
        let ran = self.results.iter().map(|it| (&it.test, status(it)));
        let skipped = self.skipped.iter();
        let skipped = skipped.map(|it| (&it.test, skip("skipped", &it.reason)));
        let mut suites: BTreeMap<&str, TestSuite> = BTreeMap::new();
        for (test, status) in ran.chain(skipped).collect::<BTreeMap<_, _>>() {
            let Test { op, dtype, check } = test;
            let time = self.times.0.get(test).copied().unwrap_or_default();
            let class = printable(&format!("{}.{op}", self.library.name));
            let mut case = TestCase::new(printable(&format!("{op} {dtype} {check}")), status);
            case.set_classname(&class).set_time(time);
            let suite = suites.entry(op).or_insert_with(|| TestSuite::new(class));
            suite
                .set_time(suite.time.unwrap_or_default() + time)
                .add_test_case(case);
        }
        let mut junit = quick_junit::Report::new(printable(&format!("gradvet {}", self.library)));
        junit
            .set_time(self.times.0.values().sum())
            .add_test_suites(suites.into_values());
        if self.partial {
            let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
            status.set_message("This report is partial: the run ended early.");
            let mut suite = TestSuite::new("gradvet");
            suite.add_test_case(TestCase::new("the run is whole", status));
            junit.add_test_suite(suite);
        }
        let xml = junit.to_string().expect("writing to memory cannot fail");
        // Jenkins's schema, junit-10.xsd, allows this count on every element but the root.
        xml.replacen(&format!(" skipped=\"{}\"", junit.skipped), "", 1)
    }
}

fn skip(why: &str, detail: &str) -> TestCaseStatus {
    let mut status = TestCaseStatus::skipped();
    let message = format!("{why}: {detail}");
    status.set_message(printable(message.trim_end_matches([':', ' '])));
    status
}

fn status(outcome: &Outcome) -> TestCaseStatus {
    let kind = match (outcome.verdict, &outcome.expected) {
        (Verdict::Pass, _) => return TestCaseStatus::success(),
        (_, Some(reason)) => return skip("known failure", reason),
        (Verdict::Fail, _) => NonSuccessKind::Failure,
        (Verdict::Error, _) => NonSuccessKind::Error,
        (verdict, _) => return skip(verdict.name(), &outcome.notes.join(" ")),
    };
    let mut status = TestCaseStatus::non_success(kind);
    status.set_type(outcome.verdict.name());
    if let Some(first) = outcome.findings.first() {
        status.set_message(first.summary());
    }
    status.set_description(outcome.to_string());
    status
}
