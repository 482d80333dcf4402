//! Comparisons, logic, and choosing between operands.

use crate::kernel::{self, Number, map2, with_number};
use crate::ops::prelude::*;
use crate::primitive::pointwise::{Pointwise, broadcast_shape};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Compare {
    Equal,
    Unequal,
    Less,
    LessOrEqual,
}

impl Compare {
    fn apply(self, a: Operand, b: Operand) -> Result<Tensor> {
        let dtype = Operand::result_type(&[&a, &b]);
        let ordered = matches!(self, Self::Less | Self::LessOrEqual);
        ensure!(
            !(ordered && dtype.is_complex()),
            DType,
            "numbers of dtype {dtype} have no order"
        );
        // Narrow integers are widened, so that a number outside their range does not wrap.
        let dtype = dtype.or_i64();
        bind(self, &[&a.into_tensor(dtype)?, &b.into_tensor(dtype)?])
    }
}

impl Pointwise for Compare {
    fn name(&self) -> &str {
        match self {
            Self::Equal => "eq",
            Self::Unequal => "ne",
            Self::Less => "lt",
            Self::LessOrEqual => "le",
        }
    }

    fn eval(&self, inputs: &[&Tensor]) -> Result<Tensor> {
        fn compare<T: Number>(kind: Compare, inputs: &[&Tensor]) -> Result<Tensor> {
            fn fill<T: Copy>(a: &[T], b: &[T], out: &mut [u8], holds: impl Fn(T, T) -> bool) {
                out.iter_mut()
                    .zip(a)
                    .zip(b)
                    .for_each(|((out, &a), &b)| *out = holds(a, b).into());
            }
            map2::<T, u8>(inputs[0], inputs[1], DType::Bool, &|a, b, out| match kind {
                Compare::Equal => fill(a, b, out, |a, b| a == b),
                Compare::Unequal => fill(a, b, out, |a, b| a != b),
                Compare::Less => fill(a, b, out, |a, b| a.key() < b.key()),
                Compare::LessOrEqual => fill(a, b, out, |a, b| a.key() <= b.key()),
            })
        }
        kernel::arithmetic(inputs, &|inputs| {
            with_number!(inputs[0].dtype(), compare(*self, inputs))
        })
    }

    fn dtype(&self, _: &[&Tensor]) -> Result<DType> {
        Ok(DType::Bool)
    }

    fn partial(&self, _: usize, t: &Tensor, _: &[&Tensor], _: &Tensor) -> Result<Tensor> {
        t.zeros_like()
    }
}

/// `where(condition, a, b)` on operands of one dtype.
#[derive(Debug)]
struct Where;

impl Pointwise for Where {
    fn name(&self) -> &str {
        "where"
    }

    fn eval(&self, inputs: &[&Tensor]) -> Result<Tensor> {
        kernel::select(&broadcast_shape(inputs)?, inputs[0], inputs[1], inputs[2])
    }

    fn dtype(&self, inputs: &[&Tensor]) -> Result<DType> {
        Ok(inputs[1].dtype())
    }

    fn partial(&self, input: usize, t: &Tensor, inputs: &[&Tensor], _: &Tensor) -> Result<Tensor> {
        if input == 1 {
            r#where(inputs[0], t, 0)
        } else {
            r#where(inputs[0], 0, t)
        }
    }

    fn saves(&self) -> Saves {
        Saves::Inputs
    }
}

fn truth(operand: Operand) -> Result<Tensor> {
    operand.into_tensor(DType::Bool)
}

operators! {
    /// `input == other`.
    fn eq(input as Operand, other as Operand) -> Tensor [method, in_place, out] {
        Compare::Equal.apply(input, other)
    }

    /// `input != other`.
    fn ne(input as Operand, other as Operand) -> Tensor [method, in_place, out] aliases [not_equal] {
        Compare::Unequal.apply(input, other)
    }

    /// `input < other`.
    fn lt(input as Operand, other as Operand) -> Tensor [method, in_place, out] aliases [less] {
        Compare::Less.apply(input, other)
    }

    /// `input <= other`.
    fn le(input as Operand, other as Operand) -> Tensor [method, in_place, out] aliases [less_equal] {
        Compare::LessOrEqual.apply(input, other)
    }

    /// `input > other`.
    fn gt(input as Operand, other as Operand) -> Tensor [method, in_place, out] aliases [greater] {
        Compare::Less.apply(other, input)
    }

    /// `input >= other`.
    fn ge(input as Operand, other as Operand) -> Tensor [method, in_place, out] aliases [greater_equal] {
        Compare::LessOrEqual.apply(other, input)
    }

    /// Whether each element, or a part of it, is NaN.
    fn isnan(input: &Tensor) -> Tensor [method] {
        input.ne(input)
    }

    /// Whether each element, or a part of it, is infinite.
    fn isinf(input: &Tensor) -> Tensor [method] {
        if input.dtype().is_complex() {
            return input.real()?.isinf()?.logical_or(input.imag()?.isinf()?);
        }
        input.cast(input.dtype().or_float())?.abs()?.eq(f64::INFINITY)
    }

    /// Whether each element is neither infinite nor NaN.
    fn isfinite(input: &Tensor) -> Tensor [method] {
        input.isinf()?.logical_or(input.isnan()?)?.logical_not()
    }

    /// Whether both are other than zero.
    fn logical_and(input as Operand, other as Operand) -> Tensor [method, in_place, out] {
        truth(input)?.mul(truth(other)?)
    }

    /// Whether either is other than zero.
    fn logical_or(input as Operand, other as Operand) -> Tensor [method, in_place, out] {
        truth(input)?.add(truth(other)?)
    }

    /// Whether each element is zero.
    fn logical_not(input: &Tensor) -> Tensor [method, in_place, out] {
        input.eq(false)
    }

    /// `input` where `condition` holds, and `other` elsewhere.
    fn r#where(condition: &Tensor, input as Operand, other as Operand) -> Tensor [method, out] {
        ensure!(condition.dtype() == DType::Bool, DType, "the condition must have dtype bool, got {}", condition.dtype());
        let dtype = Operand::result_type(&[&input, &other]);
        Op::of_static(&Where).bind(&[condition, &input.into_tensor(dtype)?, &other.into_tensor(dtype)?])
    }
}
