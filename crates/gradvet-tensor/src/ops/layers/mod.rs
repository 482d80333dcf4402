//! The layers of neural networks, and their losses.

pub(crate) mod attention;
pub(crate) mod convolutions;
mod correlate;
pub(crate) mod dense;
pub(crate) mod dropout;
pub(crate) mod grid;
pub(crate) mod losses;
pub(crate) mod norms;
pub(crate) mod padding;
pub(crate) mod pooling;
pub(crate) mod resize;
pub(crate) mod row_norm;
mod spatial;

use super::prelude::*;
use crate::types::shape::same;

/// The argument called `name`, in the dtype of `input`, which has been widened.
fn beside(input: &Tensor, name: &str, tensor: &Tensor) -> Result<Tensor> {
    let dtype = tensor.dtype();
    ensure!(
        dtype.widened() == input.dtype(),
        DType,
        "{name} has dtype {dtype}, which does not go with the input's"
    );
    tensor.cast(input.dtype())
}

/// [`beside`], for a parameter that must have `shape`.
fn parameter(
    input: &Tensor,
    name: &str,
    tensor: Option<&Tensor>,
    shape: &[Dim],
) -> Result<Option<Tensor>> {
    let Some(tensor) = tensor else {
        return Ok(None);
    };
    ensure!(
        same(tensor.shape(), shape),
        Shape,
        "expected {name} of shape {shape:?}, got {:?}",
        tensor.shape()
    );
    beside(input, name, tensor).map(Some)
}

/// `vector`, shaped to broadcast along `axis` of a tensor of `rank`.
fn along(vector: &Tensor, axis: usize, rank: usize) -> Result<Tensor> {
    vector.reshaped(&Shape::from(vec![1; rank - axis]).with(0, vector.numel()))
}

/// `input · weight + bias`, for vectors along `axis`.
fn affine(
    input: &Tensor,
    axis: usize,
    weight: Option<&Tensor>,
    bias: Option<&Tensor>,
) -> Result<Tensor> {
    let (size, mut result) = ([input.shape()[axis]], input.clone());
    if let Some(weight) = parameter(input, "weight", weight, &size)? {
        result = result.mul(along(&weight, axis, input.rank())?)?;
    }
    if let Some(bias) = parameter(input, "bias", bias, &size)? {
        result = result.add(along(&bias, axis, input.rank())?)?;
    }
    Ok(result)
}
