//! The Hurwitz zeta function ζ(s, q) = Σₖ (q + k)⁻ˢ.
//!
//! Terms are taken relative to the largest, so that none overflows and none suffers from the rounding
//! of q + k. Either they die out or the Euler–Maclaurin formula takes over, within 100 terms.

use qd::Quad;

use super::is_pole;
use crate::coefficients::gamma::EULER_MACLAURIN;
use crate::numeric::double::{self, wide};
use crate::numeric::{NEGLIGIBLE, at_most, cancelled, exp, ln_1p, nearest_offset, with_simd};

/// From q = s + this on, `CORRECTIONS` reach `f64` precision.
pub const TAIL_MARGIN: f64 = 8.0;

/// The coefficients of the Euler–Maclaurin formula that `f64` needs.
pub const CORRECTIONS: [f64; 12] = double::leading(&EULER_MACLAURIN);

/// From q = s + this on, all the coefficients reach double-double precision.
const TAIL_MARGIN_DOUBLE: f64 = 20.0;

/// The exponent s. An odd one is also kept exactly, which `f64` cannot do above 2⁵³.
#[derive(Clone, Copy)]
pub struct Exponent {
    value: f64,
    odd: Option<u64>,
}

impl Exponent {
    pub fn integer(s: u64) -> Self {
        Self {
            value: s as f64,
            odd: (s % 2 == 1).then_some(s),
        }
    }

    fn real(value: f64) -> Self {
        Self {
            value,
            odd: (value % 2.0 == 1.0).then_some(value as u64),
        }
    }
}

/// ζ(s, q) = `sum` / `base`ˢ.
pub struct Scaled {
    pub base: f64,
    pub sum: f64,
}

pub fn zeta(s: f64, q: f64) -> f64 {
    if s.is_nan() || q.is_nan() || s < 1.0 {
        f64::NAN
    } else if s == 1.0 || is_pole(q) {
        f64::INFINITY
    } else if q < 0.0 && s != s.floor() {
        f64::NAN
    } else if s.is_infinite() {
        libm::pow(if q < 0.0 { nearest_offset(q) } else { q }, -s)
    } else if q * NEGLIGIBLE > s {
        // The sum is its integral. Relative to its first term it could overflow.
        libm::pow(q, 1.0 - s) / (s - 1.0)
    } else {
        let Scaled { base, sum } = scaled(Exponent::real(s), q);
        let root = libm::pow(base, -0.5 * s);
        root * sum * root
    }
}

/// ζ(s, q) for s > 1 and a finite q that is no pole. If q is negative, s is an integer.
pub fn scaled(s: Exponent, q: f64) -> Scaled {
    if q > 0.0 {
        return Scaled {
            base: q,
            sum: relative_sum(s.value, q, 0.0),
        };
    }
    // The sum over all integers k is one sum on each side of 0. Those with k < 0 are then taken off.
    let offset = nearest_offset(q);
    let base = offset.abs();
    if s.odd.is_some() && base == 0.5 {
        // The two sides cancel exactly, and what is left may be far smaller than either.
        return scaled(s, 1.0 - q);
    }
    let near = relative_sum(s.value, base, 0.0);
    let far = relative_sum(s.value, base, 1.0 - 2.0 * base);
    let excess = relative_sum(s.value, base, 1.0 - q - base);
    let Some(odd) = s.odd else {
        return Scaled {
            base,
            sum: near + (far - excess),
        };
    };
    let mut sum = offset.signum() * (near - far) + excess;
    if cancelled(sum, near) {
        let from = |start| relative_sum_double(odd, base, start);
        let sides = from(wide(base)) - from(Quad::ONE - wide(base));
        sum = (wide(offset.signum()) * sides + from(Quad::ONE - wide(q))).0;
    }
    Scaled { base, sum }
}

/// Σₖ (base / (base + gap + k))ˢ.
fn relative_sum(s: f64, base: f64, mut gap: f64) -> f64 {
    let mut sum = 0.0;
    loop {
        let mut ahead = 0.0;
        for term in relative_terms(s, base, gap) {
            let q = base + (gap + ahead);
            if q >= s + TAIL_MARGIN {
                // Near s = 1 the tail makes even a tiny term count, whose large exponent was rounded.
                let term = if s < 2.0 {
                    libm::pow(base / q, s)
                } else {
                    term
                };
                return sum + term * tail(s, q);
            }
            sum += term;
            if term * q <= NEGLIGIBLE * sum * (s - 1.0) && term <= NEGLIGIBLE * sum {
                return sum;
            }
            ahead += 1.0;
        }
        gap += ahead;
    }
}

/// The first terms of `relative_sum`: as many as SIMD gives in about the time of one.
fn relative_terms(s: f64, base: f64, gap: f64) -> [f64; 16] {
    let mut terms = std::array::from_fn(|k| k as f64);
    with_simd(
        #[inline(always)]
        || {
            for term in &mut terms {
                *term = exp(-s * ln_1p(at_most((gap + *term) / base, f64::MAX)));
            }
        },
    );
    terms
}

/// qˢ ζ(s, q) for q ≥ s + `TAIL_MARGIN`.
fn tail(s: f64, q: f64) -> f64 {
    let step = 1.0 / q;
    let (mut rising, mut next, mut sum) = (s * step, s + 1.0, 0.0);
    for coefficient in CORRECTIONS {
        sum += coefficient * rising;
        rising *= (next * step) * ((next + 1.0) * step);
        next += 2.0;
    }
    q / (s - 1.0) + (0.5 + sum)
}

/// Σₖ (base / (q + k))ˢ in double-double.
fn relative_sum_double(s: u64, base: f64, mut q: Quad) -> Quad {
    let mut sum = Quad::ZERO;
    loop {
        let term = double::power(wide(base) / q, s);
        if q.0 >= s as f64 + TAIL_MARGIN_DOUBLE {
            return sum + term * tail_double(double::integer(s), q);
        }
        sum += term;
        if term.0 <= double::NEGLIGIBLE * sum.0 {
            return sum;
        }
        q += Quad::ONE;
    }
}

fn tail_double(s: Quad, q: Quad) -> Quad {
    let step = q.recip();
    let mut factor = s * step;
    let (mut rising, mut sum) = (factor, wide(0.5));
    for coefficient in EULER_MACLAURIN {
        sum += coefficient * rising;
        for _ in 0..2 {
            factor += step;
            rising *= factor;
        }
    }
    q / (s - Quad::ONE) + sum
}
