"""Notices what a call does besides returning: it counts, records, prints or starts a debugger.

In a forked child all of that would be lost. The checking process repeats such a call, once the
child has survived it.
"""

import io
import sys
from collections import deque
from collections.abc import Iterable
from operator import is_
from typing import NoReturn

from torch import Tensor

from gradvet._call import Call
from gradvet._tables import Attributes, Table
from gradvet.torch._holdings import Holdings

# Each adds to the cost of every call. Those nearest to the function come first.
_MOST_WATCHED = 1000

_PLAIN = (int, float, complex, str)


class Effects:
    """Watches the console, and what some calls capture.

    What a module or an argument holds needs no watching: it is put back before every call.
    """

    def __init__(self, calls: Iterable[Call]) -> None:
        self._tables: list[Table] = []
        self._long: list[list[object] | dict[object, object] | set[object] | deque[object]] = []
        mock = getattr(sys.modules.get("unittest.mock"), "NonCallableMock", ())
        for holdings in map(Holdings, calls):
            mocks = (value for value in holdings.objects() if issubclass(type(value), mock))
            self._tables += [Attributes(vars(value)) for value in mocks]
            for _, value, tables in holdings.captured[:_MOST_WATCHED]:
                self._tables += tables
                if not tables and type(value) in (list, dict, set, deque):
                    self._long.append(value)
        self._held = self._read()
        self._console = _Console()

    def changed(self) -> bool:
        """Whether anything has happened since the last time that this was asked."""
        used, self._console.used = self._console.used, False
        before, self._held = self._held, self._read()
        return used or not _same(self._held, before)

    def _read(self) -> tuple[object, ...]:
        return *map(len, self._long), *[tuple(table.read()) for table in self._tables]


def _same(now: object, before: object) -> bool:
    """Whether they are alike but for tensors, which the adapter swaps for each call."""
    if now is before:
        return True
    if isinstance(now, tuple) and isinstance(before, tuple):
        same_length = len(now) == len(before)
        return same_length and (all(map(is_, now, before)) or all(map(_same, now, before)))
    if type(now) is type(before) in _PLAIN:
        return now == before
    return isinstance(now, Tensor) and isinstance(before, Tensor)


class _NeedsConsole(BaseException):
    """Ends a call that waits for the user."""


class _Console(io.StringIO):
    """Once this is made, the process prints nothing and reads nothing, but notes the attempt."""

    def __init__(self) -> None:
        super().__init__()
        self.used = False
        # Freeing the streams would close them.
        self._replaced = sys.stdin, sys.stdout, sys.stderr
        sys.stdin = sys.stdout = sys.stderr = self
        sys.breakpointhook = self.refuse
        if "pdb" in sys.modules:
            vars(sys.modules["pdb"])["set_trace"] = self.refuse

    def write(self, text: str) -> int:
        self.used = True
        return len(text)

    def refuse(self, *_: object, **__: object) -> NoReturn:
        self.used = True
        raise _NeedsConsole

    read = readline = refuse
