"""`gradvet suite torch` and `jax`, as a command and as pytest's tests."""

import json

import pytest
import torch

from gradvet.pytest_plugin import suite_tests

test_softmax_in_pytorch = suite_tests(
    "torch", ops=["softmax"], dtypes=["float32"], checks=["reverse", "decomposition"]
)


def test_the_command_finds_a_fault_in_pytorch_and_replays_it(python, tmp_path):
    filters = "--op sinc --dtype f64 --check reverse --check second-order -j 1"
    result = python("-m", "gradvet", "suite", "torch", *filters.split(), "--json", "out.json")
    assert result.returncode == 1, result.stderr
    report = json.loads((tmp_path / "out.json").read_text())
    assert report["library"] == {"name": "torch", "version": torch.__version__.partition("+")[0]}
    verdicts = {result["check"]: result["verdict"] for result in report["results"]}
    assert verdicts == {"reverse": "pass", "second-order": "fail"}

    case = next((tmp_path / "gradvet-cases").iterdir())
    replayed = python("-m", "gradvet", "replay", case)
    assert replayed.returncode == 1
    assert "got NaN" in replayed.stdout


def test_the_command_audits_jax(python):
    filters = "--op exp --dtype f32 --check value --check forward -j 1"
    result = python("-m", "gradvet", "suite", "jax", *filters.split())
    assert result.returncode == 0, result.stdout + result.stderr
    assert "2 tests" in result.stdout


def test_a_wrong_call_exits_2(python):
    result = python("-m", "gradvet", "suite", "torch", "--op", "sinnc")
    assert result.returncode == 2
    assert "did you mean `sinc`" in result.stderr


def test_a_fault_fails_its_test_unless_it_is_expected(tmp_path):
    call = ("sinc", "f64", "second-order")
    with pytest.raises(pytest.fail.Exception, match="NaN"):
        suite_tests("torch", ops="sinc")(*call)

    expect = tmp_path / "torch.toml"
    expect.write_text('[[fail]]\nop = "sinc"\ncheck = "second-order"\nreason = "NaN at 0"\n')
    with pytest.raises(pytest.xfail.Exception, match="NaN at 0"):
        suite_tests("torch", ops="sinc", expect=expect)(*call)


def test_a_mistyped_filter_is_refused():
    with pytest.raises(ValueError, match="did you mean `reverse`"):
        suite_tests("torch", checks=["revers"])
