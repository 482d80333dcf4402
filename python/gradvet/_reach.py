"""Finds the objects that other objects hold, and those that functions capture."""

import dis
import functools
import io
import socket
import sys
import sysconfig
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from types import (
    BuiltinMethodType,
    CodeType,
    FunctionType,
    MappingProxyType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
)
from typing import Any, NamedTuple

from gradvet._tables import (
    Attributes,
    ClassAttributes,
    Elements,
    Items,
    Slots,
    Table,
    Variables,
)

Root = tuple[str, Any]
"""An object, after its path."""

_ATOMS = frozenset({type(None), bool, int, float, complex, str, bytes})
_CODE = (FunctionType, MethodType, BuiltinMethodType, functools.partial, type, ModuleType)

# The standard library's other classes, such as loggers and queues, are no part of a model.
_STANDARD_HOLDERS = ("types", "argparse", "collections")
# An object that holds one of these changes with the outside, which cannot be undone.
_OUTSIDE = (threading.Thread, io.IOBase, socket.socket)

MOST_ITEMS = 1000
"""A captured container of more items holds data, not models or generators."""
# One captured object of a framework can lead to every object in the process.
_MOST_CAPTURED = 20_000


class Found(NamedTuple):
    """An object that was reached."""

    path: str
    value: Any
    tables: Sequence[Table]
    """Where it keeps other objects."""


class Walk:
    """Visits each object once, nearest first. `tables` says where an object keeps others."""

    def __init__(self, tables: Callable[[Any], list[Table]]) -> None:
        self._tables = tables
        self._seen: dict[int, Any] = {}

    def contents(self, roots: Iterable[Root], stop: type | tuple[type, ...] = ()) -> list[Found]:
        """`roots`, and what their items and attributes lead to.

        Functions and classes are not entered. Instances of `stop` are left for a later visit.
        """
        return list(self._visit(roots, stop, through_code=False))

    def captures(self, roots: Iterable[Root], stop: type | tuple[type, ...] = ()) -> list[Found]:
        """As `contents`, but also through the variables that the user's functions use."""
        return list(self._visit(roots, stop, through_code=True))

    def _visit(
        self, roots: Iterable[Root], stop: type | tuple[type, ...], through_code: bool
    ) -> Iterator[Found]:
        pending, count = deque(roots), 0
        while pending and not (through_code and count > _MOST_CAPTURED):
            path, value = pending.popleft()
            kind = type(value)
            if id(value) in self._seen:
                continue
            if issubclass(kind, stop) or (issubclass(kind, _CODE) and not through_code):
                yield Found(path, value, ())
                continue
            self._seen[id(value)] = value
            count += 1
            tables = _code_tables(value) if issubclass(kind, _CODE) else self._tables(value)
            children = [*_fixed_parts(path, value)]
            if through_code:
                tables = [table for table in tables if len(table.read()) <= 2 * MOST_ITEMS]
                children = [*children[:MOST_ITEMS], *_code_parts(path, value)]
            yield Found(path, value, tables)
            children += [entry for table in tables for entry in table.entries(path)]
            pending.extend(child for child in children if type(child[1]) not in _ATOMS)


def tables_of(value: Any) -> list[Table]:
    """The items and attributes of `value`, unless it belongs to the world outside a model."""
    kind = type(value)
    tables: list[Table] = []
    if issubclass(kind, dict):
        tables.append(Items(value))
    elif issubclass(kind, list | deque | set):
        tables.append(Elements(value))
    home = str(kind.__module__).partition(".")[0]
    if home in sys.stdlib_module_names and home not in _STANDARD_HOLDERS:
        return tables
    own: list[Table] = [Slots(value, slots)] if (slots := _slots(kind)) else []
    if kind.__dictoffset__ and not issubclass(kind, tuple):
        own.append(Attributes(object.__getattribute__(value, "__dict__")))
    shared = any(issubclass(type(held), _OUTSIDE) for table in own for held in table.read())
    return tables if shared else tables + own


def _slots(kind: type) -> dict[str, Any]:
    bases = (vars(base) for base in kind.__mro__ if "__slots__" in vars(base))
    return {k: v for base in bases for k, v in base.items() if type(v) is MemberDescriptorType}


def _fixed_parts(path: str, value: Any) -> Iterable[Root]:
    """What an immutable container holds."""
    kind = type(value)
    if kind is MappingProxyType:
        return Items(dict(value)).entries(path)
    return Elements(list(value)).entries(path) if issubclass(kind, tuple | frozenset) else ()


def _code_tables(value: Any) -> list[Table]:
    """The variables that a user's function may change, or the attributes of a user's class."""
    if isinstance(value, type):
        return [] if is_installed(value.__module__) else [ClassAttributes(value)]
    if not isinstance(value, FunctionType) or is_installed(value.__globals__.get("__name__")):
        return []
    names = list(dict.fromkeys(_names(value.__code__)))
    own = variables(value)
    modules = (held for held in own.items().values() if type(held) is ModuleType)
    imported = [Variables(vars(m), names, {}) for m in modules if not is_installed(m.__name__)]
    return [own, Attributes(vars(value)), *imported]


def _code_parts(path: str, value: Any) -> Iterable[Root]:
    """The code that runs when `value` is called or used, and what was bound to that code."""
    kind = type(value)
    if issubclass(kind, functools.partial):
        keywords = value.keywords.items()
        return [(path, value.func), (f"{path}.args", value.args), *keywords]
    if kind is MethodType:
        return [(path, value.__self__), (path, value.__func__)]
    if kind is FunctionType:
        held = vars(value).get("__wrapped__"), value.__defaults__, value.__kwdefaults__
        return [(path, part) for part in held]
    if kind in (staticmethod, classmethod, property):
        return [(path, value.fget if kind is property else value.__func__)]
    if issubclass(kind, type):
        return [(path, base) for base in value.__bases__]
    return [] if is_installed(kind.__module__) else [(path, kind)]


def _names(code: CodeType) -> Iterator[str]:
    """The globals and the attributes that `code` and the functions within it use."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


@functools.lru_cache(maxsize=4096)
def _global_names(code: CodeType) -> list[str]:
    """The globals among those. `self.model` is not the global `model`."""
    own = (it for it in dis.get_instructions(code) if it.opname.endswith(("_GLOBAL", "_NAME")))
    inner = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return [*(it.argval for it in own), *(name for it in inner for name in _global_names(it))]


def variables(function: FunctionType) -> Variables:
    """The globals and the variables of enclosing functions that `function` uses."""
    code = function.__code__
    cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
    return Variables(function.__globals__, _global_names(code), cells)


@functools.cache
def is_installed(module: str | None) -> bool:
    """Whether `module` is of the standard library or an installed package, and not the user's."""
    top = str(module).partition(".")[0]
    if top == "__main__":
        return False
    found = sys.modules.get(top)
    # A namespace package has folders, and no file.
    path = getattr(found, "__file__", None) or next(iter(getattr(found, "__path__", ())), "")
    installed = path.startswith(sysconfig.get_path("stdlib")) or "-packages" in path
    return installed or top in sys.stdlib_module_names or top == "gradvet"
