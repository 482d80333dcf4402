//! Scopes in which reading a symbolic size as a number is an error.

use std::cell::RefCell;
use std::panic::Location;

use super::{sizes, table};
use crate::{Dim, Error, ErrorKind, Result};

/// The rule in force on a thread.
#[derive(Default)]
struct Rule {
    /// The decomposition that may read no size. Without one, a size that is read is guarded.
    decomposition: Option<String>,
    /// What the decomposition calls the sizes of its arguments.
    labels: Vec<(Dim, String)>,
    /// The first offence, kept so that one whose error was ignored still counts.
    offence: Option<Error>,
}

thread_local! {
    static RULE: RefCell<Rule> = RefCell::default();
    /// The operator whose result's shape is being worked out.
    static OPERATOR: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// Runs `body` with `value` in `slot`, and puts the old one back however `body` ends.
fn scoped<T: Default, R>(
    slot: &'static std::thread::LocalKey<RefCell<T>>,
    value: T,
    body: impl FnOnce() -> R,
) -> R {
    struct Restore<T: Default + 'static>(&'static std::thread::LocalKey<RefCell<T>>, T);
    impl<T: Default> Drop for Restore<T> {
        fn drop(&mut self) {
            self.0.set(std::mem::take(&mut self.1));
        }
    }
    let _restore = Restore(slot, slot.replace(value));
    body()
}

/// Runs `body` as the decomposition `name` runs: reading a symbolic size with
/// [`Dim::concrete`], or branching on one with `==`, is an [`ErrorKind::ConcreteSize`], even if
/// `body` ignores that error.
///
/// The rule holds on this thread until `body` returns or panics. The innermost scope decides.
pub fn forbid_concrete_sizes<R>(name: &str, body: impl FnOnce() -> Result<R>) -> Result<R> {
    forbid(name, Vec::new(), body)
}

pub(crate) fn forbid<R>(
    name: &str,
    labels: Vec<(Dim, String)>,
    body: impl FnOnce() -> Result<R>,
) -> Result<R> {
    let rule = Rule {
        decomposition: Some(name.to_owned()),
        labels,
        offence: None,
    };
    scoped(&RULE, rule, || {
        let result = body();
        RULE.with_borrow_mut(|rule| rule.offence.take())
            .map_or(result, Err)
    })
}

/// Runs `body` with [`forbid_concrete_sizes`] lifted. A size that it reads is guarded, so the graph
/// refuses every other.
pub fn allow_concrete_sizes<R>(body: impl FnOnce() -> R) -> R {
    scoped(&RULE, Rule::default(), body)
}

/// Runs `body`, which works out the shape of what `operator` returns.
pub(crate) fn on_behalf_of<R>(operator: &str, body: impl FnOnce() -> R) -> R {
    scoped(&OPERATOR, Some(operator.to_owned()), body)
}

pub(super) fn current_operator() -> Option<String> {
    OPERATOR.with_borrow(Clone::clone)
}

/// Fails if `size` may not be read here.
pub(super) fn check_read(size: Dim, location: &Location<'_>) -> Result<()> {
    RULE.with_borrow_mut(|rule| {
        let Some(decomposition) = rule.decomposition.clone() else {
            return Ok(());
        };
        let within = current_operator()
            .map(|operator| format!(", in `{operator}`"))
            .unwrap_or_default();
        let location = format!("{}:{}{within}", location.file(), location.line());
        let error = Error::from(ErrorKind::ConcreteSize {
            decomposition,
            dimension: rule.describe(size),
            location,
        });
        rule.offence.get_or_insert_with(|| error.clone());
        Err(error)
    })
}

/// Notes that `==` chose by the value of `size`. An operator may: it chooses again at each replay.
pub(super) fn note_branch(size: Dim, location: &Location<'_>) {
    if current_operator().is_none() {
        // `==` cannot fail, so the scope reports the offence when it ends.
        let _ = check_read(size, location);
    }
}

impl Rule {
    fn describe(&self, size: Dim) -> String {
        let label = |size: Dim| {
            self.labels
                .iter()
                .find(|(own, _)| own.known_eq(size))
                .map(|(_, label)| label.clone())
        };
        if let Some(label) = label(size) {
            return label;
        }
        let symbols = table::polynomial_of(size)
            .map(|polynomial| polynomial.symbols())
            .unwrap_or_default();
        let meaning = |symbol| {
            let mut labels = self.labels.iter();
            let own = labels.find(|(size, _)| {
                table::polynomial_of(*size).and_then(|own| own.as_symbol()) == Some(symbol)
            });
            own.map(|(_, label)| label.clone())
                .or_else(|| Some(sizes::definition(symbol)?.meaning))
        };
        symbols
            .into_iter()
            .filter_map(meaning)
            .collect::<Vec<_>>()
            .join(" and ")
    }
}
