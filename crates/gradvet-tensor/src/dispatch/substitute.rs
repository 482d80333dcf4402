//! Finding and replacing the tensors and sizes among arguments.

use super::Arg;
use crate::{Dim, Index, Scalar, Tensor};

impl Arg {
    /// The tensors among `args`, in order, with those in lists and indices.
    pub fn tensors(args: &[Self]) -> Vec<Tensor> {
        let mut tensors = Vec::new();
        for arg in args {
            arg.map_tensors(&mut |tensor| {
                tensors.push(tensor.clone());
                tensor.clone()
            });
        }
        tensors
    }

    /// `args` with `tensors` in place of its [own](Self::tensors). If they run out, the rest stay.
    pub fn with_tensors(args: &[Self], tensors: Vec<Tensor>) -> Vec<Self> {
        let mut tensors = tensors.into_iter();
        let replace = &mut |old: &Tensor| tensors.next().unwrap_or_else(|| old.clone());
        args.iter().map(|arg| arg.map_tensors(replace)).collect()
    }

    pub(crate) fn map_tensors(&self, replace: &mut dyn FnMut(&Tensor) -> Tensor) -> Self {
        match self {
            Self::Tensor(tensor) => Self::Tensor(replace(tensor)),
            Self::Tensors(tensors) => Self::Tensors(tensors.iter().map(replace).collect()),
            Self::Indices(indices) => {
                let index = |index: &Index| match index {
                    Index::Tensor(tensor) => Index::Tensor(replace(tensor)),
                    other => other.clone(),
                };
                Self::Indices(indices.iter().map(index).collect())
            }
            other => other.clone(),
        }
    }

    /// This argument with each size that it states replaced. The shapes of its tensors stay.
    pub(crate) fn map_sizes(&self, replace: &dyn Fn(Dim) -> Dim) -> Self {
        match self {
            Self::Scalar(Scalar::Size(size)) => replace(*size).into(),
            Self::Ints(sizes) => Self::Ints(sizes.iter().copied().map(replace).collect()),
            other => other.clone(),
        }
    }
}
