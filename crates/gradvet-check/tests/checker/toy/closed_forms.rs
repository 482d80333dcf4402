//! The toy library against closed forms, so that the zoo can be trusted.

use super::{Body, Subject, Tensor};
use gradvet_check::{Array, Backward, DType, Function, Layout, Transform};

fn array(shape: &[usize], values: &[f64]) -> Array {
    Array::from_f64(DType::F64, shape, values.to_vec()).unwrap()
}

fn backward(wrt: &[usize], backward: Backward) -> Transform {
    Transform::Reverse {
        wrt: wrt.to_vec(),
        outputs: vec![0],
        backward,
    }
}

fn reverse() -> Transform {
    backward(&[0], Backward::Once)
}

fn forward() -> Transform {
    Transform::Forward {
        wrt: vec![0],
        outputs: vec![0],
    }
}

fn call(body: Body, transforms: &[Transform], inputs: &[Array]) -> Vec<Vec<f64>> {
    let outputs = Subject::new(body).call(transforms, inputs).unwrap();
    outputs
        .arrays
        .iter()
        .map(|array| array.values().into_owned())
        .collect()
}

#[test]
fn every_nesting_through_third_order_matches() {
    type Case = (fn(Tensor) -> Tensor, [f64; 3]);
    let x = 0.6f64;
    let (sin, cos, tan, tanh, root) = (x.sin(), x.cos(), x.tan(), x.tanh(), x.sqrt());
    let (sec2, sech2, s, c) = (
        1.0 + tan * tan,
        1.0 - tanh * tanh,
        1.0 / (1.0 + (-x).exp()),
        0.8f64,
    );
    let cases: [Case; 11] = [
        (Tensor::sin, [cos, -sin, -cos]),
        (|x| x * x.exp(), [1.0, 2.0, 3.0].map(|k| (x + k) * x.exp())),
        (Tensor::ln, [1.0 / x, -x.powi(-2), 2.0 * x.powi(-3)]),
        (
            Tensor::sqrt,
            [0.5 / root, -0.25 / root.powi(3), 0.375 / root.powi(5)],
        ),
        (
            |x| x / (x + 1.0),
            [
                1.6f64.powi(-2),
                -2.0 * 1.6f64.powi(-3),
                6.0 * 1.6f64.powi(-4),
            ],
        ),
        (
            Tensor::tan,
            [sec2, 2.0 * tan * sec2, sec2 * (2.0 + 6.0 * tan * tan)],
        ),
        (
            Tensor::tanh,
            [
                sech2,
                -2.0 * tanh * sech2,
                sech2 * (6.0 * tanh * tanh - 2.0),
            ],
        ),
        (
            Tensor::softplus,
            [s, s * (1.0 - s), s * (1.0 - s) * (1.0 - 2.0 * s)],
        ),
        (
            Tensor::asin,
            [1.0 / c, x / c.powi(3), (1.0 + 2.0 * x * x) / c.powi(5)],
        ),
        (|x| (-x).abs().relu().powi(3), [3.0 * x * x, 6.0 * x, 6.0]),
        (
            |x| (x.cis() * x.cis()).im(),
            [
                4.0 * cos * cos - 2.0,
                -8.0 * sin * cos,
                8.0 - 16.0 * cos * cos,
            ],
        ),
    ];
    for (case, (f, derivatives)) in cases.into_iter().enumerate() {
        for order in 1..=3 {
            for nesting in 0..1 << order {
                let mode = |level: usize| {
                    if nesting >> level & 1 == 0 {
                        reverse()
                    } else {
                        forward()
                    }
                };
                let transforms: Vec<_> = (0..order).map(mode).collect();
                let values = &[x, 2.0, -3.0, 0.5][..=order];
                let inputs: Vec<_> = values.iter().map(|&v| array(&[], &[v])).collect();
                let expected = derivatives[order - 1] * values[1..].iter().product::<f64>();
                let got = call(Body::Unary(f), &transforms, &inputs)[0][0];
                assert!(
                    (got / expected - 1.0).abs() < 1e-13,
                    "{case} {transforms:?}: {got}, {expected}"
                );
            }
        }
    }
}

#[test]
fn gradients_of_products_sorts_and_broadcasts_match() {
    let (a, b) = (array(&[1, 2], &[1., 2.]), array(&[2, 2], &[3., 4., 6., 5.]));
    let both = [backward(&[0, 1], Backward::Once)];
    let inputs = [a.clone(), b.clone(), array(&[1, 2], &[1., 10.])];
    let expected = [vec![43., 56.], vec![1., 10., 2., 20.]];
    assert_eq!(call(Body::Binary(Tensor::matmul), &both, &inputs), expected);
    let inputs = [a, b, array(&[2, 2], &[1., 2., 3., 4.])];
    assert_eq!(
        call(Body::Binary(|a, b| b.sort() + a.flip()), &both, &inputs),
        [vec![6., 4.], vec![1., 2., 4., 3.]]
    );
    assert_eq!(
        call(Body::Binary(|a, b| b.cumsum() + a), &both, &inputs),
        [vec![4., 6.], vec![3., 2., 7., 4.]]
    );
}

#[test]
fn complex_gradients_follow_pytorch() {
    let z = |re, im| Array::from_f64(DType::C128, &[], vec![re, im]).unwrap();
    let (square, inputs) = (Body::Unary(|z| z * z), [z(1., 2.), z(0., 1.)]);
    assert_eq!(
        call(square, &[reverse()], &inputs),
        [[4., 2.]],
        "conj(2z)·g"
    );
    assert_eq!(call(square, &[forward()], &inputs), [[-4., 2.]], "2z·t");
}

#[test]
fn batches_are_mapped_and_can_be_differentiated() {
    let square = Body::Unary(|x| x * x);
    let (x, stack) = (array(&[2], &[1., 2.]), array(&[2, 2], &[1., 2., 3., 4.]));
    let by_columns = [Transform::Vmap {
        axes: vec![Some(1)],
    }];
    assert_eq!(
        call(square, &by_columns, std::slice::from_ref(&stack)),
        [[1., 9., 4., 16.]]
    );
    let transforms = [backward(&[0], Backward::Stacked), reverse()];
    let inputs = [x, stack.clone(), stack];
    assert_eq!(
        call(square, &transforms[..1], &inputs[..2]),
        [[2., 8., 6., 16.]]
    );
    assert_eq!(call(square, &transforms, &inputs), [[20., 40.]]);
}

#[test]
fn sharing_reuse_and_a_second_pass_accumulate() {
    let [x, other, one] = [3., 5., 1.].map(|v| array(&[], &[v]));
    let shared = [
        Transform::Shared { from: 0, to: 1 },
        backward(&[0, 1], Backward::Twice),
    ];
    assert_eq!(
        call(
            Body::Binary(|a, b| a * b),
            &shared,
            &[x.clone(), other, one.clone()]
        ),
        [[12.], [0.]]
    );
    let all = Transform::Reverse {
        wrt: vec![0],
        outputs: vec![0, 1, 2],
        backward: Backward::Once,
    };
    let (reused, inputs) = (
        [Transform::Reused { input: 0 }, all],
        [x, one.clone(), one.clone(), one],
    );
    assert_eq!(call(Body::Unary(|x| -x), &reused, &inputs), [[11.]]);
    assert_eq!(
        call(
            Body::Unary(|x| (-x).vjp(x, |g| -g).assigning()),
            &reused,
            &inputs
        ),
        [[5.]]
    );
}

#[test]
fn planted_faults_show_only_where_they_are_planted() {
    let (x, g) = (array(&[2, 2], &[1., 2., 3., 4.]), array(&[2, 2], &[1.; 4]));
    let (wrong_vjp, inputs) = (
        Body::Unary(|x| (x * 2.0).vjp(x, |g| g * 3.0)),
        [x.clone(), g],
    );
    assert_eq!(call(wrong_vjp, &[reverse()], &inputs), [[3.; 4]]);
    assert_eq!(call(wrong_vjp, &[forward()], &inputs), [[2.; 4]]);
    let in_place = Body::Unary(|x| x.overwrite(-x));
    assert_eq!(
        call(in_place, &[reverse(), Transform::Echoed], &inputs)[1],
        [-1., -2., -3., -4.]
    );
    let raw = Body::Unary(Tensor::ignoring_strides);
    assert_eq!(
        call(raw, &[], &[x.arranged(Layout::Transposed).unwrap()]),
        [[1., 3., 2., 4.]]
    );
    assert_eq!(call(raw, &[], &[x]), [[1., 2., 3., 4.]]);
}

#[test]
fn each_operation_rounds_to_its_dtype() {
    let absorb = Body::Unary(|x| x + 256.0 - 256.0);
    let x = array(&[], &[1.125 + 2f64.powi(-20)]);
    for (dtype, expected) in [(DType::F32, 1.125), (DType::F16, 1.0), (DType::BF16, 2.0)] {
        assert_eq!(call(absorb, &[], &[x.cast(dtype)]), [[expected]], "{dtype}");
    }
}
