//! `+`, `-`, `*`, `/` and `%`. They cannot return an error, so they panic with its message.

use std::ops;

use crate::{Operand, Result, Tensor};

#[track_caller]
fn or_panic<T>(result: Result<T>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => panic!("{error}"),
    }
}

macro_rules! arithmetic {
    ($($trait:ident $method:ident, $assign_trait:ident $assign:ident: $function:ident $in_place:ident;)*) => {$(
        arithmetic!(@impl $trait $method $function [T: Into<Operand>] Tensor, T);
        arithmetic!(@impl $trait $method $function [T: Into<Operand>] &Tensor, T);
        arithmetic!(@impl $trait $method $function [] f64, Tensor);
        arithmetic!(@impl $trait $method $function [] f64, &Tensor);
        arithmetic!(@impl $trait $method $function [] i64, Tensor);
        arithmetic!(@impl $trait $method $function [] i64, &Tensor);

        impl<T: Into<Operand>> ops::$assign_trait<T> for Tensor {
            #[track_caller]
            fn $assign(&mut self, other: T) {
                or_panic(self.$in_place(other));
            }
        }
    )*};
    (@impl $trait:ident $method:ident $function:ident [$($generics:tt)*] $left:ty, $right:ty) => {
        impl<$($generics)*> ops::$trait<$right> for $left {
            type Output = Tensor;

            #[inline]
            #[track_caller]
            fn $method(self, other: $right) -> Tensor {
                or_panic(crate::$function(self, other))
            }
        }
    };
}
arithmetic! {
    Add add, AddAssign add_assign: add add_;
    Sub sub, SubAssign sub_assign: sub sub_;
    Mul mul, MulAssign mul_assign: mul mul_;
    Div div, DivAssign div_assign: div div_;
    Rem rem, RemAssign rem_assign: remainder remainder_;
}

impl ops::Neg for &Tensor {
    type Output = Tensor;

    #[track_caller]
    fn neg(self) -> Tensor {
        or_panic(crate::neg(self))
    }
}

impl ops::Neg for Tensor {
    type Output = Tensor;

    #[track_caller]
    fn neg(self) -> Tensor {
        -&self
    }
}
