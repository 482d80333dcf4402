//! What the in-place and `out` forms do with an operator's result.

use crate::error::ensure;
use crate::types::shape;
use crate::{Result, Tensor};

/// Stores `result` in `target`, which keeps its dtype and device. It keeps its shape too, unless it
/// is `resizable` and empty. After an error it is unchanged.
pub(crate) fn store(
    form: &'static str,
    target: &mut Tensor,
    result: Result<Tensor>,
    resizable: bool,
) -> Result<()> {
    let checked = || {
        let result = result?;
        target.check_live()?;
        let (from, to) = (result.dtype(), target.dtype());
        ensure!(
            from.can_cast(to),
            DType,
            "a result of dtype {from} cannot be stored in a tensor of dtype {to}"
        );
        let (from, to) = (result.shape(), target.shape());
        let fits = shape::same(from, to) || resizable && target.numel().guard_eq(0);
        ensure!(
            fits,
            Shape,
            "a result of shape {from:?} cannot be stored in a tensor of shape {to:?}"
        );
        let (from, to) = (result.device(), target.device());
        ensure!(
            from == to,
            Device,
            "a result on device {from} cannot be stored in a tensor on device {to}"
        );
        target.overwrite(result.to(target.dtype())?)
    };
    checked().map_err(|error| error.within(form))
}

/// [`store`] for two results. After an error neither target has changed.
pub(crate) fn store_pair(
    form: &'static str,
    targets: &mut (Tensor, Tensor),
    results: Result<(Tensor, Tensor)>,
) -> Result<()> {
    let (first, second) = results.map_err(|error| error.within(form))?;
    let mut stored = targets.clone();
    store(form, &mut stored.0, Ok(first), true)?;
    store(form, &mut stored.1, Ok(second), true)?;
    *targets = stored;
    Ok(())
}

/// The `out` of a call by name to an operator with two results.
pub(crate) fn pair(out: &[Tensor]) -> Result<(Tensor, Tensor)> {
    ensure!(
        out.len() == 2,
        Argument,
        "`out` must hold 2 tensors, got {}",
        out.len()
    );
    Ok((out[0].clone(), out[1].clone()))
}

/// The tensor that a form changed, as the result of a call by name.
#[inline(never)]
pub(crate) fn changed(target: Tensor, outcome: Result<()>) -> Result<Vec<Tensor>> {
    outcome.map(|()| vec![target])
}

/// Names `operator` in an error.
#[cold]
pub(crate) fn blame(operator: &super::Operator, error: crate::Error) -> crate::Error {
    error.within(operator.name())
}
