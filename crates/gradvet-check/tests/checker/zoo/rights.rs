//! Right functions that are awkward for differences.

use super::entry::{Entry, between, binary, general, indices, ordinary, unary, whole};
use super::layers::*;
use crate::toy::{Tensor, select};
use gradvet_check::DType::{BF16, Bool, F16, F32, I64};
use std::f64::consts::FRAC_PI_2;

pub fn entries() -> Vec<Entry> {
    [
        kinks(),
        ties(),
        jumps_and_poles(),
        scales(),
        lost_digits(),
        narrow(),
        large(),
        signatures(),
    ]
    .concat()
}

fn kinks() -> Vec<Entry> {
    let on_kinks = [
        unary("relu-slope-0", Tensor::relu),
        unary("relu-slope-half", |x| relu_with(x, 0.5)),
        unary("relu-slope-1", |x| relu_with(x, 1.0)),
        unary("abs-slope-0", Tensor::abs),
        unary("abs-slope-1", |x| select(x.is(|x| x >= 0.0), x, -x)),
        unary("clamp-open", |x| {
            select(x.is(|x| x.abs() < 1.0), x, x.map(f64::signum))
        }),
        unary("clamp-closed", |x| {
            select(x.is(|x| x.abs() <= 1.0), x, x.map(f64::signum))
        }),
        unary("l1-less-hinge", |x| {
            x.abs().sum() - (x - 1.0).relu().sum() * 3.0
        }),
    ];
    let mut entries = Vec::from(on_kinks.map(|entry| entry.at([whole(&[3, 4])])));
    entries.extend([
        unary("relu-f32-only", Tensor::relu)
            .at([whole(&[3, 4])])
            .only(F32),
        unary("kink-a-hair-away", Tensor::abs).at([ordinary(&[8]).map(|x| x * 1e-9)]),
        unary("kink-a-hair-from-one", |x| (x - 1.0).relu())
            .at([ordinary(&[8]).map(|x| 1.0 + x * 1e-7)]),
        unary("norm-is-nan-at-its-kink", |x| x.powi(2).sum_rows().sqrt()),
        unary("many-kinks", |x| (x * 50.0).sin().abs()),
    ]);
    entries
}

fn ties() -> Vec<Entry> {
    let tied = || [whole(&[2, 7])];
    vec![
        unary("max-last-index", Tensor::max_rows).at(tied()),
        unary("max-first-index", |x| x.flip().max_rows()).at(tied()),
        unary("max-shared-evenly", |x| {
            let shares = is_row_max(x) / is_row_max(x).sum_rows();
            x.max_rows()
                .vjp(x, move |g| g * shares)
                .jvp(x, move |t| (t * shares).sum_rows())
        })
        .at(tied()),
        binary("maximum-shared-evenly", |a, b| {
            (a + b + (a - b).abs()) * 0.5
        })
        .at([whole(&[8]), whole(&[8])]),
        unary("sort", Tensor::sort).at(tied()),
        unary("median", |x| x.sort().columns(1, |_| x.width() / 2)).at(tied()),
        unary("top-two-bf16", |x| x.sort().flip().columns(2, |i| i))
            .at([ordinary(&[2, 20])])
            .dtype(BF16),
        unary("softmax-with-a-detached-max", softmax).at(tied()),
    ]
}

fn jumps_and_poles() -> Vec<Entry> {
    vec![
        unary("fractional-part", |x| x - x.map(f64::floor)),
        unary("threshold", |x| x.keep(x.is(|x| x > 1.0)))
            .at([between(1.0, 3.0, &[8]).map(|x| x.max(1.5) - 0.5)]),
        unary("fine-staircase-beside-a-slope", |x| {
            x.sin() + x.map(|x| (x * 100.0).round() / 100.0)
        }),
        unary("reciprocal-near-its-pole", |x| x.powi(-1)).at([ordinary(&[6]).map(|x| x * 1e-7)]),
        unary("pole-a-hair-from-one", |x| (x - 1.0).powi(-1))
            .at([ordinary(&[6]).map(|x| 1.0 + x * 1e-6)]),
        unary("tan-near-its-pole", Tensor::tan).at([ordinary(&[6]).map(|x| FRAC_PI_2 + x * 1e-4)]),
        binary("quotient", |a, b| a / b),
        unary("log-near-zero", Tensor::ln).at([between(-20.0, 0.0, &[6]).map(f64::exp)]),
        unary("sqrt", Tensor::sqrt).at([between(1e-6, 2.0, &[6])]),
        unary("asin-near-its-edge", Tensor::asin).at([between(0.999, 0.999_999, &[6])]),
        unary("logit-within-bounds", |p| p.ln() - (1.0 - p).ln())
            .at([between(0.01, 0.99, &[6]).within(0.0, 1.0)]),
        unary("raises-outside-its-domain", |x| {
            assert!(
                x.values().iter().all(|&x| x > 0.0),
                "expected positive values"
            );
            x * x.ln()
        })
        .at([between(1e-3, 2.0, &[6])]),
    ]
}

fn scales() -> Vec<Entry> {
    vec![
        unary("huge-output-offset", |x| x.sin() + 1e9),
        unary("huge-output-offset-f32-only", |x| x.sin() + 1e3).only(F32),
        unary("huge-input-offset", Tensor::sin).at([ordinary(&[6]).map(|x| x + 1e8)]),
        unary("huge-offset-inside", |x| (x + 1e7).sin()),
        unary("layer-norm-of-offset-rows", layer_norm).at([ordinary(&[3, 5]).map(|x| x + 1e5)]),
        unary("tiny-output", |x| x.sin() * 1e-200),
        unary("huge-output", |x| x.sin() * 1e200),
        unary("tiny-input", |x| (x * 1e20).tanh()).at([ordinary(&[6]).map(|x| x * 1e-20)]),
        unary("huge-input", |x| (x * 1e-20).sin()).at([ordinary(&[6]).map(|x| x * 1e20)]),
        unary("mixed-magnitudes", |x| x.powi(3)).at([between(-25.0, 25.0, &[12]).map(f64::exp)]),
        unary("exp-near-overflow", Tensor::exp).at([between(690.0, 700.0, &[4])]),
        unary("fast-oscillation", |x| (x * 3e5).sin()),
        unary("fast-oscillation-f32-only", |x| (x * 300.0).sin()).only(F32),
        unary("faint-fast-ripple", |x| x + (x * 1e4).sin() * 1e-4),
        binary("small-input-beside-a-large-one", |a, b| {
            a.sin() * 1e6 + b.sin() * 1e-2
        }),
        general("small-output-beside-a-large-one", |x| {
            vec![x[0].cos() * 1e12, x[0].sin() * 1e-12]
        }),
    ]
}

fn lost_digits() -> Vec<Entry> {
    vec![
        unary("saturated-tanh", Tensor::tanh).at([ordinary(&[12]).map(|x| x * 12.0)]),
        unary("saturated-sigmoid-f32-only", Tensor::sigmoid)
            .at([ordinary(&[24]).map(|x| x * 10.0)])
            .only(F32),
        unary("saturated-softmax", softmax).at([ordinary(&[4, 6]).map(|x| x * 20.0)]),
        unary("softplus-far-out", Tensor::softplus).at([ordinary(&[8]).map(|x| x * 40.0)]),
        unary("one-minus-cos", |x| 1.0 - x.cos()).at([ordinary(&[6]).map(|x| x * 1e-4)]),
        unary("naive-log1p", |x| (x + 1.0).ln()).at([ordinary(&[6]).map(|x| x * 1e-9)]),
        unary("naive-variance", |x| x.powi(2).mean() - x.mean().powi(2))
            .at([ordinary(&[8]).map(|x| x + 1e4)]),
        unary("cancellation-in-forward", |x| x.sin() + 1e8 - 1e8),
        unary("cancellation-in-backward", |x| {
            x.powi(2).vjp(x, move |g| g * (x + 1e4) * 2.0 - g * 2e4)
        }),
        // 41 times its reciprocal is 1 in f64, and one rounding short of it in f32.
        binary("zero-gradient-with-a-residue", |a, b| {
            let one = b.map(|_| 1.0 / 41.0) * 41.0;
            a.sin() + b.map(|_| 0.0).vjp(b, move |g| g * (one - 1.0))
        })
        .dtype(F32),
        unary("identity-the-long-way", |x| {
            x.sin().powi(2) + x.cos().powi(2) + x
        }),
        unary("f32-inside-f64", |x| x.inside(F32, silu)),
        unary("f32-inside-f64-then-scaled", |x| {
            x.inside(F32, Tensor::sin) * 0.7 + x * 0.1
        }),
        unary("f32-in-forward-only", |x| {
            x.inside(F32, Tensor::sin).rule(x, move |g| g * x.cos())
        }),
        unary("f32-in-backward-only", |x| {
            x.powi(3)
                .vjp(x, move |g| g.inside(F32, |g| g * x.cast(F32).powi(2) * 3.0))
        }),
        unary("f16-inside-f32", |x| x.inside(F16, |x| x.powi(-1))).dtype(F32),
        unary("bf16-inside-f32", |x| x.inside(BF16, Tensor::tanh)).dtype(F32),
    ]
}

fn narrow() -> Vec<Entry> {
    let matrices = || [ordinary(&[3, 5]), ordinary(&[5, 2])];
    vec![
        unary("layer-norm-f32", layer_norm).dtype(F32),
        unary("rms-norm-f32-only", |x| x + rms_norm(x)).only(F32),
        binary("matmul-f32-only", Tensor::matmul)
            .at(matrices())
            .only(F32),
        unary("silu-f16", silu).dtype(F16),
        unary("softmax-f16", |x| x.upcast(softmax)).dtype(F16),
        unary("tanh-f16-only", Tensor::tanh).only(F16),
        unary("softmax-bf16", softmax).dtype(BF16),
        unary("layer-norm-bf16", |x| x.upcast(layer_norm)).dtype(BF16),
        binary("matmul-bf16", Tensor::matmul)
            .at(matrices())
            .dtype(BF16),
        unary("sin-bf16-only", Tensor::sin).only(BF16),
        unary("silu-bf16-only", |x| {
            silu(x).rule(x, move |g| g * x.upcast(silu_slope))
        })
        .only(BF16),
        unary("rms-norm-bf16-only", |x| x.upcast(rms_norm)).only(BF16),
        binary("mixed-dtypes", |a, b| a.sin() * b).at([ordinary(&[6]).dtype(F32), ordinary(&[6])]),
        unary("narrowing-cast", |x| x.sin().cast(F32)),
    ]
}

fn large() -> Vec<Entry> {
    vec![
        unary("a-million-squares", |x| square_kernel(x, |_, x| 2.0 * x))
            .at([ordinary(&[1_000_000])])
            .reverse_only(),
        unary("mean-loss-f32-only", |x| x.powi(2).mean())
            .at([ordinary(&[20_000])])
            .only(F32)
            .reverse_only(),
        unary("loss-summed-in-a-loop-f32", |x| x.softplus().running_sum())
            .at([ordinary(&[5000])])
            .dtype(F32)
            .reverse_only(),
        unary("l1-loss", |x| x.abs().mean())
            .at([between(-1.0, 1.0, &[20_000])])
            .reverse_only(),
        unary("mean-loss-bf16", |x| x.upcast(|x| x.powi(2).mean()))
            .at([ordinary(&[2000])])
            .dtype(BF16)
            .reverse_only(),
    ]
}

fn signatures() -> Vec<Entry> {
    vec![
        binary("lookup-with-duplicates", lookup).at([ordinary(&[4]), indices(4, &[6])]),
        binary("bool-mask", |x, mask| select(mask, x.sin(), x * x)).at([
            ordinary(&[6]),
            between(0.0, 2.0, &[6]).map(f64::floor).dtype(Bool),
        ]),
        binary("cross-entropy", |logits, labels| {
            let (labels, classes) = (labels.values(), logits.width());
            let place = |row: usize| row * classes + labels[row] as usize % classes;
            -log_softmax(logits).take(&logits.shape()[..1], place).mean()
        })
        .at([ordinary(&[3, 5]), indices(5, &[3])]),
        general("integer-and-bool-outputs", |x| {
            let order = x[0].sorting_order().into_iter().map(|i| i as f64).collect();
            vec![
                Tensor::new(I64, &x[0].shape(), order),
                x[0].sort(),
                x[0].is(|x| x > 0.0),
            ]
        }),
        binary("unused-input", |a, _| a.sin()),
        binary("constant-input", |x, mask| x * mask.detach())
            .at([ordinary(&[6]), ordinary(&[6]).constant()]),
        general("output-that-never-varies", |x| {
            vec![x[0].sin(), x[0].map(|_| 3.0)]
        }),
        general("output-declared-constant", |x| {
            vec![x[0].sin(), x[0].mean().detach()]
        })
        .with(|subject| subject.constant_output = Some(1)),
        unary("gradient-that-cancels-to-zero", |x| {
            softmax(x).sum_rows() + x.mean_rows()
        }),
        unary("identity", |x| x),
        unary("zero-dimensional", |x| x.sin() * x).at([ordinary(&[])]),
        general("empty-beside-full", |x| {
            vec![x[0].sin(), x[1].sin() + x[0].sum()]
        })
        .at([ordinary(&[0, 3]), ordinary(&[4])]),
        binary("broadcasting", |a, b| a * b.sin()).at([ordinary(&[3, 1, 2]), ordinary(&[4, 1])]),
        unary("one-size-only", |x| x.reshape(&[2, 6]).cumsum()),
    ]
}
