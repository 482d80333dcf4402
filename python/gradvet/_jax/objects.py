"""Opens an object that is no pytree, such as a namespace, down to the arrays that it holds."""

import contextlib
import copy
from types import MethodType
from typing import Any

import numpy as np

from gradvet._jax.kinds import is_array, is_ref, is_structured
from gradvet._reach import Found, Walk, tables_of
from gradvet._tables import Table
from gradvet._tree import Node


def is_part(value: object) -> bool:
    """Whether `value` is an array, or is opened in a way of its own."""
    numeric = is_array(value) and getattr(value, "dtype", None) != np.dtype(object)
    return numeric or is_ref(value) or is_structured(value)


def plain_tables(value: Any) -> list[Table]:
    """Where `value` keeps other objects, unless it `is_part`."""
    return [] if is_part(value) else tables_of(value)


def contents(path: str, value: Any) -> list[Found]:
    """All that `value` holds, but not what lies within its parts."""
    return Walk(plain_tables).contents([(path, value)])


def open_object(value: Any) -> Node | None:
    """The parts of `value`. It is assembled as a deep copy, so its cycles stay as they are."""
    found = contents("", value)[1:]
    parts = [each for each in found if is_part(each.value)]
    if not parts:
        return None
    # Locks, files and the like cannot be copied. A method must follow its object.
    shared = {
        id(held): held
        for _, held, tables in found
        if not tables and not isinstance(held, tuple | MethodType)
    }

    def assemble(children: list[Any]) -> Any:
        pairs = zip(parts, children, strict=True)
        return copy.deepcopy(value, shared | {id(part.value): child for part, child in pairs})

    return Node([part.path for part in parts], [part.value for part in parts], assemble)


def open_if_copyable(value: Any) -> Node | None:
    """`open_object`, unless the class forbids a copy, or makes one that ignores the new parts."""
    node = open_object(value)
    if node is not None:
        with contextlib.suppress(Exception):
            markers = [np.zeros(()) for _ in node.children]
            held = {id(each.value) for each in contents("", node.assemble(markers))}
            if held.issuperset(map(id, markers)):
                return node
    return None
