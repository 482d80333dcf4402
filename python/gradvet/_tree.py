"""Takes nested arguments and results apart into named leaves, and puts them together again."""

import copy
import dataclasses
from collections import defaultdict
from collections.abc import Callable, Iterator, MutableMapping, Sequence
from typing import Any, NamedTuple

Build = Callable[[Iterator[Any]], Any]


class Node(NamedTuple):
    """One level of a container."""

    steps: Sequence[str]
    """What each child adds to the container's path, such as `[0]` or `.weight`."""
    children: Sequence[Any]
    assemble: Callable[[list[Any]], Any]


Opener = Callable[[Any], Node | None]


def open_container(value: Any) -> Node | None:
    """Opens a tuple, list, mapping or dataclass."""
    kind = type(value)
    if isinstance(value, tuple | list):
        fields = getattr(kind, "_fields", None) or getattr(kind, "__match_args__", ())
        if len(fields) != len(value):
            return Node([f"[{i}]" for i in range(len(value))], value, kind)
        return Node([f".{field}" for field in fields], value, getattr(kind, "_make", kind))
    if isinstance(value, MutableMapping):
        keys = list(value)
        children = [value[key] for key in keys]
        return Node([f"[{key!r}]" for key in keys], children, _filler(value, keys))
    if dataclasses.is_dataclass(kind):
        names = [field.name for field in dataclasses.fields(kind) if hasattr(value, field.name)]
        children = [getattr(value, name) for name in names]
        return Node([f".{name}" for name in names], children, _setter(value, names))
    return None


def _filler(mapping: MutableMapping[Any, Any], keys: list[Any]) -> Callable[[list[Any]], Any]:
    def fill(children: list[Any]) -> Any:
        if not isinstance(mapping, dict | defaultdict):
            # A shallow copy of a wrapper may share the dictionary that it wraps.
            return type(mapping)(dict(zip(keys, children, strict=True)))  # type: ignore[call-arg]
        filled = copy.copy(mapping)
        for key, child in zip(keys, children, strict=True):
            filled[key] = child
        return filled

    return fill


def _setter(instance: Any, names: list[str]) -> Callable[[list[Any]], Any]:
    def fill(children: list[Any]) -> Any:
        filled = copy.copy(instance)
        for name, child in zip(names, children, strict=True):
            object.__setattr__(filled, name, child)
        return filled

    return fill


class Tree:
    """The wanted leaves of a nested value, with their paths. All else passes through."""

    def __init__(
        self,
        roots: Sequence[tuple[str, Any]],
        wanted: Callable[[Any], bool],
        opener: Opener = open_container,
    ) -> None:
        self.paths: list[str] = []
        self.leaves: list[Any] = []
        self.others: list[tuple[str, Any]] = []
        self._wanted, self._opener = wanted, opener
        self._ancestors: set[int] = set()
        self._roots = [self._visit(path, value) for path, value in roots]

    def rebuild(self, leaves: Sequence[Any]) -> list[Any]:
        """The roots, in fresh containers, with `leaves` in place of the wanted leaves."""
        supply = iter(leaves)
        return [build(supply) for build in self._roots]

    def _visit(self, path: str, value: Any) -> Build:
        if self._wanted(value):
            self.paths.append(path)
            self.leaves.append(value)
            return next
        node = self._opener(value)
        if node is None:
            self.others.append((path, value))
            return lambda _: value
        if id(value) in self._ancestors:
            raise ValueError(f"`{path}` contains itself")
        self._ancestors.add(id(value))
        before = len(self.leaves)
        pairs = zip(node.steps, node.children, strict=True)
        builds = [self._visit(path + step, child) for step, child in pairs]
        self._ancestors.remove(id(value))
        if len(self.leaves) == before and type(value) not in (list, dict):
            return lambda _: value
        return lambda supply: node.assemble([build(supply) for build in builds])
