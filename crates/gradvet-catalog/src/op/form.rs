//! The ways to call one operator: as a function, a method, an operator sign, in place, into `out`.

use crate::{Arg, Op, Sample};
use serde::{Deserialize, Serialize};
use std::fmt;

/// How a [`Form`] is called, and what its function returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum FormKind {
    /// `name(a, b)`.
    Function,
    /// `a.name(b)`.
    Method,
    /// `a + b`, or `-a`. The name is the sign.
    Operator,
    /// `a.name(b)`, which overwrites `a`. The adapter calls it on a copy of the receiver, and
    /// returns that copy as it is afterwards, not what the call returned.
    InPlace,
    /// `name(a, b, out=c)`. The adapter makes `c` with the result's shape and other values, and
    /// returns `c` as it is afterwards, not what the call returned.
    Out,
}

/// One way to call an operator, with the order in which it takes the arguments.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Form {
    /// How it is called.
    pub kind: FormKind,
    /// What is called: `special.polygamma`, `polygamma_`, `+`.
    pub name: String,
    /// The parameters that come first. The others follow in the operator's order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub leading: Vec<String>,
    /// The parameters that this form lacks, each with the value that it implies.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub implied: Vec<(String, Arg)>,
}

/// The names of the arguments that a [`Form`] passes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Arguments<'a> {
    /// Those passed by position, in order. A method's receiver is the first.
    pub positional: Vec<&'a str>,
    /// Those that PyTorch takes by keyword only.
    pub keywords: Vec<&'a str>,
}

impl Form {
    /// A form that takes every argument, in the operator's order.
    pub fn new(kind: FormKind, name: impl Into<String>) -> Self {
        Self {
            kind,
            name: name.into(),
            leading: Vec::new(),
            implied: Vec::new(),
        }
    }

    /// Takes these parameters first, as `x.polygamma(n)` takes `input`.
    pub fn leading<'a>(mut self, parameters: impl IntoIterator<Item = &'a str>) -> Self {
        self.leading = parameters.into_iter().map(str::to_owned).collect();
        self
    }

    /// Lacks `parameter`, and acts as if it were `value`, as `a + b` has `alpha=1`.
    pub fn implies(mut self, parameter: &str, value: impl Into<Arg>) -> Self {
        self.implied.push((parameter.to_owned(), value.into()));
        self
    }

    /// Whether this form can express `sample`: it has the implied values, and any receiver is a
    /// tensor. An in-place form also needs the result to have the receiver's shape.
    pub fn accepts(&self, sample: &Sample) -> bool {
        let has =
            |(name, value): &(String, Arg)| sample.arg(name).is_some_and(|arg| arg.means(value));
        let needs_receiver = matches!(self.kind, FormKind::Method | FormKind::InPlace);
        self.implied.iter().all(has) && (!needs_receiver || self.receiver(sample).is_some())
    }

    /// The position among [`Sample::inputs`] of this form's first argument, if it is a tensor.
    pub fn receiver(&self, sample: &Sample) -> Option<usize> {
        let first = self.leading.first().map(String::as_str);
        let name = first.or_else(|| Some(sample.args().next()?.0))?;
        let positions = sample.positions(name).ok()?;
        sample.is_tensor(name).then_some(positions.start)
    }

    /// Which arguments of `op` this form passes, and in what order.
    pub fn arguments<'a>(&'a self, op: &'a Op) -> Arguments<'a> {
        let rest = |keyword_only: bool| {
            op.parameters()
                .iter()
                .filter(move |parameter| parameter.keyword_only == keyword_only)
                .filter(|parameter| !self.leading.contains(&parameter.name))
                .map(|parameter| parameter.name.as_str())
                .filter(|name| self.implied.iter().all(|(implied, _)| implied != name))
        };
        let leading = self.leading.iter().map(String::as_str);
        Arguments {
            positional: leading.chain(rest(false)).collect(),
            keywords: rest(true).collect(),
        }
    }
}

impl fmt::Display for Form {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self.kind {
            FormKind::Function => "function",
            FormKind::Method => "method",
            FormKind::Operator => "operator",
            FormKind::InPlace => "in-place",
            FormKind::Out => "out form of",
        };
        write!(f, "{kind} {}", self.name)
    }
}
