//! Describes tensor operators once, for every library.
//!
//! An [`Op`] says what an operator is: its arguments, forms, domain and dtypes. It draws seeded
//! [`Sample`]s, which are calls in PyTorch's names and argument order. A [`Library`] turns a
//! sample into a function that `gradvet-check` can judge. The [`Catalog`] holds the entries.

mod catalog;
mod draw;
mod library;
mod op;
mod ops;
mod program;
mod sample;
mod settings;
pub mod table;

pub use catalog::{Catalog, CatalogError};
pub use draw::Draw;
pub use library::{Implementation, Library, OwnResult, Variant};
pub use op::{
    Arguments, DTypes, Domain, ErrorInput, Family, Form, FormKind, FreePhase, Op, Parameter, Poles,
};
pub use program::{Callee, Operand, Program, Step};
#[doc(hidden)]
pub use program::{Generator as ProgramGenerator, Validator};
pub use sample::{Arg, Args, FromArg, Sample};
pub use settings::Settings;

// Compiles and runs the examples of the manual.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/catalog.md")]
struct Manual;
