//! The names of checks and verdicts.

use super::name::{self, UnknownName};
use std::{fmt, str::FromStr};

/// Declares an enum whose variants are shown, parsed and stored by name.
macro_rules! named {
    ($(#[$doc:meta])* $type:ident, $kind:literal { $($(#[$about:meta])* $variant:ident = $name:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[non_exhaustive]
        pub enum $type {
            $($(#[$about])* $variant,)*
        }

        impl $type {
            /// All of them, in order.
            pub fn all() -> impl Iterator<Item = Self> {
                [$(Self::$variant),*].into_iter()
            }

            /// The name used in reports and on the command line.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }

        impl FromStr for $type {
            type Err = UnknownName;

            fn from_str(text: &str) -> Result<Self, UnknownName> {
                name::parse($kind, text, &[$((Self::$variant, &[$name][..])),*])
            }
        }

        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.name())
            }
        }

        name::serde_by_name!($type);
    };
}

named! {
    /// A property that is checked.
    Check, "check" {
        /// The result matches the reference, and is the same with and without gradient tracking.
        Value = "value",
        /// Reverse mode matches differences, with the right shape, dtype and device.
        Reverse = "reverse",
        /// Forward mode matches differences, with the right shape, dtype and device.
        Forward = "forward",
        /// So does each of the four nestings of reverse and forward mode.
        SecondOrder = "second-order",
        /// So does each of the eight nestings.
        ThirdOrder = "third-order",
        /// A stack of cotangents or tangents gives what a loop gives, also when differentiated.
        Batched = "batched",
        /// Mapping over any axis of any arguments gives what a loop gives, with no fallback loop.
        Vmap = "vmap",
        /// Strides of inputs and cotangents change nothing.
        Layout = "layout",
        /// Inputs, cotangents and saved state stay unchanged, and a second run agrees.
        Purity = "purity",
        /// Every form and alias of an operator agrees, in value and in every gradient.
        Variants = "variants",
        /// The dtypes that a library claims are the ones that work.
        Dtypes = "dtypes",
        /// Invalid inputs are refused.
        Errors = "errors",
        /// A traced graph replays to the eager result, and holds canonical names.
        Trace = "trace",
        /// A decomposition agrees with its operator.
        Decomposition = "decomposition",
        /// A decomposition reads no concrete size.
        DynamicShapes = "dynamic-shapes",
        /// Under its library's compiler, the function gives the eager values and gradients.
        Compiled = "compiled",
    }
}

impl Check {
    /// Whether this check judges a derivative against differences.
    pub fn is_derivative(self) -> bool {
        matches!(
            self,
            Self::Reverse | Self::Forward | Self::SecondOrder | Self::ThirdOrder
        )
    }

    /// Whether [`Checker::run`](crate::Checker::run) can run it. The others need an operator's
    /// catalog entry.
    pub fn applies_to_functions(self) -> bool {
        self <= Self::Purity || self == Self::Compiled
    }
}

named! {
    /// The outcome of a check.
    Verdict, "verdict" {
        /// The library says that it lacks this mode, dtype or layout.
        Unsupported = "unsupported",
        /// The given input could not be judged.
        Inconclusive = "inconclusive",
        /// Judged, and right.
        Pass = "pass",
        /// Raised, panicked, crashed or hung on a valid input.
        Error = "error",
        /// A wrong answer, with no error.
        Fail = "fail",
    }
}

impl Verdict {
    /// Whether this is `fail` or `error`.
    pub fn is_fault(self) -> bool {
        matches!(self, Self::Fail | Self::Error)
    }
}
