//! The Rust types of elements, and conversion between them with one rounding.

use half::{bf16, f16};
use num_complex::{Complex32, Complex64};

use crate::{DType, Scalar};

/// A Rust type that a tensor can hold. The trait is sealed.
pub trait Element: sealed::Convert + Copy + Send + Sync + 'static {
    /// The matching dtype.
    const DTYPE: DType;
}

mod sealed {
    use crate::Scalar;

    pub trait Convert: Sized {
        /// How the element is stored: `bool` as a byte, the others as they are.
        type Raw: bytemuck::Pod + Send + Sync;
        fn to_raw(self) -> Self::Raw;
        fn from_raw(raw: Self::Raw) -> Self;
        fn to_scalar(self) -> Scalar;
        fn from_scalar(value: Scalar) -> Self;
    }
}

fn to_complex(value: Scalar) -> Complex64 {
    match value {
        Scalar::Complex(value) => value,
        Scalar::Size(size) => size.known().map_or(f64::NAN, |size| size as f64).into(),
        real => real.real().unwrap_or(f64::NAN).into(),
    }
}

fn to_integer(value: Scalar) -> i64 {
    match value {
        Scalar::Int(value) => value,
        other => to_complex(other).re as i64,
    }
}

fn to_single(value: Scalar) -> f32 {
    match value {
        Scalar::Int(value) => value as f32,
        other => to_complex(other).re as f32,
    }
}

/// Rounds an inexact value to the neighbouring `f32` whose last bit is odd. Rounding that to a
/// narrower type gives what a single rounding would.
fn round_to_odd(value: Scalar) -> f32 {
    let wide = to_complex(value).re;
    let nearest = wide as f32;
    if !nearest.is_finite() || f64::from(nearest) == wide || nearest.to_bits() & 1 == 1 {
        nearest
    } else if f64::from(nearest) < wide {
        nearest.next_up()
    } else {
        nearest.next_down()
    }
}

macro_rules! elements {
    ($($type:ty, $dtype:ident, $to_scalar:expr, $from_scalar:expr;)*) => {$(
        impl Element for $type {
            const DTYPE: DType = DType::$dtype;
        }

        impl sealed::Convert for $type {
            type Raw = Self;

            #[inline]
            fn to_raw(self) -> Self {
                self
            }

            #[inline]
            fn from_raw(raw: Self) -> Self {
                raw
            }

            #[inline]
            fn to_scalar(self) -> Scalar {
                let convert: fn(Self) -> Scalar = $to_scalar;
                convert(self)
            }

            #[inline]
            fn from_scalar(value: Scalar) -> Self {
                let convert: fn(Scalar) -> Self = $from_scalar;
                convert(value)
            }
        }
    )*};
}
elements! {
    u8, U8, |x| Scalar::Int(x.into()), |x| to_integer(x) as u8;
    i32, I32, |x| Scalar::Int(x.into()), |x| to_integer(x) as i32;
    i64, I64, Scalar::Int, to_integer;
    f16, F16, |x| Scalar::Float(x.into()), |x| f16::from_f32(round_to_odd(x));
    bf16, BF16, |x| Scalar::Float(x.into()), |x| bf16::from_f32(round_to_odd(x));
    f32, F32, |x| Scalar::Float(x.into()), to_single;
    f64, F64, Scalar::Float, |x| to_complex(x).re;
    Complex32, Complex64,
        |z| Scalar::Complex(Complex64::new(z.re.into(), z.im.into())),
        |z| Complex32::new(to_single(z), to_complex(z).im as f32);
    Complex64, Complex128, Scalar::Complex, to_complex;
}

impl Element for bool {
    const DTYPE: DType = DType::Bool;
}

impl sealed::Convert for bool {
    type Raw = u8;

    #[inline]
    fn to_raw(self) -> u8 {
        self.into()
    }

    #[inline]
    fn from_raw(raw: u8) -> Self {
        raw != 0
    }

    fn to_scalar(self) -> Scalar {
        Scalar::Bool(self)
    }

    fn from_scalar(value: Scalar) -> Self {
        to_complex(value) != Complex64::ZERO
    }
}

/// Calls the generic function `$function::<T>` for the element type `T` of a dtype.
macro_rules! with_element {
    ($dtype:expr, $function:ident($($argument:expr),*)) => {
        match $dtype {
            $crate::DType::Bool => $function::<bool>($($argument),*),
            $crate::DType::U8 => $function::<u8>($($argument),*),
            $crate::DType::I32 => $function::<i32>($($argument),*),
            $crate::DType::I64 => $function::<i64>($($argument),*),
            $crate::DType::F16 => $function::<half::f16>($($argument),*),
            $crate::DType::BF16 => $function::<half::bf16>($($argument),*),
            $crate::DType::F32 => $function::<f32>($($argument),*),
            $crate::DType::F64 => $function::<f64>($($argument),*),
            $crate::DType::Complex64 => $function::<num_complex::Complex32>($($argument),*),
            $crate::DType::Complex128 => $function::<num_complex::Complex64>($($argument),*),
        }
    };
}
pub(crate) use with_element;
