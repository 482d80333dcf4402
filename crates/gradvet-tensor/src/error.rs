//! The engine's one error type.

use std::borrow::Cow;
use std::fmt;

use crate::{DType, Device, Dim, Shape};

/// The result of a fallible call to the engine.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, and in which operator.
#[derive(Clone, PartialEq)]
pub struct Error(Box<Details>);

#[derive(Clone, PartialEq)]
struct Details {
    operator: Option<Cow<'static, str>>,
    kind: ErrorKind,
}

/// The kinds of [`Error`].
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A shape does not suit the operator or the other arguments.
    #[error("{0}")]
    Shape(String),
    /// A dtype does not suit the operator or the other arguments.
    #[error("{0}")]
    DType(String),
    /// Tensors are on different devices.
    #[error("{0}")]
    Device(String),
    /// Some other argument is invalid.
    #[error("{0}")]
    Argument(String),
    /// The call is valid, but the engine cannot do it.
    #[error("{0}")]
    Unsupported(String),
    /// A `dim` argument names no dimension of the tensor.
    #[error("dim {dim} is out of range for a tensor of rank {rank}")]
    #[non_exhaustive]
    Axis {
        /// The argument.
        dim: i64,
        /// The number of dimensions that it could name.
        rank: usize,
    },
    /// An index lies outside its dimension.
    #[error("index {index} is out of range for a dimension of size {size}")]
    #[non_exhaustive]
    Index {
        /// The index.
        index: i64,
        /// The size of the dimension.
        size: Dim,
    },
    /// The number of elements cannot be represented.
    #[error("shape {0} has too many elements")]
    SizeOverflow(Shape),
    /// The allocator refused.
    #[error("cannot allocate {bytes} bytes")]
    #[non_exhaustive]
    OutOfMemory {
        /// The size of the request.
        bytes: usize,
    },
    /// The values of a tensor that has none were asked for.
    #[error("the tensor has a shape but no data")]
    NoData,
    /// The values of a tensor were asked for inside `vmap`.
    #[error("cannot read a batched tensor inside vmap: it has one value for each example")]
    BatchedData,
    /// The values of a tensor were asked for inside `trace`.
    #[error(
        "cannot read a tensor's values inside trace: a graph cannot branch on data; use `where`, or decide before tracing"
    )]
    TracedData,
    /// A graph was given inputs that it was not traced for.
    #[error("{0}")]
    Guard(String),
    /// A decomposition read a symbolic size as a number, or branched on one.
    #[error(
        "the decomposition of `{decomposition}` depends on the concrete size of {dimension}, at {location}"
    )]
    #[non_exhaustive]
    ConcreteSize {
        /// The decomposition's name.
        decomposition: String,
        /// The dimension, such as ``dimension 1 of `input` ``.
        dimension: String,
        /// The file and line that read it.
        location: String,
    },
    /// Decompositions lead back to themselves: each of these calls the next.
    #[error("decompositions form a cycle: {}", .0.join(" -> "))]
    Cycle(Vec<String>),
    /// A tensor was used after the transform that made it had returned.
    #[error("a tensor escaped from {transform}: return it from the function instead of storing it")]
    #[non_exhaustive]
    EscapedTracer {
        /// The transform, such as `vmap`.
        transform: &'static str,
    },
    /// A backward pass met a node that an earlier one had freed.
    #[error(
        "the graph through `{primitive}` was freed by an earlier backward pass; set retain_graph on that pass"
    )]
    #[non_exhaustive]
    FreedGraph {
        /// The primitive of the freed node.
        primitive: String,
    },
    /// A gradient, tangent or cotangent does not match its tensor.
    #[error("{}", Mismatch::sentence(.role, .mismatches))]
    #[non_exhaustive]
    GradMismatch {
        /// What was given, such as `assigned grad`.
        role: &'static str,
        /// Every difference.
        mismatches: Vec<Mismatch>,
    },
    /// A primitive lacks the rule that a transform needs.
    #[error("`{primitive}` has no {}", .rule.advice())]
    #[non_exhaustive]
    MissingRule {
        /// The primitive's name.
        primitive: String,
        /// The rule that it lacks.
        rule: Rule,
    },
    /// The checker could not judge a function.
    #[error("{0}")]
    Check(String),
}

/// One of the rules that a primitive may have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rule {
    /// The shape rule.
    Shape,
    /// The reverse-mode rule.
    Vjp,
    /// The forward-mode rule.
    Jvp,
    /// The batching rule.
    Batch,
}

impl Rule {
    fn advice(self) -> &'static str {
        match self {
            Self::Shape => {
                "shape rule, so it cannot run without data: implement `Primitive::infer`"
            }
            Self::Vjp => "backward rule: add one with `CustomOp::backward` or `Primitive::vjp`",
            Self::Jvp => "forward-mode rule: add one with `CustomOp::jvp` or `Primitive::jvp`",
            Self::Batch => {
                "batching rule: add one with `CustomOp::batch` or `Primitive::batch`, or opt in to \
                 a loop over the batch with `CustomOp::batch_by_loop` or `Batch::looped`"
            }
        }
    }
}

/// One way in which a gradient differs from its tensor. Each variant holds the gradient's side,
/// then the tensor's.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Mismatch {
    /// The dtypes differ.
    DType(DType, DType),
    /// The shapes differ.
    Shape(Shape, Shape),
    /// The devices are of different kinds.
    DeviceKind(Device, Device),
    /// The devices are of one kind, with different indices.
    DeviceIndex(Device, Device),
    /// The gradient is the tensor itself.
    SameTensor,
}

impl Mismatch {
    fn sentence(role: &str, mismatches: &[Self]) -> String {
        let clause = |mismatch: &Self| match mismatch {
            Self::DType(grad, own) => {
                format!("{role} has dtype {grad}, but the tensor has dtype {own}")
            }
            Self::Shape(grad, own) => {
                format!("{role} has shape {grad}, but the tensor has shape {own}")
            }
            Self::DeviceKind(grad, own) | Self::DeviceIndex(grad, own) => {
                format!("{role} is on device {grad}, but the tensor is on device {own}")
            }
            Self::SameTensor => format!("{role} is the tensor itself"),
        };
        mismatches.iter().map(clause).collect::<Vec<_>>().join("; ")
    }
}

impl Error {
    /// What went wrong.
    pub fn kind(&self) -> &ErrorKind {
        &self.0.kind
    }

    /// The operator that the caller invoked, if the error arose in one.
    pub fn operator(&self) -> Option<&str> {
        self.0.operator.as_deref()
    }

    /// Blames `operator`, in place of whatever it called.
    #[cold]
    pub(crate) fn within(mut self, operator: impl Into<Cow<'static, str>>) -> Self {
        self.0.operator = Some(operator.into());
        self
    }
}

impl From<ErrorKind> for Error {
    #[cold]
    fn from(kind: ErrorKind) -> Self {
        Self(Box::new(Details {
            operator: None,
            kind,
        }))
    }
}

#[cfg(feature = "check")]
impl From<gradvet_check::Error> for Error {
    fn from(error: gradvet_check::Error) -> Self {
        ErrorKind::Check(error.to_string()).into()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.operator() {
            Some(operator) => write!(f, "{operator}: {}", self.kind()),
            None => self.kind().fmt(f),
        }
    }
}

// `unwrap` and `main` print `Debug`, and the message is what their reader needs.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

/// Returns an error of a kind that holds a message: `bail!(Shape, "expected a matrix, got {shape}")`.
macro_rules! bail {
    ($kind:ident, $($message:tt)+) => {
        return Err($crate::ErrorKind::$kind(format!($($message)+)).into())
    };
}

/// [`bail!`] unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $kind:ident, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            $crate::error::bail!($kind, $($message)+);
        }
    };
}
pub(crate) use {bail, ensure};
