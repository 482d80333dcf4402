"""The faults that docs/findings/jax.md lists, each shown with JAX alone.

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

from pinned import assert_known_wrong, pinned_jax

pytestmark = pinned_jax

NAN = math.nan
a = jnp.array


def third(f):
    return grad(grad(grad(f)))


def standardized(t):
    return jax.nn.standardize(t * a([1, -1]), epsilon=1)[0]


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
    "i1 in bf16, third order": (lambda: third(special.i1)(a(-0.108, jnp.bfloat16)), -2, 0.377),
    "std of one element": (lambda: grad(jnp.std)(a([1.0]))[0], NAN, 0),
    "zeta of a huge number": (lambda: special.zeta(1.6e16, 1.5), NAN, 0),
    "i0 at infinity": (lambda: special.i0(-math.inf), NAN, math.inf),
    "i1 at infinity": (lambda: special.i1(-math.inf), NAN, -math.inf),
    "gammainc at 0": (lambda: special.gammainc(0.0, 0.8), NAN, 1),
    "gammainc of large numbers": (lambda: special.gammainc(1e15, 1e15), 0.3522, 0.5),
    "gammainc of huge numbers in f32": (
        lambda: special.gammainc(jnp.float32(1.5e38), jnp.float32(2.7e7)),
        NAN,
        0,
    ),
    "gammaincc of huge numbers": (lambda: special.gammaincc(7.3e307, 4.7e154), NAN, 1),
    # The function is t / sqrt(t² + 1) = t − t³ / 2 + …
    "standardize at third order": (lambda: third(standardized)(0.0), -1.5, -3),
    "standardize in f16": (
        lambda: grad(lambda x: jax.nn.standardize(x).sum())(a([1], "float16"))[0],
        NAN,
        0,
    ),
    "i1e at third order in f16": (
        lambda: third(special.i1e)(jnp.float16(0.002)),
        NAN,
        mp.diff(lambda x: mp.besseli(1, x) * mp.exp(-x), 0.002, 3),
    ),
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
    assert_known_wrong(got, known, right)


def test_attention_in_f64_has_the_digits_of_f32():
    with jax.enable_x64(True):
        x = a([1.0, 2.0]).reshape(1, 2, 1, 1)
        got = float(jax.nn.dot_product_attention(x, x, x, scale=0.3, is_causal=True)[0, 1, 0, 0])
    assert 1e-8 < abs(got - (1 + 1 / (1 + math.exp(-0.6)))) < 1e-6


ENDLESS_SERIES = """
import signal, jax

jax.config.update("jax_enable_x64", True)
print(jax.scipy.special.gammainc(1e10, 1e10), flush=True)
signal.alarm(3)
print(jax.scipy.special.gammainc(1.5e16, 1.5e16))
"""


def test_gammainc_does_not_return_where_adding_one_changes_nothing(python):
    """Every term of its series is then 1, so it needs 1 / ε of them: years on any machine."""
    result = python("-c", ENDLESS_SERIES)
    assert float(result.stdout) == pytest.approx(0.5, 1e-3)
    assert result.returncode == -signal.SIGALRM


def test_the_second_derivative_of_erfcx_raises_on_an_array():
    first = grad(lambda x: special.erfcx(x).sum())
    assert first(a([1.0]))[0] == pytest.approx(2 * math.e * math.erfc(1) - 2 / math.pi**0.5, 1e-4)
    with pytest.raises(TypeError, match="select cases must have the same shapes"):
        grad(lambda x: first(x).sum())(a([1.0]))


def test_a_matrix_exponential_loses_six_digits():
    with jax.enable_x64(True):
        got = float(jax.scipy.linalg.expm(a([[126.0]]))[0, 0])
    assert got / math.exp(126) - 1 == pytest.approx(4e-10, rel=0.1)


def test_a_transform_before_a_triangular_solve_does_not_compile():
    def solved(x, matrix):
        return jax.scipy.linalg.solve_triangular(matrix, jnp.fft.irfft(x), lower=True)

    assert solved(jnp.ones((3, 2)), jnp.eye(3)).shape == (3, 2)
    with pytest.raises(jax.errors.JaxRuntimeError, match="IsMonotonicWithDim0Major"):
        jax.jit(solved)(jnp.ones((3, 2)), jnp.eye(3)).block_until_ready()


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
