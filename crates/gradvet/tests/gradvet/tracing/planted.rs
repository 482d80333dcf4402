//! Planted faults: each is caught and named, by the suite's checks and by a user's.

use super::random;
use gradvet::catalog::{Catalog, Library};
use gradvet::checking::DType as Sampled;
use gradvet::decompose::Arguments;
use gradvet::{
    Check, CustomOp, DType, Decomposition, Decompositions, Engine, Finding, Result, Tensor,
    Verdict, check_custom_decomposition, check_decomposition, check_trace,
};

/// What `check` finds on the samples of `op` when `body` is the decomposition of `decomposed`.
fn findings(
    check: Check,
    op: &str,
    dtype: Sampled,
    decomposed: &str,
    body: fn(&Arguments<'_>) -> Result<Tensor>,
) -> Vec<Finding> {
    let library = Engine.with_decompositions(
        Decompositions::standard().with(Decomposition::new(decomposed, body).unwrap()),
    );
    let catalog = Catalog::builtin();
    let op = catalog.get(op).unwrap();
    let samples = op.samples(dtype, 0);
    samples
        .iter()
        .flat_map(|sample| {
            library
                .run_check(check, op, sample, 0)
                .unwrap()
                .result
                .findings
        })
        .collect()
}

#[track_caller]
fn assert_named<'a>(findings: impl IntoIterator<Item = &'a Finding>, words: &[&str]) {
    let findings: Vec<String> = findings
        .into_iter()
        .filter(|finding| finding.verdict == Verdict::Fail)
        .map(Finding::to_string)
        .collect();
    assert!(
        findings
            .iter()
            .any(|finding| words.iter().all(|word| finding.contains(word))),
        "no {words:?} in {findings:#?}"
    );
}

#[test]
fn a_wrong_formula() {
    let found = findings(
        Check::Decomposition,
        "hardswish",
        Sampled::F32,
        "hardswish",
        |args| {
            let x = args.tensor("input")?;
            x.mul(x.add(3)?.clamp(0, 6)?)?.div(6.01)
        },
    );
    assert_named(
        &found,
        &["decomposition of `hardswish`", "The result differs"],
    );
}

#[test]
fn a_wrong_backward_only() {
    let found = findings(Check::Decomposition, "silu", Sampled::F64, "silu", |args| {
        let x = args.tensor("input")?;
        x.mul(x.sigmoid()?.detach()?)
    });
    assert_named(&found, &["decomposition of `silu`", "gradient"]);
    assert!(
        found.iter().all(|finding| !finding.transforms.is_empty()),
        "the values are right"
    );
}

#[test]
fn a_wrong_backward_operator_is_reached_from_its_forward_samples() {
    let found = findings(
        Check::Decomposition,
        "softmax",
        Sampled::F64,
        "softmax_backward",
        |args| {
            let (g, y) = (args.tensor("grad_output")?, args.tensor("output")?);
            g.mul(y)?.mul(gradvet::sub(1, y)?)
        },
    );
    assert_named(&found, &["decomposition of `softmax_backward`"]);
}

#[test]
fn accumulation_in_bf16() -> Result<()> {
    let running = |wide: DType| {
        Decomposition::new("dot", move |args| {
            let (a, b) = (args.tensor("input")?, args.tensor("other")?);
            let terms = a.to(wide)?.mul(b.to(wide)?)?.unbind(0)?;
            terms
                .iter()
                .try_fold(Tensor::new(0.0)?.to(wide)?, |total, term| total.add(term))?
                .to(a.dtype())
        })
    };
    let x = random(300, 0).to(DType::BF16)?;
    let verdict = |wide| {
        check_decomposition(&running(wide).unwrap(), &[(&x).into(), (&x).into()])
            .unwrap()
            .result(Check::Decomposition)
            .cloned()
            .unwrap()
    };
    assert_named(
        &verdict(DType::BF16).findings,
        &["decomposition of `dot`", "bf16"],
    );
    assert_eq!(verdict(DType::F32).verdict, Verdict::Pass);
    Ok(())
}

#[test]
fn a_wrong_result_dtype() {
    let found = findings(
        Check::Decomposition,
        "rsqrt",
        Sampled::F16,
        "rsqrt",
        |args| args.tensor("input")?.to(DType::F32)?.sqrt()?.reciprocal(),
    );
    assert_named(
        &found,
        &["decomposition of `rsqrt`", "has dtype f32, expected f16"],
    );
}

fn baked_mean(args: &Arguments<'_>) -> Result<Tensor> {
    let (x, dim) = (args.tensor("input")?, args.axes("dim")?);
    let total = x.sum(&dim, args.flag("keepdim")?)?;
    let count = (x.numel() / total.numel().max(1)).concrete()?;
    total.div(count)
}

#[test]
fn a_size_baked_into_a_mean() {
    let found = findings(
        Check::DynamicShapes,
        "mean",
        Sampled::F64,
        "mean",
        baked_mean,
    );
    assert_named(
        &found,
        &[
            "decomposition of `mean` depends on the concrete size of dimension 0 of `input`",
            file!(),
        ],
    );
    assert!(
        findings(
            Check::Decomposition,
            "mean",
            Sampled::F64,
            "mean",
            baked_mean
        )
        .is_empty(),
        "at each size alone it is right"
    );
}

#[test]
fn a_branch_on_a_size() {
    let found = findings(
        Check::DynamicShapes,
        "softmax",
        Sampled::F64,
        "softmax",
        |args| {
            let (x, dim) = (args.tensor("input")?, args.int("dim")?);
            if x.numel() == 1 {
                x.ones_like()
            } else {
                x.log_softmax(dim)?.exp()
            }
        },
    );
    assert_named(
        &found,
        &[
            "decomposition of `softmax` depends on the concrete size",
            "dimension 0 of `input`",
            file!(),
        ],
    );
}

#[test]
fn a_branch_that_evades_its_guard() {
    let report = check_trace(
        |x| {
            if x.size(0)?.known_eq(1) {
                x.cos()
            } else {
                x.sin()
            }
        },
        random(3, 0),
    )
    .unwrap();
    assert_eq!(report.verdict(Check::Trace), Some(Verdict::Pass));
    assert_named(
        report.findings(),
        &[
            "dynamic-shapes",
            "traced for shapes [[3]] and replayed for [[1]]",
        ],
    );
}

#[test]
fn an_alias_that_survives_in_the_graph() {
    let x = Tensor::new([0.5, 2.5]).unwrap();
    let alias = CustomOp::new("special.polygamma", |x| x[0].polygamma(1))
        .backward(|c| c.cotangent(0)?.mul(c.inputs()[0].polygamma(2)?));
    assert_named(
        check_trace(|x| alias.call(&[&x]), &x).unwrap().findings(),
        &["the alias `special.polygamma`, in place of `polygamma`"],
    );
    check_trace(|x| gradvet::special::polygamma(1, &x), &x)
        .unwrap()
        .assert_ok();
}

#[test]
fn a_function_that_traces_differently() {
    let two_faced = |x: Tensor| if x.is_contiguous() { x.sin() } else { x.cos() };
    assert_named(
        check_trace(two_faced, random(3, 0)).unwrap().findings(),
        &["The graph of the function, against the eager call"],
    );
}

#[test]
fn a_decomposition_that_cannot_be_traced() -> Result<()> {
    let peeking = Decomposition::new("abs", |args| {
        let x = args.tensor("input")?;
        if x.ge(0)?.all(.., false)?.item::<bool>()? {
            x.abs()
        } else {
            x.neg()?.abs()
        }
    })?;
    let report = check_decomposition(&peeking, &[random(3, 0).into()]).unwrap();
    assert_eq!(report.verdict(Check::Decomposition), Some(Verdict::Error));
    assert!(
        report
            .to_string()
            .contains("Tracing the decomposition of `abs` fails"),
        "{report}"
    );
    Ok(())
}

#[test]
fn the_decomposition_of_a_custom_operator() {
    let cube = CustomOp::new("cube", |x| x[0].pow(3))
        .backward(|c| c.cotangent(0)?.mul(3.0 * c.inputs()[0].square()?));
    let report = |body: fn(&[Tensor]) -> Result<Tensor>| {
        check_custom_decomposition(
            &Decomposition::custom("cube", body),
            |x| cube.call(&[&x[0]]),
            &[random(3, 0)],
        )
        .unwrap()
    };
    report(|x| x[0].mul(&x[0])?.mul(&x[0])).assert_ok();
    assert_named(
        report(|x| x[0].abs()?.pow(3)).findings(),
        &["decomposition of `cube`"],
    );
}

#[test]
fn agreement_between_the_same_kernels_is_called_what_it_is() -> Result<()> {
    let report = check_decomposition(
        &Decomposition::new("sin", |args| args.tensor("input")?.sin())?,
        &[random(3, 0).into()],
    )
    .unwrap();
    assert!(
        report
            .to_string()
            .contains("`sin` and its decomposition run the same kernels"),
        "{report}"
    );
    Ok(())
}
