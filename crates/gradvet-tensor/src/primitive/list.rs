//! The short lists that rules return.

use std::ops::{Deref, DerefMut};

use smallvec::SmallVec;

use crate::{Result, Tensor};

/// A list that allocates nothing while it is short. Make one with `into` from an item, an array or
/// a vector, or with `collect`.
#[derive(Clone, Debug)]
pub struct List<T>(SmallVec<[T; 2]>);

impl<T> List<T> {
    /// Appends an item.
    #[inline]
    pub fn push(&mut self, item: T) {
        self.0.push(item);
    }

    /// The list of `item(0)` to `item(length - 1)`.
    #[inline]
    pub(crate) fn try_from_fn(
        length: usize,
        mut item: impl FnMut(usize) -> Result<T>,
    ) -> Result<Self> {
        let mut list = Self::default();
        for index in 0..length {
            list.push(item(index)?);
        }
        Ok(list)
    }
}

impl List<Tensor> {
    /// The only tensor.
    #[inline]
    pub(crate) fn single(mut self) -> Result<Tensor> {
        match (self.0.pop(), self.len()) {
            (Some(tensor), 0) => Ok(tensor),
            _ => crate::error::bail!(Argument, "expected exactly one output"),
        }
    }
}

impl<T> Default for List<T> {
    #[inline]
    fn default() -> Self {
        Self(SmallVec::new())
    }
}

impl<T> Deref for List<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T> DerefMut for List<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.0
    }
}

impl<T> From<T> for List<T> {
    #[inline]
    fn from(item: T) -> Self {
        let mut list = Self::default();
        list.push(item);
        list
    }
}

impl From<Tensor> for List<Option<Tensor>> {
    #[inline]
    fn from(tensor: Tensor) -> Self {
        Some(tensor).into()
    }
}

impl<const N: usize> From<[Tensor; N]> for List<Option<Tensor>> {
    fn from(tensors: [Tensor; N]) -> Self {
        tensors.into_iter().map(Some).collect()
    }
}

impl From<Vec<Tensor>> for List<Option<Tensor>> {
    fn from(tensors: Vec<Tensor>) -> Self {
        tensors.into_iter().map(Some).collect()
    }
}

macro_rules! from_tuples {
    ($(($($part:ident $at:tt),+))+) => {$(
        /// Each part is a `Tensor` or an `Option<Tensor>`.
        impl<$($part: Into<Option<Tensor>>),+> From<($($part,)+)> for List<Option<Tensor>> {
            fn from(parts: ($($part,)+)) -> Self {
                [$(parts.$at.into()),+].into_iter().collect()
            }
        }
    )+};
}

from_tuples! {
    (A 0)
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
    (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5)
}

impl<T, const N: usize> From<[T; N]> for List<T> {
    fn from(items: [T; N]) -> Self {
        items.into_iter().collect()
    }
}

impl<T> From<Vec<T>> for List<T> {
    fn from(items: Vec<T>) -> Self {
        Self(items.into())
    }
}

impl<T> From<List<T>> for Vec<T> {
    fn from(list: List<T>) -> Self {
        list.0.into_vec()
    }
}

impl<T> FromIterator<T> for List<T> {
    #[inline]
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let mut list = Self::default();
        items.into_iter().for_each(|item| list.push(item));
        list
    }
}

impl<T> IntoIterator for List<T> {
    type Item = T;
    type IntoIter = smallvec::IntoIter<[T; 2]>;

    #[inline]
    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}
