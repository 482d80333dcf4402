//! The options that say what a function is meant to do.

use gradvet::{Check, CustomOp, Options, Result, Structure, Tensor, Verdict, checker};

fn x() -> Tensor {
    Tensor::new([0.5, 1.5, 2.25]).unwrap()
}

fn reverse() -> Options {
    Options::new().checks([Check::Reverse])
}

/// `sin`, with a gradient that is too large by this share.
fn sine(error: f64) -> CustomOp {
    CustomOp::new("sine", |x| x[0].sin())
        .backward(move |c| c.cotangent(0)?.mul(c.inputs()[0].cos()?.mul(1.0 + error)?))
}

#[test]
fn rtol_accepts_its_own_error_and_not_ten_times_that() {
    let is_ok = |error, rtol| {
        let (op, options) = (sine(error), reverse().rtol(rtol));
        let setup = checker(|x| op.call(&[&x]), x()).options(options);
        setup.run().unwrap().ok()
    };
    assert!(!is_ok(5e-4, 0.0));
    assert!(is_ok(5e-4, 1e-3));
    assert!(!is_ok(1e-2, 1e-3));
}

#[test]
fn wrt_leaves_the_other_inputs_out() {
    let wrong = sine(0.5);
    let run = |name: &str| {
        checker(|(a, b)| a.mul(wrong.call(&[&b])?), (x(), x()))
            .names(&["weight", "bias"])
            .options(reverse().wrt([name]))
            .run()
    };
    assert!(run("w*").unwrap().ok());
    assert!(!run("bias").unwrap().ok());
    let message = run("wieght").unwrap_err().to_string();
    assert!(message.contains("wieght") && message.contains("weight"));
}

#[test]
fn a_domain_keeps_exploring_inside_it() {
    let abs = CustomOp::new("abs", |x| x[0].abs()).backward(|c| c.cotangent(0)?.mul(1.0));
    let run = |options| checker(|x| abs.call(&[&x]), x()).options(options).run();
    let above = |low| reverse().domain("x", Structure::Within { low, high: 100.0 });
    assert!(!run(reverse()).unwrap().ok());
    assert!(run(above(0.0)).unwrap().ok());
    let message = run(above(1.0)).unwrap_err().to_string();
    assert!(message.contains("x[0] is outside"), "{message}");
}

#[test]
fn a_gradient_reference_stands_for_differences() {
    let rounded = |x: Tensor| -> Result<Tensor> { x.round()?.sub(&x)?.detach()?.add(&x) };
    let verdict = |slope: f64| {
        let setup = checker(rounded, x()).gradient_reference(move |x| x.mul(slope));
        let report = setup.options(reverse()).run().unwrap();
        report.verdict(Check::Reverse)
    };
    assert_eq!(verdict(1.0), Some(Verdict::Pass));
    assert_eq!(verdict(1.001), Some(Verdict::Fail));
}

#[test]
fn require_refuses_a_coarser_pass() {
    let run = |resolution| {
        let options = reverse().require(resolution);
        checker(|x| x.tanh(), x()).options(options).run()
    };
    assert!(run(1e-6).unwrap().ok());
    assert!(!run(1e-15).unwrap().ok());
    assert!(run(-1.0).unwrap_err().to_string().contains("`require`"));
}
