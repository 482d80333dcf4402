//! Calls with several right results, or with none.

use crate::op;
use gradvet_catalog::Sample;
use gradvet_check::{Array, DType};

fn floats(values: &[f64]) -> Array {
    Array::from_f64(DType::F64, &[values.len()], values.to_vec()).unwrap()
}

fn positions(values: &[i64]) -> Array {
    Array::from_i64(DType::I64, &[values.len()], values.to_vec()).unwrap()
}

fn call(input: &[f64]) -> Sample {
    Sample::new().with("input", floats(input)).with("dim", 0)
}

fn obeys(name: &str, sample: &Sample, outputs: &[Array]) -> bool {
    op(name).check_law(sample, outputs).unwrap().is_ok()
}

#[test]
fn any_position_of_a_tie_is_right_and_no_other() {
    let tied = call(&[2.0, 1.0, 2.0]);
    assert!(op("argmax").is_determined(&call(&[2.0, 1.0])) && !op("argmax").is_determined(&tied));
    let verdicts = [0, 1, 2, 3, -1].map(|at| obeys("argmax", &tied, &[positions(&[at])]));
    assert_eq!(verdicts, [true, false, true, false, false]);
    assert!(obeys("min", &tied, &[floats(&[1.0]), positions(&[1])]));
    assert!(!obeys("min", &tied, &[floats(&[2.0]), positions(&[1])]));
}

#[test]
fn a_sort_takes_each_position_once() {
    let tied = call(&[2.0, 1.0, 2.0])
        .with("descending", true)
        .with("stable", false);
    let sorted = |at| obeys("sort", &tied, &[floats(&[2.0, 2.0, 1.0]), positions(at)]);
    assert!(sorted(&[0, 2, 1]) && sorted(&[2, 0, 1]) && !sorted(&[0, 0, 1]));
    assert!(op("sort").is_determined(&tied.with("stable", true)));
}

#[test]
fn selecting_nothing_is_right_only_if_nothing_is_asked_for() {
    let top = |k: i64| call(&[2.0, 2.0]).with("k", k).with("largest", true);
    let nothing = [floats(&[]), positions(&[])];
    assert!(obeys("topk", &top(0), &nothing) && !obeys("topk", &top(1), &nothing));
}

#[test]
fn dropout_must_rescale_and_drop_its_share() {
    let sample = call(&[3.0; 400]).with("p", 0.25).with("training", true);
    let repeating = |pattern: [f64; 4]| obeys("dropout", &sample, &[floats(&pattern.repeat(100))]);
    assert!(repeating([4.0, 0.0, 4.0, 4.0]));
    assert!(
        !repeating([3.0, 0.0, 3.0, 3.0])
            && !repeating([4.0, 0.0, 0.0, 0.0])
            && !repeating([4.0; 4])
    );
    assert!(!op("dropout").is_determined(&sample));
}

#[test]
fn two_writes_to_one_place_are_defined_only_if_they_accumulate() {
    let writes = |at| {
        call(&[0.0; 3])
            .with("index", positions(at))
            .with("src", floats(&[1.0, 2.0]))
    };
    assert!(op("scatter").admits(&writes(&[2, 0])) && !op("scatter").admits(&writes(&[1, 1])));
    assert!(
        op("scatter_add").admits(&writes(&[1, 1])) && !op("scatter_add").admits(&writes(&[1, 3]))
    );
}
