"""A check leaves the user's settings, Refs and caches as they were, in any number of threads."""

import functools
from concurrent.futures import ThreadPoolExecutor, wait

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import gradvet
from jax_checks import doubled_slope, first_order, needs_refs, skipped, vector

SETTINGS = {
    "debug_nans": True,
    "debug_key_reuse": True,
    "disable_jit": True,
    "checking_leaks": None,
    "numpy_dtype_promotion": "strict",
    "transfer_guard": "disallow",
}


@pytest.mark.parametrize(("name", "value"), SETTINGS.items())
def test_a_strict_setting_is_no_obstacle_and_is_kept(name, value):
    def fn(x, key):
        return x * x * jax.random.normal(key, x.shape)

    x, key = vector(), jax.random.key(0)
    with getattr(jax, name)(*[value] * (value is not None)):
        before = dict(jax.config.values)
        report = first_order(fn, x, key)
        assert jax.config.values == before
    assert report.verdicts == {"reverse": "pass"}, report


def test_a_donated_key_survives():
    key = jax.random.PRNGKey(0)
    fn = jax.jit(lambda x, key: (jnp.sin(x), key + 1), donate_argnums=(0, 1))
    assert gradvet.check(fn, vector(), key, checks=["reverse", "purity"], explore=False).ok
    assert not key.is_deleted()


def test_a_memoized_table_gets_no_tracer():
    @functools.cache
    def ramp(size):
        return jnp.arange(size) + 1

    assert gradvet.check(lambda x: x * ramp(len(x)), vector(), checks=["reverse"]).ok
    assert ramp.cache_info().currsize > 1
    assert all(np.asarray(ramp(size)).shape == (size,) for size in range(1, 4))


@pytest.mark.parametrize("warm", [False, True])
def test_a_cache_in_a_dict_is_left_as_it_was(warm):
    ramps = {3: jnp.arange(3)} if warm else {}
    before = list(ramps)

    def fn(x):
        if len(x) not in ramps:
            ramps[len(x)] = jnp.arange(len(x))
        return x * ramps[len(x)]

    assert gradvet.check(fn, vector(), checks=["reverse"]).ok
    assert list(ramps) == before


def test_the_attributes_of_a_callable_are_left_as_they_were():
    class Layer:
        def __init__(self):
            self.weight, self.calls = vector(), 0

        def __call__(self, x):
            self.calls += 1
            self.last = x
            return x * self.weight

    layer = Layer()
    report = first_order(layer, vector())
    assert report.ok
    assert skipped(report) == {"self.weight": False}
    assert (layer.calls, hasattr(layer, "last")) == (0, False)


def counting():
    """A function that changes a Ref in each of its passes, and those Refs."""
    forward, backward = jax.new_ref(1.0), jax.new_ref(0.0)

    @jax.custom_vjp
    def watched(x):
        return x

    def record(_, g):
        backward[...] += 1
        return (g,)

    watched.defvjp(lambda x: (x, None), record)

    @jax.jit
    def fn(x):
        forward[...] += 1
        return jnp.sin(watched(x)) * forward[...]

    return fn, [forward, backward]


@needs_refs
def test_refs_that_are_closed_over_are_left_as_they_were():
    fn, refs = counting()
    with ThreadPoolExecutor(2) as threads:
        reports = list(threads.map(first_order, [fn] * 2, [vector()] * 2))
    assert all(reports), reports
    assert [ref[...] for ref in refs] == [1, 0]


@needs_refs
def test_a_ref_that_an_argument_closes_over_is_left_as_it_was():
    fn, refs = counting()
    assert first_order(lambda layer, x: layer(x), fn, vector()).ok
    assert [ref[...] for ref in refs] == [1, 0]


def test_checks_in_threads_disturb_neither_each_other_nor_the_user():
    functions = [jnp.tanh, doubled_slope] * 2
    with ThreadPoolExecutor(4) as threads:
        checks = [threads.submit(first_order, fn, vector()) for fn in functions]
        seen = set()
        while wait(checks, timeout=0.005).not_done:
            seen.add((jax.config.jax_enable_x64, jnp.result_type(float)))
    assert seen == {(False, np.dtype("float32"))}
    assert [check.result().ok for check in checks] == [True, False] * 2
