"""The given input is judged by JAX's own execution, on the user's devices."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import gradvet
from gradvet._call import Call
from gradvet._function import Transform
from gradvet._jax import function, host_primitives
from gradvet._jax.subject import subject
from jax_checks import doubled_slope, first_order, vector


def fused(x):
    return jnp.tanh(x * x + x) / (1 + jnp.exp(x)) * x


def test_a_jitted_function_gives_the_bits_of_its_compiled_gradient():
    x = jnp.linspace(-2, 2, 257)
    reverse = Transform("reverse", (0,), (0,))
    with subject(Call(jax.jit(fused), [x], {})) as checked:
        (gradient,), _ = checked.evaluate((reverse,), [checked.inputs[0].array] * 2)
    compiled = jax.jit(lambda x, seed: jax.vjp(fused, x)[1](seed)[0])(x, x)
    assert not np.array_equal(compiled, jax.vjp(fused, x)[1](x)[0]), "compiling changes no bit"
    np.testing.assert_array_equal(function.to_host(gradient), compiled)


def test_a_jitted_function_keeps_its_compiler_options():
    options = {"xla_backend_optimization_level": 1}
    report = first_order(jax.jit(fused, compiler_options=options), vector())
    assert report.verdicts == {"reverse": "pass"}, report


def test_the_script_of_a_jitted_function_is_jitted():
    fn = jax.jit(lambda x, power: doubled_slope(x) ** power, static_argnums=1)
    assert "static_argnums=[1]" in first_order(fn, vector(), 2).findings[0].script()


def test_no_mode_is_interpreted_at_the_given_input(monkeypatch):
    interpreted = []
    monkeypatch.setattr(function, "Stepwise", lambda traced, *_: interpreted.append(traced))
    checks = ["value", "reverse", "forward", "second-order", "batched", "purity"]
    report = gradvet.check(fused, vector(), checks=checks, explore=False)
    assert report.verdicts == dict.fromkeys(checks, "pass")
    assert not interpreted


def test_what_the_interpreter_fails_on_goes_back_to_jax(monkeypatch):
    @jax.custom_jvp
    def wrong_at_other_sizes(x):
        return x

    wrong_at_other_sizes.defjvp(lambda x, t: (x[0], t[0] * (1 if len(x[0]) == 3 else 2)))
    monkeypatch.setattr(host_primitives, "arithmetic", None)
    report = gradvet.check(wrong_at_other_sizes, vector(), checks=["reverse"])
    assert report.verdicts == {"reverse": "fail"}


SHARDED = """
import os

os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=2"

import contextlib
import jax, jax.numpy as jnp, numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec as P
import gradvet

if not hasattr(jax, "shard_map"):
    from jax.experimental.shard_map import shard_map
else:
    shard_map = jax.shard_map

explicit = {explicit}
mesh = jax.make_mesh((2,), ("d",)) if explicit else Mesh(np.array(jax.devices()), ("d",))


@jax.custom_jvp
def doubled_slope(x):
    return x


doubled_slope.defjvp(lambda xs, ts: (xs[0], 2 * ts[0]))


def layer(first):
    def body(x, w):
        return jnp.sin(x * w) * jax.lax.psum(first(x).sum(), "d")

    return lambda x, w: shard_map(body, mesh=mesh, in_specs=(P("d"), P()), out_specs=P("d"))(x, w)


with jax.set_mesh(mesh) if explicit else contextlib.nullcontext():
    x = jax.device_put(jnp.array([0.3, -0.7, 1.1, 0.4]), NamedSharding(mesh, P("d")))
    w = jnp.array([0.5, 1.5])
    report = gradvet.assert_gradients(jax.jit(layer(jnp.cos)), x, w, order=1, explore=False)
    assert report.verdicts["reverse"] == report.verdicts["forward"] == "pass", report
    gradvet.assert_gradients(lambda x: x * x.sum(), x, checks=["reverse"])
    report = gradvet.check(layer(doubled_slope), x, w, checks=["reverse"], explore=False)
    assert report.verdicts == dict(reverse="fail"), report
    exec(report.findings[0].script(), dict(__name__="__main__"))
"""


@pytest.mark.parametrize("explicit", [False, True])
@pytest.mark.slow
def test_sharded_arrays_on_two_devices(python, tmp_path, explicit):
    if explicit and not hasattr(jax, "set_mesh"):
        pytest.skip("this JAX has no explicit sharding")
    (tmp_path / "sharded.py").write_text(SHARDED.format(explicit=explicit))
    errors = python("sharded.py").stderr
    assert "Not equal to tolerance" in errors, errors


@pytest.mark.skipif(not hasattr(jax, "shard_map"), reason="this JAX has it among its experiments")
def test_shard_map_is_explored():
    mesh, whole = jax.sharding.Mesh(np.array(jax.devices()[:1]), ("d",)), jax.P("d")
    fn = jax.shard_map(jnp.sin, mesh=mesh, in_specs=whole, out_specs=whole)
    assert gradvet.check(fn, vector(), checks=["reverse"]).verdicts == {"reverse": "pass"}
