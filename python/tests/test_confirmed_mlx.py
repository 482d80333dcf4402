"""The faults that docs/findings/mlx.md lists, each shown with MLX alone."""

import math
import signal

import mlx.core as mx
import pytest
from mlx import nn
from mlx.core import grad

from pinned import assert_known_wrong, pinned_mlx

pytestmark = pinned_mlx

NAN, a, ONE = math.nan, mx.array, mx.ones((1, 1))


def f64(values):
    return a(values, mx.float64)


def tangent(f, x):
    return mx.jvp(f, [x], [mx.ones_like(x)])[1][0]


def pulled(f, xs, cotangents):
    return mx.vjp(f, list(map(a, xs)), list(map(a, cotangents)))[1]


def product(f, t):
    """The real part of (1 + 2i)(3 + ti), which is 3 − 2t."""
    return mx.real(f(mx.stack([a(1 + 2j), 3 + 1j * t])))


def gradient_of_prod(t):
    """Of (1 + 2i)(3 + ti) z in the real part of z."""
    factors = mx.stack([a(1 + 2j), 3 + 1j * t, a(1 + 0j)])
    return mx.real(pulled(mx.prod, [factors], [1 + 0j])[0][2])


def gradient_of_first_column(cotangent):
    return mx.vjp(lambda x: mx.take(x, a(0), axis=1), [mx.zeros((2, 3))], [cotangent])[1][0]


def grouped(weight):
    return mx.conv1d(a([[[1.0, 2.0]]]), weight.reshape(2, 1, 1), groups=2)


# name: (what MLX gives, what that is known to be, the right value)
WRONG = {
    "an output twice": (lambda: pulled(lambda x: [x * x] * 2, [2.0], [1.0, 2.0])[0], 4, 12),
    "an output after a constant one": (
        lambda: pulled(lambda x: (mx.stop_gradient(x), 3 * x), [2.0], [1.0, 2.0])[0],
        3,
        6,
    ),
    "addmm": (lambda: tangent(lambda x: mx.addmm(ONE, x, ONE, alpha=3), ONE), 1, 3),
    "celu": (lambda: grad(nn.celu)(a(0.0)), 0, 1),
    "elu": (lambda: grad(nn.elu)(a(100.0)), NAN, 1),
    "selu": (lambda: grad(nn.selu)(a(100.0)), NAN, 1.05),
    "complex cumprod": (
        lambda: grad(lambda t: product(lambda z: mx.cumprod(z)[1], t))(a(4.0)),
        2,
        -2,
    ),
    "complex prod at second order": (lambda: grad(gradient_of_prod)(a(4.0)), 2, -2),
    "maximum at an index": (lambda: grad(lambda x: x.at[a([0])].maximum(x)[0])(a([1.0])), 2, 1),
    "a power of 0": (lambda: grad(lambda x: x**0)(a(0.0)), NAN, 0),
    "a power at third order": (
        lambda: grad(grad(lambda x: grad(lambda p: x**p)(a(1.0))))(a(1.0)),
        2,
        1,
    ),
    "cosine similarity": (
        lambda: grad(nn.losses.cosine_similarity_loss)(0 * ONE, ONE, reduction="sum"),
        NAN,
        1e8,
    ),
    "complex abs": (lambda: grad(grad(lambda t: mx.abs(t + 2j)))(a(1.0)), 0, 4 / 5**1.5),
    "huber": (lambda: grad(grad(lambda x: nn.losses.huber_loss(x, a(0.0))))(a(0.0)), 0, 1),
    "cumprod at 0": (lambda: grad(grad(lambda t: mx.cumprod(t[None])[0]))(a(0.0)), NAN, 0),
    "prod at 0": (lambda: grad(grad(grad(lambda t: mx.stack([t] * 3).prod())))(a(0.0)), NAN, 6),
    "logcumsumexp": (
        lambda: tangent(lambda c: pulled(mx.logcumsumexp, [[1.0]], [c])[0], a([0.0])),
        0,
        1,
    ),
    "tanh": (lambda: grad(grad(mx.tanh))(a(90.0)), NAN, 0),
    "mish": (lambda: tangent(grad(nn.mish), a(100.0)), NAN, 0),
    "the norm of nothing": (
        lambda: grad(lambda c: pulled(mx.linalg.norm, [mx.zeros(0)], [c])[0].sum())(a(1.0)),
        NAN,
        0,
    ),
    "grouped convolution under vmap": (
        lambda: mx.vmap(grouped)(a([[1.0, 1.0], [10.0, 100.0]]))[1, 0, 0, 0],
        20,
        10,
    ),
    "a scatter under vmap": (
        lambda: mx.vmap(gradient_of_first_column, 1)(a([[1.0], [2.0]]))[0, 1, 0],
        0,
        2,
    ),
    "logsumexp of u8": (lambda: mx.logsumexp(a([[0], [1]], mx.uint8), 0), math.inf, 1.313),
}


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_number(name):
    compute, known, right = WRONG[name]
    got = compute().item()
    assert_known_wrong(got, known, right)


def attention():
    keys = f64([1, 2]).reshape(1, 1, 2, 1)
    return mx.fast.scaled_dot_product_attention(keys[:, :, :1], keys, keys, scale=0.3)


# name: (what MLX gives in f64, the right value)
DIGITS_OF_F32 = {
    "log2": (lambda: grad(mx.log2)(f64(1)), 1 / math.log(2)),
    "log10": (lambda: grad(mx.log10)(f64(1)), 1 / math.log(10)),
    "round": (lambda: mx.round(f64(1), 1), 1),
    "conv2d": (lambda: mx.conv2d(f64([[[[0.1]]]]), f64([[[[1]]]])), 0.1),
    "group norm": (
        lambda: nn.GroupNorm(1, 2, 0.5, False, True)(f64([[[0.1, -0.1]]]))[0, 0, 0],
        0.1 / 0.51**0.5,
    ),
    "layer norm": (
        lambda: mx.fast.layer_norm(f64([0.1, -0.1]), None, None, 0.5)[0],
        0.1 / 0.51**0.5,
    ),
    "rms norm": (lambda: mx.fast.rms_norm(f64([0.1]), None, 0.5), 0.1 / 0.51**0.5),
    "upsample": (lambda: nn.Upsample(2, "linear", True)(f64([[[1], [2]]]))[0, 1], 4 / 3),
    "attention": (attention, 1 + 1 / (1 + math.exp(-0.3))),
}


@pytest.mark.parametrize("name", DIGITS_OF_F32)
def test_f64_has_the_digits_of_f32(name):
    compute, right = DIGITS_OF_F32[name]
    assert 1e-9 < abs(compute().item() / right - 1) < 1e-6


def test_gelu_loses_its_digits_below_zero():
    right = -3.1 * math.erfc(3.1 / 2**0.5) / 2
    assert nn.gelu(a(-3.1)).item() / right - 1 == pytest.approx(8e-5, rel=0.1)


def test_the_tangent_of_irfft_has_an_even_length():
    def inverse(x):
        return mx.fft.irfft(x, 9)

    assert (inverse(ONE[0]).shape, tangent(inverse, ONE[0]).shape) == ((9,), (8,))


def test_not_equal_under_vmap_puts_the_batch_on_another_axis():
    shapes = [mx.vmap(f, (None, 0))(ONE, a([1.0, 2.0])).shape for f in (mx.equal, mx.not_equal)]
    assert shapes == [(2, 1, 1), (1, 2, 1)]


def test_two_new_axes_under_vmap_leave_the_batch_on_another_axis():
    shapes = [mx.vmap(lambda x: x[None, None], axis)(mx.ones((2, 3))).shape for axis in (0, 1)]
    assert shapes == [(2, 1, 1, 3), (1, 1, 2, 3)]


def test_the_norm_of_complex_numbers_is_complex():
    assert mx.linalg.norm(a([1 + 2j]), 1).dtype == mx.complex64


# name: (a valid call, its error)
RAISES = {
    "addmm": (lambda: mx.vmap(lambda c: mx.addmm(c, ONE, ONE), 1)(ONE), "must broadcast"),
    "solve": (lambda: mx.linalg.solve(mx.eye(2), mx.ones((3, 2, 1))), "take_along_axis"),
    "argmax": (lambda: mx.argmax(mx.zeros((0, 2)), 1), "zero size"),
    "the tangent of max": (lambda: tangent(lambda x: x.max(1), mx.zeros((0, 2))), "zero size"),
    "logsumexp": (lambda: mx.logsumexp(mx.zeros((0, 2)), 1), "empty array"),
}


@pytest.mark.parametrize("name", RAISES)
def test_a_valid_call_raises(name):
    compute, message = RAISES[name]
    with pytest.raises(ValueError, match=message):
        compute()


SOFTMAX = """
import mlx.core as mx, mlx.nn as nn

print(nn.softmax(mx.ones((2, 3, 4)), -2).sum().item(), flush=True)
print(nn.softmax(mx.ones((2, 1, 3)), -2))
"""


def test_softmax_crashes_along_an_axis_of_size_one(python):
    result = python("-c", SOFTMAX)
    assert float(result.stdout) == pytest.approx(8)
    assert -result.returncode in (signal.SIGSEGV, signal.SIGABRT)
