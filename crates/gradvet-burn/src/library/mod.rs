//! burn as a [`Library`], a file for each group of operators.
//!
//! An entry maps conventions (ranks that must agree, reduced axes that stay, shape `[1]` for 0-d)
//! and leaves the computing to burn. An option that burn lacks is unsupported.

#[macro_use]
mod call;
mod elementwise;
mod indexing;
mod layers;
mod linalg;
mod losses;
mod norms;
mod reductions;
mod shape;

use crate::adapter::{Burn, from_burn};
use call::{Call, Run};
use gradvet_catalog::table::Table;
use gradvet_catalog::{Callee, Catalog, Implementation, Library, Op, Program, Sample, Variant};
use gradvet_check::adapter::Adapter;
use gradvet_check::{CallError, Function};
use std::sync::LazyLock;

/// The release in the lock file.
const VERSION: &str = env!("LIBRARY_VERSION");

const REASONS: &[(&[&str], &str)] = &[
    (
        &["view", "contiguous"],
        "burn does not show its users a tensor's strides",
    ),
    (
        &["complex", "real", "imag", "conj", "angle"],
        "burn has no complex dtype",
    ),
    (
        &[
            "fft.fft",
            "fft.ifft",
            "fft.rfft",
            "fft.irfft",
            "fft.fftn",
            "stft",
        ],
        "burn's transforms are in burn-signal, which gradvet is not built with",
    ),
    (
        &["binary_cross_entropy_with_logits"],
        "burn's `BinaryCrossEntropyLoss` takes integer labels, not probabilities",
    ),
    (
        &["nll_loss"],
        "burn's `CrossEntropyLoss` takes logits or probabilities, not their logarithms",
    ),
];

static TABLE: LazyLock<Table<Run>> = LazyLock::new(|| {
    let groups = [
        elementwise::unary(),
        elementwise::binary(),
        elementwise::logic(),
        elementwise::activations(),
        reductions::reductions(),
        reductions::sorting(),
        shape::same_rank(),
        shape::other_rank(),
        shape::creation(),
        indexing::entries(),
        linalg::products(),
        linalg::decompositions(),
        layers::convolutions(),
        layers::resampling(),
        layers::others(),
        norms::entries(),
        losses::entries(),
    ];
    Table::new("burn", groups.into_iter().flatten(), REASONS)
});

impl Library for Burn {
    fn name(&self) -> String {
        "burn".into()
    }

    fn version(&self) -> String {
        VERSION.into()
    }

    fn implementations(&self, op: &Op) -> Result<Vec<Implementation>, String> {
        let default = from_burn(self.device.settings().float_dtype.into());
        let mut implementations = TABLE.implementations(op)?;
        for implementation in &mut implementations {
            if implementation.dtypes == call::DEFAULT {
                implementation.dtypes.extend(default);
                implementation.backward_dtypes.extend(default);
            }
        }
        Ok(implementations)
    }

    fn function<'a>(
        &'a self,
        op: &Op,
        variant: &Variant,
        sample: &Sample,
    ) -> Result<Box<dyn Function + 'a>, CallError> {
        Ok(op.adapted(self.clone(), sample, self.callee(op, variant)?))
    }

    fn program<'a>(
        &'a self,
        catalog: &Catalog,
        program: &Program,
    ) -> Result<Box<dyn Function + 'a>, CallError> {
        program.adapted(self.clone(), catalog, |op, variant| {
            self.callee(op, variant)
        })
    }
}

impl Burn {
    fn callee(
        &self,
        op: &Op,
        variant: &Variant,
    ) -> Result<Callee<'_, <Self as Adapter>::Tensor>, CallError> {
        let (run, free_phase) = (TABLE.call(op, variant)?, op.free_phase());
        Ok(Box::new(move |args| {
            let outputs = run(&Call::new(args, &self.device))?;
            match free_phase {
                Some(free) => linalg::fix_signs(outputs, free),
                None => Ok(outputs),
            }
        }))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_table_and_the_version_are_up_to_date() {
        assert_eq!(
            super::TABLE.strays(&gradvet_catalog::Catalog::builtin()),
            [""; 0]
        );
        let locked = format!("name = \"burn\"\nversion = \"{}\"", super::VERSION);
        assert!(include_str!("../../../../Cargo.lock").contains(&locked));
    }
}
