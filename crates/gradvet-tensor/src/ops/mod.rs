//! The operators, by family. Each family's primitives stand beside it.

pub(crate) mod activation;
pub(crate) mod convert;
pub(crate) mod creation;
pub(crate) mod elementwise;
pub(crate) mod indexing;
pub(crate) mod product;
mod random;
pub(crate) mod reduce;
pub(crate) mod shape;
pub mod special;
mod syntax;

pub use random::Generator;

/// Lists the operators of these modules, and exports the first group from the crate's root.
macro_rules! families {
    (root [$($($root:ident)::+,)*] namespaced [$($($other:ident)::+,)*]) => {
        $(pub use self::$($root)::+::*;)*

        pub(crate) static FAMILIES: &[&[&crate::dispatch::Operator]] =
            &[$($($root)::+::OPERATORS,)* $($($other)::+::OPERATORS,)*];
    };
}

families! {
    root [
        activation,
        convert,
        creation,
        elementwise::binary,
        elementwise::compare,
        elementwise::complex,
        elementwise::unary,
        indexing::by_position,
        indexing::subscript,
        product::einsum,
        product::matrix,
        reduce::reductions,
        reduce::scans,
        reduce::softmaxes,
        shape::assemble,
        shape::views,
        special::root,
    ]
    namespaced [
        special::namespaced,
    ]
}

/// Aliases in another namespace than their operator's, as `(alias, canonical name)`.
pub(crate) static ALIASES: &[(&str, &str)] = special::ALIASES;

/// What most files of operators import.
pub(crate) mod prelude {
    pub(crate) use crate::dispatch::choices;
    pub(crate) use crate::dispatch::define::operators;
    pub(crate) use crate::error::{bail, ensure};
    pub(crate) use crate::{
        Axes, Batch, DType, Derivatives, Dim, Jvp, List, Op, Operand, Outputs, Primitive, Result,
        Saves, Scalar, Shape, Spec, Tensor, Vjp, bind,
    };
}
