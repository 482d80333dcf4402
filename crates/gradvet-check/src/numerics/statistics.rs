//! Sizes and sums of many numbers.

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

/// The largest finite magnitude; 0 of nothing.
pub(crate) fn largest<'a>(values: impl IntoIterator<Item = &'a f64>) -> f64 {
    let finite = values.into_iter().filter(|value| value.is_finite());
    finite.fold(0.0, |most, value| most.max(value.abs()))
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
        } else if size > 0.0 && size.is_finite() {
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

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::numerics::seeded::config())]

        #[test]
        fn a_norm_neither_overflows_nor_underflows(
            terms in prop::collection::vec(-1.0..1.0, 1..20),
            exponent in -900..900,
        ) {
            let scale = 2f64.powi(exponent);
            let plain = terms.iter().map(|term| term * term).sum::<f64>().sqrt();
            let sum: Sum = terms.iter().map(|term| term * scale).collect();
            prop_assert!((sum.norm() / scale - plain).abs() <= 1e-14 * plain);
        }
    }

    #[test]
    fn the_typical_value_ignores_zeros_and_infinities() {
        assert_eq!(typical(&[0.0, 0.0, -3.0, f64::INFINITY, 1.0, 5.0]), 3.0);
    }
}
