//! Writes an expectation file from a run.

use super::{Entry, Expectations, Kind};
use crate::file::FORMAT;
use crate::{Filter, Outcome, Report};
use gradvet_check::{Check, Verdict};
use std::collections::BTreeMap;
use toml::Value;
use toml::de::DeTable;

impl Expectations {
    /// The text of a file that expects every fault of `report`: these expectations as they were
    /// written, then an entry for each failure that they lack, with its finding as the reason.
    pub fn extended_to(&self, report: &Report) -> String {
        let lacking = |it: &&Outcome| it.verdict.is_fault() && self.failure_reason(it).is_none();
        let new = to_toml(&entries_for(report.results.iter().filter(lacking)));
        let appended = format!("{}\n{new}", self.text.trim_end());
        // Nothing can be appended to a list that was written inline, so that one is laid out anew.
        if !self.text.trim().is_empty() && DeTable::parse(&appended).is_ok() {
            return appended;
        }
        let library = Value::from(&*report.library.name);
        let old = to_toml(&self.entries);
        format!("format = {FORMAT}\nlibrary = {library}\n{old}{new}")
    }
}

/// Entries that match exactly `failures`: one for the checks of an operator that fail in the
/// same dtypes, with the same verdict.
fn entries_for<'a>(failures: impl Iterator<Item = &'a Outcome>) -> Vec<Entry> {
    let mut by_check: BTreeMap<(&str, Check, Verdict), Vec<&Outcome>> = BTreeMap::new();
    for outcome in failures {
        let key = (&*outcome.test.op, outcome.test.check, outcome.verdict);
        by_check.entry(key).or_default().push(outcome);
    }
    let mut entries: Vec<Entry> = Vec::new();
    for ((op, check, verdict), outcomes) in by_check {
        let mut tests = Filter::all().dtypes(outcomes.iter().map(|it| it.test.dtype));
        tests.ops.insert(op.to_owned());
        let reason = reason_for(outcomes[0]);
        let same = entries.iter_mut().find(|entry| {
            (&entry.tests.ops, &entry.tests.dtypes) == (&tests.ops, &tests.dtypes)
                && (entry.verdict, &entry.reason) == (Some(verdict), &reason)
        });
        match same {
            Some(entry) => entry.tests.checks.extend([check]),
            None => entries.push(Entry {
                kind: Kind::Fail,
                tests: tests.checks([check]),
                verdict: Some(verdict),
                reason,
                line: 0,
            }),
        }
    }
    entries
}

fn reason_for(outcome: &Outcome) -> String {
    let mut findings = outcome.findings.iter();
    match findings.find(|it| it.finding.verdict == outcome.verdict) {
        Some(fault) => format!("{} ({})", fault.summary(), fault.call())
            .trim()
            .to_owned(),
        None => format!("The verdict was `{}`.", outcome.verdict),
    }
}

fn to_toml(entries: &[Entry]) -> String {
    let mut text = String::new();
    for entry in entries {
        text += match entry.kind {
            Kind::Fail => "\n[[fail]]\n",
            Kind::Skip => "\n[[skip]]\n",
        };
        let Filter {
            ops,
            dtypes,
            checks,
        } = &entry.tests;
        text += &line("op", ops.iter().map(String::as_str));
        text += &line("dtype", dtypes.iter().map(|dtype| dtype.name()));
        text += &line("check", checks.iter().map(|check| check.name()));
        text += &line("verdict", entry.verdict.iter().map(|it| it.name()));
        text += &line("reason", [&*entry.reason].into_iter());
    }
    text
}

/// `key = "one"`, `key = ["one", "two"]`, or nothing.
fn line<'a>(key: &str, names: impl Iterator<Item = &'a str>) -> String {
    let names: Vec<Value> = names.map(Value::from).collect();
    match &names[..] {
        [] => String::new(),
        [name] => format!("{key} = {name}\n"),
        _ => format!("{key} = {}\n", Value::Array(names)),
    }
}
