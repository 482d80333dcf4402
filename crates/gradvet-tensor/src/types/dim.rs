//! The size of a dimension, as an opaque number.

use std::hash::{Hash, Hasher};
use std::panic::Location;
use std::{fmt, ops};

use crate::Result;
use crate::symbolic::{Arithmetic, Reason, Relation, polynomial_of, sizes};

/// A size, or an integer computed from sizes. Under [`trace_symbolic`](crate::trace_symbolic) it is
/// a polynomial in the sizes of the inputs.
///
/// Code that does its arithmetic on `Dim`, and never calls [`concrete`](Self::concrete), is right
/// for every size. Division rounds down. A result that overflows, or a division by zero, stays
/// invalid through further arithmetic and is refused when it is used as a size.
///
/// `==` is [`guard_eq`](Self::guard_eq), except that a decomposition may not branch on it.
#[derive(Clone, Copy, Default, Eq)]
#[repr(transparent)]
pub struct Dim(isize);

/// Valid numbers lie strictly within ± this. What lies above it is the code of a symbolic size.
const LIMIT: isize = isize::MAX / 2;

impl Dim {
    /// 0.
    pub const ZERO: Self = Self(0);
    /// 1.
    pub const ONE: Self = Self(1);
    pub(crate) const INVALID: Self = Self(LIMIT);
    pub(crate) const CODE_BITS: u32 = isize::BITS - 2;

    /// The symbolic size with this code, which must fit in [`CODE_BITS`](Self::CODE_BITS).
    pub(crate) fn from_code(code: usize) -> Self {
        Self(LIMIT + 1 + code as isize)
    }

    pub(crate) fn code(self) -> Option<usize> {
        self.is_symbolic().then(|| (self.0 - LIMIT - 1) as usize)
    }

    /// Whether it depends on the sizes of a trace's inputs.
    #[inline]
    pub fn is_symbolic(self) -> bool {
        self.0 > LIMIT
    }

    /// The value, if it is a valid number.
    #[inline]
    pub(crate) fn valid(self) -> Option<i64> {
        (self.0.abs() < LIMIT).then_some(self.0 as i64)
    }

    #[inline]
    #[track_caller]
    pub(crate) fn combine(self, operation: Arithmetic, other: Self) -> Self {
        match (self.valid(), other.valid()) {
            (Some(a), Some(b)) => operation.on_numbers(a, b).map_or(Self::INVALID, Self::from),
            _ => sizes::combine(self, operation, other),
        }
    }

    /// The size as a number. A symbolic size gives its value in the traced example, and the graph
    /// then refuses every other; inside a decomposition it gives an error.
    #[inline]
    #[track_caller]
    pub fn concrete(self) -> Result<usize> {
        if (0..LIMIT).contains(&self.0) {
            Ok(self.0 as usize)
        } else {
            self.specialised()
        }
    }

    #[cold]
    #[track_caller]
    fn specialised(self) -> Result<usize> {
        crate::error::ensure!(self.is_symbolic(), Shape, "{self} is not a valid size");
        sizes::specialise(self)?.concrete()
    }

    /// Whether the two are certainly equal. Use it to skip work, never to choose a result.
    #[inline]
    pub fn known_eq(self, other: impl Into<Self>) -> bool {
        self.0 == other.into().0
    }

    /// The smaller of the two.
    pub fn min(self, other: impl Into<Self>) -> Self {
        self.extreme(Arithmetic::Min, other.into(), Self(LIMIT))
    }

    /// The larger of the two.
    pub fn max(self, other: impl Into<Self>) -> Self {
        self.extreme(Arithmetic::Max, other.into(), Self(-LIMIT))
    }

    /// A number too large to be valid still bounds a size: `neutral` is the one that never wins.
    #[inline]
    fn extreme(self, operation: Arithmetic, other: Self, neutral: Self) -> Self {
        match (self.known(), other.known()) {
            (Some(a), Some(b)) => operation.on_numbers(a, b).map_or(Self::INVALID, Self::from),
            _ if other.known_eq(neutral) => self,
            _ if self.known_eq(neutral) => other,
            _ => sizes::combine(self, operation, other),
        }
    }

    /// The value, if it is a plain number. It may be negative.
    #[inline]
    pub(crate) fn known(self) -> Option<i64> {
        (!self.is_symbolic()).then_some(self.0 as i64)
    }

    #[inline]
    #[track_caller]
    fn guard(self, relation: Relation, other: Self, on_numbers: bool) -> bool {
        if self.is_symbolic() || other.is_symbolic() {
            return sizes::decide(self, relation, other, Reason::Line(Location::caller()));
        }
        on_numbers
    }

    /// Whether the two are equal, where the caller's result depends on the answer. For symbolic
    /// sizes it is the traced example's answer, and the graph refuses sizes that give the other.
    #[inline]
    #[track_caller]
    pub fn guard_eq(self, other: impl Into<Self>) -> bool {
        let other = other.into();
        self.0 == other.0 || self.guard(Relation::Equal, other, false)
    }

    /// Whether `self <= other`, guarded as in [`guard_eq`](Self::guard_eq).
    #[inline]
    #[track_caller]
    pub fn guard_le(self, other: impl Into<Self>) -> bool {
        let other = other.into();
        self.guard(Relation::AtMost, other, self.0 <= other.0)
    }

    /// Whether `self < other`, guarded as in [`guard_eq`](Self::guard_eq).
    #[inline]
    #[track_caller]
    pub fn guard_lt(self, other: impl Into<Self>) -> bool {
        let other = other.into();
        other.guard(Relation::Greater, self, self.0 < other.0)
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

macro_rules! dim_arithmetic {
    ($($trait:ident $method:ident),*) => {$(
        impl<T: Into<Dim>> ops::$trait<T> for Dim {
            type Output = Self;

            #[inline]
            #[track_caller]
            fn $method(self, other: T) -> Self {
                self.combine(Arithmetic::$trait, other.into())
            }
        }
    )*};
}
dim_arithmetic!(Add add, Sub sub, Mul mul, Div div);

impl<T: Into<Dim>> ops::Rem<T> for Dim {
    type Output = Self;

    #[inline]
    #[track_caller]
    fn rem(self, other: T) -> Self {
        let other = other.into();
        self - self / other * other
    }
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

impl PartialEq for Dim {
    #[inline]
    #[track_caller]
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
            || (self.is_symbolic() || other.is_symbolic()) && sizes::equal(*self, *other)
    }
}

impl PartialEq<usize> for Dim {
    #[inline]
    #[track_caller]
    fn eq(&self, other: &usize) -> bool {
        *self == Self::from(*other)
    }
}

impl Hash for Dim {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

impl fmt::Display for Dim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.valid(), polynomial_of(*self)) {
            (Some(value), _) => value.fmt(f),
            (None, Some(polynomial)) => polynomial.fmt(f),
            (None, None) => f.write_str("<overflow>"),
        }
    }
}

impl fmt::Debug for Dim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
