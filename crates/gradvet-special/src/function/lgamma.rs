//! ln |Γ(x)|, with full relative accuracy at its roots.

use std::f64::consts::PI;

use qd::Quad;

use super::{ASYMPTOTIC, ASYMPTOTIC_DOUBLE, Sinc, is_pole};
use crate::coefficients::gamma::{LGAMMA, LN_SQRT_TAU, STIRLING_SERIES};
use crate::numeric::double::{self, wide};
use crate::numeric::{Kernel, cancelled, horner, ln, select};

#[derive(Clone, Copy)]
pub struct Lgamma;

impl Kernel for Lgamma {
    #[inline(always)]
    fn covers(&self, x: f64) -> bool {
        (f64::MIN_POSITIVE..=f64::MAX).contains(&x)
    }

    #[inline(always)]
    fn vectorised(&self, x: f64) -> f64 {
        // Below 1/2, ln Γ(x) = ln Γ(x + 1) − ln x.
        let (is_small, is_large) = (x < 0.5, x >= ASYMPTOTIC);
        let (above, below) = LGAMMA.parts(select(is_small, x + 1.0, x));
        let quotient = select(is_large, 1.0, above) / select(is_large, x, below);
        let logarithm = ln(x);
        let roots = (x - 1.0) * select(is_small, x, x - 2.0);
        let fitted = roots.mul_add(quotient, select(is_small, -logarithm, 0.0));
        let constant = stirling_remainder(quotient) + (LN_SQRT_TAU.0 - 0.5);
        let stirling = (x - 0.5).mul_add(logarithm - 1.0, constant);
        select(is_large, stirling, fitted)
    }

    fn elsewhere(&self, x: f64) -> f64 {
        if is_pole(x) || x.is_infinite() {
            f64::INFINITY
        } else if x.abs() < f64::MIN_POSITIVE || x.is_nan() {
            -libm::log(x.abs())
        } else {
            reflected(x)
        }
    }
}

/// ln Γ(x) − (x − 1/2) ln x + x − ln √(2π), from 1/x, for x ≥ `ASYMPTOTIC`.
#[inline(always)]
pub fn stirling_remainder(reciprocal: f64) -> f64 {
    const SERIES: [f64; 8] = double::leading(&STIRLING_SERIES);
    reciprocal * horner(&SERIES, reciprocal * reciprocal)
}

/// ln Γ(1 + a) for 0 ≤ a ≤ 9, free of the rounding of 1 + a.
pub fn lgamma_1p(a: f64) -> f64 {
    a * (a - 1.0) * LGAMMA.at(1.0 + a)
}

/// For x < 0, from Γ(x) Γ(−x) = −1 / (x² sinc x).
fn reflected(x: f64) -> f64 {
    let mirror = Lgamma.at(-x);
    let ln_size = libm::log(-x);
    let value = -libm::log((x * Sinc.at(x)).abs()) - (ln_size + mirror);
    if cancelled(value, mirror.abs() + ln_size.abs() + 1.0) {
        lgamma_double(wide(x)).0
    } else {
        value
    }
}

/// ln |Γ(x)| in double-double. It takes a step for each unit below `ASYMPTOTIC_DOUBLE`; the
/// reflection formula cancels only for x > −30.
pub fn lgamma_double(mut x: Quad) -> Quad {
    let mut product = Quad::ONE;
    while x.0 < ASYMPTOTIC_DOUBLE {
        product *= x;
        x += Quad::ONE;
    }
    let reciprocal = x.recip();
    let remainder = reciprocal * double::series(&STIRLING_SERIES, reciprocal * reciprocal);
    (x - wide(0.5)) * double::ln(x) - x + LN_SQRT_TAU + remainder - double::ln(product.abs())
}

pub fn mvlgamma(x: f64, p: i64) -> f64 {
    let terms = (0..p).map(|j| Lgamma.at(x - 0.5 * j as f64));
    let constant = 0.25 * p as f64 * (p - 1) as f64 * libm::log(PI);
    let (mut sum, mut magnitude) = (wide(constant), constant);
    for term in terms {
        sum += wide(term);
        magnitude += term.abs();
    }
    if sum.0.is_finite() { sum.0 } else { magnitude }
}
