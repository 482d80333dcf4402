//! `gradcheck` and `gradgradcheck` honour PyTorch's options.

use crate::zoo::entry;
use gradvet_check::{Array, Checker, DType, Error, GradcheckOptions as Options, Report};

fn first(name: &str, options: Options) -> Result<Report, Error> {
    let entry = entry(name);
    Checker::new(&entry.subject, entry.inputs(0)).gradcheck(&options)
}

fn second(name: &str, options: Options) -> Result<Report, Error> {
    let entry = entry(name);
    Checker::new(&entry.subject, entry.inputs(0)).gradgradcheck(&options)
}

#[test]
fn each_option_of_gradcheck_turns_its_own_fault_on_or_off() {
    let new = Options::new;
    let forward = || new().check_forward_ad(true);
    let cases = [
        (
            "fault/factor-1.00001-f64",
            new(),
            new().atol(0.0).rtol(1e-7),
        ),
        (
            "fault/flipped-sign",
            new().atol(10.0),
            new().fast_mode(true).eps(1e-4),
        ),
        (
            "fault/flipped-sign",
            forward().check_backward_ad(false),
            forward(),
        ),
        ("mode-fault/jvp-adds-the-bias", new(), forward()),
        (
            "mode-fault/stack-uses-its-first-cotangent",
            new(),
            new().check_batched_grad(true),
        ),
        (
            "mode-fault/stack-of-tangents-summed-with-the-rest",
            forward(),
            forward().check_batched_forward_grad(true),
        ),
        (
            "mode-fault/absent-cotangent-raises",
            new().check_undefined_grad(false),
            new(),
        ),
        (
            "fault/gradient-promoted-to-f64",
            new(),
            new().check_grad_dtypes(true),
        ),
        (
            "mode-right/atomic-sum-in-backward",
            new().nondet_tol(1e-3),
            new(),
        ),
    ];
    for (name, passing, failing) in cases {
        let (passed, failed) = (first(name, passing).unwrap(), first(name, failing).unwrap());
        assert!(passed.ok(), "{name}:\n{passed}");
        assert!(failed.findings().count() > 0, "{name}:\n{failed}");
    }
}

#[test]
fn gradcheck_stays_at_the_given_point() {
    first("fault/nan-at-zero", Options::new())
        .unwrap()
        .assert_ok();
}

#[test]
fn each_option_of_gradgradcheck_turns_its_own_fault_on_or_off() {
    let new = Options::new;
    let zeros = vec![Array::zeros(DType::F64, &[3, 4])];
    let cases = [
        (
            "mode-fault/forward-over-reverse-only",
            new(),
            new().check_fwd_over_rev(true),
        ),
        (
            "mode-fault/reverse-over-reverse-only",
            new().check_rev_over_rev(false).check_fwd_over_rev(true),
            new(),
        ),
        (
            "mode-fault/stacked-second-derivative-only",
            new(),
            new().check_batched_grad(true),
        ),
        (
            "mode-fault/backward-uses-a-detached-output",
            new().grad_outputs(zeros),
            new().gen_non_contig_grad_outputs(true),
        ),
    ];
    for (name, passing, failing) in cases {
        let (passed, failed) = (
            second(name, passing).unwrap(),
            second(name, failing).unwrap(),
        );
        assert!(passed.ok(), "{name}:\n{passed}");
        assert!(failed.findings().count() > 0, "{name}:\n{failed}");
    }
}

#[test]
fn options_that_make_no_sense_are_refused_by_name() {
    let (name, new) = ("fault/flipped-sign", Options::new);
    let refusals = [
        (
            first(name, new().check_backward_ad(false)),
            "check_forward_ad or check_backward_ad",
        ),
        (
            first(name, new().check_batched_forward_grad(true)),
            "needs check_forward_ad",
        ),
        (first(name, new().eps(0.0)), "eps is 0"),
        (first(name, new().atol(f64::NAN)), "atol is NaN"),
        (
            second(name, new().check_rev_over_rev(false)),
            "check_fwd_over_rev or check_rev_over_rev",
        ),
        (
            second(
                name,
                new().grad_outputs(vec![Array::zeros(DType::F64, &[2])]),
            ),
            "shapes [[2]]",
        ),
    ];
    for (result, cause) in refusals {
        let message = result.unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}
