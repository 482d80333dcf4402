//! Faults that plain reverse mode on real numbers does not show.

use super::entry::{Entry, binary, caught_by, general, ordinary, unary};
use super::layers::*;
use crate::toy::{Tensor, complex, mode, select};
use gradvet_check::Check::{Batched, Forward, Purity, Reverse, SecondOrder, ThirdOrder, Vmap};
use gradvet_check::DType::{C64, C128, F32};

pub fn entries() -> Vec<Entry> {
    [
        caught_by(&[Forward], forward()),
        caught_by(&[SecondOrder], second_order()),
        caught_by(&[ThirdOrder], third_order().map(Entry::third_order).into()),
        caught_by(&[Batched], batched()),
        caught_by(&[Vmap], vmap()),
        caught_by(&[Reverse], complex_and_detached()),
        caught_by(&[Reverse, Purity], missing_cotangents()),
    ]
    .concat()
}

fn forward() -> Vec<Entry> {
    vec![
        unary("jvp-factor-1.00001", |x| {
            x.sin().jvp(x, move |t| t * x.cos() * 1.00001)
        }),
        unary("jvp-factor-1.01-f32-only", |x| {
            x.sin().jvp(x, move |t| t * x.cos() * 1.01)
        })
        .only(F32),
        unary("jvp-copied-from-the-vjp", |x| {
            x.cumsum().jvp(x, |t| t.flip().cumsum().flip())
        }),
        unary("jvp-assumes-symmetry", |x| {
            x.matmul(x.t()).jvp(x, move |t| t.matmul(x.t()) * 2.0)
        }),
        binary("jvp-forgets-an-input", |a, b| {
            (a * b).jvp(a, move |t| t * b)
        }),
        unary("jvp-adds-the-bias", |x| {
            (x * 2.0 + 0.5).jvp(x, |t| t * 2.0 + 0.5)
        }),
        unary("jvp-sums-tied-maxima", |x| {
            x.max_rows().jvp(x, move |t| (t * is_row_max(x)).sum_rows())
        }),
        unary("jvp-conjugates", |z| {
            (z * z).jvp(z, move |t| t * z.conj() * 2.0)
        })
        .dtype(C128),
    ]
}

fn second_order() -> Vec<Entry> {
    vec![
        unary("backward-uses-a-detached-output", |x| {
            x.exp().vjp(x, move |g| g * x.exp().detach())
        }),
        unary("backward-detaches-the-cotangent", |x| {
            x.sin().vjp(x, move |g| g.detach() * x.cos())
        }),
        unary("backward-detaches-a-statistic", |x| {
            let y = softmax(x);
            y.vjp(x, move |g| y * (g - (g * y).sum_rows().detach()))
        }),
        unary("reverse-over-reverse-only", |x| {
            x.sin()
                .vjp(x, move |g| g * x.cos().vjp(x, move |g| g * x.sin()))
        }),
        unary("forward-over-reverse-only", |x| {
            x.sin()
                .vjp(x, move |g| g * x.cos().jvp(x, move |t| t * x.sin()))
        }),
        unary("reverse-over-forward-only", |x| {
            x.sin()
                .jvp(x, move |t| t * x.cos().vjp(x, move |g| g * x.sin()))
        }),
        unary("forward-over-forward-only", |x| {
            x.sin()
                .jvp(x, move |t| t * x.cos().jvp(x, Tensor::zeros_like))
        }),
        unary("forward-over-forward-at-zero", |x| {
            // The power rule, written as n·xⁿ/x.
            let first_power = move || {
                x.powi(1)
                    .jvp(x, move |t| (t * x.powi(1) / x).keep(x.is(|x| x != 0.0)))
            };
            x.powi(2).jvp(x, move |t| t * first_power() * 2.0)
        }),
        unary("sinc-is-flat-at-zero", |x| {
            select(x.is(|x| x == 0.0), x.map(|_| 1.0), sinc(x))
        }),
        unary("second-derivative-factor-1.001", |x| {
            x.sin().rule(x, move |g| {
                g * x.cos().rule(x, move |g| g * x.sin() * -1.001)
            })
        }),
        binary("mixed-partial-lost", |a, b| {
            (a * b)
                .vjp(a, move |g| g * b.detach())
                .vjp(b, move |g| g * a)
        }),
        unary("second-order-misses-a-conjugate", |z| {
            (z * z).vjp(z, move |g| g * z.conj().vjp(z, |g| g) * 2.0)
        })
        .dtype(C128),
    ]
}

fn third_order() -> [Entry; 3] {
    [
        unary("third-derivative-cut", |x| {
            x.sin().rule(x, move |g| {
                g * x.cos().rule(x, move |g| -g * x.sin().detach())
            })
        }),
        unary("three-forward-passes-only", |x| {
            x.sin().jvp(x, move |t| {
                t * x
                    .cos()
                    .jvp(x, move |t| -t * x.sin().jvp(x, move |t| -t * x.cos()))
            })
        }),
        unary("series-at-zero-stops-short", |x| {
            select(x.is(|x| x == 0.0), x, x.sin())
        }),
    ]
}

fn batched() -> Vec<Entry> {
    vec![
        unary("stack-uses-its-first-cotangent", Tensor::sin).with(|subject| {
            subject.stacked_vjp = Some(|x, g| (g.slice(0, 0) * x.cos()).expand(&g.shape()))
        }),
        unary("stack-summed-with-the-rest", |x| x - x.mean())
            .with(|subject| subject.stacked_vjp = Some(|_, g| g - g.mean())),
        unary("stack-of-tangents-summed-with-the-rest", |x| x - x.mean())
            .with(|subject| subject.stacked_jvp = Some(|_, t| t - t.mean())),
        unary("stacked-gradient-drops-the-graph", |x| x * x)
            .with(|subject| subject.stacked_vjp = Some(|x, g| (g * x * 2.0).detach())),
        unary("stacked-backward-reads-data", |x| {
            x.sin().vjp(x, move |g| {
                assert!(!mode().batched, "cannot read the data of a batched tensor");
                g * x.cos()
            })
        }),
        unary("stacked-second-derivative-only", |x| {
            let cos = move || {
                x.cos().vjp(x, move |g| {
                    g * x.sin() * if mode().batched { 1.0 } else { -1.0 }
                })
            };
            x.sin().vjp(x, move |g| g * cos())
        }),
    ]
}

/// The argument with its batch first; one that has none gets a batch of size 1.
fn batch_first(x: Tensor, axis: Option<usize>) -> Tensor {
    axis.map_or_else(|| Tensor::stack(&[x]), |axis| x.axis_first(axis))
}

fn vmap() -> Vec<Entry> {
    vec![
        unary("vmap-assumes-axis-0", Tensor::sin)
            .with(|subject| subject.vmap_rule = Some(|x, _| x[0].sin())),
        unary("vmap-reshapes-to-move-the-axis", Tensor::sin).with(|subject| {
            subject.vmap_rule =
                Some(|x, axes| x[0].reshape(&batch_first(x[0], axes[0]).shape()).sin());
        }),
        unary("vmap-reduces-over-the-batch", |x| x - x.mean()).with(|subject| {
            subject.vmap_rule = Some(|x, axes| batch_first(x[0], axes[0]) - x[0].mean());
        }),
        binary("vmap-of-the-second-argument-alone", |a, b| a - b).with(|subject| {
            subject.vmap_rule = Some(|x, axes| {
                // The batched argument is put first, as if the operator commuted.
                let (first, second) = if axes[0].is_some() { (0, 1) } else { (1, 0) };
                batch_first(x[first], axes[first]) - batch_first(x[second], axes[second])
            });
        }),
        unary("vmap-finds-the-batch-by-its-size", Tensor::sin)
            .at([ordinary(&[4])])
            .with(|subject| {
                subject.vmap_rule = Some(|x, axes| {
                    let (shape, size) = (x[0].shape(), batch_first(x[0], axes[0]).shape()[0]);
                    batch_first(x[0], shape.iter().position(|&other| other == size)).sin()
                });
            }),
    ]
}

fn complex_and_detached() -> Vec<Entry> {
    vec![
        unary("missing-conjugate", |z| {
            (z * z).vjp(z, move |g| g * z * 2.0)
        })
        .dtype(C128),
        unary("missing-conjugate-c64-only", |z| {
            (z * z).vjp(z, move |g| g * z * 2.0)
        })
        .only(C64),
        unary("conjugate-taken-for-holomorphic", |z| {
            z.conj().vjp(z, |g| g)
        })
        .dtype(C128),
        unary("modulus-drops-the-imaginary-part", |z| {
            z.norm_sqr()
                .vjp(z, move |g| complex(g * z.re() * 2.0, g.zeros_like()))
        })
        .dtype(C128),
        unary("real-input-ignores-imaginary-cotangent", |x| {
            x.cis().vjp(x, move |g| -g.re() * x.sin())
        }),
        unary("real-input-gets-a-complex-gradient", |x| {
            x.cis().vjp(x, move |g| g * complex(-x.sin(), -x.cos()))
        }),
        general("second-output-detached", |x| {
            vec![x[0].sin(), x[0].cos().detach()]
        }),
    ]
}

fn missing_cotangents() -> Vec<Entry> {
    vec![
        general("absent-cotangent-skips-the-backward", |x| {
            let x = x[0].vjp(x[0], |g| {
                if mode().absent_cotangent {
                    g.zeros_like()
                } else {
                    g
                }
            });
            vec![x.sin(), x.cos()]
        }),
        general("absent-cotangent-raises", |x| {
            let x = x[0].vjp(x[0], |g| {
                assert!(!mode().absent_cotangent, "cannot multiply None by a tensor");
                g
            });
            vec![x.sin(), x.cos()]
        }),
        unary("zero-cotangent-gives-nan", |x| {
            x.sin().vjp(x, move |g| {
                let scale = g.abs().sum().detach();
                g / scale * x.cos() * scale
            })
        })
        .reverse_only(),
    ]
}
