//! Double-double functions (about 31 digits), for differences that cancel and exponents that are large.

use qd::Quad;

use super::exp_log::split_exponent;
use crate::coefficients::elementary::{COSINE, ODD_RECIPROCALS, SINE};

/// A term this much smaller than a double-double sum no longer changes it.
pub const NEGLIGIBLE: f64 = f64::EPSILON * f64::EPSILON / 16.0;

/// `x` as a double-double.
pub const fn wide(x: f64) -> Quad {
    Quad::from_f64(x)
}

/// An integer, exactly.
pub fn integer(n: u64) -> Quad {
    let high = n as f64;
    Quad(high, (i128::from(n) - high as i128) as f64)
}

/// The first `N` values, rounded to `f64`.
pub const fn leading<const N: usize>(values: &[Quad]) -> [f64; N] {
    let mut rounded = [0.0; N];
    let mut k = 0;
    while k < N {
        rounded[k] = values[k].0;
        k += 1;
    }
    rounded
}

/// A power series whose second half is too small to need more than `f64`.
pub fn series(coefficients: &[Quad], x: Quad) -> Quad {
    let (large, small) = coefficients.split_at(coefficients.len() / 2 + 2);
    let tail = small.iter().rfold(0.0, |sum, c| sum * x.0 + c.0);
    large.iter().rfold(wide(tail), |sum, &c| sum * x + c)
}

pub fn power(mut base: Quad, mut exponent: u64) -> Quad {
    let mut product = Quad::ONE;
    while exponent > 0 {
        if exponent % 2 == 1 {
            product *= base;
        }
        base *= base;
        exponent /= 2;
    }
    product
}

/// 2 atanh(s) − 2s, for |s| ≤ 0.18.
fn atanh_remainder(s: Quad) -> Quad {
    let square = s * s;
    (s + s) * square * series(&ODD_RECIPROCALS, square)
}

/// ln x, for a positive finite x.
pub fn ln(x: Quad) -> Quad {
    if x.0 < f64::MIN_POSITIVE {
        return ln(wide(x.0 * 2.0_f64.powi(64))) - wide(64.0) * Quad::LN_2;
    }
    let (mantissa, exponent) = split_exponent(x.0);
    let mantissa = Quad(mantissa, x.1 / x.0 * mantissa);
    let s = (mantissa - Quad::ONE) / (mantissa + Quad::ONE);
    wide(exponent) * Quad::LN_2 + (s + s + atanh_remainder(s))
}

/// ln(1 + t) − t, for |t| ≤ 0.3.
pub fn ln_1p_remainder(t: Quad) -> Quad {
    let s = t / (wide(2.0) + t);
    atanh_remainder(s) - s * t
}

/// exp(x), rounded to `f64`.
pub fn exp(x: Quad) -> f64 {
    let rounded = libm::exp(x.0);
    if rounded.is_normal() {
        rounded + rounded * x.1
    } else {
        rounded
    }
}

/// π cot(πr), for 0 < |r| ≤ 1/2.
pub fn pi_cot_pi(r: f64) -> Quad {
    let reflected = r.abs() > 0.25;
    let angle = Quad::PI
        * wide(if reflected {
            0.5_f64.copysign(r) - r
        } else {
            r
        });
    let sin = angle * series(&SINE, angle * angle);
    let cos = series(&COSINE, angle * angle);
    Quad::PI * if reflected { sin / cos } else { cos / sin }
}
