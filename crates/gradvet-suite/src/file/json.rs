//! The JSON of cases and reports: tolerant of how it was saved, strict about what it says.

use super::{MEBIBYTE, check_format, decode, folded};
use crate::Error;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::ser::{Formatter, PrettyFormatter};
use serde_json::{Map, Value};
use std::io::{self, Write};

pub(crate) const MOST_BYTES: usize = 256 * MEBIBYTE;

/// Broadcasting lets a few bytes describe a huge array, so all arrays of a file share a limit.
const MOST_ELEMENTS: u64 = 1 << 26;

/// Keys whose string is a name, to be read in any letter case.
const NAMES: &[&str] = &["op", "family", "kind", "claim", "cause", "backward"];

/// What a file is meant to be, and a key that only that kind of file has.
#[derive(Clone, Copy)]
pub(crate) struct Kind {
    name: &'static str,
    telltale: &'static str,
}

pub(crate) const REPORT: Kind = Kind {
    name: "report",
    telltale: "results",
};

pub(crate) const CASE: Kind = Kind {
    name: "case",
    telltale: "finding",
};

pub(crate) fn parse<T: DeserializeOwned>(bytes: &[u8], kind: Kind) -> Result<T, Error> {
    let text = decode(bytes, MOST_BYTES)?;
    let value = tidied(&text, kind)?;
    T::deserialize(&value).map_err(|error| {
        // Only the text knows line numbers. It fails in the same way, unless tidying mattered.
        let error = error.to_string();
        let located = serde_json::from_str::<T>(&text).err();
        let located = located.map(|located| located.to_string());
        let cause = located.filter(|located| located.starts_with(&error));
        Error::invalid(format_args!(
            "not a valid {}: {}",
            kind.name,
            cause.unwrap_or(error)
        ))
    })
}

fn tidied(text: &str, kind: Kind) -> Result<Value, Error> {
    if text.trim().is_empty() {
        return Err(Error::invalid("the file is empty"));
    }
    let mut value: Value = serde_json::from_str(text).map_err(|it| syntax_error(it, text))?;
    let mut room = MOST_ELEMENTS;
    // A library's own catalog may have both `T` and `t`.
    let library = &value["library"];
    let is_located = library["name"].as_str().is_some_and(|it| it.contains(':'));
    let exact_ops = is_located || library["catalog"].is_string();
    tidy(&mut value, exact_ops, &mut room)?;
    check_kind(&value, kind)?;
    Ok(value)
}

fn syntax_error(error: serde_json::Error, text: &str) -> Error {
    let line = text.lines().nth(error.line().saturating_sub(1));
    let rest = line.and_then(|line| line.get(error.column().saturating_sub(1)..));
    let is_bare = |word| rest.is_some_and(|rest| rest.starts_with(word));
    let advice = if error.is_eof() {
        "the file is truncated"
    } else if error.to_string().starts_with("recursion limit") {
        "nesting is deeper than the limit of 128 levels"
    } else if is_bare("NaN") || is_bare("Infinity") {
        "not valid JSON, which needs \"NaN\", \"inf\" and \"-inf\" in quotes"
    } else {
        "not valid JSON"
    };
    Error::invalid(format_args!("{advice}: {error}"))
}

fn check_kind(value: &Value, kind: Kind) -> Result<(), Error> {
    let Kind { name, telltale } = kind;
    let missing = |key| Error::invalid(format_args!("not a gradvet {name}: it has no `{key}`"));
    let format = value.get("format").ok_or_else(|| missing("format"))?;
    let number = format.as_u64();
    check_format(number.ok_or_else(|| Error::invalid("`format` must be a whole number"))?)?;
    let holds = |kind: &Kind| value.get(kind.telltale).is_some();
    match [kind, REPORT, CASE].into_iter().find(holds) {
        Some(found) if found.name == name => Ok(()),
        Some(found) => Err(Error::invalid(format_args!(
            "this is a {}, where a {name} is needed",
            found.name
        ))),
        None => Err(missing(telltale)),
    }
}

/// Folds keys and names, and counts array elements against `room`. The parser bounds the depth.
fn tidy(value: &mut Value, exact_ops: bool, room: &mut u64) -> Result<(), Error> {
    match value {
        Value::Array(items) => items
            .iter_mut()
            .try_for_each(|item| tidy(item, exact_ops, room)),
        Value::Object(object) => {
            for (key, mut item) in std::mem::take(object) {
                let key = folded(&key);
                match &mut item {
                    _ if exact_ops && matches!(&*key, "op" | "ops") => {}
                    name @ Value::String(_) if NAMES.contains(&&*key) => fold(name),
                    Value::Array(names) if key == "ops" => names.iter_mut().for_each(fold),
                    item => tidy(item, exact_ops, room)?,
                }
                if object.contains_key(&key) {
                    return Err(Error::invalid(format_args!("key {key:?} is given twice")));
                }
                object.insert(key, item);
            }
            *room = room.checked_sub(elements(object)).ok_or_else(|| {
                Error::invalid(format_args!(
                    "the shapes in the file describe more than the limit of {MOST_ELEMENTS} elements"
                ))
            })?;
            Ok(())
        }
        // Tools that know only floats write `2.0` for a size.
        Value::Number(number) if number.is_f64() => {
            let float = number.as_f64().unwrap_or(f64::NAN);
            if (float as i64 as f64).to_bits() == float.to_bits() {
                *number = (float as i64).into();
            }
            Ok(())
        }
        _ => Ok(()),
    }
}

fn fold(value: &mut Value) {
    if let Value::String(name) = value {
        *name = folded(name);
    }
}

/// The size of the array that `object` stores, if it is one. An axis of size 0 counts as 1,
/// because a library may still allocate for the others.
fn elements(object: &Map<String, Value>) -> u64 {
    let shape = object.get("shape").and_then(Value::as_array);
    shape.map_or(0, |shape| {
        let sizes = shape.iter().filter_map(Value::as_u64);
        sizes.fold(1, |count, size| count.saturating_mul(size.max(1)))
    })
}

/// `value` with a line for each key, and each list of numbers on one line.
pub(crate) fn to_text(value: &impl Serialize) -> String {
    let mut text = Vec::new();
    let layout = InlineLists(PrettyFormatter::with_indent(b" "));
    value
        .serialize(&mut serde_json::Serializer::with_formatter(
            &mut text, layout,
        ))
        .expect("cases and reports have string keys only");
    String::from_utf8(text).expect("JSON is UTF-8") + "\n"
}

/// Lays out objects as the pretty formatter does, and lists as the compact one does.
struct InlineLists(PrettyFormatter<'static>);

impl Formatter for InlineLists {
    fn begin_array_value<W: ?Sized + Write>(&mut self, to: &mut W, first: bool) -> io::Result<()> {
        to.write_all(if first { b"" } else { b", " })
    }

    fn begin_object<W: ?Sized + Write>(&mut self, to: &mut W) -> io::Result<()> {
        self.0.begin_object(to)
    }

    fn end_object<W: ?Sized + Write>(&mut self, to: &mut W) -> io::Result<()> {
        self.0.end_object(to)
    }

    fn begin_object_key<W: ?Sized + Write>(&mut self, to: &mut W, first: bool) -> io::Result<()> {
        self.0.begin_object_key(to, first)
    }

    fn begin_object_value<W: ?Sized + Write>(&mut self, to: &mut W) -> io::Result<()> {
        self.0.begin_object_value(to)
    }

    fn end_object_value<W: ?Sized + Write>(&mut self, to: &mut W) -> io::Result<()> {
        self.0.end_object_value(to)
    }
}
