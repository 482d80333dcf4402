//! Elementary functions whose obvious formulas lose digits or fail at a special point.

use std::f64::consts::PI;

use crate::coefficients::elementary::SINE;
use crate::numeric::{Kernel, double, exp, horner, ln, ln_1p, select};

#[derive(Clone, Copy)]
pub struct Logit;

impl Kernel for Logit {
    #[inline(always)]
    fn covers(&self, x: f64) -> bool {
        (f64::MIN_POSITIVE..1.0).contains(&x)
    }

    #[inline(always)]
    fn vectorised(&self, x: f64) -> f64 {
        // |logit| = ln(1 + t). Unlike the odds, t keeps its relative accuracy near the root at 1/2.
        let offset = 2.0 * x - 1.0;
        let t = offset.abs() / select(x < 0.5, x, 1.0 - x);
        ln_1p(t).copysign(offset)
    }

    fn elsewhere(&self, x: f64) -> f64 {
        libm::log(x / (1.0 - x))
    }
}

#[derive(Clone, Copy)]
pub struct Expit;

impl Kernel for Expit {
    #[inline(always)]
    fn vectorised(&self, x: f64) -> f64 {
        let small = exp(-x.abs());
        select(x < 0.0, small, 1.0) / (1.0 + small)
    }
}

#[derive(Clone, Copy)]
pub struct Sinc;

impl Kernel for Sinc {
    #[inline(always)]
    fn covers(&self, x: f64) -> bool {
        x.is_finite()
    }

    #[inline(always)]
    fn vectorised(&self, x: f64) -> f64 {
        const SERIES: [f64; 11] = double::leading(&SINE);
        let nearest = x.round_ties_even();
        let offset = x - nearest;
        let is_even = (0.5 * nearest).floor() == 0.5 * nearest;
        let near = horner(&SERIES, (PI * offset) * (PI * offset));
        let far = select(is_even, near, -near) * offset / x;
        // Adding 0 turns the −0 at some roots into 0.
        select(nearest == 0.0, near, far + 0.0)
    }

    fn elsewhere(&self, x: f64) -> f64 {
        1.0 / x.abs()
    }
}

#[derive(Clone, Copy)]
pub struct Entr;

impl Kernel for Entr {
    #[inline(always)]
    fn covers(&self, x: f64) -> bool {
        (f64::MIN_POSITIVE..=f64::MAX).contains(&x)
    }

    #[inline(always)]
    fn vectorised(&self, x: f64) -> f64 {
        -x * ln(x)
    }

    fn elsewhere(&self, x: f64) -> f64 {
        if x == 0.0 {
            0.0
        } else if x < 0.0 {
            f64::NEG_INFINITY
        } else {
            -x * libm::log(x)
        }
    }
}

pub fn xlog1py(x: f64, y: f64) -> f64 {
    if x == 0.0 && !y.is_nan() {
        0.0
    } else {
        x * libm::log1p(y)
    }
}
