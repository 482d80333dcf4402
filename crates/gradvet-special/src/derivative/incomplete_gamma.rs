//! Derivatives of P(a, x): the sums that give its value, as jets in a.

use super::alternating;
use crate::function::incomplete_gamma::{DECAY, Method, Prefactor, Quadrature, limit};
use crate::function::{ASYMPTOTIC, Polygamma, ln_minus_digamma};
use crate::numeric::Jet;

pub fn igamma([in_a, in_x]: [usize; 2], a: f64, x: f64) -> f64 {
    if in_a + in_x == 0 {
        return crate::igamma(a, x);
    }
    match limit(a, x) {
        Some(value) if value.is_nan() => return value,
        Some(_) if x == 0.0 => return at_origin([in_a, in_x], a),
        Some(_) if a.is_infinite() || x.is_infinite() => return 0.0,
        _ => {}
    }
    let prefactor = Prefactor::new(a, x).over_power(x, in_x);
    if prefactor.vanishes() {
        return 0.0;
    }
    let sum = match (in_x, Method::choose(a, x)) {
        (0, Method::Series) => series(in_a, a, x),
        (0, side) => integral(in_a, a, x, side).times_linear(a),
        _ => density_factor(in_a, in_x - 1, a, x).times_linear(a),
    };
    prefactor.times((sum * &relative_prefactor(in_a, a, x)).derivative())
}

/// The prefactor at a + ε over that at a.
fn relative_prefactor(order: usize, a: f64, x: f64) -> Jet {
    let mut factorial = 1.0;
    let logarithm = Jet::new(order, |k| match k {
        0 => 0.0,
        1 if a >= ASYMPTOTIC && x > 0.5 * a => {
            libm::log1p((x - a) / a) + (ln_minus_digamma(1.0 / a) - 1.0 / a)
        }
        1 => libm::log(x) - crate::digamma(a + 1.0),
        _ => {
            factorial *= k as f64;
            -Polygamma::of_order(k as u64 - 1).at(a + 1.0) / factorial
        }
    });
    logarithm.exp()
}

fn series(order: usize, a: f64, x: f64) -> Jet {
    let mut term = Jet::constant(order, 1.0);
    let (mut sum, mut k) = (term.clone(), 1.0);
    while !term.is_negligible_in(&sum) {
        term = (term * x).over_linear(a + k);
        sum = sum + &term;
        k += 1.0;
    }
    sum
}

/// The integral over one side, with the sign that it has in P.
fn integral(order: usize, a: f64, x: f64, side: Method) -> Jet {
    // Each order multiplies the integrand by v, which moves its weight outwards.
    let rule = Quadrature::new(a, x, side, DECAY + 3.0 * order as f64);
    let terms = rule.nodes.iter().zip(rule.weights);
    let sum = terms.fold(Jet::constant(order, 0.0), |sum, (&v, weight)| {
        sum + &Jet::exponential(order, weight, v)
    });
    sum * if side == Method::Upper { -1.0 } else { 1.0 }
}

/// xⁿ f⁽ⁿ⁾(x) / f(x) for the density f = xᵃ⁻¹ e⁻ˣ / Γ(a), which is a Laguerre polynomial.
fn density_factor(order: usize, n: usize, a: f64, x: f64) -> Jet {
    let mut current = Jet::constant(order, 1.0);
    if x < 1.0 {
        // Leibniz's rule, by Horner's scheme in −x. It is exact where integer a makes terms vanish.
        let mut term = current.clone();
        for k in 1..=n {
            term = term.times_linear(a - k as f64) * ((n + 1 - k) as f64 / k as f64);
            current = current * -x + &term;
        }
    } else {
        // The three-term recurrence, which does not cancel near the peak at x = a − 1.
        let mut previous = Jet::constant(order, 0.0);
        for k in (0..n).map(|k| k as f64) {
            let next = current.clone().times_linear(a - x - (k + 1.0)) + &(previous * (-k * x));
            (previous, current) = (current, next);
        }
    }
    current
}

/// The limit as x falls to 0, from P = Σₖ (−1)ᵏ xᵃ⁺ᵏ / (k! (a + k) Γ(a)).
fn at_origin([in_a, in_x]: [usize; 2], a: f64) -> f64 {
    let n = in_x as f64;
    if a > n {
        0.0
    } else if a != a.floor() {
        alternating(in_a + in_x - a.ceil() as usize) * f64::INFINITY
    } else if in_a > 0 {
        // A power of ln x, or a pole whose sign depends on the side from which a comes.
        if a == n {
            alternating(in_a) * f64::INFINITY
        } else {
            f64::NAN
        }
    } else {
        let binomial: f64 = (1..a as usize).map(|k| (n - k as f64) / k as f64).product();
        alternating(in_x - a as usize) * binomial
    }
}
