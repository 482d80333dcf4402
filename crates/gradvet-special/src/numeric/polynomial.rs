//! Polynomials and their ratios.

/// The polynomial with these coefficients, constant term first.
#[inline(always)]
pub fn horner<const N: usize>(coefficients: &[f64; N], x: f64) -> f64 {
    let mut sum = coefficients[N - 1];
    for k in (0..N - 1).rev() {
        sum = sum.mul_add(x, coefficients[k]);
    }
    sum
}

/// The same from its even and its odd terms, which the processor can work on side by side.
#[inline(always)]
pub fn horner_in_two<const N: usize>(coefficients: &[f64; N], x: f64) -> f64 {
    let square = x * x;
    let (mut ahead, mut behind) = (coefficients[N - 1], coefficients[N - 2]);
    for k in (0..N - 2).rev() {
        (ahead, behind) = (behind, ahead.mul_add(square, coefficients[k]));
    }
    ahead.mul_add(x, behind)
}

/// A ratio of polynomials.
#[derive(Clone, Copy)]
pub struct Rational<const P: usize, const Q: usize> {
    pub numerator: [f64; P],
    pub denominator: [f64; Q],
}

impl<const P: usize, const Q: usize> Rational<P, Q> {
    /// The numerator and the denominator, for callers that share one division among several ratios.
    #[inline(always)]
    pub fn parts(&self, x: f64) -> (f64, f64) {
        (horner(&self.numerator, x), horner(&self.denominator, x))
    }

    #[inline(always)]
    pub fn at(&self, x: f64) -> f64 {
        let (numerator, denominator) = self.parts(x);
        numerator / denominator
    }
}
