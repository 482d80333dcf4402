//! The standard table. Each entry is written apart from its operator's definition, and where it
//! can be, by another formula: their agreement is then evidence for both.
//!
//! Half precision is computed in `f32` and rounded once. A branch that is not taken gets a harmless
//! argument, so that it cannot put a NaN in the gradient.

mod activations;
mod backward;
mod elementwise;
mod layers;
mod losses;
mod rearrangements;
mod reductions;
mod special;

use super::{Arguments, Decomposition};
use crate::{Operand, Result, Tensor, dispatch};

type Entry = (&'static str, fn(&Arguments<'_>) -> Result<Vec<Tensor>>);

pub(super) fn all() -> impl Iterator<Item = Decomposition> {
    let families = [
        activations::ENTRIES,
        backward::ENTRIES,
        elementwise::ENTRIES,
        layers::ENTRIES,
        losses::ENTRIES,
        rearrangements::ENTRIES,
        reductions::ENTRIES,
        special::ENTRIES,
    ];
    let entries = families.into_iter().flatten();
    entries.map(|&(name, body)| Decomposition::of(name.to_owned(), dispatch::find(name), body))
}

/// Defines `ENTRIES`. Each is an operator's name, those of its parameters that the body reads, and
/// the body.
macro_rules! decompositions {
    ($($name:literal => |$($arg:ident: $type:ty),*| $body:expr;)*) => {
        pub(super) static ENTRIES: &[super::Entry] = &[$(($name, |args| {
            $(let $arg = args.read::<$type>(stringify!($arg), stringify!($type))?;)*
            $crate::dispatch::Returned::listed($body)
        })),*];
    };
}
use decompositions;

/// `function` of the operands, which are promoted to one floating-point or complex dtype.
fn floats<const N: usize>(
    operands: [Operand; N],
    function: impl FnOnce([&Tensor; N]) -> Result<Tensor>,
) -> Result<Tensor> {
    let dtype = Operand::result_type(&operands.each_ref()).or_float();
    let wide = operands
        .into_iter()
        .map(|operand| operand.into_tensor(dtype.widened()));
    let wide = wide.collect::<Result<Vec<_>>>()?;
    function(std::array::from_fn(|index| &wide[index]))?.cast(dtype)
}

/// [`floats`] for one tensor.
fn float(input: &Tensor, function: impl FnOnce(&Tensor) -> Result<Tensor>) -> Result<Tensor> {
    input.cast(input.dtype().or_float())?.widened(function)
}

/// `x` times `factor`, if there is one, in the dtype of `x`.
fn weighted(x: Tensor, factor: Option<&Tensor>) -> Result<Tensor> {
    match factor {
        Some(factor) => x.mul(factor.cast(x.dtype())?),
        None => Ok(x),
    }
}
