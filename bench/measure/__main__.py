"""Measures gradvet beside its peers, and prints a table of medians and ratios."""

import argparse
import dataclasses
import json
import os
import platform
import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import jax
import scipy
import torch

from . import checker, engine, models, overheads, special, suites
from .row import HEADER, Row

GROUPS: dict[str, Callable[[], Iterator[Row]]] = {
    "checker": checker.rows,
    "overheads": overheads.rows,
    "models": models.rows,
    "special": special.rows,
    "engine": engine.rows,
    **{f"suite-{library}": partial(suites.rows, library) for library in suites.BUDGETS},
}


def setting(threads: int) -> dict[str, object]:
    named = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return {
        "processor": named[1] if named else platform.machine(),
        "simd": torch.backends.cpu.get_cpu_capability(),
        "threads": threads,
        **{peer.__name__: peer.__version__ for peer in (torch, jax, scipy)},
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument("--only", action="append", choices=GROUPS, help="may be repeated")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write the rows here too")
    arguments = parser.parse_args()
    if arguments.json and not arguments.json.parent.is_dir():
        parser.error(f"there is no folder {arguments.json.parent}")

    # JAX and rayon take a thread for each processor that this process may use.
    threads = len(os.sched_getaffinity(0))
    torch.set_num_threads(threads)
    jax.config.update("jax_enable_x64", True)

    about, rows = setting(threads), []
    print(", ".join(f"{name} {value}" for name, value in about.items()), HEADER, sep="\n\n")
    for group in arguments.only or GROUPS:
        for row in GROUPS[group]():
            print(row.markdown(), flush=True)
            rows.append({**dataclasses.asdict(row), "ratios": row.ratios(), "met": row.is_met()})
            if arguments.json:
                arguments.json.write_text(json.dumps({**about, "rows": rows}, indent=1) + "\n")


if __name__ == "__main__":
    main()
