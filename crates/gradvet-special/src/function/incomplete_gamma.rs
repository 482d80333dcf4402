//! The regularised incomplete gamma functions P(a, x) and Q(a, x).
//!
//! One of the two is computed directly, as the `Prefactor` xᵃ e⁻ˣ / Γ(a + 1) times a sum of positive
//! terms: a power series, or a quadrature of fixed size where the series would be long or the wrong side.

use std::f64::consts::TAU;

use qd::Quad;

use super::ASYMPTOTIC;
use super::lgamma::{lgamma_1p, stirling_remainder};
use crate::coefficients::elementary::{EXP_REMAINDER, GAUSS_NODES, GAUSS_WEIGHTS};
use crate::numeric::double::{self, wide};
use crate::numeric::{NEGLIGIBLE, exp, horner, select, with_simd};

/// The quadrature stops where the integrand has fallen by exp(−this), which is 4e-18.
pub const DECAY: f64 = 40.0;

/// How the directly computed side is summed.
#[derive(Clone, Copy, PartialEq)]
pub enum Method {
    /// P, as Σₖ xᵏ / ((a + 1) ⋯ (a + k)).
    Series,
    /// P, as an integral from x down to 0.
    Lower,
    /// Q, as an integral from x up to ∞.
    Upper,
}

impl Method {
    pub fn choose(a: f64, x: f64) -> Self {
        if x >= a.max(0.5) {
            Self::Upper
        } else if a >= 20.0 && x > 0.5 * a {
            Self::Lower
        } else {
            Self::Series
        }
    }
}

pub fn igamma(a: f64, x: f64) -> f64 {
    match limit(a, x) {
        Some(lower) => lower,
        None => match direct(a, x) {
            (Method::Upper, upper) => 1.0 - upper,
            (_, lower) => lower.min(1.0),
        },
    }
}

pub fn igammac(a: f64, x: f64) -> f64 {
    match limit(a, x) {
        Some(lower) => 1.0 - lower,
        None => match direct(a, x) {
            (Method::Upper, upper) => upper,
            (Method::Series, lower) if lower > 0.75 => upper_near_origin(a, x),
            (_, lower) => 1.0 - lower,
        },
    }
}

/// P on the boundary of its domain, and NaN outside it or where the limit depends on the path.
pub fn limit(a: f64, x: f64) -> Option<f64> {
    let on_boundary = |value: f64| value == 0.0 || value.is_infinite();
    if !(a >= 0.0 && x >= 0.0) || (a == x && on_boundary(a)) {
        Some(f64::NAN)
    } else if on_boundary(a) || on_boundary(x) {
        Some(if x > a { 1.0 } else { 0.0 })
    } else {
        None
    }
}

fn direct(a: f64, x: f64) -> (Method, f64) {
    let method = Method::choose(a, x);
    let prefactor = Prefactor::new(a, x);
    if prefactor.vanishes() {
        return (method, 0.0);
    }
    let sum = match method {
        Method::Series => series(a, x),
        _ => {
            a * Quadrature::new(a, x, method, DECAY)
                .weights
                .iter()
                .sum::<f64>()
        }
    };
    (method, prefactor.times(sum))
}

fn series(a: f64, x: f64) -> f64 {
    let (mut term, mut sum, mut k) = (1.0, 1.0, 1.0);
    while term > NEGLIGIBLE * sum {
        term *= x / (a + k);
        sum += term;
        k += 1.0;
    }
    sum
}

/// Q for small a and x < 1/2, where P is close to 1:
/// 1 − xᵃ / Γ(a + 1) · (1 + a Σₖ (−x)ᵏ / (k! (a + k))).
fn upper_near_origin(a: f64, x: f64) -> f64 {
    let (mut power, mut sum) = (1.0, 0.0);
    // 2⁻ᵏ / k! is negligible by then.
    for k in (1..=16).map(f64::from) {
        power *= -x / k;
        sum += power / (a + k);
    }
    let exponent = a * libm::log(x) - lgamma_1p(a);
    -libm::expm1(exponent) - libm::exp(exponent) * a * sum
}

/// Γ(1 + a), for a small a ≥ 0.
fn gamma_1p(mut a: f64) -> f64 {
    let mut product = 1.0;
    while a >= 1.0 {
        product *= a;
        a -= 1.0;
    }
    product * libm::exp(lgamma_1p(a))
}

/// xᵃ e⁻ˣ / Γ(a + 1) = `scale` · exp(`exponent`). The exponent reaches −700 while the result is
/// still a normal number, so it needs more digits than `f64` has.
pub struct Prefactor {
    exponent: Quad,
    scale: f64,
}

impl Prefactor {
    pub fn new(a: f64, x: f64) -> Self {
        if a < ASYMPTOTIC {
            let exponent = wide(a) * double::ln(wide(x)) - wide(x);
            return Self {
                exponent,
                scale: 1.0 / gamma_1p(a),
            };
        }
        // By Stirling's formula, the exponent is a (ln(x/a) − (x/a − 1)) and a small remainder.
        let excess = (wide(x) - wide(a)) / wide(a);
        let deviance = if excess.0.abs() <= 0.3 {
            double::ln_1p_remainder(excess)
        } else {
            double::ln(wide(x)) - double::ln(wide(a)) - excess
        };
        Self {
            exponent: wide(a) * deviance - wide(stirling_remainder(1.0 / a)),
            scale: 1.0 / (TAU.sqrt() * a.sqrt()),
        }
    }

    /// The prefactor divided by xⁿ.
    pub fn over_power(self, x: f64, n: usize) -> Self {
        let exponent = self.exponent - wide(n as f64) * double::ln(wide(x));
        Self { exponent, ..self }
    }

    /// Whether every product with it is 0. An exponent that overflowed is NaN.
    pub fn vanishes(&self) -> bool {
        self.exponent.0 < -1500.0 || self.exponent.0.is_nan()
    }

    pub fn times(&self, factor: f64) -> f64 {
        let root = double::exp(self.exponent * wide(0.5));
        root * (self.scale * factor) * root
    }
}

/// The gamma density on one side of x, in the variable v = ln(t/x) and relative to its value at x:
/// exp((a − x) v − x (eᵛ − 1 − v)). The weights sum to its integral.
pub struct Quadrature {
    pub nodes: [f64; GAUSS_NODES.len()],
    pub weights: [f64; GAUSS_NODES.len()],
}

impl Quadrature {
    /// Covers the range in which the integrand falls by exp(−`decay`).
    pub fn new(a: f64, x: f64, side: Method, decay: f64) -> Self {
        let direction = if side == Method::Upper { 1.0 } else { -1.0 };
        with_simd(
            #[inline(always)]
            || {
                let end = cutoff(a, x, direction, decay);
                let (mut nodes, mut weights) = (GAUSS_NODES, GAUSS_WEIGHTS);
                for (node, weight) in nodes.iter_mut().zip(&mut weights) {
                    *node *= end;
                    *weight *= end.abs() * exp(-fall(a, x, *node));
                }
                Self { nodes, weights }
            },
        )
    }
}

/// Minus the logarithm of the integrand.
#[inline(always)]
fn fall(a: f64, x: f64, v: f64) -> f64 {
    let near = x * v * v * horner(&EXP_REMAINDER, v);
    let far = x * (exp(v) - 1.0 - v);
    (x - a).mul_add(v, select(v.abs() <= 0.5, near, far))
}

/// Where `fall` is within 1 of `decay`. It is convex, so Newton's method converges.
#[inline(always)]
fn cutoff(a: f64, x: f64, direction: f64, decay: f64) -> f64 {
    let gaussian = (2.0 * decay).sqrt() / x.sqrt();
    let mut v = direction * gaussian.min(decay / (x - a).abs()).min(5.0);
    loop {
        let excess = fall(a, x, v) - decay;
        if excess.abs() < 1.0 || excess.is_nan() {
            return v;
        }
        v -= excess / (x - a + x * libm::expm1(v));
    }
}
