//! Primitives that carry the order of a derivative, so that differentiating one adds 1 to it.

use std::fmt;

use gradvet_special::{self as special, slice};

use super::complex_sinc;
use crate::kernel::{computed_in, map, map2};
use crate::ops::elementwise::table::each;
use crate::ops::prelude::*;
use crate::primitive::pointwise::Pointwise;

/// Runs a slice function that works in place, on pieces that stay in the first-level cache.
pub(super) fn through<T: Copy>(input: &[T], out: &mut [T], update: &dyn Fn(&mut [T])) {
    const PIECE: usize = 1024;
    for (input, out) in input.chunks(PIECE).zip(out.chunks_mut(PIECE)) {
        out.copy_from_slice(input);
        update(out);
    }
}

/// Applies `update` to the elements of a real tensor, in `f64`.
fn updated(inputs: &[&Tensor], update: &(dyn Fn(&mut [f64]) + Sync)) -> Result<Tensor> {
    computed_in(DType::F64, inputs, &|inputs| {
        map(inputs[0], DType::F64, &|input, out| {
            through(input, out, update)
        })
    })
}

/// Binds `primitive` with integers promoted. Halves go through `f32`, as do their derivatives.
pub(super) fn bind_real(primitive: impl Pointwise, input: &Tensor) -> Result<Tensor> {
    let dtype = input.dtype();
    ensure!(!dtype.is_complex(), DType, "not defined for dtype {dtype}");
    input
        .cast(dtype.or_float())?
        .widened(|x| bind(primitive, &[x]))
}

/// ψₙ, for n ≥ 0.
#[derive(Debug)]
pub(super) struct Polygamma {
    pub(super) n: i64,
}

impl Pointwise for Polygamma {
    fn name(&self) -> &str {
        "polygamma"
    }

    fn eval(&self, inputs: &[&Tensor]) -> Result<Tensor> {
        updated(inputs, &|values| {
            slice::polygamma(self.n, values).expect("the operator checks n")
        })
    }

    fn partial(&self, _: usize, t: &Tensor, inputs: &[&Tensor], _: &Tensor) -> Result<Tensor> {
        let Some(next) = self.n.checked_add(1) else {
            bail!(
                Argument,
                "the derivative of order {} would have an order beyond i64",
                self.n
            );
        };
        t.mul(inputs[0].polygamma(next)?)
    }

    fn saves(&self) -> Saves {
        Saves::Inputs
    }
}

/// The multivariate ln Γ, for p ≥ 1.
#[derive(Debug)]
pub(super) struct Mvlgamma {
    pub(super) p: i64,
}

impl Pointwise for Mvlgamma {
    fn name(&self) -> &str {
        "mvlgamma"
    }

    fn as_operator(&self, inputs: &[Tensor]) -> Option<(&'static str, Vec<Arg>)> {
        Some(("mvlgamma", vec![inputs[0].clone().into(), self.p.into()]))
    }

    fn eval(&self, inputs: &[&Tensor]) -> Result<Tensor> {
        updated(inputs, &|values| {
            slice::mvlgamma(values, self.p).expect("the operator checks p")
        })
    }

    fn partial(&self, _: usize, t: &Tensor, inputs: &[&Tensor], _: &Tensor) -> Result<Tensor> {
        let x = inputs[0];
        let add_term = |sum: Tensor, j| sum.add(x.sub(0.5 * j as f64)?.digamma()?);
        t.mul((1..self.p).try_fold(x.digamma()?, add_term)?)
    }

    fn saves(&self) -> Saves {
        Saves::Inputs
    }
}

/// A derivative of a function of one argument, from a kernel that gives every order.
#[derive(Clone, Copy)]
pub(super) struct Derivative {
    name: &'static str,
    kernel: fn(usize, f64) -> f64,
    order: usize,
}

impl Derivative {
    /// `t` times the first derivative at `x`.
    pub(super) fn first(
        name: &'static str,
        kernel: fn(usize, f64) -> f64,
        t: &Tensor,
        x: &Tensor,
    ) -> Result<Tensor> {
        t.mul(bind(
            Self {
                name,
                kernel,
                order: 1,
            },
            &[x],
        )?)
    }
}

impl fmt::Debug for Derivative {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct(self.name)
            .field("order", &self.order)
            .finish()
    }
}

impl Pointwise for Derivative {
    fn name(&self) -> &str {
        self.name
    }

    fn eval(&self, inputs: &[&Tensor]) -> Result<Tensor> {
        updated(inputs, &|values| {
            values
                .iter_mut()
                .for_each(|x| *x = (self.kernel)(self.order, *x));
        })
    }

    fn partial(&self, _: usize, t: &Tensor, inputs: &[&Tensor], _: &Tensor) -> Result<Tensor> {
        t.mul(bind(
            Self {
                order: self.order + 1,
                ..*self
            },
            inputs,
        )?)
    }

    fn saves(&self) -> Saves {
        Saves::Inputs
    }
}

/// A derivative of sinc on complex numbers. Order 0 is the function.
#[derive(Debug)]
pub(super) struct ComplexSinc {
    pub(super) order: usize,
}

impl Pointwise for ComplexSinc {
    fn name(&self) -> &str {
        "complex_sinc"
    }

    fn eval(&self, inputs: &[&Tensor]) -> Result<Tensor> {
        computed_in(DType::Complex128, inputs, &|inputs| {
            map(
                inputs[0],
                DType::Complex128,
                &each!(|z| complex_sinc::derivative(self.order, z)),
            )
        })
    }

    fn partial(&self, _: usize, t: &Tensor, inputs: &[&Tensor], _: &Tensor) -> Result<Tensor> {
        t.mul(bind(
            Self {
                order: self.order + 1,
            },
            inputs,
        )?)
    }

    fn saves(&self) -> Saves {
        Saves::Inputs
    }
}

/// A partial derivative of a function of two arguments, with its order in each.
#[derive(Clone, Copy, Debug)]
pub(super) enum Partial {
    Igamma([usize; 2]),
    Zeta([usize; 2]),
}

impl Partial {
    /// `t` times this derivative at `(a, b)`.
    pub(super) fn times(self, t: &Tensor, a: &Tensor, b: &Tensor) -> Result<Tensor> {
        t.mul(bind(self, &[a, b])?)
    }

    fn at(self, a: f64, b: f64) -> f64 {
        match self {
            Self::Igamma(orders) => special::derivative::igamma(orders, a, b),
            Self::Zeta(orders) => special::derivative::zeta(orders, a, b),
        }
    }
}

impl Pointwise for Partial {
    fn name(&self) -> &str {
        match self {
            Self::Igamma(_) => "igamma_derivative",
            Self::Zeta(_) => "zeta_derivative",
        }
    }

    fn eval(&self, inputs: &[&Tensor]) -> Result<Tensor> {
        computed_in(DType::F64, inputs, &|inputs| {
            map2(
                inputs[0],
                inputs[1],
                DType::F64,
                &each!(|a, b| self.at(a, b)),
            )
        })
    }

    fn partial(&self, input: usize, t: &Tensor, inputs: &[&Tensor], _: &Tensor) -> Result<Tensor> {
        let mut next = *self;
        let (Self::Igamma(orders) | Self::Zeta(orders)) = &mut next;
        orders[input] += 1;
        next.times(t, inputs[0], inputs[1])
    }

    fn saves(&self) -> Saves {
        Saves::Inputs
    }
}

/// The entry of a function of one argument, with the kernels of that name in both precisions.
macro_rules! kernels {
    ($name:ident) => {
        Unary::new(stringify!($name), kernels!(@through $name)).single(kernels!(@through $name))
    };
    // With the derivatives of that name too.
    ($name:ident with derivatives) => {
        kernels!($name)
            .derivative(|t, x, _| {
                let name = concat!(stringify!($name), "_derivative");
                Derivative::first(name, gradvet_special::derivative::$name, t, x)
            })
            .saving(Saves::Inputs)
    };
    (@through $name:ident) => {
        |input, out| super::primitives::through(input, out, &gradvet_special::slice::$name)
    };
}
pub(super) use kernels;
