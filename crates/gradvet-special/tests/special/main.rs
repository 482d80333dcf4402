//! The special functions against mpmath, at their special points, and on slices.

mod accuracy;
mod by_name;
mod identities;
mod slices;
mod special_values;

/// Asserts that `got` is within a relative `bound` of `expected`.
#[track_caller]
fn assert_close(got: f64, expected: f64, bound: f64) {
    let error = (got - expected).abs();
    assert!(
        error <= bound * expected.abs(),
        "got {got:e}, expected {expected:e}"
    );
}
