//! Element types and PyTorch's rules for mixing them.

use std::fmt;

/// The type of a tensor's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DType {
    /// `bool`.
    Bool,
    /// `u8`.
    U8,
    /// `i32`.
    I32,
    /// `i64`.
    I64,
    /// IEEE half precision.
    F16,
    /// bfloat16.
    BF16,
    /// `f32`.
    F32,
    /// `f64`.
    F64,
    /// A pair of `f32`.
    Complex64,
    /// A pair of `f64`.
    Complex128,
}

use DType::{BF16, Bool, Complex64, Complex128, F16, F32, F64, I32, I64, U8};

impl DType {
    /// Every dtype.
    pub const ALL: &[Self] = &[
        Bool, U8, I32, I64, F16, BF16, F32, F64, Complex64, Complex128,
    ];

    /// The name, such as `f32` or `complex64`.
    pub const fn name(self) -> &'static str {
        match self {
            Bool => "bool",
            U8 => "u8",
            I32 => "i32",
            I64 => "i64",
            F16 => "f16",
            BF16 => "bf16",
            F32 => "f32",
            F64 => "f64",
            Complex64 => "complex64",
            Complex128 => "complex128",
        }
    }

    /// The bytes in one element.
    pub const fn size(self) -> usize {
        match self {
            Bool | U8 => 1,
            F16 | BF16 => 2,
            I32 | F32 => 4,
            I64 | F64 | Complex64 => 8,
            Complex128 => 16,
        }
    }

    /// Whether this is a real floating-point type.
    pub const fn is_float(self) -> bool {
        matches!(self, F16 | BF16 | F32 | F64)
    }

    /// Whether this is a complex type.
    pub const fn is_complex(self) -> bool {
        matches!(self, Complex64 | Complex128)
    }

    /// Whether this is an integer type. `bool` is not.
    pub const fn is_integer(self) -> bool {
        matches!(self, U8 | I32 | I64)
    }

    /// Whether tensors of this type can have gradients: it is floating-point or complex.
    pub const fn is_differentiable(self) -> bool {
        self.is_float() || self.is_complex()
    }

    /// The type of a complex type's parts. Any other type is its own.
    pub const fn to_real(self) -> Self {
        match self {
            Complex64 => F32,
            Complex128 => F64,
            real => real,
        }
    }

    /// The smallest type that both convert to, as `torch.promote_types`.
    pub fn promote(self, other: Self) -> Self {
        match (self, other) {
            (F16, BF16) | (BF16, F16) => F32,
            (F64, Complex64) | (Complex64, F64) => Complex128,
            _ if self as u8 >= other as u8 => self,
            _ => other,
        }
    }

    /// Whether a result of this type may be stored as `target`, as `torch.can_cast`: it may lose
    /// precision, but not its category.
    pub fn can_cast(self, target: Self) -> bool {
        self.category() <= target.category()
    }

    /// Bool, integer, float and complex, in rising order.
    fn category(self) -> u8 {
        match self {
            Bool => 0,
            U8 | I32 | I64 => 1,
            F16 | BF16 | F32 | F64 => 2,
            Complex64 | Complex128 => 3,
        }
    }

    /// Promotes with an operand of lower priority, which counts only if its category is higher.
    pub(crate) fn promote_weak(self, weak: Self) -> Self {
        if weak.can_cast(self) {
            self
        } else if self.is_float() {
            self.promote(Complex64)
        } else {
            weak
        }
    }

    /// The type in which a chain of operations is done before one rounding: `f32` for the halves.
    pub(crate) const fn widened(self) -> Self {
        match self {
            F16 | BF16 => F32,
            other => other,
        }
    }

    /// The result type of a function such as `sin`: `f32` for integers and `bool`.
    pub(crate) const fn or_float(self) -> Self {
        if self.is_differentiable() { self } else { F32 }
    }

    /// The result type of a sum or product: `i64` for integers and `bool`.
    pub(crate) const fn or_i64(self) -> Self {
        if self.is_differentiable() { self } else { I64 }
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
