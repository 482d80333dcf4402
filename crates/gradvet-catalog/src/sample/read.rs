//! Reading a sample's arguments by name and type, as adapters do.
//!
//! A value that does not fit the type asked for is [`CallError::Unsupported`]. So an adapter that
//! reads `dim` as an `i64` has already said that its library lacks `dim=None`.

use super::{Arg, Sample};
use gradvet_check::{Array, CallError, DType};
use std::ops::{Deref, Range};

/// A type that an [`Arg`] can be read as.
pub trait FromArg<'a>: Sized {
    /// The value, if `arg` is of this type.
    fn from_arg(arg: &'a Arg) -> Option<Self>;
}

macro_rules! from_arg {
    ($($type:ty { $($pattern:pat => $value:expr),* })*) => {$(
        impl<'a> FromArg<'a> for $type {
            fn from_arg(arg: &'a Arg) -> Option<Self> {
                match arg {
                    $($pattern => Some($value),)*
                    _ => None,
                }
            }
        }
    )*};
}

from_arg! {
    bool { Arg::Bool(value) => *value }
    i64 { Arg::Int(value) => *value }
    i32 { Arg::Int(value) => (*value).try_into().ok()? }
    isize { Arg::Int(value) => (*value).try_into().ok()? }
    usize { Arg::Int(value) => (*value).try_into().ok()? }
    f64 {
        Arg::Float(value) => *value,
        Arg::Int(value) => *value as f64,
        Arg::Bool(value) => f64::from(*value)
    }
    &'a str { Arg::Str(value) => value.as_str() }
    DType { Arg::DType(value) => *value }
    &'a Array { Arg::Tensor(input) => &input.array }
}

impl<'a> FromArg<'a> for &'a Arg {
    fn from_arg(arg: &'a Arg) -> Option<Self> {
        Some(arg)
    }
}

impl<'a, T: FromArg<'a>> FromArg<'a> for Option<T> {
    fn from_arg(arg: &'a Arg) -> Option<Self> {
        match arg {
            Arg::None => Some(None),
            _ => T::from_arg(arg).map(Some),
        }
    }
}

/// A single value is a list of one.
impl<'a, T: FromArg<'a>> FromArg<'a> for Vec<T> {
    fn from_arg(arg: &'a Arg) -> Option<Self> {
        match arg {
            Arg::List(items) => items.iter().map(T::from_arg).collect(),
            _ => Some(vec![T::from_arg(arg)?]),
        }
    }
}

/// A single value stands for every place, as in `stride=2`.
impl<'a, T: FromArg<'a> + Copy, const N: usize> FromArg<'a> for [T; N] {
    fn from_arg(arg: &'a Arg) -> Option<Self> {
        match Vec::from_arg(arg)?[..] {
            [value] => Some([value; N]),
            ref items => items.try_into().ok(),
        }
    }
}

impl Sample {
    /// The argument `name` as a `bool`, integer, `f64`, `&str`, `DType`, `&Array` or `&Arg`, or an
    /// `Option`, `Vec` or array of one of them. Any other value is [`CallError::Unsupported`].
    pub fn get<'a, T: FromArg<'a>>(&'a self, name: &str) -> Result<T, CallError> {
        T::from_arg(self.find(name)?).ok_or_else(|| self.unsupported(name))
    }

    /// The value that `name` has along every axis, for a library that takes only one.
    pub fn uniform<'a, T: FromArg<'a> + PartialEq>(&'a self, name: &str) -> Result<T, CallError> {
        let mut values: Vec<T> = self.get(name)?;
        values.dedup();
        let only = values.pop().filter(|_| values.is_empty());
        only.ok_or_else(|| self.unsupported(name))
    }

    /// The axis `name` counted from the start, for a library that takes no negative axes.
    /// An axis past the end stays there, so that the library is the one to refuse it.
    pub fn axis(&self, name: &str, rank: usize) -> Result<usize, CallError> {
        self.counted_from_start(name, self.get(name)?, rank)
    }

    /// The axes `name` counted from the start. `None` is every axis.
    pub fn axes(&self, name: &str, rank: usize) -> Result<Vec<usize>, CallError> {
        let Some(axes) = self.get::<Option<Vec<i64>>>(name)? else {
            return Ok((0..rank).collect());
        };
        let axes = axes.into_iter();
        axes.map(|axis| self.counted_from_start(name, axis, rank))
            .collect()
    }

    /// [`CallError::Unsupported`] unless `name` has this value: the library lacks the option.
    pub fn only(&self, name: &str, value: impl Into<Arg>) -> Result<(), CallError> {
        let same = self.find(name)?.means(&value.into());
        same.then_some(()).ok_or_else(|| self.unsupported(name))
    }

    /// The error that says that the library lacks this value of the argument `name`.
    pub fn unsupported(&self, name: &str) -> CallError {
        match self.find(name) {
            Ok(Arg::Tensor(_)) => CallError::Unsupported(format!("takes no such tensor as {name}")),
            Ok(arg) => CallError::Unsupported(format!("does not take {name}={arg}")),
            Err(error) => error,
        }
    }

    /// Whether the argument `name` is a tensor.
    pub fn is_tensor(&self, name: &str) -> bool {
        matches!(self.arg(name), Some(Arg::Tensor(_)))
    }

    /// Whether the argument `name` is `None` or absent.
    pub fn is_none(&self, name: &str) -> bool {
        matches!(self.arg(name), None | Some(Arg::None))
    }

    /// Where the tensors of the argument `name` lie among [`Sample::inputs`].
    pub fn positions(&self, name: &str) -> Result<Range<usize>, CallError> {
        let count = self.find(name)?.tensors().len();
        let before = self.args().take_while(|&(known, _)| known != name);
        let start = before.map(|(_, arg)| arg.tensors().len()).sum();
        Ok(start..start + count)
    }

    /// This call with a library's own tensors, one for each of [`Sample::inputs`].
    pub fn bind<'a, T>(&'a self, tensors: &'a [T]) -> Args<'a, T> {
        Args {
            sample: self,
            tensors,
        }
    }

    fn find(&self, name: &str) -> Result<&Arg, CallError> {
        let missing = || CallError::Raised(format!("the call ({self}) has no argument `{name}`"));
        self.arg(name).ok_or_else(missing)
    }

    fn counted_from_start(&self, name: &str, axis: i64, rank: usize) -> Result<usize, CallError> {
        if rank == 0 && (-1..=0).contains(&axis) {
            return Err(CallError::Unsupported(
                "takes no axis of a 0-d tensor".into(),
            ));
        }
        let from_start = if axis < 0 { axis + rank as i64 } else { axis };
        from_start.try_into().map_err(|_| self.unsupported(name))
    }
}

impl Arg {
    /// Equality as PyTorch reads arguments: `1`, `1.0` and `[1, 1]` are one value.
    pub(crate) fn means(&self, value: &Arg) -> bool {
        match (self, value) {
            (Self::List(_), Self::List(_)) => self == value,
            (Self::List(items), _) => items.iter().all(|item| item.means(value)),
            _ => {
                self == value
                    || f64::from_arg(self)
                        .is_some_and(|number| Some(number) == f64::from_arg(value))
            }
        }
    }
}

/// A [`Sample`] with a library's tensors in place of its own. It has the sample's getters too.
///
/// Read sizes and dtypes from these tensors: the checker calls with others than the sample's.
pub struct Args<'a, T> {
    sample: &'a Sample,
    tensors: &'a [T],
}

impl<'a, T> Args<'a, T> {
    /// The tensor `name`. A number or `None` in its place is [`CallError::Unsupported`].
    pub fn tensor(&self, name: &str) -> Result<&'a T, CallError> {
        match self.tensors(name)? {
            [tensor] if self.is_tensor(name) => Ok(tensor),
            _ => Err(self.unsupported(name)),
        }
    }

    /// The tensor `name`, which may be `None`.
    pub fn optional(&self, name: &str) -> Result<Option<&'a T>, CallError> {
        match self.sample.find(name)? {
            Arg::None => Ok(None),
            _ => self.tensor(name).map(Some),
        }
    }

    /// The tensors in the list `name`.
    pub fn tensors(&self, name: &str) -> Result<&'a [T], CallError> {
        let count = self.tensors.len();
        let short =
            || CallError::Raised(format!("{count} tensors are too few for ({})", self.sample));
        self.tensors.get(self.positions(name)?).ok_or_else(short)
    }

    /// The call's first tensor, which most operators name `input`.
    pub fn input(&self) -> Result<&'a T, CallError> {
        let none = || CallError::Raised(format!("the call ({}) has no tensor", self.sample));
        self.tensors.first().ok_or_else(none)
    }
}

impl<T> Deref for Args<'_, T> {
    type Target = Sample;

    fn deref(&self) -> &Sample {
        self.sample
    }
}
