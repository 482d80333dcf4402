//! Faults of first-order reverse mode, of layouts and of purity.

use super::entry::{Entry, between, binary, caught_by, general, indices, ordinary, unary};
use super::layers::*;
use crate::toy::{Tensor, mode, select};
use gradvet_check::Check::{Layout, Purity, Reverse, Value};
use gradvet_check::DType::{BF16, F16, F32, F64};

pub fn entries() -> Vec<Entry> {
    let reverse = [
        formulas(),
        precisions(),
        hidden(),
        sizes(),
        special_points(),
        forms(),
    ];
    [
        caught_by(&[Reverse], reverse.concat()),
        caught_by(&[Layout], layouts()),
        caught_by(&[Purity], mutations()),
        caught_by(&[Reverse, Purity], aliasing()),
        caught_by(&[Value], values()),
    ]
    .concat()
}

fn sin_times(x: Tensor, factor: f64) -> Tensor {
    x.sin().vjp(x, move |g| g * x.cos() * factor)
}

fn formulas() -> Vec<Entry> {
    vec![
        unary("flipped-sign", |x| x.cos().vjp(x, move |g| g * x.sin())),
        unary("ignored-cotangent", |x| x.sin().vjp(x, move |_| x.cos())),
        unary("product-rule-loses-a-term", |x| {
            silu(x).vjp(x, move |g| g * x.sigmoid())
        }),
        unary("softmax-diagonal-only", |x| {
            let y = softmax(x);
            y.vjp(x, move |g| g * y * (1.0 - y))
        }),
        unary("max-pool-divides-by-window", |x| {
            x.max_rows().vjp(x, move |g| g * is_row_max(x) * 0.25)
        }),
        unary("epsilon-only-in-backward", |x| {
            x.ln().vjp(x, move |g| g / (x + 1e-4))
        })
        .at([between(0.5, 2.0, &[6])]),
        binary("matmul-misses-a-transpose", |a, b| {
            a.matmul(b)
                .vjp(a, move |g| g.matmul(b))
                .vjp(b, move |g| a.t().matmul(g))
        })
        .at([ordinary(&[3, 3]), ordinary(&[3, 3])]),
        unary("fused-norm-cuts-the-graph", |x| x + rms_norm(x).detach()).only(F32),
        unary("detached-statistic", |x| x - x.mean_rows().detach()),
        binary("no-gradient-for-the-weight", |x, w| {
            (x * w).vjp(x, move |g| g * w)
        }),
        binary("duplicate-indices-overwrite", |table, index| {
            lookup(table, index).vjp(table, move |g| {
                let places = index.values();
                let is_last = |i: usize| f64::from(!places[i + 1..].contains(&places[i]));
                g.scale_by_index(is_last)
                    .put(&table.shape(), |i| places[i] as usize)
            })
        })
        .at([ordinary(&[4]), indices(4, &[6])]),
    ]
}

fn precisions() -> Vec<Entry> {
    vec![
        unary("factor-1.00001-f64", |x| sin_times(x, 1.00001)),
        unary("factor-1.01-f32", |x| sin_times(x, 1.01)).dtype(F32),
        unary("factor-1.01-f32-only", |x| sin_times(x, 1.01)).only(F32),
        unary("factor-1.01-f32-inside-f64", |x| {
            x.inside(F32, |x| sin_times(x, 1.01))
        }),
        unary("factor-1.1-f16-only", |x| sin_times(x, 1.1)).only(F16),
        unary("factor-1.5-bf16-only", |x| sin_times(x, 1.5)).only(BF16),
        unary("factor-1.01-bf16", |x| sin_times(x, 1.01)).dtype(BF16),
        unary("silu-loses-a-term-bf16-only", |x| {
            silu(x).vjp(x, move |g| g * x.sigmoid())
        })
        .only(BF16),
        unary("constant-cut-to-four-digits", |x| {
            (x * std::f64::consts::LN_2)
                .exp()
                .vjp(x, move |g| g * x.map(f64::exp2) * 0.693)
        }),
        unary("wrong-in-the-f32-kernel", |x| {
            sin_times(x, if x.dtype() == F32 { 1.01 } else { 1.0 })
        })
        .dtype(F32),
        unary("wrong-in-the-bf16-kernel", |x| {
            sin_times(x, if x.dtype() == BF16 { 1.25 } else { 1.0 })
        })
        .dtype(BF16),
        unary("gradient-underflows-in-f16", |x| {
            x.sin()
                .vjp(x, move |g| g * 1e-4 * 1e-4 * x.cos() * 1e4 * 1e4)
        })
        .dtype(F16),
    ]
}

/// Faults that something larger, or a careless choice of directions, would hide.
fn hidden() -> Vec<Entry> {
    vec![
        unary("one-entry-in-a-million", |x| {
            square_kernel(x, |i, x| if i == 765_432 { 2.04 * x } else { 2.0 * x })
        })
        .at([ordinary(&[1_000_000])])
        .reverse_only(),
        unary("last-entry-of-ten-thousand-f32-only", |x| {
            square_kernel(x, |i, x| if i == 9_999 { 0.0 } else { 2.0 * x })
        })
        .at([ordinary(&[100, 100])])
        .only(F32)
        .reverse_only(),
        unary("tiny-gradient", |x| sin_times(x, 1.01) * 1e-30),
        unary("tiny-gradient-dropped-f32-only", |x| {
            x.sin().detach() * 1e-12
        })
        .only(F32),
        unary("tiny-input", |x| sin_times(x * 1e12, 1.01)).at([ordinary(&[6]).map(|x| x * 1e-12)]),
        unary("behind-a-huge-offset", |x| sin_times(x, 1.01) + 1e8),
        unary("in-fast-oscillation", |x| sin_times(x * 3e5, 1.01)),
        binary("small-input-beside-a-large-one", |a, b| {
            a.sin() * 1e6 + sin_times(b, 1.05) * 1e-2
        }),
        general("small-output-beside-a-large-one", |x| {
            vec![x[0].cos() * 1e12, sin_times(x[0], 1.01) * 1e-12]
        }),
        unary("ones-hide-a-missing-flip", |x| x.flip().vjp(x, |g| g)),
        unary("ones-hide-a-roll-the-wrong-way", |x| {
            x.roll(1).vjp(x, |g| g.roll(1))
        }),
        unary("ones-hide-a-zero-softmax-gradient", |x| {
            softmax(x).vjp(x, Tensor::zeros_like)
        }),
        unary("ones-hide-an-averaged-cotangent", |x| {
            x.sin().vjp(x, move |g| g.mean() * x.cos())
        }),
        unary("negative-cotangents-clipped", |x| {
            x.relu().vjp(x, move |g| g.relu().keep(x.is(|x| x > 0.0)))
        }),
        unary("scalar-loss-ignores-its-cotangent", |x| {
            x.powi(2).sum().vjp(x, move |_| x * 2.0)
        }),
        unary("mean-divides-by-one-too-few", |x| {
            x.powi(2)
                .mean()
                .vjp(x, move |g| g * x * (2.0 / (x.len() as f64 - 1.0)))
        })
        .at([ordinary(&[5000])])
        .reverse_only(),
    ]
}

/// `sin`, with a backward kernel that handles only `limit` elements of each row.
fn sin_in_one_block(x: Tensor, limit: usize) -> Tensor {
    let width = x.width();
    x.sin().vjp(x, move |g| {
        (g * x.cos()).scale_by_index(|i| f64::from(i % width < limit))
    })
}

/// Faults that the given sizes do not show.
fn sizes() -> Vec<Entry> {
    vec![
        unary("batch-above-one", |x| {
            x.sin().vjp(x, move |g| g.slice(0, 0) * x.cos())
        })
        .at([ordinary(&[1, 4])]),
        unary("rows-past-16", |x| sin_in_one_block(x, 16)),
        unary("rows-past-32", |x| sin_in_one_block(x, 32)).at([ordinary(&[5])]),
        unary("rows-past-64", |x| sin_in_one_block(x, 64)).only(F32),
        unary("tail-after-full-vectors", |x| {
            sin_in_one_block(x, x.width() / 8 * 8)
        })
        .at([ordinary(&[2, 8])]),
        unary("unequal-sizes", |x| {
            x.mean_rows().vjp(x, move |g| {
                g.expand(&x.shape()) * (1.0 / x.shape()[0] as f64)
            })
        })
        .at([ordinary(&[3, 3])]),
        unary("equal-sizes", |x| {
            // The axis to restore is found by its size.
            let row_sums = x.sum_rows().reshape(&x.shape()[..1]);
            row_sums.vjp(x, move |g| {
                let along_rows = if g.len() == x.width() {
                    g
                } else {
                    g.reshape(&[g.len(), 1])
                };
                along_rows.expand(&x.shape())
            })
        }),
        unary("size-one", |x| {
            let others = x.width() as f64 - 1.0;
            x.mean_rows().vjp(x, move |g| {
                g.expand(&x.shape()) * (others / (others * (others + 1.0)))
            })
        }),
    ]
}

/// Faults that the given values do not show.
fn special_points() -> Vec<Entry> {
    let positive = || [between(0.3, 1.7, &[3, 4])];
    vec![
        unary("nan-at-zero", |x| {
            x.powi(2).vjp(x, move |g| g * x.powi(2) / x * 2.0)
        }),
        unary("zero-at-zero", |x| x.relu() - (-x).relu()),
        binary("product-divides-by-its-factor", |a, b| {
            let y = a * b;
            y.vjp(a, move |g| (g * y / a).keep(a.is(|a| a != 0.0)))
                .vjp(b, move |g| g * a)
        }),
        unary("both-branches-at-one", |x| {
            let huber = select(x.is(|x| x < 1.0), x * x * 0.5, x - 0.5);
            huber.vjp(x, move |g| {
                (g * x).keep(x.is(|x| x <= 1.0)) + g.keep(x.is(|x| x >= 1.0))
            })
        }),
        unary("neither-branch-at-minus-one", |x| {
            let huber = select(x.is(|x| x > -1.0), x * x * 0.5, -x - 0.5);
            huber.vjp(x, move |g| {
                (g * x).keep(x.is(|x| x > -1.0)) - g.keep(x.is(|x| x < -1.0))
            })
        }),
        unary("every-tied-maximum-gets-it-all", |x| {
            x.max_rows().vjp(x, move |g| g * is_row_max(x))
        }),
        binary("maximum-gives-a-tie-to-neither", |a, b| {
            let wins = |gap: Tensor| gap.is(|gap| gap > 0.0);
            select(wins(a - b), a, b)
                .vjp(a, move |g| g.keep(wins(a - b)))
                .vjp(b, move |g| g.keep(wins(b - a)))
        }),
        unary("relu-slope-2-at-zero", |x| relu_with(x, 2.0)),
        unary("relu-slope-negative-at-zero", |x| relu_with(x, -1.0)),
        unary("negative-inputs", |x| {
            x.abs().ln().vjp(x, move |g| g / x.abs())
        })
        .at(positive()),
        unary("leaky-relu-forgets-its-leak", |x| {
            (x.relu() * 0.99 + x * 0.01).vjp(x, move |g| g.keep(x.is(|x| x >= 0.0)))
        })
        .at(positive()),
        unary("large-inputs-clipped", |x| {
            x.powi(2)
                .vjp(x, move |g| g * x.map(|x| x.clamp(-50.0, 50.0)) * 2.0)
        }),
        unary("small-inputs-clamped", |x| {
            x.ln().vjp(x, move |g| g / x.map(|x| x.max(0.01)))
        })
        .at(positive()),
        unary("elu-overflows-in-the-other-branch", |x| {
            select(x.is(|x| x > 0.0), x, x.exp() - 1.0)
        })
        .dtype(F32),
        unary("nan-in-the-other-branch", |x| {
            select(x.is(|x| x > 0.1), x.sqrt(), x)
        })
        .at(positive()),
        unary("sigmoid-gradient-is-inf-over-inf", |x| {
            x.sigmoid()
                .vjp(x, move |g| g * (-x).exp() / ((-x).exp() + 1.0).powi(2))
        })
        .only(F32),
    ]
}

/// Gradients of the wrong shape or dtype.
fn forms() -> Vec<Entry> {
    vec![
        binary("broadcast-gradient-not-summed", |x, bias| {
            (x + bias).vjp(x, |g| g).vjp(bias, |g| g)
        })
        .at([ordinary(&[3, 4]), ordinary(&[4])]),
        unary("gradient-left-flat", |x| {
            x.sin().vjp(x, move |g| (g * x.cos()).reshape(&[x.len()]))
        }),
        unary("gradient-left-in-f32", |x| {
            x.sin().vjp(x, move |g| g.cast(F32) * x.cast(F32).cos())
        })
        .dtype(F16),
        unary("gradient-promoted-to-f64", |x| {
            x.sin().vjp(x, move |g| g * x.cast(F64).cos())
        })
        .dtype(F32),
    ]
}

fn layouts() -> Vec<Entry> {
    vec![
        unary("forward-ignores-strides", |x| x.ignoring_strides().sin()),
        unary("backward-ignores-input-strides", |x| {
            x.sin().vjp(x, move |g| g * x.ignoring_strides().cos())
        }),
        unary("backward-ignores-cotangent-strides", |x| {
            x.sin().vjp(x, move |g| g.ignoring_strides() * x.cos())
        }),
        unary("backward-ignores-input-offset", |x| {
            x.sin().vjp(x, move |g| g * x.ignoring_offset().cos())
        }),
        unary("backward-ignores-cotangent-offset", |x| {
            x.sin().vjp(x, move |g| g.ignoring_offset() * x.cos())
        })
        .only(BF16),
        unary("broadcast-cotangent-read-as-dense", |x| {
            x.sin().vjp(x, move |g| {
                x.cos()
                    * if g.is_broadcast() {
                        g.ignoring_strides()
                    } else {
                        g
                    }
            })
        }),
        binary("second-input-ignores-strides", |a, b| {
            (a * b)
                .vjp(a, move |g| g * b.ignoring_strides())
                .vjp(b, move |g| g * a)
        }),
    ]
}

fn mutations() -> Vec<Entry> {
    vec![
        unary("forward-mutates-its-input", |x| {
            let y = x.relu();
            x.overwrite(y);
            y
        }),
        unary("backward-mutates-its-input", |x| {
            x.sin().vjp(x, move |g| g * x.overwrite(x.cos()))
        })
        .reverse_only(),
        unary("backward-mutates-its-cotangent", |x| {
            x.sin().vjp(x, move |g| g.overwrite(g * x.cos()))
        })
        .reverse_only(),
        unary("backward-mutates-saved-state", |x| {
            let saved = x.cos();
            x.sin().vjp(x, move |g| saved.overwrite(saved * g))
        })
        .reverse_only(),
    ]
}

fn aliasing() -> Vec<Entry> {
    vec![
        unary("gradient-assigned-not-added", |x| {
            x.sin().vjp(x, move |g| g * x.cos()).assigning()
        }),
        binary("same-tensor-twice", |a, b| {
            if a == b {
                (a * a).vjp(a, move |g| g * a)
            } else {
                a * b
            }
        }),
        unary("buffer-not-cleared-between-calls", |x| {
            x.sin()
                .vjp(x, move |g| g * x.cos() + (mode().call as f64).sin() * 0.3)
        }),
    ]
}

fn values() -> Vec<Entry> {
    vec![unary("other-formula-without-tracking", |x| {
        if mode().tracking {
            silu(x)
        } else {
            x * (x * 1.702).sigmoid()
        }
    })]
}
