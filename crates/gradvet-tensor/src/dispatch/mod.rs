//! Operators as data: list them, call them by name, and intercept calls to them.

mod arg;
pub(crate) mod define;
pub(crate) mod forms;
pub(crate) mod intercept;
mod operand;
mod substitute;

use std::collections::HashMap;
use std::fmt;
use std::sync::LazyLock;

pub use arg::Arg;
pub(crate) use arg::{Param, Reader, Returned, choices};
pub use intercept::{Interceptor, intercept};
pub use operand::{Limit, Operand};

use crate::error::{bail, ensure};
use crate::{Result, Tensor};

/// A way to call an operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Form {
    /// `add(&a, &b)`.
    Function,
    /// `a.add(&b)`.
    Method,
    /// `a.add_(&b)`.
    InPlace,
    /// `add_out(&a, &b, &mut out)`.
    Out,
}

type Run = fn(&mut Reader<'_>) -> Result<Vec<Tensor>>;

/// One public operator.
pub struct Operator {
    pub(crate) namespace: &'static str,
    /// The Rust function's name, then the aliases.
    pub(crate) spellings: &'static [Spelling],
    pub(crate) overloads: Option<&'static str>,
    pub(crate) parameters: &'static [Parameter],
}

/// A name of an operator, with the forms under that name.
pub(crate) struct Spelling {
    pub(crate) name: &'static str,
    pub(crate) forms: &'static [(Form, Run)],
}

pub(crate) struct Parameter {
    pub(crate) name: &'static str,
    pub(crate) default: Option<fn() -> Arg>,
    pub(crate) accepts: fn(&Arg) -> bool,
}

impl Operator {
    /// The canonical name, such as `softmax`, `max_dim` or `linalg.solve`. No two operators share one.
    pub fn name(&self) -> String {
        self.qualified(self.spellings[0].name)
    }

    fn qualified(&self, name: &str) -> String {
        format!("{}{}", self.namespace, name.trim_start_matches("r#"))
    }

    /// PyTorch's name, which overloads share: `max` for both `max` and `max_dim`.
    pub fn family(&self) -> String {
        self.qualified(self.overloads.unwrap_or(self.spellings[0].name))
    }

    /// The other names of this operator.
    pub fn aliases(&self) -> Vec<String> {
        let name = self.name();
        let nearby = self.spellings[1..]
            .iter()
            .map(|spelling| self.qualified(spelling.name));
        let elsewhere = crate::ops::aliases().filter(|(_, canonical)| *canonical == name);
        nearby
            .chain(elsewhere.map(|(alias, _)| (*alias).to_owned()))
            .collect()
    }

    /// The forms that it has.
    pub fn forms(&self) -> impl Iterator<Item = Form> {
        self.spellings[0].forms.iter().map(|&(form, _)| form)
    }

    /// The names of the parameters, in the function's order.
    pub fn parameters(&self) -> impl Iterator<Item = &'static str> {
        self.parameters.iter().map(|parameter| parameter.name)
    }

    /// Whether `arg` has a type that the parameter at `position` takes.
    pub fn accepts(&self, position: usize, arg: &Arg) -> bool {
        let parameter = self.parameters.get(position);
        parameter.is_some_and(|parameter| (parameter.accepts)(arg))
    }

    /// Calls the function. Trailing arguments that have defaults may be left out.
    pub fn call(&self, args: &[Arg]) -> Result<Vec<Tensor>> {
        self.spellings[0].forms[0].1(&mut Reader::new(&self.arguments(args, &[])?))
    }

    /// One argument for each parameter, from those given by position or keyword and the defaults.
    pub fn arguments(&self, positional: &[Arg], keywords: &[(&str, Arg)]) -> Result<Vec<Arg>> {
        self.arrange(positional, keywords)
            .map_err(|error| error.within(self.name()))
    }

    /// One argument of the right type for each parameter.
    fn arrange(&self, positional: &[Arg], keywords: &[(&str, Arg)]) -> Result<Vec<Arg>> {
        let (given, most) = (positional.len(), self.parameters.len());
        ensure!(
            given <= most,
            Argument,
            "takes {most} arguments, got {given}"
        );
        for (keyword, _) in keywords.iter().filter(|(keyword, _)| *keyword != "out") {
            let known = self.parameters[given..]
                .iter()
                .any(|parameter| parameter.name == *keyword);
            ensure!(
                known,
                Argument,
                "unexpected or repeated argument `{keyword}`"
            );
        }
        let argument = |(
            index,
            Parameter {
                name,
                default,
                accepts,
            },
        ): (usize, &Parameter)| {
            let by_keyword = || {
                keywords
                    .iter()
                    .find(|(keyword, _)| keyword == name)
                    .map(|(_, arg)| arg)
            };
            let Some(arg) = positional
                .get(index)
                .or_else(by_keyword)
                .cloned()
                .or_else(|| default.map(|make| make()))
            else {
                bail!(Argument, "missing argument `{name}`");
            };
            ensure!(accepts(&arg), Argument, "argument `{name}` cannot be {arg}");
            Ok(arg)
        };
        self.parameters.iter().enumerate().map(argument).collect()
    }
}

impl fmt::Debug for Operator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name())
    }
}

/// Every public operator.
pub fn operators() -> impl Iterator<Item = &'static Operator> {
    crate::ops::FAMILIES
        .iter()
        .flat_map(|family| family.iter().copied())
}

type Candidates = Vec<(&'static Operator, &'static Spelling)>;

/// For each name, the operator that it spells, then that operator's overloads.
static BY_NAME: LazyLock<HashMap<String, Candidates>> = LazyLock::new(|| {
    let mut table = HashMap::<String, Candidates>::new();
    for operator in operators() {
        let name = operator.name();
        let overloads =
            operators().filter(|other| other.overloads.is_some() && other.family() == name);
        let overloads: Candidates = overloads
            .map(|other| (other, &other.spellings[0]))
            .collect();
        for spelling in operator.spellings {
            let candidates = [&[(operator, spelling)], &overloads[..]].concat();
            table.insert(operator.qualified(spelling.name), candidates);
        }
    }
    for (alias, canonical) in crate::ops::aliases() {
        table.insert(
            (*alias).to_owned(),
            table.get(*canonical).cloned().unwrap_or_default(),
        );
    }
    table
});

/// The operator with this canonical name or alias.
pub fn find(name: &str) -> Option<&'static Operator> {
    Some(BY_NAME.get(name)?.first()?.0)
}

/// Calls an operator by PyTorch's name or an alias, with PyTorch's keywords and defaults.
///
/// The first overload that accepts the arguments runs. In every form, positional arguments are in
/// the function's order. [`Form::InPlace`] returns the changed `input`. [`Form::Out`] takes the
/// keyword `out`, and returns that tensor changed.
pub fn call(
    name: &str,
    form: Form,
    positional: &[Arg],
    keywords: &[(&str, Arg)],
) -> Result<Vec<Tensor>> {
    let Some(candidates) = BY_NAME.get(name) else {
        bail!(Unsupported, "there is no operator `{name}`");
    };
    let mut refusals = Vec::new();
    for (operator, spelling) in candidates {
        let mut args = match operator.arrange(positional, keywords) {
            Ok(args) => args,
            Err(refusal) => {
                refusals.push(refusal.within(operator.name()).to_string());
                continue;
            }
        };
        let Some((_, run)) = spelling.forms.iter().find(|(own, _)| *own == form) else {
            bail!(Unsupported, "`{name}` has no {form:?} form");
        };
        let out = keywords.iter().find(|(keyword, _)| *keyword == "out");
        ensure!(
            out.is_some() == (form == Form::Out),
            Argument,
            "the keyword `out` goes with Form::Out, and only with it"
        );
        args.extend(out.map(|(_, out)| out.clone()));
        return run(&mut Reader::new(&args));
    }
    bail!(Argument, "{}", refusals.join("; "))
}
