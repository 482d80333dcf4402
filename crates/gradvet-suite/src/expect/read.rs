//! Reads an expectation file. Every key and name must be known, and errors give their line.

use super::{Entry, Expectations, Kind};
use crate::file::{check_format, folded};
use crate::selection::find_op;
use crate::{Error, Filter};
use gradvet_catalog::{Catalog, Program};
use gradvet_check::{UnknownName, Verdict};
use std::collections::BTreeSet;
use std::fmt::Display;
use std::ops::Range;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

type Value<'i> = Spanned<DeValue<'i>>;

const FILE_KEYS: &[&str] = &["format", "library", "fail", "skip"];
const FAIL_KEYS: &[&str] = &["op", "dtype", "check", "verdict", "reason"];
const SKIP_KEYS: &[&str] = &["op", "dtype", "check", "reason"];

pub(super) fn parse(text: &str, catalog: &Catalog) -> Result<Expectations, Error> {
    let reader = Reader {
        line_ends: text.match_indices('\n').map(|(at, _)| at).collect(),
        catalog,
    };
    let file = DeTable::parse(text).map_err(|error| {
        let span = error.span().unwrap_or_default();
        let cut_short = span.end >= text.len() && !text.ends_with('\n');
        let hint = if cut_short { " (is it truncated?)" } else { "" };
        let cause = error.message();
        reader.refuse(span, format_args!("not valid TOML{hint}: {cause}"))
    })?;
    reader.file(file.get_ref())
}

struct Reader<'a> {
    line_ends: Vec<usize>,
    catalog: &'a Catalog,
}

impl Reader<'_> {
    fn line(&self, span: Range<usize>) -> usize {
        self.line_ends.partition_point(|&end| end < span.start) + 1
    }

    fn refuse(&self, span: Range<usize>, cause: impl Display) -> Error {
        Error::invalid(format_args!("line {}: {cause}", self.line(span)))
    }

    fn mistyped(&self, value: &Value<'_>, needed: &str) -> Error {
        let found = value.get_ref().type_str();
        self.refuse(value.span(), format_args!("{needed}, not this {found}"))
    }

    fn file(&self, table: &DeTable<'_>) -> Result<Expectations, Error> {
        // A newer format may have new keys, and is to be named as the cause.
        for (key, value) in table {
            if folded(key.get_ref()) == "format" {
                self.format(value)?;
            }
        }
        let mut expectations = Expectations::default();
        for (key, value) in table {
            let kind = match self.key(key, FILE_KEYS)? {
                "fail" => Kind::Fail,
                "skip" => Kind::Skip,
                "library" => {
                    expectations.library = Some(folded(self.text(value)?));
                    continue;
                }
                _ => continue,
            };
            for entry in one_or_many(value) {
                expectations.entries.push(self.entry(kind, entry)?);
            }
        }
        expectations.entries.sort_by_key(|entry| entry.line);
        Ok(expectations)
    }

    fn format(&self, value: &Value<'_>) -> Result<(), Error> {
        let number = value.get_ref().as_integer();
        let number = number.and_then(|it| u64::from_str_radix(it.as_str(), it.radix()).ok());
        let number = number.ok_or_else(|| self.mistyped(value, "`format` is a number from 1"))?;
        check_format(number).map_err(|cause| self.refuse(value.span(), cause))
    }

    /// The known key that `key` spells, in any letter case, singular or plural.
    fn key(
        &self,
        key: &Spanned<impl AsRef<str>>,
        known: &[&'static str],
    ) -> Result<&'static str, Error> {
        let given = folded(key.get_ref().as_ref());
        let singular = given.strip_suffix('s').unwrap_or(&given);
        let found = known.iter().copied().find(|&name| name == singular);
        found.ok_or_else(|| {
            let unknown = UnknownName::new("key", &given, known.iter().copied());
            self.refuse(key.span(), unknown)
        })
    }

    fn text<'v>(&self, value: &'v Value<'_>) -> Result<&'v str, Error> {
        let text = value.get_ref().as_str();
        text.ok_or_else(|| self.mistyped(value, "a text in quotes is needed"))
    }

    fn name<T>(
        &self,
        value: &Value<'_>,
        look_up: impl Fn(&str) -> Result<T, UnknownName>,
    ) -> Result<T, Error> {
        look_up(self.text(value)?).map_err(|cause| self.refuse(value.span(), cause))
    }

    fn names<T>(
        &self,
        value: &Value<'_>,
        look_up: impl Fn(&str) -> Result<T, UnknownName>,
    ) -> Result<Vec<T>, Error> {
        let items = one_or_many(value);
        if items.is_empty() {
            let cause = "an empty list matches nothing: leave the key out to match everything";
            return Err(self.refuse(value.span(), cause));
        }
        items.iter().map(|item| self.name(item, &look_up)).collect()
    }

    /// The name that results carry, for an operator or for those of a program.
    fn op(&self, name: &str) -> Result<String, UnknownName> {
        let each = name.split(Program::JOINT);
        let each = each.map(|it| Ok(find_op(self.catalog, it)?.name()));
        let names = each.collect::<Result<BTreeSet<_>, _>>()?;
        Ok(Vec::from_iter(names).join(Program::JOINT))
    }

    fn entry(&self, kind: Kind, entry: &Value<'_>) -> Result<Entry, Error> {
        let table = entry.get_ref().as_table();
        let table = table.ok_or_else(|| self.mistyped(entry, "an entry is a table"))?;
        let known = match kind {
            Kind::Fail => FAIL_KEYS,
            Kind::Skip => SKIP_KEYS,
        };
        let (mut tests, mut verdict, mut reason) = (Filter::all(), None, "");
        let mut seen = Vec::new();
        for (given, value) in table {
            let key = self.key(given, known)?;
            if seen.contains(&key) {
                return Err(self.refuse(given.span(), format_args!("`{key}` is given twice")));
            }
            seen.push(key);
            match key {
                "op" => tests.ops.extend(self.names(value, |it| self.op(it))?),
                "dtype" => tests = tests.dtypes(self.names(value, str::parse)?),
                "check" => tests = tests.checks(self.names(value, str::parse)?),
                "verdict" => verdict = Some(self.verdict(value)?),
                _ => reason = self.text(value)?.trim(),
            }
        }
        if tests.is_all() {
            let cause = "this entry needs an `op`, a `dtype` or a `check`";
            return Err(self.refuse(entry.span(), cause));
        }
        if reason.is_empty() {
            return Err(self.refuse(entry.span(), "this entry needs a `reason`"));
        }
        Ok(Entry {
            kind,
            tests,
            verdict,
            reason: reason.to_owned(),
            line: self.line(entry.span()),
        })
    }

    fn verdict(&self, value: &Value<'_>) -> Result<Verdict, Error> {
        match self.name(value, str::parse::<Verdict>)? {
            verdict if verdict.is_fault() => Ok(verdict),
            _ => Err(self.refuse(value.span(), "an expected verdict is `fail` or `error`")),
        }
    }
}

fn one_or_many<'v, 'i>(value: &'v Value<'i>) -> &'v [Value<'i>] {
    match value.get_ref() {
        DeValue::Array(items) => items,
        _ => std::slice::from_ref(value),
    }
}
