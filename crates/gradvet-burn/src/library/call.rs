//! One call of an entry, and the macros that give it a rank and a kind at compile time.
//!
//! An entry's body is compiled once for each rank and kind, and sees them as `D` and `K`. It
//! should be one call to burn; whatever needs no rank belongs in a function.

use crate::adapter::{Value, unsupported};
use burn::tensor::kind::Basic;
use burn::tensor::{Device, Int, IntDType, Tensor};
use gradvet_catalog::{Arg, Args, Sample, table};
use gradvet_check::CallError;
use gradvet_check::DType::{self, BF16, F16, F32, F64, I8, I16, I32, I64, U8, U32};
use std::ops::Deref;

pub(super) type Result<T> = std::result::Result<T, CallError>;
pub(super) type Run = fn(&Call) -> Result<Vec<Value>>;
pub(super) type Entry = table::Entry<Run>;

pub(super) const FLOATS: &[DType] = &[F64, F32, F16, BF16];
pub(super) const INTEGERS: &[DType] = &[I64, I32, I16, I8, U32, U8];
pub(super) const NUMBERS: &[DType] = &[F64, F32, F16, BF16, I64, I32, I16, I8, U32, U8];
/// For an operator that runs only in the device's default floating dtype.
pub(super) const DEFAULT: &[DType] = &[];
pub(super) const BOOLS: &[DType] = &[DType::Bool];

/// What every file of entries needs.
pub(super) mod prelude {
    pub(in crate::library) use super::{Call, Entry, FLOATS, Result, Results, in_f32, require};
    pub(in crate::library) use crate::adapter::{Value, ranked, unsupported};
    pub(in crate::library) use burn::tensor::{Bool, Float, Int, Tensor};
    pub(in crate::library) use gradvet_check::CallError;
}

/// Evaluates `$body` with `K` set to the kind of `$value`, among those of the set of dtypes.
macro_rules! kinded {
    (FLOATS, $value:expr => $body:expr) => { kinded!(@as Float, $body) };
    (DEFAULT, $value:expr => $body:expr) => { kinded!(@as Float, $body) };
    (BOOLS, $value:expr => $body:expr) => { kinded!(@as Bool, $body) };
    (INTEGERS, $value:expr => $body:expr) => { kinded!(@as Int, $body) };
    (NUMBERS, $value:expr => $body:expr) => {
        match $value.kind() {
            burn::tensor::kind::Kind::Int => kinded!(@as Int, $body),
            _ => kinded!(@as Float, $body),
        }
    };
    (@as $kind:ty, $body:expr) => {{
        type K = $kind;
        $body
    }};
}

/// An entry whose body gets its first tensor as `$x`, of rank `D` and kind `K`.
///
/// With `each`, `D` is the rank of the broadcast of all the tensors, and the result is 0-d if they
/// all are. With `own`, `D` is the first tensor's rank, and that must not be 0. `own[2, 3]`
/// takes these ranks in place of 1 to 4.
macro_rules! entry {
    ($op:expr, $name:expr, $dtypes:ident, $($rest:tt)+) => {
        Entry::new($op, $name, $crate::library::call::$dtypes, run!($dtypes, $($rest)+))
    };
}

/// The call of an [`entry!`].
macro_rules! run {
    ($dtypes:ident, $how:ident, |$c:ident, $x:ident| $body:expr) => {
        run!($dtypes, $how[1, 2, 3, 4], |$c, $x| $body)
    };
    ($dtypes:ident, $how:ident[$($rank:literal),+], |$c:ident, $x:ident| $body:expr) => {
        |$c: &Call| {
            let (first, scalar) = $c.$how()?;
            let values: Result<Vec<Value>> = kinded!($dtypes, first => ranked!(first.rank(), D in [$($rank)+] => {
                let $x = first.typed::<D, K>()?;
                Ok(Results::into_values($body))
            }));
            Ok($crate::library::call::scalars_if(scalar, values?))
        }
    };
}

/// Unsupported unless `condition` holds: burn lacks `what`.
pub(super) fn require(condition: bool, what: &str) -> Result<()> {
    condition.then_some(()).ok_or_else(|| unsupported(what))
}

pub(super) fn scalars_if(scalar: bool, values: Vec<Value>) -> Vec<Value> {
    let shaped = |value: Value| if scalar { value.shaped(&[]) } else { value };
    values.into_iter().map(shaped).collect()
}

/// What an entry's body gives.
pub(super) trait Results {
    fn into_values(self) -> Vec<Value>;
}

impl<const D: usize, K: Basic> Results for Tensor<D, K> {
    fn into_values(self) -> Vec<Value> {
        vec![self.into()]
    }
}

impl Results for Value {
    fn into_values(self) -> Vec<Value> {
        vec![self]
    }
}

impl<R: Into<Value>> Results for Vec<R> {
    fn into_values(self) -> Vec<Value> {
        self.into_iter().map(R::into).collect()
    }
}

/// Values and their indices.
impl<const D: usize, K: Basic> Results for (Tensor<D, K>, Tensor<D, Int>) {
    fn into_values(self) -> Vec<Value> {
        vec![self.0.into(), long(self.1).into()]
    }
}

/// Indices in PyTorch's dtype.
pub(super) fn long<const D: usize>(indices: Tensor<D, Int>) -> Tensor<D, Int> {
    indices.cast(IntDType::I64)
}

/// `value` with leading axes of size 1, up to `rank`: burn broadcasts only between equal ranks.
pub(super) fn raised(value: &Value, rank: usize) -> Result<Value> {
    let ones = vec![1; rank.saturating_sub(value.shape().len())];
    value.reshaped(&[&ones, value.shape()].concat())
}

/// The arguments of one call. It has the getters of [`Sample`] for what is not a tensor.
pub(super) struct Call<'a> {
    pub(super) args: Args<'a, Value>,
    pub(super) device: &'a Device,
}

impl<'a> Call<'a> {
    pub(super) fn new(args: Args<'a, Value>, device: &'a Device) -> Self {
        Self { args, device }
    }

    /// The argument `input` at the rank of the broadcast, and whether that is 0-d.
    pub(super) fn each(&self) -> Result<(Value, bool)> {
        let mut rank = 0;
        for (name, _) in Sample::args(self) {
            let ranks = self.args.tensors(name)?.iter().map(|x| x.shape().len());
            rank = ranks.fold(rank, usize::max);
        }
        let first = match self.arg("input") {
            Some(_) => self.args.tensor("input")?,
            None => self.args.input()?,
        };
        Ok((raised(first, rank)?, rank == 0))
    }

    /// The first tensor.
    pub(super) fn own(&self) -> Result<(Value, bool)> {
        require(!self.shape()?.is_empty(), "0-d tensors")?;
        Ok((self.args.input()?.clone(), false))
    }

    /// The shape of the first tensor.
    pub(super) fn shape(&self) -> Result<&'a [usize]> {
        Ok(self.args.input()?.shape())
    }

    /// The tensor `name`, which must have rank `D`, and the dtype of `x`.
    pub(super) fn beside<const D: usize, const E: usize, K: Basic>(
        &self,
        x: &Tensor<E, K>,
        name: &str,
    ) -> Result<Tensor<D, K>> {
        same_dtype(self.args.tensor(name)?, x.dtype())?.typed()
    }

    /// The tensor `name`, ready to be broadcast with `x`.
    pub(super) fn like<const D: usize, K: Basic>(
        &self,
        x: &Tensor<D, K>,
        name: &str,
    ) -> Result<Tensor<D, K>> {
        raised(same_dtype(self.args.tensor(name)?, x.dtype())?, D)?.typed()
    }

    /// The tensor `name`, if it is given: see [`Call::beside`].
    pub(super) fn optional<const D: usize, const E: usize>(
        &self,
        x: &Tensor<E>,
        name: &str,
    ) -> Result<Option<Tensor<D>>> {
        (!self.is_none(name))
            .then(|| self.beside(x, name))
            .transpose()
    }

    /// The tensor `name`, raised to rank `D`.
    pub(super) fn at<const D: usize, K: Basic>(&self, name: &str) -> Result<Tensor<D, K>> {
        raised(self.args.tensor(name)?, D)?.typed()
    }

    /// The tensor `name` as indices of rank `D`.
    pub(super) fn indices<const D: usize>(&self, name: &str) -> Result<Tensor<D, Int>> {
        unsigned(self.args.tensor(name)?)?.typed()
    }

    /// The number `name`, which burn converts to the first tensor's dtype.
    pub(super) fn number(&self, name: &str) -> Result<f64> {
        let number = self.get::<f64>(name)?;
        let dtype = self.each()?.0.dtype()?;
        let promotes =
            matches!(self.arg(name), Some(Arg::Float(_))) || dtype.round(number) != number;
        require(dtype.is_float() || !promotes, "promotion of integers")?;
        Ok(number)
    }

    /// The number `name`, where burn takes an `f32`. In `f64` its rounding would show in the
    /// result, and be blamed on the formula.
    pub(super) fn single(&self, name: &str) -> Result<f32> {
        let number = self.get::<f64>(name)?;
        let exact = F32.round(number) == number || self.args.input()?.dtype()? != F64;
        require(exact, &format!("f64 {name} here"))?;
        Ok(number as f32)
    }

    /// The argument `dim`. burn counts negative axes from the end too.
    pub(super) fn dim(&self) -> Result<i64> {
        self.get("dim")
    }
}

impl Deref for Call<'_> {
    type Target = Sample;

    fn deref(&self) -> &Sample {
        &self.args
    }
}

pub(super) fn same_dtype(value: &Value, dtype: burn::tensor::DType) -> Result<&Value> {
    require(value.dtype == dtype, "promotion of dtypes")?;
    Ok(value)
}

pub(super) fn unsigned(indices: &Value) -> Result<&Value> {
    let negative = indices
        .download()?
        .values()
        .iter()
        .any(|&index| index < 0.0);
    require(!negative, "negative indices in a tensor")?;
    Ok(indices)
}

/// The result of a function that is meant to cast to f32, with no more digits than that gives.
pub(super) fn in_f32<const D: usize>(y: burn::tensor::Tensor<D>) -> burn::tensor::Tensor<D> {
    let dtype = y.dtype();
    y.cast(burn::tensor::DType::F32).cast(dtype)
}
