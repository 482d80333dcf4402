"""Arrays that a function stores in Python: in a variable, an attribute, a dict or a memo."""

import functools
import gc
from collections.abc import Iterator, Sequence
from typing import Any

import jax

from gradvet._reach import Found
from gradvet._tables import Keyed

_MEMOIZED = type(functools.cache(id))

_ABSENT = object()


class Caches:
    """The places that a function reaches, as they were when this was made."""

    def __init__(self, reached: Sequence[Found]) -> None:
        tables = [table for found in reached for table in found.tables if isinstance(table, Keyed)]
        self._tables = [(table, dict(table.items())) for table in tables]
        self._memoized = [found.value for found in reached if type(found.value) is _MEMOIZED]

    def in_use(self) -> bool:
        """Whether the function has stored arrays. Tracing it would leave tracers in their place."""
        memos = [gc.get_referents(function) for function in self._memoized]
        return _holds(memos, jax.Array, depth=4) or any(self._stored(jax.Array))

    def forget(self, kind: type) -> None:
        """Takes back each store of a `kind`. Other changes stay, for the `purity` check to see."""
        for table, key, before in list(self._stored(kind)):
            if before is _ABSENT:
                table.drop(key)
            else:
                table.put(key, before)

    def _stored(self, kind: type) -> Iterator[tuple[Keyed, Any, Any]]:
        for table, saved in self._tables:
            for key, value in list(table.items().items()):
                before = saved.get(key, _ABSENT)
                if value is not before and _holds(value, kind, depth=2):
                    yield table, key, before


def _holds(value: Any, kind: type, depth: int) -> bool:
    """Whether a `kind` lies within `depth` plain containers. The limit ends any cycle."""
    if depth and isinstance(value, tuple | list | dict):
        items = list(value.values()) if isinstance(value, dict) else value
        return any(_holds(item, kind, depth - 1) for item in items)
    return isinstance(value, kind)
