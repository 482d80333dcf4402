//! PyTorch's style.

use gradvet_tensor::autograd::{self, Options};
use gradvet_tensor::*;

use crate::{message, values};

fn leaf(data: impl Nested) -> Tensor {
    Tensor::new(data).unwrap().requires_grad_(true).unwrap()
}

fn gradient(x: &Tensor) -> Vec<f64> {
    values(&x.grad().unwrap())
}

#[test]
fn gradients_accumulate_until_they_are_cleared() -> Result<()> {
    let x = leaf([1.0, 2.0]);
    (&x * &x).sum_all()?.backward()?;
    (&x * 3.0 + x.detach()?).sum_all()?.backward()?;
    assert_eq!(gradient(&x), [5.0, 7.0]);
    x.zero_grad();
    assert!(x.grad().is_none());
    x.floor()?.sum_all()?.backward()?;
    assert_eq!(gradient(&x), [0.0, 0.0]);
    Ok(())
}

#[test]
fn a_graph_is_freed_unless_it_is_retained() -> Result<()> {
    let x = leaf(2.0);
    let y = x.square()?;
    autograd::backward(&[&y], &Options::new().retain_graph(true))?;
    y.backward()?;
    let error = y.backward().unwrap_err();
    assert!(
        matches!(error.kind(), ErrorKind::FreedGraph { primitive, .. } if primitive == "square")
    );
    assert_eq!(gradient(&x), [8.0]);
    Ok(())
}

#[test]
fn create_graph_gives_higher_derivatives() -> Result<()> {
    let x = leaf(2.0);
    let mut y = x.pow(4)?;
    for expected in [32.0, 48.0, 48.0] {
        y = autograd::grad(&[&y], &[&x], &Options::new().create_graph(true))?
            .remove(0)
            .unwrap();
        assert_eq!(values(&y), [expected]);
    }
    assert!(x.grad().is_none());
    Ok(())
}

#[test]
fn grad_takes_inner_and_unused_inputs() -> Result<()> {
    let (x, unused) = (leaf(3.0), leaf(1.0));
    let inner = x.square()?;
    let y = inner.square()?;
    let refusal = message(autograd::grad(&[&y], &[&unused], &Options::new()));
    assert_eq!(
        refusal,
        "autograd::grad: the outputs do not use input 0; set allow_unused to get None for it"
    );
    let found = autograd::grad(
        &[&y],
        &[&inner, &unused],
        &Options::new().allow_unused(true),
    )?;
    assert_eq!(
        found
            .iter()
            .map(|g| g.as_ref().map(values))
            .collect::<Vec<_>>(),
        [Some(vec![18.0]), None]
    );
    // The pass stopped at `inner`, so the graph below it is intact.
    inner.backward()?;
    assert_eq!(gradient(&x), [6.0]);
    Ok(())
}

#[test]
fn batched_cotangents_keep_the_graph() -> Result<()> {
    let x = leaf([1.0, 2.0]);
    let options = Options::new()
        .cotangents([eye(2, 2, DType::F64)?])
        .batched(true)
        .create_graph(true);
    let jacobian = autograd::grad(&[&(&x * &x)], &[&x], &options)?
        .remove(0)
        .unwrap();
    assert_eq!(values(&jacobian), [2.0, 0.0, 0.0, 4.0]);
    (jacobian.sum_all()? + x.sum_all()?).backward()?;
    assert_eq!(gradient(&x), [3.0, 3.0]);
    Ok(())
}

#[test]
fn no_grad_is_scoped() -> Result<()> {
    let x = leaf(3.0);
    assert!(!no_grad(|| x.square())?.requires_grad());
    assert!(no_grad(|| enable_grad(|| x.square()))?.requires_grad());
    assert!(std::panic::catch_unwind(|| no_grad(|| panic!("inside"))).is_err());
    assert!(is_grad_enabled());
    assert_eq!(
        values(&no_grad(|| grad(|x: &Tensor| x.square())(&x))?),
        [6.0]
    );
    assert_eq!(
        values(&grad(|x: &Tensor| no_grad(|| x.square())?.mul(x))(&x)?),
        [9.0]
    );
    Ok(())
}

#[test]
fn a_leaf_changes_in_place_only_under_no_grad() -> Result<()> {
    let mut x = leaf(3.0);
    assert_eq!(
        message(x.sub_(1)),
        "sub_: a leaf that requires a gradient can be changed only under no_grad"
    );
    let before = x.square()?;
    no_grad(|| x -= 1);
    (before + x.square()?).backward()?;
    assert_eq!((x.is_leaf(), gradient(&x)), (true, vec![10.0]));
    Ok(())
}

#[test]
fn set_grad_lists_every_mismatch_and_keeps_the_old_gradient() -> Result<()> {
    let x = zeros([2, 3], DType::F32)?.requires_grad_(true)?;
    let good = x.ones_like()?;
    x.set_grad(&good)?;
    assert_eq!(
        message(x.set_grad(&zeros([3, 2], DType::F16)?)),
        "set_grad: assigned grad has dtype f16, but the tensor has dtype f32; \
         assigned grad has shape [3, 2], but the tensor has shape [2, 3]"
    );
    let second = Device::new(DeviceKind::Cpu, 1);
    for (gradient, expected) in [
        (
            good.to_device(Device::META)?,
            Mismatch::DeviceKind(Device::META, Device::CPU),
        ),
        (
            good.to_device(second)?,
            Mismatch::DeviceIndex(second, Device::CPU),
        ),
        (x.clone(), Mismatch::SameTensor),
    ] {
        let error = x.set_grad(&gradient).unwrap_err();
        assert!(
            matches!(error.kind(), ErrorKind::GradMismatch { mismatches, .. } if *mismatches == [expected])
        );
        assert!(!error.to_string().contains("type"));
    }
    assert_eq!(gradient(&x), [1.0; 6]);
    Ok(())
}

#[test]
fn gradients_return_to_the_dtype_and_device_of_their_leaf() -> Result<()> {
    let x = ones(2, DType::BF16)?.requires_grad_(true)?;
    let moved = x.to_device(Device::new(DeviceKind::Cpu, 1))?;
    moved.to(DType::F64)?.cumprod(0)?.mean_all()?.backward()?;
    let g = x.grad().unwrap();
    assert_eq!(
        (g.dtype(), g.device(), values(&g)),
        (DType::BF16, Device::CPU, vec![1.0, 0.5])
    );

    let huge = Tensor::meta([1 << 20, 1 << 20], DType::F32)?.requires_grad_(true)?;
    huge.matmul(&huge)?.softmax(0)?.tril(0)?.max()?.backward()?;
    assert_eq!(huge.grad().unwrap().spec(), huge.spec());
    Ok(())
}
