//! The operators, by family. Each family's primitives stand beside it.

pub(crate) mod activation;
mod backward;
pub(crate) mod convert;
pub(crate) mod creation;
pub(crate) mod elementwise;
pub mod fft;
pub(crate) mod indexing;
pub(crate) mod layers;
pub mod linalg;
pub(crate) mod product;
mod random;
pub(crate) mod reduce;
pub(crate) mod shape;
mod sorting;
pub mod special;
mod syntax;

pub use linalg::{
    cross, cross_out, det, inv as inverse, inv_out as inverse_out, pinv as pinverse, slogdet,
    slogdet_out,
};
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
        backward,
        convert,
        creation,
        elementwise::binary,
        elementwise::compare,
        elementwise::complex,
        elementwise::unary,
        fft::short_time,
        indexing::by_position,
        indexing::subscript,
        layers::attention,
        layers::convolutions,
        layers::dense,
        layers::dropout,
        layers::grid,
        layers::losses,
        layers::norms,
        layers::padding,
        layers::pooling,
        layers::resize,
        linalg::distance,
        linalg::exponential,
        linalg::from_cholesky,
        product::einsum,
        product::matrix,
        reduce::reductions,
        reduce::scans,
        reduce::softmaxes,
        shape::assemble,
        shape::views,
        sorting::order,
        sorting::quantiles,
        sorting::search,
        special::root,
    ]
    namespaced [
        fft::transforms,
        linalg::determinant,
        linalg::factor,
        linalg::pseudoinverse,
        linalg::spectral,
        linalg::systems,
        linalg::vectors,
        special::namespaced,
    ]
}

/// Aliases in another namespace than their operator's, as `(alias, canonical name)`.
pub(crate) fn aliases() -> impl Iterator<Item = &'static (&'static str, &'static str)> {
    special::ALIASES.iter().chain(linalg::ALIASES)
}

/// What most files of operators import.
pub(crate) mod prelude {
    pub(crate) use crate::dispatch::define::operators;
    pub(crate) use crate::dispatch::{Arg, choices};
    pub(crate) use crate::error::{bail, ensure};
    pub(crate) use crate::{
        Axes, Batch, DType, Derivatives, Dim, Jvp, List, Op, Operand, Outputs, Primitive, Result,
        Saves, Scalar, Shape, Spec, Tensor, Vjp, bind,
    };
}
