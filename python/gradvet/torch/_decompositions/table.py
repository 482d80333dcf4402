"""PyTorch's own decompositions, checked on whatever a function dispatches."""

import functools
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any

import torch

from gradvet._function import Input
from gradvet._native import Unsupported
from gradvet.torch._decompositions.calls import OperatorCall, record
from gradvet.torch._decompositions.outcome import Outcome
from gradvet.torch._decompositions.sizes import check_sizes
from gradvet.torch._decompositions.tracing import tracked_tensors
from gradvet.torch._decompositions.values import applies, check_values
from gradvet.torch._transforms import Flat


@functools.cache
def table() -> dict[Any, Callable[..., Any]]:
    """`torch._decomp.decomposition_table`, for ATen's operators."""
    every = import_module("torch._decomp").decomposition_table
    return {op: rule for op, rule in every.items() if getattr(op, "namespace", "") == "aten"}


def _has_one_result(op: Any) -> bool:
    """Random and uninitialised results have nothing to be compared with."""
    return torch.Tag.nondeterministic_seeded not in op.tags and "empty" not in str(op)


def check_table(
    outcome: Outcome, flat: Flat, inputs: Sequence[Input], seed: int
) -> tuple[set[str], set[str]]:
    """Runs `outcome.check` on each call in the forward and backward passes of `flat`.

    Returns the decompositions that ran, and the dispatched operators that have none.
    """
    calls, missing = record(flat, tracked_tensors(inputs), table().__contains__, seed)
    check = check_values if outcome.check == "decomposition" else _check_sizes_once
    ran = set()
    for call in calls:
        if _has_one_result(call.op) and applies(outcome, call, table()[call.op]):
            try:
                check(outcome, call, table()[call.op])
            except Unsupported as error:
                outcome.note(f"{call.name}: {error}")
            else:
                ran.add(call.name)
    return ran, missing


_SYMBOLIC: set[str] = set()
"""Calls that have passed `dynamic-shapes`, and so pass at any sizes with the same pattern."""


def _check_sizes_once(outcome: Outcome, call: OperatorCall, rule: Callable[..., Any]) -> None:
    symbols: dict[int, int] = {0: 0, 1: 1}
    pattern = call.signature(lambda size: symbols.setdefault(size, len(symbols)))
    if pattern not in _SYMBOLIC:
        alone = Outcome(outcome.check, 0)
        # A dispatched call has indices and sizes that fit its shapes alone. At others the operator
        # may be undefined, so the graph is held to the decomposition itself.
        check_sizes(alone, call, rule, rule)
        outcome.merge(alone)
        if alone.verdict != "pass":
            return
        _SYMBOLIC.add(pattern)
    outcome.weigh("pass")
