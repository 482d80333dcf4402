"""Finds the faults that lie in one of the library's own operators.

The operators that ran are checked alone, at the inputs that they got. If one fails in the same way,
the function is checked once more without it, so that it hides no fault of the user's.
"""

import json

from gradvet._causes.inquiry import Inquiry, Stored
from gradvet._function import Options, parse_stack
from gradvet._report import Finding, Result

_CHECKS = ("reverse", "forward", "second-order", "third-order", "batched", "vmap", "layout")
_ADVICE = (
    "This is the library's fault, not yours: `{}` fails in the same way alone. "
    'With library_faults="note" it is only a note.'
)
_OTHER_MODES = (
    "This is the library's fault, not yours: the derivative is right in every other mode. "
    'With library_faults="note" it is only a note.'
)


def blame_operators(inquiry: Inquiry) -> None:
    """Gives the findings that an operator shows alone the cause "library"."""
    for result in inquiry.report.results:
        if result.check in _CHECKS and result.verdict == "fail":
            _blame(inquiry, result)


def blame_transforms(inquiry: Inquiry) -> None:
    """Gives the cause "library" to findings that all need a mode whose rules are not the user's."""
    stacks = (parse_stack(it._fields["transforms"]) for it in inquiry.report.findings)
    parts = set(map(inquiry.driver.library_part, stacks))
    for result in () if None in parts else inquiry.report.results:
        for _, stored in inquiry.findings(result.check):
            stored |= {"cause": "library", "location": min(filter(None, parts))}
            stored["advice"] = [_OTHER_MODES]


def _blame(inquiry: Inquiry, result: Result) -> None:
    names = [_operator(inquiry, finding) for finding in result.findings]
    if not any(names):
        return
    without = inquiry.experiments.without(set(filter(None, names)))
    rest = inquiry.rerun(without, inquiry.deadline, checks=[result.check])
    if rest is None:
        return
    stored, (remainder,) = inquiry.stored(result.check), json.loads(rest.to_json())["results"]
    pairs = list(zip(names, stored["findings"], strict=True))
    theirs = {name: _blamed(finding, name) for name, finding in reversed(pairs) if name}
    own = [finding for name, finding in pairs if name is None]
    stored["findings"] = [*(own or remainder["findings"]), *theirs.values()]
    if inquiry.notes_library_faults and not own:
        stored |= {**remainder, "findings": stored["findings"]}


def _blamed(finding: Stored, name: str) -> Stored:
    # An operator may be right on the domain that it is meant for.
    domains = [advice for advice in finding["advice"] if "domain=" in advice]
    advice = [_ADVICE.format(name), *domains]
    return finding | {"cause": "library", "location": name, "advice": advice}


def _operator(inquiry: Inquiry, finding: Finding) -> str | None:
    """The name of an operator that shows `finding` alone."""
    if finding.cause == "library" or finding.verdict != "fail":
        return None
    deadline, options = inquiry.search_deadline(), inquiry.options
    alone = Options(
        [finding.check], explore=False, seed=options.seed, rtol=options.rtol, shrink=False
    )
    for name, call in inquiry.experiments.operators(inquiry.call, finding):
        report = inquiry.check(call, alone, deadline)
        wrong = [it for it in report.findings if it.verdict == "fail"] if report is not None else []
        if _modes(finding) in map(_modes, wrong):
            return str(name)
    return None


def _modes(finding: Finding) -> list[str]:
    return [it.kind for it in parse_stack(finding._fields["transforms"]) if it.differentiates]
