//! The size of a dimension, as an opaque number.

use std::{fmt, ops};

use crate::Result;

/// A size, or an integer computed from sizes.
///
/// Code that does its arithmetic on `Dim`, and never calls [`concrete`](Self::concrete), is right
/// for every size. Division rounds down. A result that overflows, or a division by zero, stays
/// invalid through further arithmetic and is refused when it is used as a size.
///
/// `==` is [`known_eq`](Self::known_eq).
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Dim(isize);

/// Valid values lie strictly within ± this.
const LIMIT: isize = isize::MAX / 2;

impl Dim {
    /// 0.
    pub const ZERO: Self = Self(0);
    /// 1.
    pub const ONE: Self = Self(1);

    #[inline]
    fn new(value: Option<isize>) -> Self {
        Self(value.map_or(LIMIT, |value| value.clamp(-LIMIT, LIMIT)))
    }

    #[inline]
    fn combine(self, other: Self, operation: fn(isize, isize) -> Option<isize>) -> Self {
        let valid = self.0.abs() < LIMIT && other.0.abs() < LIMIT;
        Self::new(if valid {
            operation(self.0, other.0)
        } else {
            None
        })
    }

    /// The size as a number.
    #[track_caller]
    pub fn concrete(self) -> Result<usize> {
        crate::error::ensure!(
            (0..LIMIT).contains(&self.0),
            Shape,
            "{self} is not a valid size"
        );
        Ok(self.0 as usize)
    }

    /// Whether the two are certainly equal. Use it to skip work, never to choose a result.
    #[inline]
    pub fn known_eq(self, other: impl Into<Self>) -> bool {
        self == other.into()
    }

    /// The smaller of the two.
    pub fn min(self, other: impl Into<Self>) -> Self {
        Self(self.0.min(other.into().0))
    }

    /// The larger of the two.
    pub fn max(self, other: impl Into<Self>) -> Self {
        Self(self.0.max(other.into().0))
    }

    /// The value, if it is a plain number. It may be negative.
    #[inline]
    pub(crate) fn known(self) -> Option<i64> {
        Some(self.0 as i64)
    }

    /// Whether the two are equal. The caller's result depends on the answer, as when it validates
    /// an argument.
    #[inline]
    pub(crate) fn guard_eq(self, other: impl Into<Self>) -> bool {
        self == other.into()
    }

    /// Whether `self <= other`. The caller's result depends on the answer.
    #[inline]
    pub(crate) fn guard_le(self, other: impl Into<Self>) -> bool {
        self.0 <= other.into().0
    }

    /// Whether `self < other`. The caller's result depends on the answer.
    #[inline]
    pub(crate) fn guard_lt(self, other: impl Into<Self>) -> bool {
        !other.into().guard_le(self)
    }

    /// The sizes of a tensor that holds data, which are always valid numbers.
    #[inline]
    pub(crate) fn as_sizes(shape: &[Self]) -> &[usize] {
        // SAFETY: `Dim` is a transparent `isize`, which has the layout of `usize`.
        unsafe { std::slice::from_raw_parts(shape.as_ptr().cast(), shape.len()) }
    }
}

macro_rules! dim_from {
    ($($integer:ty),*) => {$(
        impl From<$integer> for Dim {
            #[inline]
            fn from(value: $integer) -> Self {
                Self((value as i128).clamp(-LIMIT as i128, LIMIT as i128) as isize)
            }
        }
    )*};
}
dim_from!(i32, i64, isize, usize);

fn floor_div(a: isize, b: isize) -> Option<isize> {
    let quotient = a.checked_div(b)?;
    Some(quotient - isize::from(a % b != 0 && (a < 0) != (b < 0)))
}

macro_rules! dim_arithmetic {
    ($($trait:ident $method:ident $operation:expr;)*) => {$(
        impl<T: Into<Dim>> ops::$trait<T> for Dim {
            type Output = Self;

            #[inline]
            fn $method(self, other: T) -> Self {
                self.combine(other.into(), $operation)
            }
        }
    )*};
}
dim_arithmetic! {
    Add add isize::checked_add;
    Sub sub isize::checked_sub;
    Mul mul isize::checked_mul;
    Div div floor_div;
    Rem rem |a, b| Some(a - floor_div(a, b)? * b);
}

impl ops::Neg for Dim {
    type Output = Self;

    fn neg(self) -> Self {
        Self::ZERO - self
    }
}

impl std::iter::Sum for Dim {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.fold(Self::ZERO, |total, term| total + term)
    }
}

impl std::iter::Product for Dim {
    fn product<I: Iterator<Item = Self>>(factors: I) -> Self {
        factors.fold(Self::ONE, |total, factor| total * factor)
    }
}

impl PartialEq<usize> for Dim {
    fn eq(&self, other: &usize) -> bool {
        self.known_eq(*other)
    }
}

impl fmt::Display for Dim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.abs() < LIMIT {
            self.0.fmt(f)
        } else {
            f.write_str("<overflow>")
        }
    }
}

impl fmt::Debug for Dim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
