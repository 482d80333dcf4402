//! Arguments that may be a tensor or a number, and PyTorch's promotion among them.

use crate::{DType, Dim, Element, Result, Scalar, Tensor};

/// A tensor or a number.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Operand {
    /// A tensor.
    Tensor(Tensor),
    /// A number.
    Scalar(Scalar),
}

/// A bound of `clamp`: a tensor, a number or `None`.
#[derive(Clone, Debug)]
pub struct Limit(pub(crate) Option<Operand>);

impl Operand {
    /// The dtype, and its priority in promotion: 0 with dimensions, 1 without, 2 for a number.
    #[inline]
    fn ranked_dtype(&self) -> (DType, usize) {
        match self {
            Self::Tensor(tensor) => (tensor.dtype(), usize::from(tensor.rank() == 0)),
            Self::Scalar(scalar) => (scalar.default_dtype(), 2),
        }
    }

    /// The dtype of an operation on `operands`, as `torch.result_type`.
    #[inline]
    pub(crate) fn result_type(operands: &[&Self]) -> DType {
        let mut groups = [None::<DType>; 3];
        for (dtype, priority) in operands.iter().map(|operand| operand.ranked_dtype()) {
            groups[priority] = Some(groups[priority].map_or(dtype, |other| other.promote(dtype)));
        }
        groups
            .into_iter()
            .flatten()
            .rev()
            .reduce(|weak, strong| strong.promote_weak(weak))
            .unwrap_or(DType::F32)
    }

    /// This operand as a tensor of `dtype`.
    #[inline]
    pub(crate) fn into_tensor(self, dtype: DType) -> Result<Tensor> {
        match self {
            Self::Tensor(tensor) if tensor.dtype() == dtype => Ok(tensor),
            Self::Tensor(tensor) => tensor.to(dtype),
            Self::Scalar(scalar) => Tensor::constant(scalar, dtype),
        }
    }

    /// The value, if this is a real constant.
    pub(crate) fn real(&self) -> Option<f64> {
        match self {
            Self::Tensor(_) => None,
            Self::Scalar(scalar) => scalar.real(),
        }
    }

    pub(crate) fn is_bool(&self) -> bool {
        self.ranked_dtype().0 == DType::Bool
    }
}

macro_rules! operands {
    ($([$($generics:tt)*] |$value:ident: $type:ty| $operand:expr;)*) => {$(
        impl<$($generics)*> From<$type> for Operand {
            #[inline]
            fn from($value: $type) -> Self {
                $operand
            }
        }

        impl<$($generics)*> From<$type> for Limit {
            fn from(value: $type) -> Self {
                Self(Some(value.into()))
            }
        }
    )*};
}
operands! {
    [] |tensor: Tensor| Self::Tensor(tensor);
    [] |tensor: &Tensor| Self::Tensor(tensor.clone());
    [] |operand: &Operand| operand.clone();
    [] |scalar: Scalar| Self::Scalar(scalar);
    [] |size: Dim| Self::Scalar(size.into());
    [] |count: usize| Self::Scalar(count.into());
    [T: Element] |number: T| Self::Scalar(number.into());
}

impl From<Option<Operand>> for Limit {
    fn from(operand: Option<Operand>) -> Self {
        Self(operand)
    }
}
