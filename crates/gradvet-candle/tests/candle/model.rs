//! `check_model` on networks of `candle_nn`'s layers.

use candle_core::{DType, Device, Module, Result, Tensor};
use candle_nn::{VarBuilder, VarMap, linear, rms_norm};
use gradvet_candle::{Cause, Error, Options, Report, Verdict, check_model};

/// Two residual blocks and a final norm. `fused` says which of the three norms use the kernel.
fn network(builder: VarBuilder, fused: [bool; 3], dtype: DType) -> Result<Tensor> {
    let x = Tensor::arange(0f32, 24.0, &Device::Cpu)?.sin()?;
    let mut x = linear(4, 8, builder.pp("stem"))?.forward(&x.reshape((6, 4))?.to_dtype(dtype)?)?;
    let norm = |x: &Tensor, fused, builder: VarBuilder| match rms_norm(8, 1e-5, builder.pp("norm"))?
    {
        norm if fused => norm.forward(x),
        norm => {
            let weight = norm.into_inner().weight().clone();
            candle_nn::ops::rms_norm_slow(x, &weight, 1e-5)
        }
    };
    for (number, fused) in fused[..2].iter().enumerate() {
        let block = builder.pp("blocks").pp(number);
        let normed = norm(&x, *fused, block.clone())?;
        x = (&x + linear(8, 8, block.pp("mix"))?.forward(&normed)?.tanh()?)?;
    }
    let x = norm(&x, fused[2], builder.clone())?;
    linear(8, 3, builder.pp("head"))?
        .forward(&x)?
        .sqr()?
        .mean_all()
}

fn check(fused: [bool; 3], follows_dtype: bool) -> Result<Report> {
    let variables = VarMap::new();
    let builder = VarBuilder::from_varmap(&variables, DType::F32, &Device::Cpu);
    network(builder.clone(), fused, DType::F32)?;
    linear(2, 2, builder.pp("spare"))?;
    // candle's CPU generator takes no seed.
    for (name, variable) in variables.data().lock().unwrap().iter() {
        let places = Tensor::arange(0f32, variable.elem_count() as f32, &Device::Cpu)?;
        let values = (places.sqr()? + name.len() as f64)?
            .sin()?
            .affine(0.5, 0.1)?;
        variable.set(&values.reshape(variable.shape())?)?;
    }
    let loss = |builder: VarBuilder| {
        let dtype = if follows_dtype {
            builder.dtype()
        } else {
            DType::F32
        };
        network(builder, fused, dtype)
    };
    Ok(check_model(&variables, loss, &Options::new()).unwrap())
}

fn names<'r>(report: &'r Report, verdict: Verdict, note: Option<&str>) -> Vec<&'r str> {
    let inputs = report.inputs().iter();
    let chosen = inputs.filter(|it| it.verdict == verdict && it.note.as_deref() == note);
    chosen.map(|it| it.name.as_str()).collect()
}

#[test]
fn a_right_model_passes_in_f64_and_in_its_own_dtype_alone() -> Result<()> {
    for (follows_dtype, coarsest) in [(true, 1e-2), (false, 0.1)] {
        let report = check([false; 3], follows_dtype)?;
        report.assert_ok();
        assert!(
            report.results[0].resolution.unwrap() <= coarsest,
            "{report}"
        );
        assert_eq!(
            names(&report, Verdict::Pass, Some("unused")),
            ["spare.bias", "spare.weight"]
        );
    }
    Ok(())
}

#[test]
fn a_fused_final_norm_starves_all_before_the_head() -> Result<()> {
    let report = check([false, false, true], true)?;
    let [finding] = report.findings().collect::<Vec<_>>()[..] else {
        panic!("{report}")
    };
    assert_eq!(finding.location.as_deref(), Some("norm.weight"));
    assert_eq!(finding.cause, Some(Cause::CutGraph));
    assert_eq!(names(&report, Verdict::Fail, Some("no gradient")).len(), 9);
    assert_eq!(
        names(&report, Verdict::Pass, None),
        ["head.weight", "head.bias"]
    );
    Ok(())
}

#[test]
fn a_fused_norm_in_a_branch_starves_its_weight_and_spoils_what_comes_before() -> Result<()> {
    let report = check([true, false, false], true)?;
    assert_eq!(
        names(&report, Verdict::Fail, Some("no gradient")),
        ["blocks.0.norm.weight"],
        "{report}"
    );
    assert_eq!(
        names(&report, Verdict::Fail, None),
        ["stem.weight", "stem.bias"],
        "{report}"
    );
    Ok(())
}

#[test]
fn an_empty_map_and_a_model_that_draws_are_errors() -> Result<()> {
    let (variables, options) = (VarMap::new(), &Options::new());
    let loss = |builder: VarBuilder| {
        let weight = builder.get_with_hints(64, "weight", candle_nn::Init::Const(1.0))?;
        (weight.rand_like(0.0, 1.0)? * weight)?.sum_all()
    };
    let empty = check_model(&variables, loss, options);
    assert!(matches!(empty, Err(Error::NothingToDifferentiate(_))));
    loss(VarBuilder::from_varmap(
        &variables,
        DType::F32,
        &Device::Cpu,
    ))?;
    let error = check_model(&variables, loss, options).unwrap_err();
    assert!(error.to_string().contains("not repeatable"), "{error}");
    Ok(())
}
