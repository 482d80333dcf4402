//! Element types, and rounding to them.

use super::name::{self, UnknownName};
use std::{fmt, str::FromStr};

/// The element type of an [`Array`](crate::Array).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum DType {
    F64,
    F32,
    F16,
    BF16,
    /// Two `f64`.
    C128,
    /// Two `f32`.
    C64,
    I64,
    I32,
    I16,
    I8,
    U32,
    U8,
    Bool,
}

/// Each dtype's name, then the other spellings that are read.
const NAMES: &[(DType, &[&str])] = &[
    (DType::F64, &["f64", "float64", "double"]),
    (DType::F32, &["f32", "float32", "float"]),
    (DType::F16, &["f16", "float16", "half"]),
    (DType::BF16, &["bf16", "bfloat16"]),
    (DType::C128, &["complex128", "c128", "cdouble"]),
    (DType::C64, &["complex64", "c64", "cfloat"]),
    (DType::I64, &["i64", "int64", "long"]),
    (DType::I32, &["i32", "int32"]),
    (DType::I16, &["i16", "int16"]),
    (DType::I8, &["i8", "int8"]),
    (DType::U32, &["u32", "uint32"]),
    (DType::U8, &["u8", "uint8"]),
    (DType::Bool, &["bool"]),
];

impl DType {
    /// Every dtype, the floating ones first.
    pub fn all() -> impl Iterator<Item = DType> {
        NAMES.iter().map(|&(dtype, _)| dtype)
    }

    /// The name used in reports and on the command line.
    pub fn name(self) -> &'static str {
        NAMES[self as usize].1[0]
    }

    /// Whether this is a real floating type.
    pub fn is_float(self) -> bool {
        matches!(self, Self::F64 | Self::F32 | Self::F16 | Self::BF16)
    }

    /// Whether this is a complex type.
    pub fn is_complex(self) -> bool {
        matches!(self, Self::C128 | Self::C64)
    }

    /// Whether values of this type can carry a derivative: it is floating or complex.
    pub fn is_differentiable(self) -> bool {
        self.is_float() || self.is_complex()
    }

    /// The type of a complex number's parts; any other type is its own.
    #[inline]
    pub fn real(self) -> DType {
        match self {
            Self::C128 => Self::F64,
            Self::C64 => Self::F32,
            other => other,
        }
    }

    /// The gap between 1 and the next number; 0 for integers and bool.
    #[inline]
    pub fn epsilon(self) -> f64 {
        self.format().map_or(0.0, |format| format.epsilon)
    }

    /// The largest finite value.
    #[inline]
    pub fn max_value(self) -> f64 {
        self.format()
            .map_or_else(|| self.integer_range().1 as f64, |format| format.max)
    }

    /// The smallest positive normal value; 1 for integers and bool.
    #[inline]
    pub fn min_positive(self) -> f64 {
        self.format().map_or(1.0, |format| format.min_positive)
    }

    /// The nearest value of this type, rounded once, with ties to even.
    /// Integer types truncate and saturate.
    #[inline]
    pub fn round(self, value: f64) -> f64 {
        match self.real() {
            Self::F64 => value,
            Self::F32 => f64::from(value as f32),
            Self::F16 | Self::BF16 if !value.is_finite() => value,
            Self::F16 | Self::BF16 => {
                // The last place of `shift` is one ulp, so adding it rounds to the nearest even one.
                let shift = self.ulp(value).min(self.max_value()) * (1.5 / f64::EPSILON);
                let rounded = ((value + shift) - shift).copysign(value);
                if rounded.abs() > self.max_value() {
                    f64::INFINITY.copysign(value)
                } else {
                    rounded
                }
            }
            _ => self.saturate(value as i64, value != 0.0) as f64,
        }
    }

    /// The spacing of this type's values at `value`.
    #[inline]
    pub(crate) fn ulp(self, value: f64) -> f64 {
        binade(value).max(self.min_positive()) * self.epsilon()
    }

    /// The real format of the two that has fewer digits.
    pub(crate) fn coarser(self, other: Self) -> Self {
        if other.epsilon() > self.epsilon() {
            other.real()
        } else {
            self.real()
        }
    }

    /// Whether the format has about three digits or fewer.
    pub(crate) fn is_half(self) -> bool {
        self.epsilon() > Self::F32.epsilon()
    }

    /// The floating formats with fewer digits than this one, finest first.
    pub(crate) fn narrower(self) -> impl DoubleEndedIterator<Item = Self> {
        let formats = [Self::F32, Self::F16, Self::BF16].into_iter();
        formats.filter(move |format| format.epsilon() > self.epsilon())
    }

    /// How many reals make one element.
    pub(crate) fn parts(self) -> usize {
        if self.is_complex() { 2 } else { 1 }
    }

    pub(super) fn saturate(self, value: i64, nonzero: bool) -> i64 {
        let (low, high) = self.integer_range();
        match self {
            Self::Bool => i64::from(nonzero),
            _ => value.clamp(low, high),
        }
    }

    pub(super) fn integer_range(self) -> (i64, i64) {
        match self {
            Self::I32 => (i32::MIN.into(), i32::MAX.into()),
            Self::I16 => (i16::MIN.into(), i16::MAX.into()),
            Self::I8 => (i8::MIN.into(), i8::MAX.into()),
            Self::U32 => (0, u32::MAX.into()),
            Self::U8 => (0, u8::MAX.into()),
            Self::Bool => (0, 1),
            _ => (i64::MIN, i64::MAX),
        }
    }

    #[inline]
    fn format(self) -> Option<Format> {
        use half::{bf16, f16};
        const F16: [f64; 3] = [
            f16::EPSILON.to_f64_const(),
            f16::MIN_POSITIVE.to_f64_const(),
            f16::MAX.to_f64_const(),
        ];
        const BF16: [f64; 3] = [
            bf16::EPSILON.to_f64_const(),
            bf16::MIN_POSITIVE.to_f64_const(),
            bf16::MAX.to_f64_const(),
        ];
        let [epsilon, min_positive, max] = match self.real() {
            Self::F64 => [f64::EPSILON, f64::MIN_POSITIVE, f64::MAX],
            Self::F32 => [f32::EPSILON, f32::MIN_POSITIVE, f32::MAX].map(f64::from),
            Self::F16 => F16,
            Self::BF16 => BF16,
            _ => return None,
        };
        Some(Format {
            epsilon,
            min_positive,
            max,
        })
    }
}

struct Format {
    epsilon: f64,
    min_positive: f64,
    max: f64,
}

/// Whether `x` is the lowest number of a format, from which no step down can be taken.
pub(crate) fn is_lowest(x: f64) -> bool {
    x < -6e4 && FORMATS.iter().any(|it| x == -it.max_value())
}

/// Whether `x` is one of the numbers that people add to a logit to hide it.
pub(crate) fn hides(x: f64) -> bool {
    let power_of_ten = || -(10f64.powi((-x).log10().round() as i32));
    x < -9e3
        && (is_lowest(x)
            || FORMATS.iter().any(|it| it.round(power_of_ten()) == x)
            || x.is_infinite())
}

const FORMATS: [DType; 4] = [DType::F64, DType::F32, DType::F16, DType::BF16];

/// The power of two at or below `|value|`; 0 for zero and subnormals.
#[inline]
pub(crate) fn binade(value: f64) -> f64 {
    f64::from_bits(value.to_bits() & f64::INFINITY.to_bits())
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for DType {
    type Err = UnknownName;

    fn from_str(text: &str) -> Result<Self, UnknownName> {
        name::parse("dtype", text, NAMES)
    }
}

name::serde_by_name!(DType);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn half_precision_rounds_once() {
        let just_past_a_tie = 1.0 + 2f64.powi(-11) + 2f64.powi(-40);
        assert_eq!(DType::F16.round(just_past_a_tie), 1.0 + 2f64.powi(-10));
        assert_eq!(DType::F16.round(1.0 + 2f64.powi(-11)), 1.0);
        assert_eq!(DType::F16.round(65520.0), f64::INFINITY);
        assert_eq!(DType::F16.round(4e-8), 2f64.powi(-24));
        assert_eq!(DType::BF16.round(-257.5), -258.0);
    }

    #[test]
    fn names_are_read_as_people_write_them() {
        for dtype in DType::all() {
            assert_eq!(dtype.name().parse(), Ok(dtype));
        }
        assert_eq!(" Float32 ".parse(), Ok(DType::F32));
        let message = "bf61".parse::<DType>().unwrap_err().to_string();
        assert!(message.contains("did you mean `bf16`"), "{message}");
    }
}
