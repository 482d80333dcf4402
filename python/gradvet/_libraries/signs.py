"""Python's operator signs, as functions."""

import operator
from collections.abc import Callable
from typing import Any


def _minus(*operands: Any) -> Any:
    return operator.neg(*operands) if len(operands) == 1 else operator.sub(*operands)


SIGNS: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": _minus,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": operator.pow,
    "@": operator.matmul,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
