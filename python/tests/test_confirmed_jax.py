"""The faults that docs/findings.md lists for JAX, each shown with JAX alone.

A right value is a closed form or mpmath's. When a release fixes a fault, its test fails, and the
fault comes off the list.
"""

import math
import signal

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
    "polygamma": (lambda: special.polygamma(1, -895.25), -0.0011164, mp.psi(1, -895.25)),
    "zeta below -10": (lambda: special.zeta(2.0, -12.25), -0.0783, mp.psi(1, -12.25)),
    "polygamma at a large order": (
        lambda: special.polygamma(200, 171.0) * 1e75,
        NAN,
        mp.psi(200, 171) * 1e75,
    ),
    "zeta of a huge number": (lambda: special.zeta(1.6e16, 1.5), NAN, 0),
    "i0 at infinity": (lambda: special.i0(-math.inf), NAN, math.inf),
    "det": (lambda: grad(jnp.linalg.det)(a([[1, 2, -1], [0.5, 1, 3], [1, 2, -1]]))[0, 1], 0, 3.5),
    "complex power at 0": (lambda: jax.jvp(lambda z: z ** a(0j), [0j], [1 + 0j])[1].real, NAN, 0),
    "the norm of nothing": (
        lambda: grad(lambda v: jax.vjp(jnp.linalg.vector_norm, a([]))[1](v)[0].sum())(1.0),
        NAN,
        0,
    ),
    "all": (lambda: jnp.all(a([1j])), 0, 1),
    "floor_divide": (lambda: a(-1.7e-307) // a(1.6e-307), -1, -2),
    "complex power": (
        lambda: (a([112 - 89j], "complex64") ** a([-239 + 163j], "complex64"))[0].real,
        NAN,
        0,
    ),
}


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_number(name):
    compute, known, right = WRONG[name]
    with jax.enable_x64(True):
        got = float(compute())
    assert got == pytest.approx(known, rel=2e-3, nan_ok=True), f"right is {right}"
    assert got != pytest.approx(float(right), rel=0.1, nan_ok=True)


def test_the_second_derivative_of_erfcx_raises_on_an_array():
    first = grad(lambda x: special.erfcx(x).sum())
    assert first(a([1.0]))[0] == pytest.approx(2 * math.e * math.erfc(1) - 2 / math.pi**0.5, 1e-4)
    with pytest.raises(TypeError, match="select cases must have the same shapes"):
        grad(lambda x: first(x).sum())(a([1.0]))


SECOND_DERIVATIVE_OF_A_CONVOLUTION = """
import jax, jax.numpy as jnp

def loss(x, w):
    y = jax.lax.conv_general_dilated(x, w, [1] * 3, [(1, 1)] * 3, rhs_dilation=[2] * 3)
    return (y * y).sum()

def slope(x, w):
    return sum((g * g).sum() for g in jax.grad(loss, (0, 1))(x, w))

x, w = jnp.ones((1, 2, 3, 4, 1)), jnp.ones((3, 2, 2, 3, 1))
print(float(slope(x, w)), flush=True)
jax.grad(slope, (0, 1))(x, w)
"""


def test_compiling_a_convolution_aborts(python):
    result = python("-c", SECOND_DERIVATIVE_OF_A_CONVOLUTION)
    assert float(result.stdout) > 0
    assert result.returncode == -signal.SIGABRT
