"""Finds the `detach`, `no_grad` or `stop_gradient` without which a gradient is right.

The numbers alone do not tell: the gradient of `x * x.detach()` is off by a constant factor.
"""

from gradvet._causes.inquiry import Inquiry
from gradvet._report import Finding

_ADVICE = (
    "The graph is cut there, and the gradient is right without that cut. If it is meant, pass "
    "`gradient_reference`."
)


def locate_cuts(inquiry: Inquiry) -> None:
    """Gives the first derivatives that fail by a cut that cause, and its line."""
    wrong = [it for it in inquiry.report.findings if it.check == "reverse" and _is_open(it)]
    cuts = _guilty_cuts(inquiry, wrong) if wrong else []
    for check in ("reverse", "forward") if cuts else ():
        for finding, stored in inquiry.findings(check):
            if _is_open(finding):
                stored |= {"cause": "cut-graph", "advice": [_ADVICE]}
                stored["location"] = stored.get("location") or ", ".join(cuts)


def _is_open(finding: Finding) -> bool:
    return finding.verdict == "fail" and finding.cause != "library"


def _guilty_cuts(inquiry: Inquiry, wrong: list[Finding]) -> list[str]:
    """The fewest cuts that must be undone for reverse mode to pass."""
    cuts: list[str] = inquiry.experiments.cuts(inquiry.call, wrong[0])
    deadline, explore = inquiry.search_deadline(), not all(it.at_given_input for it in wrong)

    def is_mended(undone: list[str]) -> bool:
        around = inquiry.experiments.uncut(undone)
        report = inquiry.rerun(around, deadline, checks=["reverse"], explore=explore, shrink=False)
        return report is not None and report.verdicts["reverse"] == "pass"

    # The experiment alone may mend it, since it runs no compiled code.
    if not cuts or not is_mended(cuts) or is_mended([]):
        return []
    for cut in list(cuts):
        others = [other for other in cuts if other != cut]
        if others and is_mended(others):
            cuts = others
    return cuts
