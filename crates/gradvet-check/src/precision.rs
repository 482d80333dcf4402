//! The error model: how much rounding a right answer may carry, and the scale it is relative to.

use crate::{Array, DType};

/// The floating formats, finest first.
pub(crate) const FORMATS: [DType; 4] = [DType::F64, DType::F32, DType::F16, DType::BF16];

/// The relative error that a right result in this format may have, before any noise is measured.
///
/// It is ε^⅔, the best that a central difference achieves in that format: 4e-11 in f64, 2e-5 in
/// f32, 1% in f16 and 4% in bf16. It leaves a third of the digits to the library's own rounding
/// and approximations.
pub(crate) fn slack(format: DType) -> f64 {
    format.epsilon().cbrt().powi(2)
}

/// What rounding leaves of a sum whose terms cancel, relative to those terms: each has been
/// through a few roundings.
pub(crate) fn leftover(format: DType) -> f64 {
    8.0 * format.epsilon()
}

/// The format with fewer digits.
pub(crate) fn coarser(a: DType, b: DType) -> DType {
    if b.epsilon() > a.epsilon() {
        b.real()
    } else {
        a.real()
    }
}

/// The coarsest format among `arrays`; f64 if none is floating.
pub(crate) fn coarsest<'a>(arrays: impl IntoIterator<Item = &'a Array>) -> DType {
    arrays
        .into_iter()
        .map(Array::dtype)
        .fold(DType::F64, coarser)
}

/// Whether the format has about three digits or fewer.
pub(crate) fn is_half(format: DType) -> bool {
    format.epsilon() > DType::F32.epsilon()
}

/// `array` in `format`, or its complex counterpart, if that is wider than what it has.
pub(crate) fn widened(array: &Array, format: DType) -> Array {
    match array.dtype() {
        dtype if dtype.epsilon() <= format.epsilon() => array.clone(),
        DType::C64 => array.cast(DType::C128),
        _ => array.cast(format),
    }
}

/// `array` in `format`, or the nearest complex dtype, if that is narrower than what it has.
pub(crate) fn narrowed(array: &Array, format: DType) -> Array {
    match array.dtype() {
        dtype if !dtype.is_differentiable() || dtype.epsilon() >= format.epsilon() => array.clone(),
        dtype if dtype.is_complex() => array.cast(DType::C64),
        _ => array.cast(format),
    }
}

/// The median magnitude of the finite values that are not zero; 0 if there are none.
pub(crate) fn typical(values: &[f64]) -> f64 {
    /// A median needs no more than this many values, however many there are.
    const ENOUGH: usize = 255;
    let counts = |value: &f64| value.is_finite() && *value != 0.0;
    let stride = (values.len() / ENOUGH) | 1;
    let mut some: Vec<f64> = values
        .iter()
        .step_by(stride)
        .copied()
        .filter(counts)
        .collect();
    if some.len() < 8 && stride > 1 {
        some = values.iter().copied().filter(counts).take(ENOUGH).collect();
    }
    median(some.into_iter().map(f64::abs).collect())
}

/// The lower median; 0 of nothing.
pub(crate) fn median(mut values: Vec<f64>) -> f64 {
    match values.len() {
        0 => 0.0,
        count => {
            *values
                .select_nth_unstable_by((count - 1) / 2, f64::total_cmp)
                .1
        }
    }
}

/// The largest magnitude, not counting NaN.
pub(crate) fn largest<'a>(values: impl IntoIterator<Item = &'a f64>) -> f64 {
    values
        .into_iter()
        .fold(0.0, |most, value| most.max(value.abs()))
}

/// A sum of terms, with the two sizes that bound its rounding error.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Sum {
    pub total: f64,
    /// The largest term.
    pub largest: f64,
    /// The sum of squares over the square of `largest`, which neither overflows nor underflows.
    squares: f64,
}

impl Sum {
    #[inline]
    pub fn add(&mut self, term: f64) {
        self.total += term;
        let size = term.abs();
        if size > self.largest {
            self.squares = 1.0 + self.squares * (self.largest / size).powi(2);
            self.largest = size;
        } else if size > 0.0 {
            self.squares += (size / self.largest).powi(2);
        }
    }

    /// The root of the sum of squares.
    pub fn norm(&self) -> f64 {
        self.largest * self.squares.sqrt()
    }
}

impl FromIterator<f64> for Sum {
    fn from_iter<I: IntoIterator<Item = f64>>(terms: I) -> Self {
        let mut sum = Self::default();
        terms.into_iter().for_each(|term| sum.add(term));
        sum
    }
}

/// The standard deviation of `values` about their mean.
pub(crate) fn deviation(values: &[f64]) -> f64 {
    let count = values.len().max(2) as f64;
    let mean = values.iter().sum::<f64>() / values.len().max(1) as f64;
    values
        .iter()
        .map(|value| value - mean)
        .collect::<Sum>()
        .norm()
        / (count - 1.0).sqrt()
}
