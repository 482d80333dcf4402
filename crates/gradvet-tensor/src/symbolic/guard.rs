//! Guards: the facts about sizes that a trace relied on.

use std::fmt;
use std::panic::Location;

use super::polynomial::{Polynomial, Symbol};
use super::{Arithmetic, sizes};
use crate::Dim;

/// How two sizes compare.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Relation {
    Equal,
    Unequal,
    AtMost,
    Greater,
}

impl Relation {
    pub(super) fn negated(self) -> Self {
        match self {
            Self::Equal => Self::Unequal,
            Self::Unequal => Self::Equal,
            Self::AtMost => Self::Greater,
            Self::Greater => Self::AtMost,
        }
    }

    /// Whether `difference` stands in this relation to zero, if its form shows that.
    pub(super) fn settled(self, difference: &Polynomial) -> Option<bool> {
        let negated = Polynomial::default().apply(Arithmetic::Sub, difference)?;
        match self {
            Self::Equal if difference.constant() == Some(0) => Some(true),
            Self::Equal => (difference.is_at_least(1) || negated.is_at_least(1)).then_some(false),
            Self::AtMost if negated.is_at_least(0) => Some(true),
            Self::AtMost => difference.is_at_least(1).then_some(false),
            Self::Unequal | Self::Greater => self.negated().settled(difference).map(|holds| !holds),
        }
    }

    /// The same relation with its sides exchanged, or not, in signs.
    fn sign(self, exchanged: bool) -> &'static str {
        match (self, exchanged) {
            (Self::Equal, _) => "==",
            (Self::Unequal, _) => "!=",
            (Self::AtMost, false) => "<=",
            (Self::AtMost, true) => ">=",
            (Self::Greater, false) => ">",
            (Self::Greater, true) => "<",
        }
    }
}

/// What asked a question about sizes.
#[derive(Clone, Debug)]
pub(crate) enum Reason {
    Operator(String),
    Line(&'static Location<'static>),
}

/// A condition on sizes, such as `s0 == s2` or `s1 > 0`, that held when a graph was traced. The
/// graph refuses inputs for which it does not.
#[derive(Clone)]
pub struct Guard {
    /// The left side minus the right.
    pub(super) difference: Polynomial,
    pub(super) relation: Relation,
    pub(super) reason: Reason,
}

impl Guard {
    /// The operator, or the source line, that relied on the condition.
    pub fn source(&self) -> String {
        match &self.reason {
            Reason::Operator(name) => format!("`{name}`"),
            Reason::Line(location) => format!("{}:{}", location.file(), location.line()),
        }
    }

    pub(crate) fn symbols(&self) -> Vec<Symbol> {
        self.difference.symbols()
    }

    /// Whether `other` plainly holds wherever this does.
    pub(super) fn implies(&self, other: &Self) -> bool {
        let [less, plus] = [Arithmetic::Sub, Arithmetic::Add]
            .map(|operation| other.difference.apply(operation, &self.difference));
        let zero = Some(Polynomial::default());
        match self.relation {
            Relation::Equal => [less, plus]
                .iter()
                .flatten()
                .any(|rest| other.relation.settled(rest) == Some(true)),
            relation if relation != other.relation => false,
            Relation::Unequal => less == zero || plus == zero,
            _ => less == zero,
        }
    }

    /// Whether the condition holds for these values. If they are symbolic, their trace relies on it.
    pub(crate) fn holds(&self, value: &dyn Fn(Symbol) -> Dim) -> bool {
        sizes::decide(
            self.difference.evaluate(value),
            self.relation,
            Dim::ZERO,
            self.reason.clone(),
        )
    }
}

impl fmt::Display for Guard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (left, right) = self.difference.sides();
        let exchanged = left.constant().is_some();
        let (left, right) = if exchanged {
            (right, left)
        } else {
            (left, right)
        };
        write!(f, "{left} {} {right}", self.relation.sign(exchanged))
    }
}

impl fmt::Debug for Guard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self} (from {})", self.source())
    }
}
