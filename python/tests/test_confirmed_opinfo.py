"""The faults that PyTorch's own catalogs led to, each shown with PyTorch alone."""

from functools import partial

import pytest
import torch
import torch.nn.functional as F
from torch.autograd import forward_ad
from torch.func import jacfwd, jacrev, vmap

from pinned import assert_known_wrong, pinned_torch
from test_confirmed_torch import INPLACE, NAN, backward, c128, nth, reverse_over_forward, t, tangent

pytestmark = pinned_torch

FIRST, NO = t([0], torch.long), t([False], torch.bool)


def chunked(x):
    """log(1 + eˣ), whose derivatives at 1 are σ(1) = 0.7311 and 0.1966."""
    options = torch.nn.LinearCrossEntropyOptions()
    return F.linear_cross_entropy(x, t([[1], [2]]), FIRST, options=options)


def beside(f):
    """`f` plus the identity, so that a lost graph shows as a missing term."""
    return lambda x: f(x).sum() + x.sum()


def written(f, out, **options):
    f(**options, out=out)
    return out


def last_replaced(source):
    return vmap(lambda x, it: x.select_scatter(it, -1, 2))(t([[1, 2, 3]]), source)[0, 2]


# name: (what PyTorch gives, what that is known to be, the right value)
WRONG = {
    "as_strided_scatter": (
        lambda: nth(1, lambda x: x.as_strided_scatter(t([5]), [1], [1], 0), t([1, 2]))[0],
        1,
        0,
    ),
    "select_scatter under vmap": (lambda: backward(last_replaced, t([1])), 3, 1),
    "index_reduce": (
        lambda: nth(
            1, partial(t([0]).index_reduce, 0, FIRST, reduce="amax", include_self=False), t([0])
        ),
        0.5,
        1,
    ),
    "chunked cross entropy in forward mode": (lambda: tangent(chunked, t([[1]])), 0, 0.7311),
    "chunked cross entropy at second order": (
        lambda: backward(beside(partial(backward, chunked, create_graph=True)), t([[1]])) - 1,
        0,
        0.1966,
    ),
    "chunked cross entropy under vmap": (
        lambda: backward(beside(vmap(chunked)), t([[[1]]])) - 1,
        0,
        0.7311,
    ),
    "softshrink": (lambda: nth(1, partial(F.softshrink, lambd=0), t(0)), 0, 1),
    "hardshrink": (lambda: nth(1, partial(F.hardshrink, lambd=0), t(0)), 0, 1),
    "nextafter": (lambda: nth(1, lambda x: x.nextafter(t(1)), t(1)), 0, 1),
    "normalize by a count": (lambda: nth(1, partial(F.normalize, p=0, dim=0), t([0])), 1e12, 1),
    "complex logaddexp": (
        lambda: nth(1, lambda x: x.logaddexp(t(1000 + 1j, c128)).real, t(0, c128)).real,
        NAN,
        0,
    ),
    "std of one element": (
        lambda: backward(
            partial(backward, partial(torch.std, correction=0), t([1]), create_graph=True), t(1)
        ),
        NAN,
        0,
    ),
    "masked std of one element": (
        lambda: nth(1, partial(torch.masked.std, correction=0), t([1])),
        NAN,
        0,
    ),
    "polar at third order": (
        lambda: jacrev(jacfwd(jacrev(lambda x: torch.linalg.polar(x)[1].sum())))(t([[1]])),
        NAN,
        0,
    ),
    "poisson_nll_loss in a target of 0": (
        lambda: nth(1, partial(F.poisson_nll_loss, t([1]), full=True), t([0])),
        NAN,
        -1,
    ),
    "pdist at third order": (lambda: nth(3, F.pdist, t([[1], [2]]))[0], NAN, 0),
    "unbind_copy into out": (
        lambda: backward(beside(lambda x: written(torch.unbind_copy, (t(0),), input=x)[0]), t([1])),
        1,
        2,
    ),
    "index_fill under vmap": (
        lambda: vmap(partial(t([0]).index_fill, 0, FIRST))(t([1, 2]))[0],
        2,
        1,
    ),
    "ihfftn into out": (
        lambda: written(torch.fft.ihfftn, t([0] * 5, c128), input=t([1]), s=[8])[0].real,
        0,
        0.125,
    ),
}


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_number(name):
    compute, known, right = WRONG[name]
    got = float(compute().detach())
    assert_known_wrong(got, known, right)


def test_flash_attention_leaves_outputs_unwritten_for_a_transposed_query():
    attention = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu
    x = t([[[[1, 2], [3, 4]]]])
    assert not attention(x.mT, x, x)[0].allclose(attention(x.mT.contiguous(), x, x)[0])


def test_hardsigmoid_in_f64_has_the_slope_of_f32():
    assert nth(1, F.hardsigmoid, t(1)).item() == t(1 / 6, torch.float32).item() != 1 / 6


def test_the_second_derivative_of_binary_cross_entropy_has_an_epsilon_in_it():
    # The gradient for a target of 1 is −c / x, so its slope in c is −1 / x.
    loss = partial(F.binary_cross_entropy, target=t([1]))
    got = backward(partial(backward, loss, t([1e-6]), create_graph=True), t(1))
    assert got.item() / -1e6 - 1 == pytest.approx(-1e-6, rel=0.01)


def test_cosine_embedding_loss_has_two_third_derivatives():
    def loss(x):
        return F.cosine_embedding_loss(x * t([1, 0]) + t([0, 1]), t([1, 0]), t(1))

    # It is 1 − x / sqrt(x² + 1), whose third derivative at 0 is 3.
    assert jacrev(jacrev(jacrev(loss)))(t(0)).item() == pytest.approx(3)
    assert jacfwd(jacrev(jacfwd(loss)))(t(0)).item() != pytest.approx(3, rel=0.1)


def two_backward_passes(f, x):
    y = f(x.requires_grad_()).sum()
    y.backward(retain_graph=True)
    y.backward()


def copysign_at_third_order():
    def gradient(x):
        return torch.autograd.grad(x.copysign(t([1])), x, x, create_graph=True)[0]

    x = t([1]).requires_grad_()
    with forward_ad.dual_level():
        third = forward_ad.unpack_dual(gradient(forward_ad.make_dual(x, x * 1))).tangent
    return torch.autograd.grad(third, x)


def ones(*shape):
    return torch.ones(shape, dtype=torch.float64)


# name: (a valid call, its error)
RAISES = {
    "sgn": (lambda: two_backward_passes(torch.sgn, t([1])), "ZeroTensors are immutable"),
    "max_pool3d": (
        lambda: backward(
            partial(F.max_pool3d, kernel_size=(3, 2, 1), stride=(1, 2, 1)),
            ones(1, 4, 4, 1),
            ones(4).as_strided((1, 2, 2, 1), (4, 1, 2, 2)),
        ),
        "Unsupported memory format",
    ),
    "max_unpool2d": (
        lambda: backward(
            partial(F.max_unpool2d, indices=torch.arange(4).view(1, 2, 2).mT, kernel_size=2),
            ones(1, 2, 2),
        ),
        "view size is not compatible",
    ),
    "stft": (
        lambda: backward(
            partial(torch.stft, n_fft=4, window=ones(4), center=False, return_complex=False),
            ones(4),
            ones(7)[1:].view(3, 1, 2),
        ),
        "storage_offset divisible by 2",
    ),
    "interpolate to nothing": (
        lambda: nth(1, partial(F.interpolate, scale_factor=0.6, mode="area"), ones(1, 1, 1, 1)),
        "non-zero size",
    ),
    "channels_last under vmap": (
        lambda: vmap(lambda x: x.float(memory_format=torch.channels_last))(ones(2, 1, 1, 1, 1)),
        "required rank 4",
    ),
    "view_as_complex under vmap": (
        lambda: vmap(torch.view_as_complex, 2)(ones(1, 2, 3)),
        "last dimension with stride 1",
    ),
    "renorm": (lambda: reverse_over_forward(lambda x: x.renorm(1, 0, 0.5), t([[1]])), INPLACE),
    "copysign": (copysign_at_third_order, INPLACE),
    "eig": (
        lambda: reverse_over_forward(lambda x: sum(torch.linalg.eig(x)).real, t([[1]])),
        "specified up to multiplication",
    ),
}


@pytest.mark.parametrize("name", RAISES)
def test_a_valid_call_raises(name):
    compute, message = RAISES[name]
    with pytest.raises(RuntimeError, match=message):
        compute()
