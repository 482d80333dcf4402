//! Layers at sizes and magnitudes that the suite's samples do not reach.

use gradvet_tensor::{
    DType, Generator, InterpolateMode, Result, RunningStats, Tensor, conv2d, grad, jvp, vjp, vmap,
};

use crate::{assert_close, message, values};

/// Small whole numbers, whose sums and products are exact in any order.
fn whole(seed: u64, shape: &[usize]) -> Result<Tensor> {
    Generator::new(seed).randint(-3, 4, shape)?.to(DType::F32)
}

/// A convolution in two groups with padding 2 and dilation 2, from `unfold` and `einsum`.
fn convolution_by_windows(input: &Tensor, weight: &Tensor, stride: i64) -> Result<Tensor> {
    let padded = input.pad([2; 4], gradvet_tensor::PadMode::Constant, None)?;
    let windows = padded.unfold(2, 5, stride)?.unfold(3, 5, stride)?;
    let taps = Tensor::new([0i64, 2, 4])?;
    let windows = windows.index_select(4, &taps)?.index_select(5, &taps)?;
    let operands = [windows.unfold(1, 8, 8)?, weight.reshape([2, -1, 8, 3, 3])?];
    gradvet_tensor::einsum("nghwijc,gfcij->ngfhw", &operands)?.flatten(1, 2)
}

#[test]
fn large_convolutions_are_exact_across_tiles_and_threads() -> Result<()> {
    let inputs = (whole(0, &[5, 16, 47, 45])?, whole(1, &[6, 8, 3, 3])?);
    for stride in [1, 2] {
        let (got, pull) = vjp(|(x, w)| conv2d(x, w, None, stride, 2, 2, 2), &inputs)?;
        let (expected, pull_expected) =
            vjp(|(x, w)| convolution_by_windows(x, w, stride), &inputs)?;
        assert_eq!(values(&got), values(&expected));
        let cotangent = whole(2, &got.sizes()?)?;
        let (got, expected) = (pull.call(&cotangent)?, pull_expected.call(&cotangent)?);
        assert_eq!(values(&got.0), values(&expected.0));
        assert_eq!(values(&got.1), values(&expected.1));
    }
    Ok(())
}

#[test]
fn large_layer_norms_agree_with_their_formula() -> Result<()> {
    let mut random = Generator::new(0);
    for [rows, width] in [[150, 1001], [2, 70_001]] {
        let mut draw = |shape: &[usize]| random.randn(shape, DType::F64);
        let inputs = vec![
            draw(&[rows, width])?.add(3)?,
            draw(&[width])?,
            draw(&[width])?,
        ];
        let fused = |t: &Vec<Tensor>| t[0].layer_norm(width, Some(&t[1]), Some(&t[2]), 0.5);
        let formula = |t: &Vec<Tensor>| {
            let deviation = t[0].var(1, 0.0, true)?.add(0.5)?.sqrt()?;
            t[0].sub(t[0].mean(1, true)?)?
                .div(deviation)?
                .mul(&t[1])?
                .add(&t[2])
        };
        let cotangent = draw(&[rows, width])?;
        let results = |function: &dyn Fn(&Vec<Tensor>) -> Result<Tensor>| {
            let (value, pull) = vjp(function, &inputs)?;
            Ok::<_, gradvet_tensor::Error>([vec![value], pull.call(&cotangent)?].concat())
        };
        for (got, expected) in results(&fused)?.iter().zip(results(&formula)?) {
            let error = got
                .sub(&expected)?
                .abs()?
                .max()?
                .div(expected.abs()?.max()?)?;
            assert!(error.item::<f64>()? < 64.0 * f64::EPSILON, "{error}");
        }
    }
    Ok(())
}

#[test]
fn layer_norm_holds_where_squares_are_out_of_range() -> Result<()> {
    let norm = |x: &Tensor| x.layer_norm(4, None, None, 0.0);
    let direction = Tensor::new([1.0f32, 0.0, 0.0, 0.0])?;
    for scale in [1e-30, 1.0, 1e30] {
        let x = Tensor::new([1.0f32, 1.0, 3.0, 3.0])?.mul(scale)?;
        let (y, tangent) = jvp(norm, &x, &direction)?;
        assert_close(&y, &[-1.0, -1.0, 1.0, 1.0], 1e-6);
        for slope in [tangent, grad(|x: &Tensor| norm(x)?.dot(&direction))(&x)?] {
            assert_close(&slope.narrow(0, 0, 2)?, &[0.5 / scale, -0.5 / scale], 1e-6);
        }
    }
    let constant = gradvet_tensor::full(3, 1.234_567e12, DType::F32)?;
    assert_eq!(values(&constant.layer_norm(3, None, None, 1e-5)?), [0.0; 3]);
    Ok(())
}

#[test]
fn running_statistics_follow_training_and_serve_evaluation() -> Result<()> {
    let input = Tensor::new([[1.0, 10.0], [3.0, 30.0]])?;
    let mut stats = RunningStats::new(2, DType::F64)?;
    assert_eq!(
        values(&stats.batch_norm(&input, None, None, true, 0.5, 0.0)?),
        [-1.0, -1.0, 1.0, 1.0]
    );
    assert_eq!(
        (values(&stats.mean), values(&stats.var)),
        (vec![1.0, 10.0], vec![1.5, 100.5])
    );
    let evaluated = stats.batch_norm(&input, None, None, false, 0.5, 0.0)?;
    assert_close(
        &evaluated,
        &[0.0, 0.0, 2.0 / 1.5f64.sqrt(), 20.0 / 100.5f64.sqrt()],
        1e-15,
    );
    let borrowed = input.batch_norm(
        Some(&stats.mean),
        Some(&stats.var),
        None,
        None,
        true,
        0.1,
        0.0,
    );
    assert!(message(borrowed).contains("RunningStats"));
    Ok(())
}

#[test]
fn a_dropout_mask_depends_on_the_seed_alone() -> Result<()> {
    let ones = gradvet_tensor::ones(64, DType::F32)?;
    let mask = |seed| ones.dropout(0.5, true, seed).map(|y| values(&y));
    assert_eq!(mask(1)?, mask(1)?);
    assert_ne!(mask(1)?, mask(2)?);
    Ok(())
}

#[test]
fn the_padding_row_of_an_embedding_gets_no_gradient() -> Result<()> {
    let indices = Tensor::new([0i64, 2, 2, 1, 1])?;
    let gradient =
        grad(|weight: &Tensor| indices.embedding(weight, -1)?.sum_all())(&whole(0, &[3, 1])?)?;
    assert_eq!(values(&gradient), [1.0, 2.0, 0.0]);
    Ok(())
}

#[test]
fn a_scale_factor_gives_the_size_that_a_float_product_does() -> Result<()> {
    for size in [10, 30, 100] {
        for factor in [0.29, 0.7, 1.0 / 3.0, 1.7, 2.3, std::f64::consts::PI] {
            let resized = whole(0, &[1, 1, size])?.interpolate(
                None,
                factor,
                InterpolateMode::Nearest,
                None,
            )?;
            assert_eq!(
                resized.size(2)?,
                (size as f64 * factor) as usize,
                "{size} by {factor}"
            );
        }
    }
    Ok(())
}

#[test]
fn shapes_that_depend_on_data_refuse_vmap() -> Result<()> {
    let rows = whole(0, &[2, 3])?;
    for refusal in [
        message(vmap(|row: &Tensor| row.abs()?.to(DType::I64)?.one_hot(-1))(
            &rows,
        )),
        message(vmap(|row: &Tensor| row.nonzero())(&rows)),
        message(vmap(|row: &Tensor| row.unique(true, false, false, None))(
            &rows,
        )),
    ] {
        assert!(refusal.contains("depends on the data"), "{refusal}");
    }
    Ok(())
}
