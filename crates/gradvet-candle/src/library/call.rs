//! One call of an entry: its arguments as candle takes them, and its results as PyTorch gives them.

use crate::adapter::{Value, call_error};
use candle_core::{DType as CandleDType, Device, Tensor};
use gradvet_catalog::{Arg, Args, Sample, table};
use gradvet_check::{CallError, DType};
use std::ops::Deref;

pub(super) type Result<T> = std::result::Result<T, Failure>;
pub(super) type Run = Box<dyn Fn(&Call) -> Result<Vec<Value>> + Send + Sync>;
pub(super) type Entry = table::Entry<Run>;

/// The implementation `name` of the operator `op`.
pub(super) fn entry<R: Results>(
    op: &'static str,
    name: &str,
    dtypes: &[DType],
    call: impl Fn(&Call) -> Result<R> + Send + Sync + 'static,
) -> Entry {
    Entry::new(op, name, dtypes, run(call))
}

pub(super) fn run<R: Results>(call: impl Fn(&Call) -> Result<R> + Send + Sync + 'static) -> Run {
    Box::new(move |args| call(args)?.into_values())
}

/// A [`CallError`] that `?` also makes from candle's errors.
pub(super) struct Failure(CallError);

impl From<CallError> for Failure {
    fn from(error: CallError) -> Self {
        Self(error)
    }
}

impl From<Failure> for CallError {
    fn from(failure: Failure) -> Self {
        failure.0
    }
}

impl From<candle_core::Error> for Failure {
    fn from(error: candle_core::Error) -> Self {
        Self(match call_error(error) {
            // candle promotes no dtypes, where PyTorch does.
            CallError::Raised(message) if message.starts_with("dtype mismatch") => {
                CallError::Unsupported(message)
            }
            other => other,
        })
    }
}

/// Unsupported unless `condition` holds: candle lacks `what`.
pub(super) fn require(condition: bool, what: &str) -> Result<()> {
    match condition {
        true => Ok(()),
        false => Err(lacks(what)),
    }
}

pub(super) fn lacks(what: &str) -> Failure {
    Failure(CallError::Unsupported(format!("candle has no {what}")))
}

/// What an entry returns.
pub(super) trait Results {
    fn into_values(self) -> Result<Vec<Value>>;
}

impl Results for Tensor {
    fn into_values(self) -> Result<Vec<Value>> {
        Ok(vec![self.into()])
    }
}

impl Results for Vec<Tensor> {
    fn into_values(self) -> Result<Vec<Value>> {
        Ok(self.into_iter().map(Value::from).collect())
    }
}

impl<R: Results> Results for candle_core::Result<R> {
    fn into_values(self) -> Result<Vec<Value>> {
        self?.into_values()
    }
}

/// A `u8` result that PyTorch gives as bool.
pub(super) struct Mask(pub Tensor);

impl Results for Mask {
    fn into_values(self) -> Result<Vec<Value>> {
        let mut value = Value::from(self.0);
        value.mask = true;
        Ok(vec![value])
    }
}

/// candle's `u32` indices in PyTorch's dtype.
pub(super) fn long(indices: Tensor) -> Result<Tensor> {
    Ok(indices.to_dtype(CandleDType::I64)?)
}

/// The values of `tensor`, for an entry to see whether candle's convention covers them.
pub(super) fn values(tensor: &Tensor) -> Result<Vec<f64>> {
    let host = tensor.detach().to_device(&Device::Cpu)?;
    Ok(host.flatten_all()?.to_dtype(CandleDType::F64)?.to_vec1()?)
}

/// A tensor or a number.
pub(super) enum Operand<'a> {
    Tensor(&'a Tensor),
    Number(f64),
}

/// The arguments of one call. It has the getters of [`Sample`] for what is not a tensor.
pub(super) struct Call<'a> {
    args: Args<'a, Value>,
    pub(super) device: &'a Device,
}

impl<'a> Call<'a> {
    pub(super) fn new(args: Args<'a, Value>, device: &'a Device) -> Self {
        Self { args, device }
    }

    /// The first tensor.
    pub(super) fn x(&self) -> Result<&'a Tensor> {
        number(self.args.input()?)
    }

    /// The first tensor, for an operator that PyTorch computes in floats whatever it is given.
    pub(super) fn float(&self) -> Result<&'a Tensor> {
        let x = self.x()?;
        require(x.dtype().is_float(), "integer form of this operator")?;
        Ok(x)
    }

    pub(super) fn tensor(&self, name: &str) -> Result<&'a Tensor> {
        number(self.args.tensor(name)?)
    }

    pub(super) fn optional(&self, name: &str) -> Result<Option<Tensor>> {
        let value = self.args.optional(name)?;
        value.map(|value| number(value).cloned()).transpose()
    }

    pub(super) fn tensors(&self, name: &str) -> Result<Vec<&'a Tensor>> {
        self.args.tensors(name)?.iter().map(number).collect()
    }

    pub(super) fn mask(&self, name: &str) -> Result<&'a Tensor> {
        Ok(&self.args.tensor(name)?.tensor)
    }

    pub(super) fn indices(&self, name: &str) -> Result<&'a Tensor> {
        unsigned(self.tensor(name)?)
    }

    /// The argument `name`, as what stands beside `x`.
    pub(super) fn operand(&self, name: &str, x: &Tensor) -> Result<Operand<'a>> {
        if self.is_tensor(name) {
            return Ok(Operand::Tensor(self.tensor(name)?));
        }
        let promotes = x.dtype().is_int() && matches!(self.arg(name), Some(Arg::Float(_)));
        require(!promotes, "promotion of integers to floats")?;
        let number = self.get::<f64>(name)?;
        let unsigned = matches!(x.dtype(), CandleDType::U8 | CandleDType::U32);
        require(
            !unsigned || number >= 0.0,
            "negative number beside an unsigned tensor",
        )?;
        Ok(Operand::Number(number))
    }

    /// The axis `name` of the first tensor.
    pub(super) fn dim(&self, name: &str) -> Result<usize> {
        Ok(self.axis(name, self.x()?.rank())?)
    }

    /// The axes `name` of the first tensor.
    pub(super) fn dims(&self, name: &str) -> Result<Vec<usize>> {
        Ok(self.axes(name, self.x()?.rank())?)
    }

    /// The position `name` along an axis of `size`, counted from the start.
    pub(super) fn position(&self, name: &str, size: usize) -> Result<usize> {
        from_start(self.get(name)?, size)
    }
}

impl Deref for Call<'_> {
    type Target = Sample;

    fn deref(&self) -> &Sample {
        &self.args
    }
}

pub(super) fn from_start(position: i64, size: usize) -> Result<usize> {
    let counted = position + if position < 0 { size as i64 } else { 0 };
    usize::try_from(counted).map_err(|_| lacks("negative indices"))
}

pub(super) fn unsigned(indices: &Tensor) -> Result<&Tensor> {
    let negative = values(indices)?.iter().any(|&index| index < 0.0);
    require(!negative, "negative indices")?;
    Ok(indices)
}

fn number(value: &Value) -> Result<&Tensor> {
    require(!value.mask, "bool dtype")?;
    Ok(&value.tensor)
}
