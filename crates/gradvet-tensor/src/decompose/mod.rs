//! Decompositions: operators written in terms of simpler ones, as a compiler needs them.

mod arguments;
mod core_set;
mod standard;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, LazyLock};

pub use arguments::Arguments;
pub use core_set::{core_set, is_core};

use crate::dispatch::{self, Arg, Operator};
use crate::error::{bail, ensure};
use crate::symbolic::enforce;
use crate::{Op, Outputs, Result, Tensor};

type Body = dyn Fn(&Arguments<'_>) -> Result<Vec<Tensor>> + Send + Sync;

/// One operator in terms of others.
#[derive(Clone)]
pub struct Decomposition {
    name: String,
    operator: Option<&'static Operator>,
    body: Arc<Body>,
}

impl Decomposition {
    /// A decomposition of the operator with this name or alias. `body` returns a tensor, or an
    /// array or vector of them, as the operator does. It may assume valid arguments.
    ///
    /// ```
    /// use gradvet_tensor::{Decomposition, Decompositions, Tensor, trace};
    ///
    /// let square = Decomposition::new("square", |args| args.tensor("input")?.pow(2.0))?;
    /// let graph = trace(|x: &Tensor| x.square(), &Tensor::new([3.0])?)?;
    /// let lowered = graph.lower(&Decompositions::new().with(square))?;
    /// assert_eq!(lowered.nodes()[0].name(), "pow");
    /// # Ok::<(), gradvet_tensor::Error>(())
    /// ```
    pub fn new<R: Into<Outputs>>(
        operator: &str,
        body: impl Fn(&Arguments<'_>) -> Result<R> + Send + Sync + 'static,
    ) -> Result<Self> {
        let Some(found) = dispatch::find(operator) else {
            bail!(
                Argument,
                "there is no operator `{operator}`; for a primitive of your own, use `Decomposition::custom`"
            );
        };
        Ok(Self::of(found.name(), Some(found), body))
    }

    /// A decomposition of a user's primitive or [`CustomOp`](crate::CustomOp) with this name. `body`
    /// gets its inputs.
    pub fn custom<R: Into<Outputs>>(
        name: &str,
        body: impl Fn(&[Tensor]) -> Result<R> + Send + Sync + 'static,
    ) -> Self {
        Self::of(name.to_owned(), None, move |args| {
            body(&Arg::tensors(args.all()))
        })
    }

    fn of<R: Into<Outputs>>(
        name: String,
        operator: Option<&'static Operator>,
        body: impl Fn(&Arguments<'_>) -> Result<R> + Send + Sync + 'static,
    ) -> Self {
        Self {
            name,
            operator,
            body: Arc::new(move |args| Ok(body(args)?.into().into())),
        }
    }

    /// The canonical name of what it decomposes.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The operator that it decomposes. `None` for a user's primitive.
    pub fn operator(&self) -> Option<&'static Operator> {
        self.operator
    }

    /// Runs it on the operator's arguments, under [`forbid_concrete_sizes`](crate::forbid_concrete_sizes).
    /// Trailing arguments that have defaults may be left out.
    pub fn call(&self, args: &[Arg]) -> Result<Vec<Tensor>> {
        let args = match self.operator {
            Some(operator) => operator.arguments(args, &[])?,
            None => args.to_vec(),
        };
        let arguments = Arguments::new(self.operator, &args);
        enforce::forbid(&self.name, arguments.size_labels(), || {
            let results = (self.body)(&arguments)?;
            ensure!(
                !results.is_empty(),
                Argument,
                "the decomposition of `{}` returned nothing",
                self.name
            );
            Ok(results)
        })
    }
}

impl fmt::Debug for Decomposition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

/// A table with at most one [`Decomposition`] for each operator. A clone is cheap.
#[derive(Clone, Debug, Default)]
pub struct Decompositions(Arc<BTreeMap<Key, Decomposition>>);

/// A name, and whether it is that of a user's primitive.
type Key = (String, bool);

impl Decompositions {
    /// An empty table.
    pub fn new() -> Self {
        Self::default()
    }

    /// The engine's own table, which leads to the [`core_set`].
    pub fn standard() -> Self {
        static STANDARD: LazyLock<Decompositions> =
            LazyLock::new(|| standard::all().fold(Decompositions::new(), Decompositions::with));
        STANDARD.clone()
    }

    /// This table with `decomposition`, in place of any other for the same operator.
    pub fn with(mut self, decomposition: Decomposition) -> Self {
        let key = (decomposition.name.clone(), decomposition.operator.is_none());
        Arc::make_mut(&mut self.0).insert(key, decomposition);
        self
    }

    /// This table without the decomposition that [`get`](Self::get) finds for `name`.
    pub fn without(mut self, name: &str) -> Self {
        if let Some(key) = self
            .get(name)
            .map(|found| (found.name.clone(), found.operator.is_none()))
        {
            Arc::make_mut(&mut self.0).remove(&key);
        }
        self
    }

    /// The decomposition of the operator with this name or alias, or else of a user's primitive.
    pub fn get(&self, name: &str) -> Option<&Decomposition> {
        let of_operator = dispatch::find(name).and_then(|operator| self.of_operator(operator));
        of_operator.or_else(|| self.0.get(&(name.to_owned(), true)))
    }

    /// Every decomposition, by name.
    pub fn iter(&self) -> impl Iterator<Item = &Decomposition> {
        self.0.values()
    }

    pub(crate) fn of_operator(&self, operator: &Operator) -> Option<&Decomposition> {
        self.0.get(&(operator.name(), false))
    }

    /// The decomposition that can stand for a primitive on `inputs`, and its arguments.
    pub(crate) fn of_primitive(
        &self,
        op: &Op,
        inputs: &[Arg],
    ) -> Option<(&Decomposition, Vec<Arg>)> {
        if !op.is_built_in() {
            return Some((self.0.get(&(op.name().to_owned(), true))?, inputs.to_vec()));
        }
        let (operator, args) = match op.as_operator(&Arg::tensors(inputs)) {
            Some((name, args)) => (dispatch::find(name)?, args),
            None => (namesake(op)?, inputs.to_vec()),
        };
        Some((
            self.of_operator(operator)?,
            operator.arguments(&args, &[]).ok()?,
        ))
    }
}

/// A primitive of the engine that has no parameters is the operator of its name, with that
/// operator's defaults.
fn namesake(op: &Op) -> Option<&'static Operator> {
    let found =
        dispatch::find(op.name()).or_else(|| dispatch::find(&format!("special.{}", op.name())));
    found.filter(|_| !format!("{op:?}").contains(['(', '{']))
}
