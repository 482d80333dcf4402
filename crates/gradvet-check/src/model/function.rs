//! The [`Function`] trait: all that the checker knows of a tensor library.

use super::array::{Array, ArrayError};
use serde::{Deserialize, Serialize};

/// A function from arrays to arrays, and the functions that its library derives from it.
///
/// An adapter converts arrays and calls its library; it never judges. It gives each tensor the
/// strides of its [`Array`] where the library can, and must not share memory with the array.
/// A panic in `call` is caught and counts as [`CallError::Raised`].
pub trait Function {
    /// Applies `transforms` to the function, first to last, and evaluates the result.
    ///
    /// With none this is the function itself, without gradient tracking. `[Reverse, Forward]` is
    /// forward mode over reverse mode. The inputs may have other values, sizes, layouts and
    /// floating dtypes than the user gave; refuse what the function cannot take.
    fn call(&self, transforms: &[Transform], inputs: &[Array]) -> Result<Outputs, CallError>;

    /// What findings call the output at `index`, if it has a name.
    fn output_name(&self, _index: usize) -> Option<String> {
        None
    }

    /// Whether the floating output at `index` is declared to carry no derivative.
    fn is_constant_output(&self, _index: usize) -> bool {
        false
    }

    /// Functions of one real tensor that are known to be right, and that use the same machinery
    /// of the library as this one, such as its custom operators. When one of them fails in the
    /// same mode, the finding says that the fault is the library's.
    fn controls(&self) -> Vec<Box<dyn Function + '_>> {
        Vec::new()
    }

    /// The ways in which the library can compile the function, the simplest first.
    #[doc(hidden)]
    fn compilers(&self) -> Vec<Compiler> {
        Vec::new()
    }
}

/// The stage of [`Transform::Compiled`] at which nothing is compiled.
pub(crate) const EAGER: &str = "eager";

/// One way to compile a function.
#[doc(hidden)]
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct Compiler {
    /// Names for [`Transform::Compiled`]. The last is the whole compiler. The others stop earlier,
    /// and are run only to tell where a fault comes in.
    pub stages: Vec<String>,
    /// Whether one compilation serves inputs of other sizes too.
    pub takes_any_size: bool,
    /// Whether it also takes the function that gives the gradient, as a whole.
    pub takes_gradients: bool,
    /// Whether the function is compiled in this way as its user runs it.
    pub is_own: bool,
}

/// Makes one function from another, `f`, which has inputs `x` and outputs `y`.
///
/// Indices count the inputs and outputs of `f`, which may itself be a transformed function.
/// Complex derivatives follow PyTorch: a complex number is a pair of reals, and the gradient is
/// `∂/∂re + i ∂/∂im`. Answer [`CallError::Unsupported`] to a transform that you do not know.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Transform {
    /// Reverse mode: `(x…, a cotangent for each of outputs…) → (a gradient for each of wrt…)`.
    ///
    /// Other outputs get no cotangent at all. A gradient that the library does not give is zeros;
    /// one that it gives comes back as it is, whatever its shape and dtype.
    Reverse {
        /// The inputs to differentiate.
        wrt: Vec<usize>,
        /// The outputs that get a cotangent.
        outputs: Vec<usize>,
        /// How the backward pass is run.
        backward: Backward,
    },
    /// Forward mode: `(x…, a tangent for each of wrt…) → (a tangent for each of outputs…)`.
    /// A tangent that the library does not give is zeros.
    Forward {
        /// The inputs that get a tangent.
        wrt: Vec<usize>,
        /// The outputs whose tangents are returned.
        outputs: Vec<usize>,
    },
    /// The library's `vmap`. Every output has the batch as its first axis.
    Vmap {
        /// For each input, the axis that holds the batch, if it has one.
        axes: Vec<Option<usize>>,
    },
    /// `x → y`, run as the forward pass of reverse mode runs it: with gradient tracking.
    Tracked {
        /// The inputs that require a gradient.
        wrt: Vec<usize>,
    },
    /// `x → y`, where the very tensor at `from` is also passed in place of the one at `to`.
    Shared {
        /// The input that is passed twice.
        from: usize,
        /// The input that is ignored.
        to: usize,
    },
    /// `x → (y…, xᵢ·xᵢ computed before f, xᵢ·xᵢ computed after f)`, elementwise.
    Reused {
        /// The input `i` that the rest of the graph also uses.
        input: usize,
    },
    /// `x → (f(x)…, f(x′)…)`, where `x′` has `xᵢ·xᵢ` in the place of `xᵢ`: two calls in one graph.
    Again {
        /// The input `i` that differs in the second call.
        input: usize,
    },
    /// `x → (y…, x…)`: the input tensors are read again after the call. Always the last transform.
    Echoed,
    /// `x → y`, compiled up to this stage.
    Compiled {
        /// The library's name for it, such as `aot_eager`. With `eager`, nothing in `f` is compiled.
        stage: String,
    },
}

impl Transform {
    /// The same transform, with no compiler in it.
    pub(crate) fn uncompiled(&self) -> Self {
        let stage = EAGER.to_owned();
        match self {
            Self::Compiled { .. } => Self::Compiled { stage },
            other => other.clone(),
        }
    }

    pub(crate) fn differentiates(&self) -> bool {
        matches!(self, Self::Reverse { .. } | Self::Forward { .. })
    }

    /// How many cotangents or tangents it appends to the inputs.
    pub(crate) fn added_inputs(&self) -> usize {
        match self {
            Self::Reverse { outputs, .. } => outputs.len(),
            Self::Forward { wrt, .. } => wrt.len(),
            _ => 0,
        }
    }
}

/// A mode of differentiation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    Reverse,
    Forward,
}

impl Mode {
    /// The modes of the derivatives among `transforms`, innermost first.
    pub fn of_each(transforms: &[Transform]) -> Vec<Self> {
        let mode = |transform: &Transform| match transform {
            Transform::Reverse { .. } => Some(Self::Reverse),
            Transform::Forward { .. } => Some(Self::Forward),
            _ => None,
        };
        transforms.iter().filter_map(mode).collect()
    }

    /// The first of the two in reverse mode, and the second in forward mode.
    pub fn pick<T>(self, reverse: T, forward: T) -> T {
        match self {
            Self::Reverse => reverse,
            Self::Forward => forward,
        }
    }
}

/// How [`Transform::Reverse`] runs the backward pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Backward {
    /// Once.
    Once,
    /// Twice through the graph of one forward pass. The result is the sum, accumulated as the
    /// library accumulates gradients.
    Twice,
    /// Once for a stack of cotangents, by the library's own way to batch them, such as PyTorch's
    /// `is_grads_batched`. Cotangents and gradients have the batch as an extra first axis.
    Stacked,
}

/// What a call gave.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Outputs {
    /// The outputs, in order.
    pub arrays: Vec<Array>,
    /// The operators that the library batched by a loop, for want of a batching rule.
    pub fallback_loops: Vec<String>,
}

impl From<Vec<Array>> for Outputs {
    fn from(arrays: Vec<Array>) -> Self {
        Self {
            arrays,
            fallback_loops: Vec::new(),
        }
    }
}

/// Why a call gave no outputs.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CallError {
    /// The library says that it lacks this mode, dtype or layout.
    #[error("{0}")]
    Unsupported(String),
    /// The function or its library raised an error, or panicked.
    #[error("{0}")]
    Raised(String),
    /// A result came back in a form that an [`Array`] cannot show, such as on another device.
    #[error("{0}")]
    Malformed(String),
    /// The user asked to stop. The check ends at once.
    #[error("interrupted")]
    Interrupted,
    /// The call took down the process that ran it, or never returned.
    #[error("{0}")]
    Crashed(String),
}

impl From<ArrayError> for CallError {
    fn from(error: ArrayError) -> Self {
        Self::Raised(error.to_string())
    }
}
