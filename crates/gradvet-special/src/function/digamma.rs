//! ψ(x), with full relative accuracy at its roots.

use std::f64::consts::PI;

use qd::Quad;

use super::{ASYMPTOTIC, ASYMPTOTIC_DOUBLE, is_pole};
use crate::coefficients::gamma::{DIGAMMA, DIGAMMA_ROOT, DIGAMMA_SERIES};
use crate::numeric::double::{self, wide};
use crate::numeric::{Kernel, cancelled, horner, ln, nearest_offset, select, sin_cos_pi};

/// Closer to 0 than this, ψ(x) rounds to −1/x.
const TINY: f64 = 1e-18;

#[derive(Clone, Copy)]
pub struct Digamma;

impl Kernel for Digamma {
    #[inline(always)]
    fn covers(&self, x: f64) -> bool {
        (TINY..=f64::MAX).contains(&x)
    }

    #[inline(always)]
    fn vectorised(&self, x: f64) -> f64 {
        let is_large = x >= ASYMPTOTIC;
        let (above, below) = DIGAMMA.parts(x);
        let from_root = (x - DIGAMMA_ROOT.0) - DIGAMMA_ROOT.1;
        let quotient = select(is_large, 1.0, from_root * above) / select(is_large, x, x * below);
        select(is_large, ln(x) - ln_minus_digamma(quotient), quotient)
    }

    fn elsewhere(&self, x: f64) -> f64 {
        if x.abs() < TINY {
            -1.0 / x
        } else if is_pole(x) {
            f64::NAN
        } else if x < 0.0 {
            reflected(x)
        } else {
            x
        }
    }
}

/// ln x − ψ(x), from 1/x, for x ≥ `ASYMPTOTIC`.
#[inline(always)]
pub fn ln_minus_digamma(reciprocal: f64) -> f64 {
    const SERIES: [f64; 8] = double::leading(&DIGAMMA_SERIES);
    reciprocal * reciprocal.mul_add(horner(&SERIES, reciprocal * reciprocal), 0.5)
}

/// For x < 0, from ψ(x) = ψ(1 − x) − π cot πx.
fn reflected(x: f64) -> f64 {
    let mirror = Digamma.at(1.0 - x);
    let (sin, cos) = sin_cos_pi(x);
    let value = mirror - PI * cos / sin;
    // The rounding of 1 − x costs the mirror image an absolute error, even where it is small.
    if cancelled(value, mirror.abs().max(1.0)) {
        (digamma_double(Quad::ONE - wide(x)) - double::pi_cot_pi(nearest_offset(x))).0
    } else {
        value
    }
}

/// ψ(x) in double-double, for x ≥ 1.
fn digamma_double(mut x: Quad) -> Quad {
    // The sum of the reciprocals that are stepped over, as one fraction.
    let (mut above, mut below) = (Quad::ZERO, Quad::ONE);
    while x.0 < ASYMPTOTIC_DOUBLE {
        (above, below) = (above * x + below, below * x);
        x += Quad::ONE;
    }
    let reciprocal = x.recip();
    let series = double::series(&DIGAMMA_SERIES, reciprocal * reciprocal);
    double::ln(x) - reciprocal * (wide(0.5) + reciprocal * series) - above / below
}
