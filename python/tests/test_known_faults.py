"""Faults of the pinned libraries, each found from one ordinary random input."""

import math

import jax
import jax.numpy as jnp
import mpmath
import numpy as np
import pytest
import torch

import gradvet
from pinned import pinned_jax, pinned_torch


def normal(*shape):
    return torch.randn(shape, dtype=torch.float64)


def test_forward_mode_of_cholesky_inverse():
    factor = normal(2, 2).tril() / 4 + 2 * torch.eye(2)
    report = gradvet.check(lambda x: torch.cholesky_inverse(x.tril()).sum(), factor, order=1)
    assert report.verdicts["reverse"] == "pass"
    assert report.verdicts["forward"] == "fail"
    script = report["forward"].findings[0].script()
    with pytest.raises(AssertionError):
        exec(script, {})


def test_second_derivative_of_sinc_at_zero():
    report = gradvet.check(torch.sinc, normal(5))
    assert report.verdicts["reverse"] == report.verdicts["forward"] == "pass"
    finding = report["second-order"].findings[0]
    x, seed, *_ = finding.inputs.values()
    assert x.item() == 0
    assert math.isnan(finding.entry.got)
    assert finding.entry.expected == pytest.approx(-(math.pi**2) / 3 * seed.item(), rel=1e-4)


class Sine(torch.autograd.Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(x):
        return x.sin()

    @staticmethod
    def setup_context(ctx, inputs, output):
        ctx.save_for_backward(*inputs)
        ctx.save_for_forward(*inputs)

    @staticmethod
    def backward(ctx, grad):
        return grad * ctx.saved_tensors[0].cos()

    @staticmethod
    def jvp(ctx, tangent):
        return tangent * ctx.saved_tensors[0].cos()


def test_jvp_of_jvp_of_a_custom_function_is_the_librarys_fault():
    (finding,) = gradvet.check(Sine.apply, normal(5)).findings
    assert (finding.check, finding.cause) == ("second-order", "library")
    assert finding.entry.got == 0
    x, seed, *_ = finding.inputs.values()
    # PyTorch loses both derivatives of `tangent * cos(x)`, and a finding may name either.
    slopes = {"x[0]": -np.sin(x.item()) * seed.item(), "tangent[0]": np.cos(x.item())}
    truth = slopes[finding.entry.label.rpartition("/ d ")[2]]
    assert finding.entry.expected == pytest.approx(truth, rel=1e-6)


class Square(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * x

    @staticmethod
    def backward(ctx, grad):
        return SquareBackward.apply(grad, *ctx.saved_tensors)


class SquareBackward(torch.autograd.Function):
    @staticmethod
    def forward(ctx, grad, x):
        ctx.save_for_backward(grad, x)
        return 2 * x * grad

    @staticmethod
    def backward(ctx, outer):
        grad, x = ctx.saved_tensors
        return 2 * x * outer, 2 * grad * outer


def test_a_batched_gradient_that_drops_the_graph_is_the_librarys_fault():
    x = normal(3).requires_grad_()
    assert torch.autograd.gradgradcheck(Square.apply, x, check_batched_grad=True)
    report = gradvet.check(Square.apply, x)
    assert report.verdicts["second-order"] == "pass"
    assert [(f.check, f.cause, f.entry.got) for f in report.findings] == [("batched", "library", 0)]


@pinned_jax
@pytest.mark.parametrize("x64", [False, True])
def test_gradient_of_digamma_far_below_zero(x64):
    with jax.enable_x64(x64):
        x = jnp.asarray(np.random.uniform(0.5, 3, 5))
        finding = gradvet.check(jax.scipy.special.digamma, x, checks=["reverse"]).findings[0]
    point = finding.inputs["x"].item()
    assert point < 0
    assert finding.entry.expected == pytest.approx(float(mpmath.psi(1, point)), rel=1e-2)


@pinned_torch
def test_attention_at_a_row_that_is_masked_wholly():
    q, k, v = torch.randn(3, 1, 1, 2, 4)
    mask = torch.tensor([[0.0, torch.finfo(torch.float32).min], [0.0, 0.0]])
    attention = torch.nn.functional.scaled_dot_product_attention
    args, options = (q, k, v.requires_grad_(), mask), {"checks": ["reverse"]}
    assert gradvet.check(lambda *xs: attention(*xs), *args, explore=False, **options).ok
    report = gradvet.check(lambda *xs: attention(*xs), *args, **options)
    assert report.verdicts == {"reverse": "fail"}


@pinned_torch
@pytest.mark.slow
def test_compiled_dropout_that_is_computed_again():
    fn = torch.compile(lambda x, w: torch.nn.functional.dropout(x @ w).tanh())
    with torch._functorch.config.patch(activation_memory_budget=0):
        report = gradvet.check(fn, torch.randn(4, 4), torch.randn(4, 4), checks=["reverse"])
    assert report.verdicts == {"reverse": "fail"}
