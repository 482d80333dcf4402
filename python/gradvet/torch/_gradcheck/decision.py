"""Who decides a call, gradvet or PyTorch, and what the caller is told."""

import logging

from torch.autograd.gradcheck import GradcheckError

from gradvet._function import describe, first_sentence
from gradvet._report import Report
from gradvet._warnings import quiet
from gradvet.torch._gradcheck.evidence import Evidence, gather
from gradvet.torch._gradcheck.glance import passes_at_a_glance
from gradvet.torch._gradcheck.request import Request
from gradvet.torch._gradcheck.stand_in import Declined

_LOG = logging.getLogger("gradvet.gradcheck")


def decide(request: Request) -> bool:
    """Whether the call passes. If not, it raises unless `raise_exception` is off."""
    __tracebackhide__ = True
    try:
        _require_pass(request)
    except GradcheckError:
        if request.flags["raise_exception"]:
            raise
        return False
    return True


def _require_pass(request: Request) -> None:
    __tracebackhide__ = True
    if passes_at_a_glance(request):
        return
    evidence = _evidence_or_reason(request)
    if isinstance(evidence, str):
        _hand_over(request, evidence, None)
    elif evidence.fault is not None:
        if headline := _confirmed(request, evidence, evidence.fault):
            raise GradcheckError(_with_report(headline, evidence.report))
    elif (broken := evidence.broken_rule) is not None:
        # The rules ran on copies, and on nested inputs that PyTorch would leave alone.
        if evidence.small and _objection(request) is None:
            _LOG.info("overruled by PyTorch: %s", first_sentence(broken))
        elif isinstance(broken, GradcheckError):
            raise GradcheckError(_with_report(broken, evidence.report)) from broken.__cause__
        else:
            raise broken
    elif not evidence.resolved:
        _hand_over(request, "gradvet could not resolve the derivative", evidence.report)


def _evidence_or_reason(request: Request) -> Evidence | str:
    try:
        return gather(request)
    except Declined as reason:
        return str(reason)
    except Exception as error:
        # If the call itself is at fault, PyTorch raises again, as existing tests expect it to.
        return f"gradvet could not run the call ({describe(error)})"


def _hand_over(request: Request, reason: str, report: Report | None) -> None:
    __tracebackhide__ = True
    _LOG.info("handed to PyTorch: %s", reason)
    try:
        request.run_pytorch()
    except GradcheckError as error:
        message = f"{error}\n\nPyTorch's own checker judged this call, because {reason}."
        raise GradcheckError(_with_report(message, report)) from error.__cause__


def _confirmed(request: Request, evidence: Evidence, headline: str) -> str | None:
    """The words for a fault that gradvet found, or `None` if PyTorch clears every entry.

    PyTorch's checker defines what is asked: it leaves out some derivatives that gradvet judges,
    and it takes differences at the caller's `eps`. It also has the words that tests match.
    """
    if not evidence.small:
        return headline
    objection = _objection(request)
    if objection is None and request.flags["fast_mode"]:
        if not evidence.tiny:
            return headline
        objection = _objection(request, fast_mode=False)
    if objection is None and not evidence.nested:
        _LOG.info("overruled by PyTorch: %s", headline)
        return None
    # Another exception means that it cannot make the call, as when the result is a dictionary.
    if not isinstance(objection, GradcheckError):
        return headline
    theirs = str(objection)
    # Below f64, its first mismatch may be mere rounding in another output or input.
    misleads = not evidence.double and "Jacobian" in theirs and headline not in theirs
    return headline if misleads else theirs


def _objection(request: Request, **changes: bool) -> Exception | None:
    """What PyTorch's checker raises for the call."""
    try:
        with quiet():
            request.run_pytorch(**changes)
    except Exception as error:
        return error
    return None


def _with_report(message: object, report: Report | None) -> str:
    text = str(message).rstrip()
    return text if report is None else f"{text}\n\ngradvet's report:\n{report}"
