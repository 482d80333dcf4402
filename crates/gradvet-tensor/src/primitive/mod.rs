//! Primitives: the operations that transforms know, each with its rules side by side.

mod bind;
mod custom;
mod list;
pub(crate) mod pointwise;
mod rules;

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

pub(crate) use bind::common_device;
pub use bind::{bind, bind_multi};
pub use custom::CustomOp;
pub use list::List;
pub(crate) use rules::borrowed;
pub use rules::{Batch, Jvp, Vjp, fallback_loops};

use crate::{Device, Dim, Error, ErrorKind, Result, Rule, Spec, Tensor};

/// The results of a primitive.
pub type Outputs = List<Tensor>;
/// One gradient for each input, or one tangent for each output. `None` means zero.
pub type Derivatives = List<Option<Tensor>>;

/// An operation with its own kernel and rules. Apply one with [`bind`].
///
/// Write the derivative and batching rules in ordinary tensor operations: they can then be
/// transformed in turn, which gives every order and nesting. A transform that needs a missing
/// rule fails with [`ErrorKind::MissingRule`]. `Debug` should show the parameters.
pub trait Primitive: fmt::Debug + Send + Sync + 'static {
    /// The name that errors and graphs show.
    fn name(&self) -> &str;

    /// The kernel. No transform wraps its inputs, so their data can be read.
    fn eval(&self, inputs: &[&Tensor]) -> Result<Outputs>;

    /// The shape rule: what [`eval`](Self::eval) would return, from shapes and dtypes alone.
    fn infer(&self, _inputs: &[&Tensor]) -> Result<List<Spec>> {
        Err(missing(self.name(), Rule::Shape))
    }

    /// The reverse-mode rule: a gradient for each input.
    fn vjp(&self, _context: &Vjp<'_>) -> Result<Derivatives> {
        Err(missing(self.name(), Rule::Vjp))
    }

    /// The forward-mode rule: a tangent for each output.
    fn jvp(&self, _context: &Jvp<'_>) -> Result<Derivatives> {
        Err(missing(self.name(), Rule::Jvp))
    }

    /// The batching rule: the outputs for a whole batch, each with the batch as its first dimension.
    ///
    /// A rule that binds a primitive again keeps that primitive's derivative rules. One that calls
    /// other operators is differentiated through them.
    fn batch(&self, _context: &Batch<'_>) -> Result<Outputs> {
        Err(missing(self.name(), Rule::Batch))
    }

    /// The values that [`vjp`](Self::vjp) reads. The others may be dropped early, leaving their
    /// shapes, dtypes and devices.
    fn saves(&self) -> Saves {
        Saves::All
    }

    /// The device of the outputs, if it is not that of the inputs.
    fn device(&self) -> Option<Device> {
        None
    }

    /// This primitive with each size among its parameters replaced, or `None` if it has none.
    fn map_sizes(&self, _replace: &dyn Fn(Dim) -> Dim) -> Option<Op> {
        None
    }

    /// For a primitive of the engine, the call of a public operator that gives the same outputs.
    /// Lowering replaces the primitive by that operator's decomposition.
    #[doc(hidden)]
    fn as_operator(&self, _inputs: &[Tensor]) -> Option<(&'static str, Vec<crate::dispatch::Arg>)> {
        None
    }

    /// The path of the type that implements this trait.
    #[doc(hidden)]
    fn type_name(&self) -> &'static str {
        std::any::type_name::<Self>()
    }
}

pub(crate) fn missing(primitive: &str, rule: Rule) -> Error {
    ErrorKind::MissingRule {
        primitive: primitive.to_owned(),
        rule,
    }
    .into()
}

/// The values that a reverse-mode rule reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Saves {
    /// None, as for a linear primitive.
    Nothing,
    /// The inputs.
    Inputs,
    /// The outputs.
    Outputs,
    /// The inputs and the outputs.
    All,
}

/// A shared handle on a primitive, as a tape or a graph keeps it.
#[derive(Clone)]
pub struct Op(Handle);

#[derive(Clone)]
enum Handle {
    Static(&'static dyn Primitive),
    Shared(Arc<dyn Primitive>),
}

impl Op {
    /// A handle on `primitive`.
    pub fn new(primitive: impl Primitive) -> Self {
        Self(Handle::Shared(Arc::new(primitive)))
    }

    /// A handle that allocates nothing.
    pub const fn of_static(primitive: &'static dyn Primitive) -> Self {
        Self(Handle::Static(primitive))
    }

    /// Whether it is one of the engine's own, whose `Debug` shows all that it depends on.
    pub(crate) fn is_built_in(&self) -> bool {
        self.type_name()
            .starts_with(concat!(env!("CARGO_CRATE_NAME"), "::ops::"))
    }
}

impl Deref for Op {
    type Target = dyn Primitive;

    #[inline]
    fn deref(&self) -> &dyn Primitive {
        match &self.0 {
            Handle::Static(primitive) => *primitive,
            Handle::Shared(primitive) => &**primitive,
        }
    }
}

impl fmt::Debug for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}
