//! What holds of every built-in entry, and what a catalog does with a user's.

use crate::{CATALOG, op};
use gradvet_catalog::{Catalog, CatalogError, Form, FormKind, Op, Sample, args};
use gradvet_check::{DType, Structure};

#[test]
fn every_entry_is_one_that_a_user_could_add() {
    let mut catalog = Catalog::new();
    for op in CATALOG.ops() {
        catalog.add(op.clone()).unwrap();
    }
    assert!(catalog.ops().len() >= 229);
}

#[test]
fn samples_are_few_small_finite_and_in_order() {
    for op in CATALOG.ops() {
        for dtype in op.defined_dtypes().iter() {
            let samples = op.samples(dtype, 1);
            assert!(
                (2..=40).contains(&samples.len()),
                "{op} {dtype}: {}",
                samples.len()
            );
            let size = |sample: &Sample| {
                let arrays = sample.arrays();
                (
                    arrays.iter().any(|it| it.is_empty()),
                    arrays.iter().map(|it| it.len()).sum::<usize>(),
                )
            };
            assert!(samples.is_sorted_by_key(size), "{op} {dtype}");
            for sample in &samples {
                assert!(size(sample).1 <= 1500, "{op}: {sample}");
                assert!(
                    sample
                        .args()
                        .map(|(name, _)| name)
                        .eq(op.parameters().iter().map(|it| &it.name))
                );
                for input in sample.inputs() {
                    let (low, high) = match input.structure {
                        Structure::Within { low, high } if dtype.is_float() => (low, high),
                        _ => (f64::NEG_INFINITY, f64::INFINITY),
                    };
                    let inside = input.array.values().iter().all(|&x| low < x && x < high);
                    assert!(inside, "{op} {dtype}: {} = {}", input.name, input.array);
                }
            }
        }
    }
}

#[test]
fn the_seed_alone_decides_the_samples() {
    let fresh = Catalog::builtin();
    for op in CATALOG.ops().iter().rev() {
        let again = fresh.get(op.name()).unwrap();
        assert_eq!(
            op.samples(DType::F32, 7),
            again.samples(DType::F32, 7),
            "{op}"
        );
    }
    assert_ne!(
        op("conv1d").samples(DType::F32, 7),
        op("conv1d").samples(DType::F32, 8)
    );
}

#[test]
fn every_call_survives_a_file() {
    for op in CATALOG.ops() {
        let invalid = op
            .error_inputs(DType::F32, 0)
            .into_iter()
            .map(|it| it.sample);
        let valid = [op.samples(DType::F32, 0), op.extreme_samples(DType::F32, 0)].concat();
        for sample in invalid.chain(valid) {
            let text = serde_json::to_string(&sample).unwrap();
            assert_eq!(
                serde_json::from_str::<Sample>(&text).unwrap(),
                sample,
                "{op}"
            );
        }
    }
}

#[test]
fn no_builtin_entry_turns_a_batched_check_off() {
    assert!(
        CATALOG
            .ops()
            .iter()
            .all(|op| op.check_batched_grad() && op.check_batched_gradgrad())
    );
}

#[test]
fn names_aliases_and_prefixes_find_one_entry() {
    for name in [
        "digamma",
        "special.psi",
        "torch.special.digamma",
        " torch.digamma ",
    ] {
        assert_eq!(op(name).name(), "digamma");
    }
    assert_eq!(op("torch.nn.functional.relu").name(), "relu");
    for (typed, meant) in [
        ("maxpool2d", "max_pool2d"),
        ("svd", "linalg.svd"),
        ("sofmax", "softmax"),
    ] {
        let message = CATALOG.get(typed).unwrap_err().to_string();
        assert!(
            message.ends_with(&format!("did you mean `{meant}`?")),
            "{message}"
        );
    }
}

#[test]
fn forms_order_their_own_arguments() {
    let call = |name: &str, kind, form: &str| {
        let form = op(name)
            .forms()
            .iter()
            .find(|it| it.kind == kind && it.name == form)
            .unwrap();
        let arguments = form.arguments(op(name));
        (arguments.positional.join(" "), arguments.keywords.join(" "))
    };
    assert_eq!(
        call("polygamma", FormKind::Function, "special.polygamma").0,
        "n input"
    );
    assert_eq!(
        call("polygamma", FormKind::InPlace, "polygamma_").0,
        "input n"
    );
    assert_eq!(
        call("where", FormKind::Method, "where").0,
        "input condition other"
    );
    assert_eq!(call("sub", FormKind::Method, "subtract").1, "alpha");
    assert_eq!(call("sub", FormKind::Operator, "-").1, "");
}

#[test]
fn a_form_accepts_only_what_it_can_express() {
    let plus = op("add").forms().iter().find(|it| it.name == "+").unwrap();
    let sample = op("add").samples(DType::F64, 0).remove(0);
    assert!(plus.accepts(&sample.clone().with("alpha", 1.0)));
    assert!(!plus.accepts(&sample.clone().with("alpha", 2)));
    assert!(!Form::new(FormKind::Method, "add").accepts(&sample.with("input", 2.5)));
}

#[test]
fn a_wrong_entry_is_refused_with_its_cause() {
    let refusal = |op: Op| Catalog::builtin().add(op).unwrap_err();
    assert!(matches!(
        refusal(Op::unary("mine").aliases(["clip"])),
        CatalogError::NameTaken { name, owner, .. } if name == "clip" && owner == "clamp"
    ));
    let wrong = [
        (Op::new("mine(input)"), "draws no sample"),
        (
            Op::new("mine(input, k)").calls(|d| args![d.tensor(&[2])]),
            "draws 1 arguments for mine(input, k)",
        ),
        (
            Op::unary("mine").without_batched_grad(" "),
            "without a reason",
        ),
        (
            Op::unary("mine").form(Form::new(FormKind::Method, "m").leading(["x"])),
            "no parameter `x`",
        ),
    ];
    for (op, cause) in wrong {
        let message = refusal(op).to_string();
        assert!(message.contains(cause), "{message}");
    }
}
