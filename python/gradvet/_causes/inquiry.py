"""A report that has findings, while experiments add to them."""

import dataclasses
import functools
import json
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from gradvet._adapters import driver_of
from gradvet._call import Around, Call
from gradvet._checking import check_function
from gradvet._driver import Driver
from gradvet._function import Options
from gradvet._report import Finding, Report, revised

Stored = dict[str, Any]

# One search among operators or cuts ends after so many seconds, with nothing found.
_SECONDS = 30.0


@dataclass
class Inquiry:
    """The report, and how it came about."""

    report: Report
    call: Call
    options: Options
    deadline: float | None
    isolate: bool | None
    notes_library_faults: bool

    @functools.cached_property
    def driver(self) -> Driver:
        return driver_of(self.call)

    @property
    def experiments(self) -> Any:
        return self.driver.experiments()

    @functools.cached_property
    def _stored(self) -> Stored:
        stored: Stored = json.loads(self.report.to_json())
        return stored

    def stored(self, check: str) -> Stored:
        """The result of `check` in its stored form, which is there to be changed."""
        results: list[Stored] = self._stored["results"]
        return next(result for result in results if result["check"] == check)

    def findings(self, check: str) -> Iterator[tuple[Finding, Stored]]:
        """Each finding of `check`, with its stored form."""
        if check in self.report.verdicts:
            yield from zip(self.report[check].findings, self.stored(check)["findings"], strict=True)

    def search_deadline(self) -> float:
        """When a search that starts now must end."""
        soon = time.monotonic() + _SECONDS
        return min(soon, self.deadline or soon)

    def rerun(self, around: Around, deadline: float | None, **options: Any) -> Report | None:
        """The report on the function as `around` changes it, if that runs to its end."""
        call = dataclasses.replace(self.call, around=around)
        return self.check(call, self.options._replace(**options), deadline)

    def check(self, call: Call, options: Options, deadline: float | None) -> Report | None:
        """The report on `call`, if it can be checked in time."""
        if deadline is not None and time.monotonic() > deadline:
            return None
        try:
            report = check_function(call, options, deadline, self.isolate)
        except Exception:  # The verdict stands, whatever becomes of an experiment.
            return None
        return None if report.partial else report

    def revised(self) -> Report:
        """The report with all changes."""
        if "_stored" not in vars(self) and not self.notes_library_faults:
            return self.report
        origin = self.report.findings[0]._origin
        return revised(self.report, self._stored, self.notes_library_faults, origin)
