"""Runs the function checker on a call."""

import functools
import sys
from collections.abc import Callable, Mapping
from typing import Any

from gradvet import _native
from gradvet._adapters import driver_of
from gradvet._call import Call
from gradvet._function import Function, Options
from gradvet._isolation.shortcut import Ended, Show
from gradvet._isolation.supervisor import Supervisor
from gradvet._options import seconds_until
from gradvet._progress import Progress
from gradvet._report import Origin, Report, delivered, read_report
from gradvet._warnings import filters_kept, quiet

# A module with more than this many parameter tensors, or numbers in them, takes minutes.
_MOST_TENSORS, _MOST_NUMBERS = 24, 200_000

_SLOW = (
    "gradvet: this module has {tensors:,} tensors with {numbers:,} parameters, so `check` will be "
    "slow. `gradvet.check_model` judges a whole model in a few training steps."
)


def check_function(
    call: Call,
    options: Options,
    deadline: float | None,
    isolate: bool | None,
    progress: bool | None = False,
    reference: Callable[..., Any] | None = None,
) -> Report:
    """`gradvet.check`, on arguments that have been looked at. Findings have no location yet."""
    __tracebackhide__ = True
    # An adapter imports parts of its library, and some of those add filters.
    with filters_kept:
        driver = driver_of(call)
    if progress is not False:
        _warn_if_slow(driver.parameter_sizes(call))
    supervisor = Supervisor(driver, call, reference, options, isolate)
    options = options._replace(
        survives_crashes=supervisor.forks or driver.survives_bad_indices,
        compiles_each_shape=driver.compiles_each_shape,
    )

    def judge(function: Function, trusted: Function | None, show: Show, descriptor: int) -> Ended:
        timed = options._replace(budget=seconds_until(deadline))
        return _native.check(function, subject.inputs, timed, trusted, show, descriptor)

    with (
        Progress(progress) as line,
        filters_kept,
        driver.subject(call, reference) as subject,
        quiet(),
    ):
        fields, interrupt = supervisor.run(subject, judge, line.show)
    skipped = [*subject.skipped, *supervisor.skipped]
    origin = functools.partial(_script, subject.origin, call.projections)
    return delivered(read_report(fields, origin, skipped), interrupt)


def _script(origin: Origin, projections: object, finding: Mapping[str, Any]) -> str:
    return origin({**finding, "projections": projections})


def _warn_if_slow(sizes: list[int]) -> None:
    # A warning would be an error in many test suites.
    if len(sizes) > _MOST_TENSORS or sum(sizes) > _MOST_NUMBERS:
        print(_SLOW.format(tensors=len(sizes), numbers=sum(sizes)), file=sys.stderr, flush=True)
