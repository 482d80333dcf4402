//! The inverses of the error function and of the normal distribution function.

use std::f64::consts::SQRT_2;

use crate::coefficients::erf::{ERFCINV, ERFINV};
use crate::numeric::{Kernel, ln, select};

/// `scale` · erfinv(y), given ln(1 − |y|), which keeps the digits that y has lost in the tails.
#[inline(always)]
fn scaled_inverse(scale: f64, y: f64, ln_tail: f64) -> f64 {
    let margin = y.mul_add(-y, 0.75);
    let central = y * (scale * ERFINV.at(margin));
    let tail = scale * ERFCINV.at((-ln_tail).sqrt() - 1.375);
    select(margin >= 0.0, central, tail.copysign(y))
}

#[derive(Clone, Copy)]
pub struct Erfinv;

impl Kernel for Erfinv {
    #[inline(always)]
    fn covers(&self, y: f64) -> bool {
        y.abs() < 1.0
    }

    #[inline(always)]
    fn vectorised(&self, y: f64) -> f64 {
        scaled_inverse(1.0, y, ln(1.0 - y.abs()))
    }

    fn elsewhere(&self, y: f64) -> f64 {
        select(y.abs() == 1.0, y * f64::INFINITY, f64::NAN)
    }
}

#[derive(Clone, Copy)]
pub struct Ndtri;

impl Kernel for Ndtri {
    #[inline(always)]
    fn covers(&self, p: f64) -> bool {
        (f64::MIN_POSITIVE..1.0).contains(&p)
    }

    #[inline(always)]
    fn vectorised(&self, p: f64) -> f64 {
        let tail = select(p < 0.5, p, 1.0 - p);
        scaled_inverse(SQRT_2, 2.0 * p - 1.0, ln(2.0 * tail))
    }

    fn elsewhere(&self, p: f64) -> f64 {
        if p > 0.0 && p < 1.0 {
            scaled_inverse(SQRT_2, -1.0, libm::log(2.0 * p))
        } else {
            select(p == 0.0 || p == 1.0, (p - 0.5) * f64::INFINITY, f64::NAN)
        }
    }
}
