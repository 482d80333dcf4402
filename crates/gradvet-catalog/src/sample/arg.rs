//! One argument of a call.

use gradvet_check::{Array, DType, Input};
use serde::{Deserialize, Serialize};
use std::fmt;

/// The value of one argument, as Python would write it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Arg {
    /// `None`.
    None,
    /// A flag.
    Bool(bool),
    /// An integer.
    Int(i64),
    /// A real number, which may be infinite.
    Float(#[serde(with = "exact")] f64),
    /// A mode, or an equation.
    Str(String),
    /// An element type.
    #[serde(rename = "dtype")]
    DType(DType),
    /// A tensor.
    Tensor(Input),
    /// A tuple: of sizes, of tensors, or of the parts of an index.
    List(Vec<Arg>),
    /// `start:stop:step` in an index.
    Slice {
        /// The first position, which may count from the end.
        start: Option<i64>,
        /// The position after the last, which may count from the end.
        stop: Option<i64>,
        /// A positive step.
        step: i64,
    },
    /// `...` in an index.
    Ellipsis,
}

impl Arg {
    /// The tensors in this argument, in order.
    pub fn tensors(&self) -> Vec<&Input> {
        match self {
            Self::Tensor(input) => vec![input],
            Self::List(items) => items.iter().flat_map(Self::tensors).collect(),
            _ => Vec::new(),
        }
    }

    pub(super) fn tensors_mut(&mut self) -> Vec<&mut Input> {
        match self {
            Self::Tensor(input) => vec![input],
            Self::List(items) => items.iter_mut().flat_map(Self::tensors_mut).collect(),
            _ => Vec::new(),
        }
    }

    /// Names each tensor by its path, such as `tensors[1]`.
    pub(super) fn name_tensors(&mut self, path: &str) {
        match self {
            Self::Tensor(input) => path.clone_into(&mut input.name),
            Self::List(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    item.name_tensors(&format!("{path}[{index}]"));
                }
            }
            _ => {}
        }
    }
}

/// Lists the arguments of a call, in the order of the operator's signature.
#[macro_export]
macro_rules! args {
    ($($value:expr),* $(,)?) => { ::std::vec::Vec::<$crate::Arg>::from([$($crate::Arg::from($value)),*]) };
}

macro_rules! arg_from {
    ($($type:ty => |$value:ident| $arg:expr,)*) => {$(
        impl From<$type> for Arg {
            fn from($value: $type) -> Self {
                $arg
            }
        }
    )*};
}

arg_from! {
    bool => |value| Self::Bool(value),
    i32 => |value| Self::Int(value.into()),
    i64 => |value| Self::Int(value),
    usize => |value| Self::Int(value.try_into().unwrap_or(i64::MAX)),
    f64 => |value| Self::Float(value),
    &str => |value| Self::Str(value.to_owned()),
    DType => |value| Self::DType(value),
    Input => |value| Self::Tensor(value),
    Array => |value| Self::Tensor(Input::new("", value)),
}

impl<T: Into<Arg>> From<Option<T>> for Arg {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::None, Into::into)
    }
}

impl<T: Into<Arg>> From<Vec<T>> for Arg {
    fn from(items: Vec<T>) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}

impl<T: Into<Arg>, const N: usize> From<[T; N]> for Arg {
    fn from(items: [T; N]) -> Self {
        Vec::from(items).into()
    }
}

impl<T: Into<Arg> + Clone> From<&[T]> for Arg {
    fn from(items: &[T]) -> Self {
        items.to_vec().into()
    }
}

impl fmt::Display for Arg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bound = |bound: &Option<i64>| bound.map_or(String::new(), |at| at.to_string());
        match self {
            Self::None => f.write_str("None"),
            Self::Bool(value) => f.write_str(if *value { "True" } else { "False" }),
            Self::Int(value) => write!(f, "{value}"),
            Self::Float(value) => write!(f, "{value:?}"),
            Self::Str(value) => write!(f, "{value:?}"),
            Self::DType(value) => write!(f, "{value}"),
            Self::Tensor(input) => write!(f, "{}{:?}", input.array.dtype(), input.array.shape()),
            Self::List(items) => {
                let items: Vec<_> = items.iter().map(Self::to_string).collect();
                write!(f, "[{}]", items.join(", "))
            }
            Self::Slice { start, stop, step } => {
                write!(f, "{}:{}", bound(start), bound(stop))?;
                match step {
                    1 => Ok(()),
                    _ => write!(f, ":{step}"),
                }
            }
            Self::Ellipsis => f.write_str("..."),
        }
    }
}

/// JSON has no NaN or infinity, so those are stored as strings.
mod exact {
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Stored {
        Number(f64),
        Text(String),
    }

    pub fn serialize<S: Serializer>(value: &f64, to: S) -> Result<S::Ok, S::Error> {
        match value.is_finite() {
            true => to.serialize_f64(*value),
            false => to.collect_str(value),
        }
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<f64, D::Error> {
        match Stored::deserialize(from)? {
            Stored::Number(value) => Ok(value),
            Stored::Text(text) => text.parse().map_err(D::Error::custom),
        }
    }
}
