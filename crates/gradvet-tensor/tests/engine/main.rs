//! The engine, through its public interface.

mod autograd;
mod bad_input;
mod compositions;
mod custom;
mod forms;
mod hard_points;
mod layers;
mod linalg;
mod scale;
mod special;
mod tensors;
mod transforms;

use gradvet_tensor::{Result, Tensor};

/// The elements, as `f64`.
fn values(tensor: &Tensor) -> Vec<f64> {
    tensor.to_vec().unwrap()
}

/// The message of an error that must have happened.
#[track_caller]
fn message<T>(result: Result<T>) -> String {
    result.err().expect("the call should fail").to_string()
}

/// Asserts that each element is within `relative` of the expected one.
#[track_caller]
fn assert_close(got: &Tensor, expected: &[f64], relative: f64) {
    let got = values(got);
    let close = |(a, b): (&f64, &f64)| a == b || (a - b).abs() <= relative * b.abs();
    assert!(
        got.len() == expected.len() && got.iter().zip(expected).all(close),
        "got {got:?}, expected {expected:?}"
    );
}
