"""What is particular to the JAX adapter."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import sparse

import gradvet
from gradvet._jax.stepwise import Stepwise
from zoo.jax_cases import cube, normal

wrong = cube("factor")


def first_order(fn, *args, **options):
    return gradvet.check(fn, *args, checks=["reverse"], explore=False, **options)


def vector():
    return normal((3,))()[0]


@jax.tree_util.register_dataclass
@dataclasses.dataclass
class Layer:
    weight: jax.Array
    power: int = dataclasses.field(metadata={"static": True})


def test_pytrees_are_named_by_their_paths():
    def fn(params, *, scale):
        layer = params["layers"][0]
        return {"y": wrong(layer.weight) * scale * layer.power, "count": jnp.int32(1)}

    report = first_order(fn, {"layers": [Layer(vector(), 2)]}, kwargs={"scale": 0.5})
    assert report.findings[0].entry.label == "d output['y'][0] / d params['layers'][0].weight[0]"


@pytest.mark.parametrize("x64", [False, True])
def test_f32_is_judged_in_f64_and_the_setting_is_kept(x64):
    dtypes = set()
    with jax.enable_x64(x64):
        report = first_order(lambda x: dtypes.add(x.dtype.name) or cube()(x), vector())
        assert jnp.zeros(1).dtype == (jnp.float64 if x64 else jnp.float32)
    assert report.ok
    assert dtypes == {"float32", "float64"}


@pytest.mark.parametrize("x", [np.array([0.5, -1.5]), 1.5])
def test_numpy_arrays_and_python_floats_are_differentiated(x):
    assert first_order(cube(), x).ok
    assert not first_order(wrong, x).ok


@pytest.mark.parametrize("make_key", [jax.random.key, jax.random.PRNGKey])
def test_a_random_key_passes_through(make_key):
    def noisy(key, x):
        return jnp.sin(x + jax.random.normal(key, x.shape))

    assert first_order(noisy, make_key(0), vector()).ok


def test_control_flow_on_values_runs_eagerly():
    report = gradvet.check(lambda x: x**2 if x.sum() > 0 else -x, vector(), order=1, explore=False)
    assert report.ok
    assert (report.verdicts["forward"], report.verdicts["vmap"]) == ("pass", "unsupported")


def test_a_while_loop_has_forward_mode_only():
    def halved(x):
        return jax.lax.while_loop(lambda s: s[0] < 3, lambda s: (s[0] + 1, s[1] / 2), (0, x))[1]

    report = gradvet.check(halved, vector(), checks=["reverse", "forward"], explore=False)
    assert report.verdicts == {"reverse": "unsupported", "forward": "pass"}


def test_a_callback_with_static_arguments():
    @functools.partial(jax.custom_vjp, nondiff_argnums=(1,))
    def scaled(x, factor):
        return jax.pure_callback(lambda x: np.asarray(x) * factor, x, x)

    scaled.defvjp(lambda x, factor: (scaled(x, factor), None), lambda f, _, g: (scaled(g, f),))
    report = gradvet.assert_gradients(scaled, vector(), 2.5, explore=False)
    assert "forward-mode" in report["forward"].notes[0]
    assert report.verdicts["vmap"] == "unsupported"


def test_state_kept_in_python_is_not_compiled_away():
    calls = []

    def drifting(x):
        calls.append(None)
        return x * len(calls)

    assert gradvet.check(drifting, vector(), checks=["purity"]).verdicts == {"purity": "fail"}


def test_a_donated_argument_survives():
    x = vector()
    assert first_order(jax.jit(jnp.sin, donate_argnums=0), x).ok
    assert not x.is_deleted()


def test_bad_input_is_named():
    with pytest.raises(TypeError, match="is sparse"):
        gradvet.check(lambda m: m.todense(), sparse.BCOO.fromdense(jnp.eye(2)))
    with pytest.raises(ValueError, match=r"x\[0\] is NaN"):
        gradvet.check(jnp.sin, jnp.array([jnp.nan]))
    with pytest.raises(TypeError, match="incompatible shapes"):
        gradvet.check(lambda a, b: a + b, jnp.ones(2), jnp.ones(3))


def test_a_size_at_which_an_index_is_out_of_bounds_is_outside_the_domain():
    positions = jnp.array([0, 2, 2])
    gradvet.assert_gradients(lambda x: x[positions].cumsum(), jnp.arange(1.0, 5.0), order=1)


def test_a_function_that_masks_what_it_reads_out_of_bounds_is_explored():
    def shifted(x):
        later = jnp.arange(len(x)) + 1
        return jnp.where(later < len(x), x[later], 0)

    @jax.custom_jvp
    def wrong_when_long(x):
        return x

    wrong_when_long.defjvp(lambda x, t: (x[0], t[0] * (1 if len(x[0]) < 17 else 2)))
    assert gradvet.check(shifted, vector(), checks=["reverse"]).ok
    report = gradvet.check(lambda x: shifted(wrong_when_long(x)), vector(), checks=["reverse"])
    assert report.verdicts == {"reverse": "fail"}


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
        lambda x: jax.scipy.special.erf(x) * (x > 0).any(1) + jnp.tanh(x) * (x > -1).all(),
    ],
)
@pytest.mark.parametrize("plain", [True, False])
def test_a_program_gives_the_same_a_primitive_at_a_time(fn, plain):
    x = np.random.randn(3, 3).astype("float32")

    def both(x):
        return fn(x), jax.grad(lambda x: jnp.sin(fn(x)).sum())(x)

    stepwise = Stepwise(jax.make_jaxpr(both)(x), plain)([x])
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

    stepwise = Stepwise(jax.make_jaxpr(every_way)(x, positions), plain=False)([x, positions])
    for got, expected in zip(stepwise, jax.jit(every_way)(x, positions), strict=True):
        np.testing.assert_array_equal(got, expected, strict=True)
