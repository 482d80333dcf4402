//! Which tests a run takes: filters, and a shard of what they leave.

use crate::Error;
use crate::file::folded;
use gradvet_catalog::{Catalog, Op};
use gradvet_check::{Check, DType, UnknownName};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::{fmt, str::FromStr};

/// One check of one operator in one dtype. A report has one result for each.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Test {
    /// The operator's name in the catalog.
    pub op: String,
    /// The dtype of its samples.
    pub dtype: DType,
    /// The check.
    pub check: Check,
}

impl Test {
    /// The test of `check` on `op` in `dtype`.
    pub fn new(op: impl Into<String>, dtype: DType, check: Check) -> Self {
        let op = op.into();
        Self { op, dtype, check }
    }
}

impl fmt::Display for Test {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}  {}  {}", self.op, self.dtype, self.check)
    }
}

/// A choice of operators, dtypes and checks. Where none is named, all are taken.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Filter {
    pub(crate) ops: BTreeSet<String>,
    pub(crate) dtypes: BTreeSet<DType>,
    pub(crate) checks: BTreeSet<Check>,
}

impl Filter {
    /// The filter that takes everything.
    pub fn all() -> Self {
        Self::default()
    }

    /// Names one more operator, by its name or an alias in `catalog`.
    pub fn op(mut self, catalog: &Catalog, name: &str) -> Result<Self, Error> {
        self.ops.insert(find_op(catalog, name)?.name().to_owned());
        Ok(self)
    }

    /// Names more dtypes.
    pub fn dtypes(mut self, dtypes: impl IntoIterator<Item = DType>) -> Self {
        self.dtypes.extend(dtypes);
        self
    }

    /// Names more checks.
    pub fn checks(mut self, checks: impl IntoIterator<Item = Check>) -> Self {
        self.checks.extend(checks);
        self
    }

    /// Whether `test` is among those chosen.
    pub fn takes(&self, test: &Test) -> bool {
        takes(&self.ops, &test.op)
            && takes(&self.dtypes, &test.dtype)
            && self.takes_check(test.check)
    }

    pub(crate) fn takes_check(&self, check: Check) -> bool {
        takes(&self.checks, &check)
    }

    pub(crate) fn is_all(&self) -> bool {
        *self == Self::all()
    }
}

/// The entry with this name or alias, in any letter case.
pub(crate) fn find_op<'a>(catalog: &'a Catalog, name: &str) -> Result<&'a Op, UnknownName> {
    let wanted = folded(name);
    let is_named = |op: &&Op| op.names().any(|name| name.eq_ignore_ascii_case(&wanted));
    let exact = catalog.ops().iter().find(|op| op.name() == name);
    let found = exact.or_else(|| catalog.ops().iter().find(is_named));
    found.map_or_else(|| catalog.get(name).or_else(|_| catalog.get(&wanted)), Ok)
}

fn takes<T: Ord>(named: &BTreeSet<T>, item: &T) -> bool {
    named.is_empty() || named.contains(item)
}

/// Part `I` of `N` of a run, written `I/N` and counted from 1. Operators are dealt out in turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Shard {
    pub(crate) index: u32,
    pub(crate) count: u32,
}

impl Shard {
    /// Whether the operator at `position`, from 0, among those chosen falls to this shard.
    pub(crate) fn takes(self, position: usize) -> bool {
        position % self.count as usize + 1 == self.index as usize
    }
}

impl FromStr for Shard {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let number = |text: &str| text.trim().parse().ok();
        let parts = text.split_once('/');
        match parts.and_then(|(index, count)| number(index).zip(number(count))) {
            Some((index, count)) if (1..=count).contains(&index) => Ok(Self { index, count }),
            _ => Err(Error::invalid(
                "a shard is I/N, with I from 1 to N, such as 1/3",
            )),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

impl TryFrom<String> for Shard {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

impl From<Shard> for String {
    fn from(shard: Shard) -> Self {
        shard.to_string()
    }
}
