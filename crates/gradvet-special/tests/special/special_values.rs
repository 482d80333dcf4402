//! Poles, zeros, infinities, NaN, the edges of domains, and invalid parameters.

use std::f64::consts::{LN_2, PI};

use gradvet_special::*;

use crate::assert_close;
use crate::by_name::evaluate;

const INF: f64 = f64::INFINITY;
const NAN: f64 = f64::NAN;

/// Compares exactly, in both dtypes. The sign of a zero counts.
#[track_caller]
fn assert_value(name: &str, arguments: &[f64], expected: f64) {
    let wide = evaluate(name, arguments, |x| x);
    let narrow = evaluate(name, arguments, |x| x as f32);
    let (got, expected) = ((wide, narrow), (expected, expected as f32));
    assert_eq!(
        format!("{got:?}"),
        format!("{expected:?}"),
        "{name}{arguments:?}"
    );
}

#[test]
fn unary_functions_take_their_limits() {
    let points = [-INF, -0.0, 0.0, INF];
    for (name, values) in [
        ("erf", [-1.0, -0.0, 0.0, 1.0]),
        ("erfc", [2.0, 1.0, 1.0, 0.0]),
        ("erfcx", [INF, 1.0, 1.0, 0.0]),
        ("erfinv", [NAN, -0.0, 0.0, NAN]),
        ("ndtr", [0.0, 0.5, 0.5, 1.0]),
        ("ndtri", [NAN, -INF, -INF, NAN]),
        ("log_ndtr", [-INF, -LN_2, -LN_2, 0.0]),
        ("lgamma", [INF, INF, INF, INF]),
        ("digamma", [NAN, INF, -INF, INF]),
        ("trigamma", [INF, INF, INF, 0.0]),
        ("i0", [INF, 1.0, 1.0, INF]),
        ("i0e", [0.0, 1.0, 1.0, 0.0]),
        ("i1", [-INF, -0.0, 0.0, INF]),
        ("i1e", [-0.0, -0.0, 0.0, 0.0]),
        ("logit", [NAN, -INF, -INF, NAN]),
        ("expit", [0.0, 0.5, 0.5, 1.0]),
        ("sinc", [0.0, 1.0, 1.0, 0.0]),
        ("entr", [-INF, 0.0, 0.0, -INF]),
    ] {
        for (x, expected) in points.into_iter().zip(values) {
            assert_value(name, &[x], expected);
        }
        assert_value(name, &[NAN], NAN);
    }
}

#[test]
fn roots_and_domain_edges_are_exact() {
    for (name, x, expected) in [
        ("erfinv", 1.0, INF),
        ("erfinv", -1.0, -INF),
        ("erfinv", 1.5, NAN),
        ("ndtri", 0.5, 0.0),
        ("ndtri", 1.0, INF),
        ("ndtri", -0.5, NAN),
        ("logit", 0.5, 0.0),
        ("logit", 1.0, INF),
        ("logit", 1.5, NAN),
        ("lgamma", 1.0, 0.0),
        ("lgamma", 2.0, 0.0),
        ("lgamma", -3.0, INF),
        ("sinc", 3.0, 0.0),
        ("sinc", -1e30, 0.0),
        ("entr", -1.0, -INF),
    ] {
        assert_value(name, &[x], expected);
    }
}

#[test]
fn polygamma_follows_its_documented_table() {
    let points = [0.0, -0.0, -4.0, -1e15, INF, -INF, NAN];
    let odd = [INF, INF, INF, INF, 0.0, INF, NAN];
    let even = [-INF, INF, -INF, -INF, -0.0, -INF, NAN];
    let zero = [-INF, INF, NAN, NAN, INF, NAN, NAN];
    for n in [0, 1, 2, 7, 8, 9, 200, 201, 1_000_000_000] {
        let values = [zero, odd, even][if n == 0 { 0 } else { 2 - n % 2 }];
        for (x, expected) in points.into_iter().zip(values) {
            assert_value("polygamma", &[n as f64, x], expected);
        }
    }
}

#[test]
fn polygamma_ends_for_the_largest_arguments() {
    for (n, sign) in [(1_000_000_000, -1.0), (i64::MAX, 1.0), (i64::MAX - 1, -1.0)] {
        assert_eq!(polygamma(n, 2.5), Ok(sign * INF));
        assert_eq!(polygamma(n, -1e15 + 0.25), Ok(sign * INF));
        assert_eq!(polygamma(n, -1e15 - 0.25), Ok(INF));
        assert_eq!(polygamma(n, n as f64), Ok(0.0));
        assert_eq!(polygamma(n, f64::MAX), Ok(0.0));
    }
    assert_eq!(polygamma(1_000_000_000, -1e15 - 0.5), Ok(0.0));
}

#[test]
fn binary_functions_take_their_limits() {
    for (a, x, lower) in [
        (2.0, 0.0, 0.0),
        (2.0, INF, 1.0),
        (0.0, 2.0, 1.0),
        (INF, 2.0, 0.0),
        (1e30, 1e35, 1.0),
        (0.0, 0.0, NAN),
        (INF, INF, NAN),
        (-1.0, 2.0, NAN),
        (2.0, -1.0, NAN),
        (NAN, 0.0, NAN),
        (0.0, NAN, NAN),
    ] {
        assert_value("igamma", &[a, x], lower);
        assert_value("igammac", &[a, x], 1.0 - lower);
    }
    for (name, arguments, expected) in [
        ("zeta", [1.0, 2.0], INF),
        ("zeta", [0.5, 2.0], NAN),
        ("zeta", [2.0, 0.0], INF),
        ("zeta", [3.0, -2.0], INF),
        ("zeta", [2.5, -0.5], NAN),
        ("zeta", [2.0, INF], 0.0),
        ("zeta", [INF, 0.5], INF),
        ("zeta", [INF, 1.0], 1.0),
        ("zeta", [INF, 2.0], 0.0),
        ("zeta", [NAN, 0.0], NAN),
        ("xlog1py", [0.0, -1.0], 0.0),
        ("xlog1py", [0.0, NAN], NAN),
        ("xlog1py", [2.0, -1.0], -INF),
        ("xlog1py", [2.0, -2.0], NAN),
        ("mvlgamma", [3.0, 1.0], INF),
        ("mvlgamma", [3.0, NAN], NAN),
    ] {
        assert_value(name, &arguments, expected);
    }
}

#[test]
fn derivatives_are_right_at_removable_singularities() {
    let mut central_binomial = 1.0;
    for order in (2..=40).step_by(2) {
        let n = order as f64;
        let sinc = (-PI * PI).powi(order as i32 / 2) / (n + 1.0);
        assert_close(derivative::sinc(order, 0.0), sinc, 1e-14);
        assert_eq!(derivative::sinc(order - 1, 0.0), 0.0);
        central_binomial *= (n - 1.0) / n;
        assert_close(derivative::i1(order - 1, 0.0), central_binomial, 1e-14);
        assert_eq!(derivative::i1(order, 0.0), 0.0);
    }
    // i1e(x) = x/2 − x|x|/2 + 5x³/16 − …
    assert_close(derivative::i1e(1, 0.0), 0.5, 1e-14);
    assert_eq!(derivative::i1e(2, 0.0), 0.0);
    assert_close(derivative::i1e(3, 0.0), 15.0 / 8.0, 1e-14);
    assert_eq!(derivative::i0e(1, 0.0), 0.0);
}

#[test]
fn igamma_has_one_sided_derivatives_at_the_origin() {
    // P(1, x) = 1 − exp(−x), and P(2, x) = x²/2 − x³/3 + …
    let in_x = |a: f64| [1, 2, 3].map(|order| derivative::igamma([0, order], a, 0.0));
    assert_eq!(in_x(1.0), [1.0, -1.0, 1.0]);
    assert_eq!(in_x(2.0), [0.0, 1.0, -2.0]);
    assert_eq!(in_x(0.5), [INF, -INF, INF]);
    assert_eq!(derivative::igamma([1, 0], 0.5, 0.0), 0.0);
}

#[test]
fn invalid_parameters_are_errors() {
    let message = |result: Result<f64, Error>| result.unwrap_err().to_string();
    assert_eq!(
        message(polygamma(-1, 1.0)),
        "polygamma: the order n must be at least 0, got -1"
    );
    assert_eq!(
        message(mvlgamma(1.0, 0)),
        "mvlgamma: the dimension p must be at least 1, got 0"
    );
}
