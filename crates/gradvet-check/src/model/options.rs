//! What to check, and how hard.

use super::array::Array;
use super::error::Error;
use super::finding::Finding;
use super::function::Mode;
use super::input::Structure;
use super::verdict::Check;
use std::time::Duration;

/// The options of a check. The defaults suit one function in a test.
#[derive(Clone, Debug)]
pub struct Options {
    pub(crate) checks: Option<Vec<Check>>,
    pub(crate) order: usize,
    pub(crate) explore: bool,
    pub(crate) thorough: bool,
    pub(crate) shrink: bool,
    /// The one nesting of modes that is sought at its order, innermost first.
    pub(crate) nesting: Vec<Mode>,
    pub(crate) seed: u64,
    pub(crate) share: (usize, usize),
    pub(crate) batched_grad: bool,
    pub(crate) batched_gradgrad: bool,
    pub(crate) budget: Option<Duration>,
    pub(crate) wrt: Option<Vec<String>>,
    pub(crate) domains: Vec<(String, Structure)>,
    pub(crate) rtol: f64,
    pub(crate) require: Option<f64>,
    pub(crate) library_faults: LibraryFaults,
    pub(crate) audience: Audience,
    pub(crate) survives_crashes: bool,
    pub(crate) compiles_each_shape: bool,
}

/// Who reads the findings. Advice names the options that this reader has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Audience {
    /// The author of a function, calling `check` from Rust.
    #[default]
    Rust,
    /// The author of a function, calling `check` from Python.
    Python,
    /// The maintainer of a catalog entry.
    Catalog,
}

/// What becomes of a finding whose cause is [the library](crate::Cause::Library).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum LibraryFaults {
    /// It stays a finding.
    #[default]
    Fail,
    /// It becomes a note. A check that has no other finding is then `unsupported`.
    Note,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            checks: None,
            order: 2,
            explore: true,
            thorough: false,
            shrink: true,
            nesting: Vec::new(),
            seed: 0,
            share: (0, 1),
            batched_grad: true,
            batched_gradgrad: true,
            budget: None,
            wrt: None,
            domains: Vec::new(),
            rtol: 0.0,
            require: None,
            library_faults: LibraryFaults::Fail,
            survives_crashes: false,
            compiles_each_shape: false,
            audience: Audience::default(),
        }
    }
}

impl Options {
    /// The defaults: every check through second order, with exploring, at seed 0.
    pub fn new() -> Self {
        Self::default()
    }

    /// Runs exactly these checks, whatever the [`order`](Self::order).
    pub fn checks(mut self, checks: impl IntoIterator<Item = Check>) -> Self {
        self.checks = Some(checks.into_iter().collect());
        self
    }

    /// The highest order of derivative that is checked: 1, 2 or 3.
    pub fn order(mut self, order: usize) -> Self {
        self.order = order;
        self
    }

    /// Whether inputs other than the given one are tried.
    pub fn explore(mut self, explore: bool) -> Self {
        self.explore = explore;
        self
    }

    /// Explores more points, and the whole range of the dtype.
    pub fn thorough(mut self, thorough: bool) -> Self {
        self.thorough = thorough;
        self
    }

    /// Whether a failing input is shrunk to a small one with simple numbers.
    pub fn shrink(mut self, shrink: bool) -> Self {
        self.shrink = shrink;
        self
    }

    /// Finds a `finding` of second or third order again at a fraction of the cost, to shrink it
    /// for instance: derivatives over another inner nesting of modes are not judged.
    #[doc(hidden)]
    pub fn nested_as(mut self, finding: &Finding) -> Self {
        self.nesting = Mode::of_each(&finding.transforms);
        self
    }

    /// Makes no further call once this time has passed, and gives a [partial](crate::Report::partial)
    /// report. Reverse mode at the given input comes first.
    pub fn budget(mut self, budget: Duration) -> Self {
        self.budget = Some(budget);
        self
    }

    /// Differentiates only the inputs or parameters with these names. A `*` stands for any text,
    /// and a module's path for all within it.
    pub fn wrt(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.wrt = Some(names.into_iter().map(Into::into).collect());
        self
    }

    /// Keeps every value and direction that is tried for the inputs of this `name` within
    /// `structure`. Names are as for [`wrt`](Self::wrt).
    pub fn domain(mut self, name: impl Into<String>, structure: Structure) -> Self {
        self.domains.push((name.into(), structure));
        self
    }

    /// The derivative is only meant to have this relative error, as a solver's is.
    pub fn rtol(mut self, rtol: f64) -> Self {
        self.rtol = rtol;
        self
    }

    /// The report is not ok unless its first derivative was judged to this relative error.
    pub fn require(mut self, resolution: f64) -> Self {
        self.require = Some(resolution);
        self
    }

    /// Whether the library's own faults fail the check.
    pub fn library_faults(mut self, handling: LibraryFaults) -> Self {
        self.library_faults = handling;
        self
    }

    /// Says that an index out of bounds does no harm, so that such integers may be tried.
    #[doc(hidden)]
    pub fn survives_crashes(mut self, survives: bool) -> Self {
        self.survives_crashes = survives;
        self
    }

    /// Says that the library compiles the function anew for each shape, so that few are tried.
    #[doc(hidden)]
    pub fn compiles_each_shape(mut self, compiles: bool) -> Self {
        self.compiles_each_shape = compiles;
        self
    }

    /// Whether faults are shrunk. A solver has another accuracy at every other input.
    pub(crate) fn shrinks(&self) -> bool {
        self.shrink && self.rtol == 0.0
    }

    /// An error unless the tolerances make sense.
    pub(crate) fn validate(&self) -> Result<(), Error> {
        let bad = |text: String| Err(Error::BadOption(text));
        match (self.rtol, self.require.unwrap_or(1.0)) {
            (rtol, _) if !(0.0..=0.05).contains(&rtol) => {
                bad(format!("`rtol` is {rtol}, but must be from 0 to 0.05"))
            }
            (_, it) if it.is_nan() || it <= 0.0 => {
                bad(format!("`require` is {it}, but must be above 0"))
            }
            _ => Ok(()),
        }
    }

    /// The seed of every random choice.
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = seed;
        self
    }

    /// Does part `index` (from 0) of `count` of the exploring, the layouts and the batchings, so
    /// that `count` samples of one operator cover them all between them.
    #[doc(hidden)]
    pub fn share(mut self, index: usize, count: usize) -> Self {
        self.share = (index % count.max(1), count.max(1));
        self
    }

    /// Whether `batched` tries stacks of cotangents and tangents on first derivatives.
    pub fn check_batched_grad(mut self, check: bool) -> Self {
        self.batched_grad = check;
        self
    }

    /// Whether `batched` tries second derivatives, and differentiates a batched gradient again.
    pub fn check_batched_gradgrad(mut self, check: bool) -> Self {
        self.batched_gradgrad = check;
        self
    }

    /// Who the advice in findings is written for.
    pub fn audience(mut self, audience: Audience) -> Self {
        self.audience = audience;
        self
    }
}

/// The options of PyTorch's `gradcheck` and `gradgradcheck`, with its names and defaults.
#[derive(Clone, Debug)]
pub struct GradcheckOptions {
    pub(crate) eps: f64,
    pub(crate) atol: f64,
    pub(crate) rtol: f64,
    pub(crate) nondet_tol: f64,
    pub(crate) fast_mode: bool,
    pub(crate) check_batched_grad: bool,
    pub(crate) check_batched_forward_grad: bool,
    pub(crate) check_forward_ad: bool,
    pub(crate) check_backward_ad: bool,
    pub(crate) check_undefined_grad: bool,
    pub(crate) check_grad_dtypes: bool,
    pub(crate) check_fwd_over_rev: bool,
    pub(crate) check_rev_over_rev: bool,
    pub(crate) gen_non_contig_grad_outputs: bool,
    pub(crate) grad_outputs: Option<Vec<Array>>,
    pub(crate) audience: Audience,
}

impl Default for GradcheckOptions {
    fn default() -> Self {
        Self {
            eps: 1e-6,
            atol: 1e-5,
            rtol: 1e-3,
            nondet_tol: 0.0,
            fast_mode: false,
            check_batched_grad: false,
            check_batched_forward_grad: false,
            check_forward_ad: false,
            check_backward_ad: true,
            check_undefined_grad: true,
            check_grad_dtypes: false,
            check_fwd_over_rev: false,
            check_rev_over_rev: true,
            gen_non_contig_grad_outputs: false,
            grad_outputs: None,
            audience: Audience::default(),
        }
    }
}

macro_rules! setters {
    ($($(#[$doc:meta])* $name:ident: $type:ty,)*) => {$(
        $(#[$doc])*
        pub fn $name(mut self, $name: $type) -> Self {
            self.$name = $name;
            self
        }
    )*};
}

impl GradcheckOptions {
    /// PyTorch's defaults.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        /// PyTorch's step. It must be positive. The judge's own steps follow the function.
        eps: f64,
        /// An entry of the Jacobian may be off by `atol + rtol·|expected|`, beyond the noise.
        atol: f64,
        /// See [`atol`](Self::atol).
        rtol: f64,
        /// How far two backward passes on the same input may differ.
        nondet_tol: f64,
        /// In f64, compares entries one by one only to settle a doubt in a small Jacobian.
        fast_mode: bool,
        /// Checks a stack of cotangents against a loop.
        check_batched_grad: bool,
        /// Checks a stack of tangents against a loop. Needs `check_forward_ad`.
        check_batched_forward_grad: bool,
        /// Checks forward mode.
        check_forward_ad: bool,
        /// Checks reverse mode.
        check_backward_ad: bool,
        /// Checks that an absent cotangent acts as zeros.
        check_undefined_grad: bool,
        /// Checks that each gradient has its input's dtype.
        check_grad_dtypes: bool,
        /// In `gradgradcheck`, checks forward mode over reverse mode.
        check_fwd_over_rev: bool,
        /// In `gradgradcheck`, checks reverse mode over reverse mode.
        check_rev_over_rev: bool,
        /// In `gradgradcheck`, draws cotangents that are not contiguous.
        gen_non_contig_grad_outputs: bool,
        /// Who the advice in findings is written for.
        audience: Audience,
    }

    /// In `gradgradcheck`, the cotangents to use: one for each differentiable output.
    pub fn grad_outputs(mut self, cotangents: Vec<Array>) -> Self {
        self.grad_outputs = Some(cotangents);
        self
    }
}
