//! How a polynomial fits in a [`Dim`]: as its number in one table, beside the serial number of its
//! trace. Symbols are numbered afresh in each trace, so tracing a function again adds no entries.

use std::collections::HashMap;
use std::sync::{LazyLock, PoisonError, RwLock};

use super::polynomial::Polynomial;
use crate::Dim;

const INDEX_BITS: u32 = isize::BITS / 2 + 4;

/// The number of different serial numbers.
pub(super) const SERIALS: usize = 1 << (Dim::CODE_BITS - INDEX_BITS);

#[derive(Default)]
struct Table {
    entries: Vec<&'static Polynomial>,
    indices: HashMap<&'static Polynomial, usize>,
}

static TABLE: LazyLock<RwLock<Table>> = LazyLock::new(RwLock::default);

/// The size that stands for `polynomial` in the trace with this serial number.
pub(super) fn encode(polynomial: Polynomial, serial: usize) -> Dim {
    let mut table = TABLE.write().unwrap_or_else(PoisonError::into_inner);
    let index = table
        .indices
        .get(&polynomial)
        .copied()
        .unwrap_or(table.entries.len());
    if index >> INDEX_BITS != 0 {
        return Dim::INVALID;
    }
    if index == table.entries.len() {
        let entry = &*Box::leak(Box::new(polynomial));
        table.entries.push(entry);
        table.indices.insert(entry, index);
    }
    Dim::from_code(serial << INDEX_BITS | index)
}

/// The polynomial that a symbolic size stands for.
pub(crate) fn polynomial_of(size: Dim) -> Option<&'static Polynomial> {
    let index = size.code()? & ((1 << INDEX_BITS) - 1);
    TABLE
        .read()
        .unwrap_or_else(PoisonError::into_inner)
        .entries
        .get(index)
        .copied()
}

/// The serial number of the trace that a symbolic size belongs to.
pub(super) fn serial_of(size: Dim) -> Option<usize> {
    Some(size.code()? >> INDEX_BITS)
}
