"""The check `compiled`."""

import jax
import jax.numpy as jnp
import pytest
import torch
from torch.nn import functional

import gradvet


@pytest.fixture
def without_inductor(monkeypatch):
    """Inductor takes seconds for each graph."""
    from gradvet.torch import _stages

    monkeypatch.delitem(_stages.COMPILERS, "inductor")


def compiled(fn, *args):
    return gradvet.check(fn, *args, checks=["compiled"])


@pytest.mark.usefixtures("without_inductor")
def test_right_functions_pass():
    assert compiled(lambda x: (x.softmax(-1) * x).sum(0), torch.randn(3, 4)).verdicts == {
        "compiled": "pass"
    }
    report = compiled(lambda x: functional.dropout(x, 0.3).tanh(), torch.randn(3, 4))
    assert report.verdicts == {"compiled": "pass"}, report


@pytest.mark.usefixtures("without_inductor")
def test_a_gradient_that_differs_when_compiled_names_its_stage():
    def fn(x):
        return x * (x.detach() if torch.compiler.is_compiling() else x)

    (finding,) = compiled(fn, torch.randn(3)).findings
    assert "dynamo" in finding.message
    with pytest.raises(AssertionError, match="Not equal to tolerance"):
        exec(finding.script(), {})


@pytest.mark.usefixtures("without_inductor")
def test_a_wrong_eager_gradient_is_not_the_compilers_fault():
    assert not compiled(lambda x: x * x.detach(), torch.randn(3)).findings


def test_it_runs_by_default_only_on_what_is_compiled():
    def fn(x):
        return x * x

    for plain, wrapped, x in [
        (fn, torch.compile(fn, backend="aot_eager"), torch.randn(3)),
        (fn, jax.jit(fn), jnp.ones(3)),
    ]:
        assert "compiled" not in gradvet.check(plain, x, order=1, explore=False).verdicts
        assert gradvet.check(wrapped, x, order=1, explore=False).verdicts["compiled"] == "pass"


def test_a_jax_function_that_differs_under_jit():
    def fn(x):
        return x if jax.config.jax_disable_jit else 1.01 * x

    (finding,) = compiled(fn, jnp.ones(3)).findings
    assert "jit" in finding.message


@pytest.mark.slow
def test_inductor_rounds_otherwise_and_draws_its_own_numbers():
    x = torch.randn(4, 8, dtype=torch.bfloat16)
    for fn in (lambda x: (x * x + x).softmax(-1), lambda x: functional.dropout(x.float()).tanh()):
        report = compiled(fn, x)
        assert report.verdicts == {"compiled": "pass"}, report


def test_a_missing_cpp_compiler_exits_2(python, monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    result = python("-m", "gradvet", "suite", "torch", "--op", "exp", "--compiler", "inductor")
    assert result.returncode == 2
    assert "install g++" in result.stderr
