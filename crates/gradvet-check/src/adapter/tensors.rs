//! A closure's argument or result, seen as a list of tensors.

use super::adapted::Adapter;
use crate::model::CallError;

/// A tensor of the library `A`, or a reference, tuple, array, `Vec` or `Option` of such.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a tensor of this library, or a tuple, array or Vec of its tensors"
)]
pub trait Tensors<A: Adapter> {
    /// The same structure without references: what the closure under check is given.
    type Owned;

    /// Appends the tensors to `list`, in order.
    fn flatten(&self, list: &mut Vec<A::Tensor>);

    /// This structure, filled with the next tensors of `list`.
    fn refill(&self, list: &mut dyn Iterator<Item = A::Tensor>) -> Result<Self::Owned, CallError>;
}

/// The next tensor of `list`, for a library's own [`Tensors::refill`].
#[doc(hidden)]
pub fn next_tensor<T>(list: &mut dyn Iterator<Item = T>) -> Result<T, CallError> {
    let message = "the function takes more tensors than it was given";
    list.next().ok_or_else(|| CallError::Raised(message.into()))
}

impl<A: Adapter, T: Tensors<A> + ?Sized> Tensors<A> for &T {
    type Owned = T::Owned;

    fn flatten(&self, list: &mut Vec<A::Tensor>) {
        T::flatten(self, list);
    }

    fn refill(&self, list: &mut dyn Iterator<Item = A::Tensor>) -> Result<T::Owned, CallError> {
        T::refill(self, list)
    }
}

/// Implements [`Tensors`] for a container whose items are refilled one by one and then `gathered`.
macro_rules! container {
    ($(const $size:ident,)? $type:ty => $owned:ty, $gathered:expr) => {
        impl<A: Adapter, T: Tensors<A> $(, const $size: usize)?> Tensors<A> for $type {
            type Owned = $owned;

            fn flatten(&self, list: &mut Vec<A::Tensor>) {
                self.iter().for_each(|item| item.flatten(list));
            }

            fn refill(
                &self,
                list: &mut dyn Iterator<Item = A::Tensor>,
            ) -> Result<$owned, CallError> {
                let items = self.iter().map(|item| item.refill(list));
                items.collect::<Result<Vec<_>, _>>().map($gathered)
            }
        }
    };
}

container!(const N, [T; N] => [T::Owned; N], |items| {
    items.try_into().unwrap_or_else(|_| unreachable!("an array of N gives N items"))
});
container!([T] => Vec<T::Owned>, std::convert::identity);
container!(Vec<T> => Vec<T::Owned>, std::convert::identity);
container!(Option<T> => Option<T::Owned>, |mut items| items.pop());

macro_rules! tuples {
    ($(($($item:ident $index:tt),+))*) => {$(
        impl<A: Adapter, $($item: Tensors<A>),+> Tensors<A> for ($($item,)+) {
            type Owned = ($($item::Owned,)+);

            fn flatten(&self, list: &mut Vec<A::Tensor>) {
                $(self.$index.flatten(list);)+
            }

            fn refill(
                &self,
                list: &mut dyn Iterator<Item = A::Tensor>,
            ) -> Result<Self::Owned, CallError> {
                Ok(($(self.$index.refill(list)?,)+))
            }
        }
    )*};
}

tuples! {
    (T 0)
    (T 0, U 1)
    (T 0, U 1, V 2)
    (T 0, U 1, V 2, W 3)
    (T 0, U 1, V 2, W 3, X 4)
    (T 0, U 1, V 2, W 3, X 4, Y 5)
    (T 0, U 1, V 2, W 3, X 4, Y 5, Z 6)
    (T 0, U 1, V 2, W 3, X 4, Y 5, Z 6, S 7)
}
