//! Truncated Taylor series, which carry a formula's derivatives to any order.

use std::ops::{Add, Mul};

/// The coefficients of 1, ε, ε², … in f(x + ε). Both sides of an operation have the same order.
#[derive(Clone)]
pub struct Jet(Vec<f64>);

impl Jet {
    /// The jet whose coefficient of εᵏ is `coefficient(k)`, called in order of k.
    pub fn new(order: usize, coefficient: impl FnMut(usize) -> f64) -> Self {
        Self((0..=order).map(coefficient).collect())
    }

    pub fn constant(order: usize, value: f64) -> Self {
        Self::new(order, |k| if k == 0 { value } else { 0.0 })
    }

    /// `value` · exp(`rate` · ε).
    pub fn exponential(order: usize, mut value: f64, rate: f64) -> Self {
        Self::new(order, |k| {
            if k > 0 {
                value *= rate / k as f64;
            }
            value
        })
    }

    pub fn order(&self) -> usize {
        self.0.len() - 1
    }

    /// The highest derivative that the jet holds.
    pub fn derivative(&self) -> f64 {
        (1..=self.order()).fold(self.0[self.order()], |value, k| value * k as f64)
    }

    /// Whether adding `self` to `sum` changes none of its coefficients.
    pub fn is_negligible_in(&self, sum: &Self) -> bool {
        let matters = |(term, sum): (&f64, &f64)| term.abs() > super::NEGLIGIBLE * sum.abs();
        !self.0.iter().zip(&sum.0).any(matters)
    }

    /// `self` · (`c` + ε).
    pub fn times_linear(mut self, c: f64) -> Self {
        let mut lower = 0.0;
        for value in &mut self.0 {
            (*value, lower) = (*value * c + lower, *value);
        }
        self
    }

    /// `self` / (`c` + ε).
    pub fn over_linear(mut self, c: f64) -> Self {
        let mut lower = 0.0;
        for value in &mut self.0 {
            *value = (*value - lower) / c;
            lower = *value;
        }
        self
    }

    /// The exponential, from g′ = f′ g.
    pub fn exp(&self) -> Self {
        let mut g = vec![libm::exp(self.0[0])];
        for n in 1..=self.order() {
            let sum: f64 = (1..=n).map(|k| k as f64 * self.0[k] * g[n - k]).sum();
            g.push(sum / n as f64);
        }
        Self(g)
    }

    /// The logarithm, from f g′ = f′.
    pub fn ln(&self) -> Self {
        let mut g = vec![libm::log(self.0[0])];
        for n in 1..=self.order() {
            let sum: f64 = (1..n).map(|k| k as f64 * g[k] * self.0[n - k]).sum();
            g.push((self.0[n] - sum / n as f64) / self.0[0]);
        }
        Self(g)
    }
}

impl Add<&Jet> for Jet {
    type Output = Jet;

    fn add(mut self, other: &Jet) -> Jet {
        self.0.iter_mut().zip(&other.0).for_each(|(a, b)| *a += b);
        self
    }
}

impl Mul<f64> for Jet {
    type Output = Jet;

    fn mul(mut self, factor: f64) -> Jet {
        self.0.iter_mut().for_each(|a| *a *= factor);
        self
    }
}

impl Mul<&Jet> for Jet {
    type Output = Jet;

    fn mul(self, other: &Jet) -> Jet {
        Jet::new(self.order(), |n| {
            let reversed = other.0[..=n].iter().rev();
            self.0.iter().zip(reversed).map(|(a, b)| a * b).sum()
        })
    }
}
