//! Special functions, under the names of `torch.special`.
//!
//! They take every float dtype, promote integers to `f32`, and have derivatives of any order in
//! all their tensor arguments.

mod complex_sinc;
pub(super) mod namespaced;
mod primitives;
pub(super) mod root;

pub use namespaced::*;

#[cfg(doctest)]
#[doc = include_str!("../../../../../docs/special-functions.md")]
struct Manual;

/// Exports operators of the crate's root from here, and lists them for calls by name.
macro_rules! aliases {
    ($($alias:ident = $name:ident $([$out:ident])?,)*) => {
        $(
            pub use crate::$name as $alias;
            $(pastey::paste! { pub use crate::[<$name _ $out>] as [<$alias _ $out>]; })?
        )*

        pub(super) const ALIASES: &[(&str, &str)] =
            &[$((concat!("special.", stringify!($alias)), stringify!($name))),*];
    };
}

aliases! {
    digamma = digamma [out],
    erf = erf [out],
    erfc = erfc [out],
    erfinv = erfinv [out],
    exp2 = exp2 [out],
    expit = sigmoid [out],
    expm1 = expm1 [out],
    gammainc = igamma [out],
    gammaincc = igammac [out],
    gammaln = lgamma [out],
    i0 = i0 [out],
    log1p = log1p [out],
    log_softmax = log_softmax,
    logit = logit [out],
    logsumexp = logsumexp [out],
    multigammaln = mvlgamma [out],
    polygamma = polygamma [out],
    psi = digamma [out],
    round = round [out],
    sinc = sinc [out],
    softmax = softmax,
    xlogy = xlogy [out],
}
