//! Making, reading, promoting and printing tensors.

use gradvet_tensor::DType::*;
use gradvet_tensor::*;

use crate::{message, values};

#[test]
fn strided_buffers_are_views() -> Result<()> {
    let buffer = [0.0, 1.0, 2.0, 3.0, 4.0, 5.0];
    let view = Tensor::from_strided(&buffer, [2, 2, 2], &[0, -1, 3], 2)?;
    assert_eq!(values(&view), [2.0, 5.0, 1.0, 4.0, 2.0, 5.0, 1.0, 4.0]);
    assert_eq!(view.unsqueeze(1)?.squeeze(1)?.strides()?, [0, -1, 3]);
    assert!(!view.is_contiguous() && view.contiguous()?.is_contiguous());
    assert!(
        message(Tensor::from_strided(&buffer, 3, &[3], 0))
            .contains("outside a buffer of 6 elements")
    );
    assert_eq!(
        message(Tensor::from_slice(&buffer, [2, 2])),
        "from_slice: shape [2, 2] holds 4 elements, but 6 were given"
    );
    Ok(())
}

#[test]
fn large_strided_tensors_are_split_among_threads_correctly() -> Result<()> {
    let (rows, columns) = (701, 499);
    let x = arange(0, rows * columns, 1, F64)?
        .reshape([columns, rows])?
        .transpose(0, 1)?;
    let sum = x.add(arange(0, columns, 1, F64)?)?;
    let expected: Vec<f64> = (0..rows * columns)
        .map(|n| f64::from(n / columns + n % columns * (rows + 1)))
        .collect();
    assert_eq!(values(&sum), expected);
    assert_eq!(
        values(&sum.sum(1, false)?),
        expected
            .chunks(columns as usize)
            .map(|row| row.iter().sum())
            .collect::<Vec<f64>>()
    );
    Ok(())
}

#[test]
fn promotion_is_pytorchs() -> Result<()> {
    let (vector, point) = (
        |dtype| ones(1, dtype).unwrap(),
        |dtype| ones((), dtype).unwrap(),
    );
    for (result, expected) in [
        (vector(U8) + vector(I32), I32),
        (vector(F16) + vector(BF16), F32),
        (vector(I64) + vector(F16), F16),
        (vector(F64) + vector(Complex64), Complex128),
        (vector(F16) + point(F64), F16),
        (vector(I32) + point(F64), F64),
        (vector(F32) + point(Complex128), Complex64),
        (point(F32) + point(F64), F64),
        (vector(U8) + 1, U8),
        (vector(Bool) + 1, I64),
        (vector(I64) + 0.5, F32),
        (vector(I64) / vector(I64), F32),
        (vector(F64) * Complex::new(0f32, 1.0), Complex128),
        (vector(U8).sum_all()?, I64),
        (vector(I32).sin()?, F32),
    ] {
        assert_eq!(result.dtype(), expected);
    }
    Ok(())
}

#[test]
fn halves_are_rounded_once() -> Result<()> {
    let just_above_a_tie = 1.0 + 2f64.powi(-11) + 2f64.powi(-40);
    assert_eq!(
        values(&Tensor::new(just_above_a_tie)?.to(F16)?),
        [1.0 + 2f64.powi(-10)]
    );
    assert_eq!(values(&ones(4096, BF16)?.sum_all()?), [4096.0]);
    assert_eq!(values(&(full(1, 0.125, F16)? * 131072.0)), [16384.0]);
    Ok(())
}

#[test]
fn printing_is_readable() -> Result<()> {
    let matrix = Tensor::new([[1f32, -20.5], [3e-7, f32::NAN]])?.requires_grad_(true)?;
    assert_eq!(
        format!("{matrix:.1}"),
        "tensor([[   1.0,  -20.5],\n        [3.0e-7,    NaN]], dtype=f32, requires_grad)"
    );
    assert_eq!(
        arange(0, 2000, 1, I64)?.to_string(),
        "tensor([0, 1, 2, ..., 1997, 1998, 1999], dtype=i64)"
    );
    assert_eq!(zeros([0, 2], Bool)?.to_string(), "tensor([], shape=[0, 2])");
    assert_eq!(
        Tensor::meta(2, F16)?.to_string(),
        "tensor(..., shape=[2], dtype=f16, device=meta:0)"
    );
    Ok(())
}

#[test]
fn random_tensors_follow_their_seed_and_distribution() -> Result<()> {
    let draw = |seed| Generator::new(seed).randn(10_000, F64);
    assert!(values(&draw(1)?) == values(&draw(1)?) && values(&draw(1)?) != values(&draw(2)?));
    // Four standard errors.
    assert!(draw(1)?.mean_all()?.item::<f64>()?.abs() < 0.04);
    assert!((draw(1)?.var(.., 1.0, false)?.item::<f64>()? - 1.0).abs() < 0.06);
    let mut generator = Generator::new(0);
    assert!(generator.rand(10_000, BF16)?.max()?.item::<f64>()? < 1.0);
    let dice = generator.randint(1, 7, 200)?;
    assert_eq!([dice.min()?.item::<i64>()?, dice.max()?.item()?], [1, 6]);
    let mut order = generator.randperm(20)?.to_vec::<i64>()?;
    assert!(!order.is_sorted());
    order.sort_unstable();
    assert_eq!(order, (0..20).collect::<Vec<_>>());
    Ok(())
}

#[cfg(feature = "ndarray")]
#[test]
fn ndarray_round_trips() -> Result<()> {
    let array = ndarray::array![[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]];
    assert_eq!(
        Tensor::from_ndarray(&array.t())?.to_ndarray::<f64>()?,
        array.t().into_dyn()
    );
    Ok(())
}
