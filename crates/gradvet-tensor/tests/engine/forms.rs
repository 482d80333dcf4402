//! The forms of an operator, calls by name, and interception.

use std::cell::RefCell;
use std::rc::Rc;

use gradvet_tensor::dispatch::{self, Arg, Form, Interceptor, Operator};
use gradvet_tensor::*;

use crate::{message, values};

#[test]
fn every_form_gives_the_same() -> Result<()> {
    let (a, b) = (Tensor::new([5.0, 7.0])?, Tensor::new([1.0, 2.0])?);
    let (mut in_place, mut assigned, mut out) = (a.clone(), a.clone(), zeros(0, DType::F32)?);
    in_place.subtract_(&b)?;
    assigned -= &b;
    sub_out(&a, &b, &mut out)?;
    assert_eq!(out.dtype(), DType::F32);
    for result in [
        sub(&a, &b)?,
        subtract(&a, &b)?,
        a.sub(&b)?,
        &a - &b,
        in_place,
        assigned,
        out,
    ] {
        assert_eq!(values(&result), [4.0, 5.0]);
    }
    assert_eq!(values(&a), [5.0, 7.0]);
    assert_eq!(values(&a.r#where(&b.gt(1)?, 0)?), [0.0, 7.0]);
    Ok(())
}

#[test]
fn a_result_that_does_not_fit_leaves_its_target_alone() -> Result<()> {
    let mut counts = Tensor::new([1, 2])?;
    assert_eq!(
        message(counts.div_(2)),
        "div_: a result of dtype f32 cannot be stored in a tensor of dtype i32"
    );
    assert_eq!(
        message(counts.add_(Tensor::new([[1], [2]])?)),
        "add_: a result of shape [2, 2] cannot be stored in a tensor of shape [2]"
    );
    assert!(
        message(exp_out(&Tensor::new([0.0, 0.0])?, &mut counts))
            .starts_with("exp_out: a result of dtype f64")
    );
    assert_eq!(values(&counts), [1.0, 2.0]);
    Ok(())
}

#[test]
#[should_panic(expected = "add: shapes [2] and [3] do not broadcast")]
fn an_arithmetic_sign_panics_with_the_error() {
    let _ = zeros(2, DType::F32).unwrap() + zeros(3, DType::F32).unwrap();
}

#[test]
fn calls_by_name_choose_an_overload() -> Result<()> {
    let x = [Arg::from(Tensor::new([1.0, 3.0])?)];
    let call = |name, form, keywords: &[(&str, Arg)]| {
        Ok::<_, Error>(
            dispatch::call(name, form, &x, keywords)?
                .iter()
                .map(values)
                .collect::<Vec<_>>(),
        )
    };
    assert_eq!(call("max", Form::Method, &[])?, [[3.0]]);
    assert_eq!(
        call("max", Form::Function, &[("dim", 0.into())])?,
        [[3.0], [1.0]]
    );
    assert_eq!(
        call(
            "subtract",
            Form::InPlace,
            &[("other", 1.into()), ("alpha", 2.into())]
        )?,
        [[-1.0, 1.0]]
    );
    assert_eq!(
        message(call("softmax", Form::Function, &[])),
        "softmax: missing argument `dim`"
    );
    Ok(())
}

/// Writes down each operator, and computes it out of its own sight.
#[derive(Default)]
struct Recorder(RefCell<Vec<String>>);

impl Interceptor for Recorder {
    fn operator(&self, operator: &'static Operator, args: &[Arg]) -> Result<Option<Vec<Tensor>>> {
        self.0.borrow_mut().push(operator.name());
        operator.call(args).map(Some)
    }
}

#[test]
fn an_interceptor_sees_canonical_names() -> Result<()> {
    let (recorder, x) = (Rc::new(Recorder::default()), Tensor::new(-1.0)?);
    let result = dispatch::intercept(recorder.clone(), || x.absolute()?.clip(2, None)?.silu())?;
    assert_eq!(values(&result), values(&Tensor::new(2.0)?.silu()?));
    assert_eq!(*recorder.0.borrow(), ["abs", "clamp", "silu"]);
    Ok(())
}
