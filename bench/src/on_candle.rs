//! The work in candle. Its fused softmax and layer norm have no gradient, so these are the others.

use crate::{CHAIN_LINKS, Host, LAYER_NORM_EPS, Result, Timed, time, unknown};
use candle_core::{D, Tensor, Var};
use candle_nn::ops;

type Forward = fn(&[Tensor]) -> candle_core::Result<Tensor>;

/// candle's backward pass recurses along the graph.
const STACK: usize = 1 << 30;

pub fn run(work: &str, inputs: &[Host]) -> Result<Timed<Host>> {
    let forward: Forward = match work {
        "chain" => |x| {
            let link = |y: Tensor, _| (y.mul(&x[1])?.add(&x[2])?).sin()?.add(&x[0]);
            (0..CHAIN_LINKS).try_fold(x[0].clone(), link)
        },
        "exp" => |x| x[0].exp(),
        "tanh" => |x| x[0].tanh(),
        "sum" => |x| x[0].sum_all(),
        "softmax" => |x| ops::softmax(&x[0], D::Minus1),
        "layer-norm" => |x| ops::layer_norm_slow(&x[0], &x[1], &x[2], LAYER_NORM_EPS as f32),
        "matmul" => |x| x[0].matmul(&x[1]),
        "conv2d" => |x| x[0].conv2d(&x[1], 1, 1, 1, 1),
        _ => return unknown(work),
    };
    let timed = || forward_and_backward(forward, inputs).map_err(|error| error.to_string());
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK);
        let ended = thread.spawn_scoped(scope, timed)?.join();
        Ok(ended.map_err(|_| "candle panicked")??)
    })
}

/// The last input is the cotangent. candle takes none, so the result is weighted by it and summed.
fn forward_and_backward(forward: Forward, inputs: &[Tensor]) -> Result<Timed<Tensor>> {
    let (cotangent, inputs) = inputs.split_last().ok_or("no inputs")?;
    let leaves = inputs
        .iter()
        .map(|x| Var::from_tensor(x).map(Var::into_inner));
    let leaves = leaves.collect::<candle_core::Result<Vec<_>>>()?;
    time(|| {
        let result = forward(&leaves)?;
        let mut store = result.mul(cotangent)?.sum_all()?.backward()?;
        let gradients = leaves.iter().filter_map(|leaf| store.remove(leaf));
        Ok(std::iter::once(result.detach()).chain(gradients).collect())
    })
}
