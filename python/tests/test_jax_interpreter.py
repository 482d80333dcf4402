"""Explored inputs run a primitive at a time, and must give what XLA gives."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from gradvet._jax.host_limits import is_divisible, knows_parameters
from gradvet._jax.stepwise import InXla, Stepwise
from jax_checks import needs_refs


@pytest.mark.parametrize(
    "fn",
    [
        lambda x: jax.lax.scan(lambda c, row: (c * x[0] + row, c), x[1], x, reverse=True)[1],
        lambda x: jax.lax.cond(x.sum() > 0, jnp.sin, jnp.cos, x),
        lambda x: jnp.linalg.solve(x + 4 * jnp.eye(3), x[0]),
        lambda x: jnp.einsum("bi,bj->bji", x[::2], jnp.pad(x[1:, ::-1], ((0, 0), (2, 1)))),
        lambda x: jax.lax.pad(jnp.concatenate(jnp.split(x, [1], 1)[::-1], 1), 1.0, [(1, 0, 2)] * 2),
        lambda x: jax.nn.softmax(jnp.where(x > 0, x, -x * x) / jnp.arange(1, 4)).T,
        lambda x: jax.lax.cumsum(x, 1, reverse=True).min(0) + jnp.maximum(x, 0).cumsum(0),
        lambda x: lax.cumprod(x, 0, reverse=True) * (x > 0).astype("int8").sum(0, dtype="int32"),
        lambda x: jax.scipy.special.erf(x) * (x > 0).any(1) + jnp.tanh(x) * (x > -1).all(),
        lambda x: lax.pad(x, 2.0, [(-1, 2, 1), (1, -2, 0)]) * lax.reshape(x, (9,), (1, 0))[:2],
        lambda x: jnp.tile(jnp.sqrt(x * x + 1) ** -3 + x**6 * jnp.floor(x), (2, 1, 3)),
        lambda x: lax.reduce_window(
            x, 0.0, lax.add, (2, 2), (1, 2), [(1, 0), (2, 1)], (2, 1), (1, 2)
        ),
    ],
)
@pytest.mark.parametrize("in_xla", InXla)
def test_a_program_gives_the_same_a_primitive_at_a_time(fn, in_xla):
    x = np.random.randn(3, 3).astype("float32")

    def both(x):
        return fn(x), jax.grad(lambda x: jnp.sin(fn(x)).sum())(x)

    stepwise = Stepwise(jax.make_jaxpr(both)(x), in_xla)([x])
    for got, expected in zip(stepwise, jax.jit(both)(x), strict=True):
        assert got.dtype == expected.dtype
        np.testing.assert_allclose(got, expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("mode", ["fill", "clip"])
@pytest.mark.parametrize("dtype", [jnp.float32, jnp.bfloat16])
@pytest.mark.parametrize(
    "place",
    [
        lambda i: i,
        lambda i: (i[0], i[1], i[2]),
        lambda i: (slice(None), i[:, None], i),
        lambda i: (i, slice(1, 3), i[::-1]),
        lambda i: (..., i[1]),
    ],
)
def test_indexing_on_the_host_gives_what_xla_gives(place, dtype, mode):
    x = np.random.randint(-9, 9, (2, 4, 3, 5)).astype(dtype)
    positions = np.array([[2, 0, 7], [-1, 1, -6]], "int32")

    def read_and_write(x, i):
        at = x.at[place(i)]
        read = at.get(mode=mode, fill_value=-20)
        return read, at.add(read, mode=mode), at.set(3, mode=mode)

    def every_way(x, i):
        mapped = jax.vmap(read_and_write)(x, i)
        shared = jax.vmap(read_and_write, (0, None))(x, i[0])
        return jax.tree.leaves([read_and_write(x[0], i[0]), mapped, shared])

    stepwise = Stepwise(jax.make_jaxpr(every_way)(x, positions), InXla.NO_MORE)([x, positions])
    for got, expected in zip(stepwise, jax.jit(every_way)(x, positions), strict=True):
        np.testing.assert_array_equal(got, expected, strict=True)


def assert_agrees_with_xla(fn, *xs):
    def both(*xs):
        y, pullback = jax.vjp(fn, *xs)
        return y, *pullback(y)

    stepwise = Stepwise(jax.make_jaxpr(both)(*xs), InXla.NO_MORE)(xs)
    for got, expected in zip(stepwise, jax.jit(both)(*xs), strict=True):
        np.testing.assert_allclose(got, expected, rtol=1e-5, atol=1e-5, strict=True)


@pytest.mark.parametrize("groups", [(1, 1), (2, 1), (1, 2)])
@pytest.mark.parametrize("layout", [("NCHW", "OIHW", "NCHW"), ("HNWC", "WIHO", "CWNH")])
@pytest.mark.parametrize("special", [1, np.inf])
def test_a_convolution_on_the_host_gives_what_xla_gives(groups, layout, special):
    sizes = {"N": 4, "C": 6, "O": 2, "I": 6 // groups[0], "H": 3, "W": 2}
    x, w = (np.random.randint(-3, 4, [sizes[it] for it in of]).astype("f") for of in layout[:2])
    w.flat[0] = special
    steps = (2, 1), [(-1, 3), (2, 1)], (2, 3), (1, 2)
    assert_agrees_with_xla(lambda *xs: lax.conv_general_dilated(*xs, *steps, layout, *groups), x, w)


@pytest.mark.parametrize("flags", [0b00000, 0b10110, 0b01101, 0b11011])
def test_a_triangular_solve_on_the_host_gives_what_xla_gives(flags):
    names = ["left_side", "lower", "transpose_a", "conjugate_a", "unit_diagonal"]
    options = {name: bool(flags >> bit & 1) for bit, name in enumerate(names)}
    a, b = (np.random.rand(2, 2, 3, 3, 2) @ [0.5, 0.5j] + np.eye(3)).astype("complex64")
    assert_agrees_with_xla(lambda a, b: lax.linalg.triangular_solve(a, b, **options), a, b)


def assert_same_bits(fn, *xs):
    (got,) = Stepwise(jax.make_jaxpr(fn)(*xs), InXla.NO_MORE)(xs)
    assert list(map(repr, got.tolist())) == list(map(repr, np.asarray(jax.jit(fn)(*xs)).tolist()))


@pytest.mark.parametrize("dtype", [jnp.float32, jnp.bfloat16, jnp.float16])
@pytest.mark.parametrize("fn", [lax.add, lax.mul, lax.div, lax.lt, lax.eq, lax.max, lax.min])
@pytest.mark.parametrize("values", [[1.5, 1e-39, 0], [1e-20, 1e20], [0.0, -0.0], [3e-7, np.nan]])
def test_subnormal_numbers_and_signed_zeros_are_xlas(values, fn, dtype):
    with np.errstate(over="ignore"):
        a, b = (grid.ravel().astype(dtype) for grid in np.meshgrid(values, values))
    assert_same_bits(fn, a, b)


def test_a_complex_product_overflows_as_in_xla():
    a = np.array([[3e38 + 3e38j, 3e38 - 2j]], "complex64")
    assert_same_bits(lambda a, b: jnp.einsum("bi,bi->b", a, b), a, a[:, ::-1].copy())


def test_a_named_algorithm_for_a_product_is_left_to_xla():
    def dot(precision):
        traced = jax.make_jaxpr(lambda x: lax.dot(x, x, precision=precision))(np.ones(2, "f"))
        return knows_parameters("dot_general", traced.eqns[0].params)

    assert dot(None)
    assert dot("highest")
    assert not dot(lax.DotAlgorithmPreset.BF16_BF16_F32)


@needs_refs
def test_a_program_with_a_ref_is_not_divided():
    def fn(x):
        return lax.cond(x > 0, lambda: jax.new_ref(x)[...], lambda: x)

    assert not is_divisible(jax.make_jaxpr(fn)(1.0))
    assert is_divisible(jax.make_jaxpr(jnp.sin)(1.0))
