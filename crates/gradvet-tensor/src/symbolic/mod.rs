//! Symbolic sizes: what a [`Dim`](crate::Dim) is while a function is traced.
//!
//! A symbolic size is a normalised polynomial in the sizes of the trace's inputs. There is no
//! solver: a question that the normal form does not settle is answered as in the traced example,
//! and the answer is kept as a [`Guard`].

pub(crate) mod enforce;
mod guard;
mod polynomial;
pub(crate) mod sizes;
mod table;

pub use enforce::{allow_concrete_sizes, forbid_concrete_sizes};
pub use guard::Guard;
pub(crate) use guard::{Reason, Relation};
pub(crate) use polynomial::{Origin, Symbol};
pub(crate) use table::polynomial_of;

/// An operation on two sizes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Arithmetic {
    Add,
    Sub,
    Mul,
    /// Division that rounds down.
    Div,
    Min,
    Max,
}

impl Arithmetic {
    /// The result on plain numbers, unless it overflows or divides by zero.
    #[inline]
    pub(crate) fn on_numbers(self, a: i64, b: i64) -> Option<i64> {
        match self {
            Self::Add => a.checked_add(b),
            Self::Sub => a.checked_sub(b),
            Self::Mul => a.checked_mul(b),
            Self::Div => Some(a.checked_div(b)? - i64::from(a % b != 0 && (a < 0) != (b < 0))),
            Self::Min => Some(a.min(b)),
            Self::Max => Some(a.max(b)),
        }
    }
}
