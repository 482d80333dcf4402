"""Other values for the Python numbers and flags among the arguments.

A backward pass that forgets `scale` is right at `scale=1.0`, which is what tests pass.
"""

import dataclasses
import json
from collections.abc import Iterator, Mapping
from typing import Any

from gradvet._adapters import driver_of
from gradvet._call import Call
from gradvet._causes import explained
from gradvet._causes.inquiry import Inquiry
from gradvet._isolation import forked, whole
from gradvet._native import Crashed
from gradvet._report import Report, revised
from gradvet._warnings import filters_kept, quiet

Scalar = bool | int | float

_MOST_VARIED = 8
# A child that has not judged one value after so many seconds is stopped.
_SECONDS = 30.0


def scalars_of(call: Call) -> dict[str, Scalar]:
    """The numbers and flags that are passed, unless they are inputs."""
    named = {name: it for name, it in call.named_arguments() if type(it) in (bool, int, float)}
    if named and driver_of(call).takes_floats():
        return {name: it for name, it in named.items() if not isinstance(it, float)}
    return named


def _other(value: Scalar, survives_crashes: bool) -> Scalar | None:
    if isinstance(value, bool):
        return not value
    if isinstance(value, float):
        return value * 0.75 if value else 0.25
    # An integer may be a size or a stride, which a kernel trusts.
    return value + 1 if value in (0, 1) and survives_crashes else None


def _with(call: Call, name: str, value: Scalar) -> Call:
    values = [value if own == name else it for own, it in call.named_arguments()]
    count = len(call.args)
    kwargs = dict(zip(call.kwargs, values[count:], strict=True))
    return dataclasses.replace(call, args=values[:count], kwargs=kwargs)


def _changes(inquiry: Inquiry, scalars: Mapping[str, Scalar]) -> Iterator[tuple[str, Scalar]]:
    """Each argument with another value at which the gradient is wrong, the neutral ones first."""
    driver = inquiry.driver
    forks = inquiry.isolate is not False and forked.can_fork(driver)
    options = inquiry.options._replace(checks=["reverse"], explore=False, shrink=False)
    here = dataclasses.replace(inquiry, isolate=False)

    def fails(call: Call) -> bool:
        report = here.check(call, options, inquiry.deadline)
        return report is not None and report.verdicts.get("reverse") == "fail"

    def fails_in_child(call: Call) -> bool:
        try:
            with filters_kept, quiet():
                return whole.run(driver, lambda _: fails(call), print, _SECONDS)
        except Crashed:
            return False

    for name in sorted(scalars, key=lambda name: scalars[name] not in (0, 1))[:_MOST_VARIED]:
        other = _other(scalars[name], forks or driver.survives_bad_indices)
        if other is not None:
            call = _with(inquiry.call, name, other)
            if (fails_in_child if forks or inquiry.isolate else fails)(call):
                yield name, other


def varied(inquiry: Inquiry, scalars: Mapping[str, Scalar]) -> Report:
    """The report of `inquiry`, with the findings of the first scalar that fails reverse mode."""
    report, options = inquiry.report, inquiry.options
    # A solver has another accuracy at another tolerance, and a reference may lack the arguments.
    is_plain = options.explore and not (options.rtol or options.follows_reference)
    if not (scalars and is_plain and report.verdicts.get("reverse") == "pass") or report.partial:
        return report
    options = options._replace(checks=["reverse"])
    for name, value in _changes(inquiry, scalars):
        call = _with(inquiry.call, name, value)
        found = inquiry.check(call, options, inquiry.deadline)
        if found is not None and found.findings:
            found = explained(
                dataclasses.replace(inquiry, report=found, call=call, options=options)
            )
            if found.findings:
                return _joined(report, found, name, value, scalars[name])
    return report


def _joined(report: Report, found: Report, name: str, value: Scalar, given: Scalar) -> Report:
    """`report`, with the result of `found` for reverse mode."""
    stored, (reverse,) = json.loads(report.to_json()), json.loads(found.to_json())["results"]
    for finding in reverse["findings"]:
        finding["at_given_input"] = False
        finding["message"] = f"With {name}={value!r}: {finding['message']}"
        finding["advice"].append(
            f"It is right at the given {name}={given!r}. If no other value is meant, pass "
            f'domain={{"{name}": "fixed"}}.'
        )
    stored["results"] = [reverse if it["check"] == "reverse" else it for it in stored["results"]]

    def origin(fields: Mapping[str, Any]) -> str:
        return (found if fields["check"] == "reverse" else report).findings[0]._origin(fields)

    return revised(report, stored, False, origin)
