//! Sets of dtypes, for entries to say where an operator is defined.

use gradvet_check::DType;
use std::ops::BitOr;

/// A set of dtypes. Join sets with `|`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DTypes(u8);

impl DTypes {
    /// `f64`, `f32`, `f16` and `bf16`.
    pub const FLOAT: Self = Self(1);
    /// `complex128` and `complex64`.
    pub const COMPLEX: Self = Self(2);
    /// The signed and unsigned integers.
    pub const INTEGER: Self = Self(4);
    /// `bool`.
    pub const BOOL: Self = Self(8);
    /// Floats and complex numbers.
    pub const INEXACT: Self = Self(Self::FLOAT.0 | Self::COMPLEX.0);
    /// Floats and integers.
    pub const REAL: Self = Self(Self::FLOAT.0 | Self::INTEGER.0);
    /// All but `bool`.
    pub const NUMBER: Self = Self(Self::REAL.0 | Self::COMPLEX.0);
    /// All but complex numbers.
    pub const ORDERED: Self = Self(Self::REAL.0 | Self::BOOL.0);
    /// Every dtype.
    pub const ALL: Self = Self(Self::NUMBER.0 | Self::BOOL.0);

    /// Whether `dtype` is in the set.
    pub fn contains(self, dtype: DType) -> bool {
        let kind = match dtype {
            DType::Bool => Self::BOOL,
            _ if dtype.is_float() => Self::FLOAT,
            _ if dtype.is_complex() => Self::COMPLEX,
            _ => Self::INTEGER,
        };
        self.0 & kind.0 != 0
    }

    /// The dtypes in the set, the floating ones first.
    pub fn iter(self) -> impl Iterator<Item = DType> {
        DType::all().filter(move |&dtype| self.contains(dtype))
    }
}

impl BitOr for DTypes {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}
