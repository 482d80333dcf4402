"""`pytest --gradvet`, in each of its modes."""

import os

import pytest

import gradvet

EXISTING_TESTS = """
import pytest, torch
from torch.autograd import gradcheck
from torch.autograd.gradcheck import gradgradcheck
from conftest import early

@pytest.mark.parametrize("check", [gradcheck, gradgradcheck, early, torch.autograd.gradcheck])
def test_f32(check):
    assert check(torch.exp, torch.linspace(1, 3, 8, requires_grad=True))

def test_wrong():
    x = torch.ones(3, requires_grad=True)
    assert gradcheck(lambda x: x * x.detach(), x)

@pytest.mark.no_gradvet
def test_pytorch_fails_at_a_kink():
    x = torch.zeros(2, dtype=torch.float64, requires_grad=True)
    assert not gradcheck(torch.relu, x, raise_exception=False)

def test_wrong_elsewhere():
    x = torch.linspace(1, 3, 8, dtype=torch.float64, requires_grad=True)
    assert gradcheck(lambda x: torch.where(x > 0, x, x.detach()), x)
"""


@pytest.fixture
def run(pytester, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PYTEST_ADDOPTS", "")
    monkeypatch.setenv("PYTHONPATH", os.path.dirname(gradvet.__path__[0]))
    pytester.makeconftest("from torch.autograd import gradcheck as early")
    pytester.makepyfile(test_it=EXISTING_TESTS)
    plugins = ["-p", "gradvet.pytest_plugin", "-p", "xdist.plugin", "--strict-markers"]
    return lambda flag, *more: pytester.runpytest_subprocess(*plugins, flag, "test_it.py", *more)


def test_the_flag_replaces_pytorchs_checkers_under_xdist(run):
    result = run("--gradvet", "-n", "1")
    result.assert_outcomes(passed=6, failed=1)
    result.stdout.fnmatch_lines(["*GradcheckError*", "*FAIL  reverse*"])


@pytest.mark.slow
def test_report_keeps_pytorchs_verdicts_and_lists_more(run):
    result = run("--gradvet=report", "-n", "1")
    result.assert_outcomes(passed=2, failed=5)
    heading = "*::test_wrong_elsewhere: with findings"
    result.stdout.fnmatch_lines([heading, "FAIL  reverse*detach at*", "*passed: 1 with findings"])


def test_full_fails_on_what_exploring_finds(run):
    result = run("--gradvet=full", "-k", "not test_f32 or gradgradcheck")
    result.assert_outcomes(passed=2, failed=2)
    result.stdout.fnmatch_lines(["FAILED*test_wrong *", "FAILED*test_wrong_elsewhere*"])
