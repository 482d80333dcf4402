//! A burn tensor whose rank and kind are known only at run time.

use burn::tensor::kind::{Basic, Kind};
use burn::tensor::{
    Bool, DType as BurnDType, Device, DispatchTensor, Float, Int, Shape, Slice, Tensor, TensorData,
};
use gradvet_check::{Array, Buffer, CallError, DType, ViewSteps};

/// The numeric dtypes that burn and the checker share.
const DTYPES: [(DType, BurnDType); 10] = [
    (DType::F64, BurnDType::F64),
    (DType::F32, BurnDType::F32),
    (DType::F16, BurnDType::F16),
    (DType::BF16, BurnDType::BF16),
    (DType::I64, BurnDType::I64),
    (DType::I32, BurnDType::I32),
    (DType::I16, BurnDType::I16),
    (DType::I8, BurnDType::I8),
    (DType::U32, BurnDType::U32),
    (DType::U8, BurnDType::U8),
];

/// Evaluates `$body`, a `Result`, with the constant `$name` set to `$rank`, one of `$ranks`.
macro_rules! ranked {
    ($rank:expr, $name:ident => $body:expr) => {
        ranked!($rank, $name in [1 2 3 4 5 6] => $body)
    };
    ($rank:expr, $name:ident in [$($ranks:literal)*] => $body:expr) => {
        match $rank {
            $($ranks => {
                const $name: usize = $ranks;
                $body
            })*
            rank => Err(CallError::Unsupported(format!("gradvet does not call burn with rank {rank} here"))),
        }
    };
}
pub(crate) use ranked;

/// A burn tensor of any rank and kind.
#[derive(Clone, Debug)]
pub struct Value {
    tensor: DispatchTensor,
    device: Device,
    /// burn has no 0-d tensors: one is held with shape `[1]`.
    shape: Vec<usize>,
    pub(crate) dtype: BurnDType,
    /// How the tensor views its buffer, if it was made from a strided array.
    pub(super) steps: Option<ViewSteps>,
}

impl<const D: usize, K: Basic> From<Tensor<D, K>> for Value {
    fn from(tensor: Tensor<D, K>) -> Self {
        Self {
            shape: tensor.shape().to_vec(),
            dtype: tensor.dtype(),
            device: tensor.device(),
            tensor: tensor.into_dispatch(),
            steps: None,
        }
    }
}

impl Value {
    pub(super) fn new(array: &Array, device: &Device) -> Result<Self, CallError> {
        let value = match array.dtype() {
            DType::Bool => upload::<Bool>(array, device, device.settings().bool_dtype.into()),
            dtype if dtype.is_float() => upload::<Float>(array, device, to_burn(dtype)?),
            dtype => upload::<Int>(array, device, to_burn(dtype)?),
        };
        Ok(value?.shaped(array.shape()))
    }

    pub(crate) fn download(&self) -> Result<Array, CallError> {
        fn data<K: Basic>(value: &Value) -> Result<TensorData, CallError> {
            ranked!(value.rank(), D => Ok(value.typed::<D, K>()?.into_data()))
        }
        let dtype = self.dtype()?;
        Ok(if self.shape.contains(&0) {
            Array::zeros(dtype, &self.shape)
        } else if dtype.is_float() {
            Array::from_f64(dtype, &self.shape, data::<Float>(self)?.iter().collect())?
        } else if dtype == DType::Bool {
            let values = data::<Bool>(self)?.iter::<bool>().map(i64::from).collect();
            Array::from_i64(dtype, &self.shape, values)?
        } else {
            Array::from_i64(dtype, &self.shape, data::<Int>(self)?.iter().collect())?
        })
    }

    /// The tensor, if it has this rank and kind.
    pub(crate) fn typed<const D: usize, K: Basic>(&self) -> Result<Tensor<D, K>, CallError> {
        self.fits(D, K::KIND)?;
        Ok(Tensor::from_dispatch(self.tensor.clone()))
    }

    /// The shape that the checker sees.
    pub(crate) fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The rank that burn sees.
    pub(crate) fn rank(&self) -> usize {
        self.shape.len().max(1)
    }

    pub(crate) fn dtype(&self) -> Result<DType, CallError> {
        if self.dtype.is_bool() {
            return Ok(DType::Bool);
        }
        from_burn(self.dtype).ok_or_else(|| {
            CallError::Unsupported(format!("gradvet cannot check dtype {}", self.dtype.name()))
        })
    }

    /// Reads shape `[1]` as 0-d if `shape` is empty. Any other shape stays as burn gave it.
    pub(crate) fn shaped(mut self, shape: &[usize]) -> Self {
        if shape.is_empty() && self.shape == [1] {
            self.shape.clear();
        }
        self
    }

    /// The same elements in another shape, by burn's `reshape`.
    pub(crate) fn reshaped(&self, shape: &[usize]) -> Result<Self, CallError> {
        fn reshape<K: Basic>(value: &Value, shape: Shape) -> Result<Value, CallError> {
            ranked!(shape.len(), E => {
                // `reshape` reads a size of 0 as "keep this size".
                if shape.contains(&0) {
                    return Ok(Tensor::<E, K>::zeros(shape, (&value.device, value.dtype)).into());
                }
                ranked!(value.rank(), D => Ok(value.typed::<D, K>()?.reshape::<E, _>(shape).into()))
            })
        }
        let held = |shape: &[usize]| {
            Shape::from(if shape.is_empty() {
                vec![1]
            } else {
                shape.to_vec()
            })
        };
        let value = match self.kind() {
            _ if held(shape) == held(&self.shape) => self.clone(),
            Kind::Float => reshape::<Float>(self, held(shape))?,
            Kind::Int => reshape::<Int>(self, held(shape))?,
            Kind::Bool => reshape::<Bool>(self, held(shape))?,
        };
        Ok(Self {
            shape: shape.to_vec(),
            ..value
        })
    }

    pub(crate) fn kind(&self) -> Kind {
        match self.dtype {
            dtype if dtype.is_bool() => Kind::Bool,
            dtype if dtype.is_int() || dtype.is_uint() => Kind::Int,
            _ => Kind::Float,
        }
    }

    pub(crate) fn device(&self) -> Device {
        self.device.clone()
    }

    fn fits(&self, rank: usize, kind: Kind) -> Result<(), CallError> {
        let given = self.kind();
        if (self.rank(), given) == (rank, kind) {
            return Ok(());
        }
        Err(CallError::Unsupported(format!(
            "the call takes {kind:?} of rank {rank}, not {given:?} of rank {}",
            self.shape.len()
        )))
    }
}

pub(crate) fn from_burn(dtype: BurnDType) -> Option<DType> {
    DTYPES
        .iter()
        .find(|pair| pair.1 == dtype)
        .map(|pair| pair.0)
}

pub(crate) fn to_burn(dtype: DType) -> Result<BurnDType, CallError> {
    let pair = DTYPES.iter().find(|pair| pair.0 == dtype);
    pair.map(|pair| pair.1)
        .ok_or_else(|| unsupported(format_args!("dtype {dtype}")))
}

/// burn lacks `what`.
pub(crate) fn unsupported(what: impl std::fmt::Display) -> CallError {
    CallError::Unsupported(format!("burn has no {what}"))
}

fn upload<K: Basic>(array: &Array, device: &Device, dtype: BurnDType) -> Result<Value, CallError> {
    if !device.supports_dtype(dtype) {
        return Err(unsupported(format_args!(
            "dtype {} on this device",
            array.dtype()
        )));
    }
    let shape = match array.shape() {
        [] => &[1],
        shape => shape,
    };
    let strided = !(array.is_contiguous() || array.is_empty() || array.shape().is_empty());
    let Some(steps) = strided.then(|| array.view_steps()).flatten() else {
        let data = data(&array.contiguous(), Some(shape));
        return ranked!(shape.len(), D => Ok(Tensor::<D, K>::from_data(data, (device, dtype)).into()));
    };
    let buffer = Tensor::<1, K>::from_data(data(array, None), (device, dtype));
    let mut value =
        ranked!(shape.len(), D => Ok(Value::from(view::<D, K>(buffer, &steps, shape))))?;
    value.steps = Some(steps);
    Ok(value)
}

/// The array's whole buffer, flat unless a `shape` is given.
fn data(array: &Array, shape: Option<&[usize]>) -> TensorData {
    let shape = |count: usize| Shape::from(shape.map_or(vec![count], <[usize]>::to_vec));
    match array.buffer() {
        Buffer::Floats(values) => TensorData::new(values.to_vec(), shape(values.len())),
        Buffer::Integers(values) if array.dtype() == DType::Bool => {
            let flags = values.iter().map(|&value| value != 0).collect::<Vec<_>>();
            TensorData::new(flags, shape(values.len()))
        }
        Buffer::Integers(values) => TensorData::new(values.to_vec(), shape(values.len())),
    }
}

/// Follows `steps`. The gaps between elements join the last axis, which is then sliced with a
/// step, so that no further rank is needed.
fn view<const D: usize, K: Basic>(
    buffer: Tensor<1, K>,
    steps: &ViewSteps,
    shape: &[usize],
) -> Tensor<D, K> {
    let step = steps.base[D];
    let mut base: [usize; D] = std::array::from_fn(|axis| steps.base[axis]);
    base[D - 1] *= step;
    let mut tensor: Tensor<D, K> = buffer.narrow(0, steps.offset, steps.size).reshape(base);
    if step > 1 {
        tensor = tensor.slice_dim(D - 1, Slice::new(0, None, step as isize));
    }
    let tensor = tensor.permute(std::array::from_fn::<_, D, _>(|axis| steps.order[axis]));
    match tensor.dims() == shape {
        true => tensor,
        false => tensor.expand(Shape::from(shape.to_vec())),
    }
}
