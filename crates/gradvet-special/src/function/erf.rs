//! The error functions and the normal distribution. All tails but erf's come from one fit to erfcx.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use crate::coefficients::erf::{ERF, ERFC_ROOT, ERFCX};
use crate::numeric::{Kernel, at_most, exp_square, horner, horner_in_two, ln, select};

/// Up to here the fit to erfcx does not overflow. Beyond, one asymptotic term is exact.
const FAR: f64 = 1e20;

/// From here on, erf rounds to 1.
const ERF_SATURATES: f64 = 6.0;

#[derive(Clone, Copy)]
pub struct Erf;

impl Kernel for Erf {
    #[inline(always)]
    fn vectorised(&self, x: f64) -> f64 {
        let size = at_most(x.abs(), ERF_SATURATES);
        let near = size * horner(&ERF, size * size);
        // Squaring costs less than an exponential, and the digits that it loses are lost beside 1.
        let root = horner_in_two(&ERFC_ROOT, size - 1.5);
        let eighth = (0..3).fold(root, |power, _| power * power);
        select(size < 1.5, near, eighth.mul_add(-eighth, 1.0)).copysign(x)
    }
}

#[derive(Clone, Copy)]
pub struct Erfc;

impl Kernel for Erfc {
    #[inline(always)]
    fn vectorised(&self, x: f64) -> f64 {
        let tail = ERFCX.at(at_most(x.abs(), FAR)) * exp_square(-1.0, x);
        select(x < 0.0, 2.0 - tail, tail)
    }
}

#[derive(Clone, Copy)]
pub struct Erfcx;

impl Kernel for Erfcx {
    #[inline(always)]
    fn covers(&self, x: f64) -> bool {
        x < FAR
    }

    #[inline(always)]
    fn vectorised(&self, x: f64) -> f64 {
        let right = ERFCX.at(at_most(x.abs(), FAR));
        select(x < 0.0, exp_square(1.0, x).mul_add(2.0, -right), right)
    }

    fn elsewhere(&self, x: f64) -> f64 {
        0.5 * FRAC_2_SQRT_PI / x
    }
}

/// Φ(−|x|) exp(x²/2). It varies so slowly that the rounding of x/√2 does no harm.
#[inline(always)]
fn scaled_normal_tail(x: f64) -> f64 {
    0.5 * ERFCX.at(at_most(x.abs() * FRAC_1_SQRT_2, FAR))
}

#[derive(Clone, Copy)]
pub struct Ndtr;

impl Kernel for Ndtr {
    #[inline(always)]
    fn vectorised(&self, x: f64) -> f64 {
        let tail = scaled_normal_tail(x) * exp_square(-0.5, x);
        select(x > 0.0, 1.0 - tail, tail)
    }
}

#[derive(Clone, Copy)]
pub struct LogNdtr;

impl Kernel for LogNdtr {
    #[inline(always)]
    fn vectorised(&self, x: f64) -> f64 {
        let scaled = scaled_normal_tail(x);
        let tail = scaled * exp_square(-0.5, x);
        let body = 1.0 - tail;
        let logarithm = ln(select(x > 0.0, body, scaled));
        // ln(1 − tail), corrected for the rounding of the difference.
        let right = logarithm - ((body - 1.0) + tail) / body;
        select(x > 0.0, right, x.mul_add(-0.5 * x, logarithm))
    }
}
