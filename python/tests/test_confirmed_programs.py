"""The faults that random programs led to in PyTorch, each shown with PyTorch alone."""

import pytest
import torch
from torch.func import jacfwd, jacrev, vmap

from pinned import assert_known_wrong, pinned_torch
from test_confirmed_torch import INPLACE, NAN, backward, c128, t, tangent

pytestmark = pinned_torch

YES = t([True], torch.bool)


def compiled_pseudoinverse():
    """Its product with the matrix should be the identity."""
    tall = t([[1j, 0], [0, 1], [1, 1j]], c128)
    return (torch.compile(torch.linalg.pinv, backend="aot_eager")(tall) @ tall)[1, 1].real


# name: (what PyTorch gives, what that is known to be, the right value)
WRONG = {
    "pow of a negative base": (lambda: jacrev(jacfwd(lambda x: x ** t(3)))(t(-1)), NAN, -6),
    "roll of scalars under vmap": (lambda: vmap(lambda x: x.roll(1))(t([1, 2]))[0], 2, 1),
    "complex pinv under aot_eager": (compiled_pseudoinverse, -1, 1),
}


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_number(name):
    compute, known, right = WRONG[name]
    assert_known_wrong(compute().item(), known, right)


def batched_second_derivative(f, x):
    cotangent = t([1]).requires_grad_()
    gradient = backward(f, x, cotangent, create_graph=True)
    return torch.autograd.grad(gradient, cotangent, t([1, 2]), is_grads_batched=True)


# name: (a valid call, its error)
RAISES = {
    "matrix_exp": (lambda: torch.ones(2, 2, 2, 2).transpose(0, 1).matrix_exp(), "view size"),
    "where": (lambda: backward(lambda x: x.where(YES, t([1j], c128)).real, t([1])), "is_complex"),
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
}


@pytest.mark.parametrize("name", RAISES)
def test_a_valid_call_raises(name):
    compute, message = RAISES[name]
    with pytest.raises((RuntimeError, IndexError), match=message):
        compute()
