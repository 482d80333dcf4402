//! Plain data: arrays, dtypes, transforms, options, findings and verdicts.

mod array;
mod describe;
mod dtype;
mod error;
mod finding;
mod function;
mod input;
mod input_result;
mod layout;
mod name;
mod options;
mod print;
mod printout;
mod report;
mod rng;
mod selection;
mod stored;
mod tree;
mod verdict;

pub use array::{Array, ArrayError, Buffer};
pub use dtype::DType;
pub use error::Error;
pub use finding::{Cause, Claim, Comparison, Entry, Finding, Probe};
pub(crate) use function::EAGER;
pub use function::{Backward, CallError, Compiler, Function, Outputs, Transform};
pub use input::{Input, Structure};
pub use input_result::InputResult;
pub use layout::{Layout, ViewSteps};
pub use name::UnknownName;
pub use options::{Audience, GradcheckOptions, LibraryFaults, Options};
pub use report::{CheckResult, Report, Skipped};
pub use rng::Rng;
pub use selection::select;
pub use verdict::{Check, Verdict};

pub(crate) use array::{coarsest, same_shapes};
pub(crate) use describe::{describe, nesting_name};
pub(crate) use dtype::{binade, hides, is_lowest};
pub(crate) use finding::ErrorMap;
pub(crate) use function::Mode;
pub(crate) use input::{arrays, differentiable, element_count};
pub(crate) use print::{Number, entry_name, unravel};
pub(crate) use rng::{mix, signed};
