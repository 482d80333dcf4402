"""Modules of equinox and Flax, as the function and as its arguments."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import gradvet
from jax_checks import assert_fault, doubled_slope, first_order, needs_refs, skipped, vector

eqx = pytest.importorskip("equinox")
nnx = pytest.importorskip("flax.nnx")
linen = pytest.importorskip("flax.linen")


class EquinoxGain(eqx.Module):
    gain: jax.Array
    faulty: bool = eqx.field(static=True)

    def __call__(self, x):
        return jnp.sin(x * (doubled_slope(self.gain) if self.faulty else self.gain))

    def twice(self, x):
        return 2 * self(x)


class NnxGain(nnx.Module):
    def __init__(self, gain, faulty):
        self.gain, self.faulty = nnx.Param(gain), faulty

    def __call__(self, x):
        gain = self.gain[...]
        return jnp.sin(x * (doubled_slope(gain) if self.faulty else gain))

    def twice(self, x):
        return 2 * self(x)


class LinenGain(linen.Module):
    faulty: bool

    @linen.compact
    def __call__(self, x):
        gain = self.param("gain", linen.initializers.ones, (3,))
        return jnp.sin(x * (doubled_slope(gain) if self.faulty else gain))

    def twice(self, x):
        return 2 * self(x)


def bound_linen(gain, faulty):
    return LinenGain(faulty).bind({"params": {"gain": gain}})


USES = {
    "function": lambda module: (module,),
    "method": lambda module: (module.twice,),
    "partial": lambda module: (functools.partial(module),),
    "argument": lambda module: (lambda model, x: model(x), module),
}


@pytest.mark.parametrize("use", USES.values(), ids=USES)
@pytest.mark.parametrize("make", [EquinoxGain, NnxGain, bound_linen])
def test_a_parameter_is_checked(make, use):
    assert_fault(first_order(*use(make(vector() + 2, True)), vector()), "gain")


@pytest.mark.parametrize("make", [EquinoxGain, NnxGain, bound_linen])
def test_a_right_module_is_ok(make):
    report = first_order(make(vector() + 2, False), vector())
    assert report.ok, report
    assert not report.skipped


def test_a_module_under_its_own_librarys_jit():
    equinox = eqx.filter_jit(EquinoxGain(vector(), True))
    assert_fault(first_order(equinox, vector()), "/ d gain[")
    report = first_order(nnx.jit(lambda model, x: model(x)), NnxGain(vector(), True), vector())
    assert "/ d model.gain[" in report.findings[0].entry.label


@pytest.mark.parametrize("make", [EquinoxGain, NnxGain])
def test_a_module_needs_no_other_array(make):
    report = first_order(make(vector(), True), 2)
    assert "/ d gain[" in report.findings[0].entry.label


@pytest.mark.parametrize("make", [EquinoxGain, NnxGain])
def test_a_module_that_is_closed_over_is_named(make):
    model = make(vector(), True)
    report = first_order(lambda x: model(x), vector())
    assert report.ok
    assert skipped(report) == {"model": False}


@pytest.mark.parametrize("make", [EquinoxGain, NnxGain])
def test_a_reference_gets_the_same_parameters(make):
    model, options = make(vector(), False), {"checks": ["value", "reverse"]}
    report = gradvet.check(model, vector(), reference=make(vector(), False), **options)
    assert report.ok, report
    report = first_order(model, vector(), reference=lambda x: jnp.sin(x * vector()))
    assert skipped(report) == {"gain": True}


class Stateful(nnx.Module):
    def __init__(self):
        rngs = nnx.Rngs(0)
        self.linear = nnx.Linear(2, 2, use_bias=False, rngs=rngs)
        self.norm = nnx.BatchNorm(2, rngs=rngs)
        self.dropout = nnx.Dropout(0.2, rngs=rngs)

    def __call__(self, x):
        self.seen = nnx.Intermediate(x)
        return self.dropout(self.norm(self.linear(x)))


def batch():
    return jnp.sin(jnp.arange(8.0) ** 2).reshape(4, 2)


def state_of(module):
    leaves = jax.tree_util.tree_leaves_with_path(nnx.state(module))
    return {jax.tree_util.keystr(path): repr(leaf) for path, leaf in leaves}


@pytest.mark.parametrize("use", ["function", "argument"])
def test_the_state_of_an_nnx_module_is_left_as_it_was(use):
    model = Stateful()
    before = state_of(model)
    report = gradvet.check(*USES[use](model), batch(), checks=["reverse", "purity"], explore=False)
    assert report.verdicts == {"reverse": "pass", "purity": "pass"}, report
    assert {name.removeprefix("model.") for name in skipped(report)} == {"norm.mean", "norm.var"}
    assert report.ok
    assert state_of(model) == before


def test_the_state_of_an_nnx_module_that_is_closed_over_is_left_as_it_was():
    model = Stateful()
    before = state_of(model)
    first_order(lambda x: model(x), batch())
    assert state_of(model) == before


def test_a_shared_parameter_is_one_input():
    class Tied(nnx.Module):
        def __init__(self):
            self.first, self.second = NnxGain(vector(), False), NnxGain(vector(), True)
            self.second.gain = self.first.gain

        def __call__(self, x):
            assert self.first.gain is self.second.gain
            return self.second(self.first(x))

    inputs = first_order(Tied(), vector()).findings[0].inputs
    assert [name for name in inputs if name.endswith(".gain")] == ["first.gain"]


@needs_refs
@pytest.mark.parametrize("kind", ["ref", "hijax"])
def test_a_mutable_parameter_is_checked(kind):
    model = NnxGain(vector(), True)
    model.gain = nnx.Param(vector(), **{kind: True})
    assert_fault(first_order(model, vector()), "/ d gain[")


def test_the_state_of_an_equinox_module_can_be_used_afterwards():
    norm, state = eqx.nn.make_with_state(eqx.nn.BatchNorm)(2, "batch", mode="batch")

    def fn(norm, x, state):
        return jax.vmap(norm, (0, None), (0, None), axis_name="batch")(x, state)[0]

    before = fn(norm, batch(), jax.tree.map(jnp.copy, state))
    report = first_order(fn, norm, batch(), state)
    assert report.ok, report
    np.testing.assert_array_equal(fn(norm, batch(), state), before)
