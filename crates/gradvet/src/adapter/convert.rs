//! Arrays to the engine's tensors and back, and its errors as the checker reads them.

use gradvet_check::{Array, Buffer, CallError, DType};
use gradvet_tensor::{Complex, DType as EngineDType, Element, Error, ErrorKind, Tensor, bf16, f16};

const DTYPES: [(DType, EngineDType); 10] = [
    (DType::F64, EngineDType::F64),
    (DType::F32, EngineDType::F32),
    (DType::F16, EngineDType::F16),
    (DType::BF16, EngineDType::BF16),
    (DType::C128, EngineDType::Complex128),
    (DType::C64, EngineDType::Complex64),
    (DType::I64, EngineDType::I64),
    (DType::I32, EngineDType::I32),
    (DType::U8, EngineDType::U8),
    (DType::Bool, EngineDType::Bool),
];

pub(crate) fn to_engine(dtype: DType) -> Result<EngineDType, CallError> {
    let pair = DTYPES.iter().find(|pair| pair.0 == dtype);
    pair.map(|pair| pair.1)
        .ok_or_else(|| CallError::Unsupported(format!("the engine has no dtype {dtype}")))
}

/// Every value is one of the array's dtype already, so the conversions are exact.
pub(super) fn upload(array: &Array) -> Result<Tensor, CallError> {
    fn view<T: Element>(
        array: &Array,
        buffer: impl Iterator<Item = T>,
    ) -> Result<Tensor, CallError> {
        let strides: Vec<_> = array
            .strides()
            .iter()
            .map(|&stride| stride as isize)
            .collect();
        let buffer: Vec<T> = buffer.collect();
        Tensor::from_strided(&buffer, array.shape(), &strides, array.offset()).map_err(call_error)
    }
    let dtype = to_engine(array.dtype())?;
    match array.buffer() {
        Buffer::Floats(buffer) => {
            let reals = buffer.iter().copied();
            let pairs = buffer.chunks_exact(2);
            match dtype {
                EngineDType::F32 => view(array, reals.map(|x| x as f32)),
                EngineDType::F16 => view(array, reals.map(f16::from_f64)),
                EngineDType::BF16 => view(array, reals.map(bf16::from_f64)),
                EngineDType::Complex128 => view(array, pairs.map(|z| Complex::new(z[0], z[1]))),
                EngineDType::Complex64 => {
                    view(array, pairs.map(|z| Complex::new(z[0] as f32, z[1] as f32)))
                }
                _ => view(array, reals),
            }
        }
        Buffer::Integers(buffer) => {
            let integers = buffer.iter().copied();
            match dtype {
                EngineDType::I32 => view(array, integers.map(|n| n as i32)),
                EngineDType::U8 => view(array, integers.map(|n| n as u8)),
                EngineDType::Bool => view(array, integers.map(|n| n != 0)),
                _ => view(array, integers),
            }
        }
    }
}

pub(super) fn download(tensor: &Tensor) -> Result<Array, CallError> {
    let given = tensor.dtype();
    let Some(&(dtype, _)) = DTYPES.iter().find(|pair| pair.1 == given) else {
        return Err(CallError::Unsupported(format!(
            "gradvet cannot check dtype {given}"
        )));
    };
    let shape = tensor.sizes().map_err(call_error)?;
    Ok(if dtype.is_complex() {
        let values: Vec<Complex<f64>> = tensor.to_vec().map_err(call_error)?;
        Array::from_f64(
            dtype,
            &shape,
            values.iter().flat_map(|z| [z.re, z.im]).collect(),
        )?
    } else if dtype.is_float() {
        Array::from_f64(dtype, &shape, tensor.to_vec().map_err(call_error)?)?
    } else {
        Array::from_i64(dtype, &shape, tensor.to_vec().map_err(call_error)?)?
    })
}

pub(crate) fn call_error(error: Error) -> CallError {
    match error.kind() {
        ErrorKind::Unsupported(_) | ErrorKind::MissingRule { .. } => {
            CallError::Unsupported(error.to_string())
        }
        _ => CallError::Raised(error.to_string()),
    }
}
