//! The work in gradvet's engine.

use crate::{CHAIN_LINKS, Host, LAYER_NORM_EPS, Result, Timed, time, unknown};
use candle_core::{DType, Device};
use gradvet_tensor::autograd::{self, Options};
use gradvet_tensor::{ConvPadding, Tensor, grad, hessian, vmap};

type Forward = fn(&[Tensor]) -> gradvet_tensor::Result<Tensor>;

pub fn run(work: &str, inputs: &[Host]) -> Result<Timed<Host>> {
    let inputs = inputs.iter().map(from_host).collect::<Result<Vec<_>>>()?;
    let timed = match work {
        "hessian" => time(|| Ok(vec![hessian(rosenbrock)(&inputs[0])?])),
        "per-sample" => time(|| per_sample_gradients(&inputs)),
        _ => forward_and_backward(forward(work)?, &inputs),
    };
    timed?.on_host(|answer| {
        let values = answer.to(gradvet_tensor::DType::F64)?.to_vec::<f64>()?;
        Ok(Host::new(values, &Device::Cpu)?)
    })
}

fn from_host(array: &Host) -> Result<Tensor> {
    let (flat, shape) = (array.flatten_all()?, array.dims());
    Ok(match array.dtype() {
        DType::F64 => Tensor::from_slice(&flat.to_vec1::<f64>()?, shape)?,
        _ => Tensor::from_slice(&flat.to_vec1::<f32>()?, shape)?,
    })
}

fn forward(work: &str) -> Result<Forward> {
    Ok(match work {
        "chain" => |x| {
            let link = |y: Tensor, _| (y.mul(&x[1])?.add(&x[2])?).sin()?.add(&x[0]);
            (0..CHAIN_LINKS).try_fold(x[0].clone(), link)
        },
        "exp" => |x| x[0].exp(),
        "tanh" => |x| x[0].tanh(),
        "sum" => |x| x[0].sum_all(),
        "softmax" => |x| x[0].softmax(-1),
        "layer-norm" => |x| x[0].layer_norm(x[1].shape(), Some(&x[1]), Some(&x[2]), LAYER_NORM_EPS),
        "matmul" => |x| x[0].matmul(&x[1]),
        "conv2d" => |x| x[0].conv2d(&x[1], None, 1, ConvPadding::Same, 1, 1),
        _ => return unknown(work),
    })
}

/// The last input is the cotangent.
fn forward_and_backward(forward: Forward, inputs: &[Tensor]) -> Result<Timed<Tensor>> {
    let (cotangent, inputs) = inputs.split_last().ok_or("no inputs")?;
    let leaves = inputs.iter().map(|x| x.clone().requires_grad_(true));
    let leaves = leaves.collect::<gradvet_tensor::Result<Vec<_>>>()?;
    let wrt: Vec<&Tensor> = leaves.iter().collect();
    time(|| {
        let result = forward(&leaves)?;
        let options = Options::new().cotangents([cotangent]);
        let gradients = autograd::grad(&[&result], &wrt, &options)?;
        Ok(std::iter::once(result)
            .chain(gradients.into_iter().flatten())
            .collect())
    })
}

fn rosenbrock(x: &Tensor) -> gradvet_tensor::Result<Tensor> {
    let (head, tail) = (x.index(&[(..-1).into()])?, x.index(&[(1..).into()])?);
    (100.0 * (tail - head.square()?).square()? + (1.0 - head).square()?).sum_all()
}

fn per_sample_gradients(inputs: &[Tensor]) -> Result<Vec<Tensor>> {
    let (parameters, batch) = (inputs[..4].to_vec(), (inputs[4].clone(), inputs[5].clone()));
    let gradient = |(x, target): &(Tensor, Tensor)| {
        let loss = |p: &Vec<Tensor>| {
            let hidden = (p[0].matmul(x)? + &p[1]).tanh()?;
            (p[2].matmul(&hidden)? + &p[3] - target).square()?.sum_all()
        };
        grad(loss)(&parameters)
    };
    Ok(vmap(gradient)(&batch)?)
}
