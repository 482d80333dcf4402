"""`decomposition`: a decomposition gives what its operator gives."""

from collections.abc import Callable
from typing import Any

from gradvet._function import describe
from gradvet.torch._decompositions.calls import OperatorCall
from gradvet.torch._decompositions.outcome import Outcome


def heading(call: OperatorCall, fault: str) -> str:
    """The first line of a finding about the decomposition of `call`."""
    options = call.options()
    return f"The decomposition of {call.name} {fault}" + (f", with {options}." if options else ".")


def applies(outcome: Outcome, call: OperatorCall, decomposition: Callable[..., Any]) -> bool:
    """Whether the decomposition takes the call. Declining is its right; raising is a fault."""
    try:
        return call.result(decomposition, [t.detach() for t in call.tensors]) is not NotImplemented
    except NotImplementedError:
        return False
    except Exception as error:
        if outcome.check == "decomposition":
            message = heading(call, "raises where the operator does not")
            outcome.fault("error", f"{message}\n{describe(error)}")
        return False


def check_values(outcome: Outcome, call: OperatorCall, decomposition: Callable[..., Any]) -> None:
    """Compares values, dtypes, shapes and gradients."""
    ours, theirs = call.function(call.flat(decomposition)), call.function(call.flat(call.op))
    outcome.compare(heading(call, "differs from the operator"), ours, theirs, call.inputs)
