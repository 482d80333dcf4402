//! Right functions that several entries build on.

use crate::toy::{Tensor, select};

/// Each row less its greatest element, which softmax does not depend on.
fn shifted(x: Tensor) -> Tensor {
    x - x.max_rows().detach()
}

pub fn softmax(x: Tensor) -> Tensor {
    let weights = shifted(x).exp();
    weights / weights.sum_rows()
}

pub fn log_softmax(x: Tensor) -> Tensor {
    let x = shifted(x);
    x - x.exp().sum_rows().ln()
}

pub fn rms_norm(x: Tensor) -> Tensor {
    x / (x.powi(2).mean_rows() + 1e-5).sqrt()
}

pub fn layer_norm(x: Tensor) -> Tensor {
    rms_norm(x - x.mean_rows())
}

pub fn silu(x: Tensor) -> Tensor {
    x * x.sigmoid()
}

pub fn silu_slope(x: Tensor) -> Tensor {
    x.sigmoid() * (x * (-x).sigmoid() + 1.0)
}

/// `relu`, with the given slope at 0.
pub fn relu_with(x: Tensor, at_zero: f64) -> Tensor {
    x.relu().rule(x, move |g| {
        g * x.map(|x| {
            if x == 0.0 {
                at_zero
            } else {
                f64::from(x > 0.0)
            }
        })
    })
}

/// 1 where an element is the greatest of its row.
pub fn is_row_max(x: Tensor) -> Tensor {
    (x - x.max_rows()).map(|gap| f64::from(gap == 0.0))
}

/// The elements of `table` at the integers `index`.
pub fn lookup(table: Tensor, index: Tensor) -> Tensor {
    let places = index.values();
    table.take(&index.shape(), |i| places[i] as usize)
}

/// `sin(x)/x`, by its series near 0. The first term left out is below 1e-20 there.
pub fn sinc(x: Tensor) -> Tensor {
    let near = x.is(|x| x.abs() < 0.25);
    let (square, far) = (x.keep(near).powi(2), select(near, x.map(|_| 1.0), x));
    let term = |rest: Tensor, k: u32| 1.0 - rest * square * (1.0 / f64::from(2 * k * (2 * k + 1)));
    select(
        near,
        (1..=6).rev().fold(x.map(|_| 1.0), term),
        far.sin() / far,
    )
}

/// `x²` as a kernel on plain slices, quick enough for a million elements. `slope` gets each
/// element's index and value.
pub fn square_kernel(x: Tensor, slope: fn(usize, f64) -> f64) -> Tensor {
    x.map(|x| x * x).vjp(x, move |g| {
        let (inputs, cotangents) = (x.values(), g.values());
        let pairs = inputs.iter().zip(cotangents.iter()).enumerate();
        Tensor::new(
            x.dtype(),
            &x.shape(),
            pairs.map(|(i, (&x, g))| g * slope(i, x)).collect(),
        )
    })
}
