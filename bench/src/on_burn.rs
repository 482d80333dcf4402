//! The work in burn, on the flex backend.

use crate::{CHAIN_LINKS, Host, LAYER_NORM_EPS, Result, Timed, time, unknown};
use burn::tensor::ops::ConvOptions;
use burn::tensor::{Device, Tensor, TensorData, activation, module};

pub fn run(work: &str, inputs: &[Host]) -> Result<Timed<Host>> {
    let timed = match work {
        "chain" => forward_and_backward::<1, 1, 1>(inputs, |x, p| {
            let link = |y: Tensor<1>, _| (y * p[0].clone() + p[1].clone()).sin() + x.clone();
            (0..CHAIN_LINKS).fold(x.clone(), link)
        }),
        "exp" => forward_and_backward::<2, 1, 2>(inputs, |x, _| x.exp()),
        "tanh" => forward_and_backward::<2, 1, 2>(inputs, |x, _| x.tanh()),
        "sum" => forward_and_backward::<2, 1, 1>(inputs, |x, _| x.sum()),
        "softmax" => forward_and_backward::<2, 1, 2>(inputs, |x, _| activation::softmax(x, 1)),
        "layer-norm" => forward_and_backward::<2, 1, 2>(inputs, |x, p| {
            module::layer_norm(x, p[0].clone(), Some(p[1].clone()), LAYER_NORM_EPS)
        }),
        "matmul" => forward_and_backward::<2, 2, 2>(inputs, |x, p| x.matmul(p[0].clone())),
        "conv2d" => forward_and_backward::<4, 4, 4>(inputs, |x, p| {
            let options = ConvOptions::new([1, 1], [1, 1], [1, 1], 1);
            module::conv2d(x, p[0].clone(), None, options)
        }),
        _ => unknown(work),
    };
    timed?.on_host(|answer| {
        let values: Vec<f32> = answer.into_data().iter().collect();
        Ok(Host::new(values, &candle_core::Device::Cpu)?)
    })
}

fn from_host<const D: usize>(array: &Host) -> Result<Tensor<D>> {
    // burn has no 0-d tensors.
    let shape = if array.rank() == 0 {
        &[1]
    } else {
        array.dims()
    };
    let data = TensorData::new(array.flatten_all()?.to_vec1::<f32>()?, shape.to_vec());
    Ok(Tensor::from_data(data, &Device::flex().autodiff()))
}

fn flat<const D: usize>(tensor: Tensor<D>) -> Tensor<1> {
    tensor.flatten(0, D - 1)
}

/// The first input has rank `X`, the last is the cotangent of rank `Y`, and those between have rank
/// `P`. burn takes no cotangent, so the result is weighted by it and summed.
fn forward_and_backward<const X: usize, const P: usize, const Y: usize>(
    inputs: &[Host],
    forward: fn(Tensor<X>, &[Tensor<P>]) -> Tensor<Y>,
) -> Result<Timed<Tensor<1>>> {
    let [x, parameters @ .., cotangent] = inputs else {
        return Err("too few inputs".into());
    };
    let (x, cotangent) = (from_host::<X>(x)?, from_host::<Y>(cotangent)?);
    let parameters = parameters
        .iter()
        .map(from_host::<P>)
        .collect::<Result<Vec<_>>>()?;
    time(|| {
        let x = x.clone().require_grad();
        let leaves: Vec<_> = parameters
            .iter()
            .map(|p| p.clone().require_grad())
            .collect();
        let result = forward(x.clone(), &leaves);
        let store = (result.clone() * cotangent.clone()).sum().backward();
        let mut answers = vec![flat(result.detach())];
        answers.extend(x.grad(&store).map(flat));
        answers.extend(leaves.iter().filter_map(|leaf| leaf.grad(&store)).map(flat));
        Ok(answers)
    })
}
