//! Sorting and searching. NaN counts as the largest number.

pub(crate) mod order;
pub(crate) mod quantiles;
pub(crate) mod search;

use crate::kernel;
use crate::ops::prelude::*;
use crate::tensor::storage::try_vec;

/// The key of every NaN.
const NAN_KEY: i64 = i64::MAX;

fn require_order(input: &Tensor) -> Result<()> {
    ensure!(
        !input.dtype().is_complex(),
        DType,
        "numbers of dtype {} have no order",
        input.dtype()
    );
    Ok(())
}

/// Integers that are ordered as the elements of `input` are, with −0 equal to 0.
fn keys(input: &Tensor) -> Result<Vec<i64>> {
    let is_float = input.dtype().is_float();
    let wide = kernel::cast(input, if is_float { DType::F64 } else { DType::I64 })?;
    let key = |&bits: &i64| match bits {
        _ if !is_float => bits,
        _ if f64::from_bits(bits.cast_unsigned()).is_nan() => NAN_KEY,
        ..0 => -(bits & i64::MAX),
        _ => bits,
    };
    let bits = wide.dense()?.values::<i64>()?;
    let mut keys = try_vec(bits.len())?;
    keys.extend(bits.iter().map(key));
    Ok(keys)
}
