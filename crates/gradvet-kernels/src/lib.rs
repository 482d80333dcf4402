//! The hot loops of `gradvet-tensor`, on plain slices. They live apart so that they are compiled
//! once, at full optimisation. This crate is internal and makes no promise of stability.

#![doc(hidden)]

pub mod convolution;
mod dispatch;
mod exponential;
mod matmul;
mod norm;
pub mod parallel;
mod rows;

pub use matmul::{Matrix, Product};
pub use norm::RowNorm;

/// Defines the kernels of one float type.
macro_rules! float_kernels {
    ($float:ident) => {
        use crate::dispatch::vectorised;

        crate::exponential::exponential_kernels!($float);
        crate::rows::row_kernels!($float);
        crate::norm::norm_kernels!($float);
    };
}

/// Kernels on `f32`.
pub mod single {
    type Bits = i32;
    /// The Taylor series of `exp` on ±ln(2)/2 is below half an ulp after this degree.
    const EXP_DEGREE: usize = 7;
    /// `exp` is 0 below the first and infinite above the second.
    const EXP_RANGE: (f32, f32) = (-104.0, 89.0);
    /// ln 2 minus its nearest `f32`.
    const LN_2_TAIL: f32 = (std::f64::consts::LN_2 - std::f32::consts::LN_2 as f64) as f32;
    float_kernels!(f32);
}

/// Kernels on `f64`.
pub mod double {
    type Bits = i64;
    /// The Taylor series of `exp` on ±ln(2)/2 is below half an ulp after this degree.
    const EXP_DEGREE: usize = 13;
    /// `exp` is 0 below the first and infinite above the second.
    const EXP_RANGE: (f64, f64) = (-746.0, 710.0);
    /// ln 2 minus its nearest `f64`.
    const LN_2_TAIL: f64 = 2.319_046_813_846_299_6e-17;
    float_kernels!(f64);
}
