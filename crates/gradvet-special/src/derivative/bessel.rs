//! Derivatives of the Bessel functions, from I₀(x) = mean of exp(x cos θ) over 0 < θ < π.
//!
//! Differentiating under the integral gives integrands of one sign. They are periodic, so the
//! midpoint rule converges faster than any power.

use std::f64::consts::PI;

use super::alternating;

pub fn i0(order: usize, x: f64) -> f64 {
    if order == 1 {
        return crate::i1(x);
    }
    let size = x.abs();
    let root = libm::exp(0.5 * size);
    if root.is_infinite() {
        return root * parity(order, x);
    }
    let mean = weighted_mean(order, size, |versine| {
        let cos = 1.0 - versine;
        let power = libm::pow(cos, order as f64);
        if order.is_multiple_of(2) {
            power
        } else {
            // The values at θ and π − θ, which cancel for small x, are subtracted exactly.
            -power.max(0.0) * libm::expm1(-2.0 * size * cos.max(0.0))
        }
    });
    root * mean * root * parity(order, x)
}

pub fn i1(order: usize, x: f64) -> f64 {
    i0(order + 1, x)
}

pub fn i0e(order: usize, x: f64) -> f64 {
    let mean = weighted_mean(order, x.abs(), |versine| libm::pow(versine, order as f64));
    alternating(order) * mean * parity(order, x)
}

pub fn i1e(order: usize, x: f64) -> f64 {
    let integrand = |versine| (1.0 - versine) * libm::pow(versine, order as f64);
    alternating(order) * weighted_mean(order, x.abs(), integrand) * parity(order + 1, x)
}

/// The factor that extends a derivative of an even function from x > 0 to all x.
fn parity(order: usize, x: f64) -> f64 {
    match order % 2 {
        0 => 1.0,
        _ if x == 0.0 => 0.0,
        _ => x.signum(),
    }
}

/// The mean of f(u) exp(−x u), with u = 1 − cos θ, for x ≥ 0 and an f of degree about `order`.
fn weighted_mean(order: usize, x: f64, f: impl Fn(f64) -> f64) -> f64 {
    if x.is_infinite() {
        return 0.0;
    }
    // The rule is exact below the frequency 2 · count. The spectrum of the exponential falls like
    // exp(−k² / 2x), and f widens it.
    let order = order as f64;
    let count = ((5.0 + order.sqrt()) * x.sqrt() + 10.0 + order).ceil();
    // For large x, only the first few dozen nodes matter.
    let last_exponent = 45.0 + 4.0 * order;
    let (mut sum, mut position) = (0.0, 0.5);
    while position < count {
        let versine = 2.0 * libm::sin(0.5 * PI * position / count).powi(2);
        if x * versine > last_exponent {
            break;
        }
        sum += f(versine) * libm::exp(-x * versine);
        position += 1.0;
    }
    sum / count
}
