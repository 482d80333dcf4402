"""Names the layer behind the wrong gradients of a module."""

import contextlib

from gradvet._causes.inquiry import Inquiry
from gradvet._training.job import Job


def locate_layers(inquiry: Inquiry) -> None:
    """Gives each wrong gradient the place that `check_model` finds for it."""
    driver, call = inquiry.driver, inquiry.call
    is_wrong = inquiry.report.verdicts.get("reverse") == "fail"
    # This search runs in the caller's process.
    if not is_wrong or inquiry.isolate or not driver.is_model(call):
        return
    may_fork = inquiry.isolate is not False
    job = Job(driver, call, None, inquiry.options, inquiry.deadline, may_fork, reproduces=False)
    causes: list[str | None] = []
    # The verdict stands, whatever becomes of the search.
    with contextlib.suppress(Exception):
        causes = [finding.location for finding in job.run(lambda *_: None).report().findings]
    if any(causes):
        # Each input with a wrong gradient has a finding, and one cause may spoil them all.
        for number, (_, stored) in enumerate(inquiry.findings("reverse")):
            stored["location"] = causes[min(number, len(causes) - 1)]
