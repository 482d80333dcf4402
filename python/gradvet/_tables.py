"""The places in which Python objects keep other objects, and snapshots of those places."""

import contextlib
import itertools
from abc import ABC, abstractmethod
from collections import OrderedDict, deque
from collections.abc import Container, Iterable, Iterator, Mapping, Sized
from operator import is_
from types import CellType
from typing import Any

from gradvet._tree import open_container


class Table(ABC):
    """Places that can be overwritten, such as the items of a list or an object's attributes."""

    container: Sized | None = None
    """The list or dictionary that it stands for, if it is one."""

    @abstractmethod
    def read(self) -> list[Any]:
        """Every object that it holds, keys too."""

    @abstractmethod
    def write(self, held: list[Any]) -> None:
        """Makes it hold what `read` gave."""

    @abstractmethod
    def entries(self, path: str) -> Iterable[tuple[str, Any]]:
        """Each value with its path, given the path of the table's owner."""

    def holds(self, held: list[Any]) -> bool:
        """Whether it still holds those very objects."""
        now = self.read()
        return len(now) == len(held) and all(map(is_, now, held))


class Elements(Table):
    """The elements of a list, a deque or a set."""

    def __init__(self, owner: list[Any] | deque[Any] | set[Any]) -> None:
        self._owner = self.container = owner

    def read(self) -> list[Any]:
        return list(self._owner)

    def write(self, held: list[Any]) -> None:
        self._owner.clear()
        (self._owner.update if isinstance(self._owner, set) else self._owner.extend)(held)

    def entries(self, path: str) -> Iterable[tuple[str, Any]]:
        return ((f"{path}[{index}]", value) for index, value in enumerate(self.read()))


class Keyed(Table):
    """Values by name or key."""

    @abstractmethod
    def items(self) -> Mapping[Any, Any]:
        """The present values."""

    @abstractmethod
    def put(self, key: Any, value: Any) -> None:
        """Sets one value."""

    def drop(self, key: Any) -> None:
        """Removes one value, in a table whose keys can change."""
        raise KeyError(key)

    def read(self) -> list[Any]:
        items = self.items()
        return [*items, *items.values()]

    def write(self, held: list[Any]) -> None:
        count = len(held) // 2
        wanted, now = dict(zip(held[:count], held[count:], strict=True)), dict(self.items())
        for key in now.keys() - wanted.keys():
            self.drop(key)
        for key, value in wanted.items():
            if key not in now or now[key] is not value:
                self.put(key, value)

    def entries(self, path: str) -> Iterable[tuple[str, Any]]:
        return [(f"{path}.{name}", value) for name, value in self.items().items()]


class Attributes(Keyed):
    """An object's `__dict__`."""

    def __init__(self, owner: dict[Any, Any]) -> None:
        self._owner = self.container = owner
        # A subclass may forbid changes, or do more than store a value.
        self._base: Any = OrderedDict if isinstance(owner, OrderedDict) else dict

    def items(self) -> Mapping[Any, Any]:
        return self._owner

    def put(self, key: Any, value: Any) -> None:
        self._base.__setitem__(self._owner, key, value)

    def drop(self, key: Any) -> None:
        self._base.__delitem__(self._owner, key)


class Items(Attributes):
    """The items of a dictionary, whose order matters."""

    def write(self, held: list[Any]) -> None:
        self._base.clear(self._owner)
        for key, value in zip(held, held[len(held) // 2 :], strict=False):
            self.put(key, value)

    def entries(self, path: str) -> Iterable[tuple[str, Any]]:
        pairs = list(self._owner.items())
        return (
            (f"{path}[{k!r}]" if isinstance(k, str | int) else f"{path}[…]", v) for k, v in pairs
        )


class Slots(Keyed):
    """An object's `__slots__`, and other attributes that a descriptor of its class stores."""

    def __init__(self, owner: object, descriptors: Mapping[str, Any]) -> None:
        self._owner, self._descriptors = owner, descriptors

    def items(self) -> Mapping[Any, Any]:
        found = {}
        for name, descriptor in self._descriptors.items():
            with contextlib.suppress(AttributeError):
                found[name] = descriptor.__get__(self._owner)
        return found

    def put(self, key: Any, value: Any) -> None:
        self._descriptors[key].__set__(self._owner, value)

    def drop(self, key: Any) -> None:
        self._descriptors[key].__delete__(self._owner)


class ClassAttributes(Keyed):
    """The attributes of a class."""

    def __init__(self, owner: type) -> None:
        self._owner = owner

    def items(self) -> Mapping[Any, Any]:
        return vars(self._owner)

    def put(self, key: Any, value: Any) -> None:
        type.__setattr__(self._owner, key, value)

    def drop(self, key: Any) -> None:
        type.__delattr__(self._owner, key)

    def entries(self, path: str) -> Iterable[tuple[str, Any]]:
        return super().entries(self._owner.__name__)


class Variables(Keyed):
    """Some of the globals in `scope`, and the variables of enclosing functions in `cells`."""

    def __init__(
        self, scope: dict[str, Any], names: Iterable[str], cells: Mapping[str, CellType]
    ) -> None:
        self._scope, self._names, self._cells = scope, list(names), cells

    def items(self) -> Mapping[Any, Any]:
        found = {name: self._scope[name] for name in self._names if name in self._scope}
        for name, cell in self._cells.items():
            with contextlib.suppress(ValueError):  # The variable has no value yet.
                found[name] = cell.cell_contents
        return found

    def put(self, key: Any, value: Any) -> None:
        if key in self._cells:
            self._cells[key].cell_contents = value
        else:
            self._scope[key] = value

    def drop(self, key: Any) -> None:
        if key in self._cells:
            del self._cells[key].cell_contents
        else:
            del self._scope[key]

    def entries(self, path: str) -> Iterable[tuple[str, Any]]:
        return self.items().items()


class Snapshot:
    """What some tables held when this was made. Objects with these `ids` can be swapped."""

    def __init__(self, tables: Iterable[Table], ids: Container[int] = ()) -> None:
        self._saved = [(table, table.read()) for table in tables]
        # Every module has a dozen empty dictionaries of hooks, so those are looked at in one go.
        self._empty = [table for table, held in self._saved if _is_empty(table, held)]
        self._containers = [table.container for table in self._empty]
        self._filled = [
            (table, held, [place for place, value in enumerate(held) if is_among(value, ids)])
            for table, held in self._saved
            if not _is_empty(table, held)
        ]

    def is_empty(self) -> bool:
        """Whether it has no table."""
        return not self._saved

    def restore(self, swap: Mapping[int, Any] | None = None) -> None:
        """Puts everything back, but with the values of `swap` for the objects with those `id`s."""
        for table in itertools.compress(self._empty, self._containers):
            table.write([])
        for table, held, places in self._filled:
            if swap and places:
                held = held.copy()
                for place in places:
                    held[place] = _swapped(held[place], swap)
            if not table.holds(held):
                table.write(held)

    def changes(self) -> Iterator[tuple[Table, list[Any]]]:
        """The tables that have changed, each with what it held."""
        return ((table, held) for table, held in self._saved if not table.holds(held))

    @contextlib.contextmanager
    def revisited(self) -> Iterator[None]:
        """Puts everything back for a while."""
        now = Snapshot(table for table, _ in self._saved)
        try:
            self.restore()
            yield
        finally:
            now.restore()


def _is_empty(table: Table, held: list[Any]) -> bool:
    return table.container is not None and not held


def is_among(value: Any, ids: Container[int]) -> bool:
    """Whether `value`, or a part of it if it is a tuple, has one of these `ids`."""
    is_tuple = issubclass(type(value), tuple)
    return id(value) in ids or (is_tuple and any(is_among(part, ids) for part in value))


def _swapped(value: Any, swap: Mapping[int, Any]) -> Any:
    node = open_container(value) if issubclass(type(value), tuple) else None
    if node is None or not is_among(value, swap):
        return swap.get(id(value), value)
    return node.assemble([_swapped(part, swap) for part in node.children])
