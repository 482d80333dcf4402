//! What `check` says about right and faulty closures and custom operators.

use candle_core::{
    CpuStorage, CustomOp1, CustomOp2, DType, Device, Layout, Module, Result, Shape, Tensor, Var,
};
use gradvet_candle::{
    Cause, Check, Error, Options, Verdict, assert_gradients, check, checker, op1, op2,
};

fn x() -> Tensor {
    Tensor::new(&[[0.5, -1.5, 2.0], [0.25, 1.25, -0.75]], &Device::Cpu).unwrap()
}

/// The elements that `layout` views, in row-major order.
fn elements(storage: &CpuStorage, layout: &Layout) -> Result<Vec<f64>> {
    let (data, mut places) = (storage.as_slice::<f64>()?, vec![layout.start_offset()]);
    for (&size, &stride) in layout.dims().iter().zip(layout.stride()) {
        places = places
            .iter()
            .flat_map(|at| (0..size).map(move |i| at + i * stride))
            .collect();
    }
    Ok(places.into_iter().map(|at| data[at]).collect())
}

/// `x³`, with a kernel that may ignore strides and any backward rule.
struct Cube {
    heeds_strides: bool,
    slope: fn(&Tensor) -> Result<Tensor>,
}

const CUBE: Cube = Cube {
    heeds_strides: true,
    slope: |x| x.sqr()? * 3.0,
};

impl CustomOp1 for Cube {
    fn name(&self) -> &'static str {
        "cube"
    }

    fn cpu_fwd(&self, storage: &CpuStorage, layout: &Layout) -> Result<(CpuStorage, Shape)> {
        let assumed = Layout::contiguous(layout.shape());
        let x = elements(storage, if self.heeds_strides { layout } else { &assumed })?;
        Ok((
            CpuStorage::F64(x.iter().map(|x| x.powi(3)).collect()),
            layout.shape().clone(),
        ))
    }

    fn bwd(&self, x: &Tensor, _: &Tensor, cotangent: &Tensor) -> Result<Option<Tensor>> {
        cotangent.mul(&(self.slope)(x)?).map(Some)
    }
}

/// `x` where `gate` is positive, and 0 elsewhere. The gate gets no gradient, which is right.
struct Gate;

impl CustomOp2 for Gate {
    fn name(&self) -> &'static str {
        "gate"
    }

    fn cpu_fwd(
        &self,
        x: &CpuStorage,
        lx: &Layout,
        gate: &CpuStorage,
        lg: &Layout,
    ) -> Result<(CpuStorage, Shape)> {
        if lx.shape() != lg.shape() {
            candle_core::bail!("the shapes differ");
        }
        let pairs = elements(x, lx)?.into_iter().zip(elements(gate, lg)?);
        let gated = pairs.map(|(x, gate)| if gate > 0.0 { x } else { 0.0 });
        Ok((CpuStorage::F64(gated.collect()), lx.shape().clone()))
    }

    fn bwd(
        &self,
        _: &Tensor,
        gate: &Tensor,
        _: &Tensor,
        cotangent: &Tensor,
    ) -> Result<(Option<Tensor>, Option<Tensor>)> {
        Ok((
            Some(cotangent.mul(&gate.gt(0.0)?.to_dtype(DType::F64)?)?),
            None,
        ))
    }
}

#[test]
fn a_right_operator_passes_what_candle_has() {
    let report = check(op1(CUBE), x()).unwrap();
    for check in [
        Check::Reverse,
        Check::SecondOrder,
        Check::Layout,
        Check::Purity,
    ] {
        assert_eq!(
            report.verdict(check),
            Some(Verdict::Pass),
            "{check}: {report}"
        );
    }
    for check in [Check::Forward, Check::Batched, Check::Vmap] {
        assert_eq!(
            report.verdict(check),
            Some(Verdict::Unsupported),
            "{check}: {report}"
        );
    }
}

#[test]
fn an_input_may_get_no_gradient() {
    assert_gradients(op2(Gate), (x(), x().cos().unwrap()));
}

#[test]
fn a_wrong_factor_is_named() {
    let report = check(
        op1(Cube {
            slope: |x| x.sqr()? * 2.0,
            ..CUBE
        }),
        x(),
    )
    .unwrap();
    let finding = &report.result(Check::Reverse).unwrap().findings[0];
    assert_eq!(finding.cause, Some(Cause::ConstantFactor), "{report}");
}

#[test]
fn a_kernel_meets_real_strides() {
    let report = check(
        op1(Cube {
            heeds_strides: false,
            ..CUBE
        }),
        x(),
    )
    .unwrap();
    assert_eq!(
        report.verdict(Check::Layout),
        Some(Verdict::Fail),
        "{report}"
    );
}

#[test]
fn a_detached_backward_rule_fails_at_second_order_only() {
    let report = check(
        op1(Cube {
            slope: |x| x.detach().sqr()? * 3.0,
            ..CUBE
        }),
        x(),
    )
    .unwrap();
    assert_eq!(report.verdict(Check::Reverse), Some(Verdict::Pass));
    assert_eq!(report.verdict(Check::SecondOrder), Some(Verdict::Fail));
}

/// Whether gradients on this thread can be differentiated again: `(x⁴)″` is 12 at 1.
fn keeps_graph() -> Result<bool> {
    let x = Var::new(1.0, &Device::Cpu)?;
    let first = x.sqr()?.sqr()?.backward()?;
    let second = first.get(&x).unwrap().backward()?;
    Ok(second.get(&x).unwrap().to_scalar::<f64>()? == 12.0)
}

#[test]
fn higher_orders_do_not_depend_on_the_detach_switch_or_change_it() -> Result<()> {
    let before = keeps_graph()?;
    let report = checker(|x| x.sin()?.exp(), x())
        .options(Options::new().order(3))
        .run()
        .unwrap();
    assert_eq!(
        report.verdict(Check::SecondOrder),
        Some(Verdict::Pass),
        "{report}"
    );
    assert_eq!(
        report.verdict(Check::ThirdOrder),
        Some(Verdict::Pass),
        "{report}"
    );
    assert_eq!(keeps_graph()?, before);
    Ok(())
}

#[test]
fn a_layer_is_checked_in_its_input_and_its_parameters() -> Result<()> {
    let weight = Var::from_tensor(&x().sin()?.to_dtype(DType::F32)?)?;
    let input = x().to_dtype(DType::F32)?;
    assert_gradients(
        |(x, w)| candle_nn::Linear::new(w, None).forward(&x)?.tanh(),
        (&input, &weight),
    );
    Ok(())
}

#[test]
fn a_fused_kernel_that_cuts_the_graph_is_caught() -> Result<()> {
    let x = Tensor::new(&[1f32, 2.0, 4.0], &Device::Cpu)?;
    let norm = candle_nn::RmsNorm::new(x.ones_like()?, 1e-5);
    let report = check(|x| &x + norm.forward(&x)?, &x).unwrap();
    assert_eq!(
        report.verdict(Check::Reverse),
        Some(Verdict::Fail),
        "{report}"
    );
    assert_gradients(|x| &x + norm.forward_diff(&x)?, &x);
    Ok(())
}

#[test]
fn a_missing_backward_pass_is_unsupported_and_not_ok() -> Result<()> {
    let report = check(
        |x| x.upsample_bilinear2d(4, 6, false),
        x().reshape((1, 1, 2, 3))?,
    )
    .unwrap();
    assert_eq!(report.verdict(Check::Reverse), Some(Verdict::Unsupported));
    assert!(!report.ok());
    Ok(())
}

#[test]
fn a_function_that_fails_on_its_input_is_an_error() {
    let error = check(|x| x.matmul(&x), x()).unwrap_err();
    assert!(
        matches!(error, Error::Call(_)) && error.to_string().contains("matmul"),
        "{error}"
    );
}
