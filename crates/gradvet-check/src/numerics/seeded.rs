//! The settings of the property tests.

use proptest::test_runner::{Config, RngSeed};

/// The same cases in every run.
pub(crate) fn config() -> Config {
    Config {
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..Config::default()
    }
}
