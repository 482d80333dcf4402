"""The packages in examples/, installed with pip."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def installed(tmp_path, monkeypatch):
    def install(name):
        options = ["--quiet", "--no-deps", "--no-build-isolation", "--target", tmp_path / "site"]
        subprocess.run(
            [sys.executable, "-m", "pip", "install", *options, EXAMPLES / name], check=True
        )
        monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"), prepend=os.pathsep)

    return install


def test_a_package_adds_autograd(installed, new_pytest):
    folder = EXAMPLES / "autograd-adapter"
    assert len((folder / "gradvet_autograd.py").read_text().splitlines()) < 100
    installed(folder.name)
    result = new_pytest((folder / "test_adapter.py").read_text())
    assert "3 passed" in result.stdout, result.stdout


def test_a_package_audits_its_operators(installed, python, tmp_path):
    installed("custom-operators")
    outputs = ["--json", "out.json", "--html", "out.html", "--write-expect", "known.toml"]
    suite = ["-m", "gradvet", "suite", "fused_ops.catalog:OPS", "-j", "1", "--dtype", "f64"]
    result = python(*suite, *outputs)
    assert "not ok: 1 distinct fault" in result.stdout, result.stdout + result.stderr
    results = json.loads((tmp_path / "out.json").read_text())["results"]
    passed = {(it["op"], it["check"]) for it in results if it["verdict"] == "pass"}
    assert {it["op"] for it in results if it["verdict"] in ("fail", "error")} == {"rms_norm"}
    assert {("swish", "value"), ("swish", "variants"), ("lookup", "errors")} <= passed
    assert {("softmax", "value"), ("entropy", "second-order")} <= passed
    assert "rms_norm" in (tmp_path / "out.html").read_text()

    case = tmp_path / "gradvet-cases" / "rms_norm-reverse-f64.json"
    assert "is still there" in python("-m", "gradvet", "replay", case).stdout
    assert "Not equal to tolerance" in python(case.with_suffix(".py")).stderr
    known = python(*suite, "--op", "rms_norm", "--expect", "known.toml")
    assert known.returncode == 0, known.stdout + known.stderr
