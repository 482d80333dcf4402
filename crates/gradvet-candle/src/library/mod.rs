//! candle-core and candle-nn as a [`Library`], a file for each group of operators.
//!
//! An entry maps conventions (negative axes, `keepdim`, `u8` masks, `u32` indices) and leaves the
//! computing to candle. An option that candle lacks is unsupported.

mod call;
mod elementwise;
mod indexing;
mod layers;
mod losses;
mod reductions;
mod shape;

use crate::Candle;
use call::{Call, Run};
use gradvet_catalog::table::Table;
use gradvet_catalog::{Callee, Catalog, Implementation, Library, Op, Program, Sample, Variant};
use gradvet_check::DType::{self, BF16, F16, F32, F64, I16, I32, I64, U8, U32};
use gradvet_check::adapter::Adapter;
use gradvet_check::{CallError, Function};
use std::sync::LazyLock;

/// The release in the lock file.
const VERSION: &str = env!("LIBRARY_VERSION");

const NUMBERS: &[DType] = &[F64, F32, F16, BF16, I64, I32, I16, U32, U8];
const FLOATS: &[DType] = &[F64, F32, F16, BF16];
/// The dtypes of the fused norms.
const FUSED: &[DType] = &[F32, F16, BF16];

const REASONS: &[(&[&str], &str)] = &[
    (
        &["tril", "triu"],
        "candle only builds the square masks `tril2` and `triu2`",
    ),
    (
        &["glu"],
        "candle has only `swiglu`, which is another function",
    ),
    (
        &["logical_and", "logical_or", "logical_not", "any", "all"],
        "candle has no bool dtype",
    ),
    (
        &["complex", "real", "imag", "conj", "angle"],
        "candle has no complex dtype",
    ),
    (
        &["view"],
        "candle has only `reshape`, which copies where it must",
    ),
    (
        &["index_put"],
        "candle's `slice_assign` takes ranges, not indices",
    ),
];

static TABLE: LazyLock<Table<Run>> = LazyLock::new(|| {
    let groups = [
        elementwise::unary(),
        elementwise::binary(),
        elementwise::activations(),
        reductions::reductions(),
        reductions::products(),
        shape::views(),
        shape::joins(),
        shape::creation(),
        indexing::entries(),
        layers::convolutions(),
        layers::resampling(),
        layers::norms(),
        layers::others(),
        losses::entries(),
    ];
    Table::new("candle", groups.into_iter().flatten(), REASONS)
});

impl Library for Candle {
    fn name(&self) -> String {
        "candle".into()
    }

    fn version(&self) -> String {
        VERSION.into()
    }

    fn implementations(&self, op: &Op) -> Result<Vec<Implementation>, String> {
        TABLE.implementations(op)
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

impl Candle {
    fn callee(
        &self,
        op: &Op,
        variant: &Variant,
    ) -> Result<Callee<'_, <Self as Adapter>::Tensor>, CallError> {
        let run = TABLE.call(op, variant)?;
        Ok(Box::new(|args| {
            run(&Call::new(args, &self.device)).map_err(CallError::from)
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
        let locked = format!("name = \"candle-core\"\nversion = \"{}\"", super::VERSION);
        assert!(include_str!("../../../../Cargo.lock").contains(&locked));
    }
}
