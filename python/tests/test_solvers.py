"""Solvers whose gradients are exact to their own tolerance, and no further."""

from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch

import gradvet
from gradvet._function import Function
from gradvet._jax.function import x64

TOLERANCE, RTOL = 1e-6, 1e-5
QUICK = {"checks": ["reverse"], "explore": False, "isolate": False}
MATRIX = np.array([[-0.4, 1.5, 0.2], [-1.1, -0.3, 0.6], [0.3, -0.8, -0.5]])
START = np.array([1.0, -0.5, 0.8])


def judge(solve, arguments, identity_with_factor):
    """The solver passes in few calls, and fails with an error of ten times `RTOL`."""
    # A counter inside a JAX function would count only its traces.
    with mock.patch.object(Function, "call", autospec=True, side_effect=Function.call) as calls:
        gradvet.assert_gradients(solve, *arguments, rtol=RTOL, **QUICK)
    assert 0 < calls.call_count <= 200
    wrong = identity_with_factor(1 + 10 * RTOL)
    report = gradvet.check(lambda a, b: wrong(solve(a, b)), *arguments, wrt="b", rtol=RTOL, **QUICK)
    assert report.verdicts["reverse"] == "fail"


def in_torch(factor):
    class Scaled(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: x.clone())
        backward = staticmethod(lambda ctx, grad: grad * factor)

    return Scaled.apply


def in_jax(factor):
    identity = jax.custom_vjp(lambda x: x)
    identity.defvjp(lambda x: (x, None), lambda _, grad: (grad * factor,))
    return identity


@pytest.mark.slow
def test_torchdiffeq_adjoint():
    torchdiffeq = pytest.importorskip("torchdiffeq")

    def solve(a, y):
        times, limits = y.new_tensor([0, 1]), {"rtol": TOLERANCE, "atol": TOLERANCE}
        return torchdiffeq.odeint_adjoint(
            lambda t, y: (a @ y).tanh(), y, times, adjoint_params=(a,), **limits
        )[-1]

    judge(solve, (torch.tensor(MATRIX), torch.tensor(START)), in_torch)


@pytest.mark.parametrize("adjoint", ["RecursiveCheckpointAdjoint", "BacksolveAdjoint"])
@pytest.mark.slow
def test_diffrax_adjoints(adjoint):
    diffrax = pytest.importorskip("diffrax")

    def field(t, y, a):
        return jnp.tanh(a @ y)

    def solve(a, y):
        return diffrax.diffeqsolve(
            diffrax.ODETerm(field),
            diffrax.Tsit5(),
            *(0.0, 1.0, 0.1, y, a),
            stepsize_controller=diffrax.PIDController(TOLERANCE, TOLERANCE),
            adjoint=getattr(diffrax, adjoint)(),
        ).ys[-1]

    with x64(True):
        judge(solve, (jnp.array(MATRIX), jnp.array(START)), in_jax)


def test_lineax_conjugate_gradients():
    lineax = pytest.importorskip("lineax")

    def solve(a, b):
        operator = lineax.MatrixLinearOperator(
            a @ a.T + jnp.eye(len(a)), lineax.positive_semidefinite_tag
        )
        return lineax.linear_solve(operator, b, lineax.CG(TOLERANCE, TOLERANCE)).value

    random = np.random.default_rng(0)
    with x64(True):
        a, b = jnp.array(random.normal(size=(40, 40)) / 6), jnp.array(random.normal(size=40))
        judge(solve, (a, b), in_jax)
