"""JAX's branches and short loops, over bodies that run on NumPy arrays."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

Body = Callable[[Sequence[Any]], list[Any]]

# A longer loop is worth compiling.
_LONGEST_SCAN = 32


def kernel(equation: Any, prepare: Callable[[Any], Body]) -> Callable[..., list[Any]] | None:
    """The equation as a function, if it is control flow. `prepare` makes a jaxpr callable."""
    params = equation.params
    match equation.primitive.name:
        case "cond":
            branches = list(map(prepare, params["branches"]))
            return lambda index, *xs: branches[min(max(int(index), 0), len(branches) - 1)](xs)
        case "custom_linear_solve":
            solve, lengths = prepare(params["jaxprs"].solve), params["const_lengths"]
            first = lengths.matvec + lengths.vecmat
            return lambda *xs: solve(xs[first : first + lengths.solve] + xs[sum(lengths) :])
        case "scan" if 0 < params["length"] <= _LONGEST_SCAN:
            return _scan(equation, prepare(params["jaxpr"]))
    return None


def _scan(equation: Any, body: Body) -> Callable[..., list[Any]]:
    """Inputs are constants, carries, then stacks; outputs are carries, then stacks."""
    params = equation.params
    inner = getattr(params["jaxpr"], "jaxpr", params["jaxpr"])

    def unstacked(outer: Sequence[Any], own: Sequence[Any]) -> int:
        return sum(a.aval.ndim == b.aval.ndim for a, b in zip(outer, own, strict=True))

    whole = unstacked(equation.invars, inner.invars)
    carries = unstacked(equation.outvars, inner.outvars)
    direction = -1 if params["reverse"] else 1

    def run(*xs: Any) -> list[Any]:
        constants, carry, rows = xs[: whole - carries], list(xs[whole - carries : whole]), []
        for step in range(params["length"])[::direction]:
            ys = body([*constants, *carry, *(stack[step] for stack in xs[whole:])])
            carry = ys[:carries]
            rows.append(ys[carries:])
        return [*carry, *(np.stack(column[::direction]) for column in zip(*rows, strict=True))]

    return run
