//! Derivatives of the Hurwitz zeta function: ∂ⁿζ/∂qⁿ = (−1)ⁿ s (s + 1) ⋯ (s + n − 1) ζ(s + n, q),
//! and the Euler–Maclaurin sum, as a jet in s.

use super::alternating;
use crate::function::hurwitz::{CORRECTIONS, TAIL_MARGIN};
use crate::numeric::Jet;

pub fn zeta([in_s, in_q]: [usize; 2], s: f64, q: f64) -> f64 {
    let shifted = s + in_q as f64;
    let jet = if in_s + in_q == 0 {
        return crate::zeta(s, q);
    } else if s.is_nan() || s <= 1.0 {
        return f64::NAN;
    } else if in_s == 0 {
        Jet::constant(0, crate::zeta(shifted, q))
    } else if q == f64::INFINITY {
        return 0.0;
    } else if q > 0.0 && s.is_finite() {
        zeta_jet(in_s, shifted, q)
    } else {
        return f64::NAN;
    };
    let rising = (0..in_q).fold(jet, |jet, k| jet.times_linear(s + k as f64));
    alternating(in_q) * rising.derivative()
}

/// ζ(s + ε, q), for q > 0.
fn zeta_jet(order: usize, s: f64, q: f64) -> Jet {
    let mut sum = Jet::constant(order, 0.0);
    let mut k = 0.0;
    loop {
        let base = q + k;
        // Near 1 the logarithm needs the digits of q that the sum has lost.
        let ln_base = if k == 1.0 {
            libm::log1p(q)
        } else {
            libm::log(base)
        };
        if base >= s + TAIL_MARGIN + order as f64 {
            let power = Jet::exponential(order, libm::pow(base, 1.0 - s), -ln_base);
            return sum + &(power * &tail(order, s, base));
        }
        let term = Jet::exponential(order, libm::pow(base, -s), -ln_base);
        sum = sum + &term;
        // A term's derivatives vanish at 1, which says nothing about the next.
        if base > 2.0 && term.is_negligible_in(&sum) {
            return sum;
        }
        k += 1.0;
    }
}

/// q^(s − 1 + ε) ζ(s + ε, q), for large q.
fn tail(order: usize, s: f64, q: f64) -> Jet {
    let one = Jet::constant(order, 1.0);
    let mut sum = one.clone().over_linear(s - 1.0) + &(one.clone() * (0.5 / q));
    let (mut rising, mut next) = ((one * q.powi(-2)).times_linear(s), s + 1.0);
    for coefficient in CORRECTIONS {
        sum = sum + &(rising.clone() * coefficient);
        rising = (rising * q.powi(-2))
            .times_linear(next)
            .times_linear(next + 1.0);
        next += 2.0;
    }
    sum
}
