//! Leaves: tensors that ask for a gradient and keep it.

use std::sync::Arc;

use super::{Options, mode};
use crate::error::{bail, ensure};
use crate::tensor::Repr;
use crate::transform::cotangents::Cotangents;
use crate::transform::level::{Level, TAPE_ID};
use crate::transform::mismatch;
use crate::transform::tape::{Edge, Slot, Tracked, lock};
use crate::{Mismatch, Result, Tensor};

impl Tensor {
    /// Makes this tensor a leaf whose gradient `backward` accumulates, or with `false`, detaches it.
    /// A tensor that already requires a gradient stays as it is.
    pub fn requires_grad_(self, requires_grad: bool) -> Result<Self> {
        if !requires_grad {
            return self.detach();
        }
        self.into_leaf()
            .map_err(|error| error.within("requires_grad_"))
    }

    fn into_leaf(self) -> Result<Self> {
        self.check_live()?;
        let dtype = self.dtype();
        ensure!(
            dtype.is_differentiable(),
            DType,
            "only floats and complex numbers have gradients, got {dtype}"
        );
        ensure!(
            self.level_id() <= TAPE_ID,
            Unsupported,
            "the tensor belongs to a function transform; use `grad` or `vjp` there"
        );
        if self.requires_grad() {
            return Ok(self);
        }
        let slot = Arc::new(Slot {
            gradient: None.into(),
            like: self.with_repr(Repr::Abstract),
        });
        let edge = Edge::leaf(Arc::downgrade(&slot));
        Ok(Tracked {
            primal: self,
            edge,
            slot: Some(slot),
        }
        .into_tensor(&Level::TAPE))
    }

    /// Whether reverse mode follows this tensor.
    pub fn requires_grad(&self) -> bool {
        match self.repr() {
            Repr::Dense(..) | Repr::Abstract | Repr::Traced(..) => false,
            Repr::Reverse(..) => true,
            Repr::Forward(_, inner, _) | Repr::Batched(_, inner) => inner.requires_grad(),
        }
    }

    /// Whether this tensor is not the recorded result of an operation.
    pub fn is_leaf(&self) -> bool {
        self.tracked(&Level::TAPE)
            .is_none_or(|tracked| tracked.edge.node.op.is_none())
    }

    fn slot(&self) -> Option<Arc<Slot>> {
        self.tracked(&Level::TAPE)?.edge.node.slot.upgrade()
    }

    /// The gradient that this leaf has accumulated, if any.
    pub fn grad(&self) -> Option<Self> {
        lock(&self.slot()?.gradient).clone()
    }

    /// Forgets the accumulated gradient.
    pub fn zero_grad(&self) {
        if let Some(slot) = self.slot() {
            lock(&slot.gradient).take();
        }
    }

    /// Replaces the gradient of this leaf. A gradient of another dtype, shape or device, or the
    /// tensor itself, is refused with [`ErrorKind::GradMismatch`](crate::ErrorKind::GradMismatch),
    /// and the old one stays.
    pub fn set_grad(&self, gradient: &Self) -> Result<()> {
        let assign = || {
            let mut mismatches = mismatch::differences(gradient, self);
            if gradient.is(self) {
                mismatches.push(Mismatch::SameTensor);
            }
            mismatch::refuse("assigned grad", mismatches)?;
            let Some(slot) = self.slot() else {
                bail!(
                    Argument,
                    "only a leaf that requires a gradient can hold one"
                );
            };
            let gradient = gradient.storable()?;
            *lock(&slot.gradient) = Some(gradient);
            Ok(())
        };
        assign().map_err(|error: crate::Error| error.within("set_grad"))
    }

    /// This tensor as a slot may hold it: owning no slot, so that two leaves cannot own each other.
    fn storable(&self) -> Result<Self> {
        self.check_live()?;
        ensure!(
            self.level_id() <= TAPE_ID,
            Unsupported,
            "a leaf cannot keep a gradient that belongs to a function transform"
        );
        Ok(match self.tracked(&Level::TAPE) {
            Some(Tracked {
                primal,
                edge,
                slot: Some(_),
            }) => edge.clone().carrying(&Level::TAPE, primal.clone()),
            _ => self.clone(),
        })
    }

    /// Accumulates the gradient of this one real number in the leaves that it depends on, and frees
    /// the graph. [`autograd::backward`](super::backward) has the options.
    pub fn backward(&self) -> Result<()> {
        super::backward(&[self], &Options::new())
    }

    /// This tensor without the wrappers of differentiation.
    pub(crate) fn undifferentiated(&self) -> Result<Self> {
        self.check_live()?;
        match self.repr() {
            Repr::Dense(..) | Repr::Abstract => Ok(self.clone()),
            Repr::Traced(..) => crate::Op::of_static(&crate::ops::convert::Detach).bind(&[self]),
            Repr::Reverse(_, Tracked { primal, .. }) | Repr::Forward(_, primal, _) => {
                primal.undifferentiated()
            }
            Repr::Batched(level, batch) => Ok(batch.undifferentiated()?.into_example(level)),
        }
    }

    /// Takes the value of an in-place operation. Under `no_grad`, a leaf stays the same leaf.
    pub(crate) fn overwrite(&mut self, value: Self) -> Result<()> {
        *self = match self.tracked(&Level::TAPE) {
            Some(tracked) if !mode::is_grad_enabled() => {
                let plain = match value.tracked(&Level::TAPE) {
                    Some(own) => own.primal.clone(),
                    None => value,
                };
                ensure!(
                    plain.level().is_none(),
                    Unsupported,
                    "a tensor that requires a gradient cannot take a value from a function transform"
                );
                Tracked {
                    primal: plain,
                    ..tracked.clone()
                }
                .into_tensor(&Level::TAPE)
            }
            Some(_) if self.is_leaf() => bail!(
                Argument,
                "a leaf that requires a gradient can be changed only under no_grad"
            ),
            _ => value,
        };
        Ok(())
    }
}

/// Adds what arrived at each leaf to its slot: at all of them, or after an error at none.
pub(super) fn accumulate(arrived: &Cotangents) -> Result<()> {
    let leaves: Vec<_> = arrived
        .iter()
        .filter_map(|(node, gradient)| Some((node.slot.upgrade()?, gradient)))
        .collect();
    // Every thread locks in the order of the nodes, so none waits for another in a circle.
    let mut slots: Vec<_> = leaves
        .iter()
        .map(|(slot, _)| lock(&slot.gradient))
        .collect();
    let mut totals = Vec::with_capacity(slots.len());
    for (old, (slot, gradient)) in slots.iter().zip(&leaves) {
        let gradient = gradient
            .cloned()
            .map_or_else(|| slot.like.zeros_like(), Ok)?;
        let total = match &**old {
            Some(old) => old.add(gradient)?,
            None if mode::is_grad_enabled() => gradient.contiguous()?,
            None => gradient.storable()?.undifferentiated()?.contiguous()?,
        };
        totals.push(total.storable()?);
    }
    slots
        .iter_mut()
        .zip(totals)
        .for_each(|(slot, total)| **slot = Some(total));
    Ok(())
}
