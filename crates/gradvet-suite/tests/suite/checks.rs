//! The suite's own checks, on the engine with one fault planted at a time.

use crate::CATALOG;
use gradvet::Engine;
use gradvet_catalog::{FormKind, Implementation, Library, Op, OwnResult, Sample, Variant};
use gradvet_check::{
    Array, CallError, Check, CheckResult, DType, Finding, Function, Outputs, Transform, Verdict,
};
use gradvet_suite::{Case, Outcome, Suite, Test};

/// One call of the engine, before it is made.
struct Call<'a> {
    variant: &'a Variant,
    transforms: &'a [Transform],
    inputs: &'a [Array],
}

type Answer = Result<Vec<Array>, CallError>;

/// The engine, with its claims and its answers open to tampering.
struct Tampered {
    claims: fn(&mut Implementation),
    answers: fn(&Call, Answer) -> Answer,
}

const SOUND: Tampered = Tampered {
    claims: |_| {},
    answers: |_, answer| answer,
};

impl Library for Tampered {
    fn name(&self) -> String {
        "tampered".into()
    }

    fn version(&self) -> String {
        "1".into()
    }

    fn implementations(&self, op: &Op) -> Result<Vec<Implementation>, String> {
        let mut all = Engine.implementations(op)?;
        all.iter_mut().for_each(self.claims);
        Ok(all)
    }

    fn function<'a>(
        &'a self,
        op: &Op,
        variant: &Variant,
        sample: &Sample,
    ) -> Result<Box<dyn Function + 'a>, CallError> {
        let function = Engine.function(op, variant, sample)?;
        Ok(Box::new(TamperedFunction(function, variant.clone(), self)))
    }

    fn own_checks(&self) -> Vec<Check> {
        vec![Check::Trace]
    }

    fn run_check(
        &self,
        check: Check,
        _: &Op,
        sample: &Sample,
        _: u64,
    ) -> Result<OwnResult, CallError> {
        let result = match sample.arrays()[0].dtype() {
            DType::F32 => Finding::new(check, Verdict::Fail, "It is not traced.").into(),
            _ => CheckResult::new(check, Verdict::Pass),
        };
        Ok(result.into())
    }
}

struct TamperedFunction<'a>(Box<dyn Function + 'a>, Variant, &'a Tampered);

impl Function for TamperedFunction<'_> {
    fn call(&self, transforms: &[Transform], inputs: &[Array]) -> Result<Outputs, CallError> {
        let Self(function, variant, library) = self;
        let answer = function.call(transforms, inputs).map(|it| it.arrays);
        let call = Call {
            variant,
            transforms,
            inputs,
        };
        (library.answers)(&call, answer).map(Outputs::from)
    }
}

impl Call<'_> {
    fn is(&self, kind: FormKind) -> bool {
        self.variant.form.as_ref().is_some_and(|it| it.kind == kind)
    }

    fn is_gradient(&self) -> bool {
        matches!(self.transforms, [.., Transform::Reverse { .. }])
    }
}

/// `answer` with `edit` applied to every number of its last array, if `wanted`.
fn edited(wanted: bool, answer: Answer, edit: fn(f64) -> f64) -> Answer {
    let mut arrays = answer?;
    if let Some(last) = arrays.last_mut().filter(|_| wanted) {
        let values = last.values().iter().copied().map(edit).collect();
        *last = Array::from_f64(last.dtype(), last.shape(), values)?;
    }
    Ok(arrays)
}

fn run(library: &Tampered, test: &Test) -> Outcome {
    Suite::new(&CATALOG, library).run(test).unwrap()
}

/// The test passes on the engine and has `verdict` on `library`, and so does the replay of its case.
#[track_caller]
fn caught(library: Tampered, (op, dtype, check): (&str, DType, Check), verdict: Verdict) -> String {
    let test = Test::new(op, dtype, check);
    let sound = run(&SOUND, &test);
    assert_eq!(sound.verdict, Verdict::Pass, "{sound}");
    let outcome = run(&library, &test);
    assert_eq!(outcome.verdict, verdict, "{outcome}");

    let suite = Suite::new(&CATALOG, &library);
    let case = Case::new(suite.library_info(), test, outcome.findings[0].clone());
    let case = Case::from_json(case.to_json().as_bytes()).unwrap();
    assert_eq!(suite.replay(&case).unwrap().verdict, verdict);
    let mended = Suite::new(&CATALOG, &SOUND).replay(&case).unwrap();
    assert_eq!(mended.verdict, Verdict::Pass, "{mended}");
    outcome.to_string()
}

fn answering(answers: fn(&Call, Answer) -> Answer) -> Tampered {
    Tampered { answers, ..SOUND }
}

#[test]
fn a_wrong_gradient_gives_one_small_finding_for_all_samples() {
    let library = answering(|call, it| edited(call.is_gradient(), it, |x| x * 1.5));
    let outcome = run(&library, &Test::new("tanh", DType::F64, Check::Reverse));
    assert_eq!(outcome.findings.len(), 1, "{outcome}");
    assert_eq!(outcome.findings[0].inputs()[0].array.len(), 1);
    caught(library, ("tanh", DType::F64, Check::Reverse), Verdict::Fail);
}

#[test]
fn value_tries_inputs_that_are_huge_or_outside_the_domain() {
    let clamps = answering(|_, it| edited(true, it, |x| if x.is_nan() { 0.0 } else { x }));
    caught(clamps, ("sqrt", DType::F32, Check::Value), Verdict::Fail);
    let saturates = answering(|_, it| edited(true, it, |x| x.clamp(-1e30, 1e30)));
    caught(saturates, ("neg", DType::F64, Check::Value), Verdict::Fail);
}

#[test]
fn a_panic_on_some_samples_is_an_error_of_value_alone() {
    let library = answering(|call, answer| {
        assert!(!call.inputs[0].is_empty(), "no elements");
        answer
    });
    let reverse = run(&library, &Test::new("sin", DType::F64, Check::Reverse));
    assert_eq!(reverse.verdict, Verdict::Pass);
    assert!(reverse.to_string().contains("`value` reports them"));
    let text = caught(library, ("sin", DType::F64, Check::Value), Verdict::Error);
    assert!(text.contains("panicked: no elements"), "{text}");
}

#[test]
fn a_panic_on_every_sample_is_an_error_of_every_check() {
    let library = answering(|_, _| panic!("broken"));
    caught(library, ("sin", DType::F64, Check::Reverse), Verdict::Error);
}

#[test]
fn variants_compares_the_gradient_of_every_input() {
    let library = answering(|call, answer| {
        edited(
            call.is(FormKind::Method) && call.is_gradient(),
            answer,
            |x| -x,
        )
    });
    let text = caught(library, ("mul", DType::F64, Check::Variants), Verdict::Fail);
    assert!(text.contains("as method mul"), "{text}");
}

#[test]
fn variants_sees_an_in_place_form_that_does_not_write() {
    let library = answering(|call, answer| match call.transforms {
        [] if call.is(FormKind::InPlace) => Ok(call.inputs.to_vec()),
        _ => answer,
    });
    caught(library, ("exp", DType::F32, Check::Variants), Verdict::Fail);
}

#[test]
fn variants_sees_an_unsafe_cast() {
    let truncating = || {
        answering(|call, answer| match answer {
            Err(CallError::Raised(_)) => Ok(vec![call.inputs[0].cast(DType::I64)]),
            answer => answer,
        })
    };
    let text = caught(
        truncating(),
        ("sin", DType::F32, Check::Variants),
        Verdict::Fail,
    );
    assert!(
        text.contains("out form") && text.contains("written to a tensor of i64"),
        "{text}"
    );
    let text = caught(
        truncating(),
        ("sin", DType::I32, Check::Variants),
        Verdict::Fail,
    );
    assert!(text.contains("written to a tensor of i32"), "{text}");
}

#[test]
fn dtypes_holds_claims_to_what_works_in_both_directions_and_both_passes() {
    let test = ("sin", DType::F16, Check::Dtypes);
    let claiming = |claims| Tampered { claims, ..SOUND };
    for (library, verdict, says) in [
        (
            answering(|_, _| Err(CallError::Raised("no kernel".into()))),
            Verdict::Error,
            "forward pass is claimed",
        ),
        (
            answering(|call, it| {
                if call.is_gradient() {
                    Err(CallError::Raised("no kernel".into()))
                } else {
                    it
                }
            }),
            Verdict::Error,
            "backward pass is claimed",
        ),
        (
            claiming(|it| it.dtypes.retain(|&it| it != DType::F16)),
            Verdict::Fail,
            "forward pass works",
        ),
        (
            claiming(|it| it.backward_dtypes.clear()),
            Verdict::Fail,
            "backward pass works",
        ),
    ] {
        let text = caught(library, test, verdict);
        assert!(text.contains(says), "{text}");
    }
}

#[test]
fn errors_sees_an_invalid_call_that_is_accepted() {
    let library = answering(|call, answer| answer.or_else(|_| Ok(vec![call.inputs[0].clone()])));
    let text = caught(library, ("add", DType::F32, Check::Errors), Verdict::Fail);
    assert!(text.contains("An invalid call is accepted"), "{text}");
}

#[test]
fn a_library_runs_its_own_checks() {
    let outcome = run(&SOUND, &Test::new("sin", DType::F32, Check::Trace));
    assert_eq!(outcome.verdict, Verdict::Fail);
    assert_eq!(outcome.findings[0].summary(), "It is not traced.");
    let outcome = run(&SOUND, &Test::new("sin", DType::F64, Check::Trace));
    assert_eq!(outcome.verdict, Verdict::Pass);
}

#[test]
fn only_the_tests_that_apply_are_listed() {
    let tests = Suite::new(&CATALOG, &SOUND).tests();
    let has = |op, dtype, check| tests.contains(&Test::new(op, dtype, check));
    assert!(has("sin", DType::F64, Check::ThirdOrder) && has("sin", DType::F64, Check::Trace));
    assert!(has("sin", DType::I64, Check::Value) && !has("sin", DType::I64, Check::Reverse));
    assert!(has("eq", DType::F64, Check::Vmap) && !has("eq", DType::F64, Check::Reverse));
    assert!(!has("nonzero", DType::F64, Check::Vmap));
    assert!(!has("sin", DType::F64, Check::Decomposition));
}

#[test]
fn a_test_that_takes_one_sample_goes_on_until_it_has_judged_one() {
    for seed in 0..10 {
        let suite = Suite::new(&CATALOG, &SOUND).seed(seed);
        let outcome = suite.run(&Test::new("abs", DType::F16, Check::Layout));
        assert_eq!(outcome.unwrap().verdict, Verdict::Pass, "seed {seed}");
    }
}
