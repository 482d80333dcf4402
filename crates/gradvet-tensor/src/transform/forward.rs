//! Forward mode: each value carries its tangent along.

use super::level::{Level, Scope};
use super::tree::{Flat, Tree, check_differentiable, check_matching, through_leaves};
use crate::tensor::Repr;
use crate::{Derivatives, Jvp, List, Op, Outputs, Result, Tensor};

impl Tensor {
    /// The value under `level`, and its tangent there.
    #[inline]
    fn split_tangent(&self, level: &Level) -> (&Self, Option<&Self>) {
        match self.repr() {
            Repr::Forward(own, primal, tangent) if own.id() == level.id() => {
                (primal, Some(tangent))
            }
            _ => (self, None),
        }
    }

    fn with_tangent(&self, level: &Level, tangent: Self) -> Self {
        self.with_repr(Repr::Forward(level.clone(), self.clone(), tangent))
    }
}

/// Applies `op` below `level`, and its forward-mode rule to the tangents.
pub(crate) fn push(level: &Level, op: &Op, inputs: &[&Tensor]) -> Result<Outputs> {
    let primals: List<&Tensor> = inputs
        .iter()
        .map(|input| input.split_tangent(level).0)
        .collect();
    let mut outputs = op.bind_multi(&primals)?;
    if !outputs
        .iter()
        .any(|output| output.dtype().is_differentiable())
    {
        return Ok(outputs);
    }
    let tangents: Derivatives = inputs
        .iter()
        .map(|input| input.split_tangent(level).1.cloned())
        .collect();
    let pushed = Jvp {
        op,
        inputs: &primals,
        outputs: &outputs,
        tangents: &tangents,
    }
    .run()?;
    for (output, tangent) in outputs.iter_mut().zip(pushed) {
        if let Some(tangent) = tangent {
            tangent.check_below(level, op.name())?;
            *output = output.with_tangent(level, tangent);
        }
    }
    Ok(outputs)
}

/// The outputs of `function` and their tangents.
pub(super) fn flat_jvp(
    inputs: &[Tensor],
    tangents: Vec<Tensor>,
    function: Flat<'_>,
) -> Result<[Vec<Tensor>; 2]> {
    check_differentiable("jvp", inputs)?;
    check_matching("jvp", "tangent", &tangents, inputs)?;
    let scope = Scope::new("jvp");
    let wrapped = inputs
        .iter()
        .zip(tangents)
        .map(|(input, tangent)| input.with_tangent(scope.level(), tangent));
    let (mut outputs, mut pushed) = (Vec::new(), Vec::new());
    for output in function(wrapped.collect())? {
        output.check_live()?;
        let (primal, tangent) = output.split_tangent(scope.level());
        pushed.push(tangent.map_or_else(|| primal.zeros_like(), |tangent| Ok(tangent.clone()))?);
        outputs.push(primal.clone());
    }
    Ok([outputs, pushed])
}

/// The value of `function` at `input`, and its derivative along `tangent`.
pub fn jvp<A: Tree, B: Tree>(
    function: impl FnOnce(&A) -> Result<B>,
    input: &A,
    tangent: &A,
) -> Result<(B, B)> {
    let ([outputs, tangents], output) = through_leaves(function, input, |leaves, flat| {
        flat_jvp(&leaves, tangent.to_leaves(), flat)
    })?;
    Ok((output.with_leaves(outputs), output.with_leaves(tangents)))
}
