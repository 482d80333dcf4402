"""One check of a model, from the adapter's step to the report."""

import functools
import json
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from gradvet import _native
from gradvet._call import Call
from gradvet._checking import check_function
from gradvet._driver import Driver
from gradvet._function import Options, Skipped
from gradvet._isolation import forked
from gradvet._options import seconds_until
from gradvet._report import Report, delivered, read_report
from gradvet._training.step import Loss
from gradvet._warnings import filters_kept, quiet


class Outcome(NamedTuple):
    """What a check of a model came to."""

    stored: str
    """The checker's report, as JSON."""
    skipped: list[Skipped]
    scripts: dict[str, Callable[[], str]]
    """By location."""
    interrupt: KeyboardInterrupt | None = None

    def report(self) -> Report:
        report = read_report(_native.read_report(self.stored), self._script, self.skipped)
        return delivered(report, self.interrupt)

    def _script(self, finding: Mapping[str, Any]) -> str:
        if finding["location"] not in self.scripts:
            raise ValueError("there is no script: no part of the model shows this fault alone")
        return self.scripts[finding["location"]]()


class Job(NamedTuple):
    """One check of a model."""

    driver: Driver
    call: Call
    loss: Loss | None
    options: Options
    deadline: float | None
    may_fork: bool
    intended: Sequence[str] = ()
    reproduces: bool = True
    """Whether faulty parts are checked alone, for a small input."""

    def run(self, progress: Callable[[str, int], None]) -> Outcome:
        __tracebackhide__ = True
        with filters_kept, self.driver.training_step(self) as step, quiet():
            try:
                options = self.options._replace(budget=seconds_until(self.deadline))
                stored, interrupt = _native.check_step(step, options, progress)
            except RuntimeError as error:
                # The user's own exception, or the one that made the adapter halt.
                raise step.failure() or error.__cause__ or error from None
        results = json.loads(stored)["results"]
        locations = [found.get("location") for each in results for found in each["findings"]]
        parts = {location: step.reproduction(location) for location in locations}
        scripts = {location: part.script for location, part in parts.items() if part}
        return Outcome(stored, [*step.skipped], scripts, interrupt)

    def run_portably(self, progress: Callable[[str, int], None]) -> Outcome:
        """`run`, with an outcome that can be pickled."""
        outcome = self.run(progress)
        texts = {where: functools.partial(str, write()) for where, write in outcome.scripts.items()}
        return outcome._replace(scripts={**texts})

    def alone(self, part: Call, shrink: bool, step_seconds: float) -> Report:
        """Checks a part of the model. A small input is worth some dozens of training steps."""
        if shrink and not self.reproduces:
            raise _native.Unsupported("no small input was asked for")
        deadline = self.deadline
        if shrink:
            soon = time.monotonic() + max(5.0, 40 * step_seconds)
            deadline = min(soon, deadline or soon)
        options = Options(
            ["reverse"], explore=shrink, seed=self.options.seed, rtol=self.options.rtol
        )
        isolate = self.may_fork and forked.can_fork(self.driver)
        return check_function(part, options, deadline, isolate)
