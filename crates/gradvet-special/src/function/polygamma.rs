//! ψₙ(x) = (−1)ⁿ⁺¹ n! ζ(n + 1, x), for every order.
//!
//! Low orders have a rational fit on the positive axis. All else is the Hurwitz sum, whose factor
//! n! / xⁿ⁺¹ is formed as a double-double logarithm: its two halves overflow long before it does.

use qd::Quad;

use super::hurwitz::{self, Exponent};
use super::lgamma::lgamma_double;
use super::{Digamma, is_pole};
use crate::Error;
use crate::coefficients::polygamma::{Fit, POLYGAMMA};
use crate::numeric::double::{self, wide};
use crate::numeric::{Kernel, cancelled, select};

/// The polygamma function of one order, with the work that does not depend on x done.
#[derive(Clone, Copy)]
#[expect(
    clippy::large_enum_variant,
    reason = "it lives on the stack for one call"
)]
pub enum Polygamma {
    Digamma,
    Fitted(Fitted),
    Summed(Summed),
}

impl Polygamma {
    pub fn new(n: i64) -> Result<Self, Error> {
        u64::try_from(n)
            .map(Self::of_order)
            .map_err(|_| Error::NegativeOrder(n))
    }

    pub fn of_order(n: u64) -> Self {
        if n == 0 {
            Self::Digamma
        } else if n <= POLYGAMMA.len() as u64 {
            Self::Fitted(Fitted::new(n as usize))
        } else {
            Self::Summed(Summed::new(n))
        }
    }

    #[inline(never)]
    pub fn at(&self, x: f64) -> f64 {
        match self {
            Self::Digamma => Digamma.at(x),
            Self::Fitted(fitted) => fitted.at(x),
            Self::Summed(summed) => summed.at(x),
        }
    }

    #[inline(never)]
    pub fn update(&self, values: &mut [f64]) {
        match self {
            Self::Digamma => Digamma.update(values),
            Self::Fitted(fitted) => fitted.update(values),
            Self::Summed(summed) => values.iter_mut().for_each(|x| *x = summed.at(*x)),
        }
    }
}

/// ψ₁, under the name that the list of functions knows it by.
#[expect(non_upper_case_globals)]
pub const Trigamma: Fitted = Fitted::new(1);

/// An order that has a fit.
#[derive(Clone, Copy)]
pub struct Fitted {
    n: usize,
    fit: Fit,
}

impl Fitted {
    const fn new(n: usize) -> Self {
        Self {
            n,
            fit: POLYGAMMA[n - 1],
        }
    }

    /// For x < 0, as the sums on both sides of the nearest pole less the part beyond 1 − x.
    /// It is `None` where that would lose digits.
    fn reflected(&self, x: f64) -> Option<f64> {
        let (right, left) = (x - x.floor(), x.ceil() - x);
        // Here x + 1 is rounded, while its term is still large enough to matter.
        let is_rounded = (-0.5..-0.25).contains(&x);
        if is_rounded || ![right, left, 1.0 - x].iter().all(|&y| self.covers(y)) {
            return None;
        }
        let (right, left) = (self.at(right), self.at(left) - self.at(1.0 - x));
        let value = if self.n % 2 == 1 {
            right + left
        } else {
            right - left
        };
        (!cancelled(value, right)).then_some(value)
    }
}

impl Kernel for Fitted {
    /// The range in which neither the polynomials nor the power of x leave the normal numbers.
    #[inline(always)]
    fn covers(&self, x: f64) -> bool {
        (1e-30..1e11).contains(&x)
    }

    #[inline(always)]
    fn vectorised(&self, x: f64) -> f64 {
        let (above, below) = self.fit.parts(x);
        // xⁿ⁺¹ = x² · xⁿ⁻¹, by the three bits of n − 1.
        const { assert!(POLYGAMMA.len() <= 8) };
        let square = x * x;
        let factor = |bit: usize, power: f64| select(self.n.wrapping_sub(1) & bit != 0, power, 1.0);
        let power = (square * factor(1, x)) * (factor(2, square) * factor(4, square * square));
        above / (below * power)
    }

    fn elsewhere(&self, x: f64) -> f64 {
        let reflected = if x < 0.0 { self.reflected(x) } else { None };
        reflected.unwrap_or_else(|| Summed::new(self.n as u64).at(x))
    }
}

/// Any order from 1.
#[derive(Clone, Copy)]
pub struct Summed {
    n: u64,
    ln_factorial: Quad,
}

impl Summed {
    fn new(n: u64) -> Self {
        let ln_factorial = match (1..=n).try_fold(1, u64::checked_mul) {
            Some(factorial) => double::ln(double::integer(factorial)),
            None => lgamma_double(double::integer(n + 1)),
        };
        Self { n, ln_factorial }
    }

    fn at(&self, x: f64) -> f64 {
        let sign = if self.n % 2 == 1 { 1.0 } else { -1.0 };
        if x == 0.0 && x.is_sign_negative() {
            return f64::INFINITY;
        } else if is_pole(x) {
            return sign * f64::INFINITY;
        } else if !x.is_finite() {
            return sign / x;
        }
        let zeta = hurwitz::scaled(Exponent::integer(self.n + 1), x);
        let power = double::integer(self.n + 1) * double::ln(wide(zeta.base));
        let root = double::exp((self.ln_factorial - power) * wide(0.5));
        sign * root * zeta.sum * root
    }
}
