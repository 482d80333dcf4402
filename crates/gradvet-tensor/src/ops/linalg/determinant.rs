//! Determinants.

use gradvet_numerics::Routine;

use super::matrix::{MatrixFunction, Part, identity, order, widen};
use super::systems::Solve;
use crate::ops::prelude::*;

#[derive(Clone, Copy, Debug)]
struct Det;

impl MatrixFunction for Det {
    fn name(&self) -> &str {
        "linalg.det"
    }

    fn routine(&self) -> Routine {
        Routine::Det
    }

    fn parts(&self, _: Dim, _: Dim) -> Vec<Part> {
        vec![Part::Like(().into())]
    }

    fn jvp(&self, context: &Jvp<'_>) -> Result<Derivatives> {
        context.sum(|_, da| {
            Cofactors
                .of(context.inputs())?
                .mul(da)?
                .sum([-2, -1], false)
        })
    }

    fn vjp(&self, context: &Vjp<'_>) -> Result<Derivatives> {
        let g = context.cotangent(0)?.unsqueeze(-1)?.unsqueeze(-1)?;
        Ok(Cofactors.of(context.inputs())?.conj()?.mul(g)?.into())
    }
}

/// The cofactor matrix of the first input, differentiated along each of the others. It needs no
/// inverse, so the determinant has every derivative at singular matrices too.
#[derive(Clone, Copy, Debug)]
struct Cofactors;

impl Cofactors {
    /// The derivative in one input along `t`: a further direction, or a direction replaced.
    fn along(self, inputs: &[&Tensor], input: usize, t: &Tensor) -> Result<Tensor> {
        let mut inputs = inputs.to_vec();
        match input {
            0 => inputs.push(t),
            _ => inputs[input] = t,
        }
        self.of(&inputs)
    }
}

impl MatrixFunction for Cofactors {
    fn name(&self) -> &str {
        "cofactors"
    }

    fn routine(&self) -> Routine {
        Routine::Cofactors
    }

    fn jvp(&self, context: &Jvp<'_>) -> Result<Derivatives> {
        context.sum(|input, t| self.along(context.inputs(), input, t))
    }

    /// Derivatives are symmetric in their directions, so the cotangent is one more.
    fn vjp(&self, context: &Vjp<'_>) -> Result<Derivatives> {
        let g = context.cotangent(0)?.conj()?;
        context.each(|input| self.along(context.inputs(), input, &g)?.conj())
    }
}

#[derive(Clone, Copy, Debug)]
struct Slogdet;

impl MatrixFunction for Slogdet {
    fn name(&self) -> &str {
        "linalg.slogdet"
    }

    fn routine(&self) -> Routine {
        Routine::Slogdet
    }

    fn parts(&self, _: Dim, _: Dim) -> Vec<Part> {
        vec![Part::Like(().into()), Part::Real(().into())]
    }

    /// `d log det A = tr(A⁻¹ dA)`. Its real part moves the logarithm, and the rest turns the sign.
    fn jvp(&self, context: &Jvp<'_>) -> Result<Derivatives> {
        let (a, sign) = (context.inputs()[0], &context.outputs()[0]);
        let inverse = Solve::General { strict: false }.left(a, &identity(a)?)?;
        let trace = inverse
            .transpose(-1, -2)?
            .mul(context.tangent(0)?)?
            .sum([-2, -1], false)?;
        let growth = trace.real()?;
        let turn = a
            .dtype()
            .is_complex()
            .then(|| trace.sub(&growth)?.mul(sign))
            .transpose()?;
        Ok([turn, Some(growth)].into())
    }
}

operators! {
    namespace "linalg.";

    /// The determinant. Its derivatives of every order are right at singular matrices too.
    fn det(input: &Tensor) -> Tensor [method] {
        order(input)?;
        input.widened(|a| Det.of(&[a]))
    }

    /// The determinant's sign or phase, and the logarithm of its absolute value: 0 and −∞ if singular.
    fn slogdet(input: &Tensor) -> (Tensor, Tensor) [method, out_pair] {
        order(input)?;
        let [sign, logarithm] = Slogdet.factors(&widen(input)?)?;
        Ok((sign.cast(input.dtype())?, logarithm.cast(input.dtype().to_real())?))
    }
}
