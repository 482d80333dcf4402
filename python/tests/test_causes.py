"""Whose a fault is, where the graph is cut, and how a report tells it."""

import jax
import jax.numpy as jnp
import pytest
import torch
from torch import nn
from torch.nn import functional

import gradvet
from pinned import pinned_jax, pinned_torch

QUICK = {"checks": ["reverse"], "explore": False}


class Square(torch.autograd.Function):
    """Its first derivatives are right, and its second are not."""

    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * x

    @staticmethod
    def backward(ctx, grad):
        (x,) = ctx.saved_tensors
        return grad * (x + x.detach())


def doubled(x):
    class Doubled(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: x.sin())
        backward = staticmethod(lambda ctx, grad: 2 * grad * x.cos())

    return Doubled.apply(x)


@pinned_torch
@pytest.mark.slow
def test_layer_norm_is_blamed_in_a_few_lines():
    model, x = nn.Sequential(nn.Linear(4, 4), nn.LayerNorm(4)), torch.randn(3, 4)
    report = gradvet.check(model, x)
    blamed = {(finding.cause, finding.location) for finding in report.findings}
    assert blamed == {("library", "torch.nn.functional.layer_norm")}
    assert len(str(report).splitlines()) <= 20
    assert str(report).endswith("all the library's")
    noted = gradvet.assert_gradients(model, x, library_faults="note", explore=False)
    assert "layer_norm" in " ".join(noted["second-order"].notes)


@pinned_torch
@pytest.mark.parametrize("own", [doubled, Square.apply, lambda x: x * x.detach()])
@pytest.mark.slow
def test_a_fault_beside_the_librarys_stays_the_users(own):
    def fn(x):
        return functional.layer_norm(own(x), (4,))

    report = gradvet.check(fn, torch.randn(3, 4), library_faults="note")
    assert report.findings
    assert all(finding.cause != "library" for finding in report.findings)


def test_a_wrong_gradient_of_the_library_can_be_a_note():
    def loss(x):
        return functional.ctc_loss(x, torch.tensor([[1, 2]]), [5], [2])

    x, options = torch.randn(5, 1, 3).log_softmax(-1), {"order": 1, "explore": False}
    (finding,) = gradvet.check(loss, x, **options).findings
    assert (finding.cause, finding.location) == ("library", "torch.nn.functional.ctc_loss")
    gradvet.assert_gradients(loss, x, library_faults="note", **options)
    assert not gradvet.check(lambda x: doubled(loss(x)), x, library_faults="note", **options).ok


@pinned_jax
def test_an_operator_of_jax_is_blamed():
    singular = jnp.array([[1, 2, -1], [0.5, 1, 3], [1, 2, -1]])
    report = gradvet.check(lambda a: 2 * jnp.linalg.det(a), singular, **QUICK)
    (finding,) = report.findings
    assert finding.cause == "library"
    assert "det" in finding.location


def without_grad(x):
    with torch.no_grad():
        other = x.clone()
    return x * other


@pytest.mark.parametrize(
    ("fn", "how"),
    [
        (lambda x: x * x.detach(), "detach"),
        (lambda x: x * x * x.data, "data"),
        (without_grad, "no_grad"),
    ],
)
def test_a_cut_is_no_constant_factor(fn, how):
    report = gradvet.check(fn, torch.randn(5), order=1)
    assert {finding.cause for finding in report.findings} == {"cut-graph"}
    assert report.findings[0].location.startswith(f"{how} at {__file__}:")
    assert str(report).count("FAIL") == 1


def test_a_harmless_cut_is_not_named():
    def fn(x, wrong):
        shifted = x - x.max().detach()
        return wrong(shifted.softmax(-1))

    def halved(x):
        return x * x.detach()

    x, options = torch.randn(5), {"checks": ["reverse"]}
    (finding,) = gradvet.check(fn, x, halved, **options).findings
    assert finding.location == f"detach at {__file__}:{halved.__code__.co_firstlineno + 1}"
    (finding,) = gradvet.check(fn, x, doubled, **options).findings
    assert (finding.cause, finding.location) == ("constant-factor", None)


def test_a_stopped_gradient_is_no_constant_factor():
    report = gradvet.check(lambda x: x * jax.lax.stop_gradient(x), jnp.array([0.5, 2.0]), order=1)
    assert {finding.cause for finding in report.findings} == {"cut-graph"}
    assert report.findings[0].location.startswith(f"stop_gradient at {__file__}:")


def test_what_shows_at_the_given_input_comes_first_and_says_so():
    class Op(Square):
        @staticmethod
        def backward(ctx, grad):
            grad.add_(0).mul_(2)
            (x,) = ctx.saved_tensors
            return grad * x.clamp(-30, 30)

    report = gradvet.check(Op.apply, torch.randn(4), checks=["reverse", "purity"], thorough=True)
    order = [(finding.check, finding.at_given_input) for finding in report.findings]
    assert order == [("purity", True), ("reverse", False)]
    assert str(report).splitlines()[0].endswith("(shows at the given input)")


def test_arguments_that_do_not_matter_are_not_printed():
    def fn(x, scale, offset):
        return doubled(x) * scale + offset

    (finding,) = gradvet.check(fn, *torch.randn(3, 4), checks=["reverse"]).findings
    printed = [line.split()[0] for line in str(finding).splitlines()]
    assert {"x", "scale"} <= set(printed)
    assert "offset" in finding.inputs
    assert "offset" not in printed
