//! The faults that docs/findings/burn.md lists, each shown with burn alone.
//!
//! Each case gives what burn returns and what a closed form says. When a release fixes one, its
//! test fails, and the fault comes off the list.

use burn::linalg;
use burn::module::Param;
use burn::nn::RmsNorm;
use burn::tensor::ops::{ConvOptions, GridSampleOptions};
use burn::tensor::{Bool, DType, Device, IndexingUpdateOp, Tensor, TensorData, activation, module};

fn device() -> Device {
    Device::flex().autodiff()
}

fn tensor<const D: usize>(values: &[f32], shape: [usize; D]) -> Tensor<D> {
    Tensor::from_data(TensorData::new(values.to_vec(), shape), &device())
}

fn flat<const D: usize>(tensor: Tensor<D>) -> Vec<f32> {
    tensor.into_data().iter().collect()
}

/// The gradient of the sum of `f(x)`.
fn gradient<const D: usize, const E: usize>(
    x: Tensor<D>,
    f: impl FnOnce(Tensor<D>) -> Tensor<E>,
) -> Vec<f32> {
    let x = x.require_grad();
    let gradients = f(x.clone()).sum().backward();
    flat(x.grad(&gradients).unwrap())
}

/// burn gives `known`, which is not `right`.
#[track_caller]
fn wrong(got: Vec<f32>, known: &[f32], right: &[f32]) {
    let text = |values: &[f32]| format!("{values:?}");
    assert_eq!(text(&got), text(known), "right is {right:?}");
    assert_ne!(text(&got), text(right));
}

#[test]
fn the_weights_of_a_grouped_strided_convolution() {
    let x = tensor(&[1., 2., 3., 4.], [1, 2, 2]);
    let conv = |w| module::conv1d(x.clone(), w, None, ConvOptions::new([2], [0], [1], 2));
    wrong(
        gradient(tensor(&[1.; 4], [4, 1, 1]), conv),
        &[1., 2., 3., 4.],
        &[1., 1., 3., 3.],
    );
}

#[test]
fn gradients_that_are_nan() {
    let large = || tensor(&[100.], [1]);
    wrong(
        gradient(large(), |x| activation::elu(x, 1.)),
        &[f32::NAN],
        &[1.],
    );
    wrong(
        gradient(large(), |x| activation::celu(x, 1.)),
        &[f32::NAN],
        &[1.],
    );
    wrong(
        gradient(large(), activation::selu),
        &[f32::NAN],
        &[1.050_701],
    );
    let cosine = |x| linalg::cosine_similarity(tensor(&[1.], [1]), x, 0, Some(0.5));
    wrong(gradient(tensor(&[0.], [1]), cosine), &[f32::NAN], &[2.]);
}

#[test]
fn gradients_that_keep_the_broadcast_shape() {
    let mask = Tensor::<1, Bool>::from_bool([false, false], &device());
    wrong(
        gradient(tensor(&[1.], [1]), |x| x.mask_fill(mask, 0.)),
        &[1., 1.],
        &[2.],
    );
    let rows = tensor(&[1., 0., 0., 0., 1., 0.], [2, 3]);
    let crossed = gradient(tensor(&[1., 2., 3.], [1, 3]), |x| x.cross(rows, 1));
    wrong(crossed, &[0., -1., 1., 1., 0., -1.], &[1., -1., 0.]);
}

#[test]
fn gradients_at_special_points() {
    let diagonal = |at: usize| {
        if at.is_multiple_of(5) && at < 15 {
            1.
        } else {
            0.
        }
    };
    let singular = tensor(&std::array::from_fn::<_, 16, _>(diagonal), [1, 4, 4]);
    let cofactors = gradient(singular, linalg::det::<3, 2, 1>);
    wrong(vec![cofactors[15].abs()], &[0.], &[1.]);
    let tied = |x: Tensor<1>| {
        let first = Tensor::from_data([0i64], &device());
        x.clone().scatter(0, first, x, IndexingUpdateOp::Max)
    };
    wrong(gradient(tensor(&[1.], [1]), tied), &[2.], &[1.]);
}

#[test]
fn f64_gets_constants_of_f32() {
    let one = || Tensor::<1>::from_data([1.0], (&device(), DType::F64));
    let first = |tensor: Tensor<1>| tensor.into_data().iter::<f64>().next().unwrap();
    let x = one().require_grad();
    let third = first(x.grad(&(x.clone() / 3.0).backward()).unwrap());
    assert_eq!(third, f64::from(1f32 / 3.));
    let swish = first(activation::hard_swish(one()));
    assert!((1e-8..1e-7).contains(&(swish - 2. / 3.).abs()), "{swish}");
    let gamma = Param::from_tensor(one());
    let norm = first(RmsNorm { gamma, epsilon: 2. }.forward(one()));
    assert!(
        (1e-9..1e-7).contains(&(norm - 3f64.sqrt().recip()).abs()),
        "{norm}"
    );
}

#[test]
fn values() {
    wrong(
        flat(tensor(&[f32::NAN, 2.], [2]).median(0)),
        &[2.],
        &[f32::NAN],
    );
    wrong(flat(tensor(&[1e8], [1]).fmod_scalar(1.5)), &[0.], &[1.]);
    let (zero, nan) = (tensor(&[0.], [1]), tensor(&[f32::NAN], [1]));
    wrong(flat(zero.clone().max_pair(nan.clone())), &[0.], &[f32::NAN]);
    wrong(flat(zero.min_pair(nan)), &[0.], &[f32::NAN]);
}

#[test]
fn panics_on_empty_tensors() {
    fn empty<const D: usize>(shape: [usize; D]) -> Tensor<D> {
        Tensor::zeros(shape, &device())
    }
    let calls: [fn(); 6] = [
        || drop(empty([0]).unsqueeze_dim::<2>(0)),
        || drop(Tensor::stack::<2>(vec![empty([0])], 0)),
        || drop(linalg::outer::<1, 2, _>(empty([1]), empty([0]))),
        || drop(empty([0, 3]).cross(empty([0, 3]), 1)),
        || drop(empty([0, 3]).bool().any_dim(1)),
        || drop(empty([0, 3]).bool().all_dim(1)),
    ];
    assert_eq!(
        calls.map(|call| std::panic::catch_unwind(call).is_err()),
        [true; 6]
    );
}

#[test]
fn invalid_calls_are_accepted() {
    let (x, three_filters) = (tensor(&[1., 2.], [1, 2, 1]), tensor(&[1.; 3], [3, 1, 1]));
    let conv = module::conv1d(x, three_filters, None, ConvOptions::new([1], [0], [1], 2));
    assert_eq!(flat(conv), [1., 2., 0.]);
    let two_grids = tensor(&[0.; 4], [2, 1, 1, 2]);
    let sampled =
        tensor(&[1.], [1, 1, 1, 1]).grid_sample_2d(two_grids, GridSampleOptions::default());
    assert_eq!(sampled.dims(), [1; 4]);
}

#[test]
fn intermediates_overflow_far_from_one() {
    let tiny = || tensor(&[8e-38], [1]);
    let gradients = [
        gradient(tiny(), |x| tiny().div(x)),
        gradient(tiny(), |x| x.atan2(tiny())),
        gradient(tiny(), |x| tensor(&[9e-38], [1]).fmod(x)),
        gradient(tiny(), |x| linalg::vector_normalize(x, 3.0, 0, 1e-12)),
        gradient(tensor(&[-4e20], [1]), activation::gelu_approximate),
    ];
    assert!(
        gradients.iter().all(|it| !it[0].is_finite()),
        "{gradients:?}"
    );
}

#[test]
fn a_normalized_zero_has_no_gradient() {
    let got = gradient(tensor(&[0.], [1]), |x| {
        linalg::vector_normalize(x, 2.0, 0, 1e-12)
    });
    wrong(got, &[f32::NAN], &[1e12]);
}
