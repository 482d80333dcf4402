"""What is particular to the JAX adapter."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import sparse

import gradvet
from jax_checks import first_order
from zoo.jax_cases import cube, normal

wrong = cube("factor")
enable_x64 = jax.enable_x64 if hasattr(jax, "enable_x64") else jax.experimental.enable_x64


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
    with enable_x64(x64):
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
    loops_over_callbacks = jax.__version_info__ < (0, 6)
    assert report.verdicts["vmap"] == ("pass" if loops_over_callbacks else "unsupported")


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
    gradvet.assert_gradients(
        lambda x: x[positions].cumsum(), jnp.arange(1.0, 5.0), checks=["reverse"]
    )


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


def test_a_callback_that_refuses_explored_points_fills_no_log(caplog):
    eqx = pytest.importorskip("equinox")

    def root(x):
        return jnp.sqrt(eqx.error_if(x, x <= 0, "not positive"))

    gradvet.assert_gradients(root, jnp.array([0.5, 1.5]), checks=["reverse"])
    assert not caplog.records
    with pytest.raises(Exception, match="not positive"):
        jax.jit(root)(-1.0).block_until_ready()
    assert caplog.records


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.slow
def test_a_deep_network_is_right_where_its_units_saturate(seed):
    # XLA's tanh stays 3.5 ulps short of 1 between 18 and 20, and large weights multiply that.
    def network(layers, x):
        for weight, bias in layers:
            x = jnp.tanh(x @ weight + bias)
        return x

    normal = np.random.default_rng(0).standard_normal
    with enable_x64(True):
        sizes = [(8, 16), (16, 16), (16, 4)]
        layers = [(jnp.array(normal(it) / 4), jnp.array(normal(it[1]))) for it in sizes]
        x = jnp.array(normal((4, 8)))
        gradvet.assert_gradients(network, layers, x, checks=["second-order"], seed=seed)
