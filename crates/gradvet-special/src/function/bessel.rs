//! The modified Bessel functions I₀ and I₁, plain and scaled by exp(−|x|).

use crate::coefficients::bessel::{I0_FAR, I0_NEAR, I1_FAR, I1_NEAR};
use crate::numeric::{Kernel, at_most, exp, horner, select};

/// Where the fits for small and for large |x| meet.
const SPLIT: f64 = 10.0;

/// Both functions overflow before this.
const OVERFLOW: f64 = 720.0;

/// The function from its value for small `size`, or its scaled fit for large `size`.
#[inline(always)]
fn plain<const N: usize>(size: f64, near: f64, far: &[f64; N]) -> f64 {
    let size = at_most(size, OVERFLOW);
    // exp(size) overflows a little before the function does.
    let half = exp(0.5 * size);
    select(size <= SPLIT, near, scaled_far(size, far) * half * half)
}

/// The same, times exp(−size).
#[inline(always)]
fn scaled<const N: usize>(size: f64, near: f64, far: &[f64; N]) -> f64 {
    let near = near * exp(-at_most(size, SPLIT));
    select(size <= SPLIT, near, scaled_far(size, far))
}

#[inline(always)]
fn scaled_far<const N: usize>(size: f64, far: &[f64; N]) -> f64 {
    horner(far, 1.0 / size) / size.sqrt()
}

#[derive(Clone, Copy)]
pub struct I0;

impl Kernel for I0 {
    #[inline(always)]
    fn vectorised(&self, x: f64) -> f64 {
        plain(x.abs(), horner(&I0_NEAR, x * x), &I0_FAR)
    }
}

#[derive(Clone, Copy)]
pub struct I0e;

impl Kernel for I0e {
    #[inline(always)]
    fn vectorised(&self, x: f64) -> f64 {
        scaled(x.abs(), horner(&I0_NEAR, x * x), &I0_FAR)
    }
}

#[derive(Clone, Copy)]
pub struct I1;

impl Kernel for I1 {
    #[inline(always)]
    fn vectorised(&self, x: f64) -> f64 {
        plain(x.abs(), x * horner(&I1_NEAR, x * x), &I1_FAR).copysign(x)
    }
}

#[derive(Clone, Copy)]
pub struct I1e;

impl Kernel for I1e {
    #[inline(always)]
    fn vectorised(&self, x: f64) -> f64 {
        scaled(x.abs(), x * horner(&I1_NEAR, x * x), &I1_FAR).copysign(x)
    }
}
