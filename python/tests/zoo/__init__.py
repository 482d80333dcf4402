"""Custom operators as people write them: right ones, and ones with a planted fault."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pytest

import gradvet


@dataclass(frozen=True)
class Case:
    """A function, a way to draw its arguments, and the check that must catch it, if any."""

    name: str
    fn: Callable[..., Any]
    arguments: Callable[[], tuple[Any, ...]]
    fault: str | None = None

    def __str__(self):
        return self.name


def assert_verdict(case):
    """A right case passes. A fault fails its check, and so does its script, without gradvet."""
    if case.fault is None:
        gradvet.assert_gradients(case.fn, *case.arguments())
        return
    report = gradvet.check(case.fn, *case.arguments(), checks=[case.fault])
    assert report.verdicts == {case.fault: "fail"}, report
    assert not report.ok
    assert all(finding.cause != "library" for finding in report.findings)

    script = report.findings[0].script()
    assert "import gradvet" not in script
    assert "zoo." not in script
    with pytest.raises(AssertionError, match="Not equal to tolerance"):
        exec(script, {"__name__": "__main__"})
