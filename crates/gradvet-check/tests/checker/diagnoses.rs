//! Each cause is named where it is the cause, and not for a fault that only resembles it.

use crate::toy::{Body, Subject, Tensor};
use crate::zoo::{entry, unary};
use gradvet_check::{
    Array, Audience, CallError, Cause, Check, Checker, Finding, Function, Options, Outputs,
    Transform, Verdict,
};

fn first_finding(name: &str, options: Options) -> Finding {
    let entry = entry(name);
    let report = entry
        .check_with(0, options.checks(entry.caught_by.clone()))
        .unwrap();
    report
        .findings()
        .next()
        .unwrap_or_else(|| panic!("{name} passed:\n{report}"))
        .clone()
}

fn assert_named(cause: Cause, given: &str, withheld: &str) {
    let finding = first_finding(given, Options::new());
    assert_eq!(finding.cause, Some(cause), "{given}:\n{finding}");
    assert!(!finding.advice.is_empty(), "{given}:\n{finding}");
    let finding = first_finding(withheld, Options::new());
    assert_ne!(finding.cause, Some(cause), "{withheld}:\n{finding}");
}

#[test]
fn constant_factor() {
    assert_named(
        Cause::ConstantFactor,
        "fault/factor-1.00001-f64",
        "fault/product-rule-loses-a-term",
    );
    let finding = first_finding("fault/factor-1.01-f32", Options::new());
    assert!(finding.advice[0].contains("is 1.01 times"), "{finding}");
}

#[test]
fn flipped_sign() {
    assert_named(
        Cause::FlippedSign,
        "fault/flipped-sign",
        "fault/factor-1.01-f32",
    );
}

#[test]
fn transpose() {
    assert_named(
        Cause::Transpose,
        "fault/ones-hide-a-roll-the-wrong-way",
        "fault/softmax-diagonal-only",
    );
}

#[test]
fn missing_conjugate() {
    assert_named(
        Cause::MissingConjugate,
        "mode-fault/missing-conjugate",
        "mode-fault/modulus-drops-the-imaginary-part",
    );
}

#[test]
fn ignored_cotangent() {
    assert_named(
        Cause::IgnoredCotangent,
        "fault/ignored-cotangent",
        "fault/negative-cotangents-clipped",
    );
}

#[test]
fn cut_graph() {
    assert_named(
        Cause::CutGraph,
        "fault/no-gradient-for-the-weight",
        "fault/flipped-sign",
    );
    assert_named(
        Cause::CutGraph,
        "fault/fused-norm-cuts-the-graph",
        "fault/epsilon-only-in-backward",
    );
}

#[test]
fn overwriting() {
    assert_named(
        Cause::Overwriting,
        "fault/duplicate-indices-overwrite",
        "fault/softmax-diagonal-only",
    );
    assert_named(
        Cause::Overwriting,
        "fault/gradient-assigned-not-added",
        "fault/backward-mutates-saved-state",
    );
}

#[test]
fn ignored_strides() {
    assert_named(
        Cause::IgnoredStrides,
        "fault/backward-ignores-cotangent-strides",
        "fault/flipped-sign",
    );
    // Wrong for one layout, but not by reading its memory in order.
    let halved = unary("halved", |x| {
        x.sin().vjp(x, move |g| {
            g * x.cos() * if g.is_broadcast() { 0.5 } else { 1.0 }
        })
    });
    let report = halved
        .check_with(0, Options::new().checks([Check::Layout]))
        .unwrap();
    let causes: Vec<_> = report.findings().map(|finding| finding.cause).collect();
    assert_eq!(causes, [None], "{report}");
}

#[test]
fn overflow() {
    assert_named(
        Cause::Overflow,
        "fault/elu-overflows-in-the-other-branch",
        "fault/nan-at-zero",
    );
}

#[test]
fn invalid_subgradient() {
    assert_named(
        Cause::InvalidSubgradient,
        "fault/every-tied-maximum-gets-it-all",
        "fault/zero-at-zero",
    );
}

/// A function whose library offers a control.
struct Controlled(Subject, fn(Tensor) -> Tensor);

impl Function for Controlled {
    fn call(&self, transforms: &[Transform], inputs: &[Array]) -> Result<Outputs, CallError> {
        self.0.call(transforms, inputs)
    }

    fn controls(&self) -> Vec<Box<dyn Function + '_>> {
        vec![Box::new(Subject::new(Body::Unary(self.1)))]
    }
}

#[test]
fn the_library_is_blamed_only_if_a_control_fails_too() {
    let entry = entry("fault/flipped-sign");
    let cause = |control| {
        let function = Controlled(entry.subject.clone(), control);
        let report = Checker::new(&function, entry.inputs(0))
            .options(Options::new().checks([Check::Reverse]))
            .run()
            .unwrap();
        report.findings().next().unwrap().cause
    };
    assert_eq!(cause(|x| x.sin().vjp(x, |g| g * 0.0)), Some(Cause::Library));
    assert_eq!(cause(Tensor::sin), Some(Cause::FlippedSign));
}

#[test]
fn a_batched_gradient_that_raises_gets_the_ways_out_of_its_reader() {
    let advice = [
        (Audience::Rust, "Options::check_batched_grad(false)"),
        (Audience::Python, "leave \"batched\" out of checks="),
        (
            Audience::Catalog,
            "check_batched_grad off in the operator's catalog entry, with a reason",
        ),
    ];
    for (audience, option) in advice {
        let finding = first_finding(
            "mode-fault/stacked-backward-reads-data",
            Options::new().audience(audience),
        );
        let text = finding.to_string();
        assert_eq!(finding.verdict, Verdict::Error);
        for part in [
            "raised: panicked: ",
            "The plain gradient was right",
            "add a batching rule",
            "avoid reading",
            option,
        ] {
            assert!(text.contains(part), "no `{part}` in\n{text}");
        }
    }
    let wrong = first_finding("mode-fault/stack-uses-its-first-cotangent", Options::new());
    assert!(!wrong.to_string().contains("ways out"), "{wrong}");
    let options = Options::new()
        .check_batched_grad(false)
        .check_batched_gradgrad(false);
    entry("mode-fault/stacked-backward-reads-data")
        .check_with(0, options)
        .unwrap()
        .assert_ok();
}

#[test]
fn a_fallback_loop_is_reported_apart_from_wrong_values() {
    let looping = unary("looping", Tensor::sin).with(|subject| subject.falls_back = true);
    let report = looping.check_with(0, Options::new()).unwrap();
    let vmap = report.result(Check::Vmap).unwrap();
    assert!(
        report.ok() && vmap.verdict == Verdict::Unsupported,
        "{report}"
    );
    assert!(
        vmap.notes[0].contains("fallback loop") && vmap.notes[0].contains("custom_kernel"),
        "{report}"
    );
}

#[test]
fn a_kernel_that_is_not_deterministic_has_its_spread_reported() {
    let report = entry("mode-right/atomic-sum-in-forward")
        .check_with(0, Options::new().checks([Check::Purity]))
        .unwrap();
    assert!(
        report.ok() && report.to_string().contains("runs differ by up to"),
        "{report}"
    );
}
