//! The exponential and the logarithm, without branches or calls, so that they vectorise.

use std::f64::consts::{FRAC_1_SQRT_2, LOG2_E};

use super::{at_most, double, horner};
use crate::coefficients::elementary::{EXP_REMAINDER, LN_2_PARTS, ODD_RECIPROCALS};

const MANTISSA_BITS: u32 = f64::MANTISSA_DIGITS - 1;

/// Adding this rounds a small number to an integer, which then stands in the low bits of the sum.
const ROUNDER: f64 = (3_u64 << (MANTISSA_BITS - 1)) as f64;

/// Beyond ± this, the exponential is 0 or ∞.
const SATURATION: f64 = 760.0;

#[inline(always)]
pub fn exp(x: f64) -> f64 {
    exp_sum(x, 0.0)
}

/// exp(`high` + `low`), where `low` is a rounding error of `high`.
#[inline(always)]
fn exp_sum(high: f64, low: f64) -> f64 {
    let high = -at_most(-at_most(high, SATURATION), SATURATION);
    let k = high.mul_add(LOG2_E, ROUNDER) - ROUNDER;
    let r = k.mul_add(-LN_2_PARTS[0], high) + k.mul_add(-LN_2_PARTS[1], low);
    let near_one = 1.0 + (r * r).mul_add(horner(&EXP_REMAINDER, r), r);
    // 2ᵏ itself may be out of range where the result is not.
    let half = k.mul_add(0.5, ROUNDER) - ROUNDER;
    near_one * power_of_two(half) * power_of_two(k - half)
}

/// exp(`scale` · x²) for a `scale` of ±1 or ±1/2, free of the rounding error of x².
#[inline(always)]
pub fn exp_square(scale: f64, x: f64) -> f64 {
    let x = at_most(x.abs(), 40.0);
    let square = x * x;
    exp_sum(scale * square, scale * x.mul_add(x, -square))
}

#[inline(always)]
fn power_of_two(exponent: f64) -> f64 {
    f64::from_bits((exponent + (ROUNDER + 1023.0)).to_bits() << MANTISSA_BITS)
}

/// (m, e) with x = m · 2ᵉ and 1/√2 ≤ m < √2, for a positive normal x.
#[inline(always)]
pub(super) fn split_exponent(x: f64) -> (f64, f64) {
    let lowest = FRAC_1_SQRT_2.to_bits();
    let shifted = x.to_bits().wrapping_add(1.0_f64.to_bits() - lowest);
    let mantissa = f64::from_bits((shifted & ((1 << MANTISSA_BITS) - 1)) + lowest);
    let biased = f64::from_bits(ROUNDER.to_bits() | shifted >> MANTISSA_BITS);
    (mantissa, biased - (ROUNDER + 1023.0))
}

/// ln(1 + t), for a finite t > −1.
#[inline(always)]
pub fn ln_1p(t: f64) -> f64 {
    let rounded = 1.0 + t;
    ln(rounded) + (t - (rounded - 1.0)) / rounded
}

/// ln x, for a positive normal x.
#[inline(always)]
pub fn ln(x: f64) -> f64 {
    const SERIES: [f64; 10] = double::leading(&ODD_RECIPROCALS);
    let (mantissa, exponent) = split_exponent(x);
    // ln(1 + f) = 2 atanh(s) = f − s (f − 2s²/3 − …), which leaves the leading term exact.
    let f = mantissa - 1.0;
    let s = f / (2.0 + f);
    let rest = (2.0 * s * s).mul_add(horner(&SERIES, s * s), -f);
    let low = s.mul_add(rest, exponent * LN_2_PARTS[1]);
    exponent.mul_add(LN_2_PARTS[0], f + low)
}
