//! Properties that hold between the tables' points.

use gradvet_special::*;
use proptest::num::f64::{NORMAL, POSITIVE, SUBNORMAL};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::assert_close;

fn config() -> ProptestConfig {
    ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

/// Positive floats of every magnitude, and ordinary ones.
fn any_size() -> impl Strategy<Value = f64> {
    prop_oneof![
        POSITIVE | NORMAL,
        POSITIVE | SUBNORMAL,
        1e-3..40.0,
        Just(f64::MAX)
    ]
}

proptest! {
    #![proptest_config(config())]

    /// ψₙ(x + 1) − ψₙ(x) = (−1)ⁿ n! / xⁿ⁺¹, across the joins between methods.
    #[test]
    fn polygamma_satisfies_its_recurrence(n in 0..=18_u8, steps in -(30 << 20)..(30 << 20)) {
        let x = (f64::from(steps) + 0.5) / f64::from(1 << 20);
        let (here, next) = (polygamma(n.into(), x)?, polygamma(n.into(), x + 1.0)?);
        let factorial: f64 = (1..=n).map(|k| -f64::from(k)).product();
        let residual = next - here - factorial / x.powf(f64::from(n + 1));
        prop_assert!(residual.abs() <= 1e-14 * (here.abs() + next.abs()));
    }

    /// Both inverses are well conditioned on this range.
    #[test]
    fn inverses_undo_their_functions(x in -37.0..1.0) {
        assert_close(ndtr(ndtri(ndtr(x))), ndtr(x), 1e-14 * (1.0 + x * x));
        assert_close(erfinv(erf(x / 37.0)), x / 37.0, 1e-14);
    }

    #[test]
    fn incomplete_gammas_are_complementary_probabilities(a in any_size(), x in any_size()) {
        for x in [x, a] {
            let (lower, upper) = (igamma(a, x), igammac(a, x));
            prop_assert!((0.0..=1.0).contains(&lower) && (0.0..=1.0).contains(&upper));
            assert_close(lower + upper, 1.0, 1e-13);
            prop_assert!(derivative::igamma([1, 0], a, x) <= 0.0);
            prop_assert!(derivative::igamma([0, 1], a, x) >= 0.0);
        }
    }

    #[test]
    fn nothing_is_nan_inside_its_domain(size in any_size(), other in any_size(), order in 1..5_usize) {
        for x in [size, -size] {
            for function in [
                derivative::erfcx, derivative::log_ndtr, derivative::sinc,
                derivative::i0, derivative::i1, derivative::i0e, derivative::i1e,
            ] {
                prop_assert!(!function(0, x).is_nan() && !function(order, x).is_nan());
            }
            prop_assert!(!lgamma(x).is_nan());
            prop_assert!(!polygamma(order as i64, x)?.is_nan());
            prop_assert!(!polygamma(other as i64 | 1, x)?.is_nan());
            prop_assert!(!zeta(other.ceil(), x).is_nan());
        }
        let s = (1.0 + other).next_up().min(f64::MAX);
        prop_assert!(zeta(s, size) >= 0.0);
        prop_assert!(derivative::zeta([0, 1], s, size) <= 0.0);
        prop_assert!(!derivative::zeta([1, 0], s, size).is_nan());
    }
}
