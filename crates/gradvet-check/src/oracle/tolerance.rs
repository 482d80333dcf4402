//! The terms of the error budget that follow from a format alone.

use crate::model::DType;

/// A derivative passes only if a relative error this large would have been caught.
pub(crate) const COARSEST_RESOLUTION: f64 = 0.25;

/// The relative error that a right result may have before any noise is measured.
///
/// It is ε^⅔, the best that a central difference achieves: 4e-11 in f64, 2e-5 in f32, 1% in f16
/// and 4% in bf16. It leaves a third of the digits to the library's rounding and approximations.
pub(crate) fn relative(format: DType) -> f64 {
    format.epsilon().cbrt().powi(2)
}

/// What rounding leaves of terms that cancel, relative to those terms. Each has been through a
/// few roundings.
pub(crate) fn cancellation(format: DType) -> f64 {
    (8.0 * format.epsilon()).min(relative(format))
}

/// The most that repeatable rounding noise may be of a result: two thirds of its digits.
pub(crate) fn repeatable_noise(format: DType) -> f64 {
    format.epsilon().cbrt()
}

/// The most that two runs may differ. Sums are reordered, and some are kept in f32.
pub(crate) fn reordering(format: DType) -> f64 {
    relative(format.coarser(DType::F32))
}

/// The absolute error of a value that underflows. Processors may flush subnormal numbers to zero,
/// but not those of f16, which they compute in f32.
pub(crate) fn underflow(format: DType) -> f64 {
    match format {
        DType::F16 => format.min_positive() * format.epsilon(),
        _ => format.min_positive(),
    }
}

/// Sums on the way to a result this large may overflow, although the result does not.
pub(crate) fn near_overflow(format: DType) -> f64 {
    format.max_value() / 16.0
}

/// An error of this many times the gaps hides in `draws` random projections once in 10,000 checks.
pub(crate) fn margin(draws: usize) -> f64 {
    0.8 * 1e4f64.powf(1.0 / draws as f64)
}

/// The resolution beyond which a derivative that is only meant to `rtol` is not worth more calls.
pub(crate) fn meant_resolution(rtol: f64) -> f64 {
    16.0 * rtol
}

/// A staircase whose steps are up to this many ulps of the input is rounding, whatever the
/// derivative says: `log(1 + x)` has such steps at any tiny `x`.
pub(super) const ROUNDING_STEP: f64 = 64.0;

/// The highest jump that a cast to f32 makes among terms of this `size`. Those of `round(x, 5)` are
/// as close together, but higher.
pub(super) fn cast_jump(size: f64) -> f64 {
    2.0 * DType::F32.epsilon() * size
}
