"""Entries and samples that a library supplies itself, in the form that the native module reads."""

import json
import math
import numbers
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from gradvet._native import Array
from gradvet._tree import open_container

Structure = Mapping[str, object]
"""A `gradvet_check::Structure`, in its stored form."""

FREE: Structure = {"kind": "free"}
FIXED: Structure = {"kind": "fixed"}


class Entry(NamedTuple):
    """One operator of a catalog."""

    name: str
    is_builtin: bool = False
    """Whether it is gradvet's entry of that name, with those samples."""
    is_rationed: bool = False
    """Whether it has more samples than a test can take."""
    without_batched_grad: str | None = None
    without_batched_gradgrad: str | None = None


class Supplied(NamedTuple):
    """One call."""

    args: str
    """The names and the stored forms of its arguments, in JSON."""
    tensors: list[tuple[Array, bool, str]]
    """The values, whether they are differentiated, and a `Structure` in JSON."""


def stored_arguments(
    args: Mapping[str, Any], is_tensor: Callable[[Any], bool], opaque: Callable[[str, Any], Any]
) -> dict[str, Any]:
    """Each as a `gradvet_catalog::Arg`. Tensors are numbered as a `Tree` lists them."""
    count = 0

    def stored(name: str, value: Any) -> Any:
        nonlocal count
        if is_tensor(value):
            count += 1
            return {"tensor": count - 1}
        if value is None or value is ...:
            return "none" if value is None else "ellipsis"
        if isinstance(value, bool | str):
            return {"bool" if isinstance(value, bool) else "str": value}
        if isinstance(value, numbers.Integral) and abs(int(value)) < 2**63:
            return {"int": int(value)}
        if isinstance(value, numbers.Real):
            return {
                "float": float(value)
                if math.isfinite(value)
                else str(float(value)).replace("nan", "NaN")
            }
        if isinstance(value, slice):
            return {"slice": {"start": value.start, "stop": value.stop, "step": value.step or 1}}
        node = open_container(value)
        return {"list": [stored(name, it) for it in node.children]} if node else opaque(name, value)

    return {name: stored(name, value) for name, value in args.items()}


def supplied(args: Mapping[str, Any], tensors: Sequence[tuple[Array, bool, Structure]]) -> Supplied:
    """The call with these stored arguments."""
    listed = [(array, varies, json.dumps(structure)) for array, varies, structure in tensors]
    return Supplied(json.dumps([*args.items()]), listed)
