//! The faults that docs/findings/candle.md lists, each shown with candle alone.
//!
//! Each case gives what candle returns and what a closed form says. When a release fixes one, its
//! test fails, and the fault comes off the list.

use candle_core::{D, DType, Device, Module, Result, Tensor, Var};
use candle_nn::{attention, loss, ops};
use std::f64::consts::PI;
use std::panic::{AssertUnwindSafe, catch_unwind};

fn tensor(values: &[f64], shape: &[usize]) -> Result<Tensor> {
    Tensor::from_slice(values, shape, &Device::Cpu)
}

fn vector(values: &[f64]) -> Result<Tensor> {
    tensor(values, &[values.len()])
}

fn single(values: &[f64]) -> Result<Tensor> {
    vector(values)?.to_dtype(DType::F32)
}

fn indices(values: &[u32]) -> Result<Tensor> {
    Tensor::new(values, &Device::Cpu)
}

fn flat(tensor: Tensor) -> Result<Vec<f64>> {
    tensor.flatten_all()?.to_dtype(DType::F64)?.to_vec1()
}

/// The gradient of the sum of `f(x)`. One that is missing is zeros.
fn gradient(x: Tensor, f: impl Fn(&Tensor) -> Result<Tensor>) -> Result<Vec<f64>> {
    let x = Var::from_tensor(&x)?;
    let gradients = f(&x)?.sum_all()?.backward()?;
    flat(
        gradients
            .get(&x)
            .map_or_else(|| x.zeros_like(), |it| Ok(it.clone()))?,
    )
}

/// The first element of `y`.
fn first(y: Tensor) -> Result<Tensor> {
    y.flatten_all()?.get(0)
}

/// candle gives `known`, which is not `right`.
#[track_caller]
fn wrong(got: Result<Vec<f64>>, known: &[f64], right: &[f64]) {
    let close = |a: &[f64], b: &[f64]| {
        let same =
            |(a, b): (&f64, &f64)| a == b || (a - b).abs() < 1e-8 || (a.is_nan() && b.is_nan());
        a.len() == b.len() && a.iter().zip(b).all(same)
    };
    let got = got.unwrap();
    assert!(
        close(&got, known) && !close(&got, right),
        "got {got:?}; right is {right:?}"
    );
}

#[track_caller]
fn raises<T: std::fmt::Debug>(result: Result<T>, words: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(words), "{message}");
}

#[test]
fn pooling() -> Result<()> {
    let square = |values| tensor(values, &[1, 1, 2, 2]);
    let max_pool = |x: &Tensor| x.max_pool2d(2);
    wrong(
        gradient(square(&[1., 2., 3., 4.])?, max_pool),
        &[0., 0., 0., 0.25],
        &[0., 0., 0., 1.],
    );
    wrong(gradient(square(&[1.; 4])?, max_pool), &[1.; 4], &[0.25; 4]);
    let rows = tensor(&[1., 2., 3., 4., 5., 6.], &[1, 1, 3, 2])?;
    wrong(
        gradient(rows, |x| x.avg_pool2d(2)),
        &[0.25; 6],
        &[0.25, 0.25, 0.25, 0.25, 0., 0.],
    );
    Ok(())
}

#[test]
fn convolutions() -> Result<()> {
    let pair = tensor(&[1., 2.], &[2, 1, 1])?;
    let cotangent = tensor(&[1., 2., 3., 4.], &[2, 2, 1])?;
    let conv = |x: &Tensor, w: &Tensor| x.conv1d(w, 0, 1, 1, 1)? * &cotangent;
    wrong(
        gradient(pair.clone(), |x| conv(x, &pair)),
        &[5., 8.],
        &[5., 11.],
    );
    let strided = |x: &Tensor, w: &Tensor| x.conv1d(w, 0, 2, 1, 1)? * &cotangent;
    wrong(
        gradient(pair.clone(), |w| strided(&pair, w)),
        &[5., 11.],
        &[7., 10.],
    );

    let one = tensor(&[1.], &[1, 1, 1])?;
    let broadcast = one.broadcast_as((1, 1, 2))?;
    wrong(
        one.conv1d(&broadcast, 1, 1, 1, 1).and_then(flat),
        &[0., 1.],
        &[1., 1.],
    );

    let (column, one) = (tensor(&[1., 2.], &[1, 1, 2, 1])?, one.unsqueeze(0)?);
    raises(
        gradient(column, |x| x.conv2d(&one, 1, 2, 1, 1)),
        "shape mismatch",
    );
    Ok(())
}

#[test]
fn fused_kernels_cut_the_graph() -> Result<()> {
    let (x, ones, zeros) = (single(&[1., 2., 4.])?, single(&[1.; 3])?, single(&[0.; 3])?);
    let rms = candle_nn::RmsNorm::new(ones.clone(), 1e-5);
    let right = [1., 2., 4.].map(|x| 1. + (1. - x / 3.) / 7f64.sqrt());
    wrong(
        gradient(x.clone(), |x| x + rms.forward(x)?),
        &[1.; 3],
        &right,
    );

    let layer = candle_nn::LayerNorm::new(ones, zeros, 0.);
    let right = [1., -2., 1.].map(|it| it / 6. * 1.5f64.sqrt());
    wrong(
        gradient(single(&[1., 2., 3.])?, |x| first(layer.forward(x)?)),
        &[0.; 3],
        &right,
    );

    let softmax = |x: &Tensor| first(ops::softmax_last_dim(x)?);
    wrong(
        gradient(vector(&[0., 0.])?, softmax),
        &[0., 0.],
        &[0.25, -0.25],
    );

    let one = single(&[1.])?.reshape((1, 1, 1, 1))?;
    let attend = |v: &Tensor| {
        attention::flash_attn::<f32>(&one, &one, v, 1., attention::AttnMask::None, None, None)
    };
    wrong(gradient(one.clone(), attend), &[0.], &[1.]);
    Ok(())
}

#[test]
fn scatter_and_scatter_add_have_each_others_rule() -> Result<()> {
    let (x, both) = (vector(&[1., 2.])?, indices(&[0, 1])?);
    wrong(
        gradient(x.clone(), |it| it.scatter(&both, &x, 0)),
        &[1., 1.],
        &[0., 0.],
    );
    wrong(
        gradient(x.clone(), |it| it.scatter_add(&both, &x, 0)),
        &[0., 0.],
        &[1., 1.],
    );
    raises(
        gradient(x, |it| it.scatter_add(&indices(&[0])?, &vector(&[1.])?, 0)),
        "shape mismatch",
    );

    let part = indices(&[0])?.unsqueeze(0)?;
    raises(
        gradient(tensor(&[1., 2.], &[1, 2])?, |x| x.gather(&part, 0)),
        "shape mismatch",
    );
    Ok(())
}

#[test]
fn views_and_upsampling() -> Result<()> {
    let x = vector(&[1., 2., 3., 4., 5., 6.])?;
    wrong(
        gradient(x, |x| x.unfold(0, 3, 2)),
        &[1.; 6],
        &[1., 1., 2., 1., 1., 0.],
    );
    raises(
        gradient(vector(&[1., 2., 3.])?, |x| x.unfold(0, 2, 1)),
        "hape mismatch",
    );

    let reused = |x: &Tensor| x.upsample_nearest1d(2)?.sum_all()? + x.sqr()?.sum_all()?;
    wrong(gradient(tensor(&[1.], &[1, 1, 1])?, reused), &[2.], &[4.]);
    Ok(())
}

#[test]
fn tied_extremes_each_get_the_whole_gradient() -> Result<()> {
    wrong(
        gradient(vector(&[1., 1.])?, |x| x.max(0)),
        &[1., 1.],
        &[0.5, 0.5],
    );
    wrong(
        gradient(vector(&[1., 1.])?, |x| x.min(0)),
        &[1., 1.],
        &[0.5, 0.5],
    );
    Ok(())
}

#[test]
fn gradients_that_are_nan() -> Result<()> {
    wrong(gradient(single(&[100.])?, ops::mish), &[f64::NAN], &[1.]);
    wrong(
        gradient(single(&[100.])?, |x| ops::selu(x, 1.67, 1.05)),
        &[f64::NAN],
        &[1.05],
    );
    wrong(gradient(vector(&[0.])?, |x| x.powf(0.)), &[f64::NAN], &[0.]);
    Ok(())
}

#[test]
fn intermediates_that_leave_the_dtype() -> Result<()> {
    let brain = |x: f64| vector(&[x])?.to_dtype(DType::BF16);
    wrong(gradient(brain(1024.)?, Tensor::silu), &[0.], &[1.]);
    wrong(flat(ops::mish(&brain(-6.)?)?), &[0.], &[-0.0149]);
    Ok(())
}

#[test]
fn gelu_has_constants_of_six_digits() -> Result<()> {
    let density = (-0.5f64).exp() / (2. * PI).sqrt();
    let below_one = 0.841_344_746_068_542_9;
    wrong(
        gradient(vector(&[1.])?, Tensor::gelu_erf),
        &[1.083_315_30],
        &[below_one + density],
    );

    let root = (2. / PI).sqrt();
    let tanh = (root * 1.044_715).tanh();
    let right = 0.5 * (1. + tanh) + 0.5 * (1. - tanh * tanh) * root * (1. + 3. * 0.044_715);
    wrong(
        gradient(vector(&[1.])?, Tensor::gelu),
        &[1.082_963_9],
        &[right],
    );
    Ok(())
}

#[test]
fn linear_misreads_a_transposed_batch() -> Result<()> {
    let x = tensor(&[1., 3., 2., 4., 5., 7., 6., 8.], &[2, 2, 2])?.transpose(1, 2)?;
    let linear = candle_nn::Linear::new(tensor(&[1., 2.], &[1, 2])?, None);
    wrong(
        linear.forward(&x).and_then(flat),
        &[5., 11., 12., 18.],
        &[5., 11., 17., 23.],
    );
    Ok(())
}

#[test]
fn matmul_misreads_a_batch_beside_a_broadcast_one() -> Result<()> {
    let x = tensor(&[1., 2., 3., 4.], &[2, 2])?.unsqueeze(1)?;
    let w = tensor(&[1., 2.], &[1, 2, 1])?.broadcast_as((2, 2, 1))?;
    wrong(x.matmul(&w).and_then(flat), &[5., 8.], &[5., 11.]);
    Ok(())
}

#[test]
fn gather_misplaces_rows_for_a_smaller_index() -> Result<()> {
    let x = tensor(&[1., 2., 3., 4.], &[2, 2, 1])?;
    let index = indices(&[0, 0])?.reshape((2, 1, 1))?;
    wrong(x.gather(&index, 2).and_then(flat), &[1., 2.], &[1., 3.]);
    Ok(())
}

#[test]
fn the_gradient_of_a_bias_is_summed_in_bf16() -> Result<()> {
    let rows = Tensor::zeros((1000, 2), DType::BF16, &Device::Cpu)?;
    let bias = vector(&[0., 0.])?.to_dtype(DType::BF16)?;
    let got = gradient(bias, |it| rows.broadcast_add(it));
    wrong(got, &[256., 256.], &[1000., 1000.]);
    Ok(())
}

#[test]
fn intermediates_overflow_far_from_one() -> Result<()> {
    let tiny = vector(&[1e-169])?;
    let quotient = gradient(tiny.clone(), |it| tiny.div(it));
    wrong(quotient, &[f64::NEG_INFINITY], &[-1e169]);
    assert!(!gradient(tiny, Tensor::norm)?[0].is_finite());
    wrong(
        gradient(single(&[-4e20])?, Tensor::gelu),
        &[f64::NAN],
        &[0.],
    );
    Ok(())
}

#[test]
fn values() -> Result<()> {
    let (nan, inf) = (f64::NAN, f64::INFINITY);
    let of = |result: Result<Tensor>| flat(result?);
    wrong(of(vector(&[-3.])?.pow(&vector(&[1.])?)), &[nan], &[-3.]);
    wrong(
        of(loss::binary_cross_entropy_with_logit(
            &single(&[20.])?,
            &single(&[1.])?,
        )),
        &[nan],
        &[2.06e-9],
    );
    wrong(
        of(vector(&[1., -inf])?.cumsum(0)),
        &[nan, -inf],
        &[1., -inf],
    );
    wrong(of(vector(&[-inf])?.log_sum_exp(D::Minus1)), &[nan], &[-inf]);
    wrong(of(vector(&[1., nan])?.max(0)), &[1.], &[nan]);
    wrong(of(vector(&[1., nan])?.min(0)), &[1.], &[nan]);
    wrong(of(vector(&[1., nan])?.argmax(0)), &[0.], &[1.]);
    wrong(of(vector(&[1., nan])?.argmin(0)), &[0.], &[1.]);
    wrong(of(vector(&[0.])?.maximum(nan)), &[0.], &[nan]);
    wrong(of(vector(&[0.])?.minimum(nan)), &[0.], &[nan]);
    wrong(of(vector(&[nan])?.relu()), &[0.], &[nan]);
    wrong(
        of(tensor(&[1., nan], &[1, 1, 1, 2])?.max_pool2d((1, 2))),
        &[1.],
        &[nan],
    );
    wrong(
        of(vector(&[3., nan, 1.])?.sort_last_dim(true).map(|it| it.0)),
        &[3., nan, 1.],
        &[1., 3., nan],
    );
    wrong(of(vector(&[5.])?.to_dtype(DType::U8)? - 2.), &[5.], &[3.]);
    Ok(())
}

#[test]
fn the_second_derivative_of_silu_overflows() -> Result<()> {
    // The slope of `silu` holds `1 / (1 + exp(−x))`.
    let slope = |x: &Tensor| Ok(x.silu()?.sum_all()?.backward()?.get(x).unwrap().clone());
    wrong(gradient(single(&[-100.])?, slope), &[f64::NAN], &[0.]);
    Ok(())
}

#[test]
fn panics() -> Result<()> {
    let panics =
        |call: &dyn Fn() -> Result<Vec<f64>>| catch_unwind(AssertUnwindSafe(call)).is_err();
    assert!(panics(&|| flat(vector(&[])?.roll(1, 0)?)));
    // Without overflow checks these sizes wrap around, and back.
    let (one, pair) = (tensor(&[1.], &[1, 1, 1])?, tensor(&[1., 2.], &[1, 1, 2])?);
    let checked = panics(&|| flat((vector(&[0.])?.to_dtype(DType::U32)? - indices(&[3])?)?));
    let three = tensor(&[1., 2., 3.], &[1, 1, 3])?;
    assert_eq!(
        panics(&|| flat(three.conv_transpose1d(&pair, 2, 0, 1, 2, 1)?)),
        checked
    );
    assert_eq!(
        panics(&|| gradient(one.clone(), |x| x.conv1d(&pair, 2, 1, 1, 1))),
        checked
    );
    Ok(())
}

#[test]
fn invalid_calls_are_accepted() -> Result<()> {
    let (row, square) = (
        tensor(&[1., 2.], &[1, 1, 2])?,
        tensor(&[1.; 4], &[1, 1, 2, 2])?,
    );
    row.conv_transpose1d(&row, 0, 0, 0, 1, 1)?;
    square.conv_transpose2d(&square, 0, 0, 0, 1)?;
    row.flatten(1, 0)?;
    let [query, key] = [2, 3].map(|width| Tensor::ones((1, 1, 1, width), DType::F32, &Device::Cpu));
    let key = key?;
    attention::flash_attn::<f32>(
        &query?,
        &key,
        &key,
        1.,
        attention::AttnMask::None,
        None,
        None,
    )?;
    Ok(())
}
