//! Polynomials with integer coefficients, in a normal form: equal sums and products compare equal.

use std::collections::BTreeMap;
use std::fmt;

use super::Arithmetic;
use crate::Dim;

/// Where a symbol gets its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Origin {
    /// From the shape of an input.
    Input,
    /// From the shape of a result that depends on data.
    Data,
}

/// An unknown size, which is never negative.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Symbol {
    /// The number of traces around the one that it belongs to.
    pub(crate) depth: usize,
    pub(crate) origin: Origin,
    pub(crate) index: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Factor {
    Symbol(Symbol),
    /// A quotient, minimum or maximum that is no polynomial itself.
    Opaque(Arithmetic, Polynomial, Polynomial),
}

/// A coefficient, never zero, for each sorted product of factors.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Polynomial(BTreeMap<Vec<Factor>, i64>);

impl From<i64> for Polynomial {
    fn from(value: i64) -> Self {
        Self(
            (value != 0)
                .then_some((Vec::new(), value))
                .into_iter()
                .collect(),
        )
    }
}

impl From<Symbol> for Polynomial {
    fn from(symbol: Symbol) -> Self {
        Self::of(Factor::Symbol(symbol))
    }
}

impl Polynomial {
    fn of(factor: Factor) -> Self {
        Self([(vec![factor], 1)].into())
    }

    /// The value, if no symbol occurs.
    pub(crate) fn constant(&self) -> Option<i64> {
        self.0
            .keys()
            .all(Vec::is_empty)
            .then(|| self.constant_term())
    }

    /// The symbol, if this is one and no more.
    pub(crate) fn as_symbol(&self) -> Option<Symbol> {
        match self
            .0
            .first_key_value()
            .map(|(factors, coefficient)| (&factors[..], coefficient))
        {
            Some(([Factor::Symbol(symbol)], 1)) if self.0.len() == 1 => Some(*symbol),
            _ => None,
        }
    }

    fn constant_term(&self) -> i64 {
        self.0.get(&Vec::new()).copied().unwrap_or(0)
    }

    fn add_term(&mut self, mut factors: Vec<Factor>, coefficient: i64) -> Option<()> {
        factors.sort();
        let total = self
            .0
            .remove(&factors)
            .unwrap_or(0)
            .checked_add(coefficient)?;
        self.0.extend((total != 0).then_some((factors, total)));
        Some(())
    }

    /// The result of `operation`, unless a coefficient overflows. A divisor must not be zero.
    pub(crate) fn apply(&self, operation: Arithmetic, other: &Self) -> Option<Self> {
        if let (Some(a), Some(b)) = (self.constant(), other.constant()) {
            return operation.on_numbers(a, b).map(Self::from);
        }
        match operation {
            Arithmetic::Add => self.plus(other, 1),
            Arithmetic::Sub => self.plus(other, -1),
            Arithmetic::Mul => self.times(other),
            Arithmetic::Div => self.over(other),
            Arithmetic::Min | Arithmetic::Max => self.extreme(operation, other),
        }
    }

    fn plus(&self, other: &Self, sign: i64) -> Option<Self> {
        let mut sum = self.clone();
        for (factors, coefficient) in &other.0 {
            sum.add_term(factors.clone(), coefficient.checked_mul(sign)?)?;
        }
        Some(sum)
    }

    fn times(&self, other: &Self) -> Option<Self> {
        let mut product = Self::default();
        for (left, a) in &self.0 {
            for (right, b) in &other.0 {
                product.add_term([&left[..], right].concat(), a.checked_mul(*b)?)?;
            }
        }
        Some(product)
    }

    /// `⌊(q·d + r) / d⌋ = q + ⌊r / d⌋`. The candidate `q` holds the terms that one term of `d`
    /// divides. With several terms in `d` it is taken only if it leaves no remainder.
    fn over(&self, divisor: &Self) -> Option<Self> {
        for (divisor_factors, &divisor_coefficient) in &divisor.0 {
            let mut quotient = Self::default();
            for (factors, &coefficient) in &self.0 {
                if let (Some(rest), Some(0)) = (
                    without(factors, divisor_factors),
                    coefficient.checked_rem(divisor_coefficient),
                ) {
                    quotient.add_term(rest, coefficient / divisor_coefficient)?;
                }
            }
            let remainder = self.plus(&quotient.times(divisor)?, -1)?;
            match (remainder.constant(), divisor.constant()) {
                (Some(0), _) => return Some(quotient),
                (Some(a), Some(b)) => {
                    return quotient.plus(&Arithmetic::Div.on_numbers(a, b)?.into(), 1);
                }
                _ if divisor.0.len() == 1 => {
                    return quotient.plus(&remainder.opaque(Arithmetic::Div, divisor), 1);
                }
                _ => {}
            }
        }
        (!divisor.0.is_empty()).then(|| self.opaque(Arithmetic::Div, divisor))
    }

    fn extreme(&self, operation: Arithmetic, other: &Self) -> Option<Self> {
        let (low, high) = if other.plus(self, -1)?.is_at_least(0) {
            (self, other)
        } else if self.plus(other, -1)?.is_at_least(0) {
            (other, self)
        } else {
            return Some(self.max(other).opaque(operation, self.min(other)));
        };
        Some(
            if operation == Arithmetic::Min {
                low
            } else {
                high
            }
            .clone(),
        )
    }

    fn opaque(&self, operation: Arithmetic, other: &Self) -> Self {
        Self::of(Factor::Opaque(operation, self.clone(), other.clone()))
    }

    /// Whether the signs of the terms alone show that the value is never below `bound`.
    pub(crate) fn is_at_least(&self, bound: i64) -> bool {
        let never_negative = |factor: &Factor| match factor {
            Factor::Symbol(_) => true,
            Factor::Opaque(Arithmetic::Max, a, b) => a.is_at_least(0) || b.is_at_least(0),
            Factor::Opaque(_, a, b) => a.is_at_least(0) && b.is_at_least(0),
        };
        let mut varying = self.0.iter().filter(|(factors, _)| !factors.is_empty());
        self.constant_term() >= bound
            && varying.all(|(factors, &coefficient)| {
                coefficient > 0 && factors.iter().all(never_negative)
            })
    }

    /// The positive terms, and the negated negative ones.
    pub(crate) fn sides(&self) -> (Self, Self) {
        let side = |sign: i64| {
            let terms = self
                .0
                .iter()
                .filter(|(_, coefficient)| coefficient.signum() == sign);
            Self(
                terms
                    .map(|(factors, coefficient)| (factors.clone(), coefficient.saturating_abs()))
                    .collect(),
            )
        };
        (side(1), side(-1))
    }

    /// The symbols that occur, sorted.
    pub(crate) fn symbols(&self) -> Vec<Symbol> {
        let of_factor = |factor: &Factor| match factor {
            Factor::Symbol(symbol) => vec![*symbol],
            Factor::Opaque(_, a, b) => [a.symbols(), b.symbols()].concat(),
        };
        let mut symbols: Vec<Symbol> = self.0.keys().flatten().flat_map(of_factor).collect();
        symbols.sort_unstable();
        symbols.dedup();
        symbols
    }

    /// The size that this is when each symbol has its `value`.
    pub(crate) fn evaluate(&self, value: &dyn Fn(Symbol) -> Dim) -> Dim {
        let of_factor = |factor: &Factor| match factor {
            Factor::Symbol(symbol) => value(*symbol),
            Factor::Opaque(operation, a, b) => {
                a.evaluate(value).combine(*operation, b.evaluate(value))
            }
        };
        self.0
            .iter()
            .map(|(factors, &coefficient)| {
                factors.iter().map(of_factor).product::<Dim>() * coefficient
            })
            .sum()
    }
}

/// `factors` without one occurrence of each of `removed`, if it has them all.
fn without(factors: &[Factor], removed: &[Factor]) -> Option<Vec<Factor>> {
    let mut rest = factors.to_vec();
    for factor in removed {
        rest.remove(rest.iter().position(|own| own == factor)?);
    }
    Some(rest)
}

impl fmt::Display for Symbol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let letter = if self.origin == Origin::Input {
            's'
        } else {
            'u'
        };
        write!(f, "{letter}{}{}", self.index, "'".repeat(self.depth))
    }
}

impl fmt::Display for Factor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Symbol(symbol) => symbol.fmt(f),
            Self::Opaque(operation, a, b) => {
                write!(f, "{}({a}, {b})", format!("{operation:?}").to_lowercase())
            }
        }
    }
}

impl fmt::Display for Polynomial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(value) = self.constant() {
            return value.fmt(f);
        }
        let mut terms: Vec<_> = self.0.iter().collect();
        terms.sort_by_key(|&(factors, &coefficient)| (coefficient < 0, factors.is_empty()));
        for (position, (factors, &coefficient)) in terms.into_iter().enumerate() {
            f.write_str(match (position, coefficient < 0) {
                (0, false) => "",
                (0, true) => "-",
                (_, false) => " + ",
                (_, true) => " - ",
            })?;
            let magnitude = coefficient.unsigned_abs();
            let number = (magnitude != 1 || factors.is_empty()).then(|| magnitude.to_string());
            let parts: Vec<String> = number
                .into_iter()
                .chain(factors.iter().map(Factor::to_string))
                .collect();
            f.write_str(&parts.join("*"))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::Arithmetic::{Add, Div, Max, Min, Mul, Sub};
    use super::*;

    fn symbol(index: usize) -> Polynomial {
        Symbol {
            depth: 0,
            origin: Origin::Input,
            index,
        }
        .into()
    }

    fn apply(a: &Polynomial, operation: Arithmetic, b: &Polynomial) -> Polynomial {
        a.apply(operation, b).unwrap()
    }

    #[test]
    fn equal_expressions_have_one_form() {
        let (s, t) = (symbol(0), symbol(1));
        let (sum, difference) = (apply(&s, Add, &t), apply(&s, Sub, &t));
        let squares = apply(&apply(&s, Mul, &s), Sub, &apply(&t, Mul, &t));
        assert_eq!(apply(&sum, Mul, &difference), squares);
        assert_eq!(squares.to_string(), "s0*s0 - s1*s1");
        assert_eq!(apply(&s, Min, &t), apply(&t, Min, &s));
        assert_eq!(apply(&s, Max, &sum), sum);
    }

    #[test]
    fn division_cancels_what_it_can() {
        let (s, t) = (symbol(0), symbol(1));
        let longer = apply(&s, Add, &2.into());
        assert_eq!(apply(&apply(&longer, Mul, &t), Div, &longer), t);
        assert_eq!(apply(&apply(&longer, Mul, &t), Div, &t), longer);
        assert_eq!(apply(&longer, Div, &2.into()).to_string(), "div(s0, 2) + 1");
        assert_eq!(s.apply(Div, &0.into()), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Default::default() })]

        #[test]
        fn normalising_keeps_the_value(
            values in [0..7i64, 0..7i64, 0..7i64],
            steps in prop::collection::vec((prop::sample::select(vec![Add, Sub, Mul, Div, Min, Max]), 0..99usize, 0..99usize), 1..7),
        ) {
            let mut made: Vec<(Polynomial, i64)> = (0..3).map(|index| (symbol(index), values[index])).collect();
            made.extend([-2, 1, 3].map(|number| (number.into(), number)));
            for (operation, left, right) in steps {
                let ((a, x), (b, y)) = (&made[left % made.len()], &made[right % made.len()]);
                let Some(expected) = operation.on_numbers(*x, *y) else { continue };
                let result = apply(a, operation, b);
                prop_assert_eq!(result.evaluate(&|symbol| values[symbol.index].into()), Dim::from(expected), "{}", result);
                prop_assert!(!result.is_at_least(expected + 1), "{}", result);
                made.push((result, expected));
            }
        }
    }
}
