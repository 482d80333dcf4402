"""Timing a piece of work, and holding its answers to another's."""

import statistics
import time
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike


def median_seconds(work: Callable[[], object], runs: int = 5) -> float:
    """The median of at least `runs` runs and half a second, after a warm-up."""
    for least_runs, duration in ((1, 0.1), (runs, 0.5)):
        seconds: list[float] = []
        start = time.perf_counter()
        while len(seconds) < least_runs or time.perf_counter() - start < duration:
            run = time.perf_counter()
            work()
            seconds.append(time.perf_counter() - run)
    return statistics.median(seconds)


def require_agreement(
    what: str, got: Sequence[ArrayLike], expected: Sequence[ArrayLike], tolerance: float
) -> None:
    """Stops the run unless each array is within `tolerance` of the expected one's largest value."""
    if len(got) != len(expected):
        raise SystemExit(f"{what}: {len(got)} answers, expected {len(expected)}")
    for at, (one, other) in enumerate(zip(got, expected, strict=True)):
        values, right = np.ravel(one), np.ravel(other)
        if values.size != right.size:
            raise SystemExit(f"{what}: answer {at} has {values.size} values, not {right.size}")
        gap = np.max(np.abs(values - right)) / np.max(np.abs(right))
        if not gap <= tolerance:
            raise SystemExit(f"{what}: answer {at} is off by {gap:.1e} of its size")
