"""The engine is the suite's reference, so it needs a witness other than itself.

The suite's `value` check compares it with PyTorch on every operator. Wherever the two differ,
mpmath has to side with the engine.
"""

import json
import math
import re
import subprocess
import sys

import mpmath
import numpy as np
import pytest

from gradvet import _native
from pinned import pinned_torch

DTYPES = ["f64", "complex128", "i64"]
TESTS = _native.Suite("engine", 0, None).tests([], [], ["value"])
# PyTorch's counterparts of these are internal. They are derivatives, which differences judge.
OPERATORS = sorted({op for op, _, _ in TESTS if not op.endswith("_backward")})


def lower_gamma(a, x):
    return math.nan if math.isnan(a + x) else mpmath.gammainc(a, 0, x, regularized=True)


# A third opinion on one element, for the operators in which PyTorch has faults.
ARBITERS = {
    "exp2": lambda input: mpmath.power(2, input),
    "sigmoid": lambda input: 1 / (1 + mpmath.exp(-input)),
    "sinc": lambda input: mpmath.sincpi(input),
    "i0": lambda input: mpmath.besseli(0, input) if abs(input) < np.inf else np.inf,
    "special.i1": lambda input: mpmath.besseli(1, input) if abs(input) < np.inf else input,
    "igamma": lambda input, other: lower_gamma(input, other),
    "igammac": lambda input, other: 1 - lower_gamma(input, other),
    "polygamma": lambda n, input: mpmath.psi(n, input),
    "special.zeta": lambda input, other: mpmath.nsum(lambda k: (other + k) ** -input, [0, np.inf]),
}


def value_results(library, folder):
    """The results of `value`, by operator and dtype."""
    filters = ["--check=value", *(f"--dtype={dtype}" for dtype in DTYPES)]
    command = [sys.executable, "-m", "gradvet", "suite", library, *filters, "-j1", "--json=r.json"]
    run = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=900)
    assert run.returncode in (0, 1), run.stderr
    results = json.loads((folder / "r.json").read_text())["results"]
    return {(result["op"], result["dtype"]): result for result in results}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return {
        name: value_results(name, tmp_path_factory.mktemp(name)) for name in ("engine", "torch")
    }


def to_numpy(array):
    values = np.array([float(value) for value in array["data"]])
    return (values.view(complex) if "complex" in array["dtype"] else values).reshape(array["shape"])


def arbitrate(op, finding):
    """The third opinion on the entry that a finding names."""
    label = re.fullmatch(r"output(?:\[(.*)\])?(\.re|\.im)?", finding["entry"]["label"])
    index = tuple(map(int, label[1].split(","))) if label[1] else ()
    given = {name: next(iter(arg.values())) for name, arg in finding["sample"]["args"]}
    names = [tensor["name"] for tensor in finding["inputs"]]
    arrays = np.broadcast_arrays(*(to_numpy(tensor["array"]) for tensor in finding["inputs"]))
    given |= {name: array[index].item() for name, array in zip(names, arrays, strict=True)}
    with mpmath.workdps(60):
        value = complex(ARBITERS[op](**given))
    return value.imag if label[2] == ".im" else value.real


def distance(value, truth):
    if value == truth or (math.isnan(value) and math.isnan(truth)):
        return 0.0
    return np.nan_to_num(abs(value - truth), nan=np.inf, posinf=np.inf)


def test_the_whole_catalog_is_compared():
    assert len(OPERATORS) >= 229


@pinned_torch
def test_an_independent_library_confirms_every_operator(results):
    doubts = []
    for op in OPERATORS:
        compared = [(op, dtype) for dtype in DTYPES if (op, dtype) in results["torch"]]
        if not compared:
            doubts.append(f"{op} was not compared")
        for test in compared:
            # Where the engine gave no value, PyTorch would pass for want of a reference.
            own = results["engine"].get(test, {}).get("verdict")
            verdict = results["torch"][test]["verdict"]
            if own != "pass" or verdict not in ("pass", "fail"):
                doubts.append(f"{test}: the engine's verdict is {own}, and PyTorch's {verdict}")
            for finding in results["torch"][test]["findings"]:
                if op not in ARBITERS or "entry" not in finding:
                    doubts.append(f"{test}: {finding['message']} {finding.get('entry')}")
                    continue
                truth, entry = arbitrate(op, finding), finding["entry"]
                if distance(float(entry["expected"]), truth) >= distance(
                    float(entry["got"]), truth
                ):
                    doubts.append(f"{test}: mpmath gives {truth} for {entry}")
    assert not doubts, "\n".join(doubts)
