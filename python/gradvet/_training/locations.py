"""Gives the findings of a plain `check` on a module their locations."""

import contextlib
import json

from gradvet import _native
from gradvet._adapters import adapter, library_of
from gradvet._call import Call
from gradvet._function import Options
from gradvet._report import Report, revised
from gradvet._training.job import Job


def located(
    report: Report, call: Call, options: Options, deadline: float | None, isolate: bool | None
) -> Report:
    """`report`, with the place in the module from which each wrong gradient comes."""
    findings = [finding for finding in report.findings if finding.check == "reverse"]
    library = library_of(call) if findings and not report.partial and not isolate else None
    if library is None or not adapter(library).is_model(call):
        return report
    job = Job(library, call, None, options, deadline, isolate is not False, reproduces=False)
    causes: list[str | None] = []
    # The verdict stands, whatever becomes of the search.
    with contextlib.suppress(Exception):
        causes = [finding.location for finding in job.run(lambda *_: None).report().findings]
    if not any(causes):
        return report
    stored = json.loads(report.to_json())
    reverse = next(result for result in stored["results"] if result["check"] == "reverse")
    # Each input with a wrong gradient has a finding, and one cause may spoil them all.
    for number, finding in enumerate(reverse["findings"]):
        finding["location"] = causes[min(number, len(causes) - 1)]
    return revised(report, _native.read_report(json.dumps(stored | {"skipped": []})))
