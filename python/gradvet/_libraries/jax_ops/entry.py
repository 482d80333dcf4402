"""One row of JAX's table, and the means to say that JAX lacks an option."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from gradvet._native import Unsupported

Function = Callable[..., Any]


def directly(f: Function, *args: Any) -> Any:
    """For a function that takes PyTorch's arguments as they are."""
    return f(*args)


@dataclass(frozen=True)
class Entry:
    """JAX's own function for an operator, and how PyTorch's conventions map to it."""

    path: str
    """The function, below `jax`."""
    call: Function = directly
    """Takes the function, then every argument of the sample in order."""
    forms: Sequence[str] = ()
    """What else `call` can be given: a path, a method such as ".sum", or a sign such as "+"."""
    others: Sequence[str] = ()
    """The paths of other implementations that take the same arguments."""


def needs(holds: bool, what: str) -> None:
    """Says that JAX has no `what`, unless the call keeps to what it has."""
    if not holds:
        raise Unsupported(f"JAX has no {what}")


def per_axis(value: int | Sequence[int], rank: int) -> tuple[int, ...]:
    """A size for each axis, from one that may stand for all."""
    return (value,) * rank if isinstance(value, int) else tuple(value)


def from_start(dim: int, rank: int) -> int:
    """An axis for `jax.lax`, which takes no negative one. One out of range stays out of range."""
    return dim + rank if -rank <= dim < 0 else dim
