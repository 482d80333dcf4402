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

    case, script = sorted((tmp_path / "gradvet-cases").iterdir())
    for path in (case, script):
        replayed = python("-m", "gradvet", "replay", path)
        assert replayed.returncode == 1
        assert "got NaN" in replayed.stdout


def test_the_command_audits_jax(python):
    filters = "--op exp --dtype f32 --check value --check forward -j 1"
    result = python("-m", "gradvet", "suite", "jax", *filters.split())
    assert result.returncode == 0, result.stdout + result.stderr
    assert "2 tests" in result.stdout


def test_a_grid_that_bf16_rounds_into_the_next_cell_is_no_fault(python):
    filters = "--op grid_sample --dtype bf16 --check reverse -j 1"
    result = python("-m", "gradvet", "suite", "jax", *filters.split())
    assert result.returncode == 0, result.stdout + result.stderr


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


def test_pytorchs_own_entries_are_audited(python, tmp_path):
    filters = "--catalog opinfo --op index_reduce.amax,exp --dtype f64 --check reverse -j 1"
    result = python("-m", "gradvet", "suite", "torch", *filters.split(), "--json", "out.json")
    assert result.returncode == 1, result.stderr
    results = json.loads((tmp_path / "out.json").read_text())["results"]
    assert {it["op"]: it["verdict"] for it in results} == {
        "exp": "pass",
        "index_reduce.amax": "fail",
    }
    case = tmp_path / "gradvet-cases" / "index_reduce.amax-reverse-f64.json"
    assert "is still there" in python("-m", "gradvet", "replay", case).stdout
    assert "Not equal to tolerance" in python(case.with_suffix(".py")).stderr


@pytest.mark.slow
def test_pytorchs_own_modules_are_audited(python):
    filters = "--catalog moduleinfo --op nn.Linear --dtype f64 --check reverse -j 1"
    result = python("-m", "gradvet", "suite", "torch", *filters.split())
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize(
    ("missing", "advice"),
    [
        ("expecttest", "pip install expecttest"),
        ("torch.testing._internal.common_methods_invocations", "pip install 'torch=="),
    ],
)
def test_a_database_that_cannot_be_read_exits_2(missing, advice, python):
    command = "sys.argv[1:] = 'suite torch --catalog opinfo'.split(); sys.exit(main())"
    hidden = f"import sys; sys.modules[{missing!r}] = None"
    result = python("-c", f"{hidden}; from gradvet.__main__ import main; {command}")
    assert result.returncode == 2
    assert advice in result.stderr


@pytest.mark.parametrize("library", ["torch", "jax", "mlx"])
def test_random_programs_are_judged(library, python, tmp_path):
    options = "--programs 6 --check reverse -j 1 --json out.json"
    result = python("-m", "gradvet", "fuzz", library, *options.split())
    assert result.returncode in (0, 1), result.stderr
    assert json.loads((tmp_path / "out.json").read_text())["programs"]["pass"] >= 3
