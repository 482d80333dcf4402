"""Measures gradvet-special and its peers against mpmath on fresh points, and prints a table."""

import argparse
import math
import os
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import points
import truth
from mpmath import mp, mpf
from points import Point

ROOT = Path(__file__).parents[2]
PEERS = ["PyTorch", "SciPy", "JAX"]
SCIPY_NAMES = {"lgamma": "gammaln", "igamma": "gammainc", "igammac": "gammaincc"}


def evaluate_gradvet(name: str, rows: list[Point]) -> list[list[float]]:
    """The results in f64 and in f32, from the crate's `evaluate` example."""
    cargo = os.environ.get("CARGO", "cargo")
    command = [cargo, "run", "-q", "-p", "gradvet-special", "--example", "evaluate", "--", name]
    lines = "".join(" ".join(map(repr, row)) + "\n" for row in rows)
    output = subprocess.check_output(command, input=lines, text=True, cwd=ROOT)
    return [[float(word) for word in line.split()] for line in output.splitlines()]


def peer_function(peer: str, name: str) -> Callable[..., Any] | None:
    """The peer's function, taking arrays in the order of the points, or None if it has none."""
    import jax.scipy.special
    import scipy.special
    import torch

    jax.config.update("jax_enable_x64", True)
    module = {"PyTorch": torch.special, "SciPy": scipy.special, "JAX": jax.scipy.special}[peer]
    array: Any = torch.as_tensor if peer == "PyTorch" else np.asarray
    if name == "trigamma":
        return lambda x: module.polygamma(1, array(x))
    if name == "polygamma":
        return per_integer(lambda n, x: module.polygamma(n, array(x)))
    if name == "mvlgamma":
        return per_integer(lambda p, x: module.multigammaln(array(x), p))
    if name == "sinc" and peer == "JAX":
        module = jax.numpy
    function = getattr(module, SCIPY_NAMES.get(name, name), None)
    return function and (lambda *columns: function(*map(array, columns)))


def per_integer(function: Callable[[int, Any], Any]) -> Callable[..., Any]:
    """Lets the first argument be an array, one element at a time so that JAX compiles once."""
    return lambda ns, xs: [function(int(n), xs[k : k + 1])[0] for k, n in enumerate(ns)]


def relative_error(got: float, expected: mpf) -> float:
    return float(abs(mpf(got) / expected - 1)) if math.isfinite(got) else math.inf


def f32_ulps(got: float, expected: mpf) -> float:
    spacing = float(np.spacing(np.float32(abs(float(expected)))))
    return float(abs(mpf(got) - expected)) / spacing if math.isfinite(got) else math.inf


def is_normal(value: mpf, dtype: type[np.floating[Any]]) -> bool:
    return bool(float(np.finfo(dtype).tiny) <= abs(value) <= float(np.finfo(dtype).max))


def is_f32(value: float) -> bool:
    return value == 0 or (is_normal(value, np.float32) and float(np.float32(value)) == value)


def label(name: str, row: Point) -> str:
    if name != "polygamma":
        return f"`{name.replace('derivative_', 'derivative::')}`"
    return "`polygamma`, n " + ("≤ 20" if row[0] <= 20 else "≤ 200" if row[0] <= 200 else "> 200")


Errors = dict[str, dict[str, list[tuple[float, Point]]]]


def measure(name: str, common: bool, options: argparse.Namespace, errors: Errors) -> None:
    regions = (points.COMMON if common else points.EXTREME).get(name, [])
    count = options.points if common else options.points // 5
    drawn = points.sample(name, regions, count, options.seed)
    exact = {row: v for row in drawn if is_normal(v := truth.value(name, row), np.float64)}
    rows = list(exact)
    if not rows:
        return
    for row, (wide, narrow) in zip(rows, evaluate_gradvet(name, rows), strict=True):
        columns = errors[label(name, row)]
        columns["gradvet"].append((relative_error(wide, exact[row]), row))
        if all(map(is_f32, row)) and is_normal(exact[row], np.float32):
            columns["f32"].append((f32_ulps(narrow, exact[row]), row))
    for peer in PEERS if common and not options.alone else []:
        if function := peer_function(peer, name):
            for row, got in zip(rows, function(*np.array(rows).T.copy()), strict=True):
                errors[label(name, row)][peer].append((relative_error(float(got), exact[row]), row))


def cell(errors: list[tuple[float, Point]], form: str) -> str:
    """The worst finite error, and the share of points at which the result was infinite or NaN."""
    finite = [error for error, _ in errors if math.isfinite(error)]
    worst = format(max(finite), form) if finite else "–"
    lost = 1 - len(finite) / len(errors) if errors else 0
    return f"{worst} ({lost:.1%} not finite)" if lost else worst


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("functions", nargs="*", default=list(truth.FUNCTIONS))
    parser.add_argument("--points", type=int, default=500, help="points in each region")
    parser.add_argument("--seed", type=int, default=1, help="the tests' tables use 0")
    parser.add_argument("--alone", action="store_true", help="leave out the other libraries")
    parser.add_argument("--where", action="store_true", help="print the worst points to stderr")
    options = parser.parse_args()
    mp.prec = 90
    print("| Function | Points | gradvet | " + " | ".join(PEERS) + " | gradvet f32, ulp |")
    print("|---" * 7 + "|")
    for name in options.functions:
        errors: Errors = defaultdict(lambda: defaultdict(list))
        for common in (True, False):
            measure(name, common, options, errors)
        for title, columns in errors.items():
            cells = [cell(columns[library], ".1e") for library in ["gradvet", *PEERS]]
            cells = [title, str(len(columns["gradvet"])), *cells, cell(columns["f32"], ".2f")]
            print("| " + " | ".join(cells) + " |", flush=True)
            if options.where:
                print({k: max(v) for k, v in columns.items() if v}, file=sys.stderr)


if __name__ == "__main__":
    main()
