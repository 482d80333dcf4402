"""`gradvet.check` beside PyTorch's gradcheck, on softmax in f64."""

import multiprocessing
import re
import statistics
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import torch

import gradvet

from .row import Row
from .timing import median_seconds

Function = Callable[[torch.Tensor], torch.Tensor]


def softmax(x: torch.Tensor) -> torch.Tensor:
    return x.softmax(-1)


def one_entry_off(row: int, column: int, x: torch.Tensor) -> torch.Tensor:
    """Softmax, with one entry of its gradient 2% too large."""
    extra = torch.zeros_like(x)
    extra[row, column] = 0.02
    return softmax(x + extra * (x - x.detach()))


def square(side: int) -> torch.Tensor:
    generator = torch.Generator().manual_seed(0)
    return torch.randn(side, side, dtype=torch.float64, generator=generator).requires_grad_()


def passes_reverse(function: Function, x: torch.Tensor) -> bool:
    return gradvet.check(function, x, checks=["reverse"], explore=False).ok


def seconds_to_pass(judge: Callable[[], bool], runs: int = 5) -> float:
    def work() -> None:
        if not judge():
            raise SystemExit("a checker failed softmax, which is right")

    return median_seconds(work, runs)


def resident_bytes(field: str) -> int:
    found = re.search(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())
    assert found, f"Linux gives no {field}"
    return int(found[1]) * 1024


def peak_growth(side: int) -> int:
    """How far one check raises this process's resident memory, at its peak."""
    passes_reverse(softmax, square(4))
    x = square(side)
    # This resets the peak.
    Path("/proc/self/clear_refs").write_text("5")
    before = resident_bytes("VmRSS")
    passes_reverse(softmax, x)
    return resident_bytes("VmHWM") - before


def extra_memory(side: int) -> int:
    """The median over five new processes, which have no freed memory to reuse."""
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as processes:
        return statistics.median_low(processes.map(peak_growth, [side] * 5))


def rows() -> Iterator[Row]:
    x = square(64)
    peer = {"gradcheck": seconds_to_pass(lambda: torch.autograd.gradcheck(softmax, x), runs=3)}
    own = seconds_to_pass(lambda: passes_reverse(softmax, x))
    yield Row("`check`, 64×64, `reverse` without exploring", own, peer, {"gradcheck": 200})
    own = seconds_to_pass(lambda: gradvet.check(softmax, x).ok)
    yield Row("`check`, 64×64, all defaults", own, peer, {"gradcheck": 25})

    x = square(1024)
    for row, column in [(0, 0), (700, 301), (1023, 512)]:
        if passes_reverse(partial(one_entry_off, row, column), x):
            raise SystemExit(f"gradvet missed the wrong entry [{row}, {column}]")
    fast = seconds_to_pass(lambda: torch.autograd.gradcheck(softmax, x, fast_mode=True))
    own, memory = seconds_to_pass(lambda: passes_reverse(softmax, x)), extra_memory(1024)
    work = "`check`, 1024×1024, `reverse` without exploring"
    yield Row(work, own, {"fast mode": fast}, {"fast mode": 1 / 10})
    yield Row("Its extra memory", memory, {"the input": x.nbytes}, {"the input": 1 / 30}, "bytes")

    # 324² is a tenth of 1024².
    x, tenth = square(324), "a tenth of the elements"
    small = seconds_to_pass(lambda: passes_reverse(softmax, x))
    yield Row("Its growth in time", own, {tenth: small}, {tenth: 1 / 12})
    yield Row("Its growth in memory", memory, {tenth: extra_memory(324)}, {tenth: 1 / 12}, "bytes")
