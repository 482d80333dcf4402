"""The faults that docs/findings/pytorch.md lists, each shown with PyTorch alone.

A right value is a closed form or mpmath's. When a release fixes a fault, its test fails, and the
fault comes off the list.
"""

import math
import signal
from functools import partial

import mpmath as mp
import pytest
import torch
import torch.nn.functional as F
from torch import linalg
from torch._decomp import decomposition_table
from torch.autograd import forward_ad
from torch.func import grad, jacfwd, jacrev, jvp, vmap
from torch.fx.experimental.proxy_tensor import make_fx

from pinned import assert_known_wrong, pinned_torch

pytestmark = pinned_torch

aten = torch.ops.aten
f32, f16, bf16, c128 = torch.float32, torch.float16, torch.bfloat16, torch.complex128
INF, NAN = math.inf, math.nan
YES = torch.tensor([True])


def t(values, dtype=torch.float64):
    return torch.tensor(values, dtype=dtype)


def backward(f, x, cotangent=None, create_graph=False):
    x = x if x.requires_grad else x.requires_grad_()
    y = f(x)
    cotangent = torch.ones_like(y) if cotangent is None else cotangent
    return torch.autograd.grad(y, x, cotangent, create_graph=create_graph)[0]


def nth(order, f, x):
    """The gradient of the sum, `order` times over."""
    for _ in range(order):
        f = partial(backward, f, create_graph=True)
    return f(x)


def tangent(f, x, along=None):
    return jvp(f, (x,), (torch.ones_like(x) if along is None else along,))[1]


def compiled_pseudoinverse():
    """Its product with the matrix should be the identity."""
    tall = t([[1j, 0], [0, 1], [1, 1j]], c128)
    return (torch.compile(torch.linalg.pinv, backend="aot_eager")(tall) @ tall)[1, 1].real


def batched_second_derivative(f, x):
    cotangent = t([1]).requires_grad_()
    gradient = backward(f, x, cotangent, create_graph=True)
    return torch.autograd.grad(gradient, cotangent, t([1, 2]), is_grads_batched=True)


def dual(f, x):
    """Forward mode through `forward_ad`, which reverse mode can record."""
    with forward_ad.dual_level():
        return forward_ad.unpack_dual(f(forward_ad.make_dual(x, torch.ones_like(x)))).tangent


def pulled(f, x, cotangents):
    """The gradient for each of a stack of cotangents, by `vmap`."""
    y = f(x.requires_grad_())
    return vmap(lambda v: torch.autograd.grad(y, x, v, create_graph=True)[0])(cotangents)


def batched_weight_gradient(norm, x, weight, cotangent):
    """The derivative in x of the weight's last gradient, when that was computed under `vmap`."""

    def last(x):
        return pulled(lambda w: norm(x, w), weight, cotangent[None])[0, -1]

    return backward(last, x).flatten()[-1]


def standardised(*x, eps):
    """The last of x, less their mean and over their deviation."""
    mean = sum(x) / len(x)
    return (x[-1] - mean) / mp.sqrt(sum((v - mean) ** 2 for v in x) / len(x) + eps)


def reduce_into(x, src, how, include_self):
    index = torch.zeros(len(src), dtype=torch.long)
    return x.scatter_reduce(0, index, src, how, include_self=include_self)


def batch_norm(x, weight=None, eps=0.25):
    return F.batch_norm(x, None, None, weight, None, True, eps=eps)


def layer_norm(x, weight=None, eps=0.25):
    return F.layer_norm(x, x.shape[-1:], weight, None, eps)


def gamma_density(a, x):
    return x ** (a - 1) * mp.exp(-x) / mp.gamma(a)


def stft(x):
    return torch.stft(x, 4, window=torch.ones(4).double(), center=False, return_complex=True).real


def decomposed(op):
    return decomposition_table[op.default]


# name: (what PyTorch gives, what that is known to be, the right value)
WRONG = {
    # At a constant input the norm is (x − mean) / sqrt(eps), to first order.
    "layer_norm at second order in f16": (
        lambda: backward(
            lambda v: backward(
                partial(F.layer_norm, normalized_shape=[2]), t([0, 0], f16), v, True
            )[0],
            t([1, 1], f16),
        )[0],
        NAN,
        0.5 / math.sqrt(1e-5),
    ),
    "i1e at third order in f16": (
        lambda: nth(3, torch.special.i1e, t(0.002, f16)),
        NAN,
        mp.diff(lambda x: mp.besseli(1, x) * mp.exp(-x), 0.002, 3),
    ),
    "det at a singular matrix": (lambda: backward(linalg.det, t([[2, -2], [0, 0]]))[1, 0], 0, 2),
    "cholesky_inverse, forward": (
        lambda: tangent(torch.cholesky_inverse, t([[2, 0], [1, 3]]), t([[1, 0], [0.5, -1]])).sum(),
        -0.31481,
        -25 / 108,
    ),
    "scatter_reduce amax counts the excluded input": (
        lambda: backward(lambda s: reduce_into(t([0]), s, "amax", False), t([0])),
        0.5,
        1,
    ),
    "scatter_reduce prod, forward": (
        lambda: tangent(lambda x: reduce_into(x, t([2, 3]), "prod", True), t([1])),
        0,
        6,
    ),
    "cosine_similarity below eps": (
        lambda: backward(lambda x: F.cosine_similarity(x, t([[-0.4]]), eps=0.5), t([[0.1]])),
        -1.28,
        -0.4 / 0.5**2,
    ),
    "cosine_similarity loses no_grad in a graph": (
        lambda: backward(
            make_fx(lambda x: F.cosine_similarity(x, t([[-0.4]]), eps=0.5))(t([[0.1]])), t([[0.1]])
        ),
        -1.6,
        -1.28,
    ),
    "cdist, p = inf, at a tie": (
        lambda: backward(lambda x: torch.cdist(x, t([[1, 1]]), INF), t([[5, 5]])).sum(),
        2,
        1,
    ),
    "cdist under vmap": (
        lambda: pulled(lambda x: torch.cdist(x, t([[-1]]), 3.0), t([[1]]), t([[[1]], [[2]]]))[1],
        1,
        2,
    ),
    "logcumsumexp, forward": (
        lambda: tangent(lambda x: x.logcumsumexp(0), t([0, 40]), t([1, 0]))[0],
        4.248e-5,
        1,
    ),
    "batch_norm with a strided weight": (
        lambda: backward(
            lambda x: batch_norm(x, t([1, 5])[:1].expand(2)),
            t([[0, 0], [0, 0]]),
            t([[1, 1], [0, 0]]),
        )[0, 1],
        5,
        1,
    ),
    "stft of a broadcast input": (lambda: backward(stft, t([1]).expand(4))[0], 1, 3),
    "layer_norm, reverse over forward": (
        lambda: jacrev(jacfwd(layer_norm))(t([1, 2, 3]))[2, 2, 2],
        -0.63301,
        mp.diff(lambda c: standardised(1, 2, c, eps=0.25), 3, 2),
    ),
    "batch_norm, reverse over forward": (
        lambda: jacrev(jacfwd(lambda x: batch_norm(x[:, None])))(t([1, 2, 3]))[2, 0, 2, 2],
        -0.63301,
        mp.diff(lambda c: standardised(1, 2, c, eps=0.25), 3, 2),
    ),
    "layer_norm, batched and differentiated": (
        lambda: batched_weight_gradient(layer_norm, t([[1, 2, 3]]), t([1, 2, 3]), t([[1, 1, 1]])),
        1.04447,
        mp.diff(lambda c: standardised(1, 2, c, eps=0.25), 3),
    ),
    "batch_norm, batched and differentiated": (
        lambda: batched_weight_gradient(batch_norm, t([[1], [2]]), t([1]), t([[1], [1]])),
        1.41421,
        0,
    ),
    "layer_norm, third order": (
        lambda: nth(3, lambda c: layer_norm(torch.cat([t([1, 2]), c]))[2], t([3])),
        0.48339,
        mp.diff(lambda c: standardised(1, 2, c, eps=0.25), 3, 3),
    ),
    "cumprod, forward over forward": (
        lambda: jacfwd(jacfwd(lambda x: x.cumprod(0)))(t([0, 0]))[1, 1, 0],
        0,
        1,
    ),
    "pow, mixed derivative at exponent 0": (
        lambda: jacrev(lambda b: grad(torch.pow)(t(2), b))(t(0)),
        0,
        1 / 2,
    ),
    "sinc, second derivative at 0": (lambda: nth(2, torch.sinc, t(0)), NAN, -(math.pi**2) / 3),
    "cumprod, reverse over forward": (
        lambda: jacrev(jacfwd(lambda x: x.cumprod(0)))(t([0, 1]))[1, 1, 0],
        NAN,
        1,
    ),
    "prod, third order": (
        lambda: jacrev(jacfwd(jacrev(lambda x: x.prod(0))))(t([1, 0, 2]))[0, 1, 2],
        NAN,
        1,
    ),
    "eigh, reverse over forward": (
        lambda: backward(partial(dual, lambda a: linalg.eigh(a)[0] + linalg.eigh(a)[1]), t([[1]])),
        NAN,
        0,
    ),
    "logaddexp, second derivative": (
        lambda: nth(2, lambda x: torch.logaddexp(x, t(957)), t(2)),
        NAN,
        0,
    ),
    "logcumsumexp, second derivative": (
        lambda: backward(
            lambda v: backward(lambda x: x.logcumsumexp(0), t([1]), v, create_graph=True), t([0])
        ),
        NAN,
        1,
    ),
    "gelu, third derivative": (
        lambda: nth(3, partial(F.gelu, approximate="tanh"), t(1139)),
        NAN,
        0,
    ),
    "mish, second derivative": (lambda: nth(2, F.mish, t(90, f32)), NAN, 0),
    "complex pow at 0": (lambda: backward(lambda b: t(0, c128) ** b, t(1 - 1j, c128)).real, NAN, 0),
    "matrix_exp in f16": (
        lambda: backward(torch.matrix_exp, t([[1]], f16)).isclose(t(math.e, f16), 0.1),
        0,
        1,
    ),
    "logcumsumexp in bf16": (
        lambda: backward(
            lambda x: x.logcumsumexp(0), t([-97, -118, -154], bf16), t([0.7] * 3, bf16)
        )[0],
        1.648,
        2.1,
    ),
    "sinc in bf16": (
        lambda: backward(torch.sinc, t(-0.023, bf16)),
        0.2949,
        mp.diff(mp.sincpi, -0.02295),
    ),
    "igamma in bf16": (
        lambda: backward(partial(torch.igamma, t(27.5, bf16)), t(30, bf16)),
        0.082,
        gamma_density(27.5, 30),
    ),
    "the decomposition of sinc": (lambda: backward(decomposed(aten.sinc), t([0])), NAN, 0),
    "the decomposition of log_ndtr": (
        lambda: backward(decomposed(aten.special_log_ndtr), t([-11])),
        NAN,
        mp.npdf(-11) / mp.ncdf(-11),
    ),
    "polygamma at a large order": (
        lambda: torch.polygamma(200, t(171)) * 1e75,
        NAN,
        mp.polygamma(200, 171) * 1e75,
    ),
    "trigamma at a pole": (lambda: torch.polygamma(1, t(-1, f32)), 1.29137e15, INF),
    "complex sigmoid": (lambda: t([-2178 - 78j] * 8, c128).sigmoid()[0].real, NAN, 0),
    "i0 at infinity": (lambda: t(-INF).i0(), NAN, INF),
    "i1 at infinity": (lambda: torch.special.i1(t(-INF)), NAN, -INF),
    "sinc of a huge number": (lambda: t(8e307).sinc(), NAN, 0),
    "zeta of a huge number": (lambda: torch.special.zeta(t(1.6e16), 1.5), NAN, 0),
    "igamma of huge numbers": (lambda: torch.igamma(t(8e307), t(5e154)), NAN, 0),
    # Every slope from 2 to 6 is valid.
    "quantile in q": (lambda: nth(1, t([1.5, 0.5, -2.5]).quantile, t(0.5)), 0, 2),
    "log_ndtr in its tail": (lambda: nth(1, torch.special.log_ndtr, t(-4967, f32)), 1189, 4967),
    "erfcx in its tail": (lambda: nth(1, torch.special.erfcx, t(1.7e11)) * 1e23, 0, -1.952),
    "batch_norm of a huge number": (
        lambda: backward(
            lambda w: F.batch_norm(t([[4e24], [0]], f32), None, None, w, training=True)[0],
            t([1], f32),
        ),
        0,
        1,
    ),
    "pow of a negative base": (lambda: jacrev(jacfwd(lambda x: x ** t(3)))(t(-1)), NAN, -6),
    "roll of scalars under vmap": (lambda: vmap(lambda x: x.roll(1))(t([1, 2]))[0], 2, 1),
    "complex pinv under aot_eager": (compiled_pseudoinverse, -1, 1),
    "igamma of a NaN": (lambda: torch.igamma(t(INF), t(NAN)), 0, NAN),
    "cumsum into integers": (
        lambda: torch.cumsum(t([0.5, 0.5]), 0, out=t([0, 0], torch.long))[1],
        0,
        1,
    ),
    "cumprod into integers": (
        lambda: torch.cumprod(t([0.5, 2]), 0, out=t([0, 0], torch.long))[1],
        0,
        1,
    ),
}


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_number(name):
    compute, known, right = WRONG[name]
    got = float(compute().detach())
    assert_known_wrong(got, known, right)


# name: (what PyTorch gives, the right value, the relative error)
IMPRECISE = {
    "trigamma": (lambda: torch.polygamma(1, t(1)), mp.zeta(2), 4.8e-10),
    "digamma's derivative": (lambda: nth(1, torch.digamma, t(1)), mp.zeta(2), 4.8e-10),
    "igamma": (
        lambda: torch.igamma(t(24.5), t(27)),
        mp.gammainc(24.5, 0, 27, regularized=True),
        4.6e-10,
    ),
    "celu": (lambda: nth(1, partial(F.celu, alpha=0.4), t(-1)), mp.exp(-2.5), 2.2e-8),
}


@pytest.mark.parametrize("name", IMPRECISE)
def test_too_few_digits(name):
    compute, right, error = IMPRECISE[name]
    assert abs(compute().item() / float(right) - 1) == pytest.approx(error, rel=0.1)


def test_median_of_a_broadcast_tensor_reads_the_memory_beside_it():
    x = t([5, 1, 2])[:1].expand(3)
    assert x.median(0).values.item() == 2
    assert x.contiguous().median(0).values.item() == 5


def test_the_tangent_of_ldexp_has_another_dtype():
    assert tangent(lambda x: x.ldexp(t([1], torch.long)), t([1], f16)).dtype == f32


def reverse_over_forward(f, x):
    return backward(lambda x: dual(f, x), x)


def stacked_gradient(f, x):
    y = f(x)
    return torch.autograd.grad(y, x, torch.ones(3, *y.shape), True, True, is_grads_batched=True)[0]


def eigh_pullbacks(cotangents):
    a = t([[1]], c128).requires_grad_()
    seeds = [t([[1], [1]]).requires_grad_(), cotangents]
    first = torch.autograd.grad(linalg.eigh(a), a, seeds, True, True, is_grads_batched=True)[0]
    return torch.autograd.grad(first.real.sum(), seeds)[1]


INPLACE = "modified by an inplace operation"
EMPTY = torch.zeros(0, dtype=torch.long)
ONES = (t([[2]]), t([[[1]]]))
EYE = torch.eye(2, dtype=torch.float64)

# name: (a valid call, its error)
RAISES = {
    "matrix_exp of transposed batch axes": (
        lambda: torch.ones(2, 2, 2, 2).transpose(0, 1).matrix_exp(),
        "view size",
    ),
    "where": (lambda: backward(lambda x: x.where(YES, t([1j], c128)).real, t([1])), "is_complex"),
    "logaddexp": (
        lambda: backward(lambda x: t([1j], c128).logaddexp(x).real, t([1])),
        "is_complex",
    ),
    "masked_fill": (
        lambda: backward(lambda x: t([1j], c128).masked_fill(YES, x).real, t(1)),
        "is_complex",
    ),
    "masked_fill in forward mode": (
        lambda: tangent(lambda x: t([1]).masked_fill(YES, x), t(2, c128), t(1j, c128)),
        "without overflow",
    ),
    "hypot_": (lambda: backward(vmap(lambda x: (-x).hypot_(x)), t([1, 2])), INPLACE),
    "cumprod_": (lambda: backward(vmap(lambda x: (-x).cumprod_(0)), t([[1], [2]])), INPLACE),
    "pow_": (lambda: backward(vmap(lambda x: (2 * x).pow_(x)), t([1, 2])), INPLACE),
    "ldexp_": (
        lambda: backward(vmap(lambda x: (-x).ldexp_(t(1, torch.long))), t([[1], [2]])),
        INPLACE,
    ),
    "flip": (lambda: vmap(lambda x: x.flip(-1))(t([1, 2])), "out of range"),
    "squeeze": (lambda: vmap(lambda x: x.squeeze(-1))(t([1, 2])), "out of range"),
    "unfold": (
        lambda: batched_second_derivative(lambda x: x.unfold(0, 1, 3), t(1)),
        "out of range",
    ),
    "softmax": (lambda: reverse_over_forward(lambda x: x.softmax(0), t([1])), INPLACE),
    "log_softmax": (lambda: reverse_over_forward(lambda x: x.log_softmax(0), t([1])), INPLACE),
    "logsumexp": (lambda: reverse_over_forward(lambda x: x.logsumexp(0), t([1])), INPLACE),
    "norm": (lambda: reverse_over_forward(partial(linalg.vector_norm, ord=1), t([1])), INPLACE),
    "cross_entropy": (
        lambda: reverse_over_forward(partial(F.cross_entropy, target=t(0, torch.long)), t([1])),
        INPLACE,
    ),
    "normalize": (lambda: reverse_over_forward(partial(F.normalize, p=1, dim=0), t([1])), INPLACE),
    "attention": (
        lambda: reverse_over_forward(lambda x: F.scaled_dot_product_attention(x, x, x), t([[1]])),
        INPLACE,
    ),
    "cosine_similarity": (
        lambda: reverse_over_forward(
            partial(backward, partial(F.cosine_similarity, x2=t([1]), dim=0), create_graph=True),
            t([1]),
        ),
        INPLACE,
    ),
    "std": (
        lambda: reverse_over_forward(
            partial(backward, partial(torch.std, dim=0), create_graph=True), t([1, 2])
        ),
        INPLACE,
    ),
    "det": (lambda: jacfwd(jacrev(linalg.det))(t([[0]])), "singular"),
    "conv_transpose1d": (
        lambda: nth(3, lambda x: F.conv_transpose1d(x, x, None, 2, 0, 1).square(), t([[[1, 2]]])),
        "output_padding is not supported",
    ),
    "embedding": (
        lambda: nth(2, lambda w: F.embedding(EMPTY, w).square(), t([[1]])),
        "cannot reshape",
    ),
    "logcumsumexp": (lambda: tangent(lambda x: x.logcumsumexp(1), t([[]])), "non-zero size"),
    "lstsq": (
        lambda: vmap(lambda a, b: linalg.lstsq(a, b)[0], 1)(torch.ones(2, 4, 1), torch.ones(2, 4)),
        "should match",
    ),
    "solve": (lambda: vmap(linalg.solve)(EYE.expand(2, 2, 2, 2), EYE), "Incompatible"),
    "solve, forward under vmap": (
        lambda: vmap(lambda *ts: jvp(partial(linalg.solve, left=False), ONES, ts)[1])(
            *(one.expand(4, *one.shape) for one in ONES)
        ),
        "different size",
    ),
    "cdist, batched and differentiated": (
        lambda: backward(
            lambda v: pulled(partial(torch.cdist, x2=t([[[1]]]), p=2.0), t([[[2]]]), v),
            t([[[[1]]]]),
        ),
        "invalid gradient",
    ),
    "complex eigh, reverse over forward": (
        lambda: reverse_over_forward(lambda a: linalg.eigh(a)[1].abs(), t([[1]], c128)),
        "specified up to multiplication",
    ),
    "complex eigh, batched and differentiated": (
        lambda: eigh_pullbacks(t([[[1]], [[1]]], c128).requires_grad_()),
        "isFloatingType",
    ),
    "matrix_exp of an empty batch": (
        lambda: stacked_gradient(
            partial(backward, torch.matrix_exp, create_graph=True),
            torch.ones(0, 1, 1).requires_grad_(),
        ),
        "as_strided",
    ),
    "max_pool2d's decomposition": (
        lambda: decomposed(aten.max_pool2d_with_indices)(torch.ones(0, 1, 4, 4), [2, 2]),
        "cannot reshape",
    ),
}


@pytest.mark.parametrize("name", RAISES)
def test_a_valid_call_raises(name):
    compute, message = RAISES[name]
    with pytest.raises((RuntimeError, IndexError), match=message):
        compute()


@pytest.mark.slow
def test_inductor_cannot_add_a_conjugated_cotangent():
    def gradient(f):
        x = t([1j, 2], c128).requires_grad_()
        return torch.autograd.grad(f(x), x, [torch.ones_like(x)] * 2)[0].tolist()

    def fork(x):
        y = 2 * x
        return y.conj(), y.clone()

    assert gradient(fork) == [4, 4]
    with pytest.raises(RuntimeError, match="conjugate view"):
        gradient(torch.compile(fork))


# name: (operator, shape, dtype, other arguments)
SPECIALISED = {
    "slice": (aten.slice.Tensor, [7], f32, [0, 1, 4]),
    "split": (aten.split.Tensor, [7], f32, [2]),
    "unbind": (aten.unbind.int, [3], f32, [0]),
    "complex mean": (aten.mean.dim, [3], c128, [[0]]),
    "adaptive_avg_pool2d": (aten._adaptive_avg_pool2d.default, [1, 5, 7], f32, [[3, 2]]),
    "adaptive_avg_pool2d's loop": (aten._adaptive_avg_pool2d.default, [1, 7, 3], f32, [[2, 5]]),
    "view": (aten.view.default, [3, 2], f32, [[3, 2, 1, -1]]),
    "max_pool2d": (
        aten.max_pool2d_with_indices.default,
        [1, 5, 7],
        f32,
        [[2, 2], [3, 3], [0, 0], [2, 2], True],
    ),
}


@pytest.mark.parametrize("name", SPECIALISED)
def test_a_decomposition_guards_on_a_size(name):
    op, shape, dtype, arguments = SPECIALISED[name]
    x = torch.ones(shape, dtype=dtype)
    graph = make_fx(lambda x: decomposition_table[op](x, *arguments), tracing_mode="symbolic")(x)
    fake = next(iter(graph.graph.nodes)).meta["val"]

    def admitted(size):
        other = torch.ones([*shape[:-1], size], dtype=dtype)
        op(other, *arguments)
        return fake.fake_mode.shape_env.evaluate_guards_for_args(
            [fake], [other], ignore_static=False
        )

    assert admitted(shape[-1])
    assert not all(map(admitted, [4 - 2 * (name == "slice"), 8, 12]))


@pytest.mark.skipif(
    torch.backends.cpu.get_cpu_capability() != "AVX512", reason="only that kernel is wrong"
)
def test_gelu_at_infinity():
    assert F.gelu(t([INF, 0], f32))[0].isnan()


def test_sums_that_are_kept_in_bf16():
    indices, rows = torch.zeros(1000, dtype=torch.long), t([[1, -1]] * 1000, bf16)
    assert backward(partial(F.embedding, indices), t([[1]], bf16)).item() == 256
    assert backward(partial(F.layer_norm, rows, (2,), t([1, 1], bf16)), t([0, 0], bf16))[0] == 256


# Each has a gradient well within the range of f32.
OVERFLOWS = {
    "atan2": (lambda x: x.atan2(t(2e-21, f32)), 1e-21),
    "cholesky_inverse": (torch.cholesky_inverse, [[6.6e-12]]),
    "cholesky_solve": (t([[1]], f32).cholesky_solve, [[5.6e-12]]),
    "svd": (lambda x: linalg.svd(x)[0], [[6e20, -7e20], [7e20, -3e20]]),
    "vector_norm": (partial(linalg.vector_norm, ord=-1), [1e-37]),
    "normalize": (partial(F.normalize, p=3, dim=0), [1e21, 2e21]),
    "std": (torch.std, [-1.7e38, -1.7e38, -1.7e38, 1e38]),
}


@pytest.mark.parametrize("name", OVERFLOWS)
def test_an_intermediate_overflows_in_f32(name):
    f, x = OVERFLOWS[name]
    assert not backward(f, t(x, f32)).isfinite().all()


ENDLESS_SERIES = """
import signal, torch

print(torch.polygamma(2, torch.tensor(-1000.25).double()).item(), flush=True)
signal.alarm(2)
torch.polygamma(2, torch.tensor(-3e11 - 0.25, dtype=torch.float64))
"""


def test_polygamma_takes_a_step_for_each_unit_below_zero(python):
    result = python("-c", ENDLESS_SERIES)
    assert float(result.stdout) == pytest.approx(float(mp.psi(2, -1000.25)), 1e-3)
    assert result.returncode == -signal.SIGALRM
