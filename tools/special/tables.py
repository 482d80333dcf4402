"""Writes the reference tables of gradvet-special's tests: `python tools/special/tables.py`."""

import sys
from pathlib import Path

import points
import truth

FOLDER = Path(__file__).parents[2] / "crates/gradvet-special/tests/special/tables"
HEADER = "# Arguments, then the value from mpmath. Written by tools/special/tables.py.\n"
SEED = 0


def points_per_region(name: str) -> int:
    return 80 if name == "polygamma" else 24 if name.startswith("derivative") else 40


def text(number: float) -> str:
    return repr(number).removesuffix(".0")


def write(name: str) -> None:
    regions = points.COMMON.get(name, []) + points.EXTREME.get(name, [])
    rows = dict.fromkeys(points.sample(name, regions, points_per_region(name), SEED))
    lines = [" ".join(map(text, [*row, float(truth.value(name, row))])) + "\n" for row in rows]
    (FOLDER / f"{name}.txt").write_text(HEADER + "".join(lines))


if __name__ == "__main__":
    for function in sys.argv[1:] or truth.FUNCTIONS:
        write(function)
        print(function, flush=True)
