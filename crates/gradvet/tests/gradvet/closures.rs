//! What `check` says about right and faulty closures.

use gradvet::checking::{Array, Backward, DType, Transform};
use gradvet::{
    Check, CheckError, CustomOp, GradcheckOptions, Options, Report, Result, Tensor, Verdict,
    assert_gradients, check, checker, gradcheck, gradgradcheck,
};

fn x() -> Tensor {
    Tensor::new([[0.5, -1.5, 2.0], [0.25, 1.25, -0.75]]).unwrap()
}

/// `x³` with every rule right.
fn cube() -> CustomOp {
    let slope = |x: &Tensor| x.square()?.mul(3.0);
    CustomOp::new("cube", |x| x[0].pow(3))
        .backward(move |c| c.cotangent(0)?.mul(slope(c.inputs()[0])?))
        .jvp(move |c| c.tangent(0)?.mul(slope(c.inputs()[0])?))
        .batch(|c| c.elementwise())
}

fn report(op: &CustomOp) -> Report {
    check(|x| op.call(&[&x]), x()).unwrap()
}

fn faults(report: &Report) -> Vec<Check> {
    let faulty = report
        .results
        .iter()
        .filter(|result| result.verdict.is_fault());
    faulty.map(|result| result.check).collect()
}

#[test]
fn a_right_operator_passes_every_check() {
    let report = report(&cube());
    for check in [
        Check::Reverse,
        Check::Forward,
        Check::SecondOrder,
        Check::Batched,
        Check::Vmap,
        Check::Layout,
        Check::Purity,
    ] {
        assert_eq!(
            report.verdict(check),
            Some(Verdict::Pass),
            "{check}: {report}"
        );
    }
}

#[test]
fn inputs_and_outputs_may_be_structures() -> Result<()> {
    let (weight, rows) = (x().transpose(0, 1)?, Tensor::new([1i64, 0, 1])?);
    assert_gradients(
        |(x, [weight, rows])| Ok((x.matmul(&weight)?.tanh()?, vec![x.index_select(0, &rows)?])),
        (x(), [&weight, &rows]),
    );
    Ok(())
}

#[test]
fn complex_functions_need_not_be_holomorphic() -> Result<()> {
    let z = gradvet::complex(&x(), &x().cos()?)?;
    assert_gradients(|z| z.conj()?.mul(z.exp()?), z);
    Ok(())
}

#[test]
fn a_fault_shows_in_the_mode_that_has_it() {
    let wrong_jvp = cube().jvp(|c| c.tangent(0)?.mul(c.inputs()[0].square()?));
    let report = report(&wrong_jvp);
    assert_eq!(report.verdict(Check::Reverse), Some(Verdict::Pass));
    let finding = &report.result(Check::Forward).unwrap().findings[0];
    let entry = finding.entry.as_ref().unwrap();
    assert!((entry.expected / entry.got - 3.0).abs() < 1e-6, "{report}");
}

#[test]
fn a_detached_backward_rule_fails_at_second_order_only() {
    let detached =
        cube().backward(|c| c.cotangent(0)?.mul(3.0 * c.inputs()[0].detach()?.square()?));
    let report = report(&detached);
    assert_eq!(report.verdict(Check::Reverse), Some(Verdict::Pass));
    assert_eq!(report.verdict(Check::SecondOrder), Some(Verdict::Fail));

    let options = GradcheckOptions::new();
    assert!(
        gradcheck(|x| detached.call(&[&x]), x(), &options)
            .unwrap()
            .ok()
    );
    assert!(
        !gradgradcheck(|x| detached.call(&[&x]), x(), &options)
            .unwrap()
            .ok()
    );
}

#[test]
fn a_missing_rule_is_unsupported() {
    let op = CustomOp::new("double", |x| x[0].mul(2.0)).backward(|c| c.cotangent(0)?.mul(2.0));
    let report = report(&op);
    report.assert_ok();
    assert_eq!(report.verdict(Check::Forward), Some(Verdict::Unsupported));
    assert_eq!(report.verdict(Check::Vmap), Some(Verdict::Unsupported));
}

#[test]
fn a_fallback_loop_is_reported() {
    let report = report(&cube().batch_by_loop());
    let vmap = report.result(Check::Vmap).unwrap();
    assert_eq!(vmap.verdict, Verdict::Unsupported, "{report}");
    assert!(
        vmap.notes.iter().any(|note| note.contains("loop")),
        "{report}"
    );
}

#[test]
fn a_backward_rule_that_reads_its_cotangent_cannot_be_batched() {
    let op = cube().backward(|c| {
        let read = Tensor::from_slice(&c.cotangent(0)?.to_vec::<f64>()?, c.inputs()[0].shape())?;
        read.mul(3.0 * c.inputs()[0].square()?)
    });
    let options = Options::new().checks([Check::Reverse, Check::Batched]);
    let report = checker(|x| op.call(&[&x]), x())
        .options(options)
        .run()
        .unwrap();
    assert_eq!(faults(&report), [Check::Batched]);
    assert!(
        report.to_string().contains("cannot read a batched tensor"),
        "{report}"
    );
}

#[test]
fn captured_parameters_and_their_graphs_are_left_alone() -> Result<()> {
    let weight = Tensor::new(0.5)?.requires_grad_(true)?;
    let scale = weight.square()?;
    gradvet::no_grad(|| assert_gradients(|x| x.sin()?.mul(&scale), x()));
    assert!(weight.grad().is_none());
    scale.backward()?;
    assert_eq!(weight.grad().unwrap().item::<f64>()?, 1.0);
    Ok(())
}

#[test]
fn a_rule_meets_the_strides_of_its_cotangent() {
    let op = CustomOp::new("probe", |x| x[0].mul(1.0))
        .backward(|c| c.inputs()[0].full_like(c.cotangent(0)?.strides()?[1] as f64));
    let setup = checker(|x| op.call(&[&x]), x());
    let zeros = Array::zeros(DType::F64, &[2, 3]);
    let transposed = zeros
        .arranged(gradvet::checking::Layout::Transposed)
        .unwrap();
    let reverse = Transform::Reverse {
        wrt: vec![0],
        outputs: vec![0],
        backward: Backward::Once,
    };
    let gradient = setup
        .function()
        .call(&[reverse], &[zeros, transposed])
        .unwrap();
    assert_eq!(gradient.arrays[0].values()[0], 2.0);
}

#[test]
fn a_check_that_cannot_start_says_why() {
    let failing = check(|x| x.matmul(&x), x()).unwrap_err();
    assert!(
        matches!(failing, CheckError::Call(_)) && failing.to_string().contains("matmul"),
        "{failing}"
    );
    let absent = checker(|x| x.sin(), x()).constant(1).run().unwrap_err();
    assert_eq!(absent.to_string(), "there is no input 1: 1 were given");
    let meta = x().to_device(gradvet::Device::META).unwrap();
    let no_data = check(|x| x.sin(), meta).unwrap_err().to_string();
    assert!(
        no_data.contains("cannot read input 0") && no_data.contains("no data"),
        "{no_data}"
    );
}
