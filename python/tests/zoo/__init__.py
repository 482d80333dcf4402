"""Custom operators as people write them: right ones, and ones with a planted fault."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Case:
    """A function, a way to draw its arguments, and the check that must catch it, if any."""

    name: str
    fn: Callable[..., Any]
    arguments: Callable[[], tuple[Any, ...]]
    fault: str | None = None

    def __str__(self):
        return self.name
