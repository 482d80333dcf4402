//! Conversion of data between dtypes.

use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};

use super::{build, contiguous, map};
use crate::tensor::storage::Storage;
use crate::types::with_element;
use crate::{DType, Element, Result, Scalar, Shape, Tensor};

/// A 0-d tensor.
pub(crate) fn scalar(value: Scalar, dtype: DType) -> Result<Tensor> {
    with_element!(dtype, from_scalars(Shape::default(), &|_| value))
}

/// The element at `position` of storage that holds `dtype`.
pub(crate) fn scalar_at(storage: &Storage, dtype: DType, position: usize) -> Scalar {
    fn read<T: Element>(storage: &Storage, position: usize) -> Scalar {
        T::from_raw(storage.as_slice()[position]).to_scalar()
    }
    with_element!(dtype, read(storage, position))
}

fn from_scalars<T: Element>(shape: Shape, value: &dyn Fn(usize) -> Scalar) -> Result<Tensor> {
    build(shape, T::DTYPE, |out: &mut [T::Raw]| {
        for (index, out) in out.iter_mut().enumerate() {
            *out = T::from_scalar(value(index)).to_raw();
        }
        Ok(())
    })
}

/// The elements of `input` as `dtype`, rounded once. A complex number loses its imaginary part.
pub(crate) fn cast(input: &Tensor, dtype: DType) -> Result<Tensor> {
    macro_rules! direct {
        ($from:ty, $to:ty) => {
            map::<$from, $to>(input, dtype, &|values, out| {
                out.iter_mut()
                    .zip(values)
                    .for_each(|(out, &value)| *out = value as $to);
            })
        };
    }
    match (input.dtype(), dtype) {
        (from, to) if from == to => Ok(input.clone()),
        (DType::F32, DType::F64) => direct!(f32, f64),
        (DType::F64, DType::F32) => direct!(f64, f32),
        (DType::Bool | DType::U8, DType::F32) => direct!(u8, f32),
        (DType::Bool | DType::U8, DType::F64) => direct!(u8, f64),
        (DType::F16, DType::F32) => map::<u16, f32>(input, dtype, &|values, out| {
            bytemuck::cast_slice::<_, f16>(values).convert_to_f32_slice(out);
        }),
        (DType::BF16, DType::F32) => map::<u16, f32>(input, dtype, &|values, out| {
            bytemuck::cast_slice::<_, bf16>(values).convert_to_f32_slice(out);
        }),
        (DType::F32, DType::F16) => map::<f32, u16>(input, dtype, &|values, out| {
            bytemuck::cast_slice_mut::<_, f16>(out).convert_from_f32_slice(values);
        }),
        (DType::F32, DType::BF16) => map::<f32, u16>(input, dtype, &|values, out| {
            bytemuck::cast_slice_mut::<_, bf16>(out).convert_from_f32_slice(values);
        }),
        (from, to) => {
            let input = contiguous(input)?;
            let dense = input.dense()?;
            let value = |index| scalar_at(dense.storage, from, dense.layout.offset + index);
            with_element!(to, from_scalars(input.to_shape(), &value))
        }
    }
}
