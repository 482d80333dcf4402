//! Every function against its table of values from mpmath.
//!
//! The points include the floats next to roots, and get no allowance for conditioning there.

use std::path::Path;

use gradvet_special::polygamma;

use crate::assert_close;
use crate::by_name::{evaluate, numbers};

/// The documented relative error in f64.
fn bound(name: &str, arguments: &[f64]) -> f64 {
    match name {
        "igamma" | "igammac" => 1e-13,
        "polygamma" if arguments[0] > 20.0 => 1e-13,
        // These are sums of a few terms of either sign, without a fallback near their roots.
        _ if name.starts_with("derivative") => 1e-11,
        _ => 1e-14,
    }
}

/// The rows of a table, as arguments and expected value.
pub fn table(name: &str) -> Vec<(Vec<f64>, f64)> {
    let path =
        Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/special/tables/{name}.txt"));
    let text = std::fs::read_to_string(path).unwrap();
    let row = |line| {
        let mut arguments = numbers(line);
        let expected = arguments.pop().unwrap();
        (arguments, expected)
    };
    text.lines()
        .filter(|line| !line.starts_with('#'))
        .map(row)
        .collect()
}

fn is_right_in_f64(got: f64, expected: f64, bound: f64) -> bool {
    // Below the normal numbers, the error is relative to the smallest of them.
    got == expected || (got - expected).abs() / expected.abs().max(f64::MIN_POSITIVE) <= bound
}

/// Within one step of the rounded value, which is within 1.5 ulp of the true one.
fn is_right_in_f32(got: f32, expected: f32) -> bool {
    (expected.next_down()..=expected.next_up()).contains(&got)
}

fn check(name: &str) {
    let (mut wrong, mut rows_in_f32) = (Vec::new(), 0);
    for (arguments, expected) in table(name) {
        let wide = evaluate(name, &arguments, |x| x);
        if !is_right_in_f64(wide, expected, bound(name, &arguments)) {
            wrong.push(format!("f64 {arguments:?}: {wide:e}, not {expected:e}"));
        }
        if arguments.iter().all(|&x| f64::from(x as f32) == x) {
            rows_in_f32 += 1;
            let narrow = evaluate(name, &arguments, |x| x as f32);
            if !is_right_in_f32(narrow, expected as f32) {
                wrong.push(format!("f32 {arguments:?}: {narrow:e}, not {expected:e}"));
            }
        }
    }
    assert!(
        wrong.is_empty(),
        "{name} is wrong at:\n{}",
        wrong.join("\n")
    );
    assert!(rows_in_f32 > 0, "{name} has no rows in f32");
}

mod matches_mpmath {
    macro_rules! tables {
        ($($name:ident)*) => {$(
            #[test]
            fn $name() {
                super::check(stringify!($name));
            }
        )*};
    }

    tables! {
        erf erfc erfcx erfinv ndtr ndtri log_ndtr lgamma digamma trigamma polygamma mvlgamma zeta
        igamma igammac i0 i0e i1 i1e logit expit sinc entr xlog1py
        derivative_erfcx derivative_log_ndtr derivative_sinc derivative_igamma derivative_zeta
        derivative_i0 derivative_i0e derivative_i1 derivative_i1e
    }
}

#[test]
fn polygamma_is_right_where_other_libraries_fail() {
    for (n, x, expected) in [
        (1, 1.0, 1.6449340668482264),
        (0, 1.4616321449683622, -9.241265521729427e-17),
        (20, -10.5, -1.574921764904952e-4),
        (170, 100.0, -8.884119378185606e-36),
        (200, 150.0, -4.320948004654249e-63),
    ] {
        assert_close(polygamma(n, x).unwrap(), expected, 1e-14);
    }
}
