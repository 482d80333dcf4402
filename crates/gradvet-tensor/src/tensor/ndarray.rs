//! Conversion from and to `ndarray`.

use ndarray::{ArrayD, ArrayRef, Dimension};

use crate::{Element, ErrorKind, Result, Tensor};

impl Tensor {
    /// A tensor with the shape and elements of `array`.
    pub fn from_ndarray<T: Element, D: Dimension>(array: &ArrayRef<T, D>) -> Result<Self> {
        match array.as_slice() {
            Some(values) => Self::from_slice(values, array.shape()),
            None => {
                let mut values = super::storage::try_vec(array.len())?;
                values.extend(array.iter().copied());
                Self::from_slice(&values, array.shape())
            }
        }
    }

    /// The elements as an array of `T`, converted as by [`to_vec`](Self::to_vec).
    pub fn to_ndarray<T: Element>(&self) -> Result<ArrayD<T>> {
        ArrayD::from_shape_vec(self.sizes()?, self.to_vec()?)
            .map_err(|error| ErrorKind::Shape(error.to_string()).into())
    }
}
