"""The faults that docs/findings.md lists for JAX, each shown with JAX alone.

A right value is a closed form or mpmath's. When a release fixes a fault, its test fails, and the
fault comes off the list.
"""

import math

import jax
import jax.numpy as jnp
import mpmath as mp
import pytest
from jax import grad
from jax.scipy import special

pytestmark = pytest.mark.skipif(jax.__version__ != "0.12.1", reason="these are 0.12.1's faults")

NAN = math.nan
a = jnp.array

# name: (what JAX gives, what that is known to be, the right value)
WRONG = {
    "digamma": (lambda: grad(special.digamma)(-12.25), -0.0783, mp.psi(1, -12.25)),
    "det": (lambda: grad(jnp.linalg.det)(a([[1, 2, -1], [0.5, 1, 3], [1, 2, -1]]))[0, 1], 0, 3.5),
    "complex power at 0": (lambda: jax.jvp(lambda z: z ** a(0j), [0j], [1 + 0j])[1].real, NAN, 0),
    "the norm of nothing": (
        lambda: grad(lambda v: jax.vjp(jnp.linalg.vector_norm, a([]))[1](v)[0].sum())(1.0),
        NAN,
        0,
    ),
    "all": (lambda: jnp.all(a([1j])), 0, 1),
    "floor_divide": (lambda: a(-1.7e-307) // a(1.6e-307), -1, -2),
    "complex power": (lambda: (a([112 - 89j], "complex64") ** a([-239 + 163j], "complex64"))[0].real, NAN, 0),
}


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_number(name):
    compute, known, right = WRONG[name]
    with jax.enable_x64(True):
        got = float(compute())
    assert got == pytest.approx(known, rel=2e-3, nan_ok=True), f"right is {right}"
    assert got != pytest.approx(float(right), rel=0.1, nan_ok=True)
