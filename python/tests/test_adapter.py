"""The public adapter: its conformance test, and what a broken one is told."""

import os

import numpy as np
import pytest

import gradvet
from gradvet._jax.adapter import Jax
from gradvet.adapter import Adapter, assert_conforms


@pytest.mark.parametrize("name", ["torch", "jax"])
def test_the_shipped_adapters_conform(name):
    assert {"vjp", "complex vjp", "nested vjp", "jvp", "vmap", "check"} <= {*assert_conforms(name)}


class Bare(Jax):
    """JAX through nothing but the public interface."""

    _driver = Adapter._driver


def broken(**parts):
    return type("Broken", (Bare,), parts)()


@pytest.mark.slow
def test_an_adapter_needs_only_its_public_parts():
    bare = broken(jvp=Adapter.jvp, vmap=Adapter.vmap, compile=Adapter.compile)
    assert "jvp" not in assert_conforms(bare)
    x = bare.from_numpy(np.ones(2), "float32")
    report = gradvet.check(lambda x: x * x, x, adapter=bare, order=1, explore=False)
    assert report.ok
    assert report["forward"].notes == ["the adapter has no forward mode"]


def flattening_vjp(self, f, *primals):
    outputs, pullback = Jax.vjp(self, f, *primals)
    return outputs, lambda *seeds: tuple(it.ravel() for it in pullback(*seeds))


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"vjp": flattening_vjp}, r"`vjp` of the adapter `Broken` gives the shape \(6,\)"),
        ({"jvp": lambda _, f, xs, ts: f(*ts)}, "`jvp` of the adapter `Broken` gives"),
        ({"vmap": lambda _, f, axes: f}, "`vmap` of the adapter `Broken` raises"),
        ({"dtype": lambda _, x: "float32"}, "`dtype` of the adapter `Broken` gives float32 for"),
    ],
)
def test_a_wrong_part_is_named(parts, message):
    with pytest.raises(AssertionError, match=message):
        assert_conforms(broken(**parts))


def test_a_fault_of_the_adapter_is_no_finding_on_the_function():
    adapter = broken(vjp=flattening_vjp)
    with pytest.raises(TypeError, match="`vjp` of the adapter `Broken`"):
        gradvet.check(lambda x: x, adapter.from_numpy(np.ones(2), "float32"), adapter=adapter)


def test_an_unknown_adapter_is_refused():
    with pytest.raises(ValueError, match="did you mean `tensorflow`"):
        gradvet.check(np.sin, np.ones(2), adapter="tensorflo")


PLUGINS = {
    "import nowhere": "the adapter `fractions` (plugin:Plugin) fails to import: ModuleNotFound",
    "from gradvet.adapter import Adapter\nclass Plugin(Adapter):\n    is_array = to_numpy = id": (
        "the adapter `fractions` (plugin:Plugin) lacks `from_numpy`, `vjp`"
    ),
}


@pytest.mark.parametrize("source", PLUGINS)
def test_a_broken_plugin_troubles_only_its_own_library(source, python, tmp_path, monkeypatch):
    (info := tmp_path / "plugin-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: plugin\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[gradvet.adapters]\nfractions = plugin:Plugin\n")
    (tmp_path / "plugin.py").write_text(source)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    program = """
import fractions, gradvet, mlx.core as mx
print(gradvet.check(mx.sin, mx.ones(2), order=1).ok)
gradvet.check(abs, fractions.Fraction(1))"""
    result = python("-c", program)
    assert result.stdout == "True\n"
    assert PLUGINS[source] in result.stderr
