//! Arguments with their type known only at run time.

use std::fmt;

use super::{Limit, Operand};
use crate::{Axes, DType, Device, Dim, Element, ErrorKind, Index, Result, Scalar, Shape, Tensor};

/// An argument of an operator.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Arg {
    /// An option left unset. As a list of dimensions, all of them.
    None,
    /// A number or a truth value.
    Scalar(Scalar),
    /// A tensor.
    Tensor(Tensor),
    /// A list of tensors.
    Tensors(Vec<Tensor>),
    /// A list of integers: sizes or dimensions.
    Ints(Vec<Dim>),
    /// A list of real numbers.
    Floats(Vec<f64>),
    /// A string, or the name of a choice such as a loss's reduction.
    Text(String),
    /// A dtype.
    DType(DType),
    /// A device.
    Device(Device),
    /// What stands between the brackets of `x[...]`.
    Indices(Vec<Index>),
}

impl fmt::Display for Arg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::None => f.write_str("None"),
            Self::Scalar(scalar) => scalar.fmt(f),
            Self::Tensor(tensor) => write!(f, "{}{:?}", tensor.dtype(), tensor.shape()),
            Self::Tensors(tensors) => write!(f, "{} tensors", tensors.len()),
            Self::Ints(ints) => write!(f, "{ints:?}"),
            Self::Floats(floats) => write!(f, "{floats:?}"),
            Self::Text(text) => write!(f, "{text:?}"),
            Self::DType(dtype) => dtype.fmt(f),
            Self::Device(device) => device.fmt(f),
            Self::Indices(indices) => write!(f, "{indices:?}"),
        }
    }
}

macro_rules! args_from {
    ($([$($generics:tt)*] |$value:ident: $type:ty| $arg:expr;)*) => {$(
        impl<$($generics)*> From<$type> for Arg {
            fn from($value: $type) -> Self {
                $arg
            }
        }
    )*};
}
args_from! {
    [T: Element] |number: T| Self::Scalar(number.into());
    [] |scalar: Scalar| Self::Scalar(scalar);
    [] |size: Dim| Self::Scalar(size.into());
    [] |tensor: Tensor| Self::Tensor(tensor);
    [] |tensor: &Tensor| Self::Tensor(tensor.clone());
    [] |tensors: Vec<Tensor>| Self::Tensors(tensors);
    [] |ints: &[i64]| Self::Ints(ints.iter().map(|&int| int.into()).collect());
    [const N: usize] |ints: [i64; N]| ints[..].into();
    [] |text: &str| Self::Text(text.to_owned());
    [] |dtype: DType| Self::DType(dtype);
    [] |device: Device| Self::Device(device);
    [] |indices: Vec<Index>| Self::Indices(indices);
    [] |option: Option<Arg>| option.unwrap_or(Self::None);
}

/// The type of an operator's parameter.
pub(crate) trait Param {
    /// This type, borrowing from an [`Arg`].
    type Read<'a>;
    fn to_arg(&self) -> Arg;
    fn read(arg: &Arg) -> Option<Self::Read<'_>>;

    fn accepts(arg: &Arg) -> bool {
        Self::read(arg).is_some()
    }
}

macro_rules! params {
    ($($type:ty as $read:ty, |$value:ident| $to_arg:expr, { $($pattern:pat => $result:expr),+ })*) => {$(
        impl Param for $type {
            type Read<'a> = $read;

            fn to_arg(&self) -> Arg {
                let $value = self;
                $to_arg
            }

            fn read(arg: &Arg) -> Option<Self::Read<'_>> {
                match arg {
                    $($pattern => Some($result),)+
                    _ => None,
                }
            }
        }
    )*};
}
params! {
    &Tensor as &'a Tensor, |tensor| (*tensor).into(), { Arg::Tensor(tensor) => tensor }
    &[Tensor] as &'a [Tensor], |tensors| tensors.to_vec().into(), { Arg::Tensors(tensors) => tensors }
    &[Index] as &'a [Index], |indices| indices.to_vec().into(), { Arg::Indices(indices) => indices }
    &[f64] as &'a [f64], |floats| Arg::Floats(floats.to_vec()), { Arg::Floats(floats) => floats }
    &str as &'a str, |text| (*text).into(), { Arg::Text(text) => text }
    bool as bool, |flag| (*flag).into(), { Arg::Scalar(Scalar::Bool(flag)) => *flag }
    i64 as i64, |int| (*int).into(), { Arg::Scalar(Scalar::Int(int)) => *int }
    f64 as f64, |real| (*real).into(), { Arg::Scalar(scalar) => scalar.real()? }
    Scalar as Scalar, |scalar| (*scalar).into(), { Arg::Scalar(scalar) => *scalar }
    DType as DType, |dtype| (*dtype).into(), { Arg::DType(dtype) => *dtype }
    Device as Device, |device| (*device).into(), { Arg::Device(device) => *device }
    Dim as Dim, |size| (*size).into(), {
        Arg::Scalar(Scalar::Int(size)) => (*size).into(),
        Arg::Scalar(Scalar::Size(size)) => *size
    }
    Shape as Shape, |shape| Arg::Ints(shape.to_vec()), {
        Arg::Ints(sizes) => sizes.into(),
        size @ Arg::Scalar(_) => Dim::read(size)?.into()
    }
    Axes as Axes, |axes| if axes.is_empty() { Arg::None } else { axes[..].into() }, {
        Arg::None => Axes::default(),
        Arg::Ints(dims) => dims.iter().map(|dim| dim.known()).collect::<Option<_>>()?,
        Arg::Scalar(Scalar::Int(dim)) => (*dim).into()
    }
    Operand as Operand, |operand| match operand {
        Operand::Tensor(tensor) => tensor.into(),
        Operand::Scalar(scalar) => (*scalar).into(),
    }, {
        Arg::Tensor(tensor) => tensor.into(),
        Arg::Scalar(scalar) => (*scalar).into()
    }
}

impl<T: Param> Param for Option<T> {
    type Read<'a> = Option<T::Read<'a>>;

    fn to_arg(&self) -> Arg {
        self.as_ref().map_or(Arg::None, T::to_arg)
    }

    fn read(arg: &Arg) -> Option<Self::Read<'_>> {
        if let Arg::None = arg {
            Some(None)
        } else {
            T::read(arg).map(Some)
        }
    }
}

impl Param for Limit {
    type Read<'a> = Self;

    fn to_arg(&self) -> Arg {
        self.0.to_arg()
    }

    fn read(arg: &Arg) -> Option<Self> {
        Option::<Operand>::read(arg).map(Self)
    }
}

/// Defines a public enum that an operator can take, with PyTorch's string for each variant.
macro_rules! choices {
    ($(#[$meta:meta])* pub enum $name:ident { $($(#[$doc:meta])* $variant:ident = $text:literal,)+ }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$doc])* $variant,)+
        }

        impl $crate::dispatch::Param for $name {
            type Read<'a> = Self;

            fn to_arg(&self) -> $crate::dispatch::Arg {
                match self {
                    $(Self::$variant => $text.into(),)+
                }
            }

            fn read(arg: &$crate::dispatch::Arg) -> Option<Self> {
                match <&str as $crate::dispatch::Param>::read(arg)? {
                    $($text => Some(Self::$variant),)+
                    _ => None,
                }
            }
        }
    };
}
pub(crate) use choices;

/// Reads arguments one after another.
pub(crate) struct Reader<'a>(std::slice::Iter<'a, Arg>);

impl<'a> Reader<'a> {
    pub(crate) fn new(args: &'a [Arg]) -> Self {
        Self(args.iter())
    }

    #[inline(never)]
    pub(crate) fn next<T: Param>(&mut self) -> Result<T::Read<'a>> {
        let arg = self.0.next().unwrap_or(&Arg::None);
        T::read(arg).ok_or_else(|| {
            ErrorKind::Argument(format!("this form cannot take {arg} as an argument")).into()
        })
    }
}

/// The type of an operator's result.
pub(crate) trait Returned: Sized {
    fn into_tensors(self) -> Vec<Tensor>;
    fn from_tensors(tensors: Vec<Tensor>) -> Option<Self>;

    #[inline(never)]
    fn listed(result: Result<Self>) -> Result<Vec<Tensor>> {
        result.map(Self::into_tensors)
    }
}

impl Returned for Vec<Tensor> {
    fn into_tensors(self) -> Vec<Tensor> {
        self
    }

    fn from_tensors(tensors: Vec<Tensor>) -> Option<Self> {
        Some(tensors)
    }
}

macro_rules! returned {
    ($($type:ty, $pattern:tt, [$($part:ident),+];)*) => {$(
        impl Returned for $type {
            fn into_tensors(self) -> Vec<Tensor> {
                let $pattern = self;
                vec![$($part),+]
            }

            fn from_tensors(tensors: Vec<Tensor>) -> Option<Self> {
                let [$($part),+] = tensors.try_into().ok()?;
                Some($pattern)
            }
        }
    )*};
}
returned! {
    Tensor, a, [a];
    (Tensor, Tensor), (a, b), [a, b];
    (Tensor, Tensor, Tensor), (a, b, c), [a, b, c];
    (Tensor, Tensor, Tensor, Tensor), (a, b, c, d), [a, b, c, d];
}
