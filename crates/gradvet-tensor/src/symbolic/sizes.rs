//! The symbols of the traces that run on this thread: their example values, and their guards.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::panic::Location;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::polynomial::{Origin, Polynomial, Symbol};
use super::{Arithmetic, Guard, Reason, Relation, enforce, table};
use crate::{Dim, ErrorKind, Result};

/// What a trace knows of one of its symbols.
#[derive(Clone, Debug)]
pub(crate) struct Definition {
    /// Its value in the traced example.
    pub(crate) example: i64,
    /// What it measures, such as `dimension 1 of input 0`.
    pub(crate) meaning: String,
}

/// The sizes of one trace.
#[derive(Clone, Debug, Default)]
pub(crate) struct Sizes {
    /// The serial numbers of the traces around this one, outermost first, then its own.
    serials: Vec<usize>,
    pub(crate) symbols: BTreeMap<Symbol, Definition>,
    pub(crate) guards: Vec<Guard>,
}

impl Sizes {
    /// The size that `symbol` is in this trace, or in the one around it that it belongs to.
    pub(crate) fn size_of(&self, symbol: Symbol) -> Dim {
        self.serials
            .get(symbol.depth)
            .map_or(Dim::INVALID, |&serial| table::encode(symbol.into(), serial))
    }

    /// Whether `symbol` belongs to a trace around this one.
    pub(crate) fn is_outer(&self, symbol: Symbol) -> bool {
        symbol.depth + 1 < self.serials.len()
    }

    /// The polynomial of `size`, if that is symbolic and belongs to this trace.
    pub(crate) fn own(&self, size: Dim) -> Option<&'static Polynomial> {
        table::serial_of(size).filter(|serial| self.serials.last() == Some(serial))?;
        table::polynomial_of(size)
    }
}

thread_local! {
    static RUNNING: RefCell<Vec<Sizes>> = const { RefCell::new(Vec::new()) };
}

/// Keeps the symbols of one trace alive on this thread.
pub(crate) struct Scope {
    depth: usize,
    on_one_thread: PhantomData<*const ()>,
}

impl Scope {
    pub(crate) fn new() -> Self {
        static SERIAL: AtomicUsize = AtomicUsize::new(0);
        RUNNING.with_borrow_mut(|running| {
            let mut serials = running
                .last()
                .map(|outer| outer.serials.clone())
                .unwrap_or_default();
            serials.push(SERIAL.fetch_add(1, Relaxed) % table::SERIALS);
            running.push(Sizes {
                serials,
                ..Sizes::default()
            });
            Self {
                depth: running.len() - 1,
                on_one_thread: PhantomData,
            }
        })
    }

    /// A new symbol, as a size.
    pub(crate) fn define(&self, origin: Origin, definition: Definition) -> Dim {
        RUNNING.with_borrow_mut(|running| {
            let sizes = &mut running[self.depth];
            let index = sizes
                .symbols
                .keys()
                .filter(|symbol| symbol.origin == origin)
                .count();
            let symbol = Symbol {
                depth: self.depth,
                origin,
                index,
            };
            sizes.symbols.insert(symbol, definition);
            sizes.size_of(symbol)
        })
    }

    /// The symbols and guards so far.
    pub(crate) fn snapshot(&self) -> Sizes {
        RUNNING.with_borrow(|running| running[self.depth].clone())
    }
}

impl Drop for Scope {
    fn drop(&mut self) {
        RUNNING.with_borrow_mut(|running| running.truncate(self.depth));
    }
}

/// The polynomial of a valid number, or of a symbolic size whose trace runs on this thread.
fn live(size: Dim) -> Option<Polynomial> {
    let Some(serial) = table::serial_of(size) else {
        return size.valid().map(Polynomial::from);
    };
    let runs = RUNNING.with_borrow(|running| {
        running
            .last()
            .is_some_and(|sizes| sizes.serials.contains(&serial))
    });
    table::polynomial_of(size).filter(|_| runs).cloned()
}

/// The innermost trace that has a symbol in `polynomial`.
fn depth_of(polynomial: &Polynomial) -> Option<usize> {
    polynomial.symbols().last().map(|symbol| symbol.depth)
}

pub(super) fn definition(symbol: Symbol) -> Option<Definition> {
    RUNNING.with_borrow(|running| running.get(symbol.depth)?.symbols.get(&symbol).cloned())
}

fn example_of(polynomial: &Polynomial) -> Option<i64> {
    polynomial
        .evaluate(&|symbol| definition(symbol).map_or(Dim::INVALID, |known| known.example.into()))
        .valid()
}

/// The value of `size` in the traced example. Nothing is guarded.
pub(crate) fn example(size: Dim) -> Option<i64> {
    example_of(&live(size)?)
}

/// Arithmetic in which a size is symbolic or invalid.
#[cold]
#[track_caller]
pub(crate) fn combine(a: Dim, operation: Arithmetic, b: Dim) -> Dim {
    // A quotient may cancel its divisor, and would then hide a division by zero.
    if operation == Arithmetic::Div
        && !decide(
            b,
            Relation::Unequal,
            Dim::ZERO,
            Reason::Line(Location::caller()),
        )
    {
        return Dim::INVALID;
    }
    let Some(result) = live(a)
        .zip(live(b))
        .and_then(|(a, b)| a.apply(operation, &b))
    else {
        return Dim::INVALID;
    };
    match depth_of(&result) {
        Some(depth) => {
            let serial = RUNNING.with_borrow(|running| running[depth].serials[depth]);
            table::encode(result, serial)
        }
        None => result.constant().map_or(Dim::INVALID, Dim::from),
    }
}

/// Whether `a` stands in `relation` to `b`, if that is so for every value of the symbols or none.
/// Nothing holds of a size that is invalid or has escaped from its trace.
pub(super) fn settled(a: Dim, relation: Relation, b: Dim) -> Option<bool> {
    difference(a, b).map_or(Some(false), |difference| relation.settled(&difference))
}

fn difference(a: Dim, b: Dim) -> Option<Polynomial> {
    live(a)?.apply(Arithmetic::Sub, &live(b)?)
}

/// Whether `a` stands in `relation` to `b`. If that depends on the symbols, the answer is the
/// example's, and is guarded.
#[cold]
pub(crate) fn decide(a: Dim, relation: Relation, b: Dim, reason: Reason) -> bool {
    let Some(difference) = difference(a, b) else {
        return false;
    };
    if let Some(holds) = relation.settled(&difference) {
        return holds;
    }
    let holds = example_of(&difference).and_then(|value| relation.settled(&value.into()));
    let (Some(holds), Some(depth)) = (holds, depth_of(&difference)) else {
        return false;
    };
    let relation = if holds { relation } else { relation.negated() };
    let guard = Guard {
        difference,
        relation,
        reason: enforce::current_operator().map_or(reason, Reason::Operator),
    };
    RUNNING.with_borrow_mut(|running| {
        let guards = &mut running[depth].guards;
        if !guards.iter().any(|old| old.implies(&guard)) {
            guards.push(guard);
        }
    });
    holds
}

/// `a == b`, where one is symbolic and the two differ in form.
#[cold]
#[track_caller]
pub(crate) fn equal(a: Dim, b: Dim) -> bool {
    if settled(a, Relation::Equal, b).is_none() {
        enforce::note_branch(if a.is_symbolic() { a } else { b }, Location::caller());
    }
    decide(a, Relation::Equal, b, Reason::Line(Location::caller()))
}

/// The number that a symbolic size is in the example. The trace then holds for that number alone.
#[cold]
#[track_caller]
pub(crate) fn specialise(size: Dim) -> Result<Dim> {
    let Some(value) = example(size).map(Dim::from) else {
        return Err(ErrorKind::Shape(format!(
            "the size {size} escaped from its trace, or from the thread that runs it"
        ))
        .into());
    };
    enforce::check_read(size, Location::caller())?;
    decide(
        size,
        Relation::Equal,
        value,
        Reason::Line(Location::caller()),
    );
    Ok(value)
}
