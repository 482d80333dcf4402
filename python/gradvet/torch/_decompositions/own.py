"""Checks a user's own decomposition against its operator."""

import json
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import torch

from gradvet import _native
from gradvet._call import Call
from gradvet._options import make_call, make_options
from gradvet._report import Report, read_report
from gradvet._warnings import quiet
from gradvet.torch._decompositions.calls import OperatorCall, name_of
from gradvet.torch._decompositions.outcome import Outcome
from gradvet.torch._given import Given
from gradvet.torch._origin import Origin
from gradvet.torch._session import session

_CHECKS = ("trace", "decomposition", "dynamic-shapes")


def check_decomposition(
    op: Callable[..., Any],
    decomposition: Callable[..., Any],
    *args: Any,
    kwargs: Mapping[str, Any] | None = None,
    aliases: Iterable[Callable[..., Any]] = (),
    checks: Iterable[str] | None = None,
    seed: int = 0,
) -> Report:
    """Checks that `decomposition` can stand in for `op`, starting from `op(*args, **kwargs)`.

    Args:
        op: An operator, such as `torch.ops.aten.mean.dim`, or any function of CPU tensors.
        decomposition: Takes the same arguments.
        *args: One ordinary input. Sizes of 0 and 1 are never symbolic, so use larger ones.
        kwargs: Keyword arguments for both.
        aliases: Other names of `op`, which must leave only `op` in a traced graph.
        checks: Any of "trace", "decomposition" and "dynamic-shapes"; by default, all three.
        seed: The seed of every random choice.
    """
    __tracebackhide__ = True
    # These import PyTorch's tracer, which takes seconds.
    from gradvet.torch._decompositions import sizes, tracing, values

    options = make_options(checks, 1, False, False, seed)
    chosen = options.checks or _CHECKS
    if not set(chosen) <= set(_CHECKS):
        raise ValueError(f"`checks` must be among {', '.join(_CHECKS)}, but it is {checks!r}")
    ours = make_call(decomposition, args, kwargs)
    outcomes = {check: Outcome(check, options.seed) for check in _CHECKS if check in chosen}
    with session():
        given = Given(ours, parameters=False)
        call = _operator_call(op, ours, given)
        for fn in (op, decomposition):
            call.flat(fn)(call.tensors)
        with quiet():
            if outcome := outcomes.get("trace"):
                name, flat = f"the decomposition of {call.name}", call.flat(decomposition)
                tracing.check_replay(outcome, name, flat, call.inputs, required=True)
                flats = {name_of(alias): call.flat(alias) for alias in aliases}
                canonical = flats and tracing.check_replay(
                    outcome, call.name, call.flat(op), call.inputs
                )
                if isinstance(canonical, set):
                    tracing.check_aliases(outcome, canonical, flats, call.inputs)
            here = outcomes.get("decomposition") or Outcome("decomposition", options.seed)
            if outcomes.keys() & {"decomposition", "dynamic-shapes"}:
                values.check_values(here, call, decomposition)
            if outcome := outcomes.get("dynamic-shapes"):
                # One that is wrong at the given sizes too is for `decomposition` to report.
                right = decomposition if here.verdict == "fail" else op
                sizes.check_sizes(outcome, call, decomposition, right)
    results = [outcome.stored() for outcome in outcomes.values()]
    origin = Origin(ours, given, op)
    return read_report(_native.read_report(json.dumps({"results": results})), origin)


def _operator_call(op: Callable[..., Any], call: Call, given: Given) -> OperatorCall:
    if not given.tensors:
        raise ValueError("nothing to check: no argument is a PyTorch tensor")
    for name, tensor in zip(given.names, given.tensors, strict=True):
        if tensor.device != torch.device("cpu"):
            raise ValueError(
                f"decompositions are checked on the CPU, but `{name}` is on {tensor.device}"
            )
    return OperatorCall(op, given.arguments, list(call.kwargs), given.copies(given.differentiable))
