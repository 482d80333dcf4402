"""What `--gradvet` does to a pytest session, in each of its modes."""

import functools
import inspect
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import pytest
from torch.autograd.gradcheck import GradcheckError

import gradvet
from gradvet._function import describe
from gradvet._report import Report
from gradvet.torch._gradcheck.request import as_tuple

_HEADERS: dict[object, str] = {
    True: "in place of PyTorch's gradcheck and gradgradcheck",
    "report": "lists what it finds beyond PyTorch's gradcheck and gradgradcheck",
    "full": "in place of PyTorch's gradcheck and gradgradcheck, with every check",
}
# The largest `rtol` that `check` takes.
_LOOSEST = 0.05

Checker = Callable[..., bool]


class Replacement:
    """The plugin that stands in for both checkers while a session lasts."""

    def __init__(self, config: pytest.Config, mode: str | bool) -> None:
        self._mode, self._is_exempt = mode, False
        self._remarks: list[tuple[str, str]] = []
        home = sys.modules["torch.autograd.gradcheck"]
        originals = (home.gradcheck, home.gradgradcheck)
        replacements = {id(theirs): self._standing_for(theirs) for theirs in originals}
        patch = pytest.MonkeyPatch()
        config.add_cleanup(patch.undo)
        # A conftest.py, and whatever it imports, may already hold PyTorch's under any name.
        for name, module in list(sys.modules.items()):
            if name.partition(".")[0] != "gradvet":
                namespace = getattr(module, "__dict__", {})
                for key, value in list(namespace.items()):
                    if id(value) in replacements:
                        patch.setitem(namespace, key, replacements[id(value)])

    def _standing_for(self, theirs: Checker) -> Checker:
        ours: Checker = getattr(gradvet.torch, theirs.__name__)

        @functools.wraps(ours)
        def checker(*args: Any, **kwargs: Any) -> bool:
            __tracebackhide__ = True
            # PyTorch's `gradgradcheck` calls `gradcheck` by the name that is replaced here.
            if self._is_exempt:
                return theirs(*args, **kwargs)
            self._is_exempt = True
            try:
                has_passed = (theirs if self._mode == "report" else ours)(*args, **kwargs)
                if not has_passed or self._mode is True:
                    return has_passed
                return self._look_beyond(inspect.signature(theirs).bind(*args, **kwargs).arguments)
            finally:
                self._is_exempt = False

        return checker

    def _look_beyond(self, given: Mapping[str, Any]) -> bool:
        """Whether a call that has passed still does, after the whole of `check`."""
        __tracebackhide__ = True
        rtol = min(given["rtol"], _LOOSEST) if "rtol" in given else None
        try:
            report = gradvet.check(given["func"], *as_tuple(given["inputs"]), rtol=rtol)
        except Exception as error:
            self._remarks.append(("not checked", describe(error).splitlines()[0]))
            return True
        if not report.findings or self._mode == "report":
            self._remarks.append(_remark(report))
            return True
        if given.get("raise_exception", True):
            raise GradcheckError(f"The given point passes, but gradvet.check finds:\n{report}")
        return False

    def pytest_report_header(self) -> str:
        return f"gradvet: {_HEADERS[self._mode]}"

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Iterator[None]:
        self._is_exempt = item.get_closest_marker("no_gradvet") is not None
        yield
        self._is_exempt = False

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self) -> Any:
        # xdist sends every attribute of a test's report to the process that writes the summary.
        outcome = yield
        outcome.get_result().gradvet, self._remarks = self._remarks, []

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        reports = [report for group in terminalreporter.stats.values() for report in group]
        remarks = [(r.nodeid, *each) for r in reports for each in getattr(r, "gradvet", ())]
        if self._mode is True:
            return
        terminalreporter.section("gradvet, beyond gradcheck")
        for test, kind, text in dict.fromkeys(sorted(remarks)):
            if text:
                terminalreporter.line(f"{test}: {kind}", bold=True)
                terminalreporter.line(f"{text}\n")
        kinds = [kind for _, kind, _ in remarks]
        counts = (f"{kinds.count(kind)} {kind}" for kind in sorted(set(kinds)))
        terminalreporter.line(f"calls that gradcheck passed: {', '.join(counts) or 'none'}")


def _remark(report: Report) -> tuple[str, str]:
    if report.findings:
        return "with findings", str(report)
    return "cut short" if report.partial else "ok" if report.ok else "inconclusive", ""
