//! A single number, as an argument of an operator.

use std::fmt;

use num_complex::Complex64;

use crate::{DType, Dim, Element};

/// A number with a category but no precision: beside a tensor, it takes the tensor's.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Scalar {
    /// A truth value.
    Bool(bool),
    /// An integer.
    Int(i64),
    /// A real number.
    Float(f64),
    /// A complex number.
    Complex(Complex64),
    /// An integer computed from sizes.
    Size(Dim),
}

impl Scalar {
    /// The dtype that PyTorch gives this number on its own.
    pub fn default_dtype(self) -> DType {
        match self {
            Self::Bool(_) => DType::Bool,
            Self::Int(_) | Self::Size(_) => DType::I64,
            Self::Float(_) => DType::F32,
            Self::Complex(_) => DType::Complex64,
        }
    }

    /// The value, if it is a real constant.
    pub(crate) fn real(self) -> Option<f64> {
        match self {
            Self::Bool(value) => Some(value.into()),
            Self::Int(value) => Some(value as f64),
            Self::Float(value) => Some(value),
            Self::Complex(_) | Self::Size(_) => None,
        }
    }
}

impl<T: Element> From<T> for Scalar {
    fn from(value: T) -> Self {
        value.to_scalar()
    }
}

impl From<Dim> for Scalar {
    fn from(size: Dim) -> Self {
        size.known().map_or(Self::Size(size), Self::Int)
    }
}

impl From<usize> for Scalar {
    fn from(count: usize) -> Self {
        i64::try_from(count).map_or(Self::Float(count as f64), Self::Int)
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(value) => value.fmt(f),
            Self::Int(value) => value.fmt(f),
            Self::Float(value) => write!(f, "{value:?}"),
            Self::Complex(value) => value.fmt(f),
            Self::Size(value) => value.fmt(f),
        }
    }
}
