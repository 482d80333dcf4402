//! Unary and binary primitives as table entries: a name, kernels and a derivative.

use std::fmt;

use num_complex::Complex64;

use crate::kernel::{self, map, map2};
use crate::ops::prelude::*;
use crate::primitive::pointwise::Pointwise;

type Slices<T> = fn(&[T], &mut [T]);
type Slices2<T> = fn(&[T], &[T], &mut [T]);
/// `t · f′(x)` from `(t, x, y)`, where `y = f(x)`.
type Derivative = fn(&Tensor, &Tensor, &Tensor) -> Result<Tensor>;
/// `t` times a partial derivative, from `(t, a, b, y)`, where `y = f(a, b)`.
type Partial = fn(&Tensor, &Tensor, &Tensor, &Tensor) -> Result<Tensor>;

/// Turns a function of one or two numbers into a kernel on slices.
macro_rules! each {
    (|$x:ident| $value:expr) => {
        |input, out| {
            out.iter_mut()
                .zip(input)
                .for_each(|(out, &$x)| *out = $value)
        }
    };
    (|$a:ident, $b:ident| $value:expr) => {
        |left, right, out| {
            out.iter_mut()
                .zip(left)
                .zip(right)
                .for_each(|((out, &$a), &$b)| *out = $value)
        }
    };
}
pub(crate) use each;

/// Defines an entry type, with a builder method for each optional kernel.
macro_rules! entry {
    ($(#[$doc:meta])* $entry:ident, $kernel:ident, $rule:ty, $constant:expr) => {
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub(crate) struct $entry {
            name: &'static str,
            double: $kernel<f64>,
            single: Option<$kernel<f32>>,
            complex: Option<$kernel<Complex64>>,
            integer: Option<$kernel<i64>>,
            takes_bool: bool,
            rule: $rule,
            saves: Saves,
        }

        impl $entry {
            /// A function of real numbers with a zero derivative. Integers are promoted to `f32`,
            /// and `f32` is computed in `f64`.
            pub(crate) const fn new(name: &'static str, double: $kernel<f64>) -> Self {
                Self { name, double, single: None, complex: None, integer: None, takes_bool: false, rule: $constant, saves: Saves::All }
            }

            pub(crate) const fn single(self, kernel: $kernel<f32>) -> Self {
                Self { single: Some(kernel), ..self }
            }

            pub(crate) const fn complex(self, kernel: $kernel<Complex64>) -> Self {
                Self { complex: Some(kernel), ..self }
            }

            /// Keeps integers as integers, and refuses `bool`.
            pub(crate) const fn integer(self, kernel: $kernel<i64>) -> Self {
                Self { integer: Some(kernel), ..self }
            }

            /// Lets the integer kernel take `bool` too.
            pub(crate) const fn boolean(self) -> Self {
                Self { takes_bool: true, ..self }
            }

            /// Says which values the derivative reads.
            pub(crate) const fn saving(self, saves: Saves) -> Self {
                Self { saves, ..self }
            }

            /// The dtype of the result, for operands that promote to `dtype`.
            #[inline]
            fn result_type(&self, dtype: DType) -> Result<DType> {
                let accepted = match dtype {
                    DType::Bool => self.takes_bool || self.integer.is_none(),
                    other => !other.is_complex() || self.complex.is_some(),
                };
                ensure!(accepted, DType, "not defined for dtype {dtype}");
                Ok(if self.integer.is_some() { dtype } else { dtype.or_float() })
            }

            /// The dtype of the kernel to run.
            #[inline]
            fn working_dtype(&self, dtype: DType) -> DType {
                match kernel::arithmetic_dtype(dtype) {
                    DType::F32 if self.single.is_none() => DType::F64,
                    other => other,
                }
            }
        }

        impl fmt::Debug for $entry {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(self.name)
            }
        }
    };
}
entry!(
    /// An elementwise function of one tensor.
    Unary, Slices, Option<Derivative>, None
);
entry!(
    /// An elementwise function of two tensors that broadcast.
    Binary, Slices2, [Option<Partial>; 2], [None; 2]
);

impl Unary {
    pub(crate) const fn derivative(self, rule: Derivative) -> Self {
        Self {
            rule: Some(rule),
            ..self
        }
    }

    /// Promotes `input` and applies the function. Halves go through `f32`, as do their derivatives.
    pub(crate) fn apply(&'static self, input: &Tensor) -> Result<Tensor> {
        let (op, dtype) = (Op::of_static(self), self.result_type(input.dtype())?);
        if input.dtype() == dtype.widened() {
            return op.bind(&[input]);
        }
        op.bind(&[&input.to(dtype.widened())?])?.cast(dtype)
    }
}

impl Pointwise for Unary {
    fn name(&self) -> &str {
        self.name
    }

    fn eval(&self, inputs: &[&Tensor]) -> Result<Tensor> {
        let dtype = self.working_dtype(inputs[0].dtype());
        kernel::computed_in(dtype, inputs, &|inputs| match (
            dtype,
            self.single,
            self.complex,
            self.integer,
        ) {
            (DType::F64, ..) => map(inputs[0], dtype, &self.double),
            (DType::F32, Some(kernel), ..) => map(inputs[0], dtype, &kernel),
            (DType::Complex128, _, Some(kernel), _) => map(inputs[0], dtype, &kernel),
            (DType::I64, .., Some(kernel)) => map(inputs[0], dtype, &kernel),
            _ => bail!(DType, "not defined for dtype {dtype}"),
        })
    }

    fn varies_with(&self, _: usize) -> bool {
        self.rule.is_some()
    }

    fn partial(&self, _: usize, t: &Tensor, inputs: &[&Tensor], output: &Tensor) -> Result<Tensor> {
        self.rule
            .map_or_else(|| t.zeros_like(), |rule| rule(t, inputs[0], output))
    }

    fn saves(&self) -> Saves {
        self.saves
    }
}

impl Binary {
    /// Sets the derivative in the first operand.
    pub(crate) const fn left(self, rule: Partial) -> Self {
        Self {
            rule: [Some(rule), self.rule[1]],
            ..self
        }
    }

    /// Sets the derivative in the second operand.
    pub(crate) const fn right(self, rule: Partial) -> Self {
        Self {
            rule: [self.rule[0], Some(rule)],
            ..self
        }
    }

    /// Promotes the operands and applies the function. Halves go through `f32`, as do their derivatives.
    #[inline]
    pub(crate) fn apply(
        &'static self,
        a: impl Into<Operand>,
        b: impl Into<Operand>,
    ) -> Result<Tensor> {
        self.promoted(a.into(), b.into())
    }

    fn promoted(&'static self, a: Operand, b: Operand) -> Result<Tensor> {
        let dtype = match (&a, &b) {
            (Operand::Tensor(a), Operand::Tensor(b)) if a.dtype() == b.dtype() => a.dtype(),
            _ => Operand::result_type(&[&a, &b]),
        };
        let dtype = self.result_type(dtype)?;
        let working = dtype.widened();
        let result =
            Op::of_static(self).bind(&[&a.into_tensor(working)?, &b.into_tensor(working)?])?;
        if working == dtype {
            Ok(result)
        } else {
            result.to(dtype)
        }
    }
}

impl Pointwise for Binary {
    fn name(&self) -> &str {
        self.name
    }

    fn eval(&self, inputs: &[&Tensor]) -> Result<Tensor> {
        let dtype = self.working_dtype(inputs[0].dtype());
        kernel::computed_in(dtype, inputs, &|inputs| match (
            dtype,
            self.single,
            self.complex,
            self.integer,
        ) {
            (DType::F64, ..) => map2(inputs[0], inputs[1], dtype, &self.double),
            (DType::F32, Some(kernel), ..) => map2(inputs[0], inputs[1], dtype, &kernel),
            (DType::Complex128, _, Some(kernel), _) => map2(inputs[0], inputs[1], dtype, &kernel),
            (DType::I64, .., Some(kernel)) => map2(inputs[0], inputs[1], dtype, &kernel),
            _ => bail!(DType, "not defined for dtype {dtype}"),
        })
    }

    fn varies_with(&self, input: usize) -> bool {
        self.rule[input].is_some()
    }

    fn partial(
        &self,
        input: usize,
        t: &Tensor,
        inputs: &[&Tensor],
        output: &Tensor,
    ) -> Result<Tensor> {
        self.rule[input].map_or_else(
            || t.zeros_like(),
            |rule| rule(t, inputs[0], inputs[1], output),
        )
    }

    fn saves(&self) -> Saves {
        self.saves
    }
}
