//! The float dtypes, and lists of tensors in them.

use gradvet::{DType, Result, Tensor, checking};

/// The float dtypes, widest first, in the engine's terms and in the checker's.
pub const FLOATS: [(DType, checking::DType); 4] = [
    (DType::F64, checking::DType::F64),
    (DType::F32, checking::DType::F32),
    (DType::F16, checking::DType::F16),
    (DType::BF16, checking::DType::BF16),
];

/// The checker's name for a float dtype, which knows its epsilon and its range.
pub fn format_of(dtype: DType) -> checking::DType {
    let pair = FLOATS.iter().find(|pair| pair.0 == dtype);
    pair.expect("programs run in float dtypes").1
}

pub fn cast(tensors: &[Tensor], dtype: DType) -> Result<Vec<Tensor>> {
    tensors.iter().map(|tensor| tensor.to(dtype)).collect()
}

pub fn zeros_like(tensors: &[Tensor]) -> Result<Vec<Tensor>> {
    tensors.iter().map(Tensor::zeros_like).collect()
}

/// Tensors like these: zeros, but for `entries` in the one at `chosen`.
pub fn with_entries(like: &[Tensor], chosen: usize, entries: &[f64]) -> Result<Vec<Tensor>> {
    let mut tensors = zeros_like(like)?;
    tensors[chosen] = Tensor::from_slice(entries, like[chosen].shape())?.to(like[chosen].dtype())?;
    Ok(tensors)
}
