"""The supported versions, and what it costs to have gradvet installed."""

import importlib
import re
from pathlib import Path

import pytest

import gradvet
from gradvet import _versions

ROOT = Path(__file__).parents[2]


def test_the_plugin_starts_light(python):
    heavy = "{'numpy', 'torch', 'jax', 'cloudpickle', 'gradvet._native'}"
    result = python("-c", f"import gradvet.pytest_plugin, sys; print({heavy} & set(sys.modules))")
    assert result.stdout == "set()\n", result.stderr


def test_every_public_name_is_there_on_demand():
    assert {*gradvet.__all__, "__version__"} <= {*dir(gradvet)}
    assert all(getattr(gradvet, name) for name in [*gradvet.__all__, "__version__"])
    with pytest.raises(AttributeError, match="no attribute 'chek'"):
        gradvet.chek  # noqa: B018


@pytest.mark.parametrize(
    ("library", "arrays", "version"),
    [("torch", "torch", "2.3.1+cpu"), ("jax", "jax.numpy", "0.4.9")],
)
def test_an_old_library_is_refused_by_name(library, arrays, version, monkeypatch):
    arrays = importlib.import_module(arrays)
    monkeypatch.setattr(f"{library}.__version__", version)
    oldest = _versions.OLDEST[library]
    expected = f"needs {library} {oldest} or later, but this is {library} {version}"
    with pytest.raises(ImportError, match=re.escape(expected)):
        gradvet.check(arrays.sin, arrays.ones(3))


@pytest.mark.parametrize("version", ["2.4.0a0+git1234", "2.4.0.dev20240501", "2.10.0", "3"])
def test_nightly_and_later_versions_are_taken(version):
    assert _versions.require("torch", version) is None


@pytest.mark.parametrize("library", _versions.OLDEST)
def test_the_package_states_the_same_versions(library):
    extra = f'{library} = ["{library}>={_versions.OLDEST[library]}"]'
    assert extra in (ROOT / "pyproject.toml").read_text()
