//! Working out the shapes of a call's results without computing them.

use std::rc::Rc;

use crate::dispatch::{Interceptor, intercept};
use crate::primitive::common_device;
use crate::symbolic::enforce;
use crate::tensor::Repr;
use crate::{ErrorKind, Op, Outputs, Result, Rule, Tensor};

/// Answers each primitive by its shape rule.
struct ShapesOnly;

impl Interceptor for ShapesOnly {
    fn primitive(&self, op: &Op, inputs: &[&Tensor]) -> Result<Option<Outputs>> {
        let device = common_device(inputs)?;
        let device = op.device().unwrap_or(device);
        op.infer(inputs)?
            .into_iter()
            .map(|spec| Tensor::without_data(spec, device))
            .collect::<Result<_>>()
            .map(Some)
    }
}

/// The results of `call`, with no data, or `None` if their shapes cannot be told without data.
/// The sizes that it relies on are guarded in the name of `operator`.
pub(super) fn infer(
    operator: &str,
    call: impl FnOnce() -> Result<Vec<Tensor>>,
) -> Result<Option<Vec<Tensor>>> {
    match enforce::on_behalf_of(operator, || {
        intercept::alone(|| intercept(Rc::new(ShapesOnly), call))
    }) {
        Err(error)
            if matches!(
                error.kind(),
                ErrorKind::NoData
                    | ErrorKind::MissingRule {
                        rule: Rule::Shape,
                        ..
                    }
            ) =>
        {
            Ok(None)
        }
        result => result.map(Some),
    }
}

impl Tensor {
    /// A tensor with this one's shape, dtype and device, and nothing else.
    pub(crate) fn placeholder(&self) -> Self {
        self.with_repr(Repr::Abstract)
    }
}
