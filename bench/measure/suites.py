"""The whole default suite on each library, once, with two workers."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from .programs import program
from .row import Row

BUDGETS = {"engine": 60, "candle": 30, "burn": 30, "torch": 300, "jax": 720}


def rows(library: str) -> Iterator[Row]:
    in_python = library in ("torch", "jax")
    command = [sys.executable, "-m", "gradvet"] if in_python else [str(program("gradvet"))]
    command += ["suite", library, "--jobs", "2"]
    if library != "engine":
        command += ["--expect", str(Path(__file__).parents[2] / "expectations" / f"{library}.toml")]
    with tempfile.TemporaryDirectory() as cases:
        start = time.perf_counter()
        run = subprocess.run([*command, "--cases", cases], capture_output=True, text=True)
        seconds = time.perf_counter() - start
    if run.returncode != 0:
        raise SystemExit(f"{run.stdout}{run.stderr}\nsuite {library} did not go as expected")
    yield Row(f"`suite {library}`", seconds, {"the budget": BUDGETS[library]}, {"the budget": 1})
