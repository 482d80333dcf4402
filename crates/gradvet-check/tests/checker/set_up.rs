//! What the checker does with its inputs and options, before it judges anything.

use crate::toy::Tensor;
use crate::zoo::{between, binary, unary};
use gradvet_check::{
    Array, CallError, Check, Checker, DType, Error, Function, Input, Options, Outputs, Transform,
};
use std::cell::Cell;

fn input(dtype: DType, shape: &[usize], values: &[f64]) -> Vec<Input> {
    vec![Input::new(
        "x",
        Array::from_f64(dtype, shape, values.to_vec()).unwrap(),
    )]
}

#[test]
fn bad_set_ups_name_their_cause() {
    let sine = unary("sine", Tensor::sin);
    let refusal = |inputs, options| {
        Checker::new(&sine.subject, inputs)
            .options(options)
            .run()
            .unwrap_err()
            .to_string()
    };
    let cases = [
        (
            refusal(input(DType::F64, &[2], &[1.0, f64::NAN]), Options::new()),
            "x[1] is NaN",
        ),
        (
            refusal(vec![sine.inputs(0).remove(0).constant()], Options::new()),
            "nothing to differentiate",
        ),
        (
            refusal(Vec::new(), Options::new()),
            "fails on the given inputs: panicked: cannot take 0 inputs",
        ),
        (
            refusal(sine.inputs(0), Options::new().order(4)),
            "order is 4",
        ),
        (
            refusal(sine.inputs(0), Options::new().checks([Check::Trace])),
            "`trace` applies to catalog operators",
        ),
        (refusal(sine.inputs(0), Options::new().checks([])), "empty"),
    ];
    for (message, cause) in cases {
        assert!(message.contains(cause), "{message}");
    }
}

/// Hands each call to a closure first.
struct Watched<'a, F>(&'a dyn Function, F);

impl<F: Fn(&[Array]) -> Result<(), CallError>> Function for Watched<'_, F> {
    fn call(&self, transforms: &[Transform], inputs: &[Array]) -> Result<Outputs, CallError> {
        self.1(inputs)?;
        self.0.call(transforms, inputs)
    }
}

#[test]
fn an_interrupt_ends_the_check_without_another_call() {
    let (sine, calls) = (unary("sine", Tensor::sin), Cell::new(0));
    let function = Watched(&sine.subject, |_: &[Array]| {
        calls.set(calls.get() + 1);
        if calls.get() == 50 {
            Err(CallError::Interrupted)
        } else {
            Ok(())
        }
    });
    assert_eq!(
        Checker::new(&function, sine.inputs(0)).run(),
        Err(Error::Interrupted)
    );
    assert_eq!(calls.get(), 50);
}

#[test]
fn sizes_that_match_across_inputs_keep_matching() {
    let wrong = binary("wrong", |x, w| (x * w).vjp(x, |g| g))
        .at([between(1.0, 2.0, &[3, 4]), between(1.0, 2.0, &[4])]);
    let (parted, resized) = (Cell::new(false), Cell::new(false));
    let function = Watched(&wrong.subject, |inputs: &[Array]| {
        parted.set(parted.get() || inputs[0].shape()[1] != inputs[1].shape()[0]);
        resized.set(resized.get() || inputs[1].shape() != [4]);
        Ok(())
    });
    let options = Options::new().checks([Check::Reverse, Check::Forward]);
    assert!(
        !Checker::new(&function, wrong.inputs(0))
            .options(options)
            .run()
            .unwrap()
            .ok()
    );
    assert!(resized.get() && !parted.get());
}

#[test]
fn a_function_of_one_triangle_is_judged_on_symmetric_matrices_if_it_is_given_one() {
    // Reads the lower triangle, and shares the gradient between both, as `cholesky` does.
    let function = unary("lower", |x| {
        let lower = |x: Tensor| x.scale_by_index(|at| f64::from(at % 2 <= at / 2));
        lower(x.sin()).vjp(x, move |g| {
            (lower(g * x.cos()) + lower(g * x.cos()).t()) * 0.5
        })
    });
    let ok = |values| {
        let options = Options::new().checks([Check::Reverse]);
        Checker::new(&function.subject, input(DType::F64, &[2, 2], values))
            .options(options)
            .run()
            .unwrap()
            .ok()
    };
    assert!(ok(&[2.0, 0.3, 0.3, 1.1]));
    assert!(!ok(&[2.0, 0.4, 0.3, 1.1]));
}

#[test]
fn the_members_of_a_batch_are_admitted_too() {
    let (sine, least) = (unary("sine", Tensor::sin), Cell::new(f64::MAX));
    let function = Watched(&sine.subject, |inputs: &[Array]| {
        if inputs[0].shape().len() == 2 {
            least.update(|it| inputs[0].values().iter().copied().fold(it, f64::min));
        }
        Ok(())
    });
    let admit = |inputs: &[Array]| inputs[0].values().iter().all(|&x| x > 0.98);
    let checker = Checker::new(&function, input(DType::F64, &[2], &[1.0, 1.1])).admit(&admit);
    let options = Options::new().checks([Check::Vmap]).explore(false);
    assert!(checker.options(options).run().unwrap().ok());
    assert!((0.95..1.0).contains(&least.get()), "{least:?}");
}
