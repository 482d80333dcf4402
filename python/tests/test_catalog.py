"""`gradvet.catalog`: operators that are described in Python."""

import jax
import jax.numpy as jnp
import pytest
import torch

from gradvet.catalog import Alias, Catalog
from gradvet.pytest_plugin import suite_tests


def scaled(x, factor):
    return x * factor


def run(check, function=scaled, library="torch", **parts):
    catalog = Catalog(library)
    parts.setdefault("samples", lambda make: [(make(2, 3), 1.5)])
    catalog.add(function, name="op", **parts)
    suite_tests(catalog)("op", "f64", check)


@pytest.mark.parametrize(
    ("check", "right", "wrong"),
    [
        ("value", {"reference": lambda x, factor: factor * x}, {"reference": lambda x, factor: x}),
        (
            "variants",
            {"aliases": {"by": Alias(lambda k, x: x * k, ["factor", "x"])}},
            {"aliases": {"by": Alias(lambda k, x: x / k, ["factor", "x"])}},
        ),
        (
            "errors",
            {"errors": lambda make: {"no number": (make(2), None)}},
            {"errors": lambda make: {"a negative factor": (make(2), -1.0)}},
        ),
    ],
)
def test_each_part_of_an_entry_is_tested(check, right, wrong):
    run(check, **right)
    with pytest.raises(pytest.fail.Exception):
        run(check, **wrong)


def test_a_domain_and_a_constant_are_kept_to():
    def unsigned(x, factor):
        return x.abs().detach() + (x - x.detach()) + factor.detach()

    parts = {"samples": lambda make: [(make(3, low=0.5), make(3))]}
    run("reverse", unsigned, domain={"x": "positive"}, constant="factor", **parts)
    for less in ({"constant": "factor"}, {"domain": {"x": "positive"}}):
        with pytest.raises(pytest.fail.Exception, match="gradient"):
            run("reverse", unsigned, **less, **parts)


def test_a_catalog_in_jax():
    run("second-order", lambda x, factor: jnp.sin(factor * x), "jax")
    with pytest.raises(pytest.fail.Exception, match="does not match differences"):
        run("reverse", lambda x, factor: x * jax.lax.stop_gradient(x), "jax")


def test_a_built_in_entry_lends_its_samples_and_its_values():
    catalog = Catalog("torch")
    catalog.implement("logsumexp", lambda x, dim, keepdim: x.exp().sum(dim, keepdim).log())
    catalog.implement("tanh", torch.tanh)
    test = suite_tests(catalog)
    test("tanh", "f32", "value")
    with pytest.raises(pytest.fail.Exception, match="inf"):
        test("logsumexp", "f32", "value")


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        (lambda make: [], "`samples` of the entry `op` gives no call"),
        (lambda make: 1 / 0, "`samples` of the entry `op` raises ZeroDivisionError"),
        (lambda make: [(make(2), print)], "the entry `op` has a builtin_function_or_method for"),
    ],
)
def test_wrong_samples_are_named(samples, message):
    with pytest.raises(pytest.fail.Exception, match=message):
        run("reverse", samples=samples)


def test_a_wrong_entry_is_refused():
    catalog = Catalog("torch")
    with pytest.raises(TypeError, match="`samples` of the entry `scaled` must be callable"):
        catalog.add(scaled, samples=[1])
    with pytest.raises(ValueError, match="needs a `name`"):
        catalog.add(lambda x: x, samples=list)
    with pytest.raises(ValueError, match="`dtypes` of the entry `scaled`"):
        catalog.add(scaled, samples=list, dtypes=["double"])
    catalog.implement("sofmax", scaled)
    with pytest.raises(ValueError, match="did you mean `softmax`"):
        suite_tests(catalog)


def test_a_catalog_that_fails_to_import_exits_2(python, tmp_path):
    (tmp_path / "ops.py").write_text("import nowhere")
    result = python("-m", "gradvet", "suite", "ops:OPS")
    assert result.returncode == 2
    assert "the catalog `ops:OPS` fails to import: ModuleNotFoundError" in result.stderr
