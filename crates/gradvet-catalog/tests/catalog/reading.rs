//! How an adapter reads a sample.

use gradvet_catalog::{Arg, Sample};
use gradvet_check::{Array, CallError, DType};

fn sample() -> Sample {
    let zeros = |size| Array::zeros(DType::F32, &[size]);
    Sample::new()
        .with("tensors", [zeros(1), zeros(2)])
        .with("weight", zeros(3))
        .with("bias", Arg::None)
        .with("stride", 2)
        .with("padding", [1, 0])
        .with("dim", -1)
}

fn is_unsupported<T>(result: Result<T, CallError>) -> bool {
    matches!(result, Err(CallError::Unsupported(_)))
}

#[test]
fn a_value_that_does_not_fit_is_unsupported_and_a_missing_one_is_an_error() {
    let sample = sample();
    assert_eq!(sample.get("stride"), Ok([2usize, 2]));
    assert_eq!(sample.get("bias"), Ok(None::<f64>));
    assert_eq!(sample.axis("dim", 3), Ok(2));
    assert_eq!(sample.axes("bias", 2), Ok(vec![0, 1]));
    assert_eq!(sample.only("stride", 2.0), Ok(()));
    assert!(
        is_unsupported(sample.get::<usize>("dim")) && is_unsupported(sample.only("padding", 0))
    );
    let refusal = CallError::Unsupported("does not take padding=[1, 0]".into());
    assert_eq!(sample.uniform::<usize>("padding"), Err(refusal));
    assert!(matches!(
        sample.get::<i64>("groups"),
        Err(CallError::Raised(_))
    ));
}

#[test]
fn a_librarys_tensors_take_the_places_of_the_samples() {
    let sample = sample();
    let names: Vec<_> = sample
        .inputs()
        .into_iter()
        .map(|input| input.name)
        .collect();
    assert_eq!(names, ["tensors[0]", "tensors[1]", "weight"]);
    let args = sample.bind(&['a', 'b', 'c']);
    assert_eq!(args.tensors("tensors"), Ok(&['a', 'b'][..]));
    assert_eq!(
        (args.tensor("weight"), args.optional("bias")),
        (Ok(&'c'), Ok(None))
    );
    assert!(is_unsupported(args.tensor("stride")));
    assert!(sample.bind(&['a']).tensor("weight").is_err());
}

#[test]
fn it_prints_as_a_call() {
    let wider = sample().with_arrays(&vec![Array::zeros(DType::F64, &[4, 2]); 5]);
    let options = "bias=None, stride=2, padding=[1, 0], dim=-1";
    assert_eq!(wider.options(), options);
    assert_eq!(
        wider.to_string(),
        format!("tensors=[f64[4, 2], f64[4, 2]], weight=f64[4, 2], {options}")
    );
}
