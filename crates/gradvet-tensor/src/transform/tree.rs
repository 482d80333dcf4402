//! Structures of tensors, which transforms take apart and put together again.

use super::mismatch;
use crate::error::ensure;
use crate::{ErrorKind, Result, Tensor};

/// A tensor, or tuples, arrays, vectors and options of trees. Implement it for a struct of
/// parameters to pass that to a transform.
pub trait Tree: Sized {
    /// A tree of the same structure with each tensor replaced, visited in a fixed order.
    fn map(&self, replace: &mut dyn FnMut(&Tensor) -> Tensor) -> Self;

    /// The number of tensors in each of the outermost parts.
    fn parts(&self) -> Vec<usize> {
        vec![1; self.to_leaves().len()]
    }

    /// The tensors, in order.
    fn to_leaves(&self) -> Vec<Tensor> {
        let mut leaves = Vec::new();
        self.map(&mut |leaf| {
            leaves.push(leaf.clone());
            leaf.clone()
        });
        leaves
    }

    /// A tree of the same structure that holds `leaves`. If they run out, the rest stay as they are.
    fn with_leaves(&self, leaves: Vec<Tensor>) -> Self {
        let mut leaves = leaves.into_iter();
        self.map(&mut |old| leaves.next().unwrap_or_else(|| old.clone()))
    }
}

/// A [`Tree`] whose tensors can be replaced by trees, as the blocks of a Jacobian need.
pub trait Nest: Tree {
    /// This structure with a `T` in place of each tensor.
    type Of<T: Tree>: Tree;

    /// Puts the next `item()` in place of each tensor.
    fn nest<T: Tree>(&self, item: &mut dyn FnMut() -> T) -> Self::Of<T>;
}

impl Tree for Tensor {
    fn map(&self, replace: &mut dyn FnMut(&Tensor) -> Tensor) -> Self {
        replace(self)
    }
}

impl Nest for Tensor {
    type Of<T: Tree> = T;

    fn nest<T: Tree>(&self, item: &mut dyn FnMut() -> T) -> T {
        item()
    }
}

macro_rules! sequences {
    ($([$($generics:tt)*] $sequence:ty => $nested:ty, |$own:ident, $each:ident| $mapped:expr;)*) => {$(
        impl<A: Tree, $($generics)*> Tree for $sequence {
            fn map(&self, replace: &mut dyn FnMut(&Tensor) -> Tensor) -> Self {
                let ($own, $each) = (self, |part: &A| part.map(replace));
                $mapped
            }

            fn parts(&self) -> Vec<usize> {
                self.iter().map(|part| part.to_leaves().len()).collect()
            }
        }

        impl<A: Nest, $($generics)*> Nest for $sequence {
            type Of<T: Tree> = $nested;

            fn nest<T: Tree>(&self, item: &mut dyn FnMut() -> T) -> Self::Of<T> {
                let ($own, $each) = (self, |part: &A| part.nest(item));
                $mapped
            }
        }
    )*};
}
sequences! {
    [] Vec<A> => Vec<A::Of<T>>, |parts, each| parts.iter().map(each).collect();
    [] Option<A> => Option<A::Of<T>>, |part, each| part.as_ref().map(each);
    [const N: usize] [A; N] => [A::Of<T>; N], |parts, each| parts.each_ref().map(each);
}

macro_rules! tuples {
    ($(($($part:ident $index:tt),+))*) => {$(
        impl<$($part: Tree),+> Tree for ($($part,)+) {
            fn map(&self, replace: &mut dyn FnMut(&Tensor) -> Tensor) -> Self {
                ($(self.$index.map(replace),)+)
            }

            fn parts(&self) -> Vec<usize> {
                vec![$(self.$index.to_leaves().len()),+]
            }
        }

        impl<$($part: Nest),+> Nest for ($($part,)+) {
            type Of<T: Tree> = ($($part::Of<T>,)+);

            fn nest<T: Tree>(&self, item: &mut dyn FnMut() -> T) -> Self::Of<T> {
                ($(self.$index.nest(item),)+)
            }
        }
    )*};
}
tuples! {
    (A 0)
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
    (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5)
}

/// A function between flat lists of tensors.
pub(super) type Flat<'a> = &'a mut dyn FnMut(Vec<Tensor>) -> Result<Vec<Tensor>>;

/// Hands `transform` the leaves of `input`, and `function` on leaves, to call once. Returns its
/// result, and the function's output for the sake of its structure.
pub(super) fn through_leaves<A: Tree, B: Tree, R>(
    function: impl FnOnce(&A) -> Result<B>,
    input: &A,
    transform: impl FnOnce(Vec<Tensor>, Flat<'_>) -> Result<R>,
) -> Result<(R, B)> {
    let misuse = || ErrorKind::Argument("a transform must call its function exactly once".into());
    let (mut function, mut output) = (Some(function), None);
    let result = transform(input.to_leaves(), &mut |leaves| {
        let function = function.take().ok_or_else(misuse)?;
        Ok(output
            .insert(function(&input.with_leaves(leaves))?)
            .to_leaves())
    })?;
    Ok((result, output.ok_or_else(misuse)?))
}

pub(super) fn check_differentiable(transform: &'static str, inputs: &[Tensor]) -> Result<()> {
    let check = |(index, input): (usize, &Tensor)| {
        let dtype = input.dtype();
        ensure!(
            dtype.is_differentiable(),
            DType,
            "input {index} has dtype {dtype}; only floats and complex numbers have derivatives"
        );
        input.check_live()
    };
    inputs
        .iter()
        .enumerate()
        .try_for_each(check)
        .map_err(|error| error.within(transform))
}

/// Fails unless there is one of `given` to match each of `tensors`.
pub(super) fn check_matching(
    transform: &'static str,
    role: &'static str,
    given: &[Tensor],
    tensors: &[Tensor],
) -> Result<()> {
    let check = || {
        ensure!(
            given.len() == tensors.len(),
            Argument,
            "got {} {role}s for {} tensors",
            given.len(),
            tensors.len()
        );
        given.iter().zip(tensors).try_for_each(|(given, tensor)| {
            given.check_live()?;
            mismatch::check(role, given, tensor)
        })
    };
    check().map_err(|error| error.within(transform))
}
