//! Right functions that are awkward in forward mode, at higher order, batched or complex.

use super::entry::{Entry, binary, general, order_of, ordinary, unary, whole};
use super::layers::*;
use crate::toy::{Tensor, complex, select};
use gradvet_check::DType::{BF16, C64, C128, F32};
use gradvet_check::Transform;

pub fn entries() -> Vec<Entry> {
    [
        complex_numbers(),
        higher_order().map(Entry::third_order).into(),
        kernels(),
    ]
    .concat()
}

fn complex_numbers() -> Vec<Entry> {
    vec![
        unary("complex-square", |z| {
            (z * z).vjp(z, move |g| g * z.conj() * 2.0)
        })
        .dtype(C128)
        .third_order(),
        unary("complex-exp", |z| z.im().cis() * z.re().exp()).dtype(C128),
        unary("conjugate", Tensor::conj).dtype(C128),
        unary("not-holomorphic", |z| z * z * z.conj()).dtype(C128),
        unary("modulus", |z| z.norm_sqr().sqrt()).dtype(C128),
        unary("complex-relu", |z| complex(z.re().relu(), z.im().relu()))
            .at([whole(&[6])])
            .dtype(C128),
        unary("real-to-complex", Tensor::cis),
        binary("complex-times-real", |z, x| z * x.sin())
            .at([ordinary(&[4]).dtype(C128), ordinary(&[4])]),
        binary("hermitian-product-c64-only", |a, b| a.conj().matmul(b.t())).only(C64),
    ]
}

fn higher_order() -> [Entry; 9] {
    let on_kinks = || [whole(&[8])];
    [
        unary("squared-relu", |x| x.relu().powi(2)).at(on_kinks()),
        unary("cubed-abs", |x| x.abs().powi(3)).at(on_kinks()),
        unary("huber", |x| {
            select(x.is(|x| x.abs() < 1.0), x * x * 0.5, x.abs() - 0.5)
        })
        .at(on_kinks()),
        unary("elu", |x| {
            x.relu() + (x.keep(x.is(|x| x <= 0.0)).exp() - 1.0)
        })
        .at(on_kinks()),
        unary("sinc", sinc).at(on_kinks()),
        unary("linear", |x| x.cumsum() * 0.3),
        unary("quadratic", |x| x.matmul(x.t())).at([ordinary(&[2, 3])]),
        unary("log-softmax", log_softmax).at([ordinary(&[2, 3])]),
        unary("tanh-f32-only", Tensor::tanh).only(F32),
    ]
}

fn kernels() -> Vec<Entry> {
    vec![
        unary("atomic-sum-in-forward", |x| x.sin().atomic_sum())
            .at([ordinary(&[200])])
            .only(F32),
        binary("atomic-sum-in-backward", |x, scale| {
            (x * scale)
                .vjp(x, move |g| g * scale)
                .vjp(scale, move |g| (g * x).atomic_sum())
        })
        .at([ordinary(&[200]), ordinary(&[])])
        .dtype(F32),
        unary("atomic-sums-in-both-passes", |x| {
            (x - x.atomic_sum()).vjp(x, |g| g - g.atomic_sum())
        })
        .at([ordinary(&[50])]),
        unary("once-differentiable", |x| {
            x.sin().vjp(x, move |g| (g * x.cos()).detach())
        })
        .with(|subject| subject.supports = |transforms| order_of(transforms) <= 1),
        unary("no-forward-mode", |x| {
            silu(x).detach().vjp(x, move |g| g * silu_slope(x))
        })
        .with(|subject| {
            subject.supports = |transforms| {
                !transforms
                    .iter()
                    .any(|t| matches!(t, Transform::Forward { .. }))
            };
        }),
        unary("own-batching-rules", |x| x.sin().cumsum()).with(|subject| {
            subject.vmap_rule =
                Some(|x, axes| x[0].axis_first(axes[0].expect("a batch")).sin().cumsum());
            subject.stacked_vjp = Some(|x, g| g.flip().cumsum().flip() * x.cos());
            subject.stacked_jvp = Some(|x, t| (t * x.cos()).cumsum());
        }),
        unary("batched-kernel-rounds-differently", |x| silu(x) * 0.3)
            .dtype(BF16)
            .with(|subject| {
                subject.vmap_rule = Some(|x, axes| {
                    x[0].axis_first(axes[0].expect("a batch"))
                        .upcast(|x| silu(x) * 0.3)
                });
                subject.stacked_vjp = Some(|x, g| g * x.upcast(|x| silu_slope(x) * 0.3));
            }),
        general("one-output-twice", |x| vec![x[0].sin(); 2]),
        general("attention", |x| {
            vec![softmax(x[0].matmul(x[1].t()) * 0.5).matmul(x[2])]
        })
        .at([ordinary(&[2, 3]), ordinary(&[4, 3]), ordinary(&[4, 2])]),
    ]
}
