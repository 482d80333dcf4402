//! Arrays to candle tensors and back, and candle's errors as the checker reads them.

use candle_core::{DType as CandleDType, Device, Error, Result, Tensor};
use gradvet_check::{Array, Buffer, CallError, DType, ViewSteps};
use std::rc::Rc;

/// The dtypes that candle and the checker share. candle's masks are `u8`.
const DTYPES: [(DType, CandleDType); 10] = [
    (DType::F64, CandleDType::F64),
    (DType::F32, CandleDType::F32),
    (DType::F16, CandleDType::F16),
    (DType::BF16, CandleDType::BF16),
    (DType::I64, CandleDType::I64),
    (DType::I32, CandleDType::I32),
    (DType::I16, CandleDType::I16),
    (DType::U32, CandleDType::U32),
    (DType::U8, CandleDType::U8),
    (DType::Bool, CandleDType::U8),
];

/// How candle words a missing mode, dtype or layout where it has no error variant for it.
const REFUSALS: [&str; 6] = [
    "not supported",
    "unsupported",
    "not implemented",
    "no cpu impl",
    "be contiguous",
    "only supports",
];

/// A candle tensor, and the buffer that it was made as a view of, if any.
#[derive(Clone, Debug)]
pub struct Value {
    pub(crate) tensor: Tensor,
    /// Whether this `u8` tensor stands for a bool one.
    pub(crate) mask: bool,
    pub(super) view: Option<(Tensor, Rc<ViewSteps>)>,
}

impl From<Tensor> for Value {
    fn from(tensor: Tensor) -> Self {
        Self {
            tensor,
            mask: false,
            view: None,
        }
    }
}

impl Value {
    pub(super) fn new(array: &Array, device: &Device) -> Result<Self> {
        let dtype = to_candle(array.dtype())?;
        let steps = (!array.is_contiguous() && !array.is_empty()).then(|| array.view_steps());
        let value = match steps.flatten() {
            Some(steps) => {
                let buffer = upload(array.buffer(), dtype, device)?;
                Self::view(buffer, Rc::new(steps), array.shape())
            }
            None => {
                let buffer = upload(array.contiguous().buffer(), dtype, device)?;
                Ok(buffer.reshape(array.shape())?.into())
            }
        };
        let mask = array.dtype() == DType::Bool;
        Ok(Self { mask, ..value? })
    }

    pub(super) fn view(buffer: Tensor, steps: Rc<ViewSteps>, shape: &[usize]) -> Result<Self> {
        let base = buffer.narrow(0, steps.offset, steps.size)?;
        let mut tensor = base.reshape(&*steps.base)?.get_on_dim(shape.len(), 0)?;
        if shape.len() > 1 {
            tensor = tensor.permute(&*steps.order)?;
        }
        if tensor.dims() != shape {
            tensor = tensor.broadcast_as(shape)?;
        }
        Ok(Self {
            tensor,
            mask: false,
            view: Some((buffer, steps)),
        })
    }
}

pub(crate) fn to_candle(dtype: DType) -> Result<CandleDType> {
    let pair = DTYPES.iter().find(|pair| pair.0 == dtype);
    pair.map(|pair| pair.1)
        .ok_or_else(|| Error::Msg(format!("dtype {dtype} is not supported by candle")))
}

pub(crate) fn from_candle(dtype: CandleDType) -> Option<DType> {
    DTYPES
        .iter()
        .find(|pair| pair.1 == dtype)
        .map(|pair| pair.0)
}

/// Every value is one of `dtype` already, so the cast is exact.
fn upload(buffer: &Buffer, dtype: CandleDType, device: &Device) -> Result<Tensor> {
    let wide = match buffer {
        Buffer::Floats(values) => Tensor::from_slice(values, values.len(), &Device::Cpu),
        Buffer::Integers(values) => Tensor::from_slice(values, values.len(), &Device::Cpu),
    };
    wide?.to_dtype(dtype)?.to_device(device)
}

pub(super) fn download(tensor: &Tensor) -> std::result::Result<Array, CallError> {
    let given = tensor.dtype();
    let Some(dtype) = from_candle(given) else {
        return Err(CallError::Unsupported(format!(
            "gradvet cannot check dtype {}",
            given.as_str()
        )));
    };
    if tensor.elem_count() == 0 {
        return Ok(Array::zeros(dtype, tensor.dims()));
    }
    let flat = |wide| {
        let host = tensor.detach().to_device(&Device::Cpu)?;
        host.flatten_all()?.to_dtype(wide)
    };
    Ok(if dtype.is_float() {
        let values = flat(CandleDType::F64).and_then(|flat| flat.to_vec1());
        Array::from_f64(dtype, tensor.dims(), values.map_err(call_error)?)?
    } else {
        let values = flat(CandleDType::I64).and_then(|flat| flat.to_vec1());
        Array::from_i64(dtype, tensor.dims(), values.map_err(call_error)?)?
    })
}

pub(crate) fn call_error(error: Error) -> CallError {
    if let Error::WithBacktrace { inner, .. } = error {
        return call_error(*inner);
    }
    let message = error.to_string();
    let lowercase = message.to_lowercase();
    let lacks = matches!(
        error,
        Error::MatMulUnexpectedStriding(_) | Error::EmptyTensor { .. }
    );
    if lacks || REFUSALS.iter().any(|words| lowercase.contains(words)) {
        CallError::Unsupported(message)
    } else {
        CallError::Raised(message)
    }
}
